from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge

from cvtrack.data.dataset import make_dataset
from cvtrack.data.splits.holdout import draw_holdout
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from tests.support.models import C_GRID, labelled, logistic
from tests.support.running import untracked

X, Y = labelled(200)
ROLES = [{}, {"groups": np.arange(200) % 50}, {"time": np.arange(200) // 3}]
seeds, fractions = st.integers(0, 1000), st.sampled_from([0.1, 0.2, 0.35, 0.5])


def data_of(y, task="classification", **roles):
    return make_dataset(np.zeros((len(y), 1)), y, task, **roles)


@pytest.mark.parametrize("roles", ROLES)
def test_the_same_rows_are_sealed_whatever_is_tried(roles):
    def sealed(model, X=X, **more):
        return prepare(model, X, Y, holdout=0.2, **roles, **more).plan.holdout

    first = sealed(LogisticRegression())
    assert abs(first.size - 40) <= 2
    assert sealed(LogisticRegression(), seed=7, outer=3) == first
    assert sealed(LogisticRegression(), X[:, :2], positive=0) == first
    assert sealed(Ridge()) == first  # which makes it another task


def test_the_sealed_rows_are_the_same_in_every_version():
    assert draw_holdout(data_of(np.arange(20) % 2), 0.2)[0].tolist() == [9, 14, 15, 16]


@pytest.mark.parametrize("roles", ROLES)
def test_an_evaluation_does_not_depend_on_the_sealed_features(roles):
    def run(X):
        return untracked(logistic(), X, Y, space=C_GRID, sampler="grid", holdout=0.2, outer=2, inner=2, **roles)

    first, spoilt = run(X), X.copy()
    spoilt[first.record.plan.holdout.positions()] = np.nan
    second = run(spoilt)
    pd.testing.assert_frame_equal(first.predictions, second.predictions)
    np.testing.assert_array_equal(first.model[-1].coef_, second.model[-1].coef_)


@given(seeds, fractions)
def test_each_class_gives_its_share(seed, fraction):
    y = np.random.default_rng(seed).choice(list("abc"), 200, p=[0.7, 0.2, 0.1])
    sealed = draw_holdout(data_of(y), fraction)[0]
    assert abs(len(sealed) - 200 * fraction) <= 0.5
    assert all(abs((y[sealed] == item).sum() - fraction * (y == item).sum()) <= 1 for item in "abc")


@given(seeds, fractions)
def test_groups_are_sealed_whole_and_a_rare_class_gets_its_share(seed, fraction):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(100), random.integers(2, 6, 100)))
    y = (groups < 12) & (random.random(len(groups)) < 0.7)
    sealed = draw_holdout(data_of(y, groups=groups), fraction)[0]
    assert np.isin(groups, groups[sealed]).sum() == len(sealed)
    assert abs(len(sealed) - fraction * len(y)) <= 2.5
    affected = np.isin(groups, groups[y])
    assert abs(affected[sealed].sum() - fraction * affected.sum()) <= 2.5


@given(seeds, st.sampled_from(["groups", "time"]))
def test_the_order_of_the_rows_moves_no_group_or_time(seed, role):
    random = np.random.default_rng(seed)
    values, order = random.integers(0, 30, 200), random.permutation(200)
    sealed = draw_holdout(data_of(Y, **{role: values}), 0.2)[0]
    reordered = draw_holdout(data_of(Y[order], **{role: values[order]}), 0.2)[0]
    assert sorted(order[reordered]) == sealed.tolist()


@pytest.mark.parametrize("y", [Y, X[:, 0]])
def test_sealing_more_opens_no_row(y):
    data = data_of(y, "regression")
    assert set(draw_holdout(data, 0.2)[0]) < set(draw_holdout(data, 0.3)[0])


def test_one_huge_group_does_not_take_over():
    groups = np.maximum(np.arange(200), 149)
    for huge in range(149, 200, 5):
        data = data_of(X[:, 0], "regression", groups=np.where(groups == 149, huge + 0.5, groups))
        assert len(draw_holdout(data, 0.2)[0]) == 40


def test_time_seals_the_nearest_whole_times_and_keeps_the_gap_and_their_groups_out():
    data = data_of(np.arange(10) % 2, time=[1, 2, 3, 4, 4, 4, 4, 4, 5, 5])
    assert [item.tolist() for item in draw_holdout(data, 0.3)] == [[8, 9], []]
    assert draw_holdout(data, 0.3, gap=1)[1].tolist() == [3, 4, 5, 6, 7]
    assert draw_holdout(replace(data, groups=np.arange(10) % 9), 0.3)[1].tolist() == [0]


@pytest.mark.parametrize(
    ("fraction", "roles", "words"),
    [
        *((item, {}, "Give a fraction between 0 and 1") for item in (0, 1, 20, True, float("nan"), "test.csv")),
        (0.001, {}, "seals 0 of 200 rows"),
        (0.999, {}, "leaves no rows to train on"),
        (0.2, {"time": np.zeros(200)}, "leaves no earlier rows to train on"),
        (0.2, {"time": np.arange(200), "groups": np.arange(200) % 4}, "earlier rows of other groups"),
        (0.2, {"time": Y}, "without two different values of the target"),
    ],
)
def test_a_seal_that_cannot_work_is_refused(fraction, roles, words):
    with pytest.raises(InputError, match=words):
        draw_holdout(data_of(Y, **roles), fraction)
