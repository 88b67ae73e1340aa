"""The CPU time that recording an evaluation's provenance takes: `python -m benchmarks.provenance`."""

import os
import time

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvtrack.evaluation.prepare import prepare
from cvtrack.tracking.provenance.collect import collect_provenance


def cpu_seconds() -> float:
    """With that of git, which runs in processes of its own."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def main() -> None:
    model, space = make_pipeline(StandardScaler(), LogisticRegression()), {"logisticregression__C": [0.1, 1, 10]}
    for shape, calls in (((1_000, 10), 20), ((100, 10_000), 3), ((1_000_000, 50), 3)):
        X = pd.DataFrame(np.random.default_rng(0).random(shape))
        evaluation = prepare(model, X, np.arange(len(X)) % 2, space=space)
        start = cpu_seconds()
        for _ in range(calls):
            collect_provenance(evaluation)
        print(f"{shape[0]:,} x {shape[1]:,}: {(cpu_seconds() - start) / calls:.3f} s")


if __name__ == "__main__":
    main()
