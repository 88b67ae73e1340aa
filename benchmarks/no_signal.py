"""Measure how often pure noise is said to beat the baseline, under every metric and scheme."""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sksurv.linear_model import CoxPHSurvivalAnalysis

from benchmarks.coverage.populations import Sample, Simulated
from benchmarks.coverage.scorers import OF_CLASSES, OF_QUANTITIES
from benchmarks.scratch import scratch
from cvtrack.common.model_names import BASELINE
from cvtrack.data.dataset import make_dataset
from cvtrack.engine.fit.scoring import score_estimator
from cvtrack.engine.search.baseline import best_baseline
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import Evaluation, prepare
from cvtrack.exceptions import InputError
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.differences import differences
from cvtrack.metrics.intervals import estimate
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.scoring import resolve_metrics

FRESH_ROWS = 4_000
# Weighted classes make it flag rows. A strong penalty keeps a model close to its baseline, where verdicts are hardest.
LOGISTIC, RIDGE = LogisticRegression(class_weight="balanced", tol=0.01), Ridge(100)
NOISE = Simulated(signal=0, features=2)
TASKS: dict[str, tuple[Simulated, Any, tuple[Any, ...]]] = {
    "balanced": (replace(NOISE, shares=(0.5, 0.5)), LOGISTIC, OF_CLASSES),
    "rare": (replace(NOISE, shares=(0.88, 0.12)), LOGISTIC, OF_CLASSES),
    "three classes": (replace(NOISE, shares=(0.5, 0.3, 0.2)), LOGISTIC, ()),
    "quantity": (NOISE, RIDGE, OF_QUANTITIES),
    "multilabel": (replace(NOISE, shares=(0.5, 0.5), target="several"), KNeighborsClassifier(3), ()),
    "multi-output": (replace(NOISE, target="several"), RIDGE, ()),
    "survival": (replace(NOISE, target="survival"), CoxPHSurvivalAnalysis(alpha=10, tol=0.01), ()),
}
SCHEMES: dict[str, tuple[int, dict[str, Any], Any]] = {  # the rows, how they depend on each other, and `outer`
    "folds": (200, {}, 5),
    "repeats": (150, {}, {"folds": 3, "repeats": 2}),
    "leave-one-out": (40, {}, "loo"),
    "many small groups": (240, {"group_size": 4}, 5),
    "few groups": (200, {"group_size": 40}, "loo"),
    "time": (360, {"memory": 0.6}, 5),
    "one split": (300, {}, ShuffleSplit(1, test_size=0.33)),
}


def outcomes(task: str, scheme: str, seed: int) -> Iterator[dict[str, Any]]:
    """A row for each metric on one sample. There is none if the audit refuses its splits."""
    try:
        evaluation, fresh = _evaluation(task, scheme, seed)
    except InputError:
        return
    data, n_test = evaluation.data, np.mean([fold.test.size for fold in evaluation.plan.folds])
    # Shuffled, the fresh rows give the chance level of this very model.
    fresh_data = make_dataset(fresh.X, np.random.default_rng(seed).permutation(fresh.y), data.task)
    for first, *others in _by_baseline(task):
        # The baseline is chosen for the first metric. Stored predictions give the other built-in ones more quickly.
        scoring = (first, *(metric for metric in others if metric.scorer))
        with scratch() as (pool, journal), warnings.catch_warnings(action="ignore"):
            computed = compute(replace(evaluation, metrics=scoring), pool, journal)
            record, name = computed.record, computed.record.main_model
            metrics = [*record.metrics, *(metric for metric in others if metric.function)]
            given = [*scoring, *metrics[len(scoring) :]]
            chance_levels, _ = score_estimator(computed.load_model(), given, fresh_data, seed)
        for metric, chance in zip(metrics, chance_levels, strict=True):
            scored = {model: record.scored(model, metric) for model in (name, BASELINE)}
            found, [difference] = estimate(scored[name]), differences(scored, [(name, BASELINE)])
            if found.basis == "total per fold":
                chance *= n_test / len(fresh_data)
            yield {
                "task": task,
                "scheme": scheme,
                "metric": metric.name,
                "beats baseline": float(difference.better == name),
                "holds chance": np.nan if np.isnan(found.low) else float(found.low <= chance <= found.high),
            }


def _evaluation(task: str, scheme: str, seed: int) -> tuple[Evaluation, Sample]:
    (population, model, _), (n_rows, dependence, outer) = TASKS[task], SCHEMES[scheme]
    rng = np.random.default_rng([seed, list(TASKS).index(task), list(SCHEMES).index(scheme)])
    samples = replace(population, **dependence).draw(n_rows, rng, FRESH_ROWS)
    if model is RIDGE:  # some metrics take only positive targets
        samples = tuple(replace(sample, y=sample.y + 8 * samples[1].y.std(axis=0)) for sample in samples)
    sample, fresh = samples
    return prepare(model, sample.X, sample.y, outer=outer, seed=seed, **sample.roles), fresh


@cache
def _by_baseline(task: str) -> list[tuple[Metric, ...]]:
    """Every metric that suits a task and has a verdict, grouped by the baseline that cvtrack chooses for it."""
    # Baselines can tie on one sample and differ on the next, as when the majority class changes.
    samples = [_evaluation(task, "folds", seed)[0].data for seed in range(6)]
    own = resolve_metrics(TASKS[task][2]) if TASKS[task][2] else ()
    groups = defaultdict(list)
    for metric in (*BUILTIN_METRICS.values(), *own):
        if metric.suits(samples[0].task) and metric.ideal is None:
            chosen = [best_baseline(metric, data, np.arange(len(data))) for data in samples]
            groups[repr(chosen), metric.response == "prediction"].append(metric)
    return [tuple(metrics) for metrics in groups.values()]


def cells(table: pd.DataFrame) -> pd.DataFrame:
    """Each cell's shares, and whether either is on the wrong side of 5% by more than Monte Carlo error."""
    by_cell = table.groupby(["task", "scheme", "metric"], sort=False)
    found, n, totals = by_cell.mean(), by_cell.count(), by_cell.sum()
    p_value = 0.05 / len(found)  # with so many cells, some look bad by chance
    found["too often"] = binom.sf(totals["beats baseline"] - 1, n["beats baseline"], 0.05) < p_value
    found["too narrow"] = binom.cdf(totals["holds chance"], n["holds chance"], 0.95) < p_value
    return found.assign(samples=n["beats baseline"])


def _rows(task: str, scheme: str, seed: int) -> list[dict[str, Any]]:
    return list(outcomes(task, scheme, seed))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.no_signal", description=__doc__)
    parser.add_argument("output", type=Path, help="a CSV file for the cells")
    parser.add_argument("--samples", type=int, default=28, help="for each task and scheme")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS, metavar="TASK")
    arguments = parser.parse_args()

    jobs = product(arguments.tasks, SCHEMES, range(arguments.samples))
    by_sample = Parallel(n_jobs=-1, verbose=1)(delayed(_rows)(*job) for job in jobs)
    found = cells(pd.DataFrame([row for rows in by_sample for row in rows]))
    found.to_csv(arguments.output)
    figures = {"beats baseline": ["mean", "max"], "holds chance": ["mean", "min"]}
    for level in ("task", "scheme"):
        print(f"{(100 * found.groupby(level, sort=False).agg(figures)).round(1)}\n")
    print(f"All {len(found)} cells\n{(100 * found.agg(figures)).round(1)}\n")
    print(f"Beyond Monte Carlo error\n{found[found['too often'] | found['too narrow']].to_string()}")


if __name__ == "__main__":
    main()
