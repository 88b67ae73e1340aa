from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.intervals import estimate
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions
from cvtrack.metrics.scored import ScoredModel
from cvtrack.metrics.spread import spreads
from tests.support.tasks import ONE_TARGET_METRICS, class_counts

CUSTOM = Metric("profit", scorer=lambda estimator, X, y: 0.0)


@pytest.fixture
def interval(score):
    def interval(name, target, predictions, method="jackknife"):
        return estimate(score(BUILTIN_METRICS[name], target, predictions), method)

    return interval


def width(found):
    return found.high - found.low


@pytest.mark.parametrize(
    ("errors", "ends"), [(0, (0.861, 1.0)), (1, (0.826, 0.998)), (2, (0.797, 0.993)), (4, (0.742, 0.979))]
)
def test_near_perfect_accuracy_keeps_a_wide_interval(simulate, interval, errors, ends):
    target, predictions = simulate(50, n_folds=5)
    predictions.responses["prediction"] = np.where(np.arange(50) < errors, 1 - predictions.y, predictions.y)
    found = interval("accuracy", target, predictions)
    assert (found.value, found.method) == (1 - errors / 50, "jackknife over rows")
    assert (found.low, found.high) == pytest.approx(ends, abs=5e-4)


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    name=st.sampled_from([name for name in ONE_TARGET_METRICS if "calibration" not in name]),
    n=st.integers(36, 160),
    n_folds=st.integers(1, 3),
    skill=st.sampled_from([0.2, 1, 30]),
    roles=st.sets(st.sampled_from(["group", "time", "weight"])),
    method=st.sampled_from(["jackknife", "corrected_t"]),
)
def test_an_interval_holds_its_estimate_and_stays_in_range(simulate, score, name, n, n_folds, skill, roles, method):
    metric, rng = BUILTIN_METRICS[name], np.random.default_rng(n)
    columns = {"group": np.arange(n) % 11, "time": np.arange(n) // 3, "weight": rng.uniform(0.5, 3, n)}
    roles = roles - {"weight"} if "ovo" in name else roles
    n_classes = class_counts(metric)[-(n % 2)]
    target, predictions = simulate(n, n_classes, n_folds, n, skill, **{role: columns[role] for role in roles})
    found = estimate(score(metric, target, predictions), method)
    assert metric.bounds[0] <= found.low <= found.value + 1e-12
    assert found.value <= found.high + 1e-12 <= metric.bounds[1] + 1e-12
    assert found.low < found.high


def test_the_estimate_is_pooled_except_for_ranking_metrics(simulate, score, interval):
    target, tested = simulate(n_classes=0)
    assert interval("r2", target, tested).value == pytest.approx(
        BUILTIN_METRICS["r2"].value(target, tested.y, tested.responses)
    )
    target, tested = simulate()
    assert (
        interval("roc_auc", target, tested).value
        == score(BUILTIN_METRICS["roc_auc"], target, tested).fold_scores.mean()
    )


@pytest.mark.parametrize("name", ["mean_absolute_error", "median_absolute_error", "r2"])
def test_copies_of_a_row_in_one_group_add_no_evidence(simulate, interval, name):
    target, original = simulate(90, 0, n_folds=1)
    copies = replace(original.take(np.arange(900) // 10), row=np.arange(900))
    grouped = interval(name, target, replace(copies, group=np.array([f"patient {i // 10}" for i in range(900)])))
    assert grouped.method == "jackknife over groups"
    assert width(grouped) == pytest.approx(width(interval(name, target, original)), rel=0.25)
    assert width(grouped) > 2 * width(interval(name, target, copies))


def test_errors_that_drift_widen_the_interval_in_any_row_order(simulate, interval):
    target, predictions = simulate(900, 0)
    day = np.random.default_rng(0).permutation(900) // 3
    predictions.responses["prediction"] = predictions.y + 2 + np.sin(day / 20)
    dates = (pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(day, unit="D")).to_numpy()
    timed = interval("mean_absolute_error", target, replace(predictions, time=dates))
    assert timed.method == "jackknife over periods"
    assert width(timed) > 4 * width(interval("mean_absolute_error", target, predictions))


@pytest.mark.parametrize(("cause", "units"), [("group", "groups"), ("time", "periods")])
def test_with_groups_and_time_the_stronger_tie_decides(simulate, interval, cause, units):
    roles = {"group": np.arange(600) % 20, "time": np.arange(600) // 20}
    target, predictions = simulate(600, 0, **roles)
    predictions.responses["prediction"] = predictions.y + roles[cause]
    assert interval("mean_absolute_error", target, predictions).method == f"jackknife over {units}"


def test_folds_whose_choices_differ_widen_the_interval(simulate, score):
    target, tested = simulate(500, 0, n_folds=5)
    tested.responses["prediction"] += tested.fold == 2
    alike = score(BUILTIN_METRICS["mean_absolute_error"], target, tested)
    assert width(estimate(replace(alike, choices_differ=True))) > 3 * width(estimate(alike))


@pytest.mark.parametrize(("gap", "is_widened"), [(0.05, False), (1, True)])
def test_stable_fits_are_widened_only_if_their_folds_clearly_disagree(simulate, score, gap, is_widened):
    target, tested = simulate(500, 0, n_folds=5)
    tested.responses["prediction"] += gap * (tested.fold == 2)
    scored = score(BUILTIN_METRICS["mean_absolute_error"], target, tested)
    stable = replace(scored, reduced=tested, n_reduced=np.full(5, 300), choices_differ=True)
    assert (spreads(stable)[0].factor > 1) == is_widened


def test_the_factor_runs_from_one_for_a_stable_model_to_two_for_an_unstable_one(simulate, score):
    (target, tested), (_, unrelated) = (simulate(400, 0, n_folds=5, model=model) for model in (0, 1))
    unknown = score(BUILTIN_METRICS["mean_absolute_error"], target, tested)
    stable, unstable = (replace(unknown, reduced=each, n_reduced=np.full(5, 240)) for each in (tested, unrelated))
    assert [spreads(each)[0].factor for each in (stable, unstable, unknown)] == [1, 2, 2]


def test_worse_reduced_fits_extend_only_the_favourable_end(simulate, score):
    target, tested = simulate(400, 0, n_folds=5)
    errors = abs(tested.responses["prediction"] - tested.y)
    scored = replace(score(BUILTIN_METRICS["mean_absolute_error"], target, tested), n_reduced=np.full(5, 240))
    same, worse = (
        estimate(replace(scored, reduced=replace(tested, responses={"prediction": tested.y + errors + gap})))
        for gap in (0, 0.1)
    )
    assert (worse.low, worse.high) == pytest.approx((same.low - 0.06, same.high))


def test_the_interval_of_rmse_is_the_root_of_that_of_mse(simulate, interval):
    root, square = (interval(f"{prefix}mean_squared_error", *simulate(80, 0)) for prefix in ("root_", ""))
    assert (root.low**2, root.high**2) == pytest.approx((square.low, square.high))


def test_repeats_do_not_narrow_the_interval(simulate, interval):
    target, once = simulate()
    twice = Predictions.concat([once, replace(once, fold=once.fold + 3, repeat=once.repeat + 1)])
    assert interval("f1", target, twice) == interval("f1", target, once)


def test_weights_count_by_their_proportions(simulate, interval):
    target, predictions = simulate(200, skill=30)
    heavy = np.where(np.arange(200) < 20, 20.0, 1.0)
    plain, even, uneven = (
        interval("accuracy", target, replace(predictions, weight=w)) for w in (None, heavy * 0 + 7, heavy)
    )
    assert even.low == pytest.approx(plain.low)
    assert uneven.low < plain.low - 0.05


def test_one_right_alarm_does_not_prove_precision(simulate, interval):
    target, predictions = simulate(500, n_folds=1)
    predictions.responses["prediction"] = (np.arange(500) == predictions.y.argmax()).astype(int)
    found = interval("precision", target, predictions)
    assert found.value == 1
    assert found.low < 0.25


@pytest.mark.parametrize("method", ["jackknife", "corrected_t"])
def test_leave_one_out_and_a_single_fold_use_the_pooled_rows(simulate, interval, method):
    each_row, one_fold = (interval("r2", *simulate(40, 0, n_folds), method) for n_folds in (40, 1))
    assert (each_row.value, each_row.method) == (one_fold.value, one_fold.method)
    assert one_fold.value == interval("r2", *simulate(40, 0, 4)).value


def test_accuracy_on_a_single_fold_gets_wilsons_interval(simulate, interval):
    found = interval("accuracy", *simulate(100, n_folds=1))
    wilson = stats.binomtest(round(100 * found.value), 100).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(wilson, abs=0.002)


def test_the_corrected_t_is_nadeau_and_bengios(simulate, score):
    target, predictions = simulate(100, n_folds=5)
    scored = score(BUILTIN_METRICS["log_loss"], target, predictions)
    scores = scored.fold_scores
    expected = stats.t.interval(0.95, 4, scores.mean(), scores.std(ddof=1) * np.sqrt(1 / 5 + 20 / 80))
    for found in (
        estimate(scored, "corrected_t"),
        estimate(replace(scored, metric=CUSTOM)),
    ):
        assert (found.low, found.high) == pytest.approx(expected)
        assert found.method == "corrected t over folds"


def test_overlapping_test_sets_use_the_folds(simulate, interval):
    target, predictions = simulate()
    assert interval("log_loss", target, replace(predictions, row=np.arange(60) % 40)).method == "corrected t over folds"


@pytest.mark.parametrize(("scores", "why"), [([0.5], "one fold"), ([1, 1], "do not vary"), ([1, np.nan], "undefined")])
def test_a_custom_scorer_says_why_it_has_no_interval(simulate, scores, why):
    target, predictions = simulate(n_folds=len(scores))
    found = estimate(
        ScoredModel(CUSTOM, target, predictions, np.array(scores, float), *np.full((2, len(scores)), 30), 60)
    )
    assert np.isnan([found.low, found.high]).all()
    assert why in found.method


def test_one_group_or_no_errors_give_a_value_and_no_interval(simulate, interval):
    alone = interval("accuracy", *simulate(n_folds=1, group=np.zeros(60)))
    target, predictions = simulate(n_classes=0)
    exact = interval("r2", target, replace(predictions, responses={"prediction": predictions.y}))
    assert np.isnan([alone.low, alone.high, exact.low, exact.high]).all()
    assert (alone.value > 0.5, exact.value) == (True, 1)
    assert "too few groups" in alone.method
    assert "no tested row has any error" in exact.method
