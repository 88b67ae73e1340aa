"""Tasks to test metrics on."""

from cvtrack.data.tasks.binary import Binary
from cvtrack.data.tasks.multiclass import Multiclass
from cvtrack.data.tasks.regression import Regression


def task_with(n_classes, positive=1):
    """The task whose labels are 0, 1, 2 and so on. With no classes, it is regression."""
    if n_classes == 2:
        return Binary("y", (0, 1), positive)
    return Multiclass("y", tuple(range(n_classes))) if n_classes else Regression("y")


def class_counts(metric, many=3):
    """The numbers of classes, among 0, 2 and `many`, that a metric suits."""
    return [count for count in (0, 2, many) if metric.suits(task_with(count))]
