"""The further analyses that were asked for."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cvtrack.common.text import join_sentences, shorten
from cvtrack.evaluation.record import Record
from cvtrack.report.analysis_text import analysis_sentences
from cvtrack.report.blocks import Block, note_if_cut
from cvtrack.report.plot import (
    BLUE,
    GREEN,
    INK,
    PALE_BLUE,
    Axis,
    Boxes,
    Line,
    Plot,
    Points,
    interval_lines,
    score_axis,
    vertical_reference,
)

_MAX_FEATURES = 20


def analysis_blocks(record: Record) -> Iterator[Block]:
    yield from analysis_sentences(record)
    plots = {
        "permutation_test": _permutation_plot,
        "learning_curve": _learning_curve_plot,
        "importance": _importance_plot,
    }
    for name, plot in plots.items():
        if name in record.analyses:
            yield plot(record.analyses[name], record)


def _permutation_plot(table: pd.DataFrame, record: Record) -> Plot:
    real, permuted = table["score"].iloc[0], table["score"].to_numpy()[1:]
    permuted = permuted[np.isfinite(permuted)]
    counts, edges = np.histogram(permuted, "sturges")
    widths = np.diff(edges)
    if len(np.unique(permuted)) <= 1:  # their bin is 1 wide, whatever the scale of the metric
        widths[:] = abs(edges.mean() - real) / 20 or abs(real) / 20 or 0.05
    middles, top = (edges[:-1] + edges[1:]) / 2, max(1, counts.max()) * 1.05
    return Plot(
        "permutation_test",
        "Permutation test",
        x=score_axis(record.metrics[0]),
        y=Axis("evaluations", "count", limits=(0, top)),
        marks=[
            Boxes(
                middles,
                counts / 2,
                PALE_BLUE,
                "permuted labels",
                width=0.94 * widths,
                height=counts,
            ),
            Line(real, [0, top], INK, "real labels"),
        ],
        note="Each is a whole evaluation, tuning included.",
    )


def _learning_curve_plot(table: pd.DataFrame, record: Record) -> Plot:
    curve = table[table["model"] == record.main_model]
    n_train = curve["n_train"]
    sideways = interval_lines(curve["low"], curve["high"], n_train)
    return Plot(
        "learning_curve",
        "Learning curve",
        x=Axis("training rows", "count"),
        y=score_axis(record.metrics[0]),
        marks=[
            Line(sideways.y, sideways.x, PALE_BLUE, "interval", width=4),
            Line(n_train, curve["train_score"], GREEN, "train", width=1.5, dashed=True),
            Line(n_train, curve["score"]),
            Points(n_train, curve["score"], BLUE, "estimate", size=8, shape="diamond"),
        ],
        note="If it still improves, more rows would help.",
    )


def _importance_plot(table: pd.DataFrame, record: Record) -> Plot:
    top = table.head(_MAX_FEATURES)
    y = np.arange(len(top))
    return Plot(
        "importance",
        "Permutation importance",
        x=Axis(f"how much worse {record.metrics[0].name} gets with the column shuffled"),
        y=Axis(names=tuple(shorten(name, 32) for name in top["feature"])),
        marks=[
            vertical_reference(0, len(top)),
            interval_lines(top["min"], top["max"], y, PALE_BLUE, "range over the folds"),
            Points(top["importance"], y, BLUE, "mean", size=8, shape="diamond"),
        ],
        note=join_sentences(
            "Columns that stand in for each other all look unimportant.",
            note_if_cut(len(top), len(table), "columns"),
        ),
        is_wide=True,
    )
