"""Plots of predicted classes: ROC, precision and recall, calibration, and the confusion matrix."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvtrack.common.text import shorten
from cvtrack.data.tasks.task import Task
from cvtrack.evaluation.record import Record
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.intervals import estimate
from cvtrack.metrics.pooling import choose_pooling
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
    reference_line,
)
from cvtrack.report.sections.risks import calibration_plot, decision_curve
from cvtrack.report.summary import compared_models

_MAX_CURVES = 100
_MAX_DRAWN_FOLDS = 10
_MAX_CLASSES = 10
_GRID = np.linspace(0, 1, 201)
_SHADES = "#f4f8fb", "#dcebf5", "#bcdaec", "#9cc8e3", "#6fb0d7", "#2a80b9", "#0068a5", "#004f7d"
_UNIT_RANGE = -0.02, 1.02


class Curves(NamedTuple):
    """One class against the rest, at each point of a grid from 0 to 1."""

    roc: np.ndarray
    """The recall at each false positive rate."""
    precision: np.ndarray
    """The precision at each recall."""


def binary_plots(record: Record, tested: Predictions) -> Iterator[Plot]:
    task = record.info.task
    assert task.positive is not None
    if roc := _roc_plot(task, tested):
        yield _with_all_models(record, roc)
        yield _precision_plot(record, task.positive)
    if "proba" in tested.responses:
        label = task.positive_label
        name = label if isinstance(label, str) else f"{task.target_name} = {label}"
        yield calibration_plot(record, tested, task.positive, shorten(name, LABEL_LENGTH))
        yield decision_curve(record)
    yield _confusion_plot(task, tested)


def label_plots(task: Task, tested: Predictions) -> Iterator[Plot]:
    """Yield the plot of one among several labels."""
    yield _roc_plot(task, tested) or _confusion_plot(task, tested)


def _roc_plot(task: Task, tested: Predictions) -> Plot | None:
    assert task.positive is not None
    by_class, combined_by = _curves_by_class(tested, _scores(tested), [task.positive])
    if not (folds := by_class.get(task.positive)):
        return None
    lines = [
        _roc_line(curves, PALE_BLUE, "" if number else "each fold", width=1)
        for number, curves in enumerate(folds if 1 < len(folds) <= _MAX_DRAWN_FOLDS else [])
    ]
    return _roc_curves([*lines, _roc_line(_mean(folds), BLUE, combined_by)], _positive_note(task))


def _precision_plot(record: Record, positive: int) -> Plot:
    """Return the curve of the folds together, as average precision takes them."""
    scored = record.scored(record.main_model, BUILTIN_METRICS["average_precision"])
    pooling = choose_pooling(scored)
    tested = pooling.apply(scored.predictions)
    is_positive, weight = tested.y == positive, tested.weight_or_ones
    curves = ranking_curves(is_positive, tested.responses["decision"][:, positive], weight)
    lines = [
        _precision_line(curves, BLUE, f"all folds, {pooling.basis}"),
        reference_line([0, 1], np.average(is_positive, weights=weight), "chance"),
    ]
    return _precision_curves(lines, _positive_note(record.info.task))


def _positive_note(task: Task) -> str:
    return f"Positive class: {shorten(task.positive_label, 60)}."


def _scores(tested: Predictions) -> np.ndarray | None:
    return tested.responses.get("decision", tested.responses.get("proba"))


def _with_all_models(record: Record, plot: Plot) -> Plot:
    """Return the ROC plot with a curve for each model, labelled by its AUC."""
    *folds, main, chance = plot.marks
    models, positive = compared_models(record), record.info.task.positive
    assert positive is not None
    lines = []
    for colour, model in zip(PALETTE, models, strict=False):
        tested = record.predictions_of(model)
        if curves := _curves_by_class(tested, _scores(tested), [positive])[0].get(positive):
            name = f"{shorten(model, 16)}, " if len(models) > 1 else ""
            label = name + _auc_text(record, model, with_interval=colour == BLUE)
            lines.append(
                _roc_line(_mean(curves), colour, label, width=2 if colour == BLUE else 1.2)
            )
    marks = [*(folds if len(models) == 1 else []), *reversed(lines), chance]
    return replace(plot, marks=marks, note=f"{main.label.capitalize()}. {plot.note}")


def _auc_text(record: Record, model: str, with_interval: bool) -> str:
    """Return the AUC as the summary has it or, if it was not scored, as the summary would."""
    for row in record.info.summary:
        if (
            row.model == model
            and record.info.builtin_names.get(row.metric, row.metric) == "roc_auc"
        ):
            value, low, high = row.estimate, row.low, row.high
            break
    else:
        procedure = record.info.procedure
        found = estimate(
            record.scored(model, BUILTIN_METRICS["roc_auc"]), procedure.interval, procedure.level
        )
        value, low, high = found.value, found.low, found.high
    interval = f" ({low:.2f} to {high:.2f})" if with_interval and np.isfinite(low) else ""
    return f"AUC {value:.3f}{interval}"


def multiclass_plots(record: Record, tested: Predictions) -> Iterator[Plot]:
    task = record.info.task
    # scikit-learn's scorers for several classes prefer probabilities too.
    scores = tested.responses.get("proba", tested.responses.get("decision"))
    largest = np.argsort(-np.bincount(tested.y, tested.weight_or_ones), kind="stable")[
        : len(PALETTE)
    ]
    by_class, combined_by = _curves_by_class(tested, scores, largest.tolist())
    if by_class and scores is not None:
        roc, precision = [], []
        for colour, (code, folds) in zip(PALETTE, by_class.items(), strict=False):
            label = shorten(task.classes[code], LABEL_LENGTH)
            roc.append(_roc_line(_mean(folds), colour, label))
            pooled = ranking_curves(tested.y == code, scores[:, code], tested.weight_or_ones)
            precision.append(_precision_line(pooled, colour, label))
        cut = ""
        if len(by_class) < len(task.classes):
            cut = f" The {len(by_class)} largest of {len(task.classes)} classes."
        yield _roc_curves(roc, f"Each class against the rest, {combined_by}.{cut}")
        yield _precision_curves(precision, f"Each class against the rest, all folds pooled.{cut}")
    if "proba" in tested.responses:
        yield calibration_plot(
            record, tested, tested.responses["proba"].argmax(axis=1), "the likeliest class"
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
    usable = [rows for rows in folds if all(has_both_sides(code, rows) for code in codes)]
    is_by_fold = len(folds) <= _MAX_CURVES and 2 * len(usable) > len(folds)
    parts = usable if is_by_fold else [np.arange(len(weight))]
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


def _roc_curves(lines: list[Line], note: str) -> Plot:
    rate = Axis("false positive rate (1 - specificity)", limits=_UNIT_RANGE)
    recall = Axis("recall (sensitivity)", limits=_UNIT_RANGE)
    return Plot(
        "roc", "ROC curve", rate, recall, [*lines, reference_line([0, 1], [0, 1], "chance")], note
    )


def _precision_curves(lines: list[Line], note: str) -> Plot:
    recall, precision = Axis("recall", limits=_UNIT_RANGE), Axis("precision", limits=_UNIT_RANGE)
    return Plot("precision_recall", "Precision and recall", recall, precision, lines, note)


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
