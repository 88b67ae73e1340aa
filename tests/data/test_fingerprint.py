import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from cvtrack.data.dataset import make_dataset
from cvtrack.data.fingerprint import data_changes, fingerprint, hash_column

N = 12
Y = np.arange(N) % 2


def table():
    return pd.DataFrame(
        {
            "float": np.linspace(0, 1, N),
            "int": np.arange(N),
            "text": [f"t{at}" for at in range(N)],
            "object": pd.Series([f"o{at}" if at % 3 else at for at in range(N)], dtype=object),
            "category": pd.Categorical([f"c{at}" for at in range(N)]),
            "nullable": pd.array([None, *range(N - 1)], dtype="Int64"),
            "date": pd.date_range("2024-01-01", periods=N),
            "zoned": pd.date_range("2024-01-01", periods=N, tz="Europe/Oslo"),
        }
    )


def of(X, y=Y, **roles):
    return fingerprint(make_dataset(X, y, "classification", **roles))


@settings(max_examples=40)
@given(st.sampled_from(list(table())), st.lists(st.integers(0, N - 1), min_size=2, max_size=2, unique=True))
def test_any_changed_cell_names_its_column_alone(name, rows):
    edited = table()
    edited.loc[rows[0], name] = edited.loc[rows[1], name]
    assert data_changes(of(table()), of(edited)) == [f"Column {name!r} has other values."]


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        (lambda X: X.astype({"int": float}), ["Column 'int' had the type int64, and has float64."]),
        (lambda X: X.rename(columns={"int": "n"}), ["Column 'int' is missing.", "Column 'n' is new."]),
        (lambda X: X.iloc[:, ::-1], ["The columns are in another order."]),
        (lambda X: X[["float"]].to_numpy(), ["X was given as table, and is given as array."]),
        (lambda X: X.set_axis(range(5, 5 + N)), []),
    ],
)
def test_types_names_and_order_count_but_the_index_does_not(edit, told):
    assert data_changes(of(table()), of(edit(table()))) == told


def test_rows_and_roles():
    before = of(table(), groups=np.arange(N) // 2)
    assert data_changes(before, of(table()[:-1], Y[:-1])) == ["The data had 12 rows, and has 11."]
    assert data_changes(before, of(table(), 1 - Y)) == ["`groups` is missing.", "The target has other values."]
    assert "rows in another order" in data_changes(of(table()), of(table()[::-1], Y[::-1]))[0]


def test_group_identifiers_cannot_be_guessed_from_the_hash():
    assert of(table(), groups=list("aabbccddeeff")) == of(table(), groups=np.arange(N) // 2 + 7)


@pytest.mark.parametrize(
    "form",
    [np.array, sparse.csr_array, lambda X: X.reshape(N, 2, 2), lambda X: X.tolist(), lambda X: X.astype(str)],
)
def test_every_form_of_X_sees_its_last_value(form):
    X = np.arange(4.0 * N).reshape(N, 4)
    edited = X.copy()
    edited[-1, -1] += 1e-9
    assert of(form(X)) == of(form(X.copy())) != of(form(edited))


def test_how_values_lie_in_memory_does_not_count():
    X = np.random.default_rng(0).normal(size=(60_000, 3))
    X[5] = np.nan
    y, other = np.arange(len(X)) % 2, np.asfortranarray(X)
    other[5] = -np.nan
    assert of(X, y) == of(other, y)
    assert [item[1:] for item in of(X, y)["features"]] == [item[1:] for item in of(pd.DataFrame(X), y)["features"]]
    texts = pd.Series(["a", None, "bc", "d"])
    assert hash_column(texts[1:]) == hash_column(pd.concat([texts[1:2], pd.Series(["bc", "d"])]))


def test_texts_do_not_run_together():
    columns = [["ab", "c"], ["a", "bc"], ["abc", ""], ["abc", None]]
    for dtype in ("str", object):
        assert len({hash_column(pd.Series(column, dtype=dtype)) for column in columns}) == len(columns)
