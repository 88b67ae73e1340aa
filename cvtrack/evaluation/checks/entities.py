"""Patients, customers or other entities that have rows on both sides of a split."""

from collections.abc import Iterator

import numpy as np

from cvtrack.data.columns import is_named_like_entity
from cvtrack.evaluation.checks.evidence import Evidence, is_in_several_folds
from cvtrack.evaluation.checks.matrix import MISSING, to_numeric_columns
from cvtrack.evaluation.checks.near_duplicates import share_with_near_duplicates
from cvtrack.evaluation.record import Finding

_HARM = "A model can score by recognising them, and do worse on new ones."


def repeated_entities(evidence: Evidence) -> Iterator[Finding]:
    if evidence.is_forecast:  # a forecast is usually for entities that are already known
        return
    columns, telling = evidence.columns, _telling_columns(evidence)
    named = [
        column
        for column in _named_columns(evidence)
        if evidence.data.groups is None or column in telling
    ]
    identifiers = named or [column for column in telling if _holds_codes(evidence, column)]
    if identifiers:
        verb = "looks" if len(identifiers) == 1 else "look"
        yield Finding(
            "identifier_column",
            f"{columns.quoted(identifiers)} {verb} like an identifier, and rows with the same "
            f"value are on both sides of a split. {_HARM} Pass {columns.quoted(identifiers[:1])} "
            "as `groups`, and not as a feature, unless the model is only for those it has seen.",
        )
    elif telling:
        yield Finding(
            "repeated_entities",
            f"Rows with exactly the same {columns.quoted(telling)} have much the same target, and "
            "rows with nearly the same do not. They look like repeated records of the same "
            f"entities, on both sides of a split. {_HARM} Pass the entities' identifier as "
            "`groups`.",
        )
    elif share := share_with_near_duplicates(evidence):
        yield Finding(
            "repeated_entities",
            f"About {share:.0%} of the rows examined have a near copy, with much the same target, "
            "on the other side of a split. They look like repeated records of the same entities. "
            f"{_HARM} Pass the entities' identifier as `groups`.",
        )


def _telling_columns(evidence: Evidence) -> list[int]:
    """Return the columns whose equal values say much more about the target than near ones do.

    That is so for an identifier, and not for a measurement. The strongest comes first.
    """
    scan, kinds = evidence.scan, evidence.columns.kinds
    tied, untied = scan.tied, scan.beside_ties
    is_category = kinds == "category"
    has_many_values = scan.n_distinct >= np.where(is_category, 30, 20)
    could_identify = has_many_values & (scan.commonest_share <= 0.1) & (kinds != "date")
    is_repeated = tied.count >= 0.15 * len(evidence.sample) ** 2 / len(evidence.rows)

    ratio = tied.mean_gap / untied.mean_gap
    worth = evidence.pair_worth * np.minimum(1, untied.mean_gap / evidence.chance_gap)
    effective_pairs = worth / (1 / tied.count + 1 / untied.count)
    z_score = (1 - np.sqrt(ratio)) * np.sqrt(effective_pairs) * 2
    # The bar rises with the number of columns that could pass it by luck.
    is_sure = z_score >= np.sqrt(2 * np.log(max(1, could_identify.sum()) * 100))
    is_strong = ratio <= np.where(is_category, 0.3, 0.5)

    is_telling = could_identify & is_repeated & is_sure & is_strong
    by_strength = np.argsort(ratio, kind="stable").tolist()
    return [
        column
        for column in by_strength
        if is_telling[column] and not _repeats_whole_rows(evidence, column)
    ]


def _repeats_whole_rows(evidence: Evidence, column: int) -> bool:
    """Return whether a column's repeats are mostly duplicated rows, which another check reports."""
    values = evidence.columns.values
    first_rows = values[:, np.argsort(values[column], kind="stable")[:500]]
    is_same = first_rows[:, 1:] == first_rows[:, :-1]
    return bool(is_same.all(axis=0).sum() > 0.5 * is_same[column].sum())


def _named_columns(evidence: Evidence) -> Iterator[int]:
    """Yield the columns that are named like identifiers, and whose values the splits separate."""
    scan = evidence.scan
    for column, name in enumerate(evidence.columns.names):
        has_many_values = scan.n_distinct[column] >= 10 and scan.commonest_share[column] <= 0.3
        if has_many_values and is_named_like_entity(name):
            [values] = to_numeric_columns(evidence.table.iloc[:, [column]], evidence.rows).values
            is_known = values != MISSING
            is_split = is_in_several_folds(evidence.fold[evidence.rows][is_known], values[is_known])
            if is_split.sum() >= 0.05 * len(values):
                yield column


def _holds_codes(evidence: Evidence, column: int) -> bool:
    """Return whether a column holds categories, or most whole numbers of its range."""
    values = evidence.columns.values[column]
    counts_up = (values % 1 == 0).all() and evidence.scan.n_distinct[column] >= 0.9 * (
        np.ptp(values) + 1
    )
    return bool(evidence.columns.kinds[column] == "category" or counts_up)
