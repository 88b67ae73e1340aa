"""Fitting a pipeline so that its leading steps are fitted and applied once for each split."""

import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from pickle import PickleBuffer
from time import perf_counter
from typing import Any, Literal, TypeVar

import numpy as np
from cachetools import RRCache

from cvtrack.adapters.arguments import asks_for_weights, fit_arguments, weight_argument
from cvtrack.adapters.generators import reseed
from cvtrack.adapters.label_codes import needs_label_codes, with_label_codes
from cvtrack.adapters.pipelines import final_step, separate_steps
from cvtrack.adapters.registry import takes_unlabelled_rows
from cvtrack.common.pickling import pickle_by_name
from cvtrack.common.types import Estimator
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import RowSet
from cvtrack.engine.fit.default_preprocessing import keep_common_levels
from cvtrack.engine.fit.internal_cv.fit_step import fit_step
from cvtrack.engine.messages import Fit, FitContext

_Value = TypeVar("_Value")
_Steps = list[tuple[str, Any]]
_MAX_ENTRIES = 512


class PrefixCache:
    """A worker's fitted steps and their outputs, up to a number of bytes.

    Entries are evicted at random. Splits are visited in a cycle, where evicting the least recently
    used would never give a hit.
    """

    def __init__(self, max_bytes: int) -> None:
        min_entry_bytes = max_bytes // _MAX_ENTRIES
        self._entries: Any = RRCache(
            max_bytes, random.Random(0).choice, lambda value: max(min_entry_bytes, _n_bytes(value))
        )

    def clear(self) -> None:
        self._entries.clear()

    def get(self, key: tuple[str, ...], make: Callable[[], _Value], keep: bool) -> _Value:
        """Return the cached value, or else make it. A new one is cached only if `keep` is set."""
        if key in self._entries:
            return self._entries[key]
        value = make()
        if keep:
            with suppress(ValueError):  # it is larger than the whole cache
                self._entries[key] = value
        return value


class CachedPipeline:
    """One fit's estimator: leading steps that may come from the cache, and a last that does not.

    Its methods take a `depth`, which counts the candidate's prefixes. Depth 0 is the raw features.
    """

    def __init__(
        self, estimator: Estimator, fit: Fit, context: FitContext, cache: PrefixCache
    ) -> None:
        self.estimator = estimator
        self.model = fit.candidate.model
        self.prefix_seconds = 0.0
        self.train_rows = fit.train.positions()
        self._train_key = fit.train.key
        if context.data.task.has_unlabelled_rows and not takes_unlabelled_rows(estimator):
            self.train_rows = context.data.labelled(self.train_rows)
            self._train_key += " labelled"
        self._context = context
        self._cache = cache
        self._prefixes = fit.candidate.prefixes
        self._is_repeated = fit.purpose == "trial"

    @property
    def last_step(self) -> Estimator:
        return final_step(self.estimator)

    def fit(self) -> None:
        steps, X = self._fit_prefix(len(self._prefixes))
        if steps:
            self.estimator.steps[: len(steps)] = steps
        name, last = separate_steps(self.estimator)[-1]
        arguments = self._arguments(name, last, is_weighted=True)
        if must_encode_labels(self.estimator, self._context.data, [self.train_rows]):
            self.estimator = with_label_codes(self.estimator)
        self._fit_one(self.last_step, "fit", X, arguments)

    def scored(self, rows: RowSet) -> np.ndarray:
        """Return those of some rows that can be scored."""
        return self._context.data.labelled(rows.positions())

    def transform(self, rows: RowSet) -> Any:
        """Return the `scored` rows as the last step takes them."""
        return self._apply_prefix(len(self._prefixes), rows)

    def _fit_prefix(self, depth: int) -> tuple[_Steps, Any]:
        """Return the fitted steps of a prefix, and their output for the training rows."""
        if not depth:
            return [], self._context.data.features(self.train_rows)

        def make() -> tuple[_Steps, Any]:
            earlier_steps, X = self._fit_prefix(depth - 1)
            start = perf_counter()
            for name, step in _transformers(self._steps_added_at(depth)):
                arguments = self._arguments(name, step, asks_for_weights(step))
                # `fit_transform` may give something else than `transform` would.
                if hasattr(step, "fit_transform"):
                    X = self._fit_one(step, "fit_transform", X, arguments)
                else:
                    X = self._fit_one(step, "fit", X, arguments).transform(X)
            self.prefix_seconds += perf_counter() - start
            return earlier_steps + self._steps_added_at(depth), X

        key = self._prefixes[depth - 1].digest, self._train_key
        steps, X = self._cache.get(key, make, keep=self._is_repeated)
        return steps, deepcopy(X)  # the next step may work in place

    def _apply_prefix(self, depth: int, rows: RowSet) -> Any:
        if not depth:
            return self._context.data.features(self.scored(rows), self.train_rows)

        def make() -> Any:
            X = self._apply_prefix(depth - 1, rows)
            start = perf_counter()
            for _, step in _transformers(self._steps_added_at(depth)):
                reseed(self._context.seed)
                X = step.transform(X)
            self.prefix_seconds += perf_counter() - start
            return X

        key = self._prefixes[depth - 1].digest, self._train_key, rows.key
        return deepcopy(self._cache.get(key, make, keep=self._is_repeated))

    def _steps_added_at(self, depth: int) -> _Steps:
        start = self._prefixes[depth - 2].n_steps if depth > 1 else 0
        return self.estimator.steps[start : self._prefixes[depth - 1].n_steps]

    def _arguments(self, name: str | None, step: Estimator, is_weighted: bool) -> dict[str, Any]:
        """Return the weights and the metadata that a step's `fit` gets."""
        data = self._context.data
        keys = fit_arguments(step, data.metadata, name)
        metadata = data.metadata_of(self.train_rows) if keys else {}
        arguments = {argument: metadata[key] for argument, key in keys.items()}
        if is_weighted and data.weight is not None:
            arguments[weight_argument(step) or "sample_weight"] = data.weight[self.train_rows]
        return arguments

    def _fit_one(
        self,
        step: Estimator,
        method: Literal["fit", "fit_transform"],
        X: Any,
        arguments: dict[str, Any],
    ) -> Any:
        keep_common_levels(step, X)
        reseed(self._context.seed)
        return fit_step(step, method, X, arguments, self.train_rows, self._context)


def must_encode_labels(
    estimator: Estimator, data: Dataset, training_sets: Iterable[np.ndarray]
) -> bool:
    """Return whether an estimator takes only label codes, and some training set has others."""
    if not data.task.classes or not needs_label_codes(estimator):
        return False
    for rows in training_sets:
        labels = [data.task.classes[code] for code in np.unique(data.codes[data.labelled(rows)])]
        if labels != list(range(len(labels))):
            return True
    return False


def _transformers(steps: _Steps) -> _Steps:
    """Return the steps that are not None or "passthrough"."""
    return [(name, step) for name, step in steps if step is not None and not isinstance(step, str)]


def _n_bytes(value: object) -> int:
    buffers: list[PickleBuffer] = []
    pickled = pickle_by_name(value, buffers)
    return len(pickled.content) + sum(buffer.raw().nbytes for buffer in buffers)
