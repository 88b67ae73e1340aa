"""Search spaces: from parameter paths to ranges and choices, which may nest."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.exceptions import ExperimentalWarning
from optuna.trial import BaseTrial

from cvtrack.adapters.registry import clonable
from cvtrack.common.errors import show_argument
from cvtrack.common.host import shared_change
from cvtrack.common.text import describe_value, is_plain
from cvtrack.exceptions import InputError


@dataclass(frozen=True)
class Choices:
    """Values to choose from."""

    values: tuple[Any, ...]
    under: Mapping[int, "Space"] = field(default_factory=dict)
    """The parameters that exist only when the value at that position is chosen."""

    @cached_property
    def labels(self) -> tuple[Any, ...]:
        """What Optuna sees. It takes only plain values that differ under `==`, where 1 is 1.0."""
        if all(map(is_plain, self.values)) and len(set(self.values)) == len(self.values):
            return self.values
        names = [describe_value(value) for value in self.values]
        counts = Counter(names)
        return tuple(
            name if counts[name] == 1 else f"{name} #{number}"
            for number, name in enumerate(names, 1)
        )


Dimension = FloatDistribution | IntDistribution | Choices
Space = Mapping[str, Dimension]


def make_space(given: object) -> Space:
    """Return the space for the argument `space`."""
    if not isinstance(given, Mapping):
        raise InputError(
            f"`space` is a {type(given).__name__}. Give a dict from parameter paths to ranges or "
            "choices."
        )
    return {path: _make_dimension(path, dimension) for path, dimension in given.items()}


def prefixed(step: str, space: Mapping[str, Any]) -> dict[str, Any]:
    """Return an estimator's space as that of a pipeline or wrapper, which holds it as `step`."""
    moved = {}
    for path, dimension in space.items():
        if isinstance(dimension, Choices):
            branches = {
                position: prefixed(step, branch) for position, branch in dimension.under.items()
            }
            dimension = Choices(dimension.values, branches)
        moved[f"{step}__{path}"] = dimension
    return moved


def all_dimensions(space: Space) -> Iterator[tuple[str, Dimension]]:
    """Yield every path and dimension, including those under a choice."""
    for path, dimension in space.items():
        yield path, dimension
        if isinstance(dimension, Choices):
            for branch in dimension.under.values():
                yield from all_dimensions(branch)


def all_choices(space: Space) -> Iterator[Any]:
    """Yield every value that the space lists, at any depth."""
    for _, dimension in all_dimensions(space):
        if isinstance(dimension, Choices):
            yield from dimension.values


def suggest(space: Space, trial: BaseTrial, branch: str = "") -> dict[str, Any]:
    """Return the trial's value for each path that exists under its choices."""
    params: dict[str, Any] = {}
    # In sorted order a grid is walked as scikit-learn walks it, so that ties fall the same way.
    for path in sorted(space):
        if path in params:  # what a choice has set for itself stands
            continue
        dimension = space[path]
        # Optuna allows one distribution for a name, and a path may have one under each choice.
        name = branch + path
        if isinstance(dimension, Choices):
            label = trial.suggest_categorical(name, dimension.labels)
            position = dimension.labels.index(label)
            params[path] = dimension.values[position]
            params |= suggest(dimension.under.get(position, {}), trial, f"{name}={label}/")
        else:
            is_whole = isinstance(dimension, IntDistribution)
            draw: Any = trial.suggest_int if is_whole else trial.suggest_float
            params[path] = draw(
                name, dimension.low, dimension.high, step=dimension.step, log=dimension.log
            )
    return params


def to_python_scalar(value: Any) -> Any:
    """Return a NumPy scalar as a Python one, and any other value as it is."""
    return value.item() if isinstance(value, np.generic) else value


@shared_change
def quiet_optuna() -> Iterator[None]:
    """Keep Optuna from announcing every study and trial, which cvtrack reports itself."""
    optuna_logger = logging.getLogger("optuna")
    level = optuna_logger.level
    optuna_logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            # This one is about storages, and ours is in memory.
            warnings.filterwarnings("ignore", "Choices for a categorical")
            warnings.filterwarnings("ignore", "Argument ``group``", ExperimentalWarning)
            yield
    finally:
        optuna_logger.setLevel(level)


def _make_dimension(path: str, given: Any) -> Dimension:
    if isinstance(given, Dimension):
        return given
    if isinstance(given, CategoricalDistribution):
        given = given.choices
    if isinstance(given, Sequence | np.ndarray) and not isinstance(given, str) and len(given):
        return Choices(tuple(clonable(to_python_scalar(value)) for value in given))
    scipy_name = getattr(getattr(given, "dist", None), "name", None)
    if scipy_name == "randint":
        low, high = given.support()
        return IntDistribution(int(low), int(high))
    if scipy_name in ("uniform", "loguniform", "reciprocal"):
        low, high = given.support()
        return FloatDistribution(low, high, log=scipy_name != "uniform")
    raise InputError(
        f"`space` has {scipy_name or show_argument(given)} for {path!r}. Give an Optuna "
        "distribution, a list of at least one choice, or SciPy's uniform, loguniform or randint."
    )
