"""Refusing an estimator that cannot be given the features, weights or metadata as they are."""

import numpy as np

from cvtrack.adapters.arguments import fit_arguments
from cvtrack.adapters.imbalanced_learn import has_sampler, is_sampler, picks_rows
from cvtrack.adapters.pipelines import (
    estimators_in,
    is_pairwise,
    predictor_of,
    separate_steps,
)
from cvtrack.common.types import Estimator
from cvtrack.data.containers import length_of
from cvtrack.data.dataset import Dataset
from cvtrack.engine.fit.pipeline_cache import must_encode_labels
from cvtrack.exceptions import InputError


def check_input(estimator: Estimator, data: Dataset) -> None:
    """Raise `InputError` unless the estimator can be fitted on rows of this data."""
    if is_pairwise(estimator) != data.is_pairwise:
        raise InputError(
            "Some of the estimators take a precomputed kernel or distance matrix, and others "
            "take features. One `X` cannot be both, so evaluate them apart."
        )
    name, last = separate_steps(estimator)[-1]
    keys = fit_arguments(last, data.metadata, name).values()
    if keys and must_encode_labels(estimator, data, [np.arange(len(data))]):
        raise InputError(
            f"{type(predictor_of(estimator)).__name__} takes `{min(keys)}` only with the labels "
            "0, 1, 2 and so on. Number the classes."
        )
    by_row = [key for key, value in data.metadata.items() if length_of(value) == len(data)]
    if data.weight is not None or by_row:
        for part, _ in estimators_in(estimator):
            if has_sampler(part):
                _check_samplers(part, by_row, is_weighted=data.weight is not None)


def _check_samplers(pipeline: Estimator, keys: list[str], is_weighted: bool) -> None:
    """Refuse a sampler that makes new rows, if a later step needs a value for each row."""
    for position, (_, sampler) in enumerate(pipeline.steps):
        if not is_sampler(sampler) or picks_rows(sampler):
            continue
        later = pipeline.steps[position + 1 :]
        needed = ["sample_weight"] if is_weighted else []
        needed += [key for name, step in later for key in fit_arguments(step, keys, name).values()]
        if needed:
            raise InputError(
                f"{type(sampler).__name__} makes new rows, which have no `{needed[0]}`. Use a "
                "sampler that only drops or repeats rows, such as RandomOverSampler, or leave "
                "that out."
            )
