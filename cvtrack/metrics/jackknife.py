"""A model's estimate, and what it would have been without each unit of the tested rows."""

from dataclasses import dataclass, replace
from math import nan
from typing import TYPE_CHECKING

import numpy as np

from cvtrack.data.tasks.task import Task
from cvtrack.metrics.leave_out import leave_out, value_or_nan
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.pooling import Basis, Pooling
from cvtrack.metrics.predictions import Predictions, Responses, equal_runs
from cvtrack.metrics.units import Units, units_of

if TYPE_CHECKING:
    from cvtrack.metrics.scored import ScoredModel

_MAX_RANKINGS = 50
_MAX_RANKED_ROWS = 100_000


@dataclass(frozen=True)
class LeftOut:
    """One repeat, under one kind of unit."""

    units: str
    values: list[float]
    """The metric on all rows, and then without each unit. NaN where it is undefined."""
    reduced_values: list[float] | None
    """The same, for the models that were fitted on fewer rows."""
    effective_rows: float
    """How many equally weighted rows the metric rests on."""
    effective_units: float
    """The same, counting a group or period once."""


@dataclass(frozen=True)
class Jackknife:
    value: float
    basis: Basis
    left_out: list[LeftOut]


def run_jackknife(scored: "ScoredModel", pooling: Pooling) -> Jackknife:
    metric, task = scored.metric, scored.task
    whole = pooling.apply(scored.predictions)
    reduced = pooling.apply(scored.reduced) if scored.reduced else None
    left_out = []
    for repeat in equal_runs(whole.repeat):
        tested, tested_reduced = whole.take(repeat), reduced and reduced.take(repeat)
        for units in units_of(scored.predictions.take(repeat), scored.is_forward, metric.is_slow):
            values = leave_out(metric, task, tested, units).tolist()
            if tested_reduced and tested_reduced.responses.keys() >= tested.responses.keys():
                reduced_values = leave_out(metric, task, tested_reduced, units).tolist()
            else:
                reduced_values = None
            sizes = _effective_sizes(metric, task, tested, units)
            left_out.append(LeftOut(units.kind, values, reduced_values, *sizes))
    # The quick forms are exact, except those that rank, and scikit-learn's functions are slow.
    is_exact = metric.quick_leave_out and not metric.ranks_rows
    repeats = map(whole.take, equal_runs(whole.repeat))
    if is_exact and not any(metric.has_no_value(task, part.y, part.responses) for part in repeats):
        value = float(np.mean([part.values[0] for part in left_out]))
    else:
        value = point_estimate(scored, pooling)
    return Jackknife(value, pooling.basis, left_out)


def point_estimate(scored: "ScoredModel", pooling: Pooling) -> float:
    """Return the mean of the metric over those parts of the predictions that define it."""
    tested = pooling.apply(scored.predictions)
    if pooling.basis == "fold mean":
        values = scored.fold_scores
    else:
        score = value_of_chance if ranks_at_random(scored) else value_or_nan
        parts = map(tested.take, equal_runs(tested.fold))
        values = np.array([score(scored.metric, scored.task, part) for part in parts])
    return nan if np.isnan(values).all() else float(np.nanmean(values))


def ranks_at_random(scored: "ScoredModel") -> bool:
    """Return whether this is a baseline whose tied scores would lack the bias of a real ranking."""
    metric = scored.metric
    if not (
        scored.is_baseline and metric.ranks_rows and metric.pooled and metric.scores_predictions
    ):
        return False
    return not any(
        np.ptp(fold.responses.get("decision", [0]), axis=0).any() for fold in scored.folds
    )


def value_of_chance(metric: Metric, task: Task, tested: Predictions) -> float:
    """Return a metric's mean over random rankings of some rows, each also in reverse."""
    random, n_rows = np.random.RandomState(0), len(tested.y)
    zeros = np.zeros(n_rows, dtype=int)
    values = []
    for _ in range(np.clip(_MAX_RANKED_ROWS // n_rows, 1, _MAX_RANKINGS)):
        ranks = (random.permutation(n_rows) + 0.5) / n_rows
        for scores in (ranks, 1 - ranks):
            columns = np.column_stack([scores] * len(task.parts) or [1 - scores, scores])
            responses: Responses = {**tested.responses, "proba": columns, "decision": columns}
            shuffled = replace(tested, responses=responses)
            values.append(leave_out(metric, task, shuffled, Units("rows", zeros, zeros, 1))[0])
    return float(np.mean(values))


def _effective_sizes(
    metric: Metric, task: Task, tested: Predictions, units: Units
) -> tuple[float, float]:
    """Return the effective numbers of rows and of units. A rare class can limit them."""
    weight = tested.weight_or_ones

    def sizes_of(rows: np.ndarray | slice) -> np.ndarray:
        by_unit = np.bincount(units.source[rows], weight[rows])
        return np.array([_kish_size(weight[rows]), _kish_size(by_unit)])

    if metric.decisive_rows and not metric.has_no_value(task, tested.y, tested.responses):
        sizes = sizes_of(metric.decisive_rows(task, tested.y, tested.responses[metric.response]))
    else:
        halves = [] if metric.needs == "one value" else task.limiting_rows(tested.y)
        sizes = np.min([sizes_of(slice(None)), *(2 * sizes_of(half) for half in halves)], axis=0)
    return max(float(sizes[0]), 1), max(float(sizes[1]), 1)


def _kish_size(weight: np.ndarray) -> float:
    """Return how many equally weighted items are worth as much as these."""
    return weight.sum() ** 2 / (weight @ weight) if weight.any() else 0.0
