"""The smaller ensembles that a trial can be scored at, without fitting each of them."""

from dataclasses import dataclass

from optuna.distributions import IntDistribution

from cvtrack.adapters.pipelines import final_step, is_plain_pipeline
from cvtrack.adapters.registry import adapter_for
from cvtrack.common.types import Estimator
from cvtrack.config.samplers import Sampling
from cvtrack.config.space import Choices

MIN_PILOT_SIZE = 10
_SHARES = (1 / 4, 1 / 2, 3 / 4)


@dataclass(frozen=True)
class EnsembleSizes:
    choices: tuple[int, ...] = ()
    """For a booster, the numbers of rounds to choose between. All are read from one fit."""
    path: str = ""
    """The tuned parameter that the best of those becomes."""
    pilot: tuple[int, ...] = ()
    """For a forest, an eighth and a quarter of its size, which are tried before the whole."""


def ensemble_sizes(estimator: Estimator, sampling: Sampling, n_rows: int) -> EnsembleSizes:
    """Return the sizes for a trial's estimator, which is fitted on up to `n_rows` rows."""
    last_step = final_step(estimator)
    ensemble = adapter_for(last_step).ensemble(last_step)
    if not ensemble or not ensemble.is_exact(last_step, n_rows):
        return EnsembleSizes()
    size = getattr(last_step, ensemble.size_param)
    if not isinstance(size, int):
        return EnsembleSizes()
    if not ensemble.boosted:
        return EnsembleSizes(pilot=(size // 8, size // 4) if size // 4 >= MIN_PILOT_SIZE else ())

    path = ensemble.size_param
    if is_plain_pipeline(estimator):
        path = f"{estimator.steps[-1][0]}__{path}"
    # A grid visits each size anyway, and the user's own sampler may have constraints on the size.
    allowed = sampling.model.space.get(path) if sampling.sampler in ("tpe", "random") else None
    if isinstance(allowed, IntDistribution):
        smaller = {_round_down(int(size * share), allowed) for share in _SHARES}
    elif isinstance(allowed, Choices) and not allowed.under:
        smaller = {value for value in allowed.values if isinstance(value, int) and 0 < value < size}
    else:
        return EnsembleSizes()
    return EnsembleSizes(tuple(sorted({*smaller, size})), path)


def _round_down(size: int, allowed: IntDistribution) -> int:
    return allowed.low + max(0, size - allowed.low) // allowed.step * allowed.step
