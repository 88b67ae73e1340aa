import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as ms
from sklearn.linear_model import Ridge

from cvtrack.common.seeds import derive_seed
from cvtrack.data.splits.plan import RowSet, Split
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from tests.support.models import C_GRID, labelled, logistic, measured

ALPHA = {"alpha": [1, 2]}


@given(st.lists(st.integers(0, 2**31 - 1)))
def test_rows_unpack_as_they_were_given(positions):
    assert RowSet.of(np.array(positions, dtype=int)).positions().tolist() == positions


def test_seeds_are_fixed_by_their_path():
    assert derive_seed(0, "outer", 1) == 1133093020
    assert len({derive_seed(seed, "outer", fold) for seed in range(20) for fold in range(20)}) == 400


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("inner", [2, 3])
def test_seeds_rebuild_the_splits_in_plain_scikit_learn(classes, grouped, inner):
    (X, y), model, space = (labelled(), logistic(), C_GRID) if classes else (measured(), Ridge(), ALPHA)
    groups = np.array([f"p{at * 7 % 23}" for at in range(120)]) if grouped else None
    kind = getattr(ms, "Stratified" * classes + "Group" * grouped + "KFold")
    plan = prepare(model, X, y, space=space, groups=groups, outer={"folds": 3, "repeats": 2}, inner=inner).plan
    assert [fold.repeat for fold in plan.folds] == [1, 1, 1, 2, 2, 2]
    assert len({fold.split_seed for fold in plan.folds}) == 2
    for fold in plan.folds:
        split, at = Split(fold), (fold.number - 1) % 3
        rebuilt = list(kind(3, shuffle=True, random_state=fold.split_seed).split(X, y, groups))
        train, test = rebuilt[at]
        assert (split.train.tolist(), split.test.tolist()) == (train.tolist(), test.tolist())
        if fold.inner_description == "the other outer folds":
            pairs = [(np.setdiff1d(train, other), other) for j, (_, other) in enumerate(rebuilt) if j != at]
        else:
            splitter = kind(inner, shuffle=True, random_state=fold.inner_split_seed)
            pairs = [
                (train[a], train[b]) for a, b in splitter.split(train, y[train], groups[train] if grouped else None)
            ]
        assert (fold.inner_description == "the other outer folds") == (inner == 2)
        assert [[item.tolist() for item in pair] for pair in split.inner] == [
            [item.tolist() for item in pair] for pair in pairs
        ]


def test_an_unseeded_splitter_is_seeded_and_not_changed():
    splitter = ms.KFold(3, shuffle=True)
    first, second = (prepare(Ridge(), *measured(), outer=splitter).plan for _ in range(2))
    assert first == second
    assert splitter.random_state is None
    assert prepare(Ridge(), *measured(), outer=ms.KFold(shuffle=True, random_state=7)).plan.folds[0].split_seed == 7


def test_inner_folds_are_stratified_even_if_the_outer_ones_are_not():
    plan = prepare(logistic(), *labelled(), space=C_GRID, outer=ms.KFold(5, shuffle=True)).plan
    assert plan.folds[0].inner_description.startswith("StratifiedKFold")


def daily():
    rng = np.random.default_rng(0)
    days = rng.permutation(np.repeat(pd.date_range("2023-01-01", periods=700), rng.integers(1, 6, 700)))
    return *measured(len(days)), days


@pytest.mark.parametrize("window", [None, "100 days"])
def test_time_splits_keep_days_whole_and_the_gap_in_both_loops(window):
    X, y, days = daily()
    plan = prepare(
        Ridge(), X, y, space=ALPHA, time=days, outer={"folds": 4, "gap": "2 weeks", "window": window}, inner=2
    ).plan
    for fold in plan:
        split = Split(fold)
        for train, test in [*split.inner, *[tuple(split)] * bool(fold.number)]:
            assert days[test].min() - days[train].max() == np.timedelta64(15, "D")
            assert np.isin(days, days[test]).sum() == len(test)
            assert np.isin(days, days[train]).sum() == len(train)
            assert not window or np.ptp(days[train]) < np.timedelta64(100, "D")


def test_times_are_compared_as_instants_whatever_their_form():
    X, y, days = daily()
    series = pd.Series(days)
    forms = [
        days,
        series.dt.strftime("%Y-%m-%d"),
        series.dt.tz_localize("Asia/Tokyo"),
        series.dt.to_period("D"),
        series.dt.date,
    ]
    assert len({prepare(Ridge(), X, y, time=form).plan for form in forms}) == 1


def test_with_groups_and_time_a_tested_group_is_not_trained_on():
    X, y = measured()
    plan = prepare(Ridge(), X, y, time=np.arange(120), groups=np.arange(120) // 7, outer=2).plan
    assert Split(plan.folds[0]).test.tolist() == list(range(40, 80))
    assert Split(plan.folds[0]).train.tolist() == list(range(35))


RARE = np.isin(np.arange(120) // 4, [0, 1]).astype(int)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outer": [(np.arange(80), np.arange(70, 120))]}, "10 rows are both trained on and tested"),
        ({"outer": [(np.arange(80), np.arange(80, 121))]}, "positions from 0 to 119"),
        ({"outer": iter([])}, "no outer splits"),
        ({"outer": ms.KFold(3), "time": np.arange(120)}, "80 of 80 training rows are not earlier"),
        ({"outer": ms.TimeSeriesSplit(2), "time": np.arange(120) // 7}, "5 of 40 training rows are not earlier"),
        ({"inner": ms.KFold(2), "time": np.arange(120)}, "Inner fold 1 of fold 1.*not earlier"),
        ({"time": np.arange(120) // 4, "groups": np.arange(120) % 4}, "leave `groups` out"),
        (
            {"y": RARE, "groups": np.arange(120) // 4, "outer": 3},
            "Inner fold 1 .*class 1.*8 rows in 2 groups",
        ),
        ({"inner": "loo", "scoring": "roc_auc"}, "roc_auc is undefined"),
        ({"inner": "loo", "scoring": "f1"}, "Inner fold 1.*f1 is undefined"),
        ({"outer": 1}, "at least 2"),
        ({"outer": 500}, "Cannot draw the outer splits of 120 rows"),
        ({"outer": ms.LeavePOut(5)}, "limit is 20,000"),
        ({"outer": {"folds": 3, "repeats": 10**9}}, "limit"),
        ({"outer": ms.GroupKFold()}, "groups"),
        ({"outer": {"gap": 3}}, "needs `time`"),
        ({"outer": {"gap": "3 months"}, "time": np.arange(120)}, "days or weeks"),
        ({"outer": {"gap": "3 days"}, "time": np.arange(120)}, "plain numbers"),
        ({"outer": {"repeats": 2}, "time": np.arange(120)}, "same splits"),
        ({"outer": {"fold": 2}}, "Did you mean 'folds'"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_splits_that_would_mislead_are_refused(arguments, message):
    X, y = labelled()
    with pytest.raises(InputError, match=message):
        prepare(**{"model": logistic(), "X": X, "y": y, "space": C_GRID} | arguments)


def test_columns_whose_index_is_in_another_order_are_refused():
    X, y = measured()
    with pytest.raises(InputError, match="another order"):
        prepare(Ridge(), pd.DataFrame(X), pd.Series(y).sort_values())


def test_a_time_series_split_outside_means_one_inside():
    plan = prepare(Ridge(), *measured(), space=ALPHA, outer=ms.TimeSeriesSplit(3, gap=2)).plan
    assert all(test.min() - train.max() == 3 for fold in plan for train, test in Split(fold).inner)
