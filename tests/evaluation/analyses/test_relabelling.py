import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvtrack.data.dataset import make_dataset
from cvtrack.evaluation.analyses.relabelling import choose_scheme, draw_donors
from cvtrack.exceptions import InputError

seeds = st.integers(0, 1000)


def data_of(y, **roles):
    return make_dataset(np.zeros((len(y), 1)), y, "regression", **roles)


def uneven_groups(random):
    return random.permutation(np.repeat(np.arange(20), random.randint(1, 9, 20)))


@given(seeds, st.booleans())
def test_groups_with_one_label_each_swap_them(seed, timed):
    random = np.random.RandomState(seed)
    groups = uneven_groups(random)
    data = data_of(groups * 10.0, groups=groups, time=random.rand(len(groups)) if timed else None)
    after = pd.Series(data.codes[draw_donors(data, "between_groups", random)]).groupby(groups)
    assert (after.nunique() == 1).all()
    assert sorted(after.first()) == list(range(0, 200, 10))


@given(seeds)
def test_groups_with_varying_labels_swap_whole_runs_of_them(seed):
    random = np.random.RandomState(seed)
    groups = uneven_groups(random)
    source = draw_donors(data_of(random.rand(len(groups)), groups=groups), "between_groups", random)
    assert sorted(source) == list(range(len(groups)))
    for group in range(20):
        taken = source[groups == group]
        assert len(set(groups[taken])) == 1
        assert (np.diff(taken) < 0).sum() <= (groups[taken[0]] == group)


@given(seeds)
def test_labels_rotate_by_whole_times(seed):
    random = np.random.RandomState(seed)
    day = random.permutation(np.arange(60) // 3)
    source = draw_donors(data_of(random.rand(60), time=day), "rows", random)
    assert sorted(source) == list(range(60))
    assert len(set((day[source] - day) % 20)) == 1


@pytest.mark.parametrize("role", ["groups", "time"])
def test_the_level_holds_where_shuffling_rows_would_break_it(role):
    """A feature and a target that have nothing to do with each other, but are each alike between neighbours."""
    random, alarms = np.random.RandomState(0), np.zeros(2)
    for _ in range(100):
        if role == "groups":
            x, y = np.repeat(random.randn(2, 15), 8, axis=1)
        else:
            x, y = (np.convolve(random.randn(131), np.ones(12), "valid") for _ in range(2))
        data = data_of(y, **{role: np.arange(120) // (8 if role == "groups" else 1)})
        for at, draw in enumerate(
            [lambda data=data: draw_donors(data, choose_scheme(data, "auto"), random), lambda: random.permutation(120)]
        ):
            alarms[at] += abs(np.corrcoef(x, y)[0, 1]) > max(abs(np.corrcoef(x, y[draw()])[0, 1]) for _ in range(9))
    ours, naive = alarms / 100
    assert ours <= 0.17  # a level of 0.1, and room for 100 draws
    assert naive > 0.4


@given(seeds, st.booleans())
def test_labels_that_vary_within_groups_move_within_them(seed, timed):
    random = np.random.RandomState(seed)
    groups = uneven_groups(random)
    data = data_of(random.rand(len(groups)), groups=groups, time=random.rand(len(groups)) if timed else None)
    source = draw_donors(data, choose_scheme(data, "auto"), random)
    assert sorted(source) == list(range(len(groups)))
    assert (groups[source] == groups).all()


def test_whole_groups_swap_where_only_a_few_have_two_labels():
    groups = np.arange(200) // 10
    assert choose_scheme(data_of((groups % 2) + (np.arange(200) == 0), groups=groups), "auto") == "between_groups"


@pytest.mark.parametrize(
    ("y", "groups", "scheme", "words"),
    [
        (np.arange(40) % 2, np.arange(40) // 4, "between_groups", "few labels would move.*Use within_groups"),
        (np.arange(40) // 4, np.arange(40) // 4, "within_groups", "few labels would move.*Use between_groups"),
        (np.arange(40), None, "within_groups", "needs `groups`"),
    ],
)
def test_a_scheme_that_would_permute_nothing_is_refused(y, groups, scheme, words):
    with pytest.raises(InputError, match=words):
        choose_scheme(data_of(y, groups=groups), scheme)
