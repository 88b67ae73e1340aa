"""What kind of metric a scorer of the user's is, found by trying it on made-up predictions."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np

from cvtrack.data.dataset import Dataset
from cvtrack.evaluation.replay import Replay
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.predictions import Predictions
from cvtrack.metrics.scored import ScoredModel

_MAX_CHECKED_FOLDS = 20
_MAX_ROWS = 2_000
_SIZE_TOLERANCE = 0.05
"""How far a value may move when each row is listed twice, as it does under `std(ddof=1)`."""


def complete_metric(scored: Sequence[ScoredModel], data: Dataset, seed: int) -> Metric:
    """Return the metric of these models, made able to score any of their predictions.

    It stays as it is if the stored predictions do not give its fold scores, as when it looks into
    the model, or if its value depends on the number of rows in a way that a sum does not.
    """
    metric, task, first = scored[0].metric, data.task, scored[0]
    if not metric.scorer:
        return metric
    replay = Replay.of(metric, data, seed)
    with warnings.catch_warnings(action="ignore"):
        if not all(_gives_fold_scores(replay, model) for model in scored):
            return metric
        sample = _sample(first.predictions)
        probes = [sample, _shuffled(sample), *_extremes(sample, data)[:1]]
        once = np.array([replay.as_returned(probe) for probe in probes])
        twice = np.array([replay.as_returned(Predictions.concat([probe] * 2)) for probe in probes])
        if np.isnan(once).all():
            return metric

        is_total = not _agree(once, twice, _SIZE_TOLERANCE) and _agree(2 * once, twice)
        if is_total:
            replay = replace(replay, total_over=len(first.predictions.y) / len(first.folds))
        elif not _agree(once, twice, _SIZE_TOLERANCE) and all(
            task.has_variety(fold.y, "two values") for fold in first.folds
        ):
            return metric
        averages_rows = _averages_rows(replay, probes)
        return replace(
            metric,
            replay=replay,
            bounds=_bounds(
                replay, sample, [replay(fold) for fold in first.folds[:_MAX_CHECKED_FOLDS]]
            ),
            needs="one value" if averages_rows else "two values",
            averages_rows=averages_rows,
            is_total=is_total,
            ranks_rows=task.positive is not None and _ranks_rows(replay, sample),
        )


def _gives_fold_scores(replay: Replay, scored: ScoredModel) -> bool:
    replayed = [replay.as_returned(fold) for fold in scored.folds[:_MAX_CHECKED_FOLDS]]
    given = scored.fold_scores[:_MAX_CHECKED_FOLDS]
    return _agree(np.where(np.isfinite(given), given, np.nan), replayed)


def _agree(
    first: Sequence[float] | np.ndarray,
    second: Sequence[float] | np.ndarray,
    tolerance: float = 1e-6,
) -> bool:
    scale = np.abs(np.nan_to_num(first)).max()
    return np.allclose(first, second, rtol=0, atol=tolerance * scale, equal_nan=True)


def _sample(tested: Predictions) -> Predictions:
    """Return some of the predictions in random order, with the rarer targets well represented."""
    order = np.random.RandomState(0).permutation(len(tested.y))
    if len(order) > _MAX_ROWS:
        by_target = np.argsort(tested.y.reshape(len(order), -1)[:, 0], kind="stable")
        ends = [*by_target[: _MAX_ROWS // 10], *by_target[-_MAX_ROWS // 10 :]]
        order = order[np.isin(order, [*order[:_MAX_ROWS], *ends])]
    return replace(tested.take(order), fold=np.ones(len(order), dtype=int))


def _shuffled(tested: Predictions) -> Predictions:
    return replace(tested, responses=tested.take(np.roll(np.arange(len(tested.y)), 1)).responses)


def _extremes(tested: Predictions, data: Dataset) -> list[Predictions]:
    """Return perfect predictions for the same rows, and then some that are as wrong as can be."""
    return [
        replace(tested, responses=responses) for responses in data.task.extreme_responses(tested.y)
    ]


def _averages_rows(replay: Replay, probes: list[Predictions]) -> bool:
    """Return whether the value on all rows is the weighted mean of those on two unlike parts."""
    whole, from_parts = [], []
    for probe in probes:
        order = np.argsort(probe.y.reshape(len(probe.y), -1)[:, 0], kind="stable")
        parts = [probe.take(entries) for entries in np.split(order, [max(len(order) // 3, 1)])]
        weights = [
            len(part.y) if replay.total_over else part.weight_or_ones.sum() for part in parts
        ]
        whole.append(replay(probe))
        from_parts.append(np.average([replay(part) for part in parts], weights=weights))
    return _agree(whole, from_parts)


def _ranks_rows(replay: Replay, sample: Predictions) -> bool:
    """Return whether the value depends on the order of the scores, and on nothing else of them."""
    ranked = sample.ranked()
    reverse = {name: 1 - values for name, values in ranked.responses.items() if values.ndim == 2}
    value, in_reverse = (
        replay(sample),
        replay(replace(ranked, responses=ranked.responses | reverse)),
    )
    return _agree([value], [replay(ranked)]) and not _agree([value], [in_reverse])


def _bounds(replay: Replay, sample: Predictions, seen: list[float]) -> tuple[float, float]:
    """Return the least and greatest values, where extreme predictions give them on any rows."""
    n_rows = len(sample.y)
    samples = [sample.take(slice(n_rows - n_rows * cut // 7)) for cut in range(3)]
    values = np.array(
        [[replay(probe) for probe in _extremes(part, replay.data)] for part in samples]
    )
    others = [*seen, replay(sample), replay(_shuffled(sample))]
    everything = np.array([*values.ravel(), *others])
    least, greatest = np.nanmin(everything), np.nanmax(everything)

    def is_limit(value: float, by_sample: np.ndarray) -> bool:
        return _agree([value] * len(by_sample), by_sample, 1e-9)

    # Average precision, for one, has no least value that all rows share, but is never negative.
    low, high = (0 if least >= 0 else -inf), inf
    if is_limit(least, np.fmin.reduce(values, axis=1)):
        low = float(f"{least:.12g}")
    if is_limit(greatest, np.fmax.reduce(values, axis=1)):
        high = float(f"{greatest:.12g}")
    elif replay.data.task.classes and low == 0 and greatest <= 1 and not replay.metric.loss:
        high = 1
    return (low, high) if low < high else (-inf, inf)
