"""What the model learnt: which features it kept, and how much each counted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cvtrack.common.text import join_sentences, shorten
from cvtrack.evaluation.record import Record
from cvtrack.report.blocks import Block, note_if_cut
from cvtrack.report.plot import (
    BLUE,
    GREEN,
    ORANGE,
    PALE_BLUE,
    Axis,
    Mark,
    Plot,
    Points,
    interval_lines,
    vertical_reference,
)

_MAX_FEATURES = 20
_MAX_MODELS = 8


def feature_blocks(record: Record) -> Iterator[Block]:
    if "features" not in record.tables:
        return
    by_model = list(record.tables["features"].groupby("model", sort=False))
    for model, table in by_model[:_MAX_MODELS]:
        selects = bool((table["selected"] < 1).any())
        if table["mean"].count() or selects:
            yield _feature_plot(record, str(model), table, selects)


def _feature_plot(record: Record, model: str, table: pd.DataFrame, selects: bool) -> Plot:
    has_values, n_folds = bool(table["mean"].count()), len(record.plan.folds)
    listed = table[(table["selected"] > 0) & (table["mean"].notna() | (not has_values))]
    top = listed.head(_MAX_FEATURES)
    y = np.arange(len(top))
    labels = [shorten(name, 28) for name in top["feature"]]
    if selects and has_values:
        labels = [
            f"{label} ({round(share * n_folds)}/{n_folds})"
            for label, share in zip(labels, top["selected"], strict=True)
        ]

    is_norm = (top["measure"] == "coefficient norm").to_numpy()
    if has_values:
        x = Axis(
            "importance"
            if (top["measure"] == "importance").any()
            else "coefficient, on the scale that the last step sees"
        )
        mean, sd = top["mean"].to_numpy(), top["sd"].to_numpy()
        marks: list[Mark] = [
            vertical_reference(0, len(top)),
            interval_lines(mean - sd, mean + sd, y, PALE_BLUE, "± 1 SD over the folds"),
            Points(mean[~is_norm], y[~is_norm], BLUE, "mean", size=8, shape="diamond"),
            Points(
                mean[is_norm], y[is_norm], GREEN, "mean norm of several", size=8, shape="diamond"
            ),
            Points(top["final"], y, ORANGE, "final model", size=5),
        ]
    else:
        x = Axis("share of the outer folds that kept it", limits=(0, 1.02))
        marks = [interval_lines(0, top["selected"], y, PALE_BLUE), Points(top["selected"], y)]
    several = record.has_several_models
    return Plot(
        f"features/{model}" if several else "features",
        f"Features of {shorten(model, 40)}" if several else "Features",
        x=x,
        y=Axis(names=tuple(labels)),
        marks=marks,
        note=join_sentences(
            "In brackets, the folds that kept it. The others count as 0."
            if selects and has_values
            else None,
            "A norm has no sign. It stands for a category's levels, or for several classes."
            if is_norm.any()
            else None,
            "Folds share rows, so the SD is no standard error." if has_values else None,
            note_if_cut(len(top), len(listed), "features"),
        ),
        is_wide=True,
        row_height=20,
    )
