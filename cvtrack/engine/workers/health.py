"""Noticing early that a model cannot be fitted at all."""

import asyncio
from collections.abc import Callable

from cvtrack.engine.messages import Fit, Outcome

HOPELESS_TRIALS = 10
"""A model is given up once this many of its trials have failed, and none has worked."""


class Health:
    """How one model's fits have gone, until the first of them works."""

    def __init__(self) -> None:
        self.works = False
        self.failed: dict[str, str] = {}
        """The cause, by the key of the fit."""
        self.crashed: dict[str, str] = {}
        """The same for fits that have ended a worker, and may yet work on another."""
        self._changed = asyncio.Event()

    def note_outcome(self, fit: Fit, outcome: Outcome) -> None:
        if self.works:
            return
        if outcome.cause:
            self.failed[fit.key] = outcome.cause
        else:
            self.works = True
        self._changed.set()

    def note_crash(self, fit: Fit, cause: str) -> None:
        self.crashed[fit.key] = cause
        self._changed.set()

    async def works_before(self, condition: Callable[[], bool]) -> bool:
        """Wait until a fit works or the condition holds, and return whether a fit works."""
        while not self.works and not condition():
            self._changed.clear()
            await self._changed.wait()
        return self.works
