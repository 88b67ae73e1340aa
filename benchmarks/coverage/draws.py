"""One sample, evaluated by cvtrack's engine, and the truth that its intervals should hold."""

import warnings
import zlib
from dataclasses import dataclass

import numpy as np

from benchmarks.coverage.populations import Sample
from benchmarks.coverage.scenarios import SCENARIOS
from benchmarks.scratch import scratch
from cvtrack.data.dataset import Dataset, make_dataset
from cvtrack.engine.fit.scoring import score_estimator
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import Evaluation, prepare
from cvtrack.evaluation.record import Record

HOLDOUT_ROWS = 100


@dataclass(frozen=True)
class Draw:
    """Its intervals are computed anew when it is read, so a changed rule needs no further fits."""

    name: str
    seed: int
    record: Record
    model: object
    truth: dict[str, float]
    """The final model on fresh rows. In a series, those are the next stretch as long as one test fold."""
    holdout: Dataset
    """The first fresh rows."""
    holdout_truth: dict[str, float]
    """The final model on the other fresh rows or, in a series, on equally many."""


def evaluation_of(name: str, seed: int) -> tuple[Evaluation, Sample]:
    """The evaluation of one sample, and the fresh rows."""
    scenario, rng = SCENARIOS[name], np.random.default_rng([seed, zlib.crc32(name.encode())])
    sample, fresh = scenario.population.draw(scenario.rows, rng, scenario.n_fresh)
    return prepare(X=sample.X, y=sample.y, seed=seed, **sample.roles, **scenario.arguments()), fresh


def draw(name: str, seed: int) -> Draw:
    evaluation, fresh = evaluation_of(name, seed)
    with scratch() as (pool, journal):
        computed = compute(evaluation, pool, journal)
    model, n_test = computed.load_model(), evaluation.plan.folds[-1].test.size

    def rows(start: int, end: int | None) -> Dataset:
        part = fresh.take(slice(start, end))
        return make_dataset(part.X, part.y, evaluation.data.task, **part.roles)

    def truth_on(data: Dataset) -> dict[str, float]:
        with warnings.catch_warnings(action="ignore"):
            values, _ = score_estimator(model, evaluation.metrics, data, seed)
        # A total is estimated for as many rows as one fold tests.
        return {
            metric.name: value * (n_test / len(data) if metric.name.startswith("total") else 1)
            for metric, value in zip(evaluation.metrics, values, strict=True)
        }

    if fresh.time is None:
        truth = holdout_truth = truth_on(rows(HOLDOUT_ROWS, None))
    else:
        truth, holdout_truth = truth_on(rows(0, n_test)), truth_on(rows(HOLDOUT_ROWS, 2 * HOLDOUT_ROWS))
    return Draw(name, seed, computed.record, model, truth, rows(0, HOLDOUT_ROWS), holdout_truth)
