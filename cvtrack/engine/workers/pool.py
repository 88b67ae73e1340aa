"""What the scheduler asks of workers, whether they are local or on a cluster."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Protocol

from cvtrack.engine.messages import Fit, FitContext, Outcome


class Worker(Protocol):
    """Does what it is sent, in order.

    A future that raises means that the worker is lost. A `CvtrackError` ends the evaluation.
    """

    def load(self) -> Future[Any]:
        """Get the pool's `FitContext` ready."""

    def submit(self, fit: Fit) -> Future[Outcome]:
        """Queue a fit."""

    def stop(self) -> None:
        """Drop all work at once. The next `load` starts afresh."""


class Pool(Protocol):
    def workers(self, context: FitContext) -> Sequence[Worker]:
        """Return workers for this context. Those of an earlier context are no longer used."""
