"""`cvtrack.compare`: paired differences between models or evaluations, from stored predictions."""

from dataclasses import asdict, dataclass, replace
from itertools import combinations
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cvtrack.api.load import load
from cvtrack.api.public import public_function
from cvtrack.api.result import Result
from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import (
    format_interval,
    format_number,
    format_table,
    percent,
    printable,
    to_json_value,
)
from cvtrack.data.splits.plan import RowSet
from cvtrack.evaluation.record import Record
from cvtrack.exceptions import InputError
from cvtrack.metrics.differences import Difference, differences
from cvtrack.metrics.intervals import estimate
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.scored import ScoredModel
from cvtrack.metrics.scoring import check_suits, resolve_metrics

MAX_COMPARED = 30

_PAIRED_ARRAYS = {"y": "target", "group": "groups", "time": "time", "weight": "sample_weight"}
"""What two evaluations' predictions must share, and the option behind each."""


@dataclass(frozen=True)
class ComparedModel:
    """One side of a comparison, with its own estimate and confidence interval."""

    name: str
    """What the differences call it."""
    run_id: str
    model: str
    estimate: float
    low: float
    high: float
    method: str


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns."""

    metric: str
    smaller_is_better: bool
    estimates: tuple[ComparedModel, ...]
    differences: tuple[Difference, ...]
    level: float = 0.95
    """The confidence level of the intervals, which is the first run's."""

    @property
    def table(self) -> pd.DataFrame:
        """A row for each pair. `value` is the first minus the second."""
        return pd.DataFrame(self.differences)

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints. A number that does not exist is None."""
        with_verdicts = [asdict(pair) | {"verdict": str(pair)} for pair in self.differences]
        return to_json_value(asdict(self) | {"differences": with_verdicts})

    def __repr__(self) -> str:
        heading = f"{self.metric} (smaller is better)" if self.smaller_is_better else self.metric
        rows = [
            [
                side.name,
                format_number(side.estimate),
                format_interval(side.low, side.high, side.estimate),
            ]
            for side in self.estimates
        ]
        notes = []
        if methods := dict.fromkeys(pair.method for pair in self.differences if isfinite(pair.low)):
            notes.append(f"Approximate {percent(self.level)} intervals: {'; '.join(methods)}.")
        if any(pair.better is None and pair.low < pair.high for pair in self.differences):
            notes.append(
                "No difference shown does not mean equal: the gap may be anywhere in its interval."
            )
        paragraphs = [
            format_table(["", heading, "interval"], rows),
            "\n".join(map(str, self.differences)),
            "\n".join(notes),
        ]
        return printable("\n\n".join(paragraphs).rstrip())


class _Side(NamedTuple):
    result: Result
    model: str


_Pairs = list[tuple[str, str]]


@public_function
def compare(
    *runs: str | Result, metric: str | None = None, tracking_uri: str | None = None
) -> Comparison:
    """Compare the models of one evaluation, or several evaluations. Nothing is fitted.

    Args:
        *runs: Run ids or results. They need the same rows and outer splits, but not the same
            feature columns.
        metric: By default, the first run's first metric. Any other will do if the stored
            predictions give it.
        tracking_uri: The MLflow store that the run ids are in.

    Returns:
        Each side's estimate, and the difference within each pair with its confidence interval.

    Raises:
        InputError: If the runs were not tested on the same rows, or cannot give the metric.
        TrackingError: If MLflow cannot be read.

    Examples:
        >>> import cvtrack
        >>> from sklearn.datasets import load_wine
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from sklearn.svm import SVC
        >>> X, y = load_wine(return_X_y=True)
        >>> result = cvtrack.run({"bayes": GaussianNB(), "svm": SVC()}, X, y)
        >>> cvtrack.compare(result).differences[-1].better
        'bayes'
    """
    if not 1 <= len(runs) <= MAX_COMPARED:
        raise InputError(
            f"Give from 1 to {MAX_COMPARED} run ids or results to compare, not {len(runs)}."
        )
    results = [_as_result(run, tracking_uri) for run in runs]
    first, task = results[0], results[0].record.info.task
    chosen = _find_metric(first.record, metric or first.metric)
    check_suits(chosen, task)
    for other in results[1:]:
        _check_paired(first, other, chosen)

    sides, pairs = _across_runs(results) if len(results) > 1 else _within_run(first, chosen)
    procedures = [result.record.info.procedure for result in results]
    is_same_method = len({procedure.interval for procedure in procedures}) == 1
    method = procedures[0].interval if is_same_method else "jackknife"
    level = procedures[0].level
    if len(results) == 1 and chosen.name == first.metric:
        return _as_stored(first, sides)

    scored = {name: _scored(side, chosen) for name, side in sides.items()}
    if not all(each.jackknife for each in scored.values()):
        method = "corrected_t"
    estimates = []
    for name, side in sides.items():
        found = estimate(scored[name], method, level)
        estimates.append(
            ComparedModel(
                name,
                side.result.run_id,
                side.model,
                found.value,
                found.low,
                found.high,
                found.method,
            )
        )
    found_differences = tuple(differences(scored, pairs, method, level))
    return Comparison(chosen.name, chosen.loss, tuple(estimates), found_differences, level)


def _as_stored(result: Result, sides: dict[str, _Side]) -> Comparison:
    info, metric = result.record.info, result.record.metrics[0]
    estimates = tuple(
        ComparedModel(
            row.model, result.run_id, row.model, row.estimate, row.low, row.high, row.method
        )
        for row in map(result.record.summary_of, sides)
    )
    return Comparison(metric.name, metric.loss, estimates, info.differences, info.procedure.level)


def _as_result(run: str | Result, tracking_uri: str | None) -> Result:
    if isinstance(run, Result):
        return run
    result = load(run, tracking_uri=tracking_uri)
    if result.run_id != run.strip():
        # Two models' runs would both stand for their evaluation, and seem not to differ.
        raise InputError(
            f"The run {run} is a part of an evaluation. Give that evaluation's id: {result.run_id}"
        )
    return result


def _find_metric(record: Record, name: str) -> Metric:
    stored = {metric.name: metric for metric in record.metrics}
    return stored.get(name) or resolve_metrics(name)[0]


def _across_runs(results: list[Result]) -> tuple[dict[str, _Side], _Pairs]:
    sides = {
        f"{result.record.info.name} [{result.run_id[:8]}]": _Side(result, result.record.main_model)
        for result in results
    }
    return sides, list(combinations(sides, 2)) or [(name, name) for name in sides]


def _within_run(result: Result, metric: Metric) -> tuple[dict[str, _Side], _Pairs]:
    sides = {model: _Side(result, model) for model in result.record.scored_models}
    if result.record.info.baseline:
        if metric.name not in result.record.info.losses:
            del sides[BASELINE]  # it is known to give only the run's own metrics
    elif metric.name != result.metric and metric.response == "prediction":
        # The baseline was chosen for the first metric, and may be feeble under this one.
        sides.pop(BASELINE, None)
    stored = result.record.info.differences
    return sides, [(pair.first, pair.second) for pair in stored if pair.second in sides]


def _check_paired(first: Result, second: Result, metric: Metric) -> None:
    """Raise `InputError` unless two evaluations tested the same rows in the same folds."""
    if problem := _pairing_problem(first, second, metric):
        raise InputError(
            f"The runs {first.run_id} and {second.run_id} cannot be compared: {problem}"
        )


def _pairing_problem(first: Result, second: Result, metric: Metric) -> str | None:
    one, two = first.record, second.record
    use_same_rows = (
        "Run both on the same rows in the same order. Only the feature columns may differ."
    )
    if one.info.n_rows != two.info.n_rows:
        return f"their data has {one.info.n_rows:,} and {two.info.n_rows:,} rows. {use_same_rows}"

    _, in_one, in_two = np.intersect1d(one.tested.row, two.tested.row, return_indices=True)
    for array, option in _PAIRED_ARRAYS.items():
        left, right = getattr(one.tested, array), getattr(two.tested, array)
        if (left is None) != (right is None):
            return f"only one of them has `{option}`. Give both the same `{option}`."
        if left is not None and not np.array_equal(left[in_one], right[in_two]):
            return f"their data differs in `{option}`. {use_same_rows}"

    if _outer_splits(one) != _outer_splits(two):
        return (
            f"their outer splits differ ({_describe_splits(one)} against {_describe_splits(two)}). "
            "Run both with the same `outer`, `seed` and `holdout`, or in Python pass "
            f'outer=cvtrack.load("{first.run_id}").splits.'
        )
    if one.info.procedure.score_by != two.info.procedure.score_by:
        return "one scores rows, and the other groups. Give both the same `score_by`."
    if one.info.task.positive != two.info.task.positive and metric.has_positive_class:
        return (
            f"their positive classes are {first.positive!r} and {second.positive!r}. Set the "
            "same `positive`."
        )
    return None


def _outer_splits(record: Record) -> list[tuple[RowSet, RowSet]]:
    return [(fold.train, fold.test) for fold in record.plan.folds]


def _describe_splits(record: Record) -> str:
    plan, seed = record.plan, record.info.procedure.seed
    return f"{len(plan.folds)} folds of {plan.rows.size:,} rows with seed {seed}"


def _scored(side: _Side, metric: Metric) -> ScoredModel:
    """Return a model under a metric that it was scored by, or that its predictions give."""
    result, record = side.result, side.result.record
    if record.info.losses.get(metric.name) == metric.loss:
        return record.scored(side.model, _find_metric(record, metric.name))

    problem = (
        f"The run {result.run_id} was not scored by {metric.name}, and its stored predictions do "
        "not give it"
    )
    remedy = (
        f"Choose another metric, such as {result.metric}, or run it again with {metric.name} in "
        "`scoring`."
    )
    scored = record.scored(side.model, metric)
    if not metric.function or metric.response not in scored.predictions.responses:
        raise InputError(f"{problem}. {remedy}")
    try:
        return replace(scored, stored_fold_scores=scored.fold_scores)
    except ValueError as error:
        raise InputError(f"{problem}: {error} {remedy}") from None
