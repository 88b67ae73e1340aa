"""Letting a classifier that knows only the labels 0, 1, 2 and so on be fitted on any labels.

It is put into a vote of one, which translates them. A logged model then needs no class of ours.
"""

from sklearn.pipeline import Pipeline

from cvtrack.adapters.pipelines import with_params
from cvtrack.adapters.registry import adapter_for
from cvtrack.adapters.scikit_learn_private import has_usual_clone
from cvtrack.common.types import Estimator


def needs_label_codes(estimator: Estimator) -> bool:
    """Return whether the labels that an estimator is given reach such a classifier unchanged."""
    inner = _inner_estimator(estimator)
    if inner is not None:
        return needs_label_codes(inner)
    return adapter_for(estimator).needs_label_codes(estimator)


def with_label_codes(estimator: Estimator) -> Estimator:
    """Return an estimator that `needs_label_codes`, changed or wrapped so that it does not."""
    from sklearn.ensemble import VotingClassifier

    inner = _inner_estimator(estimator)
    is_search = hasattr(estimator, "refit") and not hasattr(estimator, "thresholds")
    if inner is None or is_search:  # a search has paths that lead to its inner estimator
        return VotingClassifier([("model", estimator)], voting="soft")
    name = estimator.steps[-1][0] if isinstance(estimator, Pipeline) else "estimator"
    return with_params(estimator, {name: with_label_codes(inner)})


def _inner_estimator(estimator: Estimator) -> Estimator | None:
    if isinstance(estimator, Pipeline):
        return estimator.steps[-1][1]
    # Searches, calibrators and thresholds hand labels on. Ensembles translate them already.
    hands_labels_on = hasattr(estimator, "cv") or hasattr(estimator, "threshold")
    is_fitted_here = has_usual_clone(estimator)
    return getattr(estimator, "estimator", None) if hands_labels_on and is_fitted_here else None
