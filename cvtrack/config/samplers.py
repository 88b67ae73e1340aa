"""Where a search's trials come from.

Grid points, random points and TPE's first points depend on no data. They are drawn once for each
model and tried in all of its searches, which lets those searches share fits.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from optuna import Study, create_study
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, Trial, create_trial

from cvtrack.common.errors import USER_ERRORS, describe_error, did_you_mean, show_argument
from cvtrack.common.seeds import derive_seed
from cvtrack.config.enqueue import enqueued_point
from cvtrack.config.model import Model
from cvtrack.config.space import Choices, quiet_optuna, suggest
from cvtrack.exceptions import InputError, OptionError

SAMPLER_NAMES = ("tpe", "random", "grid")
STARTUP_TRIALS = 10
MAX_GRID = 20_000
_MADE_UP_TRIALS = 50

Point = dict[str, Any]
"""A trial's params, by the names and values that Optuna sees."""


@dataclass(frozen=True, eq=False)
class Sampling:
    """How the searches of one model propose their trials."""

    model: Model
    sampler: str | Callable[[int], BaseSampler]
    trials: int
    common: tuple[Point, ...]
    """The first trials of every search."""
    seed: int

    def seed_for(self, fold: int) -> int:
        """Return the seed of a fold's sampler. The final search is fold 0."""
        return self.seed if len(self.common) == self.trials else derive_seed(self.seed, fold)

    def spread(self, count: int) -> Sequence[Point]:
        """Return up to `count` points from all over the space."""
        count = min(count, self.trials)
        if len(self.common) < count:
            return _random_points(self.model, count, self.seed)
        positions = np.linspace(0, len(self.common) - 1, count, dtype=int)
        return [self.common[position] for position in positions]

    def create_study(self, fold: int, direction: Literal["minimize", "maximize"]) -> Study:
        seed = self.seed_for(fold)
        if callable(self.sampler):
            sampler = self.sampler(seed)
        else:
            space = self.model.space.values()
            has_branches = any(
                isinstance(dimension, Choices) and dimension.under for dimension in space
            )
            is_conditional = has_branches or bool(self.model.function)
            sampler = TPESampler(seed=seed, n_startup_trials=STARTUP_TRIALS, group=is_conditional)
        return create_study(sampler=sampler, direction=direction)


def make_sampling(
    model: Model, sampler: Any, trials: int, seed: int, enqueued: Sequence[Mapping[str, Any]] = ()
) -> Sampling:
    """Return how a model's trials are proposed. The `enqueued` params come first, and count."""
    seed = derive_seed(seed, "sampler", model.name)
    _check_sampler(sampler, seed)
    with quiet_optuna():
        first = tuple(enqueued_point(model, params, seed) for params in enqueued)
        if not model.is_tuned:
            return Sampling(model, "grid", 1, ({},), seed)
        if sampler == "grid":
            common = first + tuple(point for point in _grid_points(model) if point not in first)
            return Sampling(model, sampler, len(common), common, seed)

        if len(first) > trials:
            raise OptionError(
                ("enqueue",), f"lists {len(first)} trials, and `trials` is {trials}. Raise that."
            )
        if callable(sampler):
            _check_packages(sampler(seed), trials)
            return Sampling(model, sampler, trials, first, seed)
        count = trials if sampler == "random" else min(trials, STARTUP_TRIALS)
        common = first + _random_points(model, count - len(first), seed)
    return Sampling(model, sampler, trials, common, seed)


def _check_packages(sampler: BaseSampler, trials: int) -> None:
    """Have a sampler propose one trial late in a made-up study.

    Some import a package only then. Without it, all but their first trials would fail.
    """
    space: dict[str, BaseDistribution] = dict.fromkeys(("x", "y"), FloatDistribution(0, 1))
    points = np.random.RandomState(0).random_sample((min(trials - 1, _MADE_UP_TRIALS), 2))
    try:
        study = create_study(sampler=sampler)
        study.add_trials(
            create_trial(params={"x": x, "y": y}, distributions=space, value=x + y)
            for x, y in points
        )
        study.ask(space)
    except ImportError as error:
        raise OptionError(
            ("sampler",),
            f"needs a package that is not installed. Install it: {describe_error(error)}",
        ) from error
    except Exception:  # it may be made for the real space alone
        return


def _check_sampler(sampler: Any, seed: int) -> None:
    if callable(sampler):
        if not isinstance(sampler, type) and isinstance(sampler(seed), BaseSampler):
            return
        problem = "must be a function such as `lambda seed: TPESampler(seed=seed)`."
    elif isinstance(sampler, BaseSampler):
        problem = "is one sampler, but each search needs its own. Give `lambda seed: ...`."
    elif isinstance(sampler, str) and sampler in SAMPLER_NAMES:
        return
    else:
        problem = f"is {show_argument(sampler)}. {did_you_mean(sampler, SAMPLER_NAMES)}"
    raise OptionError(("sampler",), problem)


def _point(model: Model, trial: Trial) -> Point:
    with suppress(*USER_ERRORS):  # it is raised again in the search, where it is recorded
        if model.function:
            model.call(trial)
        else:
            suggest(model.space, trial)
    return trial.params


def _random_points(model: Model, count: int, seed: int) -> tuple[Point, ...]:
    study = create_study(sampler=RandomSampler(seed))
    return tuple(_point(model, study.ask()) for _ in range(count))


def _grid_points(model: Model) -> tuple[Point, ...]:
    walker = _GridWalker()
    study = create_study(sampler=walker)
    points: list[Point] = []
    while not points or walker.advance():
        points.append(_point(model, study.ask()))
        if walker.continuous_param:
            raise InputError(
                f"The grid sampler needs a finite set of values for {walker.continuous_param!r}. "
                "Give it choices or a step, or use the 'tpe' sampler."
            )
        if len(points) > MAX_GRID:
            raise InputError(
                f"The grid of {model.name!r} has more than {MAX_GRID:,} points. Give each "
                "parameter fewer values, or use the 'tpe' sampler."
            )
    return tuple(points)


@dataclass
class _Cursor:
    """The position among one parameter's values."""

    n_values: int
    position: int = 0


class _GridWalker(BaseSampler):
    """Visits every point of a space that may show itself only as it is walked.

    It counts like an odometer, with the last parameter changing fastest.
    """

    def __init__(self) -> None:
        self.continuous_param = ""
        self._cursors: list[_Cursor] = []
        self._n_asked = 0

    def advance(self) -> bool:
        """Move to the next point, and return whether there is one."""
        self._n_asked = 0
        while self._cursors and self._cursors[-1].position + 1 == self._cursors[-1].n_values:
            self._cursors.pop()
        if self._cursors:
            self._cursors[-1].position += 1
        return bool(self._cursors)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        if isinstance(param_distribution, CategoricalDistribution):
            choices = param_distribution.choices
            return choices[self._next_position(len(choices))]
        assert isinstance(param_distribution, IntDistribution | FloatDistribution)
        low, high, step = param_distribution.low, param_distribution.high, param_distribution.step
        if step is None:
            self.continuous_param = param_name
            return low
        position = self._next_position(round((high - low) / step) + 1)
        return min(high, round(low + step * position, 12))

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Any
    ) -> dict[str, Any]:
        return {}

    def _next_position(self, n_values: int) -> int:
        if self._n_asked == len(self._cursors):
            self._cursors.append(_Cursor(n_values))
        self._n_asked += 1
        return self._cursors[self._n_asked - 1].position
