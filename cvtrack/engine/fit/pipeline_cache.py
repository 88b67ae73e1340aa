"""Fitting a pipeline so that its leading steps are fitted and applied once for each split."""

import random
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from pickle import PickleBuffer
from time import perf_counter
from typing import Any, TypeVar

from cachetools import RRCache

from cvtrack.adapters.pipelines import final_stage
from cvtrack.adapters.weights import asks_for_weights, weight_argument
from cvtrack.common.pickling import pickle_by_name
from cvtrack.common.randomness import reseed
from cvtrack.data.dataset import take
from cvtrack.data.splits.rows import Rows
from cvtrack.engine.fit.common_levels import keep_common_levels
from cvtrack.engine.fit.internal_cv.fit_step import fit_step
from cvtrack.engine.messages import Fit, Setting

T = TypeVar("T")
_MAX_ENTRIES = 512


class Cache:
    """Bounded in bytes. Splits are visited in a cycle, where evicting the least recently used would never hit."""

    def __init__(self, limit: int) -> None:
        floor = limit // _MAX_ENTRIES
        self._entries: Any = RRCache(
            limit, random.Random(0).choice, lambda value: max(floor, _bytes(value))
        )

    def get(self, key: tuple[str, ...], make: Callable[[], T], keep: bool) -> T:
        if key in self._entries:
            return self._entries[key]
        value = make()
        if keep:
            with suppress(ValueError):  # larger than the whole cache
                self._entries[key] = value
        return value


def _bytes(value: Any) -> int:
    buffers: list[PickleBuffer] = []
    return len(pickle_by_name(value, buffers).content) + sum(
        buffer.raw().nbytes for buffer in buffers
    )


class Stages:
    """One fit's estimator, as leading steps that may come from the cache and a last one that never does."""

    def __init__(self, estimator: Any, fit: Fit, setting: Setting, cache: Cache) -> None:
        self.estimator, self._fit, self._setting, self._cache = estimator, fit, setting, cache
        self._prefixes = fit.candidate.prefixes
        self._keep = fit.purpose == "trial"
        self.last = final_stage(estimator)
        self._rows = fit.train.positions()
        self.prefix_seconds = 0.0

    def fit(self) -> None:
        steps, X = self._fitted(len(self._prefixes))
        if steps:
            self.estimator.steps[: len(steps)] = steps
        self._call(self.last, "fit", X, weighted=True)

    def inputs(self, rows: Rows) -> Any:
        """Those rows as the last step takes them."""
        return self._applied(len(self._prefixes), rows)

    def _fitted(self, depth: int) -> tuple[list[Any], Any]:
        if not depth:
            return [], take(self._setting.data.X, self._rows)
        count, lineage = self._prefixes[depth - 1]

        def make() -> tuple[list[Any], Any]:
            steps, X = self._fitted(depth - 1)
            start = perf_counter()
            for _, step in _active(self.estimator.steps[len(steps) : count]):
                # What `fit_transform` returns is kept, since it may differ from what `transform`
                # would.
                if hasattr(step, "fit_transform"):
                    X = self._call(step, "fit_transform", X, asks_for_weights(step))
                else:
                    X = self._call(step, "fit", X, asks_for_weights(step)).transform(X)
            self.prefix_seconds += perf_counter() - start
            return steps + self.estimator.steps[len(steps) : count], X

        steps, X = self._cache.get((lineage, self._fit.train.key), make, self._keep)
        return steps, deepcopy(X)  # the next step may work in place

    def _applied(self, depth: int, rows: Rows) -> Any:
        if not depth:
            return take(self._setting.data.X, rows.positions())
        count, lineage = self._prefixes[depth - 1]

        def make() -> Any:
            X = self._applied(depth - 1, rows)
            start = perf_counter()
            for _, step in _active(
                self.estimator.steps[self._prefixes[depth - 2][0] if depth > 1 else 0 : count]
            ):
                reseed(self._setting.seed)
                X = step.transform(X)
            self.prefix_seconds += perf_counter() - start
            return X

        return deepcopy(self._cache.get((lineage, self._fit.train.key, rows.key), make, self._keep))

    def _call(self, step: Any, method: str, X: Any, weighted: bool) -> Any:
        data = self._setting.data
        weights = {}
        if weighted and data.weight is not None:
            weights = {weight_argument(step) or "sample_weight": data.weight[self._rows]}
        keep_common_levels(step, X)
        reseed(self._setting.seed)
        return fit_step(
            step, method, X, weights, data, self._rows, self._setting.seed, self._setting.gap
        )


def _active(steps: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in steps if step is not None and not isinstance(step, str)]
