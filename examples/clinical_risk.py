"""Predict death within 180 days in advanced lung cancer, and test on hospitals that the model has not seen."""

from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

import cvtrack

X = pd.read_csv(Path(__file__).parent / "data" / "lung_cancer.csv")
y, site = X.pop("died"), X.pop("site")

encode = make_column_transformer((OrdinalEncoder(), ["sex"]), remainder=SimpleImputer())
result = cvtrack.run(
    make_pipeline(encode, StandardScaler(), LogisticRegression()),
    X,
    y,
    space={"logisticregression__C": [0.01, 0.1, 1]},
    sampler="grid",
    scoring=["log_loss", "roc_auc", "calibration_slope", "calibration_intercept"],
    groups=site,
    outer="loo",
    segments={"sex": X["sex"], "age": pd.cut(X["age"], [0, 59, 69, 99], labels=["under 60", "60 to 69", "70 or over"])},
)
print(result, result.at_threshold([0.25, 0.4]), result.features.to_string(), result.methods, sep="\n\n")
