"""Out-of-fold predictions of classes: ROC, precision and recall, calibration, and the confusion matrix."""

from collections.abc import Iterator

import numpy as np

from cvtrack.data.tasks.task import Target
from cvtrack.metrics.predictions import Predictions
from cvtrack.report.plot import (
    INK,
    PALE_BLUE,
    PALETTE,
    Axis,
    Cells,
    Line,
    Mark,
    Plot,
    Points,
    guide,
    short,
)

_MOST_CURVES, _MOST_CLASSES, _BINS = 25, 10, 10
_GRID = np.linspace(0, 1, 201)
_SHADES = "#f4f8fb", "#dcebf5", "#bcdaec", "#9cc8e3", "#6fb0d7", "#2a80b9", "#0068a5", "#004f7d"
_UNIT = -0.02, 1.02


def class_plots(target: Target, tested: Predictions, weight: np.ndarray) -> Iterator[Plot]:
    scores = tested.responses.get("decision", tested.responses.get("proba"))
    if target.positive is None:  # as scikit-learn's scorers for several classes do
        scores = tested.responses.get("proba", scores)
    if scores is not None:
        yield from _rankings(target, tested, scores, weight)
    if "proba" in tested.responses:
        yield _calibration(target, tested, weight)
    yield _confusion(target, tested, weight)


def curves(positive: np.ndarray, score: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Recall at each false positive rate of the grid, and precision at each recall. scikit-learn's functions would
    take longer to check their input than the whole report may take."""
    order = np.argsort(-score)
    score, weight = score[order], weight[order]
    ends = np.append(score[1:] != score[:-1], True)
    called, found = np.cumsum(weight)[ends], np.cumsum(weight * positive[order])[ends]
    wrong, recall = np.cumsum(weight * ~positive[order])[ends], found / found[-1]
    at = np.searchsorted(recall, np.maximum(_GRID, 1e-12))
    return np.array(
        [
            np.interp(_GRID, np.append(0, wrong / wrong[-1]), np.append(0, recall)),
            found[at] / called[at],
        ]
    )


def _rankings(
    target: Target, tested: Predictions, scores: np.ndarray, weight: np.ndarray
) -> Iterator[Plot]:
    totals = np.bincount(tested.y, weight)
    codes = (
        np.argsort(-totals, kind="stable")[: len(PALETTE)]
        if target.positive is None
        else [target.positive]
    )
    folds = tested.by_fold()
    kinds = {int(code): tested.y == code for code in codes}
    kinds = {code: positive for code, positive in kinds.items() if _has_both(positive, weight)}
    # Each fold's model scores on a scale of its own, so pooling blurs the ranking.
    apart = len(folds) <= _MOST_CURVES and all(
        _has_both(it[at], weight[at]) for it in kinds.values() for at in folds
    )
    parts = folds if apart else [np.arange(len(weight))]
    found = {
        code: np.array([curves(it[at], scores[at, code], weight[at]) for at in parts])
        for code, it in kinds.items()
    }
    if not found:
        return
    how = "mean of the folds" if apart else "all folds pooled"
    if target.positive is None:
        note = f"Each class against the rest, {how}."
        note += f" The {len(found)} largest of {len(target.classes)} classes." * (
            len(found) < len(target.classes)
        )
        chance = []
    else:
        note = f"Positive class: {short(target.positive_label, 60)}."
        chance = [guide([0, 1], totals[target.positive] / totals.sum(), "chance")]

    def lines(kind: int) -> Iterator[Mark]:
        x = np.append(0, _GRID)
        for colour, (code, drawn) in zip(PALETTE, found.items(), strict=False):
            ys = np.column_stack(
                [drawn[:, 1, 0] * kind, drawn[:, kind]]
            )  # ROC starts in the corner
            if target.positive is not None and len(ys) > 1:
                yield from (
                    Line(x, y, PALE_BLUE, "each fold" * (at == 0), 1) for at, y in enumerate(ys)
                )
            yield Line(
                x,
                ys.mean(axis=0),
                colour,
                short(target.classes[code]) if target.positive is None else how,
            )

    recall, rate = Axis("recall", limits=_UNIT), Axis("false positive rate", limits=_UNIT)
    yield Plot("roc", "ROC curve", rate, recall, (*lines(0), guide([0, 1], [0, 1], "chance")), note)
    precision = Axis("precision", limits=_UNIT)
    yield Plot(
        "precision_recall", "Precision and recall", recall, precision, (*lines(1), *chance), note
    )


def _has_both(positive: np.ndarray, weight: np.ndarray) -> bool:
    return bool(weight[positive].any() and weight[~positive].any())


def _calibration(target: Target, tested: Predictions, weight: np.ndarray) -> Plot:
    proba = tested.responses["proba"]
    code = proba.argmax(axis=1) if target.positive is None else target.positive
    said, happened = proba[np.arange(len(proba)), code], tested.y == code
    edges = np.quantile(said, np.linspace(0, 1, min(_BINS, max(2, len(said) // 20)) + 1)[1:-1])
    bins = np.searchsorted(edges, said)
    totals = np.bincount(bins, weight)
    x, y = (
        np.bincount(bins, weight * it)[totals > 0] / totals[totals > 0] for it in (said, happened)
    )
    top = min(1, 1.15 * max(x.max(), y.max(), 0.01))
    of = "the likeliest class" if target.positive is None else short(target.positive_label)
    limits = -0.02 * top, 1.02 * top
    axes = (
        Axis(f"predicted probability of {of}", limits=limits),
        Axis("observed share", limits=limits),
    )
    marks = (
        guide([0, top], [0, top], "perfect"),
        Line(x, y, width=1),
        Points(x, y, label="a bin of predictions"),
    )
    return Plot(
        "calibration",
        "Calibration",
        *axes,
        marks,
        "Bins are cut at quantiles of the predicted probability.",
    )


def _confusion(target: Target, tested: Predictions, weight: np.ndarray) -> Plot:
    count, guessed = len(target.classes), tested.responses["prediction"]
    matrix = np.bincount(tested.y.astype(np.intp) * count + guessed, weight, count**2).reshape(
        count, count
    )
    kept = np.sort(
        np.argsort(matrix.diagonal() - matrix.sum(axis=1), kind="stable")[:_MOST_CLASSES]
    )
    names = tuple(short(target.classes[code], 16) for code in kept)
    shown, columns, note = (
        matrix[np.ix_(kept, kept)],
        names,
        "The shade is the share of the actual class.",
    )
    if len(kept) < count:
        shown = np.column_stack([shown, np.delete(matrix[kept], kept, axis=1).sum(axis=1)])
        columns, note = (
            (*names, "any other"),
            f"{note} The {len(kept)} of {count} classes with the most errors.",
        )
    shares = shown / np.maximum(shown.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    levels = np.ceil(shares * (len(_SHADES) - 1)).astype(int)
    # Counts would not fit into small cells, and sums of weights are no counts.
    as_shares = tested.weight is not None or len(f"{shown.max():,.0f}") * len(columns) > 80
    marks = []
    for level in np.unique(levels):
        y, x = np.nonzero(levels == level)
        texts = (
            [f"{it:.0%}" for it in shares[y, x]]
            if as_shares
            else [f"{it:,.0f}" for it in shown[y, x]]
        )
        ink = "#fff" if level > 4 else INK
        marks.append(
            Cells(
                x, y, _SHADES[level], width=0.97, height=0.95, texts=tuple(texts), text_colour=ink
            )
        )
    axes = Axis("predicted", names=columns), Axis("actual", names=names)
    return Plot("confusion", "Confusion matrix", *axes, tuple(marks), note, wide=count > 5, lane=32)
