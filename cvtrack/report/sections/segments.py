"""The main model's score in each segment of the rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cvtrack.common.text import format_interval, format_number, join_sentences, shorten
from cvtrack.evaluation.record import Record
from cvtrack.report.blocks import Block, ReportTable, note_if_cut, one_line
from cvtrack.report.plot import (
    BLUE,
    LABEL_LENGTH,
    Axis,
    Plot,
    Points,
    interval_lines,
    score_axis,
    vertical_reference,
)
from cvtrack.report.summary import interval_label

MAX_SHOWN_SEGMENTS = 40


def segment_blocks(record: Record) -> Iterator[Block]:
    for name, table in segment_tables(record).items():
        yield forest_plot(record, name, table)
        header, rows = segment_cells(name, table)
        note = note_if_cut(len(rows), table["segment"].nunique(), "segments")
        yield ReportTable(header, rows, [1], note=note)


def segment_tables(record: Record) -> dict[str, pd.DataFrame]:
    if "segments" not in record.tables:
        return {}
    return {str(name): table for name, table in record.tables["segments"].groupby("by", sort=False)}


def segment_cells(
    name: str, table: pd.DataFrame, metrics: int | None = None
) -> tuple[list[str], list[list[str]]]:
    """Return a header, and a row for each segment with so many `metrics`, or else all."""
    rows = []
    for label, scores in list(table.groupby("segment", sort=False))[:MAX_SHOWN_SEGMENTS]:
        cells = [one_line(label), f"{scores['n'].iloc[0]:,}"]
        for value, low, high in scores[["estimate", "low", "high"]].to_numpy()[:metrics]:
            interval = f" ({format_interval(low, high, value)})" if np.isfinite(low) else ""
            cells.append(format_number(value) + interval)
        rows.append(cells)
    return [one_line(name), "n", *table["metric"].unique()[:metrics]], rows


def forest_plot(record: Record, name: str, table: pd.DataFrame) -> Plot:
    """Return the first metric in each segment, against its value on all rows."""
    main = record.main_summary
    scores = table[table["metric"] == main.metric]
    shown = scores.head(MAX_SHOWN_SEGMENTS)
    y = np.arange(len(shown))
    labels = [
        f"{shorten(label, LABEL_LENGTH)} (n = {n:,})"
        for label, n in zip(shown["segment"], shown["n"], strict=True)
    ]
    # One segment with hardly any rows must not press the others into a line.
    ends = shown[["low", "high"]].to_numpy()
    reach = 4 * np.median([*np.nan_to_num(ends[:, 1] - ends[:, 0]), 0]) or np.inf
    low, high = ends.clip(shown["estimate"].min() - reach, shown["estimate"].max() + reach).T
    n_undefined = shown["estimate"].isna().sum()
    return Plot(
        f"segments/{name}",
        f"Score by {shorten(name, 60)}",
        x=score_axis(record.metrics[0]),
        y=Axis(names=tuple(labels)),
        marks=[
            vertical_reference(
                np.nan if main.basis == "total per fold" else main.estimate, len(shown), "all rows"
            ),
            interval_lines(low, high, y, label=interval_label(record)),
            Points(shown["estimate"], y, BLUE, "estimate", size=8, shape="square"),
        ],
        note=join_sentences(
            "Among many segments, some stand out by chance.",
            f"The metric is undefined in {n_undefined} of them." if n_undefined else None,
            "The longest intervals are cut."
            if ([low, high] != ends.T)[np.isfinite(ends.T)].any()
            else None,
            note_if_cut(len(shown), len(scores), "segments"),
        ),
        is_wide=True,
        row_height=26,
    )
