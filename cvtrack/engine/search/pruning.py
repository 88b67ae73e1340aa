"""Scoring one candidate on a search's inner folds, and pruning it once it is behind the best.

Inner folds are named by their position in `Fold.inner`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import isfinite, nan

import numpy as np

from cvtrack.data.splits.plan import Fold, RowSet
from cvtrack.engine.events import State, TrialResult
from cvtrack.engine.messages import Candidate, Fit
from cvtrack.engine.search.ensemble_sizes import EnsembleSizes
from cvtrack.engine.workers.scheduler import Scheduler

MIN_VALIDATION_ROWS = 60
"""No trial is pruned on fewer validation rows than this."""

MIN_LEAD = 0.05
"""The lead that a trial needs to go on, in standard deviations of the best trial's fold scores."""


@dataclass(frozen=True)
class TrialPlan:
    """A candidate, and how it may be fitted."""

    candidate: Candidate
    order: list[int]
    """The order in which it visits the inner folds."""
    shared_tests: Mapping[str, tuple[RowSet, ...]]
    """By training rows, the validation sets to score, where other searches want the same fit."""
    sizes: EnsembleSizes


class _FitFailedError(Exception):
    pass


class TrialRunner:
    def __init__(self, plan: TrialPlan, fold: Fold, sign: int, scheduler: Scheduler) -> None:
        self._plan = plan
        self._inner = fold.inner
        self._sign = sign
        self._scheduler = scheduler
        # A row for each inner fold, and a column for each ensemble size.
        self._scores = np.full((len(fold.inner), len(plan.sizes.choices) or 1), nan)
        self._seconds = 0.0

    async def run(self, best: TrialResult | None) -> TrialResult:
        """Score the candidate. Without a `best` trial to compare it with, it is never pruned."""
        fits = self._fits(self._plan.order, self._plan.sizes.choices)
        try:
            return await self._run(best, fits)
        except _FitFailedError as error:
            return self._unfinished("FAIL", error=str(error))
        finally:
            self._scheduler.forget(fits.values())

    async def _run(self, best: TrialResult | None, fits: dict[int, Fit]) -> TrialResult:
        order = self._plan.order
        checkpoints = self._checkpoints() if best else []
        if best and checkpoints and self._plan.sizes.pilot:
            folds = order[: checkpoints[0]]
            if pruned := self._prune_if_behind(best, folds, await self._pilot_scores(folds)):
                return pruned

        self._scheduler.expect(fits.values())
        for start, end in pairwise([0, *checkpoints, len(order)]):
            batch = order[start:end]
            self._scores[batch] = await self._score({fold: fits[fold] for fold in batch})
            if best and end < len(order):
                folds = order[:end]
                scores = self._scores[folds, self._best_size()]
                if pruned := self._prune_if_behind(best, folds, scores):
                    return pruned
        return self._complete()

    def _checkpoints(self) -> list[int]:
        """Return the numbers of folds after which the candidate is compared with the best trial."""
        rows_seen = np.cumsum([self._inner[fold].test.size for fold in self._plan.order])
        step = max(1, len(rows_seen) // 4)
        counts = range(step, len(rows_seen), step)
        return [count for count in counts if rows_seen[count - 1] >= MIN_VALIDATION_ROWS]

    async def _pilot_scores(self, folds: list[int]) -> np.ndarray:
        """Return the scores that a whole forest can be expected to have, from a small one's."""
        smaller, larger = (await self._score(self._fits(folds, self._plan.sizes.pilot))).T
        # A forest's shortfall falls as 1/size, so each doubling gives half as much as the last.
        last_gain = max(self._sign * (larger - smaller).mean(), 0)
        return larger + self._sign * last_gain / 2

    def _prune_if_behind(
        self, best: TrialResult, folds: list[int], scores: np.ndarray
    ) -> TrialResult | None:
        # Scores are paired by fold, since folds differ far more than good candidates do.
        lead = self._sign * float(np.mean(scores - np.take(best.inner_scores, folds)))
        # A tie says nothing yet. A tiny lead is the sampler circling its best point.
        if lead == 0 or lead > MIN_LEAD * np.std(best.inner_scores):
            return None
        return self._unfinished("PRUNED", projected=best.score + self._sign * min(lead, 0))

    def _fits(self, folds: list[int], sizes: tuple[int, ...]) -> dict[int, Fit]:
        fits = {}
        for fold in folds:
            inner = self._inner[fold]
            tests = self._plan.shared_tests.get(inner.train.key, (inner.test,))
            fits[fold] = Fit(self._plan.candidate, inner.train, tests, sizes=sizes)
        return fits

    async def _score(self, fits: dict[int, Fit]) -> np.ndarray:
        """Return a row for each fit, with its score at each size."""
        outcomes = await self._scheduler.outcomes(fits.values())
        rows = []
        for (fold, fit), outcome in zip(fits.items(), outcomes, strict=True):
            self._seconds += outcome.seconds
            scores = outcome.error or outcome.scores[fit.tests.index(self._inner[fold].test)]
            if isinstance(scores, str):
                raise _FitFailedError(scores)
            if not all(map(isfinite, scores)):
                raise _FitFailedError(
                    f"The score was {scores[-1]}, where a finite number is needed."
                )
            rows.append(scores)
        return np.array(rows)

    def _best_size(self) -> int:
        """Return the column that is best on average. Each fold's own best would flatter it."""
        return int(np.argmax(self._sign * np.nansum(self._scores, axis=0)))

    def _complete(self) -> TrialResult:
        column, sizes = self._best_size(), self._plan.sizes.choices
        scores = self._scores[:, column].copy()
        return TrialResult(
            "COMPLETE",
            tuple(scores.tolist()),
            score=float(scores.mean()),
            size=sizes[column] if sizes else None,
            seconds=self._seconds,
        )

    def _unfinished(self, state: State, projected: float = nan, error: str = "") -> TrialResult:
        scores = tuple(self._scores[:, -1].tolist())
        return TrialResult(state, scores, projected=projected, error=error, seconds=self._seconds)
