"""Each private name of scikit-learn's that cvtrack uses still exists, and means what it did."""

import ast
import re
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.callback import ScoringMonitor
from sklearn.compose import make_column_selector
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss, make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.preprocessing import StandardScaler

from cvtrack.adapters import scikit_learn_private as private
from tests.support.models import labelled
from tests.support.running import ROOT


def test_scorer_arguments():
    scorer = make_scorer(log_loss, greater_is_better=False, response_method="predict_proba", labels=[0, 1])
    assert private.scorer_arguments(scorer) == private.ScorerArguments(
        log_loss, False, "predict_proba", {"labels": [0, 1]}
    )
    assert private.scorer_arguments(make_scorer(f1_score)).greater_is_better
    assert private.scorer_arguments(lambda estimator, X, y: 0) is None


@pytest.mark.parametrize(("scoring", "label"), [("balanced_accuracy", 1), (make_scorer(f1_score, pos_label=0), 0)])
def test_threshold_label(scoring, label):
    tuner = TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, cv=2).fit(*labelled())
    assert private.threshold_label(tuner) == label


def test_output_setting():
    assert not private.output_setting(StandardScaler())
    assert private.output_setting(StandardScaler().set_output(transform="pandas")) == {"transform": "pandas"}


def test_metadata_request():
    assert private.metadata_request(StandardScaler()) is None
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
    assert private.metadata_request(scaler).fit.requests == {"sample_weight": True}


def test_callbacks():
    monitor = ScoringMonitor(scoring="accuracy")
    assert not private.callbacks(LogisticRegression())
    assert list(private.callbacks(LogisticRegression().set_callbacks(monitor))) == [monitor]


def test_has_usual_clone():
    assert private.has_usual_clone(StandardScaler())
    assert not private.has_usual_clone(FrozenEstimator(StandardScaler().fit([[0], [1]])))


def test_taking_rows_and_columns():
    table = pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}, index=[2, 1, 0])
    assert private.take_rows(table, np.array([0, 2]))["a"].tolist() == [1, 3]
    assert private.take_columns(table, ["b"]).equals(table[["b"]])


def test_the_names_of_stored_types():
    assert resolve_name(private.COLUMN_SELECTOR) is make_column_selector
    for name in private.FITTED_TYPES:
        assert name.startswith("scipy.") or callable(resolve_name(name))


def test_no_other_package_reaches_for_private_names():
    found = []
    for path in (ROOT / "cvtrack").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute) and re.match("_(?!replace)[a-z]", node.attr):
                is_own = f"def {node.attr}(" in path.read_text() or ast.unparse(node.value) in ("self", "os")
                found += [] if is_own else [path]
            elif isinstance(node, ast.ImportFrom) and re.search(r"[. ]_[a-z]", ast.unparse(node)):
                found.append(path)
    assert {path.parent.name for path in found} == {"adapters"}
