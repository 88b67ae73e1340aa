"""A score that rises or falls from the first fold to the last."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtr

from cvtrack.common.text import format_number
from cvtrack.evaluation.over_time import score_stretches
from cvtrack.evaluation.record import Finding, Record

_MAX_P_VALUE = 0.01
_MIN_CHANGE = 0.1
"""As a share of the score. On many rows, a trend can be certain and yet too small to matter."""


def score_drift(record: Record) -> Iterator[Finding]:
    if not record.is_forward or len(record.plan.folds) < 3:
        return
    metric, model = record.metrics[0], record.main_model
    scores = score_stretches(record, [model]).scores[model]
    scores = scores[np.isfinite(scores)]
    if len(scores) < 3 or np.ptp(scores) == 0:
        return
    # A loss that grows by a factor from fold to fold follows a line only in its logarithm.
    distances = abs(scores - metric.bounds[not metric.loss])
    has_log_scale = not metric.is_bounded and np.isfinite(distances).all() and distances.all()
    p_value = _trend_p_value(np.log(distances) if has_log_scale else scores)
    third = max(len(scores) // 3, 1)
    early, late = scores[:third].mean(), scores[-third:].mean()
    if p_value < _MAX_P_VALUE and abs(late - early) > _MIN_CHANGE * max(abs(early), abs(late)):
        direction = "better" if metric.sign * (late - early) > 0 else "worse"
        yield Finding(
            "score_drift",
            f"{metric.name} gets {direction} from fold to fold: it is {format_number(early)} in "
            "the "
            f"first third of the tested rows, and {format_number(late)} in the last. The estimate "
            "is "
            "an average over that time, so go by the latest folds. If old rows mislead the model, "
            "try a `window`.",
        )


def _trend_p_value(scores: np.ndarray) -> float:
    """Return the two-sided p-value of the slope of a line through the scores."""
    correlation = abs(np.corrcoef(np.arange(len(scores)), scores)[0, 1])
    degrees_of_freedom = len(scores) - 2
    t = correlation * np.sqrt(degrees_of_freedom / max(1 - correlation**2, 1e-12))
    return float(2 * stdtr(degrees_of_freedom, -t))
