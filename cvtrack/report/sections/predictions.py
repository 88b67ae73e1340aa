"""What the out-of-fold predictions look like: as a whole, over time, and by group."""

from collections.abc import Iterator

import numpy as np

from cvtrack.config.names import BASELINE
from cvtrack.evaluation.record import Record
from cvtrack.metrics.predictions import Predictions
from cvtrack.report.blocks import Block
from cvtrack.report.plot import (
    BLUE,
    GREY,
    ORANGE,
    PALE_BLUE,
    Axis,
    Line,
    Mark,
    Plot,
    Points,
    evenly,
    guide,
    sample,
    short,
)
from cvtrack.report.sections.classes import class_plots
from cvtrack.report.sections.estimate import score_axis

_MOST_POINTS, _MOST_PARTS, _LEAST_ROWS = 1_500, 15, 20


def predictions(record: Record) -> Iterator[Block]:
    tested, target = record.predictions_of(record.headline), record.about.target
    weight = np.ones(len(tested.row)) if tested.weight is None else tested.weight
    yield (
        f"{len(weight):,} predictions, each by a fold's chosen model for a row that it had not "
        "seen."
        + " A row counts each time it was tested." * bool(np.bincount(tested.row).max() > 1)
        + " Curves and shares use the sample weights." * (tested.weight is not None)
    )
    yield from (
        class_plots(target, tested, weight)
        if target.classes
        else _quantities(short(target.name), tested, weight)
    )
    if tested.time is not None:
        yield _over_time(record, tested, tested.time)
    if tested.group is not None:
        yield _by_group(record, tested, weight, tested.group)


def _quantities(name: str, tested: Predictions, weight: np.ndarray) -> Iterator[Plot]:
    guess = tested.responses["prediction"]
    residual, shown, note = tested.y - guess, np.arange(len(guess)), ""
    if len(guess) > _MOST_POINTS:
        shown = np.union1d(
            sample(len(guess), _MOST_POINTS), np.argpartition(abs(residual), -20)[-20:]
        )
        note = f"A sample of {_MOST_POINTS:,} predictions, and the 20 largest errors."
    size = 5 if len(shown) < 300 else 3
    ends = [
        min(guess[shown].min(), tested.y[shown].min()),
        max(guess[shown].max(), tested.y[shown].max()),
    ]
    marks: tuple[Mark, ...] = (
        Points(guess[shown], tested.y[shown], BLUE, "a row", size),
        guide(ends, ends, "perfect"),
    )
    x = Axis(f"predicted {name}")
    yield Plot(
        "predicted_actual", "Predicted against actual", x, Axis(f"actual {name}"), marks, note
    )

    bins = np.searchsorted(
        np.quantile(guess, np.linspace(0, 1, min(10, len(guess) // 10 + 1) + 1)[1:-1]), guess
    )
    marks = (
        Points(guess[shown], residual[shown], PALE_BLUE, "a row", size),
        guide([guess[shown].min(), guess[shown].max()], 0),
        Line(_means(bins, guess, weight), _means(bins, residual, weight), ORANGE, "mean, in bins"),
    )
    yield Plot("residuals", "Residuals", x, Axis("actual minus predicted"), marks, note)


def _means(parts: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    totals = np.bincount(parts, weight)
    return np.bincount(parts, weight * values)[totals > 0] / totals[totals > 0]


def _scores(record: Record, tested: Predictions, parts: list[np.ndarray]) -> np.ndarray | None:
    """The first metric on each part, if it means something on all of them."""
    metric, target = record.metrics[0], record.about.target
    least = metric.least_values(target)
    counted = [at if tested.weight is None else at[tested.weight[at] > 0] for at in parts]
    if metric.function is None or any(len(np.unique(tested.y[at])) < least for at in counted):
        return None
    # Only the one response is copied: the probabilities of many classes can take gigabytes.
    response, weight = tested.responses[metric.response], tested.weight
    return np.array(
        [
            metric.value(
                target,
                tested.y[at],
                {metric.response: response[at]},
                None if weight is None else weight[at],
            )
            for at in parts
        ]
    )


def _over_time(record: Record, tested: Predictions, time: np.ndarray) -> Plot:
    dated = time.dtype.kind == "M"
    when = (time - np.datetime64(0, "s")) / np.timedelta64(1, "D") if dated else time.astype(float)
    folds = tested.by_fold()
    pieces = min(_MOST_PARTS // len(folds), min(map(len, folds)) // _LEAST_ROWS)
    parts = [
        it
        for at in folds
        for it in np.array_split(at[np.argsort(when[at], kind="stable")], max(1, pieces))
    ]
    scores = _scores(record, tested, parts) if pieces > 1 else None
    note = f"Each outer fold is cut into {pieces} stretches of equally many rows."
    if scores is None:
        parts, scores, note = (
            folds,
            record.folds(record.headline)["score"].to_numpy(),
            "Each point is an outer fold.",
        )
    middles = np.array([when[at].mean() for at in parts])
    shown = np.argsort(middles)[evenly(len(parts), _MOST_POINTS)]
    marks: list[Mark] = [Line(middles[shown], scores[shown], width=1.5)]
    marks.append(
        Points(
            middles[shown], scores[shown], BLUE, short(record.headline), 7 if len(shown) < 50 else 3
        )
    )
    if BASELINE in record.predictions:
        starts, ends = np.array([(when[at].min(), when[at].max()) for at in folds]).T
        at, level = evenly(len(folds), _MOST_POINTS), record.folds(BASELINE)["score"].to_numpy()
        x = np.column_stack([starts, ends, np.full(len(folds), np.nan)])[at].ravel()
        marks.insert(
            0, Line(x, np.repeat(level[at], 3), GREY, "baseline, by fold", 1.5, dashed=True)
        )
    axes = Axis("time", "date" if dated else "linear"), score_axis(record.metrics[0])
    return Plot("time", "Score over time", *axes, tuple(marks), note, wide=True)


def _by_group(record: Record, tested: Predictions, weight: np.ndarray, group: np.ndarray) -> Plot:
    metric, codes = record.metrics[0], np.flatnonzero(np.bincount(group))
    scores = (
        _scores(record, tested, [np.flatnonzero(group == it) for it in codes])
        if len(codes) <= _MOST_PARTS
        else None
    )
    y, sign, note = score_axis(metric), metric.sign, ""
    if scores is None:
        guess, classes = tested.responses["prediction"], record.about.target.classes
        name, sign = ("accuracy", 1) if classes else ("mean_absolute_error", -1)
        scores, y = (
            _means(group, guess == tested.y if classes else abs(tested.y - guess), weight),
            Axis(name),
        )
        note = f"Shown as {name}, which every group has, however small. " * (name != metric.name)
    at = evenly(len(scores), _MOST_POINTS // 3)
    marks = (Points(at + 1, sign * np.sort(sign * scores)[at], size=7 if len(at) < 50 else 4),)
    x = Axis(f"{len(scores):,} groups, from worst to best", "count")
    return Plot(
        "groups",
        "Score by group",
        x,
        y,
        marks,
        f"{note}The groups' names are not stored.",
        wide=True,
    )
