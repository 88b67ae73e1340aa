"""Forecast the mean departure delay at three airports, two weeks at a time.

It must beat the seasonal naive forecast: the delay on the same weekday, two weeks before.
"""

from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import cvtrack

days = pd.read_csv(Path(__file__).parent / "data" / "airport_days.csv", parse_dates=["date"])
# A forecast 14 days ahead can use only delays that are at least 14 days old.
by_airport = days.groupby("airport")["delay"]
days["two_weeks_ago"] = by_airport.shift(14)
days["recent_mean"] = by_airport.transform(lambda delay: delay.shift(14).rolling(28).mean())
days = days.dropna(subset="recent_mean")

X = days[["airport", "weekday", "flights", "two_weeks_ago", "recent_mean"]]
encode = make_column_transformer((OneHotEncoder(), ["airport", "weekday"]), remainder=StandardScaler())
result = cvtrack.run(
    make_pipeline(encode, Ridge()),
    X,
    days["delay"],
    space={"ridge__alpha": [1, 10, 100, 1000, 10000]},
    sampler="grid",
    scoring="root_mean_squared_error",
    time=days["date"],
    outer={"folds": 10, "horizon": "14 days", "window": "168 days"},
    baseline=days["two_weeks_ago"],
    segments={"airport": days["airport"]},
)
print(result, result.horizon.pivot_table("score", "distance", "model").round(1), sep="\n\n")
