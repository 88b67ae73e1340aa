"""What `run` and `load` return."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from cvtrack.common.host import warning_filters_restored
from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import to_json_value
from cvtrack.data.splits.plan import FINAL, Split
from cvtrack.evaluation.record import Finding, Record, TargetRow, Timing
from cvtrack.evaluation.stability import stability
from cvtrack.report.holdout import HoldoutAccess, describe_accesses

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from optuna import Study


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One evaluation, just run or loaded from MLflow."""

    record: Record
    """Internal. The attributes below are views of it."""
    run_id: str
    """The id of the evaluation's MLflow run."""
    url: str
    """The run's page in the MLflow UI."""
    model_uri: str
    """The final model, for `mlflow.pyfunc.load_model` and `mlflow models serve`."""
    _load_model: Callable[[], Any] = field(compare=False)
    looks: list[HoldoutAccess] | None = None
    """Every use of its holdout so far, by anyone in the experiment. None if it has no holdout."""
    tracking_errors: dict[str, str] = field(default_factory=dict)
    """The cause for each optional part that could not be logged, such as `model` or `views`."""

    @property
    def metric(self) -> str:
        """The first metric, which drove the search."""
        return self.record.main_summary.metric

    @property
    def score(self) -> float:
        """The nested estimate of the first metric. It includes any choice between models."""
        return self.record.main_summary.estimate

    @property
    def interval(self) -> tuple[float, float]:
        """An approximate confidence interval for `score`, at `level`. If NaN, see `summary`."""
        return self.record.main_summary.low, self.record.main_summary.high

    @property
    def positive(self) -> Any:
        """The label that counts as positive, when there are two classes."""
        return self.record.info.task.positive_label

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each model and metric, with the baseline last."""
        return pd.DataFrame(self.record.info.summary)

    @property
    def targets(self) -> pd.DataFrame:
        """With several targets, a row for each model, metric and target. Otherwise it is empty."""
        columns = [member.name for member in fields(TargetRow)]
        return pd.DataFrame(self.record.info.targets, columns=columns)

    @property
    def folds(self) -> pd.DataFrame:
        """A row for each model and outer fold. Folds count from 1."""
        searches = self.record.searches
        is_wanted = (searches["fold"] != FINAL) & (searches["model"] != BASELINE)
        return searches[is_wanted].reset_index(drop=True)

    @property
    def trials(self) -> pd.DataFrame:
        """A row for each trial. Those of the final search have fold 0."""
        return self.record.trials.drop(columns="optuna")

    @property
    def predictions(self) -> pd.DataFrame:
        """Out-of-fold predictions, with `row` as the position in the input."""
        return self.record.prediction_table(self.record.info.models)

    @property
    def reduced_predictions(self) -> pd.DataFrame:
        """The same, from each fold's winner fitted on fewer rows. The interval rests on both."""
        return self.record.prediction_table(self.record.info.models, reduced=True)

    @property
    def splits(self) -> list[Split]:
        """The rows of each outer fold, and of its inner folds."""
        return [Split(fold) for fold in self.record.plan.folds]

    @cached_property
    @warning_filters_restored()
    def model(self) -> Any:
        """The final estimator, tuned and fitted on all rows but the holdout."""
        return self._load_model()

    @property
    def best_model(self) -> str:
        """The name of the model that the final search chose."""
        return self.record.final["model"]

    @property
    def best_params(self) -> dict[str, Any]:
        """The parameters that the final search chose."""
        return dict(self.record.final["params"])

    @property
    def findings(self) -> list[Finding]:
        """What the checks have found, such as a column that leaks the target."""
        return list(self.record.info.findings)

    @property
    def stability(self) -> pd.DataFrame:
        """A row for each model and tuned parameter: how far the outer folds agree on it."""
        return stability(self.record)

    @property
    def analyses(self) -> dict[str, pd.DataFrame]:
        """A table for each analysis that was asked for."""
        return dict(self.record.analyses)

    @cached_property
    @warning_filters_restored()
    def plots(self) -> Mapping[str, "Figure"]:
        """The report's plots as matplotlib figures, by name. Each is drawn on first use."""
        from cvtrack.report.notebook import Figures

        return Figures(self.record)

    @warning_filters_restored()
    def study(self, fold: int = FINAL, model: str | None = None) -> "Study":
        """Return one search as an Optuna study in memory, for `optuna.visualization`.

        Args:
            fold: An outer fold, from 1. By default 0, which is the final search.
            model: The name of a model. By default, the one that this fold chose.

        Raises:
            InputError: If there is no such search.
        """
        from cvtrack.report.notebook import rebuild_study

        return rebuild_study(self.record, fold, model)

    @property
    def warnings(self) -> dict[str, int]:
        """The commonest warnings, and the number of fits that raised each."""
        return dict(self.record.info.warnings)

    @property
    def timing(self) -> Timing:
        """How long it took, and how many fits were run, reused and pruned."""
        return self.record.info.timing

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints. A number that does not exist is None."""
        return to_json_value(
            {
                "run_id": self.run_id,
                "url": self.url,
                "metric": self.metric,
                "score": self.score,
                "interval": self.interval,
                "level": self.record.info.procedure.level,
                "positive": self.positive,
                "best_model": self.best_model,
                "best_params": self.best_params,
                "model_uri": self.model_uri,
                "summary": self.summary.to_dict("records"),
                "targets": self.targets.to_dict("records"),
                "folds": self.folds.to_dict("records"),
                "differences": [asdict(difference) for difference in self.record.info.differences],
                "findings": [asdict(finding) for finding in self.findings],
                "analyses": {
                    name: table.to_dict("records") for name, table in self.analyses.items()
                },
                "looks": None if self.looks is None else len(self.looks),
                "warnings": self.warnings,
                "tracking_errors": self.tracking_errors,
                "timing": asdict(self.timing),
            }
        )

    def _repr_html_(self) -> str:
        from cvtrack.report.html import summary_html

        return summary_html(self.record, self.run_id, self.url)

    def __repr__(self) -> str:
        from cvtrack.report.terminal import result_text

        text = result_text(self.record, self.run_id, self.url)
        return text if self.looks is None else f"{text}\n{describe_accesses(self.looks)}"
