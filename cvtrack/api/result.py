"""What users get back."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from cvtrack.common.host import warning_filters_restored
from cvtrack.common.labels import jsonable
from cvtrack.config.names import BASELINE
from cvtrack.data.splits.plan import FINAL, Split
from cvtrack.evaluation.record import Finding, Record, Timing
from cvtrack.evaluation.stability import stability
from cvtrack.report.looks import Look, looks_sentence

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from optuna import Study


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One evaluation, just run or loaded from MLflow."""

    record: Record
    run_id: str
    url: str
    """The run's page in the MLflow UI."""
    model_uri: str
    """The final model, for `mlflow.pyfunc.load_model` and `mlflow models serve`."""
    _load_model: Callable[[], Any] = field(compare=False)
    looks: list[Look] | None = None
    """Every look so far at its sealed rows, by anyone in the experiment. None if it has sealed none."""
    tracking_errors: dict[str, str] = field(default_factory=dict)
    """The cause, for each optional part that this call could not log: `model`, `registration`, `views` or `dataset`."""

    @property
    def metric(self) -> str:
        """The first metric, which drove the search."""
        return self.record.about.summary[0].metric

    @property
    def score(self) -> float:
        """The nested estimate of the first metric. With several models, the choice between them is part of it."""
        return self.record.about.summary[0].estimate

    @property
    def interval(self) -> tuple[float, float]:
        """An approximate 95% interval around `score`. Where there is none it is NaN, and `summary` says why."""
        return self.record.about.summary[0].low, self.record.about.summary[0].high

    @property
    def positive(self) -> Any:
        """The label that counts as positive, when there are two classes."""
        return self.record.about.target.positive_label

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each model and metric, with the baseline last."""
        return pd.DataFrame(self.record.about.summary)

    @property
    def folds(self) -> pd.DataFrame:
        """A row for each model and outer fold. Folds count from 1."""
        searches = self.record.searches
        return searches[(searches["fold"] != FINAL) & (searches["model"] != BASELINE)].reset_index(
            drop=True
        )

    @property
    def trials(self) -> pd.DataFrame:
        """A row for each trial. Those of the final search have fold 0."""
        return self.record.trials.drop(columns="optuna")

    @property
    def predictions(self) -> pd.DataFrame:
        """Out-of-fold predictions, with `row` as the position in the input."""
        return self.record.prediction_table(self.record.about.models)

    @property
    def splits(self) -> list[Split]:
        return [Split(fold) for fold in self.record.plan.folds]

    @cached_property
    @warning_filters_restored()
    def model(self) -> Any:
        """The final estimator, tuned and fitted on all rows that are not sealed."""
        return self._load_model()

    @property
    def best_model(self) -> str:
        """The name of the model that the final search chose."""
        return self.record.final["model"]

    @property
    def best_params(self) -> dict[str, Any]:
        return dict(self.record.final["params"])

    @property
    def findings(self) -> list[Finding]:
        return list(self.record.about.findings)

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
        """The report's plots as matplotlib figures, by name. Each is drawn when it is first asked for."""
        from cvtrack.report.notebook import figures

        return figures(self.record)

    @warning_filters_restored()
    def study(self, fold: int = FINAL, model: str | None = None) -> "Study":
        """One search as an Optuna study in memory. By default the final search, of the model that it chose."""
        from cvtrack.report.notebook import study

        return study(self.record, fold, model)

    @property
    def warnings(self) -> dict[str, int]:
        """The commonest warnings, and the number of fits that raised each."""
        return dict(self.record.about.warnings)

    @property
    def timing(self) -> Timing:
        return self.record.about.timing

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. A number that does not exist is None."""
        plain = (
            "run_id",
            "url",
            "metric",
            "score",
            "interval",
            "positive",
            "best_model",
            "best_params",
            "model_uri",
        )
        return jsonable(
            {name: getattr(self, name) for name in plain}
            | {name: getattr(self, name).to_dict("records") for name in ("summary", "folds")}
            | {
                name: [asdict(it) for it in getattr(self.record.about, name)]
                for name in ("differences", "findings")
            }
            | {
                "analyses": {
                    name: table.to_dict("records") for name, table in self.analyses.items()
                }
            }
            | {"looks": None if self.looks is None else len(self.looks)}
            | {
                "warnings": self.warnings,
                "tracking_errors": self.tracking_errors,
                "timing": asdict(self.timing),
            }
        )

    def _repr_html_(self) -> str:
        from cvtrack.report.notebook import summary_html

        return summary_html(self.record, self.run_id, self.url)

    def __repr__(self) -> str:
        from cvtrack.report.terminal import result_text

        text = result_text(self.record, self.run_id, self.url)
        return text if self.looks is None else f"{text}\n{looks_sentence(self.looks)}"
