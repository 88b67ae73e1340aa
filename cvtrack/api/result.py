"""What `run` and `load` return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvtrack.common.errors import did_you_mean
from cvtrack.common.host import warning_filters_restored
from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import to_json_value
from cvtrack.common.types import RowValues
from cvtrack.data.splits.plan import FINAL, Split
from cvtrack.evaluation.features import FEATURE_COLUMNS
from cvtrack.evaluation.horizon import HORIZON_COLUMNS
from cvtrack.evaluation.record import Finding, Record, TargetRow, Timing
from cvtrack.evaluation.segments import SEGMENT_COLUMNS, score_segments, segment_values
from cvtrack.evaluation.stability import stability
from cvtrack.evaluation.thresholds import at_thresholds
from cvtrack.exceptions import InputError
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
    _load_fold_model: Callable[[str, int], Any] | None = field(default=None, compare=False)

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
        """A row for each model and outer fold. Folds count from 1.

        Where each fold tests one group, `group` names it. MLflow never gets those names, so a
        loaded result lacks them.
        """
        searches = self.record.searches
        is_wanted = (searches["fold"] != FINAL) & (searches["model"] != BASELINE)
        folds = searches[is_wanted].reset_index(drop=True)
        if self.record.held_out_groups:
            folds.insert(2, "group", folds["fold"].map(self.record.held_out_groups))
        return folds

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
    def features(self) -> pd.DataFrame:
        """A row for each model and feature: how often it was kept, and how much it counted."""
        return self._table("features", FEATURE_COLUMNS)

    @property
    def segments(self) -> pd.DataFrame:
        """The table of `by` for each of the option `segments`, whose name is in the column `by`."""
        return self._table("segments", ["by", *SEGMENT_COLUMNS])

    @property
    def horizon(self) -> pd.DataFrame:
        """For a backtest, a row for each model and distance from the last training time."""
        return self._table("horizon", HORIZON_COLUMNS)

    @property
    def methods(self) -> str:
        """A paragraph that says what was done, for a paper."""
        from cvtrack.report.sections.methods import methods_text

        return methods_text(self.record)

    @warning_filters_restored()
    def by(self, values: RowValues) -> pd.DataFrame:
        """Score the headline model in each segment of the rows. Nothing is fitted.

        Args:
            values: One label for each row of the input, in its order, such as `X["sex"]`.

        Returns:
            A row for each tested segment and metric: `segment`, `n`, `metric`, `estimate`, `low`
            and `high`. They are NaN where undefined, and for your own scorers after `load`.

        Raises:
            InputError: If there is not one value for each row, or there are too many segments.
        """
        rows = np.empty(self.record.info.n_rows)
        return score_segments(self.record, segment_values("values", values, rows))

    @warning_filters_restored()
    def plot_by(self, values: RowValues) -> "Figure":
        """Return a forest plot of the first metric in each segment. `values` is as for `by`."""
        from cvtrack.report.figures import to_figure
        from cvtrack.report.sections.segments import forest_plot

        name = str(getattr(values, "name", None) or "segment")
        return to_figure(forest_plot(self.record, name, self.by(values)))

    @warning_filters_restored()
    def at_threshold(self, thresholds: float | Sequence[float]) -> pd.DataFrame:
        """Score the headline model as if it flagged every row whose risk is at least a threshold.

        Args:
            thresholds: One or more probabilities of the positive class.

        Returns:
            A row for each threshold and metric: `threshold`, `metric`, `estimate`, `low` and
            `high`. The metrics are sensitivity, specificity, ppv, npv and net_benefit.

        Raises:
            InputError: Unless there are two classes, and the model gives probabilities.
        """
        return at_thresholds(self.record, thresholds)

    @warning_filters_restored()
    def fold_model(self, fold: int, model: str | None = None) -> Any:
        """Return an outer fold's fitted estimator, under the option `keep_models`.

        Args:
            fold: An outer fold, from 1.
            model: The name of a model. By default, the one that this fold chose.

        Raises:
            InputError: If the models were not kept, or there is no such fold or model.
        """
        record, n_folds = self.record, len(self.record.plan.folds)
        if not self._load_fold_model:
            raise InputError("The folds' models were not kept. Run it again with `keep_models`.")
        if fold not in range(1, n_folds + 1):
            raise InputError(f"There is no outer fold {fold!r}. Give 1 to {n_folds}.")
        model = model or record.folds(record.main_model)["model"].iloc[int(fold) - 1]
        if model not in record.info.models:
            raise InputError(
                f"There is no model {model!r}. {did_you_mean(model, record.info.models)}"
            )
        return self._load_fold_model(model, int(fold))

    def _table(self, name: str, columns: list[str]) -> pd.DataFrame:
        return self.record.tables.get(name, pd.DataFrame(columns=columns)).copy()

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
                "segments": self.segments.to_dict("records"),
                "horizon": self.horizon.to_dict("records"),
                "methods": self.methods,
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
