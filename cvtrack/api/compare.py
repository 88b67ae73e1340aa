"""Paired comparison of models or evaluations, from their stored predictions."""

from dataclasses import asdict, dataclass, replace
from itertools import combinations
from math import isfinite, nan
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.api.load import fetch
from cvtrack.api.result import Result
from cvtrack.common.host import warning_filters_restored
from cvtrack.common.labels import jsonable
from cvtrack.common.messages import printable
from cvtrack.common.text import number, span, table
from cvtrack.config.names import BASELINE
from cvtrack.evaluation.record import Record
from cvtrack.exceptions import InputError
from cvtrack.metrics.differences import Difference, differences
from cvtrack.metrics.intervals import Method, estimate
from cvtrack.metrics.metric import KNOWN, Metric, check_suits, resolve_metrics
from cvtrack.metrics.predictions import Scored
from cvtrack.metrics.ranking import is_ranking, stretches

MAX_COMPARED = 30


@dataclass(frozen=True)
class Entry:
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
    metric: str
    smaller_is_better: bool
    estimates: tuple[Entry, ...]
    differences: tuple[Difference, ...]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each pair. `value` is first minus second, and `better` is missing where no difference is shown."""
        return pd.DataFrame(self.differences)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. A number that does not exist is None."""
        return jsonable(
            asdict(self)
            | {"differences": [asdict(it) | {"verdict": str(it)} for it in self.differences]}
        )

    def __repr__(self) -> str:
        rows = [
            [it.name, number(it.estimate), span(it.low, it.high, it.estimate)]
            for it in self.estimates
        ]
        heading = self.metric + " (smaller is better)" * self.smaller_is_better
        methods = dict.fromkeys(it.method for it in self.differences if isfinite(it.low))
        notes = [f"Approximate 95% intervals: {'; '.join(methods)}."] * bool(methods)
        if any(it.better is None and it.low < it.high for it in self.differences):
            notes.append(
                "No difference shown does not mean equal: the gap may be anywhere in its interval."
            )
        blocks = [[table(["", heading, "interval"], rows)], map(str, self.differences), notes]
        return printable("\n\n".join(map("\n".join, blocks)).rstrip())


@warning_filters_restored()
def compare(
    *runs: str | Result, metric: str | None = None, tracking_uri: str | None = None
) -> Comparison:
    """Compare the models of one evaluation, or several evaluations with each other. Nothing is fitted.

    Args:
        *runs: Run ids or results. They need the same rows and outer splits, but not the same
            feature columns.
        metric: By default the first run's first metric. Any other will do if the stored predictions
            give it.
        tracking_uri: The MLflow store that the run ids are in.
    """
    if not 1 <= len(runs) <= MAX_COMPARED:
        raise InputError(
            f"Give from 1 to {MAX_COMPARED} run ids or results to compare, not {len(runs)}."
        )
    first, *others = results = [_result(run, tracking_uri) for run in runs]
    target = first.record.about.target
    chosen = _metric(first.record, metric or first.metric)
    check_suits(chosen, target)
    for other in others:
        _check_paired(first, other, chosen)

    if others:
        sides = {
            f"{it.record.about.name} [{it.run_id[:8]}]": (it, it.record.headline) for it in results
        }
        pairs = list(combinations(sides, 2)) or [(name, name) for name in sides]
    else:
        sides = {model: (first, model) for model in first.record.scored_models}
        if chosen.name != first.metric and chosen.response == "prediction":
            sides.pop(
                BASELINE, None
            )  # it was chosen for the first metric, and may be feeble under this one
        pairs = [
            (it.first, it.second) for it in first.record.about.differences if it.second in sides
        ]
    asked = {it.record.about.procedure.interval for it in results}
    method: Method = asked.pop() if len(asked) == 1 else "jackknife"
    scored = {name: _scored(result, model, chosen) for name, (result, model) in sides.items()}
    entries = tuple(
        Entry(
            name,
            result.run_id,
            model,
            *vars(estimate(chosen, target, scored[name], method)).values(),
        )
        for name, (result, model) in sides.items()
    )
    return Comparison(
        chosen.name, chosen.loss, entries, tuple(differences(chosen, target, scored, pairs, method))
    )


def _result(run: str | Result, tracking_uri: str | None) -> Result:
    if isinstance(run, Result):
        return run
    result = fetch(run, tracking_uri)
    if result.run_id != run.strip():
        # Two models' runs would both stand for their evaluation, and seem not to differ.
        raise InputError(
            f"The run {run} is a part of an evaluation. Give that evaluation's id: {result.run_id}"
        )
    return result


def _metric(record: Record, name: str) -> Metric:
    return next((it for it in record.metrics if it.name == name), None) or resolve_metrics(name)[0]


def _check_paired(first: Result, second: Result, metric: Metric) -> None:
    def refuse(what: str, remedy: str) -> InputError:
        return InputError(
            f"The runs {first.run_id} and {second.run_id} cannot be compared: {what}. {remedy}"
        )

    one, two = first.record, second.record
    same_rows = "Run both on the same rows in the same order. Only the feature columns may differ."
    if one.about.n_rows != two.about.n_rows:
        raise refuse(
            f"their data has {one.about.n_rows:,} and {two.about.n_rows:,} rows", same_rows
        )
    tested = [record.predictions[record.about.models[0]] for record in (one, two)]
    _, here, there = np.intersect1d(tested[0].row, tested[1].row, return_indices=True)
    for role, option in {
        "y": "target",
        "group": "groups",
        "time": "time",
        "weight": "sample_weight",
    }.items():
        left, right = (getattr(each, role) for each in tested)
        if (left is None) != (right is None):
            raise refuse(f"only one of them has `{option}`", f"Give both the same `{option}`.")
        if left is not None and not np.array_equal(left[here], right[there]):
            raise refuse(f"their data differs in `{option}`", same_rows)

    if [(it.train, it.test) for it in one.plan.folds] != [
        (it.train, it.test) for it in two.plan.folds
    ]:
        used = " against ".join(
            f"{len(it.plan.folds)} folds of {it.plan.final.train.size:,} rows with seed "
            f"{it.about.procedure.seed}"
            for it in (one, two)
        )
        raise refuse(
            f"their outer splits differ ({used})",
            "Run both with the same `outer`, `seed` and `holdout`, or in Python pass "
            f'outer=cvtrack.load("{first.run_id}").splits.',
        )
    if one.about.target.positive != two.about.target.positive and metric.suits == "binary":
        raise refuse(
            f"their positive classes are {first.positive!r} and {second.positive!r}",
            "Set the same `positive`.",
        )


def _scored(result: Result, model: str, metric: Metric) -> Scored:
    record = result.record
    if metric in record.metrics:
        return record.scored(model, metric)
    scored = record.scored(model, record.metrics[0])
    tested, target = scored.predictions, record.about.target
    if "proba" in tested.responses:
        tested = replace(
            tested, responses={"decision": tested.responses["proba"], **tested.responses}
        )
    lacking = (
        f"The run {result.run_id} was not scored by {metric.name}, and its stored predictions do "
        "not give it"
    )
    remedy = (
        f"Choose another metric, such as {result.metric}, or run it again with {metric.name} in "
        "`scoring`."
    )
    if metric.name not in KNOWN or metric.response not in tested.responses:
        raise InputError(f"{lacking}. {remedy}")

    least = metric.least_values(target)
    folds = [tested.take(fold) for fold in stretches(tested.fold)]
    try:
        scores = [
            metric.value(target, it.y, it.responses, it.weight) if len(set(it.y)) >= least else nan
            for it in folds
        ]
    except ValueError as error:
        raise InputError(f"{lacking}: {error} {remedy}") from None
    if is_ranking(metric) and np.isnan(scores).any():
        raise InputError(
            f"{lacking}, as some test folds lack a class. Choose another metric, such as "
            f"{result.metric}."
        )
    return Scored(tested, np.array(scores), scored.n_train)
