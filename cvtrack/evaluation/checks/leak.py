"""One feature that gives the target away."""

from collections.abc import Iterator

import numpy as np

from cvtrack.evaluation.checks.entities import named_like_identifier
from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.record import Finding

# The share of the target's variation that the column may leave unexplained. One wrong label in 100
# leaves 0.04.
_LEFT = {"classification": 0.07, "regression": 0.02}


def target_leak(seen: Evidence) -> Iterator[Finding]:
    scan, target = seen.scan, seen.data.target
    every = scan.tied + scan.untied
    # Even a perfect mapping changes its answer somewhere: between the classes, or between a few
    # repeated values.
    few_values = (scan.distinct <= len(seen.sample) / 10) & (scan.tied.count >= every.count * 0.85)
    by_order = np.maximum(every.gap - max(0, len(target.classes) - 1), 0) / every.count
    left = np.where(few_values, np.minimum(scan.tied.mean, by_order), by_order) / _usual_gap(seen)
    # Among many columns and few rows, one will sort the target by luck.
    enough = every.count * seen.information >= 2 * len(target.classes) + 4 + np.log2(len(left))
    found = [
        at for at in np.argsort(left, kind="stable") if enough[at] and left[at] <= _LEFT[target.task]
        and not (few_values[at] and scan.distinct[at] >= 20 and named_like_identifier(seen.columns.names[at]))
    ]  # fmt: skip
    if found:
        one = len(found) == 1
        yield Finding(
            "target_leak",
            f"{seen.columns.quoted(found)} {'alone gives' if one else 'each give'} the target "
            f"away, accounting for {'' if one else 'up to '}{1 - left[found[0]]:.0%} of its "
            "variation. If such a column is derived from the target, or is not known at the moment "
            "of prediction, the score is too good: drop it.",
        )


def _usual_gap(seen: Evidence) -> float:
    """In a forecast, yesterday's value is a fair feature, however close it is to today's."""
    if not seen.forward or seen.data.target.classes:
        return seen.chance
    y = seen.y[seen.rows]
    return min(seen.chance, float(seen.gap(y[1:], y[:-1]).mean()))
