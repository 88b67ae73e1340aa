import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

from cvtrack.evaluation.checks.run_checks import check_data
from cvtrack.evaluation.prepare import prepare


@pytest.fixture(scope="session")
def found():
    """The findings that need no fit, as {code: message}. A target of floats means regression."""

    def find(X, y, **arguments):
        model = DummyRegressor() if np.asarray(y).dtype.kind == "f" else DummyClassifier()
        return {finding.code: finding.message for finding in check_data(prepare(model, X, y, **arguments))}

    return find


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def plain(rng):
    """Independent rows with a moderate signal: features, and a numeric target."""
    X = pd.DataFrame(rng.normal(size=(600, 6)), columns=list("abcdef"))
    return X, X["a"] + X["b"] + rng.normal(size=600)
