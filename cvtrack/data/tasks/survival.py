"""Predicting the time to an event, which for some rows has not happened by the end of the study."""

from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from cvtrack.common.types import Estimator
from cvtrack.data.containers import length_of
from cvtrack.data.tasks.binary import Binary
from cvtrack.data.tasks.regression import Regression
from cvtrack.data.tasks.task import Merit, Response, Task, Variety
from cvtrack.exceptions import InputError

if TYPE_CHECKING:
    from cvtrack.data.dataset import Dataset

_EVENT_WORDS = {
    "1": True,
    "1.0": True,
    "true": True,
    "yes": True,
    "0": False,
    "0.0": False,
    "false": False,
    "no": False,
}
_HORIZON_QUANTILES = np.linspace(0.1, 0.9, 9)


class StepCurve(NamedTuple):
    """A curve that is 1 at first, and steps to `y[i]` at the time `x[i]`."""

    x: np.ndarray
    y: np.ndarray


def curve_at(curve: Any, times: Any) -> np.ndarray:
    """Return the values of anything that has the fields of a `StepCurve`, at some times."""
    return np.append(1.0, curve.y)[np.searchsorted(curve.x, times, side="right")]


def kaplan_meier(
    codes: np.ndarray, weight: np.ndarray | None, of_censoring: bool = False
) -> StepCurve:
    """Return the share of rows that have had no event or, `of_censoring`, are still followed."""
    event, duration = codes.T
    weight = np.ones(len(codes)) if weight is None else weight
    times, position = np.unique(duration, return_inverse=True)
    leaving = np.bincount(position, weight)
    events = np.bincount(position, weight * event)
    at_risk = leaving[::-1].cumsum()[::-1]
    if of_censoring:  # at one time, the events come first
        events, at_risk = leaving - events, at_risk - events
    hazard = np.divide(events, at_risk, out=np.zeros(len(times)), where=at_risk > 0)
    return StepCurve(times, np.cumprod(1 - hazard))


class KaplanMeierBaseline(BaseEstimator):
    """Gives every row the same risk, and the survival curve of all rows."""

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.curve_ = kaplan_meier(pd.DataFrame(y).to_numpy(dtype=float), sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.zeros(length_of(X) or 0)

    def predict_survival_function(self, X: Any) -> list[StepCurve]:
        return [self.curve_] * (length_of(X) or 0)


class Survival(Task):
    """A target is encoded as two columns: 1 for an event or 0 for none, and the duration.

    A prediction is a risk score, where greater means an earlier event.
    """

    name = "survival"
    family = "survival"
    stratified = True
    min_distinct_values = 1
    row_metric = ""

    @classmethod
    def accepts(cls, y: Any) -> bool:
        return True

    @classmethod
    def from_target(cls, name: str, y: Any, positive: object) -> Self:
        if y.ndim != 2 or y.shape[1] != 2:
            raise InputError(
                "Survival needs an event and a duration for each row. Give `y` as "
                "`sksurv.util.Surv` makes it or, in a file, `target: "
                "{event: COLUMN, duration: COLUMN}`."
            )
        event, duration = _events(y.iloc[:, 0]), y.iloc[:, 1]
        if duration.dtype.kind not in "iuf" or (duration < 0).any():
            raise InputError(
                f"The duration {duration.name!r} must hold numbers that are not negative."
            )
        if not event.any():
            raise InputError(f"No row has the event {y.columns[0]!r}. Check that column.")
        # Rounded, they are easy to read, and hardly depend on any one row.
        quantiles = np.quantile(duration[event], _HORIZON_QUANTILES)
        return cls(name, horizons=tuple(sorted({float(f"{time:.2g}") for time in quantiles})))

    @property
    def description(self) -> str:
        return "the time to an event"

    def describe_outcomes(self, codes: np.ndarray) -> str:
        return f"{self.description}, with {int(codes[:, 0].sum()):,} events and the rest censored"

    def columns(self, response: Response) -> list[str]:
        return [f"{time:g}" for time in self.horizons] if response == "survival" else []

    @property
    def target_columns(self) -> list[str]:
        return ["event", "duration"]

    def for_estimators(self, y: Any) -> Any:
        """Return a table's two columns as the structured array that scikit-survival takes."""
        if not isinstance(y, pd.DataFrame):
            return y
        columns = self.decode(self.encode(y)).set_axis(list(map(str, y.columns)), axis=1)
        return np.asarray(columns.to_records(index=False))

    def encode(self, values: Any) -> np.ndarray:
        table = pd.DataFrame(values)
        return np.column_stack([_events(table.iloc[:, 0]), table.iloc[:, 1].to_numpy(dtype=float)])

    def decode(self, codes: np.ndarray) -> Any:
        return pd.DataFrame({"event": codes[:, 0] == 1, "duration": codes[:, 1]})

    def encode_prediction(self, values: Any) -> np.ndarray:
        return np.asarray(values, dtype=float).ravel()

    def decode_prediction(self, codes: np.ndarray) -> Any:
        return codes

    def strata(self, codes: np.ndarray) -> np.ndarray:
        return codes[:, 0].astype(int)

    def single_targets(self, codes: np.ndarray) -> list[tuple[Task, np.ndarray]]:
        event = (
            [(Binary("event", (False, True), 1), self.strata(codes))]
            if not codes[:, 0].all()
            else []
        )
        return [*event, (Regression("duration"), codes[:, 1])]

    def encode_output(self, response: Response, output: Any, estimator: Estimator) -> np.ndarray:
        if response == "survival":
            return np.array([curve_at(curve, self.horizons) for curve in output])
        return self.encode_prediction(output)

    def extreme_responses(self, codes: np.ndarray) -> list[dict[Response, np.ndarray]]:
        return [{"prediction": -codes[:, 1]}, {"prediction": codes[:, 1]}]

    def stored_responses(self, estimator: Estimator) -> set[Response]:
        return {"prediction", "survival"}

    def default_metric(self, can_rank: bool) -> str:
        return "concordance_index"

    def has_variety(self, codes: np.ndarray, variety: Variety) -> bool:
        """Ranking needs a pair of rows of which it is known whose event comes first."""
        if variety == "one value":
            return True
        event, duration = codes[:, 0] == 1, codes[:, 1]
        first_event = duration[event].min(initial=inf)
        return bool(((duration > first_event) | ((duration == first_event) & ~event)).any())

    def limiting_rows(self, codes: np.ndarray) -> list[np.ndarray]:
        return [codes[:, 0] == 1]

    def training_problem(
        self, data: "Dataset", rows: np.ndarray, loop: str, by_class_metric: str | None
    ) -> str | None:
        if data.codes[rows, 0].any():
            return None
        return f"none of its {len(rows):,} training rows has an event. Use fewer {loop} folds."

    def test_problem(
        self, data: "Dataset", rows: np.ndarray, loop: str, metric: str, variety: Variety
    ) -> str | None:
        if self.has_variety(data.codes[rows], variety):
            return None
        return (
            f"{metric} is undefined on its {len(rows):,} test rows, as none has an event while "
            f"another is still followed. Use fewer {loop} folds."
        )

    def could_be_relabelled(self, codes: np.ndarray, seen: np.ndarray) -> bool:
        return not seen.dtype.names or np.array_equal(self.encode(seen), codes)

    def default_baseline(self) -> Estimator:
        return cast(Estimator, KaplanMeierBaseline())

    def best_baseline(self, codes: np.ndarray, sample: "Dataset", merit: Merit) -> Estimator:
        return self.default_baseline()


def _events(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "b":
        return values.to_numpy(dtype=bool)
    events = values.astype("str").str.lower().map(_EVENT_WORDS)
    if events.hasnans:
        raise InputError(
            f"The event {values.name!r} holds {values[events.isna()].tolist()[0]!r}. Write 1, "
            "true or yes for an event, and 0, false or no for a censored row."
        )
    return events.to_numpy(dtype=bool)
