"""Which of 76 genes predict the spread of a breast tumour? It needs scikit-survival.

The data is from Desmedt and others (2007), GEO accession GSE7390, and comes with that package.
"""

import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.datasets import load_breast_cancer
from sksurv.linear_model import CoxPHSurvivalAnalysis

import cvtrack


def log_rank_score(X, y):
    """How far each gene's level in the patient with an event is from that of all still at risk."""
    at_risk = y["t.tdm"] >= y["t.tdm"][y["e.tdm"], None]
    return abs((X[y["e.tdm"]] - at_risk @ X / at_risk.sum(axis=1, keepdims=True)).sum(axis=0))


patients, y = load_breast_cancer()
genes = patients.filter(regex="^X")
steps = [("scale", StandardScaler()), ("screen", SelectKBest(log_rank_score)), ("cox", CoxPHSurvivalAnalysis(alpha=20))]
result = cvtrack.run(
    Pipeline(steps),
    genes,
    y,
    space={"screen__k": [5, 10, 20, 40, 76]},
    sampler="grid",
    select={"one_se": {"screen__k": "low"}},  # the fewest genes that do about as well as the best
    stratify=patients["er"],
    segments={"oestrogen receptor": patients["er"]},
    on_fold=lambda model, *rows: {"largest_coefficient": np.abs(model["cox"].coef_).max()},
)
print(result, result.features.head(10).to_string(), sep="\n\n")
