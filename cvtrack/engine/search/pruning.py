"""Scoring one candidate on a search's inner folds, and stopping once it is not ahead of the leader."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite, nan

import numpy as np

from cvtrack.data.splits.plan import Fold
from cvtrack.data.splits.rows import Rows
from cvtrack.engine.events import State, Verdict
from cvtrack.engine.messages import Candidate, Fit
from cvtrack.engine.workers.scheduler import Scheduler

MIN_ROWS = 60
"""No trial is stopped on fewer validation rows than this."""
MIN_LEAD = 0.05
"""The lead that a trial needs to go on, as a share of how much the leader's own score varies between folds."""


@dataclass(frozen=True)
class Entry:
    """A candidate, and how it may be fitted."""

    candidate: Candidate
    order: list[int]
    partners: Mapping[str, tuple[Rows, ...]]
    """By training rows: all the validation sets to score, where another search will want the same fit."""
    sizes: tuple[int, ...] = ()
    """Ensemble sizes to choose between, all read from one fit."""
    screen: tuple[int, ...] = ()
    """A small ensemble's half and whole size, to try before the full one."""


class _FailedError(Exception):
    pass


class Race:
    def __init__(self, entry: Entry, fold: Fold, sign: int, scheduler: Scheduler) -> None:
        self._entry, self._fold, self._sign, self._scheduler = entry, fold, sign, scheduler
        self._curves = np.full((len(fold.inner), len(entry.sizes) or 1), nan)
        self._seconds = 0.0

    async def run(self, leader: Verdict | None) -> Verdict:
        """Without a leader the candidate is scored in full."""
        fits = self._fits(self._entry.order, self._entry.sizes)
        try:
            return await self._run(leader, fits)
        except _FailedError as error:
            return self._verdict("FAIL", error=str(error))
        finally:
            self._scheduler.forget(fits.values())

    async def _run(self, leader: Verdict | None, fits: dict[int, Fit]) -> Verdict:
        order = self._entry.order
        looks = self._looks() if leader else []
        if leader and looks and self._entry.screen:
            first = order[: looks[0]]
            half, whole = (await self._score(self._fits(first, self._entry.screen))).T
            # A forest's shortfall falls as 1/size, so the next doubling would give half as much as
            # the last.
            to_come = self._sign * max(self._sign * (whole - half).mean(), 0) / 2
            if pruned := self._behind(leader, first, whole + to_come):
                return pruned
        self._scheduler.expect(fits.values())
        for begin, end in zip([0, *looks], [*looks, len(order)], strict=True):
            self._curves[order[begin:end]] = await self._score(
                {at: fits[at] for at in order[begin:end]}
            )
            seen = order[:end]
            if (
                leader
                and end < len(order)
                and (pruned := self._behind(leader, seen, self._scores()[seen]))
            ):
                return pruned
        return self._verdict("COMPLETE", score=float(self._scores().mean()))

    def _looks(self) -> list[int]:
        """The numbers of folds after which the candidate is compared with the leader."""
        rows = np.cumsum([self._fold.inner[at].test.size for at in self._entry.order])
        step = max(1, len(rows) // 4)
        return [count for count in range(step, len(rows), step) if rows[count - 1] >= MIN_ROWS]

    def _behind(self, leader: Verdict, folds: list[int], scores: np.ndarray) -> Verdict | None:
        """Paired by fold, since folds differ in difficulty far more than good candidates differ from each other."""
        gap = float(np.mean(scores - np.take(leader.inner_scores, folds)))
        lead = self._sign * gap
        # A tie says nothing yet. A sliver of a lead is the sampler circling its best point, and
        # could not matter.
        if lead == 0 or lead > MIN_LEAD * np.std(leader.inner_scores):
            return None
        return self._verdict("PRUNED", projected=leader.score + self._sign * min(lead, 0))

    def _fits(self, folds: list[int], sizes: tuple[int, ...]) -> dict[int, Fit]:
        entry, pairs = self._entry, {at: self._fold.inner[at] for at in folds}
        return {
            at: Fit(
                entry.candidate,
                pair.train,
                entry.partners.get(pair.train.key, (pair.test,)),
                sizes=sizes,
            )
            for at, pair in pairs.items()
        }

    async def _score(self, fits: dict[int, Fit]) -> np.ndarray:
        curves = []
        for (at, fit), outcome in zip(
            fits.items(), await self._scheduler.outcomes(fits.values()), strict=True
        ):
            self._seconds += outcome.seconds
            curve = outcome.error or outcome.scores[fit.tests.index(self._fold.inner[at].test)]
            if isinstance(curve, str):
                raise _FailedError(curve)
            if not all(map(isfinite, curve)):
                raise _FailedError(f"The score was {curve[-1]}, where a finite number is needed.")
            curves.append(curve)
        return np.array(curves)

    def _best_size(self) -> int:
        # The curve is averaged over the folds first: each fold's own best point would flatter the
        # score.
        return int(np.argmax(self._sign * np.nansum(self._curves, axis=0)))

    def _scores(self) -> np.ndarray:
        return self._curves[:, self._best_size()].copy()

    def _verdict(
        self, state: State, score: float = nan, projected: float = nan, error: str = ""
    ) -> Verdict:
        size = (
            self._entry.sizes[self._best_size()]
            if self._entry.sizes and state == "COMPLETE"
            else None
        )
        scores = self._scores() if state == "COMPLETE" else self._curves[:, -1]
        return Verdict(state, tuple(scores.tolist()), score, projected, size, error, self._seconds)
