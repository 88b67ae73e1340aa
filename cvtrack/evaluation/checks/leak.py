"""One feature that gives the target away."""

from collections.abc import Iterator

import numpy as np

from cvtrack.data.columns import is_named_like_entity
from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.record import Finding


def target_leak(evidence: Evidence) -> Iterator[Finding]:
    scan, names = evidence.scan, evidence.columns.names
    pairs, n_classes = scan.all_pairs, len(evidence.data.task.classes)
    # Even a perfect mapping changes its answer somewhere: between classes, or between values.
    has_few_values = (scan.n_distinct <= len(evidence.sample) / 10) & (
        scan.tied.count >= pairs.count * 0.85
    )
    gap_in_order = np.maximum(pairs.total_gap - max(0, n_classes - 1), 0) / pairs.count
    gap = np.where(has_few_values, np.minimum(scan.tied.mean_gap, gap_in_order), gap_in_order)
    unexplained = gap / _usual_gap(evidence)
    # Among many columns and few rows, one will sort the target by luck.
    has_enough_pairs = pairs.count * evidence.pair_worth >= 2 * n_classes + 4 + np.log2(len(names))
    is_leak = has_enough_pairs & (unexplained <= evidence.scale.max_unexplained_by_leak)

    def is_identifier(column: int) -> bool:  # which another check reports
        return (
            has_few_values[column]
            and scan.n_distinct[column] >= 20
            and is_named_like_entity(names[column])
        )

    by_strength = np.argsort(unexplained, kind="stable")
    found = [column for column in by_strength if is_leak[column] and not is_identifier(column)]
    if not found:
        return
    explained = f"{1 - unexplained[found[0]]:.0%}"
    verb, amount = (
        ("alone gives", explained) if len(found) == 1 else ("each give", f"up to {explained}")
    )
    yield Finding(
        "target_leak",
        f"{evidence.columns.quoted(found)} {verb} the target away, accounting for {amount} of its "
        "variation. If such a column is derived from the target, or is not known at the moment "
        "of prediction, the score is too good: drop it.",
    )


def _usual_gap(evidence: Evidence) -> float:
    """Return the gap that is no sign of a leak. In a forecast, yesterday's value is fair."""
    if not (evidence.is_forecast and evidence.scale.is_ordered):
        return evidence.chance_gap
    y = evidence.y[evidence.rows]
    return min(evidence.chance_gap, float(evidence.scale.gap(y[1:], y[:-1]).mean()))
