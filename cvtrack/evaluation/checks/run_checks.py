"""Which checks there are, in the order in which their findings are shown."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cvtrack.data.tasks.task import Task
from cvtrack.evaluation.checks.drift import score_drift
from cvtrack.evaluation.checks.duplicates import duplicate_rows
from cvtrack.evaluation.checks.entities import repeated_entities
from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.checks.fitted import edge_of_range, failed_trials, no_better_than_baseline
from cvtrack.evaluation.checks.leak import target_leak
from cvtrack.evaluation.checks.scales import TARGET_SCALES
from cvtrack.evaluation.checks.sizes import rare_class, small_sample
from cvtrack.evaluation.checks.time_order import time_order
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Finding, Record

_WITH_SCALE = tuple(TARGET_SCALES)
_MAX_CHECKED_TARGETS = 20
_MAX_ALIKE = 3


class Check(NamedTuple):
    find: Callable[[Any], Iterator[Finding]]
    tasks: tuple[str, ...] = ()
    """The names of the tasks or families that it suits. Empty if it suits all."""
    reads_features: bool = False
    """Whether it looks into the columns of `X`, which a precomputed matrix does not have."""


DATA_CHECKS = (
    Check(target_leak, _WITH_SCALE, reads_features=True),
    Check(duplicate_rows, _WITH_SCALE, reads_features=True),
    Check(repeated_entities, _WITH_SCALE, reads_features=True),
    Check(time_order, _WITH_SCALE, reads_features=True),
    Check(small_sample),
    Check(rare_class, ("classification",)),
)
"""Each is given the `Evidence`, before any fit."""

RESULT_CHECKS = (
    Check(no_better_than_baseline),
    Check(score_drift),
    Check(edge_of_range),
    Check(failed_trials),
)
"""Each is given the `Record`."""


def check_data(evaluation: Evaluation) -> list[Finding]:
    """Return what the data and the splits show. Each of several targets is checked alone."""
    data, plan = evaluation.data, evaluation.plan
    checks = [check for check in DATA_CHECKS if not (check.reads_features and data.is_pairwise)]
    findings = _run(checks, Evidence(data, plan), data.task)

    seen = set(findings)
    for task, codes in data.task.single_targets(data.codes)[:_MAX_CHECKED_TARGETS]:
        alone = replace(data, y=pd.Series(task.decode(codes)), task=task)
        for finding in _run(checks, Evidence(alone, plan), task):
            n_alike = sum(other.code == finding.code for other in findings)
            if finding not in seen and n_alike < _MAX_ALIKE:
                seen.add(finding)
                findings.append(
                    Finding(finding.code, f"For {task.target_name!r}: {finding.message}")
                )
    return findings


def check_results(record: Record) -> list[Finding]:
    """Return what the scores and the searches show."""
    return _run(RESULT_CHECKS, record, record.info.task)


def _run(checks: Iterable[Check], subject: Evidence | Record, task: Task) -> list[Finding]:
    findings = []
    for check in checks:
        if check.tasks and not task.is_one_of(check.tasks):
            continue
        try:
            with np.errstate(all="ignore"):
                findings += list(check.find(subject))
        except Exception as error:
            # `X` can hold any object, and advice is not worth losing an evaluation over. The
            # error's own text is left out, since it could quote a cell.
            message = (
                f"The check {check.find.__name__} could not run on this data "
                f"({type(error).__name__}). The estimate is unaffected. Look for that fault "
                "yourself."
            )
            findings.append(Finding("check_skipped", message))
    return findings
