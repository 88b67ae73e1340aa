"""The nested procedure: a search for each model and fold, a refit of each winner, and the final model."""

import asyncio
from collections import ChainMap, Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Literal

import numpy as np
from optuna.trial import FixedTrial

from cvtrack.common.seeds import derive
from cvtrack.config.model import Model
from cvtrack.config.names import BASELINE
from cvtrack.config.options import Procedure
from cvtrack.config.samplers import Sampling
from cvtrack.data.splits.plan import FINAL, Fold, Plan
from cvtrack.data.splits.rows import Rows
from cvtrack.engine.events import Finished, Listener, Search
from cvtrack.engine.messages import Candidate, Fit, Outcome, Setting
from cvtrack.engine.search.baseline import Guesser
from cvtrack.engine.search.candidates import make_candidate
from cvtrack.engine.search.study import Searcher, Shared
from cvtrack.engine.workers.health import EVIDENCE
from cvtrack.engine.workers.scheduler import ATTEMPTS, Scheduler
from cvtrack.exceptions import USER_ERRORS, FitError


@dataclass
class Nested:
    samplings: Sequence[Sampling]
    baseline: Model
    plan: Plan
    procedure: Procedure
    setting: Setting

    finished: dict[tuple[str, int], Finished] = field(default_factory=dict)
    """By model and fold number. The baseline is absent from folds where a scorer could not take it."""
    final_fit: Outcome = field(init=False)
    _untuned: dict[str, Candidate] = field(default_factory=dict)

    def chosen(self, fold: int) -> Finished:
        searches = [self.finished[sampling.model.name, fold] for sampling in self.samplings]
        return choose(searches, self.setting.metrics[0].sign, self.procedure.select)

    async def run(self, scheduler: Scheduler, notify: Listener) -> None:
        shared = Shared(
            scheduler,
            self.procedure,
            self.setting.data,
            self.setting.metrics[0],
            _partners(self.plan),
            notify,
        )
        # Searches that advance side by side keep the workers busy, but each needs room in their
        # caches.
        room = asyncio.Semaphore(max(12, 2 * scheduler.n_workers) * len(self.samplings))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._final(shared))
            for sampling in self.samplings if self.plan.final.inner else ():
                tasks.create_task(self._stop_if_hopeless(sampling, scheduler))
            for fold in self.plan.folds:
                for sampling in self.samplings:
                    await room.acquire()
                    tasks.create_task(self._outer(sampling, fold, shared)).add_done_callback(
                        lambda _: room.release()
                    )
                tasks.create_task(self._baseline(fold, scheduler))

    async def _stop_if_hopeless(self, sampling: Sampling, scheduler: Scheduler) -> None:
        """If a model's first fit fails, try points from all over its space, and raise if those fail too."""
        model, pair = sampling.model, self.plan.final.inner[-1]
        health = scheduler.health[model.name]
        if await health.works_before(lambda: bool(health.failed or health.crashed)):
            return
        fits = []
        for point in sampling.spread(EVIDENCE):
            with suppress(
                *USER_ERRORS
            ):  # the search itself records a point that gives no estimator
                estimator, _ = model.build(FixedTrial(point))
                candidate = make_candidate(
                    model, estimator, point, self.procedure, self.setting.data
                )
                fits.append(Fit(candidate, pair.train, (pair.test,)))
        scheduler.hurry(fits)
        # One crash may be bad luck. One in each of several fits is not.
        causes = (
            ChainMap(health.failed, health.crashed)
            if len({fit.key for fit in fits}) > ATTEMPTS
            else health.failed
        )
        if fits and not await health.works_before(lambda: all(fit.key in causes for fit in fits)):
            raise _all_failed(model.name, "in a first check", [causes[fit.key] for fit in fits])

    async def _search(
        self, sampling: Sampling, fold: Fold, shared: Shared
    ) -> tuple[Finished, Candidate]:
        search = Search(sampling.model.name, fold, sampling.seed_for(fold.number))
        shared.notify(search)
        if not fold.inner:
            return Finished(search, (), None, None), self._as_given(sampling.model)
        searcher = Searcher(search, sampling, shared)
        await searcher.run()
        if searcher.best is None:
            raise _all_failed(
                search.model, f"in {fold.name}", [trial.verdict.error for trial in searcher.trials]
            )
        return Finished(search, tuple(searcher.trials), searcher.best, None), searcher.winner()

    def _as_given(self, model: Model) -> Candidate:
        if model.name not in self._untuned:
            self._untuned[model.name] = make_candidate(
                model, *model.build(FixedTrial({})), self.procedure, self.setting.data
            )
        return self._untuned[model.name]

    async def _outer(self, sampling: Sampling, fold: Fold, shared: Shared) -> None:
        searched, winner = await self._search(sampling, fold, shared)
        [refit] = await shared.scheduler.outcomes(
            [Fit(winner, fold.train, (fold.test, fold.train), "refit")]
        )
        if cause := self._failure(refit):
            raise FitError(
                f"{searched.search.model} failed on outer {fold.name}, so there is no estimate: "
                f"one from the other folds would be biased. Fix the cause: {cause}"
            )
        self._finish(replace(searched, refit=refit), shared.notify)

    async def _baseline(self, fold: Fold, scheduler: Scheduler) -> None:
        # Refitted without a fold, a constant leans away from that fold: under leave-one-out, the
        # majority class can be wrong every time, and noise would beat it. Only a forecast has to do
        # without later rows.
        train = self.plan.final.train if self.setting.data.time is None else fold.train
        model = self.baseline
        if isinstance(
            model.estimator, Guesser
        ):  # with one seed, every fold would have the same luck
            guesser = Guesser(random_state=derive(self.procedure.seed, BASELINE, fold.number))
            candidate = make_candidate(model, guesser, {}, self.procedure, self.setting.data)
        else:
            candidate = self._as_given(model)
        fit = Fit(candidate, train, (fold.test, fold.train), "refit")
        [refit] = await scheduler.outcomes(
            [fit], quietly=True
        )  # that a constant has no precision is no news
        if not self._failure(refit):
            self.finished[BASELINE, fold.number] = Finished(
                Search(BASELINE, fold, 0), (), None, refit
            )

    def _failure(self, refit: Outcome) -> str:
        scores = refit.error or refit.scores[0]
        if isinstance(scores, str):
            return scores
        pairs = zip(self.setting.metrics, scores, strict=True)
        return next(
            (f"{it.name} was {score}." for it, score in pairs if it.scorer and not isfinite(score)),
            "",
        )

    async def _final(self, shared: Shared) -> None:
        async with asyncio.TaskGroup() as tasks:
            searches = [
                tasks.create_task(self._search(it, self.plan.final, shared))
                for it in self.samplings
            ]
        winners = {}
        for searched, winner in (task.result() for task in searches):
            self._finish(searched, shared.notify)
            winners[searched.search.model] = winner
        name = self.chosen(FINAL).search.model
        [self.final_fit] = await shared.scheduler.outcomes(
            [Fit(winners[name], self.plan.final.train, (), "final")]
        )

    def _finish(self, finished: Finished, notify: Listener) -> None:
        self.finished[finished.search.model, finished.search.fold.number] = finished
        notify(finished)


def choose(searches: Sequence[Finished], sign: int, rule: Literal["best", "one_se"]) -> Finished:
    """Between models, on inner scores alone. Ties go to the one listed first."""
    best = max(searches, key=lambda search: sign * search.inner_score)
    scores = best.best.verdict.inner_scores if best.best else ()
    if rule == "best" or len(scores) < 2:
        return best
    bar = sign * best.inner_score - np.std(scores, ddof=1) / np.sqrt(len(scores))
    return next(search for search in searches if sign * search.inner_score >= bar)


def _partners(plan: Plan) -> dict[str, tuple[Rows, ...]]:
    tests = defaultdict(list)
    for fold in plan:
        for pair in fold.inner:
            tests[pair.train.key].append(pair.test)
    return {train: tuple(dict.fromkeys(rows)) for train, rows in tests.items() if len(rows) > 1}


def _all_failed(model: str, where: str, causes: Sequence[str]) -> FitError:
    listed = "".join(f"\n  {count} x {cause}" for cause, count in Counter(causes).most_common(3))
    return FitError(
        f"All {len(causes)} trials of {model} failed {where}, so there is no estimate. Fix the "
        f"cause:{listed}"
    )
