"""How far an estimate, or the difference between two, may lie from the final model's true score."""

from collections import defaultdict
from dataclasses import dataclass, replace
from math import nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, stdtrit

from cvtrack.metrics.jackknife import LeftOut
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.pooling import MIN_FOLD_ROWS
from cvtrack.metrics.scored import ScoredModel

MAX_STRETCHES = 10
"""In a series, the stretch to come is as long as a test fold, but at least 1/10 of all of them."""


@dataclass(frozen=True)
class Spread:
    """A jackknife variance under one kind of unit, averaged over the repeats."""

    units: str
    variance: float
    """NaN where some unit cannot be left out."""
    factor: float
    """What the variance is multiplied by, since the jackknife holds the fitted models fixed."""
    degrees_of_freedom: float
    effective_rows: float
    effective_units: float

    def quantile(self, level: float) -> float:
        """Return the number of the jackknife's standard errors on each side of the interval."""
        return t_quantile(self.degrees_of_freedom, level) * sqrt(self.factor)


class _Moments(NamedTuple):
    variance: float
    degrees_of_freedom: float


def t_quantile(degrees_of_freedom: float, level: float) -> float:
    return float(stdtrit(degrees_of_freedom, (1 + level) / 2))


def spreads(first: ScoredModel, second: ScoredModel | None = None) -> list[Spread]:
    """Return a spread for each kind of unit: of one model, or of the first minus the second.

    Repeats test the same rows again, so they are averaged and add no evidence.
    """
    models = [first, second] if second else [first]
    by_kind = defaultdict(list)
    for parts in zip(*(_left_out(model) for model in models), strict=True):
        values = [np.array(part.values) for part in parts]
        variance, degrees_of_freedom = _moments(first.metric, values)
        instability = _instability(models, parts)
        sizes = np.min([(part.effective_rows, part.effective_units) for part in parts], axis=0)
        by_kind[parts[0].units].append((variance, instability, degrees_of_freedom, *sizes))

    found = []
    for kind, repeats in by_kind.items():
        variance, instability, *rest = np.mean(repeats, axis=0).tolist()
        # A verdict is about procedures, so the luck of their two final models counts as well.
        instability *= len(models)
        factor = 1 + instability / variance if instability < variance else 1 + (instability != 0)
        spread = Spread(kind, variance, factor, *rest)
        if first.overlap > 1 and kind == "periods":  # the periods of overlapping folds share rows
            degrees_of_freedom = max(spread.degrees_of_freedom / first.overlap, 1)
            spread = replace(
                spread, factor=factor * first.overlap, degrees_of_freedom=degrees_of_freedom
            )
        if first.is_forward and not second:  # the stretch to come has its own luck
            spread = replace(spread, factor=spread.factor + min(len(first.folds), MAX_STRETCHES))
        elif any(model.choices_differ for model in models):
            spread = _with_choice_variance(spread, models, is_unstable=factor == 2)
        found.append(spread)
    return found


def _with_choice_variance(spread: Spread, models: list[ScoredModel], is_unstable: bool) -> Spread:
    """Add the variance between folds that their rows do not explain.

    It comes from what their searches chose, and the final search is one more draw of that kind.
    Few folds often show some by chance, so for stable fits it must pass a chi-squared test.
    """
    scores = models[0].fold_scores - sum(model.fold_scores for model in models[1:])
    n_folds, tested = len(scores), models[0].predictions
    if len(tested.y) < MIN_FOLD_ROWS * n_folds or not np.isfinite(scores).all():
        return spread
    observed, expected = scores.var(ddof=1), spread.variance * n_folds / tested.repeat[-1]
    least_ratio = 1 if is_unstable else chdtri(n_folds - 1, 0.01) / (n_folds - 1)
    if not observed > least_ratio * expected > 0:
        return spread
    own, added = spread.factor * spread.variance, (observed - expected) * (1 + 1 / n_folds)
    # Satterthwaite's rule
    uncertainty = own**2 / spread.degrees_of_freedom + added**2 / (n_folds - 1)
    return replace(
        spread,
        factor=(own + added) / spread.variance,
        degrees_of_freedom=(own + added) ** 2 / uncertainty,
    )


def _left_out(scored: ScoredModel) -> list[LeftOut]:
    return scored.jackknife.left_out if scored.jackknife else []


def reduced_gap(scored: ScoredModel) -> float:
    """Return how much worse the models are that were fitted on fewer rows, or 0 if not known."""
    gaps = [
        part.values[0] - part.reduced_values[0] for part in _left_out(scored) if part.reduced_values
    ]
    return scored.metric.sign * float(np.nan_to_num(np.mean(gaps))) if gaps else 0.0


def possible_gain(scored: ScoredModel) -> float:
    """Return how much better the final model may be, if its error falls as 1/n of its rows."""
    if scored.n_reduced is None or scored.metric.ideal is not None:
        return 0.0
    if reduced_gap(scored) < 0 and scored.trains_against_tested_class:
        return -reduced_gap(scored)
    usual, reduced = np.mean(1 / scored.n_train), np.mean(1 / scored.n_reduced)
    return float(
        max(reduced_gap(scored), 0) * max(usual - 1 / scored.n_final, 0) / (reduced - usual)
    )


def cannot_vary(scored: ScoredModel) -> bool:
    """Return whether this is a baseline that no other rows could improve, as with AUC 0.5."""
    if not scored.is_baseline or not scored.jackknife:
        return False
    for part in scored.jackknife.left_out:
        gains = scored.metric.sign * (np.array(part.values[1:]) - part.values[0])
        if (gains > 1e-12 * min(abs(part.values[0]) or 1, 1)).any() or np.isnan(gains).all():
            return False
    return True


def _instability(models: list[ScoredModel], parts: tuple[LeftOut, ...]) -> float:
    """Return the variance that the training rows add, or NaN if it cannot be measured."""
    changes = []
    for model, part in zip(models, parts, strict=True):
        if model.is_fixed:
            changes.append(np.zeros(len(part.values)))
        elif part.reduced_values is None or model.n_reduced is None:
            return nan
        else:
            n_kept, n_dropped = model.n_reduced.sum(), (model.n_train - model.n_reduced).sum()
            change = _linear(model.metric, part.values) - _linear(model.metric, part.reduced_values)
            changes.append(change * sqrt(n_kept / n_dropped))
    return _variance((changes[0] - sum(changes[1:]))[1:])


def _moments(metric: Metric, by_model: list[np.ndarray]) -> _Moments:
    by_model = [_linear(metric, values) for values in by_model]
    with np.errstate(invalid="ignore"):
        values = by_model[0] - sum(by_model[1:])
    left_out, n_units = values[1:], len(values) - 1
    if n_units < 2 or not np.isfinite(values).all():
        return _Moments(nan, nan)

    squares = (left_out - left_out.mean()) ** 2
    scale = 1 if metric.is_bounded else max(abs(values[0]) for values in by_model)
    if squares.max() <= (1e-13 * scale) ** 2:  # only rounding errors
        return _Moments(0.0, n_units - 1)
    # A few large losses make the variance itself uncertain, which fewer degrees of freedom express.
    unevenness = 0.0 if metric.is_bounded else ((squares / squares.sum()) ** 2).sum() - 1 / n_units
    return _Moments(_variance(left_out), 2 / max(unevenness, 2 / (n_units - 1)))


def _variance(left_out: np.ndarray) -> float:
    return float((len(left_out) - 1) * left_out.var()) if np.isfinite(left_out).all() else nan


def _linear(metric: Metric, values: list[float] | np.ndarray) -> np.ndarray:
    """Return roots to first order in their squares, where one large error cannot blow them up."""
    values = np.array(values)
    whole = values[0]
    return whole + (values**2 - whole**2) / (2 * whole) if metric.is_root and whole else values
