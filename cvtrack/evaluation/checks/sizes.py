"""Too few rows, groups or members of a class for the estimate to say much."""

from collections.abc import Iterator

import numpy as np

from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.record import Finding

_ROWS = 100
_GROUPS = 10
_OF_TWO_CLASSES = 20
_OF_MORE_CLASSES = 10
_GROUPS_OF_A_CLASS = 5


def small_sample(seen: Evidence) -> Iterator[Finding]:
    data, tested = seen.data, np.flatnonzero(seen.fold)
    if len(tested) < _ROWS:
        yield Finding(
            "few_rows",
            f"Only {len(tested)} rows are tested, so the estimate is rough and tuning mostly "
            "follows noise. Quote the interval and not the score alone, keep the search small, and "
            "get more rows if you can.",
        )
    if data.groups is not None and (count := len(np.unique(data.groups[tested]))) < _GROUPS:
        yield Finding(
            "few_groups",
            f"Only {count} groups are tested. However many rows they have, they are {count} "
            "independent cases, and the interval is itself uncertain. Look at each fold's score, "
            "and get more groups if you can.",
        )
    if data.target.classes and (scarcity := _rarest_class(seen, tested)):
        yield Finding(
            "few_positives",
            f"The rarest class {scarcity}, so a single case moves any score that depends on it. "
            "Quote the interval, and get more cases of it or merge it with another class.",
        )


def _rarest_class(seen: Evidence, tested: np.ndarray) -> str | None:
    data, n_classes = seen.data, len(seen.data.target.classes)
    codes = data.codes[tested]
    fewest = np.bincount(codes, minlength=n_classes).min()
    if fewest < (_OF_TWO_CLASSES if n_classes == 2 else _OF_MORE_CLASSES):
        return f"has only {fewest} of the {len(tested):,} tested rows"
    if data.groups is not None:
        present = np.unique(data.groups[tested] * n_classes + codes) % n_classes
        if (fewest := np.bincount(present).min()) < _GROUPS_OF_A_CLASS:
            return f"occurs in only {fewest} of the tested groups"
    return None
