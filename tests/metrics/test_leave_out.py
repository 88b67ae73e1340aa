import numpy as np
import pytest

from cvtrack.data.tasks.binary import Binary
from cvtrack.metrics import ranking
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.leave_out import leave_out
from cvtrack.metrics.units import units_of
from tests.support.tasks import class_counts

CASES = [(name, n_classes) for name, metric in BUILTIN_METRICS.items() for n_classes in class_counts(metric, 4)]


def by_scikit_learn(metric, target, predictions, units):
    kept = [predictions.take(units.block != unit) for unit in range(-1, units.count)]
    return [metric.value(target, each.y, each.responses, each.weight) for each in kept]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "n_classes"), CASES)
def test_values_equal_scikit_learns_without_each_unit(simulate, name, n_classes, weighted):
    rng = np.random.default_rng(1)
    weight = rng.integers(0, 5, 80) * 0.7 if weighted and "ovo" not in name else None
    target, predictions = simulate(80, n_classes, n_folds=1, group=rng.integers(0, 4, 80), weight=weight)
    [units] = units_of(predictions)
    found = leave_out(BUILTIN_METRICS[name], target, predictions, units)
    expected = by_scikit_learn(BUILTIN_METRICS[name], target, predictions, units)
    assert found[0] == pytest.approx(expected[0], rel=1e-10)
    if "ovo" in name and n_classes > 2:
        assert found == pytest.approx(expected, abs=0.01)
    elif name.startswith("calibration"):  # one Newton step, here without a whole quarter of the rows
        assert found == pytest.approx(expected, abs=0.25 * np.ptp(expected))
    elif name != "median_absolute_error":
        assert found == pytest.approx(expected, rel=1e-10)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["f1_macro", "precision_weighted", "balanced_accuracy", "matthews_corrcoef"])
def test_a_class_that_leaves_with_its_unit_is_treated_as_in_scikit_learn(simulate, name):
    target, predictions = simulate(9, 7, n_folds=1, weight=np.linspace(0.1, 3, 9))
    [units] = units_of(predictions)
    expected = by_scikit_learn(BUILTIN_METRICS[name], target, predictions, units)
    assert leave_out(BUILTIN_METRICS[name], target, predictions, units) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["f1", "recall", "roc_auc", "average_precision"])
def test_the_positive_class_may_be_the_first(simulate, name):
    _, predictions = simulate(40, n_folds=1, group=np.arange(40) % 5)
    target, [units] = Binary("y", ("ill", "well"), 0), units_of(predictions)
    expected = by_scikit_learn(BUILTIN_METRICS[name], target, predictions, units)
    assert leave_out(BUILTIN_METRICS[name], target, predictions, units) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_ranking_ignores_the_scale_of_each_fold(simulate, score, name):
    target, predictions = simulate(90)
    [units] = units_of(predictions)
    before = leave_out(BUILTIN_METRICS[name], target, predictions, units)
    predictions.responses["decision"] *= 10.0 ** predictions.fold[:, None]
    assert leave_out(BUILTIN_METRICS[name], target, predictions, units) == pytest.approx(before)
    assert before[0] == pytest.approx(score(BUILTIN_METRICS[name], target, predictions).fold_scores.mean())


@pytest.mark.parametrize("skill", [0.5, 4])
@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_coarsened_scores_barely_change_the_spread(simulate, monkeypatch, name, skill):
    target, predictions = simulate(10_000, n_folds=1, skill=skill)
    predictions.responses["decision"] += np.random.default_rng(0).uniform(0, 0.1, (10_000, 2))
    [units] = units_of(predictions)
    coarse = leave_out(BUILTIN_METRICS[name], target, predictions, units)
    monkeypatch.setattr(ranking, "MAX_CUTS", 10_000)
    assert coarse.std() == pytest.approx(leave_out(BUILTIN_METRICS[name], target, predictions, units).std(), rel=0.05)


def test_r2_keeps_its_digits_far_from_zero(simulate):
    target, predictions = simulate(50, 0)
    [units] = units_of(predictions)
    before = leave_out(BUILTIN_METRICS["r2"], target, predictions, units)
    predictions.y[:] += 1e9
    predictions.responses["prediction"] += 1e9
    assert leave_out(BUILTIN_METRICS["r2"], target, predictions, units) == pytest.approx(before, abs=1e-6)
