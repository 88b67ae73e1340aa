"""The main model's scores on parts of the rows, from its stored predictions."""

from collections.abc import Iterator, Mapping
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.adapters.generators import global_generators_borrowed
from cvtrack.common.errors import show_argument
from cvtrack.data.row_values import row_values
from cvtrack.evaluation.record import Record
from cvtrack.exceptions import InputError, OptionError
from cvtrack.metrics.intervals import estimate

MAX_SEGMENTS = 1_000
MISSING = "(missing)"
SEGMENT_COLUMNS = ["segment", "n", "metric", "estimate", "low", "high"]


def checked_segments(given: Any, X: Any) -> dict[str, pd.Series]:
    """Return the option `segments` as a Series under each name."""
    if given is None:
        return {}
    if isinstance(given, pd.DataFrame):
        given = dict(given.items())
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise OptionError(
            ("segments",),
            f"is {show_argument(given)}. Give a dict from names to one value for each row, such as "
            '{"sex": X["sex"]}.',
        )
    return {
        name: segment_values(f"segments[{name!r}]", values, X) for name, values in given.items()
    }


def segment_values(option: str, given: Any, X: Any) -> pd.Series:
    values = row_values(option, given, X).infer_objects()
    count = values.nunique()
    if count > MAX_SEGMENTS or count > max(len(values) / 2, 2):
        raise InputError(
            f"`{option}` has {count:,} different values in {len(values):,} rows. A segment needs "
            "several "
            f"rows, and the limit is {MAX_SEGMENTS:,} segments. Cut it into bands, as "
            "`pandas.cut` does."
        )
    return values


def score_segments(record: Record, values: pd.Series) -> pd.DataFrame:
    """Return a row for each segment that was tested, and each metric."""
    codes, labels = pd.factorize(values, sort=True)
    named = [*enumerate(labels), (-1, MISSING)]
    tested = np.unique(record.tested.row)
    with global_generators_borrowed():  # the user's scorers are seeded
        rows = [
            (label, *row)
            for code, label in named
            if (codes[tested] == code).any()
            for row in _scores(record, codes == code)
        ]
    return pd.DataFrame(rows, columns=SEGMENT_COLUMNS)


def segment_table(record: Record, segments: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Return `score_segments` for each name, under `by`. All labels are text."""
    tables = [
        score_segments(record, values).astype({"segment": str}).assign(by=name)
        for name, values in segments.items()
    ]
    return pd.concat(tables, ignore_index=True)[["by", *SEGMENT_COLUMNS]]


def _scores(record: Record, is_member: np.ndarray) -> Iterator[tuple[Any, ...]]:
    procedure, task = record.info.procedure, record.info.task
    n_all = len(record.predictions_of(record.main_model).y)
    for metric in record.metrics:
        scored = record.scored(
            record.main_model, record.callable_metrics.get(metric.name, metric), is_member
        )
        tested, metric = scored.predictions, scored.metric
        n_cases = len(np.unique(tested.row))
        has_value = metric.decisive_rows or metric.is_defined_on(task, tested.y)
        if not (metric.scores_predictions and has_value and tested.weight_or_ones.any()):
            yield n_cases, metric.name, nan, nan, nan
            continue
        found = estimate(scored, procedure.interval, procedure.level)
        share = len(tested.y) / n_all if metric.is_total else 1
        yield n_cases, metric.name, share * found.value, share * found.low, share * found.high
