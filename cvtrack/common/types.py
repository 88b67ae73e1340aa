"""The types of what users pass in.

They are protocols, so that they can be named without importing pandas, scikit-learn or Optuna.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol


class Estimator(Protocol):
    """An object that follows scikit-learn's conventions for an estimator or a pipeline."""

    fit: Callable[..., Any]
    get_params: Callable[..., dict[str, Any]]

    def __getattr__(self, name: str) -> Any: ...


class Array(Protocol):
    """A DataFrame, a Series, a NumPy array or a sparse matrix."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class Splitter(Protocol):
    """A scikit-learn splitter, such as `GroupKFold(5)`."""

    split: Callable[..., Iterable[Any]]


class OptunaSampler(Protocol):
    """An Optuna sampler, such as `TPESampler()`."""

    sample_independent: Callable[..., Any]


Features = Array | Sequence[Any]
"""`X`: a table, a sparse matrix or a list of texts."""

RowValues = Array | Sequence[Any]
"""One value for each row, such as `y` or `groups`."""

SearchSpace = Mapping[str, Any]
"""Parameter paths to Optuna distributions, lists of choices or SciPy distributions."""

ModelFunction = Callable[[Any], Estimator]
"""A function from an Optuna trial to an estimator."""

Models = (
    Estimator
    | ModelFunction
    | Mapping[str, Estimator | ModelFunction | tuple[Estimator, SearchSpace]]
)
"""One model, or several by name."""

Scorer = Callable[..., float]
"""A function of `(estimator, X, y)`, such as `make_scorer` returns."""

Scoring = str | Scorer | Sequence[str | Scorer] | Mapping[str, str | Scorer]
"""One metric, or several."""

Splits = int | float | Literal["loo"] | Mapping[str, Any] | Splitter | Iterable[Any]
"""A fold count, `"loo"`, a dict of fold options, a splitter, or (train, test) pairs."""

Sampler = Literal["tpe", "random", "grid"] | Callable[[int], OptunaSampler]
"""The name of a sampler, or a function from a seed to one."""

FilePath = str | PathLike[str]
