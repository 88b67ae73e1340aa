"""What every metric must say about itself."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cvtrack.common.types import Scorer
from cvtrack.data.tasks.task import Response, Task, Variety
from cvtrack.metrics.predictions import Predictions, Responses

if TYPE_CHECKING:
    from cvtrack.metrics.leave_out import TestedRows

ScoreFunction = Callable[[Task, np.ndarray, np.ndarray, np.ndarray | None], float]
"""Scores one response, given the task, the encoded targets, that response and the weights."""


@dataclass(frozen=True)
class Metric:
    """A way to score predictions.

    A built-in metric is one entry in `builtin.py`. It needs only a name, a `function` and the
    fields down to `response`. The rest make it quicker, or its interval better.
    """

    name: str
    loss: bool = False
    """Whether smaller is better. Values are never negated for display."""
    bounds: tuple[float, float] = (-inf, inf)
    tasks: tuple[str, ...] = ()
    """The names of the tasks or families that it suits. Empty if that is not known."""
    needs: Variety = "one value"
    response: Response = "prediction"
    function: ScoreFunction | None = field(default=None, compare=False)
    """Without it, the metric is known only through `scorer`."""
    scorer: Scorer | None = field(default=None, compare=False)

    replay: Callable[[Predictions], float] | None = field(default=None, compare=False)
    """The scorer as a function of stored predictions, once it is known to be one."""

    ideal: float | None = None
    """The value to aim for, if neither greater nor smaller is better. It cannot drive a search."""
    needs_order: bool = False
    """Whether it takes the classes to be grades, in their sort order."""
    pooled: bool = True
    """False if the estimate is the mean over folds, wherever they can be scored alone."""
    averages_rows: bool = False
    """Whether each row adds a score of its own, so that pooling is right under every design."""
    is_total: bool = False
    """Whether it is a sum over rows. It is then given for as many rows as one fold tests."""
    ranks_rows: bool = False
    """Whether only the order of the model's scores matters."""
    quick_leave_out: Callable[["TestedRows"], np.ndarray] | None = field(
        default=None, compare=False
    )
    """Its value on all rows and then without each unit, from one pass over the rows."""
    quick_trial_tasks: tuple[str, ...] = ()
    """The tasks under which that is exact, and so may score a trial in place of `function`."""
    decisive_rows: Callable[[Task, np.ndarray, np.ndarray], np.ndarray] | None = field(
        default=None, compare=False
    )
    """A mask of the rows that it rests on, if not all. Their number is its effective size."""
    is_root: bool = False
    """Whether it is the square root of a mean."""
    mean_is_best_constant: bool = False
    by_target: str = ""
    """Where there are several targets, the metric that scores each alone. By default, itself."""
    averages_targets: bool = False
    """Whether its value for several targets is the mean of those scores."""
    builtin_name: str = ""
    """The name of the metric that it is, if the user has given it another."""

    @property
    def sign(self) -> int:
        """The factor that turns a value into one where greater is better."""
        return -1 if self.loss else 1

    @property
    def direction(self) -> Literal["minimize", "maximize"]:
        return "minimize" if self.loss else "maximize"

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).all())

    @property
    def scores_predictions(self) -> bool:
        """Whether it can be computed on any stored predictions."""
        return bool(self.function or self.replay)

    @property
    def is_slow(self) -> bool:
        """Whether the jackknife must compute it afresh for each unit."""
        return self.quick_leave_out is None

    @property
    def has_positive_class(self) -> bool:
        """Whether it is about one class of two, so that it matters which is the positive one."""
        return "binary" in self.tasks

    def renamed(self, name: str) -> "Metric":
        return replace(self, name=name, builtin_name=self.name)

    def suits(self, task: Task) -> bool:
        return not self.tasks or task.is_one_of(self.tasks)

    def is_defined_on(self, task: Task, y: np.ndarray) -> bool:
        """Return whether these encoded targets are varied enough for a value to mean anything."""
        return task.has_variety(y, self.needs)

    def has_no_value(self, task: Task, y: np.ndarray, responses: Responses) -> bool:
        """Return whether it would divide by zero here, where scikit-learn may put 0 or 1."""
        if self.decisive_rows:
            return not self.decisive_rows(task, y, responses[self.response]).any()
        return self.ranks_rows and not self.is_defined_on(task, y)

    def value(
        self, task: Task, y: np.ndarray, responses: Responses, weight: np.ndarray | None = None
    ) -> float:
        assert self.function is not None
        return float(self.function(task, y, responses[self.response], weight))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle a built-in metric by its name.

        Under `mlflow.autolog()`, scikit-learn's functions would bring MLflow along to the workers.
        """
        from cvtrack.metrics.builtin import builtin_metric

        if builtin_metric(self.name) is self:
            return builtin_metric, (self.name,)
        if self.function and self.builtin_name:
            return Metric.renamed, (builtin_metric(self.builtin_name), self.name)
        return super().__reduce_ex__(protocol)
