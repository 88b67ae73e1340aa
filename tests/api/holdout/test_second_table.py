import numpy as np
import pandas as pd
import pytest

from cvtrack.api.holdout.second_table import holdout_data
from cvtrack.data.tables.load import load_table
from cvtrack.data.tables.options import ReadOptions
from cvtrack.data.tasks.registry import make_task
from cvtrack.exceptions import InputError


def visits(start, stop):
    at = np.arange(start, stop)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(at // 2, "D")
    columns = {
        "patient": at // 4,
        "day": days,
        "size": np.sin(at),
        "ward": np.where(at % 3, "7", "B"),
        "new": at % 2 > 0,
    }
    return pd.DataFrame(columns | {"state": np.where(at % 5, "well", "ill")})


@pytest.fixture
def read(tmp_path):
    def read(training, second, **roles):
        training.to_csv(tmp_path / "training.csv", index=False)
        second.to_csv(tmp_path / "second.csv", index=False)
        first = load_table(tmp_path / "training.csv", target="state", **roles)

        def other(types):
            return load_table(tmp_path / "second.csv", target="state", read=ReadOptions(types=types), **roles)

        return holdout_data(first, other, make_task(first.y, "classification"))

    return read


def test_columns_get_the_training_tables_order_and_types(read):
    second = visits(80, 100).assign(ward="7", size=np.nan, extra=1).iloc[:, ::-1]
    X = read(visits(0, 80), second, groups="patient", time="day").X
    assert list(X) == [name for name in visits(0, 1) if name in X]
    assert "extra" not in X
    assert X["ward"].tolist() == ["7"] * 20
    assert X["size"].dtype == float
    assert X["new"].dtype == bool
    assert X["new"].tolist() == second["new"].tolist()


@pytest.mark.parametrize(
    ("second", "roles", "words"),
    [
        (visits(79, 100), {}, "1 of the second table's 21 rows are in the training table too"),
        (visits(75, 100), {"groups": "patient"}, "2 groups of the second table are in the training table too"),
        (visits(79, 100), {"time": "day"}, "1 rows of the second table are not later"),
        (visits(80, 100).assign(day=range(20)), {"time": "day"}, "dates in one table and numbers in the other"),
        (visits(80, 100).drop(columns="size"), {}, "the training table's columns: .* 'size', which is not a column"),
        (visits(80, 100).replace("ill", "dead"), {}, "the label 'dead'"),
        (visits(80, 100).assign(new="perhaps"), {}, "not all true or false"),
    ],
)
def test_a_table_that_overlaps_or_differs_is_refused(read, second, roles, words):
    with pytest.raises(InputError, match=words):
        read(visits(0, 80), second, **roles)


def test_rows_may_be_alike_as_often_as_the_training_tables_own(read):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(0, 4, (400, 4)), columns=list("abcd")).assign(state=np.arange(400) % 2)
    assert len(read(rows[:300], rows[300:])) == 100
    with pytest.raises(InputError, match="100 of the second table's 100 rows"):
        read(rows[:300], rows[200:300])
