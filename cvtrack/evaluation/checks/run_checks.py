"""Which checks there are, in the order in which their findings are shown."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from cvtrack.data.tasks.task import Task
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


class Check(NamedTuple):
    find: Callable[[Any], Iterator[Finding]]
    tasks: tuple[str, ...] = ()
    """The names of the tasks or families that it suits. Empty if it suits all."""


DATA_CHECKS = (
    Check(target_leak, _WITH_SCALE),
    Check(duplicate_rows, _WITH_SCALE),
    Check(repeated_entities, _WITH_SCALE),
    Check(time_order, _WITH_SCALE),
    Check(small_sample),
    Check(rare_class, ("classification",)),
)
"""Each is given the `Evidence`, before any fit."""

RESULT_CHECKS = (Check(no_better_than_baseline), Check(edge_of_range), Check(failed_trials))
"""Each is given the `Record`."""


def check_data(evaluation: Evaluation) -> list[Finding]:
    """Return what the data and the splits show."""
    return _run(DATA_CHECKS, Evidence(evaluation.data, evaluation.plan), evaluation.data.task)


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
