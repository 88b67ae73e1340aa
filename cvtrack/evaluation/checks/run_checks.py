"""Which checks there are, in the order in which their findings are shown."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from cvtrack.evaluation.checks.duplicates import duplicate_rows
from cvtrack.evaluation.checks.entities import repeated_entities
from cvtrack.evaluation.checks.evidence import Evidence
from cvtrack.evaluation.checks.fitted import edge_of_range, failed_trials, no_better_than_baseline
from cvtrack.evaluation.checks.leak import target_leak
from cvtrack.evaluation.checks.sizes import small_sample
from cvtrack.evaluation.checks.time_order import time_order
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Finding, Record


def before_fitting(evaluation: Evaluation) -> list[Finding]:
    """What the data and the splits show."""
    checks = (target_leak, duplicate_rows, repeated_entities, time_order, small_sample)
    return list(_run(checks, Evidence(evaluation.data, evaluation.plan)))


def after_fitting(record: Record) -> list[Finding]:
    """What the scores and the searches show."""
    return list(_run((no_better_than_baseline, edge_of_range, failed_trials), record))


def _run(checks: Iterable[Callable[[Any], Iterator[Finding]]], subject: Any) -> Iterator[Finding]:
    for check in checks:
        try:
            with np.errstate(all="ignore"):
                found = list(check(subject))
        except (
            Exception
        ) as error:  # `X` can hold any object, and advice is not worth losing an evaluation over
            # The error's own text could quote a cell.
            message = (
                f"The check {check.__name__} could not run on this data ({type(error).__name__}). "
                "The estimate is unaffected. Look for that fault yourself."
            )
            found = [Finding("check_skipped", message)]
        yield from found
