"""Patients, customers or other entities that have rows on both sides of a split."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.checks.matrix import MISSING, encode
from cvtrack.evaluation.checks.near_duplicates import share_with_twins
from cvtrack.evaluation.record import Finding

_ENTITY = "patient|subject|subj|participant|person|individual|customer|client|user|account|household|speaker|device"
_IDENTIFIER = re.compile(
    rf"(?i:(.*[ ._-])?(id|uuid|guid)|nr|({_ENTITY})[ ._-]?(id|no|nr|nbr|num|number|code|key|name)?)|.*[a-z]I[dD]"
)
_HARM = "A model can score by recognising them, and do worse on new ones."


def named_like_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name[-100:]))


def repeated_entities(seen: Evidence) -> Iterator[Finding]:
    if seen.forward:  # a forecast is usually for entities that are already known
        return
    columns, telling = seen.columns, _telling_columns(seen)
    named = [at for at in _named_columns(seen) if seen.data.groups is None or at in telling]
    if identifiers := named or [
        at for at in telling if columns.kinds[at] == "category" or _counts_up(seen, at)
    ]:
        yield Finding(
            "identifier_column",
            f"{columns.quoted(identifiers)} look{'s' * (len(identifiers) == 1)} like an "
            f"identifier, and rows with the same value are on both sides of a split. {_HARM} Pass "
            f"{columns.quoted(identifiers[:1])} as `groups`, and not as a feature, unless the "
            "model is only for those it has seen.",
        )
    elif telling:
        yield Finding(
            "repeated_entities",
            f"Rows with exactly the same {columns.quoted(telling)} have much the same target, and "
            "rows with nearly the same do not. They look like repeated records of the same "
            f"entities, on both sides of a split. {_HARM} Pass the entities' identifier as "
            "`groups`.",
        )
    elif share := share_with_twins(seen):
        yield Finding(
            "repeated_entities",
            f"About {share:.0%} of the rows examined have a near copy, with much the same target, "
            "on the other side of a split. They look like repeated records of the same entities. "
            f"{_HARM} Pass the entities' identifier as `groups`.",
        )


def _telling_columns(seen: Evidence) -> list[int]:
    """Nearly equal measurements say as much about the target as equal ones. Nearly equal identifiers do not."""
    scan, columns = seen.scan, seen.columns
    tied, untied, category = scan.tied, scan.bordering, columns.kinds == "category"
    many = (
        (scan.distinct >= np.where(category, 30, 20))
        & (scan.commonest <= 0.1)
        & (columns.kinds != "date")
    )
    repeated = tied.count >= 0.15 * len(seen.sample) ** 2 / len(seen.rows)
    ratio = tied.mean / untied.mean
    # Roughly a z-score, whose bar rises with the number of columns that could pass it by luck.
    pairs = (
        seen.information
        * np.minimum(1, untied.mean / seen.chance)
        / (1 / tied.count + 1 / untied.count)
    )
    sure = (1 - np.sqrt(ratio)) * np.sqrt(pairs) * 2 >= np.sqrt(
        2 * np.log(max(1, many.sum()) * 100)
    )
    found = many & repeated & sure & (ratio <= np.where(category, 0.3, 0.5))
    return [
        at
        for at in np.argsort(ratio, kind="stable").tolist()
        if found[at] and not _only_copies(seen, at)
    ]


def _only_copies(seen: Evidence, at: int) -> bool:
    """Whether the column's repeats are whole duplicated rows, which another check reports."""
    values = seen.columns.values[:, np.argsort(seen.columns.values[at], kind="stable")[:500]]
    same = values[:, 1:] == values[:, :-1]
    return bool(same.all(axis=0).sum() > 0.5 * same[at].sum())


def _named_columns(seen: Evidence) -> Iterator[int]:
    for at, name in enumerate(seen.columns.names):
        if (
            named_like_identifier(name)
            and seen.scan.distinct[at] >= 10
            and seen.scan.commonest[at] <= 0.3
        ):
            values = encode(seen.table.iloc[:, [at]], seen.rows).values[0]
            known = values != MISSING
            folds = pd.Series(seen.fold[seen.rows][known]).groupby(values[known])
            if (folds.transform("min") != folds.transform("max")).sum() >= 0.05 * len(values):
                yield at


def _counts_up(seen: Evidence, at: int) -> bool:
    """Whether the column holds most whole numbers of its range, as serial numbers do."""
    values = seen.columns.values[at]
    return bool((values % 1 == 0).all() and seen.scan.distinct[at] >= 0.9 * (np.ptp(values) + 1))
