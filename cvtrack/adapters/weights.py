"""How `sample_weight` reaches an estimator, with metadata routing on or off."""

from inspect import Parameter, signature

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from cvtrack.common.types import Estimator


def weight_argument(estimator: Estimator) -> str | None:
    """Return the argument of `fit` that carries weights to the predictor, if there is one."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        argument = weight_argument(last)
        if argument is None or get_config()["enable_metadata_routing"]:
            return argument
        return f"{name}__{argument}"
    parameters = signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values()):
        # Wrappers such as TransformedTargetRegressor hand what they get to the estimator inside.
        inside = getattr(estimator, "regressor", getattr(estimator, "estimator", None))
        return "sample_weight" if inside is None else weight_argument(inside)
    return None


def asks_for_weights(transformer: Estimator) -> bool:
    """Return whether a transformer requests weights through metadata routing."""
    if not get_config()["enable_metadata_routing"]:
        return False
    return bool(get_routing_for_object(transformer).consumes("fit", ["sample_weight"]))
