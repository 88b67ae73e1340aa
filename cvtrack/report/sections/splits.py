"""A picture of the split plan."""

from collections.abc import Iterator

import numpy as np

from cvtrack.evaluation.record import Record
from cvtrack.report.blocks import Block, first_of
from cvtrack.report.plot import BLUE, GREY, ORANGE, PALE_BLUE, Axis, Cells, Plot, evenly

_MOST_FOLDS, _MOST_INNER, _MOST_ROWS = 10, 5, 200
_TRAIN, _TEST, _VALIDATION, _SEALED = range(1, 5)
_LOOKS = {
    _TRAIN: (PALE_BLUE, "train"),
    _TEST: (BLUE, "test"),
    _VALIDATION: (ORANGE, "validation"),
    _SEALED: (GREY, "sealed"),
}


def splits(record: Record) -> Iterator[Block]:
    plan, first = record.plan, record.plan.folds[0]
    lanes = [(fold.name, fold.train, fold.test, _TEST) for fold in plan.folds[:_MOST_FOLDS]]
    inner = enumerate(first.inner[:_MOST_INNER], 1)
    lanes[1:1] = [
        (f"its inner fold {at}", pair.train, pair.test, _VALIDATION) for at, pair in inner
    ]
    order, ordering = _order(record)
    roles, sealed = np.zeros((len(lanes), record.about.n_rows), np.int8), plan.sealed.positions()
    for lane, (_, train, test, role) in zip(roles, lanes, strict=True):
        lane[train.positions()], lane[test.positions()], lane[sealed] = _TRAIN, role, _SEALED
    roles = roles[:, order]
    # Under leave-one-out, even steps alone would miss the one row that a fold tests.
    shown = np.union1d(evenly(len(order), _MOST_ROWS), np.argmax(roles == _TEST, axis=1))
    edges = np.concatenate([[0], (shown[:-1] + shown[1:] + 1) / 2, [len(order)]])
    marks = tuple(
        _stretches(roles[:, shown] == role, edges, *look) for role, look in _LOOKS.items()
    )
    notes = [f"Outer: {plan.scheme}."] + [f"Inner: {first.inner_scheme}."] * bool(first.inner)
    notes += [f"{len(shown)} evenly spaced rows stand for the rest."] * (len(shown) < len(order))
    notes += ["White rows take no part in that split."] * (not roles.all())
    notes += [
        first_of(_MOST_FOLDS, len(plan.folds), "folds"),
        first_of(_MOST_INNER, len(first.inner), "inner folds"),
    ]
    x, y = (
        Axis(f"rows, {ordering}", "count", limits=(0, len(order))),
        Axis(names=tuple(lane[0] for lane in lanes)),
    )
    yield Plot(
        "splits",
        "What each row was used for",
        x,
        y,
        marks,
        " ".join(filter(None, notes)),
        wide=True,
    )


def _order(record: Record) -> tuple[np.ndarray, str]:
    """The final search's rows are in time order where there is one. Sealed rows come last."""
    rows, tested = record.plan.final.train.positions(), record.predictions[record.about.models[0]]
    ordering = "as given" if tested.time is None else "in time order"
    if tested.time is None and tested.group is not None:
        group = np.full(record.about.n_rows, -1)
        group[tested.row] = tested.group
        rows, ordering = rows[np.argsort(group[rows], kind="stable")], "group by group"
    sealed = record.plan.sealed.positions()
    return np.concatenate([rows, sealed]), ordering + ", with the sealed ones last" * bool(
        len(sealed)
    )


def _stretches(filled: np.ndarray, edges: np.ndarray, colour: str, label: str) -> Cells:
    """Neighbours are joined into one cell."""
    steps = np.diff(filled.astype(np.int8), axis=1, prepend=0, append=0)
    (lane, start), (_, end) = np.nonzero(steps == 1), np.nonzero(steps == -1)
    return Cells(
        (edges[start] + edges[end]) / 2, lane, colour, label, edges[end] - edges[start], 0.72
    )
