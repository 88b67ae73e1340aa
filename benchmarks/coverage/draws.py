"""One sample, evaluated by cvtrack's engine, and the truth that its intervals should hold."""

import zlib
from dataclasses import dataclass

import numpy as np

from benchmarks.coverage.scenarios import SCENARIOS
from benchmarks.scratch import scratch
from cvtrack.data.tasks.task import Task
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import prepare
from cvtrack.metrics.predictions import Predictions, ScoredModel

HOLDOUT_ROWS = 100


@dataclass(frozen=True)
class Draw:
    """Everything is by metric. No interval is kept, so a changed rule can be scored without fitting again."""

    target: Task
    scored: dict[str, dict[str, ScoredModel]]
    """By model, below the metric."""
    holdout: dict[str, ScoredModel]
    """The final model on the first fresh rows."""
    truth: dict[str, float]
    """The final model on the other fresh rows."""


def draw(name: str, seed: int) -> Draw:
    scenario = SCENARIOS[name]
    sample, fresh = scenario.population.draw(scenario.rows, np.random.default_rng([seed, zlib.crc32(name.encode())]))
    roles = {"groups": sample.groups, "time": sample.time, "sample_weight": sample.weight}
    evaluation = prepare(X=sample.X, y=sample.y, seed=seed, **roles, **scenario.arguments())
    with scratch() as (pool, journal):
        computed = compute(evaluation, pool, journal)
    record, model, target = computed.record, computed.load_model(), evaluation.data.task

    responses = {"prediction": model.predict(fresh.X)}
    if target.classes:
        responses |= dict.fromkeys(["proba", "decision"], model.predict_proba(fresh.X))
    ones, rows = np.ones(len(fresh.y), int), np.arange(len(fresh.y))
    tested = Predictions(ones, ones, rows, fresh.y, responses, fresh.weight, fresh.groups, fresh.time)
    sealed, rest = tested.take(rows[:HOLDOUT_ROWS]), tested.take(rows[HOLDOUT_ROWS:])
    found = Draw(target, {}, {}, {})
    for metric in record.metrics:
        found.scored[metric.name] = {model: record.scored(model, metric) for model in record.scored_models}
        found.truth[metric.name] = metric.value(target, rest.y, rest.responses, rest.weight)
        if len(set(sealed.y)) > 1:
            score = metric.value(target, sealed.y, sealed.responses, sealed.weight)
            found.holdout[metric.name] = ScoredModel(sealed, np.array([score]), np.array([len(sample.y)]))
    return found
