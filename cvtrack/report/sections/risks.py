"""Plots of predicted probabilities: whether they are right, and whether acting on them pays."""

from math import isfinite

import numpy as np
from scipy.special import ndtri

from cvtrack.common.text import join_sentences, percent, shorten
from cvtrack.evaluation.record import Record
from cvtrack.metrics.intervals import wilson_interval
from cvtrack.metrics.predictions import Predictions
from cvtrack.report.blocks import ReportTable
from cvtrack.report.plot import (
    BLUE,
    GREY,
    INK,
    LABEL_LENGTH,
    PALE_BLUE,
    PALE_GREY,
    PALETTE,
    Axis,
    Boxes,
    Line,
    Plot,
    Points,
    interval_lines,
    quantile_bins,
    reference_line,
    weighted_means,
)
from cvtrack.report.summary import compared_models

_MAX_BINS = 10
_HISTOGRAM_BINS = 40
_HISTOGRAM_HEIGHT = 0.16
"""As a share of the range of risks. It stands below zero."""


def calibration_plot(
    record: Record, tested: Predictions, code: int | np.ndarray, class_name: str
) -> Plot:
    """Return the calibration of one class, or of one class for each row."""
    probability = tested.responses["proba"][np.arange(len(tested.y)), code]
    weight, is_case = tested.weight_or_ones, tested.y == code
    bins = quantile_bins(probability, min(_MAX_BINS, max(2, len(np.unique(tested.row)) // 30)))
    predicted, observed = (
        weighted_means(bins, probability, weight),
        weighted_means(bins, is_case, weight),
    )
    low, high = _bin_intervals(tested, bins, is_case, observed, record.info.procedure.level)
    top = min(1, 1.05 * max(np.quantile(probability, 0.99), high.max(), predicted.max(), 0.01))

    counts, edges = np.histogram(
        probability.clip(0, top), _HISTOGRAM_BINS, (0, top), weights=weight
    )
    floor = -(_HISTOGRAM_HEIGHT + 0.03) * top
    heights = _HISTOGRAM_HEIGHT * top * counts / counts.max()
    sideways = interval_lines(low, high, predicted)
    return Plot(
        "calibration",
        "Calibration",
        x=Axis(f"predicted probability of {class_name}", limits=(-0.02 * top, 1.02 * top)),
        y=Axis("observed share", limits=(floor, 1.02 * top), least_tick=0),
        marks=[
            Boxes(
                (edges[:-1] + edges[1:]) / 2,
                floor + heights / 2,
                PALE_GREY,
                "histogram",
                width=0.9 * np.diff(edges),
                height=heights,
            ),
            reference_line([0, top], [0, top], "perfect"),
            Line(sideways.y, sideways.x, PALE_BLUE, width=2),
            Line(predicted, observed, width=1),
            Points(
                predicted,
                observed,
                label=f"a bin, with its {percent(record.info.procedure.level)} interval",
                size=6,
            ),
        ],
        note=join_sentences(_recalibration(record), "Bins hold equally many predictions."),
    )


def decision_curve(record: Record) -> Plot:
    """Return each model's net benefit, against flagging every row and flagging none."""
    task, tested = record.info.task, record.predictions_of(record.main_model)
    prevalence = np.average(tested.y == task.positive, weights=tested.weight_or_ones)
    risks = tested.responses["proba"][:, task.positive]
    top = float(np.clip(max(np.quantile(risks, 0.98), 2 * prevalence), 0.02, 0.95))
    thresholds = np.linspace(0, top, 96)
    odds, floor = thresholds / (1 - thresholds), -0.15 * prevalence

    def line(
        benefit: np.ndarray, colour: str, label: str, width: float, dashed: bool = False
    ) -> Line:
        return Line(
            thresholds, np.where(benefit < floor, np.nan, benefit), colour, label, width, dashed
        )

    marks = [
        line(prevalence - (1 - prevalence) * odds, GREY, "flag all", 1.2, dashed=True),
        line(np.zeros(len(odds)), INK, "flag none", 1),
    ]
    for colour, model in reversed(list(zip(PALETTE, compared_models(record), strict=False))):
        tested = record.predictions_of(model)
        if "proba" in tested.responses:
            cases, others = (
                _share_flagged(tested, task.positive, side, thresholds) for side in (True, False)
            )
            marks.append(
                line(
                    cases - others * odds,
                    colour,
                    shorten(model, LABEL_LENGTH),
                    2 if colour == BLUE else 1.2,
                )
            )
    return Plot(
        "decision_curve",
        "Decision curve",
        x=Axis("threshold of risk at which a row is flagged", limits=(0, top)),
        y=Axis("net benefit", limits=(floor, 1.05 * prevalence)),
        marks=marks,
        note=(
            "Net benefit is true positives per row, less false ones at the threshold's odds. A "
            "model helps where it is above both references."
        ),
    )


def threshold_table(record: Record) -> ReportTable:
    table = record.tables["thresholds"]
    rows = []
    for threshold, scores in table.groupby("threshold"):
        cells = [
            f"{value:.3f}" + (f" ({low:.3f} to {high:.3f})" if isfinite(low) else "")
            if isfinite(value)
            else "-"
            for value, low, high in scores[["estimate", "low", "high"]].to_numpy()
        ]
        rows.append([f"{threshold:g}", *cells])
    return ReportTable(
        ["threshold", *table["metric"].unique()],
        rows,
        title="At other thresholds",
        note=(
            "Choose a threshold by what each kind of error costs. One that is picked from this "
            "table is flattered by it."
        ),
    )


def _recalibration(record: Record) -> str | None:
    table = record.tables.get("calibration")
    if table is None or table["estimate"].hasnans:
        return None
    parts = [
        f"{row['metric'].removeprefix('calibration_')} {row['estimate']:z.2f}"
        + (f" ({row['low']:z.2f} to {row['high']:z.2f})" if isfinite(row["low"]) else "")
        for row in table.to_dict("records")
    ]
    return f"{', '.join(parts).capitalize()}. Ideal: 1 and 0."


def _bin_intervals(
    tested: Predictions, bins: np.ndarray, is_case: np.ndarray, observed: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilson's interval for each bin, allowing for weights, groups and repeats."""
    unit = tested.row if tested.group is None else tested.group
    weight = tested.weight_or_ones
    cells, cell = np.unique(bins.astype(np.int64) * (unit.max() + 1) + unit, return_inverse=True)
    bin_of_cell, used = cells // (unit.max() + 1), np.bincount(bins, weight) > 0
    totals = np.bincount(bins, weight)[used]
    by_row = totals**2 / np.bincount(bins, weight**2 * np.bincount(tested.row)[tested.row])[used]
    # Where groups differ, the sum of each one's errors gives a smaller effective size.
    share = np.zeros(len(used))
    share[used] = observed
    errors = np.bincount(cell, weight * (is_case - share[bins]))
    variance = np.bincount(bin_of_cell, errors**2, len(used))[used] / totals**2
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = np.fmin(
            by_row, observed * (1 - observed) / np.where(variance > 1e-20, variance, np.nan)
        )
    return wilson_interval(observed, sizes, ndtri((1 + level) / 2))


def _share_flagged(
    tested: Predictions, positive: int | None, of_cases: bool, thresholds: np.ndarray
) -> np.ndarray:
    """Return the share of all rows that are flagged at each threshold, and are cases or are not."""
    weight = (
        tested.weight_or_ones * ((tested.y == positive) == of_cases) / tested.weight_or_ones.sum()
    )
    n_reached = thresholds.searchsorted(tested.responses["proba"][:, positive], side="right")
    return np.bincount(n_reached, weight, len(thresholds) + 1)[::-1].cumsum()[::-1][1:]
