"""Too few rows, groups or members of a class for the estimate to say much."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.record import Finding

_MIN_ROWS = 100
_MIN_GROUPS = 10
_MIN_ROWS_OF_TWO_CLASSES = 20
_MIN_ROWS_OF_MORE_CLASSES = 10
_MIN_GROUPS_OF_CLASS = 5


def small_sample(evidence: Evidence) -> Iterator[Finding]:
    groups, tested = evidence.data.groups, np.flatnonzero(evidence.fold)
    if len(tested) < _MIN_ROWS:
        yield Finding(
            "few_rows",
            f"Only {len(tested)} rows are tested, so the estimate is rough and tuning mostly "
            "follows noise. Quote the interval and not the score alone, keep the search small, and "
            "get more rows if you can.",
        )
    if groups is not None and (count := len(np.unique(groups[tested]))) < _MIN_GROUPS:
        yield Finding(
            "few_groups",
            f"Only {count} groups are tested. However many rows they have, they are {count} "
            "independent cases, and the interval is itself uncertain. Look at each fold's score, "
            "and get more groups if you can.",
        )


def rare_class(evidence: Evidence) -> Iterator[Finding]:
    if scarcity := _describe_rarest_class(evidence):
        yield Finding(
            "few_positives",
            f"The rarest class {scarcity}, so a single case moves any score that depends on it. "
            "Quote the interval, and get more cases of it or merge it with another class.",
        )


def _describe_rarest_class(evidence: Evidence) -> str | None:
    data, tested = evidence.data, np.flatnonzero(evidence.fold)
    codes, n_classes = data.codes[tested], len(data.task.classes)
    n_rows = np.bincount(codes, minlength=n_classes).min()
    if n_rows < (_MIN_ROWS_OF_TWO_CLASSES if n_classes == 2 else _MIN_ROWS_OF_MORE_CLASSES):
        return f"has only {n_rows} of the {len(tested):,} tested rows"
    if data.groups is not None:
        n_groups = pd.Series(data.groups[tested]).groupby(codes).nunique().min()
        if n_groups < _MIN_GROUPS_OF_CLASS:
            return f"occurs in only {n_groups} of the tested groups"
    return None
