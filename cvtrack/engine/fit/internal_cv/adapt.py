"""Before any fit: switching off or refusing those of an estimator's own splits that cannot follow the rules."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import TimeSeriesSplit
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.metadata_routing import get_routing_for_object

from cvtrack.adapters.pipelines import final_stage
from cvtrack.data.dataset import Dataset
from cvtrack.engine.fit.internal_cv.fit_step import (
    estimators_in,
    has_splits,
    stops_early,
    takes_validation_rows,
)
from cvtrack.engine.fit.threshold import aim_at_positive
from cvtrack.exceptions import InputError

_SPLITTING_PARAMS = ("cv", "early_stopping", "n_iter_no_change", "probability")


def settle(estimator: Any, data: Dataset) -> None:
    """Change `estimator` in place, or raise `InputError`."""
    aim_at_positive(estimator, data.target)
    if data.groups is None and data.time is None:
        return
    last = final_stage(estimator)
    for each, params in estimators_in(estimator):
        if defaults := _safe_defaults(each, params):
            each.set_params(**defaults)
        for problem in _problems(each, params | defaults, each is last, data):
            raise InputError(f"{type(each).__name__} {problem}")


def _safe_defaults(estimator: Any, params: dict[str, Any]) -> dict[str, Any]:
    if params.get("early_stopping") == "auto" and stops_early(params):
        return {"early_stopping": False}
    # Given folds in place of leave-one-out, RidgeCV would also change its measure, to R².
    if isinstance(estimator, RidgeCV) and params["cv"] is None and params["scoring"] is None:
        return {"scoring": "neg_mean_squared_error"}
    if (
        isinstance(estimator, StackingRegressor) and params["final_estimator"] is None
    ):  # it would make one out of reach
        return {"final_estimator": RidgeCV(scoring="neg_mean_squared_error")}
    return {}


def _problems(
    estimator: Any, params: dict[str, Any], is_last: bool, data: Dataset
) -> Iterator[str]:
    roles = " and ".join(
        f"`{role}`" for role in ("groups", "time") if getattr(data, role) is not None
    )
    if params.get("probability") is True:
        yield (
            f"with probability=True calibrates on a split of its own, which ignores {roles}. "
            "Remove that parameter, and wrap the model in CalibratedClassifierCV."
        )
    if stops_early(params) and not (is_last and takes_validation_rows(estimator)):
        other = (
            "make it the pipeline's last step"
            if takes_validation_rows(estimator)
            else "use HistGradientBoosting"
        )
        yield (
            f"stops early on a split that cannot follow {roles} here. Switch early stopping off "
            f"and tune the number of rounds, or {other}."
        )
    grids = params.get("param_grid") or params.get("param_distributions") or []
    for path in (path for grid in (grids if isinstance(grids, list) else [grids]) for path in grid):
        if path.rpartition("__")[2] in _SPLITTING_PARAMS and _could_split(estimator, path):
            yield (
                f"searches over {path!r}, whose splits would ignore {roles}. Tune it in cvtrack's "
                "own space."
            )
    if not has_splits(params):
        return
    if data.time is not None and (remedy := _without_partition(estimator, params)):
        yield (
            "needs an out-of-fold value for every row, and under `time` the earliest rows have no "
            f"past. {remedy}"
        )
    if _ignores_roles(params["cv"], data):
        yield (
            f"has cv={params['cv']!r:.60}, which cannot follow {roles}. Give it a fold count, such "
            "as cv=5, and its folds are drawn like the evaluation's own."
        )


def _could_split(search: Any, path: str) -> bool:
    """Beside `early_stopping`, `n_iter_no_change` is only the patience. Without it, it is the switch."""
    switch = path.replace("n_iter_no_change", "early_stopping")
    return switch == path or switch not in search.estimator.get_params()


def _without_partition(estimator: Any, params: dict[str, Any]) -> str:
    """What to use instead, if the estimator needs each row tested exactly once. Others that do fail when fitted."""
    if isinstance(estimator, TargetEncoder):
        return (
            "Use OneHotEncoder or OrdinalEncoder, or add each category's mean over earlier rows as "
            "a column."
        )
    if isinstance(estimator, StackingClassifier | StackingRegressor):
        return "Use VotingClassifier or VotingRegressor."
    if isinstance(estimator, CalibratedClassifierCV) and params["ensemble"] is False:
        return "Set ensemble=True."
    return ""


def _ignores_roles(cv: Any, data: Dataset) -> bool:
    """What can be told without drawing. Any other splitter is audited in each fit."""
    if cv is None or isinstance(cv, Real):
        return False
    if not hasattr(cv, "split"):  # positions, which cannot suit the rows of every fold
        return True
    if not type(cv).__module__.startswith("sklearn."):
        return False
    if data.time is not None:
        return not isinstance(cv, TimeSeriesSplit)
    return not get_routing_for_object(cv).consumes("split", ["groups"])
