"""The adapter for imbalanced-learn, whose samplers change the rows in the middle of a pipeline."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from cvtrack.adapters.adapter import Adapter
from cvtrack.common.types import Estimator


class ImbalancedLearnAdapter(Adapter):
    package = "imblearn"
    trusted_modules = ("imblearn",)


def is_sampler(step: object) -> bool:
    return hasattr(step, "fit_resample")


def has_sampler(estimator: object) -> bool:
    """Return whether an estimator is a pipeline with a sampler among its own steps."""
    return isinstance(estimator, Pipeline) and any(is_sampler(step) for _, step in estimator.steps)


def picks_rows(sampler: Estimator) -> bool:
    """Return whether a sampler only drops or repeats rows, and says which. SMOTE makes new ones."""
    if not hasattr(sampler, "__sklearn_tags__"):
        return False
    tags = getattr(get_tags(sampler), "sampler_tags", None)
    return bool(tags and tags.sample_indices)


def picked_rows(fitted_sampler: Estimator) -> np.ndarray | None:
    """Return the position in its input of each row that a sampler gave out, if it has one."""
    return np.asarray(fitted_sampler.sample_indices_) if picks_rows(fitted_sampler) else None


def pipeline_for(steps: list[tuple[str, Any]], candidates: Iterable[object]) -> Pipeline:
    """Return a pipeline of these steps that can also hold each of the `candidates`."""
    if not any(map(is_sampler, candidates)):
        return Pipeline(steps)
    return import_module("imblearn.pipeline").Pipeline(steps)
