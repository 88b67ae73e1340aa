"""One Optuna study. Trials are asked for and told in a fixed order, whatever order their fits finish in."""

import asyncio
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan
from typing import Any

import optuna
from optuna.trial import TrialState

from cvtrack.config.options import Procedure
from cvtrack.config.samplers import Sampling
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.rows import Rows
from cvtrack.engine.events import Listener, Search, Trial, Verdict
from cvtrack.engine.messages import Candidate
from cvtrack.engine.search.budget import Budget, budget_for
from cvtrack.engine.search.candidates import make_candidate
from cvtrack.engine.search.pruning import Entry, Race
from cvtrack.engine.workers.health import EVIDENCE
from cvtrack.engine.workers.scheduler import Scheduler
from cvtrack.exceptions import USER_ERRORS, describe
from cvtrack.metrics.metric import Metric


@dataclass(frozen=True)
class Shared:
    """What all searches of an evaluation have in common."""

    scheduler: Scheduler
    procedure: Procedure
    data: Dataset
    metric: Metric
    partners: Mapping[str, tuple[Rows, ...]]
    notify: Listener


@dataclass(frozen=True)
class _Scored:
    params: dict[str, Any]
    verdict: Verdict
    estimator: Any = None
    resized: dict[str, int] = field(default_factory=dict)


class Searcher:
    def __init__(self, search: Search, sampling: Sampling, shared: Shared) -> None:
        self._search, self._sampling, self._shared = search, sampling, shared
        self._study = sampling.study(search.fold.number, shared.metric.loss)
        self._leader: _Scored | None = None
        self._exhausted = False
        self.trials: list[Trial] = []
        self.best: Trial | None = None

    async def run(self) -> None:
        open_trials: deque[tuple[optuna.Trial, asyncio.Task[_Scored]]] = deque()
        async with asyncio.TaskGroup() as tasks:
            for number in range(self._sampling.trials):
                if len(open_trials) == self._shared.procedure.open_trials:
                    await self._tell(*open_trials.popleft())
                if self._exhausted or self._is_hopeless():
                    break
                open_trials.append(self._ask(number, tasks))
            while open_trials:
                await self._tell(*open_trials.popleft())

    def _is_hopeless(self) -> bool:
        """Return whether the first trials have all failed. Those of a grid are alike, and say little about the rest."""
        if len(self.trials) != EVIDENCE or self._sampling.sampler == "grid":
            return False
        return all(trial.verdict.state == "FAIL" for trial in self.trials)

    def winner(self) -> Candidate:
        assert self._leader is not None
        assert self.best is not None
        model, shared = self._sampling.model, self._shared
        return make_candidate(
            model, self._leader.estimator, self.best.suggested, shared.procedure, shared.data
        )

    def _ask(
        self, number: int, tasks: asyncio.TaskGroup
    ) -> tuple[optuna.Trial, asyncio.Task[_Scored]]:
        sampling, shared = self._sampling, self._shared
        if number < len(sampling.common):
            self._study.enqueue_trial(sampling.common[number])
        trial = self._study.ask()
        try:
            estimator, params = sampling.model.build(trial)
            candidate = make_candidate(
                sampling.model, estimator, trial.params, shared.procedure, shared.data
            )
        except USER_ERRORS as error:
            return trial, tasks.create_task(self._unbuilt(trial, error))

        budget = Budget()
        if shared.procedure.prune and shared.metric.function:
            budget = budget_for(
                estimator, sampling, max(pair.train.size for pair in self._search.fold.inner)
            )
        # A repeat of a common candidate must ask for the very same fits, to be answered from the
        # journal.
        common = number < len(sampling.common) or trial.params in sampling.common
        order = self._search.fold.inner_order(number)
        entry = Entry(
            candidate, order, shared.partners if common else {}, budget.sizes, budget.screen
        )
        leader = self._leader.verdict if self._leader and shared.procedure.prune else None
        return trial, tasks.create_task(self._race(entry, leader, estimator, params, budget.path))

    async def _unbuilt(self, trial: optuna.Trial, error: BaseException) -> _Scored:
        state: Any = "PRUNED" if isinstance(error, optuna.TrialPruned) else "FAIL"
        return _Scored(
            trial.params,
            Verdict(state, (nan,) * len(self._search.fold.inner), error=describe(error)),
        )

    async def _race(
        self,
        entry: Entry,
        leader: Verdict | None,
        estimator: Any,
        params: dict[str, Any],
        size_path: str,
    ) -> _Scored:
        verdict = await Race(
            entry, self._search.fold, self._shared.metric.sign, self._shared.scheduler
        ).run(leader)
        resized = {} if verdict.size is None else {size_path: verdict.size}
        return _Scored(params | resized, verdict, estimator.set_params(**resized), resized)

    async def _tell(self, asked: optuna.Trial, task: asyncio.Task[_Scored]) -> None:
        scored = await task
        verdict, sign = scored.verdict, self._shared.metric.sign
        leads = verdict.state == "COMPLETE" and (
            self._leader is None or sign * verdict.score > sign * self._leader.verdict.score
        )
        if leads:
            self._leader = scored
        best_score = self._leader.verdict.score if self._leader else nan
        suggested = asked.params | scored.resized
        trial = Trial(
            self._search,
            len(self.trials),
            scored.params,
            verdict,
            best_score,
            suggested,
            asked.distributions,
        )
        self.trials.append(trial)
        if leads:
            self.best = trial
        self._shared.notify(trial)

        try:
            # Samplers rank a pruned trial last, but would ignore a failed one and try there again.
            if verdict.error:
                self._study.tell(asked, state=TrialState.PRUNED)
            else:
                self._study.tell(
                    asked, verdict.score if verdict.state == "COMPLETE" else verdict.projected
                )
        except RuntimeError as error:
            # Optuna's exhaustive samplers call `Study.stop` on their last trial, which raises
            # outside `optimize`.
            if "Study.stop" not in str(error):
                raise
            self._exhausted = True
