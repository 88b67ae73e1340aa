import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.differences import differences
from cvtrack.metrics.intervals import estimate
from cvtrack.metrics.metric import Metric
from tests.support.tasks import class_counts


@pytest.fixture
def rivals(simulate, score):
    def rivals(name, n=300, seed=0, **skills):
        metric = BUILTIN_METRICS[name]
        n_classes = class_counts(metric)[0]
        made = [simulate(n, n_classes, 5, seed=seed, skill=skill, model=at) for at, skill in enumerate(skills.values())]
        return metric, made[0][0], {model: score(metric, *each) for model, each in zip(skills, made, strict=True)}

    return rivals


@pytest.mark.parametrize("method", ["jackknife", "corrected_t"])
@pytest.mark.parametrize("name", ["accuracy", "roc_auc", "log_loss", "r2", "root_mean_squared_error"])
def test_the_better_model_wins_in_either_order(rivals, name, method):
    scored = rivals(name, 900, good=3, poor=0.7)[2]
    there, back = differences(scored, [("good", "poor"), ("poor", "good")], method)
    good, poor = (estimate(each, method).value for each in scored.values())
    assert there.value == pytest.approx(good - poor)
    assert (back.value, back.low, back.high) == pytest.approx((-there.value, -there.high, -there.low))
    assert there.better == back.better == "good"
    assert str(back).startswith(f"good beats poor: {name} of poor minus good is")
    assert json.loads(json.dumps(asdict(there), allow_nan=False))["better"] == "good"


@pytest.mark.parametrize("name", ["accuracy", "average_precision", "log_loss", "r2", "median_absolute_error"])
def test_a_model_against_itself_shows_no_difference(rivals, name):
    [found] = differences(rivals(name, a=1)[2], [("a", "a")])
    assert (found.value, found.better) == (0, None)
    assert found.low <= 0 <= found.high
    assert str(found).startswith("No difference shown")


def test_pairing_sees_a_gap_that_overlapping_intervals_hide(rivals, score):
    metric, target, scored = rivals("mean_absolute_error", a=1)
    tested = scored["a"].predictions
    worse = tested.y + 1.02 * (tested.responses["prediction"] - tested.y)
    scored["b"] = score(metric, target, replace(tested, responses={"prediction": worse}))
    assert estimate(scored["a"]).high > estimate(scored["b"]).value
    assert differences(scored, [("a", "b")])[0].better == "a"


@pytest.mark.filterwarnings("ignore:Precision is ill-defined")
@pytest.mark.parametrize("name", ["recall", "f1", "matthews_corrcoef", "balanced_accuracy"])
def test_a_good_model_beats_one_that_never_predicts_the_positive_class(rivals, score, name):
    metric, target, scored = rivals(name, good=2)
    tested = scored["good"].predictions
    scored["baseline"] = score(metric, target, replace(tested, responses={"prediction": 0 * tested.y}))
    assert differences(scored, [("good", "baseline")])[0].better == "good"


def test_more_comparisons_widen_each_interval(rivals):
    made = rivals("accuracy", a=1, b=1, c=1)[2]
    [alone] = differences(made, [("a", "b")])
    among = differences(made, [("a", "b"), ("a", "c"), ("b", "c")])[0]
    assert among.low < alone.low < alone.high < among.high
    assert among.method == "paired jackknife over rows, corrected for 3 comparisons"


def test_equally_good_models_rarely_get_a_winner(rivals):
    found = [differences(rivals("mean_squared_error", 60, seed, a=1, b=1)[2], [("a", "b")])[0] for seed in range(100)]
    assert sum(each.better is not None for each in found) <= 5


def test_without_an_interval_there_is_no_verdict(simulate, score):
    (target, good), (_, poor) = (simulate(n_folds=1, skill=skill) for skill in (9, 0))
    scored = {
        "good": score(BUILTIN_METRICS["accuracy"], target, good),
        "poor": score(BUILTIN_METRICS["accuracy"], target, poor),
    }
    [found] = differences(
        {name: replace(each, metric=Metric("profit")) for name, each in scored.items()}, [("good", "poor")]
    )
    assert found.better is None
    assert np.isnan(found.low)
    assert str(found).startswith("No verdict on good and poor")
