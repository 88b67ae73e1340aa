"""A baseline that the user gives as one prediction for each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.model_names import BASELINE
from cvtrack.data.containers import own_form
from cvtrack.data.dataset import Dataset
from cvtrack.data.row_values import row_values
from cvtrack.data.splits.plan import SplitPlan
from cvtrack.engine.events import FinishedSearch, Search
from cvtrack.engine.messages import Outcome
from cvtrack.evaluation.replay import Replay
from cvtrack.exceptions import OptionError
from cvtrack.metrics.by_group import by_group
from cvtrack.metrics.leave_out import value_or_nan
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions, Responses


@dataclass(frozen=True, eq=False)
class GivenBaseline:
    name: str
    """That of its column, if it has one."""
    responses: Responses
    """For every row. Those of rows that no fold tests are made up."""

    @classmethod
    def of(
        cls, given: Any, data: Dataset, plan: SplitPlan, metrics: Sequence[Metric]
    ) -> "GivenBaseline":
        """Raise `OptionError` unless the values give each metric on every tested row."""
        values = own_form(given)
        if getattr(values, "ndim", 1) == 2:
            columns = [column for _, column in pd.DataFrame(values).items()]
            if not isinstance(values, pd.DataFrame):
                columns = [column.to_numpy() for column in columns]
        else:
            columns = [values]
        table = pd.concat([row_values("baseline", column, data.X) for column in columns], axis=1)

        tested = np.unique(np.concatenate([fold.test.positions() for fold in plan.folds]))
        is_missing = (table.isna() | table.isin([np.inf, -np.inf])).any(axis=1).to_numpy()[tested]
        if is_missing.any():
            raise OptionError(
                ("baseline",),
                f"is missing in {is_missing.sum():,} tested rows, first at position "
                f"{tested[is_missing][0]}. Fill those in, or remove the rows.",
            )
        source = np.full(len(data), tested[0])
        source[tested] = tested
        try:
            responses = data.task.responses_from(table.take(source).infer_objects())
        except (ValueError, TypeError) as error:
            raise OptionError(
                ("baseline",), f"does not hold predictions of the target. {error}"
            ) from None

        for metric in metrics:
            if metric.response not in responses:
                needed = "probabilities" if metric.response == "proba" else f"a {metric.response}"
                raise OptionError(
                    ("baseline",),
                    f"cannot be scored by {metric.name}, which needs {needed} for each row. Give "
                    "that, or leave the metric out.",
                )
        # Every stored table has this column. No metric reads it if it is made up.
        responses.setdefault("prediction", np.zeros(len(data), dtype=int))
        return cls(str(getattr(given, "name", None) or ""), responses)

    def searches(
        self, data: Dataset, plan: SplitPlan, metrics: Sequence[Metric], seed: int
    ) -> Iterator[FinishedSearch]:
        """Yield its scores on each fold, as if a model had made the predictions."""
        replayed = [
            replace(metric, replay=Replay.of(metric, data, seed).as_returned)
            if metric.scorer
            else metric
            for metric in metrics
        ]
        for fold in plan.folds:
            rows = fold.test.positions()
            responses = {name: values[rows] for name, values in self.responses.items()}
            tested = Predictions.of_rows(data, rows, responses)
            tested = by_group(data.task, tested) if data.scores_groups else tested
            scores = [value_or_nan(metric, data.task, tested) for metric in replayed]
            yield FinishedSearch(
                Search(BASELINE, fold, 0), refit=Outcome([scores, []], responses=responses)
            )
