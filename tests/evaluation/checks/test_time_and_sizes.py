import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from tests.support.running import EXAMPLES

DAYS = pd.date_range("2024-01-01", periods=600)


@pytest.mark.parametrize("dates", [DAYS, DAYS[::-1], DAYS.astype(str), DAYS.date, DAYS.tz_localize("UTC")])
def test_a_table_sorted_by_a_date(found, plain, dates):
    X, y = plain
    assert found(X.assign(when=dates), y)["time_order"].startswith("'when'")


def test_shuffled_days_warn_until_they_are_the_time(found):
    X = pd.read_csv(EXAMPLES / "data" / "airport_days.csv").sample(frac=1, random_state=0)
    y = X.pop("delay")
    assert "'date'" in found(X, y)["time_order"]
    assert found(X, y, time=X["date"]) == {}


def test_a_date_that_orders_nothing_is_an_ordinary_feature(found, plain, rng):
    X, y = plain
    assert found(X.assign(joined=rng.permutation(DAYS), birth_date=DAYS), y) == {}


def test_a_number_named_like_a_time_must_be_sorted_and_matter(found, plain):
    X, y = plain
    year = 2000 + np.arange(600) // 30
    assert found(X.assign(year=year), y) == {}
    assert "'year'" in found(X.assign(year=year), y + year / 3)["time_order"]


def test_an_index_of_dates(found, plain):
    X, y = plain
    assert "time=X.index" in found(X.set_axis(DAYS), y.to_numpy())["time_order"]


def test_a_series_without_dates_differs_from_a_sorted_table(found, plain, rng):
    X, walk = plain[0], rng.normal(size=600).cumsum()
    assert "time_order" in found(X, walk)
    assert found(X, walk, outer=TimeSeriesSplit()) == {}
    assert found(X, np.sort(walk)) == {}


def test_few_rows(found, plain):
    X, y = plain
    assert found(X[:99], y[:99])["few_rows"].startswith("Only 99 rows")
    assert found(X[:100], y[:100]) == {}


def test_few_groups(found, plain):
    assert found(*plain, groups=np.arange(600) % 9)["few_groups"].startswith("Only 9 groups")
    assert found(*plain, groups=np.arange(600) % 10) == {}


def test_few_positives_in_rows_or_in_groups(found, plain):
    X, rows = plain[0], np.arange(600)
    assert "only 19 of the 600" in found(X, rows < 19)["few_positives"]
    assert found(X, rows < 20) == {}
    assert "only 4 of the tested groups" in found(X, rows < 80, groups=rows // 20, outer=3)["few_positives"]
