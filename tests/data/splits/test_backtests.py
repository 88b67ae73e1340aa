"""Horizons, single splits and `stratify`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit

from cvtrack.data.splits.plan import Split
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError

DAY = np.random.default_rng(0).permutation(np.arange(600) // 3)
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAY, unit="D")
X = np.random.default_rng(1).normal(size=(600, 2))
TUNED = {"space": {"alpha": [1, 2]}, "sampler": "grid"}


def plan_of(**arguments):
    return prepare(Ridge(), X, X[:, 0], **TUNED | arguments).plan


def days(rows):
    return sorted(set(DAY[rows]))


@settings(max_examples=25)
@given(st.integers(1, 5), st.integers(1, 14), st.integers(1, 20), st.integers(0, 5), st.booleans())
def test_folds_are_counted_back_from_the_latest_time_in_both_loops(n_folds, horizon, step, gap, in_rows):
    spans = {"horizon": horizon, "step": step, "gap": gap, "window": 60}
    outer = {name: 3 * count if in_rows else f"{count} days" for name, count in spans.items()}
    plan = plan_of(time=DATES, outer=outer | {"folds": n_folds})
    for later_folds, split in enumerate(map(Split, reversed(plan.folds))):
        start = 200 - later_folds * step - horizon
        assert days(split.test) == list(range(start, start + horizon))
        assert days(split.train) == list(range(start - gap - 60, start - gap))
        train, test = split.inner[-1]
        assert days(test) == days(split.train)[-horizon:]
        assert days(train)[-1] == days(test)[0] - gap - 1
    assert days(plan.final.train.positions()) == list(range(140, 200))
    assert plan.rows.size == 600


def test_the_final_model_obeys_the_window_of_a_time_series_split():
    assert plan_of(outer=TimeSeriesSplit(3, max_train_size=100)).final.train.positions().tolist() == list(
        range(500, 600)
    )


def test_a_fraction_gives_one_split_that_respects_the_roles():
    [in_time] = map(Split, plan_of(time=DATES, outer={"folds": 0.2, "gap": "5 days"}, inner=0.25).folds)
    assert (days(in_time.test), days(in_time.train)[-1], len(in_time.inner)) == (list(range(160, 200)), 154, 1)
    [grouped] = map(Split, plan_of(groups=DAY, outer=0.25).folds)
    assert (len(grouped.test), len(grouped.train), len(grouped.inner)) == (150, 450, 4)
    [stratified] = prepare(LogisticRegression(), X, DAY < 20, outer="0.3").plan.folds
    assert (DAY[stratified.test.positions()] < 20).sum() == 18


@pytest.mark.parametrize("arguments", [{}, {"inner": 3}, {"outer": 0.2, "inner": 0.25}])
@pytest.mark.parametrize(
    "levels", [DAY % 6, np.where(DAY % 10, "common", None), X[:, 1]], ids=["site", "missing", "age"]
)
def test_stratify_balances_a_second_variable_beside_the_classes(levels, arguments):
    y = DAY < 30
    plan = prepare(LogisticRegression(), X, y, space={"C": [1, 2]}, stratify=levels, **arguments).plan
    is_member = levels > np.quantile(levels, 0.8) if levels.dtype.kind == "f" else levels == levels[0]
    for split in map(Split, plan.folds):
        for test in (split.test, *(test for _, test in split.inner)):
            assert abs(y[test].sum() - y.mean() * len(test)) <= 1.5
            assert abs(is_member[test].sum() - is_member.mean() * len(test)) <= 2.5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"outer": {"horizon": 14}}, "needs `time`"),
        ({"time": DATES, "outer": {"step": "7 days"}}, "needs `horizon`"),
        ({"time": DATES, "outer": {"horizon": "0 days"}}, "is zero"),
        ({"time": DATES, "outer": {"horizon": "7 days", "step": 7}}, "both be durations"),
        ({"time": DATES, "outer": {"horizon": "7 days", "folds": 0.2}}, "beside a fraction"),
        ({"time": DATES, "outer": {"horizon": "30 days", "folds": 8}}, "reach back to the first time"),
        ({"time": DATES, "outer": {"horizon": 2}}, "No whole time"),
        ({"outer": 1.5}, "a fraction between 0 and 1"),
        ({"stratify": DAY, "time": DATES}, "cannot balance folds that follow `time`"),
        ({"stratify": DAY, "outer": KFold()}, "cannot change the `outer` splits"),
        ({"stratify": DAY, "inner": KFold()}, "cannot change the `inner` splits"),
        ({"stratify": DAY[:5]}, "has 5 values"),
    ],
)
def test_what_cannot_be_honoured_is_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        plan_of(**arguments)
