"""What every built-in metric must do. A new entry is tested here without any change."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from cvtrack.data.dataset import make_dataset
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.intervals import estimate
from cvtrack.metrics.scored import ScoredModel
from cvtrack.metrics.scoring import resolve_metrics
from tests.support.tasks import LABELS, QUANTITIES, SURVIVAL, X, task_with

TASKS = [
    *map(task_with, (0, 2, 3)),
    make_dataset(X, QUANTITIES, "regression").task,
    make_dataset(X, LABELS, "classification").task,
    make_dataset(X, SURVIVAL, "survival").task,
]
CASES = [(metric, task) for metric in BUILTIN_METRICS.values() for task in TASKS if metric.suits(task)]

pytestmark = [
    pytest.mark.parametrize(("metric", "task"), CASES, ids=lambda given: given.name),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning"),
]


@pytest.fixture
def predictions(simulate, task):
    """A function from a skill to made-up predictions for the task."""

    def predict(skill=1):
        if task.parts:
            parts = [
                simulate(150, len(part.classes), seed=seed, skill=skill)[1] for seed, part in enumerate(task.parts)
            ]
            order = [np.random.default_rng(seed).permutation(150) for seed in range(len(parts))]
            parts = [part.take(rows) for part, rows in zip(parts, order, strict=True)]
            responses = {
                name: np.column_stack([part.responses[name].reshape(150, -1)[:, -1] for part in parts])
                for name in parts[0].responses
            }
            return replace(simulate(150)[1], y=np.column_stack([part.y for part in parts]), responses=responses)
        tested = simulate(150, len(task.classes), skill=skill)[1]
        if task.horizons:
            risk = X[:, 0] + X[:, 1] / skill
            survival = np.exp(-np.outer(np.exp(risk), task.horizons) / 150)
            return replace(tested, y=task.encode(SURVIVAL), responses={"prediction": risk, "survival": survival})
        return tested

    return predict


def value(metric, task, tested):
    return metric.value(task, tested.y, tested.responses, tested.weight)


def test_a_better_model_scores_better_within_the_bounds(predictions, metric, task):
    if metric.ideal is not None:
        pytest.skip("it has no better direction")
    poor, good = (value(metric, task, predictions(skill)) for skill in (0.5, 2))
    assert metric.sign * good > metric.sign * poor
    assert metric.bounds[0] <= min(poor, good)
    assert max(poor, good) <= metric.bounds[1]


def test_it_reads_only_its_own_response_in_any_order_of_rows(predictions, metric, task):
    tested = predictions()
    shuffled = tested.take(np.random.default_rng(0).permutation(150))
    alone = replace(shuffled, responses={metric.response: shuffled.responses[metric.response]})
    assert value(metric, task, alone) == pytest.approx(value(metric, task, tested))


def test_a_weight_counts_like_copies_of_a_row(predictions, metric, task):
    if "ovo" in metric.name and len(task.classes) > 2:
        pytest.skip("scikit-learn has no weighted one-against-one AUC")
    copies = np.random.default_rng(0).integers(1, 4, 150)
    tested = predictions()
    weighted = value(metric, task, replace(tested, weight=copies.astype(float)))
    assert weighted == pytest.approx(value(metric, task, tested.take(np.arange(150).repeat(copies))))


def test_it_has_an_interval_from_its_function_alone(predictions, metric, task):
    tested = predictions()
    scored = ScoredModel(metric, task, tested, None, np.full(3, 100), np.full(3, 50), 150)
    quick = estimate(scored)
    plain = estimate(replace(scored, metric=replace(metric, quick_leave_out=None, averages_targets=False)))
    assert plain.value == pytest.approx(quick.value)
    assert plain.low < plain.value < plain.high
    if task.parts and metric.is_bounded and metric.pooled:  # `test_leave_out.py` has those of one target
        assert (plain.low, plain.high) == pytest.approx((quick.low, quick.high))


def test_it_is_found_by_name_and_reaches_workers_as_itself(metric, task):
    assert resolve_metrics(metric.name) == (metric,)
    assert pickle.loads(pickle.dumps(metric)) is metric
