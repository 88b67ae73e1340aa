"""Nested cross-validation of your own pipeline, from Python."""

from optuna.distributions import FloatDistribution
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import cvtrack

data = load_breast_cancer(as_frame=True)
X, y = data.data, data.target.map(dict(enumerate(data.target_names))).rename("diagnosis")

result = cvtrack.run(
    Pipeline([("scale", StandardScaler()), ("model", LogisticRegression(max_iter=1000))]),
    X,
    y,
    space={"model__C": FloatDistribution(1e-3, 1e2, log=True), "model__class_weight": [None, "balanced"]},
    scoring=["roc_auc", "recall"],
    trials=30,
)

print(result)
print(cvtrack.load(result.run_id).model.predict(X.head(3)))
