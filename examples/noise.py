"""Tuning finds a good-looking score in pure noise, and nested cross-validation does not.

After Varma and Simon (2006, BMC Bioinformatics 7:91). The labels have nothing to do with the features, so every
model's true accuracy is 0.5. Run `python examples/noise.py`; each data set becomes a run in the experiment "noise".
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from optuna.distributions import FloatDistribution
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

import cvtrack

# Features are screened inside each fit, so nothing leaks. The flattery comes from keeping the best of many trials.
MODEL = Pipeline([("screen", SelectKBest()), ("svm", SVC())])
SPACE = {
    "screen__k": [1, 3, 10, 30],
    "svm__C": FloatDistribution(0.1, 1000, log=True),
    "svm__gamma": FloatDistribution(0.001, 10, log=True),
}


def scores(seed: int, **options: Any) -> dict[str, float]:
    X, y = np.random.default_rng(seed).normal(size=(40, 1000)), np.arange(40) % 2
    result = cvtrack.run(MODEL, X, y, space=SPACE, scoring="accuracy", seed=seed, experiment="noise", **options)
    # Fold 0 is the search on all rows. Its best score is what GridSearchCV would call `best_score_`.
    tuned = result.trials.query("fold == 0 and state == 'COMPLETE'")["score"].max()
    return {"tuned": tuned, "nested": result.score, "low": result.interval[0], "high": result.interval[1]}


def main(data_sets: int, **options: Any) -> pd.DataFrame:
    table = pd.DataFrame([scores(seed, **options) for seed in range(data_sets)])
    print(table.round(3).to_string(), end="\n\n")
    for name in ("tuned", "nested"):
        each = table[name]
        print(f"{name} accuracy: mean {each.mean():.3f} (SE {each.sem():.3f}), 0.65 or more on {(each > 0.649).sum()}")
    held = ((table["low"] <= 0.5) & (table["high"] >= 0.5)).sum()
    print(f"The nested interval holds the true 0.5 on {held} of {data_sets} data sets.")
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=20)
    # Each search is over in a second or two, which is less than it takes to start workers.
    main(parser.parse_args().data_sets, n_jobs=0, track="outer")
