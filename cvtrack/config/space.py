"""Search spaces: from parameter paths to ranges and choices, which may nest."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import BaseTrial

from cvtrack.common.labels import is_plain, label
from cvtrack.exceptions import InputError, show_argument


@dataclass(frozen=True)
class Choices:
    values: tuple[Any, ...]
    under: Mapping[int, "Space"] = field(default_factory=dict)
    """The parameters that exist only when the value at that position is chosen."""

    @cached_property
    def labels(self) -> tuple[Any, ...]:
        """What Optuna sees. It takes only plain values, and tells them apart with `==`, under which 1 is 1.0."""
        if all(map(is_plain, self.values)) and len(set(self.values)) == len(self.values):
            return self.values
        names = [label(value) for value in self.values]
        counts = Counter(names)
        return tuple(
            name if counts[name] == 1 else f"{name} #{at + 1}" for at, name in enumerate(names)
        )


Space = Mapping[str, FloatDistribution | IntDistribution | Choices]


def make_space(given: Any) -> Space:
    if not isinstance(given, Mapping):
        raise InputError(
            f"`space` is a {type(given).__name__}. Give a dict from parameter paths to ranges or "
            "choices."
        )
    return {path: _dimension(path, dimension) for path, dimension in given.items()}


def _dimension(path: str, given: Any) -> FloatDistribution | IntDistribution | Choices:
    if isinstance(given, FloatDistribution | IntDistribution | Choices):
        return given
    if isinstance(given, CategoricalDistribution):
        given = given.choices
    if isinstance(given, Sequence | np.ndarray) and not isinstance(given, str) and len(given):
        return Choices(tuple(map(unboxed, given)))
    family = getattr(getattr(given, "dist", None), "name", None)
    if family == "randint":
        return IntDistribution(int(given.support()[0]), int(given.support()[1]))
    if family in ("uniform", "loguniform", "reciprocal"):
        return FloatDistribution(given.support()[0], given.support()[1], log=family != "uniform")
    raise InputError(
        f"`space` has {family or show_argument(given)} for {path!r}. Give an Optuna distribution, "
        "a list of at least one choice, or SciPy's uniform, loguniform or randint."
    )


def all_choices(space: Space) -> Iterator[Any]:
    """Yield every value that the space lists, at any depth."""
    for dimension in space.values():
        if isinstance(dimension, Choices):
            yield from dimension.values
            for branch in dimension.under.values():
                yield from all_choices(branch)


def unboxed(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def suggest(space: Space, trial: BaseTrial, branch: str = "") -> dict[str, Any]:
    """The trial's value for each path that exists under its choices."""
    params: dict[str, Any] = {}
    # In sorted order a grid is walked as scikit-learn walks it, so that ties fall the same way.
    for path in sorted(space):
        if path in params:  # what a choice sets for itself stands
            continue
        # Optuna allows one distribution for a name, and a path may have another under each choice.
        dimension, name = space[path], branch + path
        if isinstance(dimension, Choices):
            chosen = dimension.labels.index(trial.suggest_categorical(name, dimension.labels))
            params[path] = dimension.values[chosen]
            params |= suggest(
                dimension.under.get(chosen, {}), trial, f"{name}={dimension.labels[chosen]}/"
            )
        else:
            draw: Any = (
                trial.suggest_int if isinstance(dimension, IntDistribution) else trial.suggest_float
            )
            params[path] = draw(
                name, dimension.low, dimension.high, step=dimension.step, log=dimension.log
            )
    return params
