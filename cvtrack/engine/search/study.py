"""One Optuna study. Trials are asked and told in a fixed order, however their fits finish."""

import asyncio
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import nan
from typing import Any

import optuna
from optuna.trial import TrialState

from cvtrack.adapters.pipelines import with_params
from cvtrack.common.errors import USER_ERRORS, describe_error
from cvtrack.config.options import Procedure
from cvtrack.config.samplers import Sampling
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import RowSet
from cvtrack.engine.events import Callbacks, FinishedTrial, Search, State, TrialResult
from cvtrack.engine.fit.pipeline_cache import must_encode_labels
from cvtrack.engine.messages import Candidate
from cvtrack.engine.search.candidates import make_candidate
from cvtrack.engine.search.ensemble_sizes import EnsembleSizes, ensemble_sizes
from cvtrack.engine.search.one_standard_error import complexity, simplest_trial
from cvtrack.engine.search.pruning import TrialPlan, TrialRunner
from cvtrack.engine.workers.health import HOPELESS_TRIALS
from cvtrack.engine.workers.scheduler import Scheduler
from cvtrack.exceptions import FitError
from cvtrack.metrics.metric import Metric


@dataclass(frozen=True)
class SearchContext:
    """What all searches of an evaluation have in common."""

    scheduler: Scheduler
    procedure: Procedure
    data: Dataset
    metric: Metric
    shared_tests: Mapping[str, tuple[RowSet, ...]]
    """The validation sets of each training set that has several."""
    callbacks: Callbacks


@dataclass(frozen=True)
class _Tried:
    """A trial that has its result, and waits to be told to Optuna."""

    params: dict[str, Any]
    result: TrialResult
    estimator: Any = None
    resized: dict[str, int] = field(default_factory=dict)
    """The ensemble size that did best, by its path. It replaces the suggested one."""


_OpenTrial = tuple[optuna.Trial, asyncio.Task[_Tried]]


class SearchRunner:
    def __init__(self, search: Search, sampling: Sampling, context: SearchContext) -> None:
        self.trials: list[FinishedTrial] = []
        self.best: FinishedTrial | None = None
        self._estimators: dict[int, Any] = {}
        """Those of the trials that could still win, by their numbers."""
        self._search = search
        self._sampling = sampling
        self._context = context
        self._study = sampling.create_study(search.fold.number, context.metric.direction)
        self._is_exhausted = False

    async def run(self) -> None:
        open_trials: deque[_OpenTrial] = deque()
        async with asyncio.TaskGroup() as tasks:
            for number in range(self._sampling.trials):
                if len(open_trials) == self._context.procedure.open_trials:
                    await self._finish(*open_trials.popleft())
                if self._is_exhausted or self._is_hopeless():
                    break
                open_trials.append(self._ask(number, tasks))
            while open_trials:
                await self._finish(*open_trials.popleft())

    def winner(self) -> tuple[FinishedTrial, Candidate]:
        """Return the chosen trial, and its estimator ready to be refitted."""
        assert self.best is not None
        trial = self.best
        if ends := self._context.procedure.simpler_ends:
            trial = simplest_trial(self.trials, self.best, self._context.metric.sign, ends)
        return trial, self._candidate(self._estimators[trial.number], trial.suggested)

    def _is_hopeless(self) -> bool:
        """Return whether the first trials have all failed. In a grid, that says little."""
        if len(self.trials) != HOPELESS_TRIALS or self._sampling.sampler == "grid":
            return False
        return all(trial.result.state == "FAIL" for trial in self.trials)

    def _candidate(self, estimator: Any, suggested: dict[str, Any]) -> Candidate:
        context = self._context
        return make_candidate(
            self._sampling.model, estimator, suggested, context.procedure, context.data
        )

    def _ask(self, number: int, tasks: asyncio.TaskGroup) -> _OpenTrial:
        """Ask Optuna for a trial, and start on its fits."""
        sampling, context, fold = self._sampling, self._context, self._search.fold
        if number < len(sampling.common):
            self._study.enqueue_trial(sampling.common[number])
        trial = self._study.ask()
        try:
            estimator, params = sampling.model.build(trial)
            candidate = self._candidate(estimator, trial.params)
        except USER_ERRORS as error:
            return trial, tasks.create_task(self._without_estimator(trial, error))

        sizes = EnsembleSizes()
        training_sets = (inner.train.positions() for inner in fold.inner)
        may_resize = (
            context.procedure.prune and context.metric.function and not context.data.scores_groups
        )
        if may_resize and not must_encode_labels(estimator, context.data, training_sets):
            sizes = ensemble_sizes(
                estimator, sampling, max(inner.train.size for inner in fold.inner)
            )
        ends = context.procedure.simpler_ends
        if sizes.path in ends:  # the best size would take the place of the simplest
            sizes = EnsembleSizes()
        # A repeat of a common point must ask for the very same fits, which the journal then
        # answers.
        is_common = number < len(sampling.common) or trial.params in sampling.common
        plan = TrialPlan(
            candidate, fold.inner_order(number), context.shared_tests if is_common else {}, sizes
        )
        to_beat = self.best.result if self.best and context.procedure.prune else None
        if self.best and complexity(params, ends) < complexity(self.best.params, ends):
            to_beat = None  # a simpler trial can win from behind
        return trial, tasks.create_task(self._try(plan, to_beat, estimator, params))

    async def _without_estimator(self, trial: optuna.Trial, error: BaseException) -> _Tried:
        state: State = "PRUNED" if isinstance(error, optuna.TrialPruned) else "FAIL"
        scores = (nan,) * len(self._search.fold.inner)
        return _Tried(trial.params, TrialResult(state, scores, error=describe_error(error)))

    async def _try(
        self, plan: TrialPlan, to_beat: TrialResult | None, estimator: Any, params: dict[str, Any]
    ) -> _Tried:
        runner = TrialRunner(
            plan, self._search.fold, self._context.metric.sign, self._context.scheduler
        )
        result = await runner.run(to_beat)
        resized = {} if result.size is None else {plan.sizes.path: result.size}
        return _Tried(params | resized, result, with_params(estimator, resized), resized)

    async def _finish(self, asked: optuna.Trial, task: asyncio.Task[_Tried]) -> None:
        """Wait for a trial, record it, and tell Optuna."""
        tried = await task
        result, sign = tried.result, self._context.metric.sign
        self._tell(asked, result)  # first, as that is when a sampler works out its constraints
        trial = FinishedTrial(
            self._search,
            number=len(self.trials),
            params=tried.params,
            result=result,
            best_score=self.best.result.score if self.best else nan,
            suggested=asked.params | tried.resized,
            distributions=asked.distributions,
            constraints=self._study.get_trials(deepcopy=False)[asked.number].constraints,
            user_attrs=asked.user_attrs,
        )
        is_better = not self.best or sign * result.score > sign * trial.best_score
        if result.state == "COMPLETE" and trial.is_feasible and is_better:
            trial = replace(trial, best_score=result.score)
            self.best = trial
        if trial is self.best or (
            self._context.procedure.simpler_ends and result.state == "COMPLETE"
        ):
            self._estimators[trial.number] = tried.estimator
        self.trials.append(trial)
        self._context.callbacks.on_event(trial)

    def _tell(self, asked: optuna.Trial, result: TrialResult) -> None:
        try:
            if result.error:
                # Samplers rank a pruned trial last, but would ignore a failed one and try it again.
                self._study.tell(asked, state=TrialState.PRUNED)
            else:
                self._study.tell(
                    asked, result.score if result.state == "COMPLETE" else result.projected
                )
        except Exception as error:
            # An exhaustive sampler calls `Study.stop` at its end, which raises outside `optimize`.
            if isinstance(error, RuntimeError) and "Study.stop" in str(error):
                self._is_exhausted = True
            elif not result.error:  # a `constraints_func` may lack what a failed trial never set
                raise FitError(
                    f"The sampler failed on a trial. Fix the cause: {describe_error(error)}"
                ) from error
