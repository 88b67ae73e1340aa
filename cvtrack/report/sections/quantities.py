"""Plots of a predicted quantity: against the actual one, and its residuals."""

from collections.abc import Iterator

import numpy as np

from cvtrack.common.text import shorten
from cvtrack.data.tasks.task import Task
from cvtrack.evaluation.record import Record
from cvtrack.metrics.predictions import Predictions
from cvtrack.report.plot import (
    BLUE,
    LABEL_LENGTH,
    ORANGE,
    PALE_BLUE,
    Axis,
    Line,
    Plot,
    Points,
    quantile_bins,
    random_positions,
    reference_line,
    weighted_means,
)

_MAX_POINTS = 1_500
_N_LARGEST_ERRORS = 20


def regression_plots(record: Record, tested: Predictions) -> Iterator[Plot]:
    return quantity_plots(record.info.task, tested)


def quantity_plots(task: Task, tested: Predictions) -> Iterator[Plot]:
    predicted, weight = tested.responses["prediction"], tested.weight_or_ones
    residuals = tested.y - predicted
    shown, note = np.arange(len(predicted)), ""
    if len(predicted) > _MAX_POINTS:
        largest = np.argpartition(abs(residuals), -_N_LARGEST_ERRORS)[-_N_LARGEST_ERRORS:]
        shown = np.union1d(random_positions(len(predicted), _MAX_POINTS), largest)
        note = (
            f"A sample of {_MAX_POINTS:,} predictions, and the {_N_LARGEST_ERRORS} largest errors."
        )
    x, actual = predicted[shown], tested.y[shown]
    size = 5 if len(shown) < 300 else 3
    name = shorten(task.target_name, LABEL_LENGTH)

    ends = [min(x.min(), actual.min()), max(x.max(), actual.max())]
    yield Plot(
        "predicted_actual",
        "Predicted against actual",
        x=Axis(f"predicted {name}"),
        y=Axis(f"actual {name}"),
        marks=[Points(x, actual, BLUE, "a row", size), reference_line(ends, ends, "perfect")],
        note=note,
    )

    bins = quantile_bins(predicted, min(10, len(predicted) // 10 + 1))
    yield Plot(
        "residuals",
        "Residuals",
        x=Axis(f"predicted {name}"),
        y=Axis("actual minus predicted"),
        marks=[
            Points(x, residuals[shown], PALE_BLUE, "a row", size),
            reference_line([x.min(), x.max()], 0),
            Line(
                weighted_means(bins, predicted, weight),
                weighted_means(bins, residuals, weight),
                ORANGE,
                "mean, in bins",
            ),
        ],
        note=note,
    )
