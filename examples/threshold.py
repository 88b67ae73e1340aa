"""A decision threshold for unequal error costs, tuned inside each fold with each patient's visits kept together."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvtrack


def cost(y_true, y_pred, pos_label):
    """For each visit. Missing a death costs five times as much as a false alarm."""
    actual, alarm = np.asarray(y_true) == pos_label, y_pred == pos_label
    return np.mean(5 * (actual & ~alarm) + (alarm & ~actual))


visits = pd.read_csv(Path(__file__).parent / "data" / "liver_visits.csv")
scorer = make_scorer(cost, greater_is_better=False, pos_label="yes")
risk = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())

result = cvtrack.run(
    {"even": risk, "tuned": TunedThresholdClassifierCV(risk, scoring=scorer)},
    visits[["age", "bili", "albumin", "protime", "edema", "stage"]],
    visits["died"],
    groups=visits["patient"],
    positive="yes",
    scoring=[scorer, "recall", "precision"],
)

print(result)
print(result.folds.loc[result.folds["model"] == "tuned", ["fold", "threshold", "score"]].to_string(index=False))
print(f"The final model raises the alarm from a risk of {result.model.best_threshold_:.2f}.")
