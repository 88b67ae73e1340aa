"""How far predicted risks are from the observed ones, by logistic recalibration."""

from math import nan

import numpy as np
from scipy.special import expit, logit

from cvtrack.data.tasks.task import Task
from cvtrack.metrics.leave_out import TestedRows

_EDGE = 1e-6
"""Risks of 0 and 1 are moved this far inwards, as they have no logit."""

_MAX_STEPS = 50


def calibration_slope(
    task: Task, y: np.ndarray, proba: np.ndarray, weight: np.ndarray | None
) -> float:
    """Return the slope of a logistic regression on the risks' logits. Below 1 is too bold."""
    logits = _logits(task, proba)
    if np.ptp(logits) == 0:
        return nan
    return float(_fit_logistic(_with_intercept(logits), 0, y == task.positive, weight)[1])


def calibration_intercept(
    task: Task, y: np.ndarray, proba: np.ndarray, weight: np.ndarray | None
) -> float:
    """Return what must be added to the logits to get the mean risk right. Below 0 is too high."""
    design = np.ones((len(y), 1))
    return float(_fit_logistic(design, _logits(task, proba), y == task.positive, weight)[0])


def quick_slope(rows: TestedRows) -> np.ndarray:
    logits = _logits(rows.task, rows.response)
    if np.ptp(logits) == 0:
        return np.full(rows.units.count + 1, nan)
    return _leave_out(rows, _with_intercept(logits), 0)[:, 1]


def quick_intercept(rows: TestedRows) -> np.ndarray:
    return _leave_out(rows, np.ones((len(rows.y), 1)), _logits(rows.task, rows.response))[:, 0]


def _leave_out(rows: TestedRows, design: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
    """Return the coefficients on all rows and, by one Newton step from those, without each unit."""
    is_case = rows.y == rows.task.positive
    coefficients = _fit_logistic(design, offset, is_case, rows.sample_weight)
    if np.isnan(coefficients).any():
        return np.full((rows.units.count + 1, len(coefficients)), nan)
    risk = expit(offset + design @ coefficients)
    residual, variance = rows.weight * (is_case - risk), rows.weight * risk * (1 - risk)
    gradients = np.array([rows.units.sums(residual * column) for column in design.T]).T
    information = np.array(
        [[rows.units.sums(variance * a * b) for a in design.T] for b in design.T]
    ).T
    return coefficients + (np.linalg.pinv(information) @ gradients[..., None])[..., 0]


def _with_intercept(logits: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(logits)), logits - logits.mean()])


def _logits(task: Task, proba: np.ndarray) -> np.ndarray:
    return logit(proba[:, task.positive].astype(float).clip(_EDGE, 1 - _EDGE))


def _fit_logistic(
    design: np.ndarray, offset: np.ndarray | float, is_case: np.ndarray, weight: np.ndarray | None
) -> np.ndarray:
    """Return the coefficients by Newton's method, or NaN if they grow without end.

    scikit-learn's logistic regression takes no offset.
    """
    weight = np.ones(len(design)) if weight is None else weight
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MAX_STEPS):
        risk = expit(offset + design @ coefficients)
        information = design.T @ (design * (weight * risk * (1 - risk))[:, None])
        if not np.linalg.det(information) > 0:
            break
        step = np.linalg.solve(information, design.T @ (weight * (is_case - risk)))
        coefficients += step / max(1, abs(step).max())  # a long step can overshoot
        if abs(step).max() < 1e-9:
            return coefficients
    return np.full(design.shape[1], nan)
