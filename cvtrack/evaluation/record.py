"""All that is kept of an evaluation. It is the same whether just computed or loaded from MLflow."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from cvtrack.common.model_names import BASELINE, SELECTED
from cvtrack.common.text import describe_value
from cvtrack.config.options import Procedure
from cvtrack.data.splits.plan import FINAL, SplitPlan
from cvtrack.data.tasks.registry import task_from_json, task_to_json
from cvtrack.data.tasks.task import Task, Variety
from cvtrack.metrics.builtin import builtin_metric
from cvtrack.metrics.by_group import by_group
from cvtrack.metrics.differences import Difference
from cvtrack.metrics.jackknife import Jackknife
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.pooling import Basis
from cvtrack.metrics.predictions import Predictions
from cvtrack.metrics.scored import ScoredModel

STATISTICS_VERSION = 2


@dataclass(frozen=True)
class Finding:
    """A reason to doubt a score, which one of the checks has found."""

    code: str
    """The kind of finding, such as `target_leak`."""
    message: str
    """What was seen, and what to do about it."""

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}"


@dataclass(frozen=True)
class SummaryRow:
    """One model under one metric."""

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
    basis: Basis | None = None
    """How the folds were combined into the estimate. Version 0.2.0 did not store it."""


@dataclass(frozen=True)
class OwnMetric:
    """What trying a scorer of the user's has shown. The fields are those of `Metric`."""

    bounds: tuple[float, float]
    needs: Variety


@dataclass(frozen=True)
class TargetRow:
    """One model under one metric, on one of several targets."""

    model: str
    target: str
    metric: str
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Design:
    """What was evaluated, and how it was split. Version 0.2.0 stored none of it."""

    n_features: int | None = None
    n_groups: int | None = None
    outcomes: str = ""
    role_names: dict[str, str] = field(default_factory=dict)
    outer: str = ""
    """In words. It is empty for a splitter of the user's."""
    inner: str = ""


@dataclass(frozen=True)
class Timing:
    """How much work an evaluation took. If it was resumed, this covers only the last stretch."""

    seconds: float
    workers: int
    fits_run: int
    fits_reused: int
    """Answered by a fit that another search or an earlier trial had asked for."""
    fits_pruned: int
    estimator_share: float
    """The share of the workers' time that went on fitting and scoring."""


_StoredTask = Annotated[
    Task,
    PlainValidator(lambda given: given if isinstance(given, Task) else task_from_json(given)),
    PlainSerializer(task_to_json),
]


class RecordInfo(BaseModel):
    """The part of a record that is stored as JSON."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings", serialize_by_alias=True)

    name: str
    task: _StoredTask = Field(
        validation_alias=AliasChoices("task", "target"), serialization_alias="target"
    )
    n_rows: int
    models: tuple[str, ...]
    """The user's models, without the baseline."""
    losses: dict[str, bool]
    """Each metric, with the one that drove the search first, and whether smaller is better."""
    builtin_names: dict[str, str] = {}
    """For each known metric that the user has named, its usual name. A scorer's is empty."""
    own_metrics: dict[str, OwnMetric] = {}
    statistics: int = 1
    """The version of the rules that gave its estimates, intervals and baseline."""
    baseline: Literal["", "model", "predictions"] = ""
    """What the user gave as the baseline. It is empty for the constant."""
    baseline_name: str = ""
    design: Design = Design()
    keeps_models: bool = False
    fold_numbers: tuple[str, ...] = ()
    """The columns of `searches` that came from `on_fold`."""
    procedure: Procedure
    sampler: str
    summary: tuple[SummaryRow, ...] = ()
    targets: tuple[TargetRow, ...] = ()
    differences: tuple[Difference, ...] = ()
    """Under the first metric: the main model against the baseline, then each pair of models."""
    findings: tuple[Finding, ...] = ()
    warnings: dict[str, int] = {}
    timing: Timing
    provenance: dict[str, Any] = {}

    def is_builtin(self, metric: str) -> bool:
        """Return False for a scorer of the user's, which can have a built-in metric's name."""
        hash_of_scorer = dict(self.provenance.get("scoring", ())).get(metric)  # for format 1
        return not hash_of_scorer and self.builtin_names.get(metric) != ""


@dataclass(frozen=True, eq=False)
class Record:
    info: RecordInfo
    plan: SplitPlan
    searches: pd.DataFrame
    """A row for each model and fold, with the final searches and the baseline."""
    trials: pd.DataFrame
    predictions: dict[str, Predictions]
    """By model, with the baseline."""
    analyses: dict[str, pd.DataFrame] = field(default_factory=dict)
    reduced_predictions: dict[str, Predictions] = field(default_factory=dict)
    """By model, those of each fold's winner when it is fitted on fewer rows."""
    jackknives: dict[str, dict[str, Jackknife]] = field(default_factory=dict)
    """For the user's own scorers, by metric and then by model."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Any of `features`, `segments`, `horizon`, `thresholds` and `calibration`."""
    callable_metrics: dict[str, Metric] = field(default_factory=dict)
    """The user's own scorers, ready to be replayed. They are never stored."""
    held_out_groups: dict[int, str] = field(default_factory=dict)
    """The group that each fold tests, if each tests one. It is never stored."""

    @property
    def metrics(self) -> tuple[Metric, ...]:
        metrics = []
        for name, loss in self.info.losses.items():
            known = builtin_metric(self.info.builtin_names.get(name, name))
            if not self.info.is_builtin(name):
                known = None
            elif known and known.name != name:
                known = known.renamed(name)
            own = self.info.own_metrics.get(name)
            metrics.append(known or Metric(name, loss, **(asdict(own) if own else {})))
        return tuple(metrics)

    @property
    def has_several_models(self) -> bool:
        return len(self.info.models) > 1

    @property
    def main_model(self) -> str:
        """The model that `Result.score` is about: the only one, or else the choice between them."""
        return SELECTED if self.has_several_models else self.info.models[0]

    @property
    def main_summary(self) -> SummaryRow:
        """The main model under the first metric."""
        return self.info.summary[0]

    @property
    def scored_models(self) -> list[str]:
        """The main model first, and the baseline last."""
        return list(dict.fromkeys([self.main_model, *self.predictions]))

    @property
    def tested(self) -> Predictions:
        """One model's predictions, for what all share: the rows, targets, groups and times."""
        return self.predictions[self.info.models[0]]

    @property
    def is_forward(self) -> bool:
        """Whether the folds move through time, or through the rows in their order."""
        return self.tested.time is not None or self.plan.is_forward

    @property
    def final(self) -> pd.Series:
        """The final search that gave the model to deploy."""
        return self.searches[(self.searches["fold"] == FINAL) & self.searches["chosen"]].iloc[0]

    def with_info(self, **changes: Any) -> "Record":
        return replace(self, info=self.info.model_copy(update=changes))

    def summary_of(self, model: str) -> SummaryRow:
        """Return a model's row under the first metric."""
        return next(row for row in self.info.summary if row.model == model)

    def folds(self, model: str) -> pd.DataFrame:
        """Return a model's rows of `searches` for the outer folds, in order."""
        outer = self.searches[self.searches["fold"] != FINAL]
        is_wanted = outer["chosen"] if model == SELECTED else outer["model"] == model
        return outer[is_wanted].sort_values("fold")

    def final_params(self, model: str) -> dict[str, Any]:
        """Return what a model's final search chose."""
        searches = self.searches
        return searches["params"][(searches["model"] == model) & (searches["fold"] == FINAL)].iloc[
            0
        ]

    def trials_of(self, model: str) -> pd.DataFrame:
        return self.trials[self.trials["model"] == model]

    def predictions_of(self, model: str) -> Predictions:
        """Return what is scored: an entry for each tested row or, under `score_by`, each group."""
        return self._of_model(self.predictions, model)

    def prediction_table(self, models: Sequence[str], reduced: bool = False) -> pd.DataFrame:
        by_model = self.reduced_predictions if reduced else self.predictions
        frames = {
            name: by_model[name].to_frame(self.info.task) for name in models if name in by_model
        }
        if not frames:
            return pd.DataFrame({"model": []}, dtype=str)
        return pd.concat(frames, names=["model"]).reset_index(level="model").reset_index(drop=True)

    def scored(self, model: str, metric: Metric, is_kept: np.ndarray | None = None) -> ScoredModel:
        """Return a model under any metric. `is_kept` is a mask of the input rows to score."""
        folds, tested = self.folds(model), self._of_model(self.predictions, model, is_kept)
        folds = folds[folds["fold"].isin(tested.fold)]
        is_stored = metric.name in self.info.losses and is_kept is None
        reduced = n_reduced = None
        if self.reduced_predictions.keys() >= set(self.folds(model)["model"]):
            reduced = self._of_model(self.reduced_predictions, model, is_kept)
            n_reduced = folds["n_reduced"].to_numpy()
        if is_kept is not None and tested.group is not None and np.ptp(tested.group) == 0:
            tested = replace(tested, group=None)  # so it speaks of that group's rows alone
        choices = set(zip(folds["model"], map(describe_value, folds["params"]), strict=True))
        return ScoredModel(
            metric,
            self.info.task,
            _with_decision(tested),
            folds[f"test_{metric.name}"].to_numpy() if is_stored else None,
            n_train=folds["n_train"].to_numpy(),
            n_test=folds["n_test"].to_numpy(),
            n_final=self.plan.final.train.size,
            reduced=reduced and _with_decision(reduced),
            n_reduced=n_reduced,
            is_forward=self.is_forward,
            is_baseline=model == BASELINE,
            is_fixed=model == BASELINE and self.info.baseline != "model",
            mixes_models=folds["model"].nunique() > 1,
            choices_differ=len(choices) > 1,
            stored_jackknife=self.jackknives.get(metric.name, {}).get(model) if is_stored else None,
        )

    def _of_model(
        self, by_model: dict[str, Predictions], model: str, is_kept: np.ndarray | None = None
    ) -> Predictions:
        parts = []
        for name, folds in self.folds(model).groupby("model", sort=False):
            part = by_model[str(name)]
            if model == SELECTED:
                part = part.take(np.isin(part.fold, folds["fold"]))
            if is_kept is not None:
                part = part.take(is_kept[part.row])
            if self.info.procedure.score_by == "group" and len(part.row):
                part = by_group(self.info.task, part)
            parts.append(part)
        if len(parts) == 1:
            return parts[0]
        joined = Predictions.concat(parts)
        return joined.take(np.argsort(joined.fold, kind="stable"))


def _with_decision(tested: Predictions) -> Predictions:
    """Return predictions in which probabilities serve for ranking, if no other scores are kept."""
    if "proba" not in tested.responses:
        return tested
    return replace(tested, responses={"decision": tested.responses["proba"], **tested.responses})
