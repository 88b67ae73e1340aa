"""What the engine reports as it works, and the callbacks that it reports to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import nan
from typing import Any, Literal

from optuna.distributions import BaseDistribution

from cvtrack.data.splits.plan import Fold
from cvtrack.engine.messages import Outcome

State = Literal["COMPLETE", "PRUNED", "FAIL"]


@dataclass(frozen=True)
class Search:
    """The tuning of one model on one fold's training rows. It is reported when it begins."""

    model: str
    fold: Fold
    sampler_seed: int


@dataclass(frozen=True)
class TrialResult:
    """How a candidate did on the inner folds."""

    state: State
    inner_scores: tuple[float, ...]
    """NaN for a fold that it was not scored on in full."""
    score: float = nan
    """The mean over all inner folds. Only a complete trial has one."""
    projected: float = nan
    """For a pruned trial, the best score less the trial's shortfall. It only guides the sampler."""
    size: int | None = None
    """The ensemble size that the scores are for."""
    error: str = ""
    seconds: float = 0.0


@dataclass(frozen=True)
class FinishedTrial:
    search: Search
    number: int
    params: dict[str, Any]
    result: TrialResult
    best_score: float
    """The best score in the search so far, this trial included."""
    suggested: dict[str, Any] = field(repr=False)
    """`params` as Optuna saw them."""
    distributions: dict[str, BaseDistribution] = field(repr=False)
    constraints: dict[str, float] = field(default_factory=dict)
    """Optuna's: a value above 0 means that the trial cannot win."""
    user_attrs: dict[str, Any] = field(default_factory=dict)

    @property
    def is_feasible(self) -> bool:
        return all(value <= 0 for value in self.constraints.values())


@dataclass(frozen=True)
class FinishedSearch:
    search: Search
    trials: tuple[FinishedTrial, ...] = ()
    best: FinishedTrial | None = None
    """None where there was nothing to choose, and so no inner folds."""
    refit: Outcome | None = None
    """Scored on the fold's test rows, then on its training rows. The final search has none."""
    reduced_fit: Outcome | None = None
    """The same on fewer training rows, for the interval. None where it could not be had."""
    n_reduced: int = 0

    @property
    def params(self) -> dict[str, Any]:
        return self.best.params if self.best else {}

    @property
    def inner_score(self) -> float:
        return self.best.result.score if self.best else nan

    @property
    def seconds(self) -> float:
        refit_seconds = self.refit.seconds if self.refit else 0
        return sum(trial.result.seconds for trial in self.trials) + refit_seconds

    def scores(self, side: Literal["test", "train"]) -> list[float]:
        """Return the refit's value for each metric, or an empty list if it has none."""
        if self.refit is None:
            return []
        scores = self.refit.scores[0 if side == "test" else 1]
        return [] if isinstance(scores, str) else scores


@dataclass(frozen=True)
class FitEvent:
    """A worker has started on a fit, has ended it, or has died in it."""

    model: str
    stage: Literal["started", "ended", "crashed"]


Event = Search | FinishedTrial | FinishedSearch | FitEvent


@dataclass(frozen=True)
class Callbacks:
    """How the engine's caller follows the work. By default, nothing happens."""

    on_event: Callable[[Event], None] = lambda event: None
    """Called on the engine's thread."""
    poll: Callable[[], None] = lambda: None
    """Called on the caller's thread, several times a second. It can raise to stop the work."""


NO_CALLBACKS = Callbacks()
