"""Which worker should get a fit. A split has a home, where its preprocessing is cached."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from cvtrack.engine.messages import Fit, Outcome

_RECENT_FITS = 10


@dataclass
class Routing:
    _homes: dict[str, set[Hashable]] = field(default_factory=dict)
    _prefix_seconds: dict[str, float] = field(default_factory=dict)
    _typical_seconds: float = 0.0
    _timed: int = 0

    @property
    def depth(self) -> int:
        """Short fits are sent ahead, so that no worker waits for the coordinator. Long ones stay free to move."""
        if not self._timed:
            return 1
        return 3 if self._typical_seconds < 0.02 else 2 if self._typical_seconds < 0.25 else 1

    def at_home(self, fit: Fit, worker: Hashable) -> bool:
        return not fit.candidate.prefixes or worker in self._homes.get(fit.train.key, (worker,))

    def worth_moving(self, fit: Fit) -> bool:
        """Whether fitting this split's preprocessing on a second worker beats leaving that worker idle."""
        cost = self._prefix_seconds.get(fit.train.key)
        return cost is not None and self._typical_seconds > max(0.01, cost / 4)

    def sent(self, fit: Fit, worker: Hashable) -> None:
        if fit.candidate.prefixes:
            self._homes.setdefault(fit.train.key, set()).add(worker)

    def finished(self, fit: Fit, outcome: Outcome) -> None:
        self._timed += 1
        surprise = outcome.seconds - outcome.prefix_seconds - self._typical_seconds
        self._typical_seconds += surprise / min(self._timed, _RECENT_FITS)
        self._prefix_seconds.setdefault(fit.train.key, outcome.prefix_seconds)

    def lost(self, worker: Hashable) -> None:
        self._homes = {
            key: left for key, homes in self._homes.items() if (left := homes - {worker})
        }
