"""The further tables of a record, which follow from its predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvtrack.evaluation.design import describe_design, held_out_groups
from cvtrack.evaluation.horizon import horizon_table
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.segments import segment_table
from cvtrack.evaluation.thresholds import at_thresholds, has_risks
from cvtrack.metrics.builtin import BUILTIN_METRICS
from cvtrack.metrics.intervals import estimate

_THRESHOLDS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9])
_N_THRESHOLDS = 5


def with_tables(record: Record, evaluation: Evaluation) -> Record:
    tables = dict(record.tables)
    if evaluation.segments:
        tables["segments"] = segment_table(record, evaluation.segments)
    if getattr(evaluation.outer, "horizon", None):
        tables["horizon"] = horizon_table(record, evaluation.data)
    if has_risks(record):
        tables["thresholds"] = at_thresholds(record, _usual_thresholds(record))
        tables["calibration"] = _calibration_table(record)
    record = replace(record, tables=tables, held_out_groups=held_out_groups(evaluation))
    return record.with_info(design=describe_design(evaluation))


def _usual_thresholds(record: Record) -> np.ndarray:
    """Return the round thresholds that are nearest to the share of positives."""
    share = np.mean(record.tested.y == record.info.task.positive)
    nearest = np.argsort(abs(np.log(_THRESHOLDS) - np.log(max(share, 1e-9))), kind="stable")
    return np.sort(_THRESHOLDS[nearest[:_N_THRESHOLDS]])


def _calibration_table(record: Record) -> pd.DataFrame:
    procedure, rows = record.info.procedure, []
    for name in ("calibration_slope", "calibration_intercept"):
        scored = record.scored(record.main_model, BUILTIN_METRICS[name])
        found = estimate(scored, procedure.interval, procedure.level)
        rows.append((name, found.value, found.low, found.high))
    return pd.DataFrame(rows, columns=["metric", "estimate", "low", "high"])
