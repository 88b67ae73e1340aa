"""Whether the intervals of one sample held the truth."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import rankdata

from benchmarks.coverage.draws import Draw, evaluation_of
from cvtrack.common.model_names import BASELINE
from cvtrack.evaluation.estimates import fitted_model_estimates
from cvtrack.evaluation.own_metrics import complete_metric
from cvtrack.metrics.differences import differences
from cvtrack.metrics.intervals import Estimate, estimate
from cvtrack.metrics.scored import ScoredModel

METHODS = ("jackknife", "corrected_t")
_LARGE = 5_000


def outcomes(draw: Draw) -> Iterator[dict[str, Any]]:
    """A row for each metric and method. A missing interval counts as a miss."""
    record, (evaluation, _) = draw.record, evaluation_of(draw.name, draw.seed)
    models, main = record.info.models, record.main_model
    for position, given in enumerate(evaluation.metrics):
        metric = complete_metric([record.scored(model, given) for model in models], evaluation.data, draw.seed)
        scored = {model: record.scored(model, metric) for model in record.scored_models}
        truth = draw.truth[metric.name]
        if np.isnan(truth):
            continue
        for method in METHODS:
            found = estimate(scored[main], method)
            row = {
                "scenario": draw.name,
                "seed": draw.seed,
                "metric": metric.name,
                "method": method,
                "coverage": _holds(found, truth),
                "too rosy": float(truth > found.high if metric.loss else truth < found.low),
                "width": found.high - found.low,
                "textbook width": _textbook_width(scored[main]),
            }
            if len(models) == 2:
                row["false alarms"] = float(differences(scored, [models], method)[0].better is not None)
            if not position:  # the baseline is chosen for the first metric
                row["beats baseline"] = float(differences(scored, [(main, BASELINE)], method)[0].better == main)
            if (
                method == "jackknife"
                and metric.function
                and metric.is_defined_on(draw.holdout.task, draw.holdout.codes)
            ):
                with warnings.catch_warnings(action="ignore"):
                    sealed = fitted_model_estimates(draw.model, draw.holdout, [metric], evaluation.options)
                row["holdout coverage"] = _holds(sealed[metric.name], draw.holdout_truth[metric.name])
            yield row


def _holds(found: Estimate, truth: float) -> float:
    return float(found.low <= truth <= found.high)


def _textbook_width(scored: ScoredModel) -> float:
    """The width of DeLong's or Wald's 95% interval on the pooled predictions, for large samples."""
    y, responses = scored.predictions.y, scored.predictions.responses
    if len(y) < _LARGE:
        return np.nan
    match scored.metric.name:
        case "roc_auc":
            scores, sides = responses["proba"][:, 1], [y == 0, y == 1]
            parts = [(rankdata(scores)[side] - rankdata(scores[side])) / (~side).sum() for side in sides]
        case "accuracy":
            parts = [y == responses["prediction"]]
        case "log_loss":
            parts = [np.log(responses["proba"][np.arange(len(y)), y])]
        case "mean_squared_error":
            parts = [(y - responses["prediction"]) ** 2]
        case "mean_absolute_error":
            parts = [abs(y - responses["prediction"])]
        case _:
            return np.nan
    return 2 * 1.96 * np.sqrt(sum(part.var(ddof=1) / len(part) for part in parts))
