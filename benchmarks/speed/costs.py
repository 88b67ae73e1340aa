"""cvtrack's own costs: for each fit, at start-up, in memory, and as a job grows.

`python -m benchmarks.speed.costs ROWS TRIALS OUTER SAMPLER` evaluates an estimator that does nothing.
"""

import json
import sys
from statistics import median
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from benchmarks.speed.processes import header, recipe, row, timed


class Nothing(RegressorMixin, BaseEstimator):
    """All its trials tie, so that none is pruned."""

    def __init__(self, knob: float = 0.0) -> None:
        self.knob = knob

    def fit(self, X: Any, y: Any) -> Self:
        self.fitted_ = True
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.zeros(len(X))


def _nothing(rows: int = 1_000, trials: int = 50, outer: object = 5, sampler: str = "tpe") -> tuple[float, int]:
    done = timed("-m", "benchmarks.speed.costs", rows, trials, outer, sampler)
    return done.seconds, json.loads(done.output)["fits_run"]


def overhead() -> None:
    header("Fits", "Whole process", "For each further fit")
    (small, few), (large, many) = _nothing(trials=20), _nothing(trials=200)
    row(few, f"{small:.1f} s", "")
    row(many, f"{large:.1f} s", f"{1000 * (large - small) / (many - few):.2f} ms")


def startup() -> None:
    header("Command", "Median of 7", "Share of `import sklearn.ensemble`")
    commands = [("-c", "import sklearn.ensemble"), ("-m", "cvtrack", "--help"), ("-c", "import cvtrack")]
    seconds = [median(timed(*command).seconds for _ in range(7)) for command in commands]
    for command, took in zip(commands, seconds, strict=True):
        row(f"`{' '.join(command[1:])}`", f"{took:.3f} s", f"{took / seconds[0]:.0%}")


def growth() -> None:
    header("Ten times the", "From", "Whole process", "At ten times", "Ratio")
    for name, small in {"rows": 100_000, "trials": 50, "outer": 10}.items():
        before, after = (_nothing(**{name: size}, sampler="random")[0] for size in (small, 10 * small))
        row(name, f"{small:,}", f"{before:.1f} s", f"{after:.1f} s", f"{after / before:.1f}x")
    header("Leave-one-out on 2,000 rows", "Fits", "Whole process")
    for trials in (0, 5):
        seconds, fits = _nothing(2_000, trials, "loo")
        row(f"{trials} trials" if trials else "no search", f"{fits:,}", f"{seconds:.0f} s")


def memory() -> None:
    header("1,000,000 rows by 50 columns", "Peak PSS", "Whole process")
    for name in ("expert", "cvtrack"):
        done = recipe(name, "million", watch_memory=True, trials=6)
        row(name, f"{done.peak_bytes / 1e9:.1f} GB", f"{done.seconds:.0f} s")


if __name__ == "__main__":
    from dataclasses import asdict

    from optuna.distributions import FloatDistribution

    import cvtrack

    rows, trials, outer, sampler = int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]
    X = np.random.default_rng(0).normal(size=(rows, 5))
    space = {"knob": FloatDistribution(0, 1)} if trials else None
    y = X.sum(axis=1) + np.random.default_rng(1).normal(size=rows)
    result = cvtrack.run(Nothing(), X, y, space=space, trials=trials or 1, outer=outer, sampler=sampler, n_jobs=2)
    print(json.dumps(asdict(result.timing)))
