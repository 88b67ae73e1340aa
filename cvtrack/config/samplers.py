"""Where a search's candidates come from.

Grid points, random points and TPE's start-up points depend on no data. They are drawn once for each
model and tried in all of its searches, which lets those searches share fits.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna import Study, create_study
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, Trial

from cvtrack.common.seeds import derive
from cvtrack.config.model import Model
from cvtrack.config.quiet import quiet_optuna
from cvtrack.config.space import Choices, suggest
from cvtrack.exceptions import USER_ERRORS, InputError, KeyedError, show_argument, suggestion

NAMES = ("tpe", "random", "grid")
STARTUP_TRIALS = 10
MAX_GRID = 20_000


@dataclass(frozen=True, eq=False)
class Sampling:
    model: Model
    sampler: str | Callable[[int], BaseSampler]
    trials: int
    common: tuple[dict[str, Any], ...]
    """The first trials of every search, in Optuna's terms."""
    seed: int

    def seed_for(self, fold: int) -> int:
        """The seed of that fold's sampler; the final search is fold 0."""
        return self.seed if len(self.common) == self.trials else derive(self.seed, fold)

    def spread(self, count: int) -> Sequence[dict[str, Any]]:
        """Return up to `count` points from all over the space, in Optuna's terms."""
        count = min(count, self.trials)
        if self.common:
            return [
                self.common[position]
                for position in np.linspace(0, len(self.common) - 1, count, dtype=int)
            ]
        study = create_study(sampler=RandomSampler(self.seed))
        return [_point(self.model, study.ask()) for _ in range(count)]

    def study(self, fold: int, loss: bool) -> Study:
        seed = self.seed_for(fold)
        if callable(self.sampler):
            sampler = self.sampler(seed)
        else:
            nested = any(isinstance(it, Choices) and it.under for it in self.model.space.values())
            sampler = TPESampler(
                seed=seed,
                n_startup_trials=STARTUP_TRIALS,
                group=nested or bool(self.model.function),
            )
        return create_study(sampler=sampler, direction="minimize" if loss else "maximize")


def make_sampling(model: Model, sampler: Any, trials: int, seed: int) -> Sampling:
    seed = derive(seed, "sampler", model.name)
    if callable(sampler):
        if isinstance(sampler, type) or not isinstance(sampler(seed), BaseSampler):
            raise KeyedError(
                ("sampler",), "must be a function such as `lambda seed: TPESampler(seed=seed)`."
            )
    elif isinstance(sampler, BaseSampler):
        raise KeyedError(
            ("sampler",), "is one sampler, but each search needs its own. Give `lambda seed: ...`."
        )
    elif not isinstance(sampler, str) or sampler not in NAMES:
        raise KeyedError(("sampler",), f"is {show_argument(sampler)}. {suggestion(sampler, NAMES)}")

    if not model.tuned:
        return Sampling(model, "grid", 1, ({},), seed)
    with quiet_optuna():
        if sampler == "grid":
            points = _grid(model)
            return Sampling(model, sampler, len(points), points, seed)
        count = (
            0
            if callable(sampler)
            else trials
            if sampler == "random"
            else min(trials, STARTUP_TRIALS)
        )
        study = create_study(sampler=RandomSampler(seed))
        return Sampling(
            model, sampler, trials, tuple(_point(model, study.ask()) for _ in range(count)), seed
        )


def _point(model: Model, trial: Trial) -> dict[str, Any]:
    with suppress(*USER_ERRORS):  # it is raised again in the search, where it is recorded
        model.function(trial) if model.function else suggest(model.space, trial)
    return trial.params


def _grid(model: Model) -> tuple[dict[str, Any], ...]:
    odometer = _Odometer()
    study = create_study(sampler=odometer)
    points: list[dict[str, Any]] = []
    while not points or odometer.advance():
        points.append(_point(model, study.ask()))
        if odometer.continuous:
            raise InputError(
                f"The grid sampler needs a finite set of values for {odometer.continuous!r}. Give "
                "it choices or a step, or use the 'tpe' sampler."
            )
        if len(points) > MAX_GRID:
            raise InputError(
                f"The grid of {model.name!r} has more than {MAX_GRID:,} points. Give each "
                "parameter fewer values, or use the 'tpe' sampler."
            )
    return tuple(points)


class _Odometer(BaseSampler):
    """Walks a space that may reveal itself only as it is walked, with the last parameter turning fastest."""

    def __init__(self) -> None:
        self.wheels: list[
            list[int]
        ] = []  # for each parameter: its position, and its number of values
        self.depth = 0
        self.continuous = ""

    def advance(self) -> bool:
        self.depth = 0
        while self.wheels and self.wheels[-1][0] + 1 == self.wheels[-1][1]:
            self.wheels.pop()
        if self.wheels:
            self.wheels[-1][0] += 1
        return bool(self.wheels)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        it = param_distribution
        if isinstance(it, CategoricalDistribution):
            return it.choices[self._position(len(it.choices))]
        assert isinstance(it, IntDistribution | FloatDistribution)
        if it.step is None:
            self.continuous = param_name
            return it.low
        return min(
            it.high,
            round(it.low + it.step * self._position(round((it.high - it.low) / it.step) + 1), 12),
        )

    def _position(self, count: int) -> int:
        if self.depth == len(self.wheels):
            self.wheels.append([0, count])
        self.depth += 1
        return self.wheels[self.depth - 1][0]

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Any
    ) -> dict[str, Any]:
        return {}
