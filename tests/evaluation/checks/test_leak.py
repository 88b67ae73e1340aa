import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, load_wine

LEAKS = {
    "copy": lambda y, rng: y,
    "falling": lambda y, rng: np.exp(-3.0 * y),
    "noisy": lambda y, rng: y + rng.normal(0, 0.05, len(y)),
    "unordered codes": lambda y, rng: rng.permutation(100)[(y.rank(pct=True) * 14).astype(int)],
    "words": lambda y, rng: "w" + (y.rank(pct=True) * 14).astype(int).astype(str),
    "dates": lambda y, rng: pd.to_datetime(y * 1e6, unit="s"),
}


@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize("leak", LEAKS)
def test_any_mapping_from_one_column_is_found(found, plain, rng, leak, classes):
    X, y = plain
    y = pd.qcut(y, classes, labels=False) if classes else y
    assert found(X, y) == {}
    assert found(X.assign(outcome=LEAKS[leak](y, rng)), y)["target_leak"].startswith("'outcome' alone")


def test_a_column_that_is_only_filled_in_for_one_class(found, plain):
    X, y = plain
    assert "'refund'" in found(X.assign(refund=X["c"].where(y > 1)), y > 1)["target_leak"]


def test_a_few_wrong_cells_do_not_hide_a_leak(found, plain):
    X, y = plain
    assert "target_leak" in found(X.assign(flag=(y > 0) ^ (X.index % 100 == 0)), y > 0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: X.to_numpy().tolist()])
def test_columns_without_names_are_given_by_position(found, plain, form):
    X, y = plain
    assert found(form(X.assign(leak=2.0 * (y > 0))), y > 0)["target_leak"].startswith("'column 6'")


def test_a_rare_class_is_not_given_away_by_predicting_its_absence(found, plain):
    X, y = plain
    assert found(X.assign(constant=1, rare=X["c"] > 2), y > y.quantile(0.96)) == {}


def test_unique_texts_in_a_table_sorted_by_its_target_are_no_leak(found, plain):
    X, y = plain
    assert found(X.assign(note=[f"note {row}" for row in X.index]), np.sort(y > 0)) == {}


def test_luck_among_many_columns_is_no_leak(found, rng):
    assert "target_leak" not in found(rng.normal(size=(14, 5_000)), np.arange(14) % 2, outer=2)


def test_what_is_constant_within_declared_groups_is_no_leak(found, rng):
    patient = np.repeat(np.arange(40), 40)
    assert found(rng.normal(size=(40, 5))[patient], patient % 2, groups=patient) == {}


def test_the_last_value_of_a_series_is_a_fair_feature_and_this_one_is_not(found, rng):
    walk = rng.normal(size=1_001).cumsum()
    X, y, time = pd.DataFrame({"yesterday": walk[:-1]}), walk[1:], np.arange(1_000)
    assert found(X, y, time=time) == {}
    assert found(X.assign(today=y * 2), y, time=time)["target_leak"].startswith("'today' alone")


@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes, load_digits, load_iris, load_wine])
def test_easy_public_tables_raise_nothing(found, load):
    assert found(*load(return_X_y=True, as_frame=True)) == {}
