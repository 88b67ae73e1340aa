"""What a fitted model does with each of the user's columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline

from cvtrack.adapters.imbalanced_learn import is_sampler
from cvtrack.adapters.pipelines import estimators_in
from cvtrack.adapters.registry import adapter_for
from cvtrack.adapters.scikit_learn_private import column_positions
from cvtrack.common.types import Estimator
from cvtrack.data.tasks.task import Task

_INDICATOR = "missingindicator_"
_WRAPPED = ("best_estimator_", "regressor_", "estimator_")


class FeatureUse(NamedTuple):
    """One model's use of the input columns, and then of the features that it made of several."""

    derived_names: list[str]
    kind: str
    """`coefficient`, `importance`, or empty if the model has neither."""
    table: np.ndarray
    """For each feature: whether it was kept, its value, and whether that is a norm. Or NaN."""


@dataclass(frozen=True)
class _Column:
    """A column somewhere inside a pipeline."""

    name: str | None
    """None once a step has made columns without naming them."""
    sources: tuple[int, ...]
    """The input columns that it comes from."""
    is_part: bool = False
    """Whether it is one of several that stand for the feature, as a level of a category is."""


_UNNAMED = _Column(None, ())


def feature_use(fitted: Estimator, names: Sequence[str], task: Task) -> FeatureUse:
    """Follow each input column through the steps, to its coefficient or importance in the last."""
    inputs = [_Column(name, (position,)) for position, name in enumerate(names)]
    predictor, columns = _to_predictor(fitted, inputs)
    kind, values = adapter_for(predictor).feature_weights(predictor)
    if values is None or values.shape[1] != len(columns):
        kind, values = "", np.full((1, len(columns)), np.nan)
    elif kind == "coefficient" and task.positive == 0:
        values = -values
    if any(column.name is None for column in columns):
        return FeatureUse([], kind, np.full((len(names), 3), np.nan))

    members = defaultdict(list)
    for position, column in enumerate(columns):
        members[column.name].append(position)
    derived = sorted(map(str, members.keys() - set(names)))
    row_of = {name: row for row, name in enumerate([*names, *derived])}
    table = np.zeros((len(row_of), 3))
    table[:, 1] = 0 if kind else np.nan

    is_kept = np.asarray(values.any(axis=0)) | (kind != "coefficient")
    mixed = {
        id(column.sources): column.sources
        for column, kept in zip(columns, is_kept, strict=True)
        if kept and row_of[str(column.name)] >= len(names)
    }
    if () in mixed.values():  # a function has made it, from any of the columns
        table[[row for row, name in enumerate(names) if name not in members], :2] = np.nan
    for sources in mixed.values():
        table[list(sources), :2] = 1, np.nan
    for name, positions in members.items():
        row = table[row_of[str(name)]]
        row[0] = max(row[0], is_kept[positions].any())
        whole = [position for position in positions if not columns[position].is_part]
        if kind != "coefficient":
            row[1] = values[0, positions].sum()
        elif len(whole) == len(values) == 1:
            row[1] = values[0, whole[0]]
        else:
            row[1:] = np.linalg.norm(values[:, positions]), 1
    return FeatureUse(derived, kind, table)


def _to_predictor(fitted: Estimator, columns: list[_Column]) -> tuple[Estimator, list[_Column]]:
    """Return the estimator that makes the predictions, and the columns that it gets."""
    if isinstance(fitted, Pipeline):
        for _, step in fitted.steps[:-1]:
            columns = _through(step, columns)
        return _to_predictor(fitted.steps[-1][1], columns)
    if hasattr(fitted, "get_support"):  # a selector such as RFE, which also predicts
        return _to_predictor(fitted.estimator_, _through(fitted, columns))

    members: Any = getattr(fitted, "estimators_", None)
    if type(fitted).__name__.startswith("Voting") and len(members) == 1:
        return _to_predictor(members[0], columns)
    # In an ensemble, `estimator_` is only the pattern for its members.
    for attribute in _WRAPPED if members is None else ():
        if hasattr(fitted, attribute):
            return _to_predictor(getattr(fitted, attribute), columns)
    inside = [part for part, _ in estimators_in(fitted)]
    has_hidden_steps = any(
        isinstance(part, Pipeline) or hasattr(part, "get_support") for part in inside
    )
    return fitted, [_UNNAMED] if has_hidden_steps else _renamed_by(fitted, columns)


def _through(step: Any, columns: list[_Column]) -> list[_Column]:
    """Return the columns that a fitted step makes."""
    if step is None or isinstance(step, str) or is_sampler(step):
        return [] if step == "drop" else columns
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            columns = _through(inner, columns)
        return columns
    if isinstance(step, FeatureUnion):
        return [column for _, part in step.transformer_list for column in _through(part, columns)]

    columns = _renamed_by(step, columns)
    if any(column.name is None for column in columns):
        return [_UNNAMED]
    if hasattr(step, "output_indices_"):
        return list(_through_parts(step, columns))
    if hasattr(step, "get_support"):
        return [columns[position] for position in step.get_support(indices=True)]
    if hasattr(step, "get_feature_names_out"):
        return _matched(step, columns)
    function = getattr(step, "func", ...)
    return columns if function is None or isinstance(function, np.ufunc) else [_UNNAMED]


def _through_parts(step: Any, columns: list[_Column]) -> Iterator[_Column]:
    """Yield the columns that a ColumnTransformer makes."""
    for name, part, _ in step.transformers_:
        given = [columns[position] for position in column_positions(step, name)]
        width = step.output_indices_[name].stop - step.output_indices_[name].start
        if len(given) == 1 and width > 1:  # such as a text, which has too many columns to name
            yield from [replace(given[0], is_part=True)] * width
        elif width:
            made = _through(part, given)
            is_named = len(made) == width and all(column.name for column in made)
            yield from made if is_named else (given if len(given) == 1 else [_UNNAMED]) * width


def _matched(step: Any, columns: list[_Column]) -> list[_Column]:
    """Return a step's columns, each matched by its name to the one that it comes from."""
    given = getattr(step, "feature_names_in_", [f"x{position}" for position in range(len(columns))])
    by_name = dict(zip(given, columns, strict=True))
    everything = _all_sources(columns)
    return [_source_of(str(name), by_name, everything) for name in step.get_feature_names_out()]


def _source_of(name: str, by_name: dict[str, _Column], everything: tuple[int, ...]) -> _Column:
    if name in by_name:
        return by_name[name]
    rest = name.removeprefix(_INDICATOR)
    # Encoders add to a column's name after an underscore. The longest name that fits is meant.
    while rest and rest not in by_name:
        rest = rest.rpartition("_")[0]
    factors = [by_name.get(factor.partition("^")[0]) for factor in name.split(" ")]
    if all(factors):  # a product or a power
        sources = tuple(source for factor in factors if factor for source in factor.sources)
        return _Column(
            re.sub(r"[^ ^]+(\^\d+)?", lambda match: _factor_name(match, by_name), name), sources
        )
    return replace(by_name[rest], is_part=True) if rest else _Column(name, everything)


def _factor_name(match: re.Match[str], by_name: dict[str, _Column]) -> str:
    return f"{by_name[match[0].partition('^')[0]].name}{match[1] or ''}"


def _renamed_by(step: Any, columns: list[_Column]) -> list[_Column]:
    """Return the columns that a step gets. If it saw a DataFrame, that names any without a name."""
    if all(column.name is not None for column in columns) or not hasattr(step, "feature_names_in_"):
        return columns
    return [_Column(str(name), ()) for name in step.feature_names_in_]


def _all_sources(columns: list[_Column]) -> tuple[int, ...]:
    distinct = {id(column.sources): column.sources for column in columns}
    return tuple({source for sources in distinct.values() for source in sources})
