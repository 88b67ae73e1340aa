"""The analyses that were asked for."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cvtrack.evaluation.record import Record
from cvtrack.report.blocks import Block, first_of
from cvtrack.report.plot import (
    BLUE,
    GREEN,
    INK,
    PALE_BLUE,
    Axis,
    Cells,
    Line,
    Plot,
    Points,
    guide,
    intervals,
    short,
)
from cvtrack.report.sections.estimate import score_axis
from cvtrack.report.sentences import sentences

_MOST_FEATURES = 20


def analyses(record: Record) -> Iterator[Block]:
    yield from sentences(record)
    plots = {
        "permutation_test": _permutations,
        "learning_curve": _learning_curve,
        "importance": _importance,
    }
    yield from (
        plot(record.analyses[name], record)
        for name, plot in plots.items()
        if name in record.analyses
    )


def _permutations(table: pd.DataFrame, record: Record) -> Plot:
    real, others = table["score"].iloc[0], table["score"].to_numpy()[1:]
    others = others[np.isfinite(others)]
    counts, edges = np.histogram(others, "sturges")
    # Equal scores would get a bin as wide as 1, whatever the scale of the metric.
    widths = (
        np.diff(edges)
        if len(np.unique(others)) > 1
        else abs(edges.mean() - real) / 20 or abs(real) / 20 or 0.05
    )
    middles, top = (edges[:-1] + edges[1:]) / 2, max(1, counts.max()) * 1.05
    marks = (
        Cells(middles, counts / 2, PALE_BLUE, "permuted labels", 0.94 * widths, counts),
        Line(real, [0, top], INK, "real labels"),
    )
    axes = score_axis(record.metrics[0]), Axis("evaluations", "count", limits=(0, top))
    return Plot(
        "permutation_test",
        "Permutation test",
        *axes,
        marks,
        "Each is a whole evaluation, tuning included.",
    )


def _learning_curve(table: pd.DataFrame, record: Record) -> Plot:
    own = table[table["model"] == record.headline]
    rows, spans = own["n_train"], intervals(own["low"], own["high"], own["n_train"])
    marks = (
        Line(spans.y, spans.x, PALE_BLUE, "interval", 4),
        Line(rows, own["train_score"], GREEN, "train", 1.5, dashed=True),
        Line(rows, own["score"]),
        Points(rows, own["score"], BLUE, "estimate", 8, "diamond"),
    )
    axes = Axis("training rows", "count"), score_axis(record.metrics[0])
    return Plot(
        "learning_curve",
        "Learning curve",
        *axes,
        marks,
        "If it still improves, more rows would help.",
    )


def _importance(table: pd.DataFrame, record: Record) -> Plot:
    top = table.head(_MOST_FEATURES)
    at = np.arange(len(top))
    marks = (
        guide(0, [-0.5, len(top) - 0.5]),
        intervals(top["min"], top["max"], at, PALE_BLUE, "range over the folds"),
        Points(top["importance"], at, BLUE, "mean", 8, "diamond"),
    )
    x = Axis(f"how much worse {record.metrics[0].name} gets with the column shuffled")
    note = (
        "Columns that stand in for each other all look unimportant. "
        f"{first_of(len(top), len(table), 'columns')}"
    )
    y = Axis(names=tuple(short(name, 32) for name in top["feature"]))
    return Plot("importance", "Permutation importance", x, y, marks, note, wide=True)
