"""The nested procedure: each model's search on each fold, the refits, and the final model."""

import asyncio
from collections import ChainMap, Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from optuna.trial import FixedTrial
from sklearn.base import clone

from cvtrack.common.errors import USER_ERRORS
from cvtrack.common.model_names import BASELINE
from cvtrack.common.seeds import derive_seed
from cvtrack.common.types import Estimator
from cvtrack.config.model import Model
from cvtrack.config.options import Procedure
from cvtrack.config.samplers import Sampling
from cvtrack.data.containers import take
from cvtrack.data.splits.plan import FINAL, Fold, RowSet, SplitPlan
from cvtrack.data.splits.reduce import Reducer
from cvtrack.engine.events import NO_CALLBACKS, Callbacks, FinishedSearch, Search
from cvtrack.engine.messages import Candidate, Fit, FitContext, Outcome
from cvtrack.engine.search.candidates import make_candidate
from cvtrack.engine.search.one_standard_error import choose
from cvtrack.engine.search.study import SearchContext, SearchRunner
from cvtrack.engine.workers.health import HOPELESS_TRIALS
from cvtrack.engine.workers.scheduler import MAX_ATTEMPTS, Scheduler
from cvtrack.exceptions import FitError

_MIN_OPEN_FOLDS = 12


class NestedSearch:
    """Runs all searches of an evaluation side by side, and keeps what they find."""

    def __init__(
        self,
        samplings: Sequence[Sampling],
        baseline: Model | Sampling | None,
        plan: SplitPlan,
        procedure: Procedure,
        context: FitContext,
        score_only: bool = False,
        keeps_models: bool = False,
    ) -> None:
        """`baseline` is a constant, or the user's own model, or None if it needs no fit.

        With `score_only`, there is no final model, and no fit for the interval.
        """
        self._keeps_models = keeps_models
        self.finished: dict[tuple[str, int], FinishedSearch] = {}
        """By model and fold number. The baseline is absent where a scorer could not take it."""
        self.final_fit: Outcome | None = None
        self._samplings = samplings
        self._baseline = baseline
        self._plan = plan
        self._procedure = procedure
        self._data = context.data
        self._metrics = context.metrics
        self._untuned: dict[str, Candidate] = {}
        self._score_only = score_only
        needs_reduced_fits = not score_only and (
            not plan.tests_overlap or context.data.time is not None
        )
        self._reducer = Reducer(context.data, plan, procedure.seed) if needs_reduced_fits else None

    def chosen(self, fold: int) -> FinishedSearch:
        """Return the search of the model that a fold chose."""
        searches = [self.finished[sampling.model.name, fold] for sampling in self._samplings]
        return choose(searches, self._metrics[0].sign, one_se=self._procedure.select != "best")

    async def run(self, scheduler: Scheduler, callbacks: Callbacks) -> None:
        context = SearchContext(
            scheduler,
            self._procedure,
            self._data,
            self._metrics[0],
            _shared_tests(self._plan),
            callbacks,
        )
        # Searches that advance together keep the workers busy, but each needs room in their caches.
        open_folds = max(_MIN_OPEN_FOLDS, 2 * scheduler.n_workers)
        room = asyncio.Semaphore(open_folds * len(self._samplings))
        async with asyncio.TaskGroup() as tasks:
            if not self._score_only:
                tasks.create_task(self._run_final(context))
                for sampling in self._samplings if self._plan.final.inner else ():
                    tasks.create_task(self._stop_if_hopeless(sampling, scheduler))
            for fold in self._plan.folds:
                for sampling in self._samplings:
                    await room.acquire()
                    task = tasks.create_task(self._run_outer(sampling, fold, context))
                    task.add_done_callback(lambda _: room.release())
                if isinstance(self._baseline, Sampling):  # it has no runs, so nobody hears of it
                    quiet = replace(context, callbacks=NO_CALLBACKS)
                    tasks.create_task(self._run_outer(self._baseline, fold, quiet))
                elif self._baseline:
                    tasks.create_task(self._run_constant(self._baseline, fold, scheduler))

    async def _run_outer(self, sampling: Sampling, fold: Fold, context: SearchContext) -> None:
        searched, winner = await self._search(sampling, fold, context)
        is_wanted = not self._score_only and sampling.model.name != BASELINE
        fit = Fit(
            winner,
            fold.train,
            (fold.test, fold.train),
            "refit",
            keeps_model=self._keeps_models and is_wanted,
            describes_features=is_wanted,
        )
        reduced = self._reduced_fit(winner, fold)
        context.scheduler.expect([fit, reduced] if reduced else [fit])
        [refit] = await context.scheduler.outcomes([fit])
        if cause := _why_failed(refit):
            raise FitError(
                f"{sampling.model.name} failed on outer {fold.name}, so there is no estimate: "
                f"one from the other folds would be biased. Fix the cause: {cause}"
            )
        finished = replace(searched, refit=refit)
        if reduced:
            [outcome] = await context.scheduler.outcomes([reduced], count_warnings=False)
            if not outcome.failed:  # or else the interval assumes the worst
                finished = replace(finished, reduced_fit=outcome, n_reduced=reduced.train.size)
        self._record(finished, context)

    @cached_property
    def _constant_rows(self) -> RowSet:
        """The rows for a constant: all or, where groups are scored, one of each."""
        if not (self._data.scores_groups and self._data.has_one_label_per_unit):
            return self._plan.rows
        rows = self._plan.rows.positions()
        return RowSet.of(rows[np.unique(take(self._data.groups, rows), return_index=True)[1]])

    def _reduced_fit(self, winner: Candidate, fold: Fold) -> Fit | None:
        rows = self._reducer.rows(fold) if self._reducer else None
        if rows is None or len(rows) == fold.train.size:
            return None
        return Fit(winner, RowSet.of(rows), (fold.test,), "refit")

    async def _run_final(self, context: SearchContext) -> None:
        final = self._plan.final
        async with asyncio.TaskGroup() as tasks:
            searches = [
                tasks.create_task(self._search(sampling, final, context))
                for sampling in self._samplings
            ]
        winners = {}
        for search in searches:
            searched, winner = search.result()
            self._record(searched, context)
            winners[searched.search.model] = winner
        fit = Fit(
            winners[self.chosen(FINAL).search.model],
            final.train,
            (),
            "final",
            describes_features=True,
        )
        [self.final_fit] = await context.scheduler.outcomes([fit])

    async def _run_constant(self, model: Model, fold: Fold, scheduler: Scheduler) -> None:
        # The baseline is fitted on all rows. Fitted without the test fold, it would be biased
        # against that fold, and useless models would look good. A forecast must do without the
        # later rows.
        train = (
            self._constant_rows
            if self._data.time is None and not self._plan.is_forward
            else fold.train
        )
        if getattr(model.estimator, "draws_at_random", False):
            # With one seed, every fold would have the same luck.
            seed = derive_seed(self._procedure.seed, BASELINE, fold.number)
            candidate = self._candidate(
                model, clone(model.estimator).set_params(random_state=seed), {}
            )
        else:
            candidate = self._untuned_candidate(model)
        fit = Fit(candidate, train, (fold.test, fold.train), "refit")
        # Its warnings, such as that a constant has no precision, are of no interest.
        [refit] = await scheduler.outcomes([fit], count_warnings=False)
        if not _why_failed(refit):
            self.finished[BASELINE, fold.number] = FinishedSearch(
                Search(BASELINE, fold, 0), refit=refit
            )

    async def _search(
        self, sampling: Sampling, fold: Fold, context: SearchContext
    ) -> tuple[FinishedSearch, Candidate]:
        """Tune a model on a fold's training rows, and return the search with its winner."""
        search = Search(sampling.model.name, fold, sampling.seed_for(fold.number))
        context.callbacks.on_event(search)
        if not fold.inner or (search.model == BASELINE and not sampling.model.is_tuned):
            return FinishedSearch(search), self._untuned_candidate(sampling.model)
        runner = SearchRunner(search, sampling, context)
        await runner.run()
        if runner.best is None:
            if any(trial.result.state == "COMPLETE" for trial in runner.trials):
                raise FitError(
                    f"No trial of {search.model} in {fold.name} met its constraints, so there is "
                    "no estimate. Loosen them, run more trials, or `enqueue` one that meets them."
                )
            raise _all_failed(
                search.model, f"in {fold.name}", [trial.result.error for trial in runner.trials]
            )
        chosen, winner = runner.winner()
        return FinishedSearch(search, tuple(runner.trials), chosen), winner

    async def _stop_if_hopeless(self, sampling: Sampling, scheduler: Scheduler) -> None:
        """If a model's first fit fails, try points across its space. Raise if all fail too."""
        model, inner = sampling.model, self._plan.final.inner[-1]
        health = scheduler.health[model.name]
        if await health.works_before(lambda: bool(health.failed or health.crashed)):
            return
        fits = []
        for point in sampling.spread(HOPELESS_TRIALS):
            with suppress(*USER_ERRORS):  # the search records a point that gives no estimator
                estimator, _ = model.build(FixedTrial(point))
                fits.append(
                    Fit(self._candidate(model, estimator, point), inner.train, (inner.test,))
                )
        scheduler.hurry(fits)
        # One crash may be bad luck. One in each of several fits is not.
        crashes_count = len({fit.key for fit in fits}) > MAX_ATTEMPTS
        causes = ChainMap(health.failed, health.crashed if crashes_count else {})
        if fits and not await health.works_before(lambda: all(fit.key in causes for fit in fits)):
            raise _all_failed(model.name, "in a first check", [causes[fit.key] for fit in fits])

    def _candidate(
        self, model: Model, estimator: Estimator, suggested: dict[str, Any]
    ) -> Candidate:
        return make_candidate(model, estimator, suggested, self._procedure, self._data)

    def _untuned_candidate(self, model: Model) -> Candidate:
        if model.name not in self._untuned:
            self._untuned[model.name] = self._candidate(model, model.with_params({}), {})
        return self._untuned[model.name]

    def _record(self, finished: FinishedSearch, context: SearchContext) -> None:
        self.finished[finished.search.model, finished.search.fold.number] = finished
        context.callbacks.on_event(finished)


def _why_failed(refit: Outcome) -> str:
    """Return why a refit has no usable test scores, or an empty string if it has them."""
    if refit.error:
        return refit.error
    test, train, *pickling_error = refit.scores
    if isinstance(test, str):
        return test
    if pickling_error:
        return f"`keep_models` and `on_fold` need a model that can be pickled. {pickling_error[0]}"
    # A scorer that fails on the training rows too is broken, and not just undefined on this fold.
    return train if isinstance(train, str) and np.isnan(test).any() else ""


def _shared_tests(plan: SplitPlan) -> dict[str, tuple[RowSet, ...]]:
    tests = defaultdict(list)
    for fold in plan:
        for inner in fold.inner:
            tests[inner.train.key].append(inner.test)
    return {train: tuple(dict.fromkeys(rows)) for train, rows in tests.items() if len(rows) > 1}


def _all_failed(model: str, where: str, causes: Sequence[str]) -> FitError:
    commonest = "".join(f"\n  {count} x {cause}" for cause, count in Counter(causes).most_common(3))
    return FitError(
        f"All {len(causes)} trials of {model} failed {where}, so there is no estimate. Fix the "
        f"cause:{commonest}"
    )
