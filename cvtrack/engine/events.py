"""What the engine reports as it goes."""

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
    """Reported when it begins."""

    model: str
    fold: Fold
    sampler_seed: int


@dataclass(frozen=True)
class Verdict:
    """How a candidate did on the inner folds."""

    state: State
    inner_scores: tuple[float, ...]
    """NaN for a fold that it was not scored on in full."""
    score: float = nan
    """The mean over all inner folds. Only a complete trial has one."""
    projected: float = nan
    """Of a pruned trial: the leader's score, less what the trial was behind. It only guides the sampler."""
    size: int | None = None
    """The ensemble size that the scores are for."""
    error: str = ""
    seconds: float = 0.0


@dataclass(frozen=True)
class Trial:
    search: Search
    number: int
    params: dict[str, Any]
    verdict: Verdict
    best_score: float
    """The best score in the search so far, this trial included."""
    suggested: dict[str, Any] = field(repr=False)
    """`params` as Optuna saw them."""
    distributions: dict[str, BaseDistribution] = field(repr=False)


@dataclass(frozen=True)
class Finished:
    search: Search
    trials: tuple[Trial, ...]
    best: Trial | None
    """None where there was nothing to choose, and so no inner folds."""
    refit: Outcome | None
    """Scored on the fold's test rows, then on its training rows. The final search has none."""

    @property
    def params(self) -> dict[str, Any]:
        return self.best.params if self.best else {}

    @property
    def inner_score(self) -> float:
        return self.best.verdict.score if self.best else nan

    @property
    def seconds(self) -> float:
        return sum(trial.verdict.seconds for trial in self.trials) + (
            self.refit.seconds if self.refit else 0
        )

    def scores(self, side: Literal["test", "train"]) -> list[float]:
        """A value for each metric, or none at all."""
        scores = self.refit.scores[side == "train"] if self.refit else []
        return [] if isinstance(scores, str) else scores


@dataclass(frozen=True)
class FitEvent:
    """A worker has started on a fit, has ended it, or has died in it."""

    model: str
    stage: Literal["started", "ended", "crashed"]


Event = Search | Trial | Finished | FitEvent
Listener = Callable[[Event], None]
