"""The estimate, the differences between models, and the folds behind them."""

from collections.abc import Iterator
from math import isfinite

import numpy as np

from cvtrack.common.text import number
from cvtrack.config.names import BASELINE, SELECTED
from cvtrack.evaluation.record import Record
from cvtrack.metrics.metric import Metric
from cvtrack.report.blocks import MOST_ROWS, Block, Table, cell, first_of
from cvtrack.report.plot import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALE_BLUE,
    Axis,
    Mark,
    Plot,
    Points,
    guide,
    intervals,
    sample,
    short,
)
from cvtrack.report.terminal import show_params

_MOST_FOLDS = 200


def score_axis(metric: Metric, prefix: str = "") -> Axis:
    return Axis(
        f"{prefix}{short(metric.name, 30)}"
        + " (smaller is better)" * (metric.loss and len(metric.name) < 12)
    )


def estimate(record: Record) -> Iterator[Block]:
    yield _estimates(record)
    yield summary_table(record)


def _estimates(record: Record) -> Plot:
    metric = record.metrics[0]
    rows = [it for it in record.about.summary if it.metric == metric.name][:MOST_ROWS]
    at, values = np.arange(len(rows)), np.array([it.estimate for it in rows])
    scores = [record.folds(it.model)["score"].to_numpy() for it in rows]
    scores = [it[sample(len(it), _MOST_FOLDS)] for it in scores]
    baseline = [it.estimate for it in rows if it.model == BASELINE]
    # Beside the baseline's interval, readers would judge by overlap, and not by the paired
    # difference.
    low, high = np.array(
        [(np.nan, np.nan) if it.model == BASELINE else (it.low, it.high) for it in rows]
    ).T
    marks: tuple[Mark, ...] = (
        *(guide(it, [-0.5, len(rows) - 0.5], "baseline") for it in baseline),
        Points(
            np.concatenate(scores),
            np.repeat(at + 0.25, len(scores[0])),
            PALE_BLUE,
            "one outer fold",
            6,
        ),
        intervals(low, high, at - 0.1, label="approximate 95% interval"),
        Points(values, at - 0.1, BLUE, "estimate", 9, "diamond"),
    )
    x = Axis(f"{metric.name} ({'smaller' if metric.loss else 'greater'} is better)")
    y = Axis(names=tuple(short(it.model) for it in rows))
    return Plot("estimate", "Score on rows that tuning never saw", x, y, marks, wide=True, lane=38)


def summary_table(record: Record) -> Table:
    about = record.about
    scales = {it.metric: it.estimate for it in reversed(about.summary)}
    rows = []
    for it in sorted(about.summary, key=lambda it: list(about.losses).index(it.metric)):
        values = (
            it.estimate,
            it.low,
            it.high,
            it.fold_mean,
            it.fold_sd,
            it.train_score,
            it.inner_score,
        )
        value, low, high, *rest = (number(value, scales[it.metric]) for value in values)
        rows.append(
            [
                cell(it.metric),
                cell(it.model),
                value,
                f"{low} to {high}" if isfinite(it.low) else "-",
                *rest,
            ]
        )
    notes = [f"“{SELECTED}” is the whole procedure, in which each fold picks its own model."] * (
        len(about.models) > 1
    )
    notes += [f"“{BASELINE}” ignores the features."] * (BASELINE in record.predictions)
    notes += [
        "Quote the estimate: train and inner scores come from rows that fitting or tuning saw."
    ]
    header = ["metric", "model", "estimate", "interval", "fold mean", "fold SD", "train", "inner"]
    return Table("", header, rows, range(2, 8), " ".join(notes))


def differences(record: Record) -> Iterator[Block]:
    """With one model there is only the verdict against the baseline, which opens the report."""
    found = record.about.differences[:MOST_ROWS]
    if len(record.about.models) < 2:
        return
    at, metric = np.arange(len(found)), record.metrics[0]
    values, clear = (
        np.array([it.value for it in found]),
        np.array([it.better is not None for it in found]),
    )
    low, high = np.array([[it.low, it.high] for it in found]).T
    marks = (
        guide(0, [-0.5, len(found) - 0.5]),
        intervals(low[clear], high[clear], at[clear]),
        intervals(low[~clear], high[~clear], at[~clear], GREY),
        Points(values[clear], at[clear], BLUE, "one is better", 9, "diamond"),
        Points(values[~clear], at[~clear], GREY, "no difference shown"),
    )
    x = Axis(
        f"difference in {metric.name} ({'below' if metric.loss else 'above'} zero, the first is "
        "better)"
    )
    y = Axis(names=tuple(f"{short(it.first, 18)} minus {short(it.second, 18)}" for it in found))
    note = "An interval that holds zero does not show that two models are equal. "
    note += first_of(len(found), len(record.about.differences), "pairs")
    yield Plot("differences", "Paired differences, on the same rows", x, y, marks, note, wide=True)
    rows = []
    for it in found:
        interval = f"{it.low:+.3g} to {it.high:+.3g}" if isfinite(it.low) else "-"
        rows.append([it.first, it.second, f"{it.value:+.3g}", interval, it.better or "not shown"])
    methods = "; ".join(dict.fromkeys(it.method for it in found))
    yield Table(
        "",
        ["first", "second", "difference", "interval", "better"],
        rows,
        (2, 3),
        f"Method: {methods}.",
    )


def folds(record: Record) -> Iterator[Block]:
    every, scale = record.folds(record.headline), record.about.summary[0].estimate
    shown = every.iloc[sample(len(every), _MOST_FOLDS)]
    size, at = 8 if len(shown) <= MOST_ROWS else 4, shown["fold"].to_numpy()
    marks = (
        Points(at - 0.08, shown["train_score"], GREEN, "train", size - 1, "square"),
        Points(at, shown["inner_score"], ORANGE, "inner, of the chosen trial", size),
        Points(at + 0.08, shown["score"], BLUE, "test", size + 1, "diamond"),
    )
    note = (
        "Train far better than test means an overfitted model; inner far better than test, an "
        "overfitted search."
    )
    note += f" A sample of {len(shown)} folds is shown." * (len(shown) < len(every))
    note += " The metric is undefined on some folds alone." * bool(every["score"].isna().any())
    x = Axis("outer fold", "count", limits=(0.5, len(every) + 0.5))
    yield Plot(
        "folds",
        "Train, inner and test scores",
        x,
        score_axis(record.metrics[0]),
        marks,
        note,
        wide=True,
    )

    several, rows = len(record.about.models) > 1, []
    for it in every.head(MOST_ROWS if len(every) <= MOST_ROWS else 10).itertuples():
        scores = (number(value, scale) for value in (it.score, it.train_score, it.inner_score))
        choice = cell(f"{it.model} " * several + show_params(it.params))
        rows.append([str(it.fold), f"{it.n_train:,}", f"{it.n_test:,}", *scores, choice])
    header = ["fold", "train rows", "test rows", "test", "train", "inner", "chosen"]
    yield Table("", header, rows, range(6), first_of(len(rows), len(every), "folds"))
