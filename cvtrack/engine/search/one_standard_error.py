"""The one-standard-error rule: the simplest candidate that is nearly as good as the best."""

from collections.abc import Mapping, Sequence
from math import inf
from numbers import Real
from typing import Any, Literal

import numpy as np

from cvtrack.engine.events import FinishedSearch, FinishedTrial

SimplerEnds = Mapping[str, Literal["low", "high"]]


def complexity(params: Mapping[str, Any], ends: SimplerEnds) -> tuple[float, ...]:
    """Return a key that sorts the simplest first: by the first parameter, then the next.

    None counts as unlimited, as in `max_depth=None`. A trial without the parameter comes last.
    """
    key = []
    for path, end in ends.items():
        value = params.get(path, "absent")
        value = inf if value is None else value
        key.append((1 if end == "low" else -1) * float(value) if isinstance(value, Real) else inf)
    return tuple(key)


def simplest_trial(
    trials: Sequence[FinishedTrial], best: FinishedTrial, sign: int, ends: SimplerEnds
) -> FinishedTrial:
    """Return the simplest trial within a standard error of the best. Of equals, the better one."""
    near = [
        trial
        for trial in trials
        if trial.result.state == "COMPLETE"
        and trial.is_feasible
        and sign * trial.result.score >= _good_enough(best, sign)
    ]
    return min(near, key=lambda trial: (complexity(trial.params, ends), -sign * trial.result.score))


def choose(searches: Sequence[FinishedSearch], sign: int, one_se: bool) -> FinishedSearch:
    """Choose between models, on inner scores alone. Ties go to the one listed first."""
    best = max(searches, key=lambda search: sign * search.inner_score)
    if not one_se or not best.best:
        return best
    good_enough = _good_enough(best.best, sign)
    return next(search for search in searches if sign * search.inner_score >= good_enough)


def _good_enough(best: FinishedTrial, sign: int) -> float:
    scores = best.result.inner_scores
    standard_error = np.std(scores, ddof=1) / np.sqrt(len(scores)) if len(scores) > 1 else 0
    return sign * best.result.score - float(standard_error)
