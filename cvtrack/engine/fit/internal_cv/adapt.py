"""Changing or refusing an estimator whose own splits would ignore groups or time."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.metadata_routing import get_routing_for_object

from cvtrack.adapters.pipelines import estimators_in, has_internal_cv
from cvtrack.adapters.registry import adapter_for
from cvtrack.common.types import Estimator
from cvtrack.data.dataset import Dataset
from cvtrack.exceptions import InputError

_SPLITTING_PARAMS = ("cv", "early_stopping", "n_iter_no_change", "probability")


def adapt_internal_cv(estimator: Estimator, data: Dataset) -> None:
    """Change an estimator in place, or raise `InputError` if that cannot make it sound."""
    if not data.has_dependent_rows:
        return
    for part, params in estimators_in(estimator):
        if changes := adapter_for(part).params_for_dependent_rows(part):
            part.set_params(**changes)
        for problem in _problems(part, params | changes, data):
            raise InputError(f"{type(part).__name__} {problem}")


def _problems(estimator: Estimator, params: dict[str, Any], data: Dataset) -> Iterator[str]:
    """Yield each problem, as the rest of a sentence that starts with the estimator's name."""
    adapter = adapter_for(estimator)
    roles = " and ".join(
        f"`{role}`" for role in ("groups", "time") if getattr(data, role) is not None
    )
    if params.get("probability") is True:
        yield (
            f"with probability=True calibrates on a split of its own, which ignores {roles}. "
            "Remove that parameter, and wrap the model in CalibratedClassifierCV."
        )
    if adapter.stops_early(estimator) and not adapter.takes_watched_rows(estimator):
        yield (
            f"stops early on a split that cannot follow {roles}. Switch early stopping off and "
            "tune the number of rounds, or use HistGradientBoosting."
        )

    for path in _searched_paths(params):
        if _could_split(estimator, path):
            yield (
                f"searches over {path!r}, whose splits would ignore {roles}. Tune it in cvtrack's "
                "own space."
            )
    if not has_internal_cv(params):
        return
    if data.time is not None and (remedy := adapter.remedy_under_time(estimator)):
        yield (
            "needs an out-of-fold value for every row, and under `time` the earliest rows have no "
            f"past. {remedy}"
        )
    if _ignores_roles(params["cv"], data):
        yield (
            f"has cv={params['cv']!r:.60}, which cannot follow {roles}. Give it a fold count, such "
            "as cv=5, and its folds are drawn like the evaluation's own."
        )


def _searched_paths(params: dict[str, Any]) -> list[str]:
    """Return the paths that an estimator such as `GridSearchCV` searches over."""
    grids = params.get("param_grid") or params.get("param_distributions") or []
    return [path for grid in (grids if isinstance(grids, list) else [grids]) for path in grid]


def _could_split(search: Estimator, path: str) -> bool:
    """Return whether some value of a searched parameter could make an estimator split its rows."""
    if path.rpartition("__")[2] not in _SPLITTING_PARAMS:
        return False
    # Beside `early_stopping`, `n_iter_no_change` is only the patience. Alone, it is the switch.
    switch = path.replace("n_iter_no_change", "early_stopping")
    return switch == path or switch not in search.estimator.get_params()


def _ignores_roles(cv: Any, data: Dataset) -> bool:
    """Return whether a `cv` is known to leak. Any other splitter is audited in each fit."""
    if cv is None or isinstance(cv, Real):
        return False
    if not hasattr(cv, "split"):  # fixed positions cannot suit the rows of every fold
        return True
    if not type(cv).__module__.startswith("sklearn."):
        return False
    if data.time is not None:
        return not isinstance(cv, TimeSeriesSplit)
    return not get_routing_for_object(cv).consumes("split", ["groups"])
