import numpy as np
import pandas as pd
import pytest

from cvtrack.data.tables.load import load_table
from cvtrack.exceptions import InputError


@pytest.fixture
def frame():
    """Long enough for its columns to be converted side by side."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(25_000, 6)).round(3), columns=list("abcdef")).assign(y=np.arange(25_000) % 2)


def saved(frame, path, **last_row):
    frame = frame.astype(object)
    frame.loc[len(frame) - 1, list(last_row)] = list(last_row.values())
    frame.to_csv(path / "long.csv", index=False)
    return path / "long.csv"


def test_values_and_notes_keep_the_order_of_the_columns(frame, tmp_path):
    table = load_table(saved(frame, tmp_path, b="-", c="-", f="-"), target="y")
    pd.testing.assert_frame_equal(table.X[:-1], frame.drop(columns="y")[:-1])
    assert [note.split("'")[1] for note in table.notes if "read as missing" in note] == list("bcf")


def test_the_first_bad_column_is_the_one_reported(frame, tmp_path):
    with pytest.raises(InputError, match="Column 'b' holds 'oops' in row 25,001"):
        load_table(saved(frame, tmp_path, b="oops", c="oops"), target="y")
