"""Classification into two classes, of which one is the positive class."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from cvtrack.common.errors import did_you_mean
from cvtrack.common.types import Estimator
from cvtrack.data.tasks.multiclass import Multiclass
from cvtrack.data.tasks.task import Response
from cvtrack.exceptions import InputError

_RARE_SHARE = 0.4


class Binary(Multiclass):
    name = "binary"

    @classmethod
    def accepts(cls, y: pd.Series) -> bool:
        return y.nunique() == 2

    @classmethod
    def from_target(cls, name: str, y: pd.Series, positive: object) -> Self:
        task = super().from_target(name, y, None)
        if positive is None:
            return replace(task, positive=task._default_positive(y))
        for code, label in enumerate(task.classes):
            if label == positive or str(label) == str(positive):
                return replace(task, positive=code)
        raise InputError(
            f"`positive` is {positive!r}, which is not a class of the target. "
            f"{did_you_mean(positive, task.classes)}"
        )

    def describe_outcomes(self, codes: np.ndarray) -> str:
        is_event = codes == self.positive
        events = f"{is_event.sum():,} events, or {is_event.mean():.1%}"
        return f"{events}, with {self.positive_label} as positive"

    def responses_from(self, given: pd.DataFrame) -> dict[Response, np.ndarray]:
        """Numbers that are not labels are scores for the positive class, or its probabilities."""
        values = given.iloc[:, 0]
        if given.shape[1] > 1 or values.dtype.kind not in "iuf" or self.encode(values).min() >= 0:
            return super().responses_from(given)
        scores, order = values.to_numpy(dtype=float), slice(None, None, 1 if self.positive else -1)
        if scores.min() < 0 or scores.max() > 1:
            return {"decision": np.column_stack([-scores, scores])[:, order]}
        return super().responses_from(pd.DataFrame(np.column_stack([1 - scores, scores])[:, order]))

    def decode_output(self, response: Response, values: np.ndarray) -> Any:
        return values[:, 1] if response == "decision" else super().decode_output(response, values)

    def stored_responses(self, estimator: Estimator) -> set[Response]:
        if not hasattr(estimator, "predict_proba") and hasattr(estimator, "decision_function"):
            return {"prediction", "decision"}
        return super().stored_responses(estimator)

    def default_metric(self, can_rank: bool) -> str:
        return "roc_auc" if can_rank else "accuracy"

    def limiting_rows(self, codes: np.ndarray) -> list[np.ndarray]:
        return [codes == 0, codes == 1]

    def _default_positive(self, y: pd.Series) -> int:
        """Return the code of 1 or True, else of a clearly rarer class, else of the later one."""
        if 1 in self.classes:
            return self.classes.index(1)
        first_is_rare = (y == self.classes[0]).sum() < _RARE_SHARE * len(y)
        return 0 if first_is_rare else 1
