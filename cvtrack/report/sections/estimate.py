"""The estimate, the differences between models, and the folds behind them."""

from collections.abc import Iterator, Sequence
from math import isfinite, nan

import numpy as np
import pandas as pd

from cvtrack.common.model_names import BASELINE, SELECTED
from cvtrack.common.text import join_sentences, shorten
from cvtrack.evaluation.record import Record
from cvtrack.metrics.differences import Difference
from cvtrack.report.blocks import MAX_TABLE_ROWS, Block, ReportTable, note_if_cut, one_line
from cvtrack.report.plot import (
    BLUE,
    GREEN,
    GREY,
    LABEL_LENGTH,
    ORANGE,
    PALE_BLUE,
    Axis,
    Plot,
    Points,
    interval_lines,
    random_positions,
    score_axis,
    vertical_reference,
)
from cvtrack.report.summary import (
    baseline_words,
    fold_choice,
    fold_scores,
    interval_label,
    summary_cells,
)

_MAX_DRAWN_FOLDS = 200
_MAX_FOLD_NUMBERS = 8


def estimate_blocks(record: Record) -> Iterator[Block]:
    yield _estimate_plot(record)
    yield _summary_table(record)


def difference_blocks(record: Record) -> Iterator[Block]:
    """Yield nothing for one model. Its comparison with the baseline opens the report."""
    if record.has_several_models:
        shown = record.info.differences[:MAX_TABLE_ROWS]
        yield _difference_plot(record, shown)
        yield _difference_table(shown)


def fold_blocks(record: Record) -> Iterator[Block]:
    folds = record.folds(record.main_model)
    yield _fold_plot(record, folds)
    yield _fold_table(record, folds)
    if names := record.info.fold_numbers[:_MAX_FOLD_NUMBERS]:
        shown = folds.head(MAX_TABLE_ROWS)
        rows = [
            [str(row["fold"]), *(f"{row[name]:.4g}" for name in names)]
            for row in shown.to_dict("records")
        ]
        note = note_if_cut(len(shown), len(folds), "folds")
        yield ReportTable(["fold", *names], rows, title="From on_fold", note=note)


def _estimate_plot(record: Record) -> Plot:
    metric = record.metrics[0]
    rows = [record.summary_of(model) for model in record.scored_models[:MAX_TABLE_ROWS]]
    y = np.arange(len(rows))
    drawn_folds = random_positions(len(record.plan.folds), _MAX_DRAWN_FOLDS)
    scores = [record.folds(row.model)["score"].to_numpy()[drawn_folds] for row in rows]
    # The baseline gets no interval. Readers would judge by overlap, not by the paired difference.
    low, high = np.array(
        [(nan, nan) if row.model == BASELINE else (row.low, row.high) for row in rows]
    ).T
    return Plot(
        "estimate",
        "Score on rows that tuning never saw",
        x=Axis(f"{metric.name} ({'smaller' if metric.loss else 'greater'} is better)"),
        y=Axis(names=tuple(shorten(row.model, LABEL_LENGTH) for row in rows)),
        marks=[
            *(
                vertical_reference(row.estimate, len(rows), "baseline")
                for row in rows
                if row.model == BASELINE
            ),
            Points(
                np.concatenate(scores),
                np.repeat(y + 0.25, len(drawn_folds)),
                PALE_BLUE,
                "one outer fold",
                size=6,
            ),
            interval_lines(low, high, y - 0.1, label=interval_label(record)),
            Points(
                [row.estimate for row in rows], y - 0.1, BLUE, "estimate", size=9, shape="diamond"
            ),
        ],
        is_wide=True,
        row_height=38,
    )


def _summary_table(record: Record) -> ReportTable:
    metrics = list(record.info.losses)
    by_metric = sorted(summary_cells(record), key=lambda cells: metrics.index(cells.metric))
    notes = []
    if record.has_several_models:
        notes.append(
            f"“{SELECTED}” is the whole procedure, in which each fold picks its own model."
        )
    if BASELINE in record.predictions:
        notes.append(f"“{BASELINE}” is {baseline_words(record)}.")
    notes.append(
        "Quote the estimate: train and inner scores come from rows that fitting or tuning saw."
    )
    return ReportTable(
        header=[
            "metric",
            "model",
            "estimate",
            "interval",
            "fold mean",
            "fold SD",
            "train",
            "inner",
        ],
        rows=[
            [one_line(metric), one_line(model), *figures] for model, metric, *figures in by_metric
        ],
        numeric_columns=range(2, 8),
        note=" ".join(notes),
    )


def _difference_plot(record: Record, shown: Sequence[Difference]) -> Plot:
    metric, y = record.metrics[0], np.arange(len(shown))
    values, low, high = np.array([[pair.value, pair.low, pair.high] for pair in shown]).T
    is_clear = np.array([pair.better is not None for pair in shown])
    side = "below" if metric.loss else "above"
    return Plot(
        "differences",
        "Paired differences, on the same rows",
        x=Axis(f"difference in {metric.name} ({side} zero, the first is better)"),
        y=Axis(
            names=tuple(
                f"{shorten(pair.first, 18)} minus {shorten(pair.second, 18)}" for pair in shown
            )
        ),
        marks=[
            vertical_reference(0, len(shown)),
            interval_lines(low[is_clear], high[is_clear], y[is_clear]),
            interval_lines(low[~is_clear], high[~is_clear], y[~is_clear], GREY),
            Points(values[is_clear], y[is_clear], BLUE, "one is better", size=9, shape="diamond"),
            Points(values[~is_clear], y[~is_clear], GREY, "no difference shown"),
        ],
        note=join_sentences(
            "An interval that holds zero does not show that two models are equal.",
            note_if_cut(len(shown), len(record.info.differences), "pairs"),
        ),
        is_wide=True,
    )


def _difference_table(shown: Sequence[Difference]) -> ReportTable:
    rows = []
    for pair in shown:
        interval = f"{pair.low:+.3g} to {pair.high:+.3g}" if isfinite(pair.low) else "-"
        rows.append(
            [pair.first, pair.second, f"{pair.value:+.3g}", interval, pair.better or "not shown"]
        )
    methods = "; ".join(dict.fromkeys(pair.method for pair in shown))
    header = ["first", "second", "difference", "interval", "better"]
    return ReportTable(header, rows, numeric_columns=(2, 3), note=f"Method: {methods}.")


def _fold_plot(record: Record, folds: pd.DataFrame) -> Plot:
    shown = folds.iloc[random_positions(len(folds), _MAX_DRAWN_FOLDS)]
    x = shown["fold"].to_numpy()
    size = 8 if len(shown) <= MAX_TABLE_ROWS else 4
    return Plot(
        "folds",
        "Train, inner and test scores",
        x=Axis("outer fold", "count", limits=(0.5, len(folds) + 0.5)),
        y=score_axis(record.metrics[0]),
        marks=[
            Points(x - 0.08, shown["train_score"], GREEN, "train", size - 1, "square"),
            Points(x, shown["inner_score"], ORANGE, "inner, of the chosen trial", size),
            Points(x + 0.08, shown["score"], BLUE, "test", size + 1, "diamond"),
        ],
        note=join_sentences(
            "Train far better than test means an overfitted model; inner far better than test, an "
            "overfitted search.",
            f"A sample of {len(shown)} folds is shown." if len(shown) < len(folds) else None,
            "The metric is undefined on some folds alone." if folds["score"].hasnans else None,
        ),
        is_wide=True,
    )


def _fold_table(record: Record, folds: pd.DataFrame) -> ReportTable:
    shown = folds if len(folds) <= MAX_TABLE_ROWS else folds.head(10)
    rows = []
    for search in shown.itertuples():
        sizes = f"{search.n_train:,}", f"{search.n_test:,}"
        rows.append(
            [
                str(search.fold),
                *sizes,
                *fold_scores(record, search),
                one_line(fold_choice(record, search)),
            ]
        )
    header = ["fold", "train rows", "test rows", "test", "train", "inner", "chosen"]
    return ReportTable(header, rows, range(6), note=note_if_cut(len(shown), len(folds), "folds"))
