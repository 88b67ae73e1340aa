"""Plots of predicted classes: ROC, precision and recall, calibration, and the confusion matrix."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cvtrack.common.text import shorten
from cvtrack.data.tasks.task import Task
from cvtrack.metrics.predictions import Predictions
from cvtrack.report.plot import (
    BLUE,
    INK,
    LABEL_LENGTH,
    PALE_BLUE,
    PALETTE,
    Axis,
    Boxes,
    Line,
    Plot,
    Points,
    quantile_bins,
    reference_line,
    weighted_means,
)

_MAX_CURVES = 25
_MAX_CLASSES = 10
_MAX_BINS = 10
_GRID = np.linspace(0, 1, 201)
_SHADES = "#f4f8fb", "#dcebf5", "#bcdaec", "#9cc8e3", "#6fb0d7", "#2a80b9", "#0068a5", "#004f7d"
_UNIT_RANGE = -0.02, 1.02


class Curves(NamedTuple):
    """One class against the rest, at each point of a grid from 0 to 1."""

    roc: np.ndarray
    """The recall at each false positive rate."""
    precision: np.ndarray
    """The precision at each recall."""


def binary_plots(task: Task, tested: Predictions) -> Iterator[Plot]:
    assert task.positive is not None
    scores = tested.responses.get("decision", tested.responses.get("proba"))
    by_class, combined_by = _curves_by_class(tested, scores, [task.positive])
    if folds := by_class.get(task.positive):
        roc, precision = [], []
        for number, curves in enumerate(folds if len(folds) > 1 else []):
            label = "each fold" if number == 0 else ""
            roc.append(_roc_line(curves, PALE_BLUE, label, width=1))
            precision.append(_precision_line(curves, PALE_BLUE, label, width=1))
        roc.append(_roc_line(_mean(folds), BLUE, combined_by))
        precision.append(_precision_line(_mean(folds), BLUE, combined_by))
        totals = np.bincount(tested.y, tested.weight_or_ones)
        precision.append(reference_line([0, 1], totals[task.positive] / totals.sum(), "chance"))
        yield from _curve_plots(
            roc, precision, f"Positive class: {shorten(task.positive_label, 60)}."
        )
    if "proba" in tested.responses:
        yield _calibration_plot(tested, task.positive, shorten(task.positive_label, LABEL_LENGTH))
    yield _confusion_plot(task, tested)


def multiclass_plots(task: Task, tested: Predictions) -> Iterator[Plot]:
    # scikit-learn's scorers for several classes prefer probabilities too.
    scores = tested.responses.get("proba", tested.responses.get("decision"))
    largest = np.argsort(-np.bincount(tested.y, tested.weight_or_ones), kind="stable")[
        : len(PALETTE)
    ]
    by_class, combined_by = _curves_by_class(tested, scores, largest.tolist())
    if by_class:
        roc, precision = [], []
        for colour, (code, folds) in zip(PALETTE, by_class.items(), strict=False):
            label = shorten(task.classes[code], LABEL_LENGTH)
            roc.append(_roc_line(_mean(folds), colour, label))
            precision.append(_precision_line(_mean(folds), colour, label))
        note = f"Each class against the rest, {combined_by}."
        if len(by_class) < len(task.classes):
            note += f" The {len(by_class)} largest of {len(task.classes)} classes."
        yield from _curve_plots(roc, precision, note)
    if "proba" in tested.responses:
        yield _calibration_plot(
            tested, tested.responses["proba"].argmax(axis=1), "the likeliest class"
        )
    yield _confusion_plot(task, tested)


def ranking_curves(is_positive: np.ndarray, scores: np.ndarray, weight: np.ndarray) -> Curves:
    """Return both curves. scikit-learn's input checks alone would take longer than the report."""
    order = np.argsort(-scores)
    is_positive, scores, weight = is_positive[order], scores[order], weight[order]
    is_cut = np.append(scores[1:] != scores[:-1], True)
    flagged = np.cumsum(weight)[is_cut]
    true_positives = np.cumsum(weight * is_positive)[is_cut]
    false_positives = np.cumsum(weight * ~is_positive)[is_cut]
    recall = true_positives / true_positives[-1]
    false_positive_rate = false_positives / false_positives[-1]
    reaching = np.searchsorted(recall, np.maximum(_GRID, 1e-12))
    return Curves(
        roc=np.interp(_GRID, np.append(0, false_positive_rate), np.append(0, recall)),
        precision=true_positives[reaching] / flagged[reaching],
    )


def _curves_by_class(
    tested: Predictions, scores: np.ndarray | None, codes: list[int]
) -> tuple[dict[int, list[Curves]], str]:
    """Return the curves of those classes that have any, and how the folds are combined in them."""
    if scores is None:
        return {}, ""
    weight, folds = tested.weight_or_ones, tested.by_fold()

    def has_both_sides(code: int, rows: np.ndarray | slice) -> bool:
        is_positive = tested.y[rows] == code
        return bool(weight[rows][is_positive].any() and weight[rows][~is_positive].any())

    codes = [code for code in codes if has_both_sides(code, slice(None))]
    # Each fold's model scores on its own scale, so pooling them blurs the ranking.
    is_by_fold = len(folds) <= _MAX_CURVES and all(
        has_both_sides(code, rows) for code in codes for rows in folds
    )
    parts = folds if is_by_fold else [np.arange(len(weight))]
    by_class = {
        code: [
            ranking_curves(tested.y[rows] == code, scores[rows, code], weight[rows])
            for rows in parts
        ]
        for code in codes
    }
    return by_class, "mean of the folds" if is_by_fold else "all folds pooled"


def _mean(folds: list[Curves]) -> Curves:
    return Curves(*np.mean(folds, axis=0))


def _roc_line(curves: Curves, colour: str, label: str, width: float = 2) -> Line:
    return Line(np.append(0, _GRID), np.append(0, curves.roc), colour, label, width)


def _precision_line(curves: Curves, colour: str, label: str, width: float = 2) -> Line:
    return Line(
        np.append(0, _GRID), np.append(curves.precision[0], curves.precision), colour, label, width
    )


def _curve_plots(roc: list[Line], precision: list[Line], note: str) -> Iterator[Plot]:
    recall = Axis("recall", limits=_UNIT_RANGE)
    rate = Axis("false positive rate", limits=_UNIT_RANGE)
    chance = reference_line([0, 1], [0, 1], "chance")
    yield Plot("roc", "ROC curve", rate, recall, [*roc, chance], note)
    precision_axis = Axis("precision", limits=_UNIT_RANGE)
    yield Plot("precision_recall", "Precision and recall", recall, precision_axis, precision, note)


def _calibration_plot(tested: Predictions, code: int | np.ndarray, class_name: str) -> Plot:
    """Return the calibration of one class, or of one class for each row."""
    probability = tested.responses["proba"][np.arange(len(tested.y)), code]
    bins = quantile_bins(probability, min(_MAX_BINS, max(2, len(probability) // 20)))
    predicted = weighted_means(bins, probability, tested.weight_or_ones)
    observed = weighted_means(bins, tested.y == code, tested.weight_or_ones)
    top = min(1, 1.15 * max(predicted.max(), observed.max(), 0.01))
    limits = -0.02 * top, 1.02 * top
    return Plot(
        "calibration",
        "Calibration",
        x=Axis(f"predicted probability of {class_name}", limits=limits),
        y=Axis("observed share", limits=limits),
        marks=[
            reference_line([0, top], [0, top], "perfect"),
            Line(predicted, observed, width=1),
            Points(predicted, observed, label="a bin of predictions"),
        ],
        note="Bins are cut at quantiles of the predicted probability.",
    )


def _confusion_plot(task: Task, tested: Predictions) -> Plot:
    n_classes = len(task.classes)
    pairs = tested.y.astype(np.intp) * n_classes + tested.responses["prediction"]
    matrix = np.bincount(pairs, tested.weight_or_ones, n_classes**2).reshape(n_classes, n_classes)
    errors = matrix.sum(axis=1) - matrix.diagonal()
    kept = np.sort(np.argsort(-errors, kind="stable")[:_MAX_CLASSES])

    actual = predicted = tuple(shorten(task.classes[code], 16) for code in kept)
    shown = matrix[np.ix_(kept, kept)]
    note = "The shade is the share of the actual class."
    if len(kept) < n_classes:
        shown = np.column_stack([shown, np.delete(matrix[kept], kept, axis=1).sum(axis=1)])
        predicted = (*actual, "any other")
        note += f" The {len(kept)} of {n_classes} classes with the most errors."
    return Plot(
        "confusion",
        "Confusion matrix",
        x=Axis("predicted", names=predicted),
        y=Axis("actual", names=actual),
        marks=list(_shaded_boxes(shown, is_weighted=tested.weight is not None)),
        note=note,
        is_wide=n_classes > 5,
        row_height=32,
    )


def _shaded_boxes(counts: np.ndarray, is_weighted: bool) -> Iterator[Boxes]:
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    shades = np.ceil(shares * (len(_SHADES) - 1)).astype(int)
    # Sums of weights are no counts, and large counts would not fit into small boxes.
    as_shares = is_weighted or len(f"{counts.max():,.0f}") * counts.shape[1] > 80
    values, style = (shares, ".0%") if as_shares else (counts, ",.0f")
    for shade in np.unique(shades):
        y, x = np.nonzero(shades == shade)
        texts = tuple(format(value, style) for value in values[y, x])
        ink = "#fff" if shade > 4 else INK
        yield Boxes(x, y, _SHADES[shade], width=0.97, height=0.95, texts=texts, text_colour=ink)
