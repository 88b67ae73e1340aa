import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from cvtrack.config.builtin_models import builtin_model
from cvtrack.config.preprocessing import preprocessing
from cvtrack.data.columns import describe_column, describe_features
from cvtrack.data.dataset import make_dataset

DAYS = pd.Series(pd.date_range("2021-01-01", periods=400))
WORDS = np.random.default_rng(0).integers(40, size=(400, 2))
POSTS = pd.Series([f"word{a} was {'awful' if n % 3 else 'lovely'} word{b}" for n, (a, b) in enumerate(WORDS)])
COLUMNS = {
    "floats": (pd.Series(np.arange(400) / 7), "number"),
    "nullable": (pd.Series(range(400), dtype="Int64"), "number"),
    "booleans": (pd.Series([True, False] * 200, dtype="boolean"), "boolean"),
    "object booleans": (pd.Series([True, False] * 200, dtype=object), "boolean"),
    "cities": (pd.Series(["New York", "Rio de Janeiro"] * 200), "category"),
    "answers": (pd.Series(["I agree with this", "I do not agree"] * 200, dtype="string"), "category"),
    "codes": (pd.Series([f"A{n}" for n in range(400)]), "category"),
    "declared": (pd.Series([1, 2, 3, 4] * 100, dtype="category"), "category"),
    "mixed": (pd.Series([1, "two"] * 200), "category"),
    "dates": (DAYS, "date"),
    "plain dates": (DAYS.dt.date, "date"),
    "zoned": (DAYS.dt.tz_localize("Asia/Tokyo"), "date"),
    "durations": (DAYS - DAYS[0], "duration"),
    "posts": (POSTS, "text"),
}


def dense(values):
    return values.toarray() if sparse.issparse(values) else values


@pytest.mark.parametrize("name", COLUMNS)
def test_column_kinds(name):
    column, kind = COLUMNS[name]
    assert describe_column(column).kind == describe_column(column.mask(column.index == 3)).kind == kind


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=3, unique=True),
    st.sampled_from(["sparse", "dense", "trees"]),
    st.sampled_from([0, 1, 30]),
)
def test_a_row_gives_the_same_numbers_alone_and_in_company_however_much_is_missing(names, style, missing):
    X = pd.DataFrame({f"{name} {twin}": COLUMNS[name][0] for name in names for twin in "ab"})
    X = X.mask(pd.Series((X.index < missing) | (X.index == 399)), axis=0).copy()
    fitted = preprocessing(X, describe_features(X), style).fit(X[:30])
    together = dense(fitted.transform(X))
    assert style == "trees" or np.isfinite(together).all()
    for row in (0, 29, 398, 399):
        np.testing.assert_allclose(dense(fitted.transform(X.iloc[[row]])), together[[row]], atol=1e-9)


@pytest.mark.parametrize("copies", [1, 2])
def test_a_missing_value_does_not_rename_the_numbered_categories_beside_it(copies):
    X = pd.DataFrame({f"grade {n}": pd.Categorical([1, 1, 2, 2] * 3 + [None]) for n in range(copies)})
    fitted = preprocessing(X, describe_features(X), "trees").fit(X)
    np.testing.assert_array_equal(fitted.transform(X[:4])[:, 0], [0, 0, 1, 1])


@pytest.mark.parametrize("style", ["sparse", "dense", "trees"])
def test_values_outside_the_training_rows_change_nothing(style):
    X = pd.DataFrame({name: column for name, (column, _) in COLUMNS.items()})
    other = pd.concat([X[:200], X[:200]], ignore_index=True)
    assert repr(preprocessing(X, describe_features(X), style).get_params()) == repr(
        preprocessing(other, describe_features(other), style).get_params()
    )


def test_the_unit_of_a_date_does_not_matter():
    X = DAYS.to_frame("day")
    fitted = preprocessing(X, describe_features(X), "dense").fit(X)
    np.testing.assert_array_equal(fitted.transform(X.astype("datetime64[ns]")), fitted.transform(X))


@pytest.mark.parametrize("name", ["linear", "boosting"])
@pytest.mark.parametrize(
    ("column", "y"),
    [
        (DAYS, DAYS.dt.day_of_week >= 5),
        (POSTS, POSTS.str.contains("lovely")),
        (pd.Series([f"shop{n % 25}" for n in range(400)]), pd.Series(np.arange(400) % 25 % 7 < 3)),
    ],
    ids=["weekends", "words", "many categories"],
)
def test_the_signal_in_a_column_reaches_the_model(name, column, y):
    X = column.to_frame("x")
    model, _ = builtin_model(name, make_dataset(X, y, "classification"))
    assert model.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9
