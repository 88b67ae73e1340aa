"""Every splitter of scikit-learn's, and those that people build on their own rows."""

import inspect

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score

from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from tests.support.models import labelled
from tests.support.running import untracked

X, Y = labelled(48)
SITE = np.arange(48) % 4
ARGUMENTS = {"n_splits": 2, "n_repeats": 2, "p": 1, "n_groups": 1, "test_fold": SITE}
SPLITTERS = [
    kind
    for name, kind in vars(model_selection).items()
    if isinstance(kind, type) and hasattr(kind, "split") and not name.startswith("Base")
]
TUNED = {"space": {"C": [0.1, 1]}, "sampler": "grid", "scoring": "accuracy"}


class BySite:
    def __init__(self, sites):
        self.sites = sites

    def split(self, X, y=None, groups=None):
        for site in np.unique(self.sites):
            yield np.flatnonzero(self.sites != site), np.flatnonzero(self.sites == site)


@pytest.mark.parametrize("kind", SPLITTERS)
def test_it_works_in_both_loops(kind):
    parameters = inspect.signature(kind).parameters
    arguments = {name: value for name, value in ARGUMENTS.items() if name in parameters}
    if "random_state" in parameters and "shuffle" not in parameters:
        arguments["random_state"] = 0
    splitter, groups = kind(**arguments), np.arange(48) // 6 if "Group" in kind.__name__ else None
    result = untracked(LogisticRegression(), X, Y, outer=splitter, groups=groups, scoring="accuracy")
    np.testing.assert_allclose(
        result.folds["score"], cross_val_score(LogisticRegression(), X, Y, cv=splitter, groups=groups)
    )

    for split in untracked(LogisticRegression(), X, Y, outer=2, inner=splitter, groups=groups, **TUNED).splits:
        assert all(set(train) | set(test) <= set(split.train) for train, test in split.inner)


@pytest.mark.parametrize("kind", [PredefinedSplit, BySite])
def test_a_splitter_built_on_the_rows_keeps_each_rows_value(kind):
    result = untracked(LogisticRegression(), X, Y, outer=kind(SITE), inner=kind(SITE), holdout=0.1, **TUNED)
    assert [len(split.inner) for split in result.splits] == [3] * 4
    for split in result.splits:
        for train, test in [split, *split.inner]:
            assert len(set(SITE[test])) == 1
            assert SITE[test[0]] not in SITE[train]


@pytest.mark.parametrize("kind", [PredefinedSplit, BySite])
@pytest.mark.parametrize("loop", ["outer", "inner"])
@pytest.mark.parametrize("length", [20, 47, 60])
def test_one_of_the_wrong_length_is_refused(kind, loop, length):
    with pytest.raises(InputError, match=f"built on {length} values, but `X` has 48 rows"):
        prepare(LogisticRegression(), X, Y, **{loop: kind(np.arange(length) % 3)}, **TUNED)


def test_bootstrap_splits_are_tuned_with_all_copies_of_a_row_on_one_side():
    samples = np.random.default_rng(0).integers(48, size=(3, 48))
    splits = [(sample, np.setdiff1d(np.arange(48), sample)) for sample in samples]
    result = untracked(LogisticRegression(), X, Y, outer=splits, inner=2, **TUNED)
    for (sample, out_of_bag), split, (_, fold) in zip(splits, result.splits, result.folds.iterrows(), strict=True):
        for train, test in split.inner:
            assert sorted(train) == sorted(sample[~np.isin(sample, test)])
        fitted = LogisticRegression(**fold["params"]).fit(X[sample], Y[sample])
        assert fold["score"] == fitted.score(X[out_of_bag], Y[out_of_bag])
