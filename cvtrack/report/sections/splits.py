"""A picture of the split plan."""

from collections.abc import Iterator

import numpy as np

from cvtrack.common.text import join_sentences
from cvtrack.data.splits.plan import Fold, InnerFold
from cvtrack.evaluation.record import Record
from cvtrack.report.blocks import Block, note_if_cut
from cvtrack.report.plot import BLUE, GREY, ORANGE, PALE_BLUE, Axis, Boxes, Plot, even_positions
from cvtrack.report.sections.methods import describe_tuning_folds

_MAX_FOLDS = 10
_MAX_INNER_FOLDS = 5
_MAX_ROWS = 200

_UNUSED, _TRAIN, _TEST, _VALIDATION, _HOLDOUT = range(5)
_STYLES = {
    _TRAIN: (PALE_BLUE, "train"),
    _TEST: (BLUE, "test"),
    _VALIDATION: (ORANGE, "validation"),
    _HOLDOUT: (GREY, "sealed"),
}


def split_blocks(record: Record) -> Iterator[Block]:
    plan, first = record.plan, record.plan.folds[0]
    uses_by_split = {first.name: _uses(record, first, _TEST)}
    for number, inner in enumerate(first.inner[:_MAX_INNER_FOLDS], 1):
        uses_by_split[f"its inner fold {number}"] = _uses(record, inner, _VALIDATION)
    for fold in plan.folds[1:_MAX_FOLDS]:
        uses_by_split[fold.name] = _uses(record, fold, _TEST)

    order, ordering = _row_order(record)
    uses = np.array(list(uses_by_split.values()))[:, order]
    # Under leave-one-out, even steps alone would miss the one row that a fold tests.
    shown = np.union1d(even_positions(len(order), _MAX_ROWS), np.argmax(uses == _TEST, axis=1))
    edges = np.concatenate([[0], (shown[:-1] + shown[1:] + 1) / 2, [len(order)]])
    yield Plot(
        "splits",
        "What each row was used for",
        x=Axis(f"rows, {ordering}", "count", limits=(0, len(order))),
        y=Axis(names=tuple(uses_by_split)),
        marks=[_stretches(uses[:, shown] == use, edges, *style) for use, style in _STYLES.items()],
        note=join_sentences(
            f"Outer: {plan.description}.",
            f"Tuning: within each training set, {describe_tuning_folds(record)}."
            if first.inner
            else None,
            f"The picture shows {len(shown)} of the {len(order):,} rows."
            if len(shown) < len(order)
            else None,
            "White rows take no part in that split." if (uses == _UNUSED).any() else None,
            note_if_cut(_MAX_FOLDS, len(plan.folds), "folds"),
            note_if_cut(_MAX_INNER_FOLDS, len(first.inner), "inner folds"),
        ),
        is_wide=True,
    )


def _uses(record: Record, split: Fold | InnerFold, test_use: int) -> np.ndarray:
    """Return what one split does with each row of the input."""
    uses = np.full(record.info.n_rows, _UNUSED, np.int8)
    uses[split.train.positions()] = _TRAIN
    uses[split.test.positions()] = test_use
    uses[record.plan.holdout.positions()] = _HOLDOUT
    return uses


def _row_order(record: Record) -> tuple[np.ndarray, str]:
    """Return the order in which the rows are drawn, and the words for it."""
    rows, tested = record.plan.rows.positions(), record.tested
    if tested.time is not None:
        ordering = "in time order"
    elif tested.group is not None:
        group = np.full(record.info.n_rows, -1)
        group[tested.row] = tested.group
        rows = rows[np.argsort(group[rows], kind="stable")]
        ordering = "group by group"
    else:
        ordering = "as given"
    if record.plan.holdout.size:
        ordering += ", with the sealed ones last"
    return np.concatenate([rows, record.plan.holdout.positions()]), ordering


def _stretches(is_filled: np.ndarray, edges: np.ndarray, colour: str, label: str) -> Boxes:
    """Return one box for each stretch of filled neighbours."""
    steps = np.diff(is_filled.astype(np.int8), axis=1, prepend=0, append=0)
    y, starts = np.nonzero(steps == 1)
    _, ends = np.nonzero(steps == -1)
    left, right = edges[starts], edges[ends]
    return Boxes((left + right) / 2, y, colour, label, width=right - left, height=0.72)
