"""Days are calendar days, also where the clocks change."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from cvtrack.data.tables.load import load_table
from cvtrack.evaluation.prepare import prepare

OUTER = {"folds": 24, "gap": "14 days", "window": "30 days"}


def splits(time):
    n_rows = len(time)
    plan = prepare(Ridge(), np.zeros((n_rows, 1)), np.arange(n_rows), time=time, outer=OUTER, holdout=0.17).plan
    return [(fold.train, fold.test) for fold in plan]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"])
@pytest.mark.parametrize("hours", [[0], [9, 10, 23]])
@pytest.mark.parametrize("form", ["zoned", "text", "csv", "parquet"])
def test_a_zone_changes_no_split(zone, hours, form, tmp_path):
    days = pd.date_range("2024-01-01", periods=520)
    local = pd.Series([day + pd.Timedelta(hours=hour) for day in days for hour in hours])
    time = local.dt.tz_localize(zone)
    if form == "text":
        time = time.astype(str)
    elif form != "zoned":
        table, path = pd.DataFrame({"when": time, "x": 1.5, "y": np.arange(len(time)) / 7}), tmp_path / f"t.{form}"
        getattr(table, f"to_{form}")(path, index=False)
        time = load_table(path, target="y", time="when").time
    assert splits(time) == splits(local)
