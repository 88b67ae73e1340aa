"""A tuned decision threshold, and the positive class that it is about."""

from typing import Any

from sklearn import metrics
from sklearn.model_selection import TunedThresholdClassifierCV

from cvtrack.adapters.pipelines import last_step
from cvtrack.data.tasks.task import Target

_OF_POSITIVE = ("f1", "jaccard", "precision", "recall")


def aim_at_positive(estimator: Any, target: Target) -> None:
    """scikit-learn's named scorers take the label 1 as positive, whatever the evaluation does."""
    tuner = _tuner(estimator)
    if tuner is not None and target.positive is not None and tuner.scoring in _OF_POSITIVE:
        function = getattr(metrics, f"{tuner.scoring}_score")
        tuner.set_params(scoring=metrics.make_scorer(function, pos_label=target.positive_label))


def threshold_of(fitted: Any, target: Target) -> float | None:
    """The positive class's probability, or decision value, above which that class is predicted."""
    tuner = _tuner(fitted)
    if tuner is None or target.positive is None:
        return None
    threshold = float(tuner.best_threshold_)
    label = (
        tuner._curve_scorer._get_pos_label()
    )  # no public attribute says which class the threshold is for
    if (tuner.classes_[1] if label is None else label) == target.positive_label:
        return threshold
    return (
        1 - threshold
        if tuner.response_method != "decision_function" and hasattr(tuner, "predict_proba")
        else -threshold
    )


def _tuner(estimator: Any) -> Any:
    estimator = last_step(estimator)
    return estimator if isinstance(estimator, TunedThresholdClassifierCV) else None
