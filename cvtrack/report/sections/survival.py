"""Plots of survival predictions: what became of the rows at each level of risk, and the error."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cvtrack.data.containers import take
from cvtrack.data.tasks.survival import curve_at, kaplan_meier
from cvtrack.data.tasks.task import Task
from cvtrack.evaluation.record import Record
from cvtrack.metrics.predictions import Predictions
from cvtrack.metrics.survival import brier_scores
from cvtrack.report.plot import BLUE, GREY, ORANGE, RED, Axis, Line, Plot, even_positions

_RISK_GROUPS = {"low risk": BLUE, "middle risk": ORANGE, "high risk": RED}
_MAX_STEPS = 300


def survival_plots(record: Record, tested: Predictions) -> Iterator[Plot]:
    task = record.info.task
    yield _kaplan_meier_plot(tested)
    if "survival" in tested.responses:
        yield _brier_plot(task, tested)


def _kaplan_meier_plot(tested: Predictions) -> Plot:
    # Two folds' models need not score on one scale, so rows are ranked within their fold.
    risk = pd.Series(tested.responses["prediction"]).groupby(tested.fold)
    share_below = (risk.rank() - 0.5) / risk.transform("size")
    third = (3 * share_below).astype(int).to_numpy()

    lines = []
    for code, (label, colour) in enumerate(_RISK_GROUPS.items()):
        rows = np.flatnonzero(third == code)
        if len(rows):
            curve = kaplan_meier(tested.y[rows], take(tested.weight, rows))
            shown = even_positions(len(curve.x), _MAX_STEPS)
            x = np.append(0, curve.x[shown].repeat(2))
            y = np.append(1, curve.y[shown]).repeat(2)[:-1]
            lines.append(Line(x, y, colour, f"{label} ({len(rows):,})"))
    return Plot(
        "kaplan_meier",
        "Survival by predicted risk",
        x=Axis("duration"),
        y=Axis("share without the event", limits=(0, 1.02)),
        marks=lines,
        note="Kaplan-Meier curves of the test rows, split into thirds within each fold.",
    )


def _brier_plot(task: Task, tested: Predictions) -> Plot:
    survival = tested.responses["survival"]
    overall = np.broadcast_to(
        curve_at(kaplan_meier(tested.y, tested.weight), task.horizons), survival.shape
    )
    model, baseline = (
        brier_scores(task, tested.y, values, tested.weight) for values in (survival, overall)
    )
    return Plot(
        "brier",
        "Brier score over time",
        x=Axis("duration"),
        y=Axis("Brier score (smaller is better)"),
        marks=[
            Line(task.horizons, baseline, GREY, "baseline", dashed=True),
            Line(task.horizons, model, BLUE, "model"),
        ],
        note="At the deciles of the event times, with weights that make up for censoring.",
    )
