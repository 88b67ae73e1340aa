"""Which worker should get a fit. Each split has a home, where its preprocessing is cached."""

from collections.abc import Hashable

from cvtrack.engine.messages import Fit, Outcome

_RECENT_FITS = 10


class Routing:
    def __init__(self) -> None:
        self._homes: dict[str, set[Hashable]] = {}  # by the key of the training rows
        self._prefix_seconds: dict[str, float] = {}
        self._typical_seconds = 0.0
        self._n_timed = 0

    @property
    def queue_length(self) -> int:
        """How many fits a worker is sent at a time.

        Short fits are sent ahead, so that no worker waits. Long ones stay free to go elsewhere.
        """
        if not self._n_timed or self._typical_seconds >= 0.25:
            return 1
        return 3 if self._typical_seconds < 0.02 else 2

    def is_at_home(self, fit: Fit, worker: Hashable) -> bool:
        return not fit.candidate.prefixes or worker in self._homes.get(fit.train.key, (worker,))

    def is_worth_moving(self, fit: Fit) -> bool:
        """Return whether repeating its preprocessing on an idle worker beats leaving that idle."""
        cost = self._prefix_seconds.get(fit.train.key)
        return cost is not None and self._typical_seconds > max(0.01, cost / 4)

    def note_sent(self, fit: Fit, worker: Hashable) -> None:
        if fit.candidate.prefixes:
            self._homes.setdefault(fit.train.key, set()).add(worker)

    def note_finished(self, fit: Fit, outcome: Outcome) -> None:
        self._n_timed += 1
        deviation = outcome.seconds - outcome.prefix_seconds - self._typical_seconds
        self._typical_seconds += deviation / min(self._n_timed, _RECENT_FITS)
        self._prefix_seconds.setdefault(fit.train.key, outcome.prefix_seconds)

    def note_lost(self, worker: Hashable) -> None:
        remaining = {key: homes - {worker} for key, homes in self._homes.items()}
        self._homes = {key: homes for key, homes in remaining.items() if homes}
