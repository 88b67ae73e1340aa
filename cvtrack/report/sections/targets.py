"""The score of each target, where there are several, and plots of the first few."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from cvtrack.common.text import shorten
from cvtrack.data.tasks.task import Task
from cvtrack.evaluation.record import Record
from cvtrack.metrics.predictions import Predictions
from cvtrack.report.blocks import MAX_TABLE_ROWS, Block, ReportTable, note_if_cut
from cvtrack.report.plot import BLUE, LABEL_LENGTH, Axis, Plot, Points, interval_lines
from cvtrack.report.sections.classes import label_plots
from cvtrack.report.sections.quantities import quantity_plots
from cvtrack.report.summary import interval_label, main_target_rows, target_table

_MAX_PLOTTED_TARGETS = 4


def target_blocks(record: Record) -> Iterator[Block]:
    rows = main_target_rows(record)
    if not rows:
        return
    shown, y = rows[:MAX_TABLE_ROWS], np.arange(min(len(rows), MAX_TABLE_ROWS))
    values, low, high = np.array([[row.estimate, row.low, row.high] for row in shown]).T
    yield Plot(
        "targets",
        "Score of each target",
        x=Axis(shown[0].metric),
        y=Axis(names=tuple(shorten(row.target, LABEL_LENGTH) for row in shown)),
        marks=[
            interval_lines(low, high, y, label=interval_label(record)),
            Points(values, y, BLUE, "estimate", size=9, shape="diamond"),
        ],
        is_wide=True,
    )
    header, cells = target_table(shown)
    yield ReportTable(
        header, cells, numeric_columns=(1, 2), note=note_if_cut(len(shown), len(rows), "targets")
    )


def multioutput_plots(record: Record, tested: Predictions) -> Iterator[Plot]:
    return _first_plot_of_each(quantity_plots, record.info.task, tested)


def multilabel_plots(record: Record, tested: Predictions) -> Iterator[Plot]:
    return _first_plot_of_each(label_plots, record.info.task, tested)


def _first_plot_of_each(
    plots: Callable[[Task, Predictions], Iterator[Plot]], task: Task, tested: Predictions
) -> Iterator[Plot]:
    for position, part in enumerate(task.parts[:_MAX_PLOTTED_TARGETS]):
        plot = next(plots(part, tested.of_part(task, position)))
        title = f"{shorten(part.target_name, LABEL_LENGTH)}: {plot.title}"
        yield replace(plot, name=f"{plot.name}_{position + 1}", title=title)
