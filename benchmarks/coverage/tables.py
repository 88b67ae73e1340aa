"""From draws to coverage figures. A cell is one scenario under one metric."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.coverage.draws import Draw
from cvtrack.config.model import BASELINE, SELECTED
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.differences import differences
from cvtrack.metrics.intervals import Estimate, estimate

METHODS = ("jackknife", "corrected_t")


def outcomes(draw: Draw) -> Iterator[dict[str, Any]]:
    """A row for each metric and method. A missing interval counts as a miss."""
    twins, against_baseline = ("left", "right"), (SELECTED, BASELINE)
    for name, scored in draw.scored.items():
        metric, truth = BUILTIN_METRICS[name], draw.truth[name]
        sealed = _holds(estimate(metric, draw.target, draw.holdout[name]), truth) if name in draw.holdout else np.nan
        # The baseline is chosen for the first metric. As in `compare`, it is not judged on another's predictions.
        judged = name == next(iter(draw.scored)) or metric.response != "prediction"
        for method in METHODS:
            found = estimate(metric, draw.target, scored[SELECTED], method)
            [alone] = differences(metric, draw.target, scored, [twins], method)
            among, gain = differences(metric, draw.target, scored, [twins, against_baseline], method)
            yield {
                "metric": name,
                "method": method,
                "coverage": _holds(found, truth),
                "too rosy": float(truth > found.high if metric.loss else truth < found.low),
                "false alarms": float(alone.better is not None),
                "false alarms at 97.5%": float(among.better is not None),
                "beats baseline": float(gain.better == SELECTED) if judged else np.nan,
                "holdout coverage": sealed if method == "jackknife" else np.nan,
                "width": found.high - found.low,
            }


def _holds(found: Estimate, truth: float) -> float:
    return float(found.low <= truth <= found.high)


def cells(table: pd.DataFrame) -> pd.DataFrame:
    """Shares in percent, and the mean width as a multiple of the corrected t's."""
    means = table.drop(columns="seed").groupby(["method", "scenario", "metric"], sort=False).mean()
    width = means.pop("width")
    return (100 * means).assign(width=[value / width["corrected_t", *cell[1:]] for cell, value in width.items()])


def overall(table: pd.DataFrame) -> pd.DataFrame:
    """Each figure with its Monte Carlo standard error. Metrics of one sample err together, so seeds are the units."""
    found = {}
    for method, each in cells(table).groupby("method", sort=False):
        by_seed = 100 * table[table["method"] == method].groupby("seed")[list(each.columns[:-1])].mean()
        found[method] = {
            name: f"{each[name].mean():.1f}% ± {by_seed[name].sem():.1f}" for name in by_seed.dropna(axis=1)
        }
        found[method] |= {
            "cells covering 90%": f"{(each['coverage'].round(6) >= 90).sum()} of {len(each)}",
            "worst cell": f"{each['coverage'].min():.0f}%",
            "width": f"{each['width'].mean():.2f}",
        }
    return pd.DataFrame(found).fillna("")


def by_scenario(table: pd.DataFrame) -> pd.DataFrame:
    rule = cells(table).loc["jackknife"].groupby("scenario", sort=False)
    means, rival = rule.mean(), cells(table).loc["corrected_t"].groupby("scenario", sort=False)["coverage"]
    return pd.DataFrame(
        {
            "samples": table.groupby("scenario", sort=False)["seed"].nunique(),
            "coverage": means["coverage"].round(),
            "worst metric": rule["coverage"].min().round(),
            "corrected t": rival.mean().round(),
            "width": means["width"].round(2),
            **means[["false alarms", "beats baseline", "holdout coverage"]].round(),
        }
    )
