"""The adapter for skorch. It also seeds torch for any other estimator that uses that."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from cvtrack.adapters.adapter import Adapter, FitInput
from cvtrack.common.types import Estimator

_COMPONENTS = (
    "module",
    "criterion",
    "optimizer",
    "iterator_train",
    "iterator_valid",
    "callbacks",
    "dataset",
)


class SkorchAdapter(Adapter):
    package = "skorch"
    stateful_module = "torch"

    def takes_unlisted_param(self, estimator: Estimator, name: str) -> bool:
        component, _, param = name.partition("__")
        return bool(param) and component in _COMPONENTS

    def is_fitted(self, estimator: Estimator) -> bool:
        return getattr(estimator, "initialized_", False)

    def reseed(self, seed: int) -> None:
        sys.modules["torch"].manual_seed(seed)

    def generator_restored(self) -> AbstractContextManager[Any]:
        return sys.modules["torch"].random.fork_rng(devices=[])

    @contextmanager
    def threads_held(self, threads: int) -> Iterator[None]:
        torch = sys.modules["torch"]
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)

    def stops_early(self, estimator: Estimator) -> bool:
        # Any callback may act on the validation loss, as a scheduler or a checkpoint does.
        has_split = getattr(estimator, "train_split", None) is not None
        return (
            has_split
            and isinstance(estimator.callbacks, list | tuple)
            and bool(estimator.callbacks)
        )

    def needs_watched_rows(self, estimator: Estimator) -> bool:
        return False

    def takes_watched_rows(self, estimator: Estimator) -> bool:
        return True

    def watched_size(self, estimator: Estimator) -> float:
        cv = getattr(estimator.train_split, "cv", 5)
        return cv if isinstance(cv, float) else 1 / cv if isinstance(cv, int) else 0.2

    def fit_watching(self, estimator: Estimator, train: FitInput, watched: FitInput) -> Estimator:
        from skorch.helper import predefined_split

        given = estimator.train_split
        estimator.set_params(
            train_split=predefined_split(estimator.get_dataset(watched.X, watched.y))
        )
        try:
            return estimator.fit(train.X, train.y, **train.arguments)
        finally:
            vars(estimator)["train_split"] = given  # the model must not keep those rows
