"""All that is kept of an evaluation. It is plain data, and the same whether just computed or loaded from MLflow."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from cvtrack.config.names import BASELINE, SELECTED
from cvtrack.config.options import Procedure
from cvtrack.data.splits.plan import FINAL, Plan
from cvtrack.data.tasks.task import Target
from cvtrack.metrics.differences import Difference
from cvtrack.metrics.metric import KNOWN, Metric
from cvtrack.metrics.predictions import Predictions, Scored


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    """What was seen, and what to do about it."""


@dataclass(frozen=True)
class SummaryRow:
    model: str
    metric: str
    estimate: float
    low: float
    high: float
    fold_mean: float
    fold_sd: float
    train_score: float
    inner_score: float
    optimism: float
    """How much better the tuned inner score looked than the outer folds turned out."""
    method: str


@dataclass(frozen=True)
class Timing:
    """Of the last stretch of work, if the evaluation was resumed. Unlike the scores, it varies from run to run."""

    seconds: float
    workers: int
    fits_run: int
    fits_reused: int
    """Answered by a fit that another search or an earlier trial had asked for."""
    fits_pruned: int
    estimator_share: float
    """The share of the workers' time that went on fitting and scoring."""


class About(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")

    name: str
    target: Target
    n_rows: int
    models: tuple[str, ...]
    """The user's own, without the baseline."""
    losses: dict[str, bool]
    """Each metric, the driving one first, and whether smaller is better."""
    procedure: Procedure
    sampler: str
    summary: tuple[SummaryRow, ...] = ()
    """The first row is the headline estimate."""
    differences: tuple[Difference, ...] = ()
    """On the first metric: the headline against the baseline, then each pair of models."""
    findings: tuple[Finding, ...] = ()
    warnings: dict[str, int] = {}
    timing: Timing
    provenance: dict[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Record:
    about: About
    plan: Plan
    searches: pd.DataFrame
    """A row for each model and fold, with the final searches and the baseline."""
    trials: pd.DataFrame
    predictions: dict[str, Predictions]
    """By model, with the baseline."""
    analyses: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return tuple(
            KNOWN.get(name) or Metric(name, loss) for name, loss in self.about.losses.items()
        )

    @property
    def headline(self) -> str:
        """The model that `Result.score` is about."""
        return SELECTED if len(self.about.models) > 1 else self.about.models[0]

    @property
    def scored_models(self) -> list[str]:
        """The headline first, and the baseline last."""
        return [
            *dict.fromkeys([self.headline, *self.about.models]),
            *[BASELINE] * (BASELINE in self.predictions),
        ]

    @property
    def final(self) -> pd.Series:
        """The final search that gave the model to deploy."""
        return self.searches[(self.searches["fold"] == FINAL) & self.searches["chosen"]].iloc[0]

    def noting(self, **facts: Any) -> "Record":
        """With those fields of `about` replaced."""
        return replace(self, about=self.about.model_copy(update=facts))

    def folds(self, model: str) -> pd.DataFrame:
        outer = self.searches[self.searches["fold"] != FINAL]
        return outer[outer["chosen"] if model == SELECTED else outer["model"] == model].sort_values(
            "fold"
        )

    def predictions_of(self, model: str) -> Predictions:
        if model != SELECTED:
            return self.predictions[model]
        folds = self.folds(SELECTED)
        picked = {name: self.predictions[name] for name in folds["model"].unique()}
        joined = Predictions.concat(
            [
                it.take(np.isin(it.fold, folds["fold"][folds["model"] == name]))
                for name, it in picked.items()
            ]
        )
        return joined.take(np.argsort(joined.fold, kind="stable"))

    def prediction_table(self, models: Sequence[str]) -> pd.DataFrame:
        frames = {name: self.predictions[name].to_frame(self.about.target) for name in models}
        return pd.concat(frames, names=["model"]).reset_index(level="model").reset_index(drop=True)

    def scored(self, model: str, metric: Metric) -> Scored:
        folds = self.folds(model)
        return Scored(
            self.predictions_of(model),
            folds[f"test_{metric.name}"].to_numpy(),
            folds["n_train"].to_numpy(),
        )
