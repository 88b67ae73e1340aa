"""What every built-in metric must do. A new entry is tested here without any change."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.intervals import estimate
from cvtrack.metrics.scoring import resolve_metrics
from tests.support.tasks import class_counts

CASES = [(metric, count) for metric in BUILTIN_METRICS.values() for count in class_counts(metric)]

pytestmark = pytest.mark.parametrize(("metric", "n_classes"), CASES, ids=lambda given: getattr(given, "name", given))


def value(metric, task, tested):
    return metric.value(task, tested.y, tested.responses, tested.weight)


def test_a_better_model_scores_better_within_the_bounds(simulate, metric, n_classes):
    poor, good = (value(metric, *simulate(300, n_classes, skill=skill)) for skill in (0.5, 3))
    assert metric.sign * good > metric.sign * poor
    assert metric.bounds[0] <= min(poor, good)
    assert max(poor, good) <= metric.bounds[1]


def test_it_reads_only_its_own_response_in_any_order_of_rows(simulate, metric, n_classes):
    task, tested = simulate(90, n_classes)
    shuffled = tested.take(np.random.default_rng(0).permutation(90))
    alone = replace(shuffled, responses={metric.response: shuffled.responses[metric.response]})
    assert value(metric, task, alone) == pytest.approx(value(metric, task, tested))


def test_a_weight_counts_like_copies_of_a_row(simulate, metric, n_classes):
    if "ovo" in metric.name and n_classes > 2:
        pytest.skip("scikit-learn has no weighted one-against-one AUC")
    copies = np.random.default_rng(0).integers(1, 4, 90)
    task, tested = simulate(90, n_classes)
    weighted = value(metric, task, replace(tested, weight=copies.astype(float)))
    assert weighted == pytest.approx(value(metric, task, tested.take(np.arange(90).repeat(copies))))


def test_it_has_an_interval_from_its_function_alone(simulate, score, metric, n_classes):
    task, tested = simulate(90, n_classes)
    quick = estimate(metric, task, score(metric, task, tested))
    plain = estimate(replace(metric, quick_leave_out=None), task, score(metric, task, tested))
    assert plain.value == pytest.approx(quick.value)
    assert plain.low < plain.value < plain.high


def test_it_is_found_by_name_and_reaches_workers_as_itself(metric, n_classes):
    assert resolve_metrics(metric.name) == (metric,)
    assert pickle.loads(pickle.dumps(metric)) is metric
