import numpy as np
import pytest
from cvtrack.engine.search.baseline import Guesser
from cvtrack.evaluation.prepare import prepare
from sklearn.dummy import DummyClassifier


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("scoring", "guesses"), [("accuracy", False), ("balanced_accuracy", False), ("f1_macro", True)]
)
def test_among_many_classes_the_metric_alone_decides_whether_to_guess(scoring, guesses, seed):
    y = np.append(np.arange(150).repeat(5), np.random.default_rng(seed).integers(150, size=100))
    baseline = prepare(DummyClassifier(), np.zeros((len(y), 1)), y, scoring=scoring).baseline
    assert isinstance(baseline.estimator, Guesser) == guesses
