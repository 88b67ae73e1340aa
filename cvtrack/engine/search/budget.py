"""Ensemble size as a budget: which smaller ensembles a trial is scored at."""

from dataclasses import dataclass
from typing import Any

from optuna.distributions import IntDistribution

from cvtrack.adapters.ensembles import ensemble_of
from cvtrack.adapters.pipelines import final_stage, is_stepwise
from cvtrack.config.samplers import Sampling
from cvtrack.config.space import Choices

MIN_SCREEN = 10
_SHARES = (1 / 4, 1 / 2, 3 / 4)


@dataclass(frozen=True)
class Budget:
    sizes: tuple[int, ...] = ()
    path: str = ""
    """The tuned parameter that the best of `sizes` becomes."""
    screen: tuple[int, ...] = ()


def budget_for(estimator: Any, sampling: Sampling, n_rows: int) -> Budget:
    """A forest is tried at a quarter of its size first. A booster may keep fewer rounds than were sampled."""
    last = final_stage(estimator)
    prefix = f"{estimator.steps[-1][0]}__" if is_stepwise(estimator) else ""
    ensemble = ensemble_of(last)
    if (
        not ensemble
        or not ensemble.exact(last, n_rows)
        or not isinstance(size := getattr(last, ensemble.size_param), int)
    ):
        return Budget()
    if not ensemble.boosted:
        return Budget(screen=(size // 8, size // 4)) if size // 4 >= MIN_SCREEN else Budget()

    path = prefix + ensemble.size_param
    allowed = sampling.model.space.get(path) if sampling.sampler != "grid" else None
    if isinstance(allowed, IntDistribution):
        smaller = {
            allowed.low + max(0, int(size * share) - allowed.low) // allowed.step * allowed.step
            for share in _SHARES
        }
    elif isinstance(allowed, Choices) and not allowed.under:
        smaller = {value for value in allowed.values if isinstance(value, int) and 0 < value < size}
    else:
        return Budget()
    return Budget(tuple(sorted({*smaller, size})), path)
