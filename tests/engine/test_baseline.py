import numpy as np
import pytest

from cvtrack.data.dataset import make_dataset
from cvtrack.data.tasks.multiclass import Guesser
from cvtrack.engine.search.baseline import best_baseline
from cvtrack.metrics.builtin import BUILTIN_METRICS


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("scoring", "guesses"), [("accuracy", False), ("balanced_accuracy", False), ("f1_macro", True)]
)
def test_among_many_classes_the_metric_alone_decides_whether_to_guess(scoring, guesses, seed):
    y = np.append(np.arange(150).repeat(5), np.random.default_rng(seed).integers(150, size=100))
    data = make_dataset(np.zeros((len(y), 1)), y, "classification")
    baseline = best_baseline(BUILTIN_METRICS[scoring], data, np.arange(len(y)))
    assert isinstance(baseline, Guesser) == guesses
