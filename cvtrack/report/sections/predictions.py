"""What the out-of-fold predictions look like: as a whole, over time, and by group."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import join_sentences, shorten
from cvtrack.data.containers import take
from cvtrack.evaluation.over_time import score_stretches
from cvtrack.evaluation.record import Record
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.predictions import Predictions
from cvtrack.report.blocks import Block
from cvtrack.report.plot import (
    BLUE,
    GREY,
    LABEL_LENGTH,
    PALETTE,
    Axis,
    Line,
    Mark,
    Plot,
    Points,
    even_positions,
    interval_lines,
    score_axis,
    weighted_means,
)
from cvtrack.report.sections.classes import binary_plots, multiclass_plots
from cvtrack.report.sections.quantities import regression_plots
from cvtrack.report.sections.risks import threshold_table
from cvtrack.report.sections.survival import survival_plots
from cvtrack.report.sections.targets import multilabel_plots, multioutput_plots

PLOTS_BY_TASK = {
    "binary": binary_plots,
    "multiclass": multiclass_plots,
    "regression": regression_plots,
    "multioutput": multioutput_plots,
    "multilabel": multilabel_plots,
    "survival": survival_plots,
}
"""A task that is not listed gets only the plots over time and by group."""

_MAX_POINTS = 1_500
_MAX_PARTS = 15


def prediction_blocks(record: Record) -> Iterator[Block]:
    tested, task = record.predictions_of(record.main_model), record.info.task
    yield join_sentences(
        f"{len(tested.row):,} predictions, each by a fold's chosen model for a "
        f"{record.info.procedure.score_by} that it had "
        "not seen.",
        "A row counts each time it was tested." if np.bincount(tested.row).max() > 1 else None,
        "Curves and shares use the sample weights." if tested.weight is not None else None,
    )
    if plots := PLOTS_BY_TASK.get(task.name):
        yield from plots(record, tested)
    if "thresholds" in record.tables:
        yield threshold_table(record)
    if "horizon" in record.tables:
        yield _horizon_plot(record, record.tables["horizon"])
    if tested.time is not None:
        yield _time_plot(record, tested, tested.time)
    if tested.group is not None and record.info.procedure.score_by == "row":
        yield from _group_plots(record, tested, tested.group)


def _scores_on(record: Record, tested: Predictions, parts: list[np.ndarray]) -> np.ndarray | None:
    """Return the first metric on each part of the predictions, if it means something on all."""
    metric, task = record.metrics[0], record.info.task
    counts = tested.weight_or_ones > 0
    if metric.function is None or not all(
        metric.is_defined_on(task, tested.y[rows[counts[rows]]]) for rows in parts
    ):
        return None
    # Only the one response is copied, as the probabilities of many classes can take gigabytes.
    response = tested.responses[metric.response]
    return np.array(
        [
            metric.value(
                task, tested.y[rows], {metric.response: response[rows]}, take(tested.weight, rows)
            )
            for rows in parts
        ]
    )


def _time_plot(record: Record, tested: Predictions, time: np.ndarray) -> Plot:
    is_dated = time.dtype.kind == "M"
    when = (
        (time - np.datetime64(0, "s")) / np.timedelta64(1, "D") if is_dated else time.astype(float)
    )
    models = [model for model in record.scored_models if model in (record.main_model, BASELINE)]
    parts, scores = score_stretches(record, models)
    n_pieces = len(parts) // len(record.plan.folds)
    note = "Each point is an outer fold."
    if n_pieces > 1:
        note = f"Each outer fold is cut into {n_pieces} stretches of equally many rows."

    middles = np.array([when[rows].mean() for rows in parts])
    shown = np.argsort(middles)[even_positions(len(parts), _MAX_POINTS)]
    x, y = middles[shown], scores[record.main_model][shown]
    marks: list[Mark] = [
        Line(x, y, width=1.5),
        Points(
            x, y, BLUE, shorten(record.main_model, LABEL_LENGTH), size=7 if len(shown) < 50 else 3
        ),
    ]
    if BASELINE in scores:
        starts, ends = np.array([(when[parts[at]].min(), when[parts[at]].max()) for at in shown]).T
        steps = interval_lines(
            starts, ends, scores[BASELINE][shown], GREY, "baseline, on the same rows"
        )
        marks.insert(0, replace(steps, width=1.5, dashed=True))
    time_axis = Axis("time", "date" if is_dated else "linear")
    return Plot(
        "time",
        "Score over time",
        time_axis,
        score_axis(record.metrics[0]),
        marks,
        note,
        is_wide=True,
    )


def _horizon_plot(record: Record, table: pd.DataFrame) -> Plot:
    marks: list[Mark] = []
    models = [model for model in record.scored_models if model != BASELINE][: len(PALETTE)]
    for model, colour in reversed([*zip(models, PALETTE, strict=False), (BASELINE, GREY)]):
        rows = table[table["model"] == model]
        label = shorten(
            record.info.baseline_name or model if model == BASELINE else model, LABEL_LENGTH
        )
        marks += [
            Line(
                rows["distance"],
                rows["score"],
                colour,
                label,
                2 if colour == BLUE else 1.3,
                dashed=model == BASELINE,
            ),
            Points(rows["distance"], rows["score"], colour, size=6 if colour == BLUE else 4),
        ]
    is_dated = record.tested.time is not None and record.tested.time.dtype.kind == "M"
    is_whole = (table["distance"] % 1 == 0).all()
    sizes = table["n"].min(), table["n"].max()
    count = f"{sizes[0]:,}" if sizes[0] == sizes[1] else f"{sizes[0]:,} to {sizes[1]:,}"
    return Plot(
        "horizon",
        "Score by distance into the horizon",
        x=Axis(
            f"{'days' if is_dated else 'time'} after the last training row",
            "count" if is_whole else "linear",
        ),
        y=Axis(shorten(table["metric"].iloc[0], 30)),
        marks=marks,
        note=f"Each point pools {count} predictions from all folds.",
        is_wide=True,
    )


def _group_plots(record: Record, tested: Predictions, group: np.ndarray) -> Iterator[Plot]:
    metric, task = record.metrics[0], record.info.task
    codes = np.unique(group)
    scores, score_label, note = None, score_axis(metric), None
    if len(codes) <= _MAX_PARTS:
        scores = _scores_on(record, tested, [np.flatnonzero(group == code) for code in codes])
    if scores is None:
        if not task.row_metric:
            return
        if task.row_metric != metric.name:
            note = f"Shown as {task.row_metric}, which every group has, however small."
        metric = BUILTIN_METRICS[task.row_metric]
        row_scores = task.row_scores(tested.y, tested.responses["prediction"])
        scores, score_label = (
            weighted_means(group, row_scores, tested.weight_or_ones),
            Axis(metric.name),
        )
    worst_first = metric.sign * np.sort(metric.sign * scores)
    shown = even_positions(len(scores), _MAX_POINTS // 3)
    yield Plot(
        "groups",
        "Score by group",
        x=Axis(f"{len(scores):,} groups, from worst to best", "count"),
        y=score_label,
        marks=[Points(shown + 1, worst_first[shown], size=7 if len(shown) < 50 else 4)],
        note=join_sentences(note, "To see the groups by name, list them under `segments`."),
        is_wide=True,
    )
