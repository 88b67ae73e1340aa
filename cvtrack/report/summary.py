"""What a reader must know in ten seconds. It opens the report, the run's description and a notebook's summary."""

from collections import Counter
from dataclasses import dataclass
from math import isfinite

from cvtrack.common.text import number
from cvtrack.config.names import BASELINE
from cvtrack.evaluation.record import Finding, Record
from cvtrack.report.blocks import cell, counted


@dataclass(frozen=True)
class Verdict:
    name: str
    subject: str
    metric: str
    estimate: str
    interval: str
    """Or why there is none."""
    notes: str
    baseline: str
    beats_baseline: bool
    findings: tuple[Finding, ...]
    troubles: tuple[str, ...]
    """Failed trials, and warnings from fits."""
    command: str


def verdict(record: Record, run_id: str) -> Verdict:
    about, top, target = record.about, record.about.summary[0], record.about.target
    low, high = (number(it, top.estimate) for it in (top.low, top.high))
    notes = [f"Approximate 95% interval, by {top.method}."] * isfinite(top.low)
    notes += ["Smaller is better."] * record.metrics[0].loss
    if target.positive is not None:
        notes.append(f"Positive class: {cell(target.positive_label)}.")
    subject = (
        f"{target.task.capitalize()} of {cell(target.name)} by {cell(', '.join(about.models))}, on "
        f"{record.plan.final.train.size:,} rows in {counted(len(record.plan.folds), 'outer fold')}"
    )
    failed = Counter(record.trials["error"][record.trials["state"] == "FAIL"]).most_common(3)
    troubles = [f"{counted(count, 'trial')} failed: {cell(cause)}" for cause, count in failed]
    troubles += [
        f"{counted(count, 'fit')} warned: {cell(text)}"
        for text, count in list(about.warnings.items())[:3]
    ]
    return Verdict(
        about.name,
        subject,
        top.metric,
        number(top.estimate),
        f"likely between {low} and {high}" if isfinite(top.low) else top.method,
        " ".join(notes),
        *_against_baseline(record),
        about.findings,
        tuple(troubles),
        f"cvtrack reproduce {run_id}",
    )


def _against_baseline(record: Record) -> tuple[str, bool]:
    top = record.about.summary[0]
    gap = next((it for it in record.about.differences if it.second == BASELINE), None)
    if gap is None:
        return "The baseline could not be scored.", False
    level = next(
        it.estimate
        for it in record.about.summary
        if (it.model, it.metric) == (BASELINE, top.metric)
    )
    baseline, by = (
        f"the baseline ({number(level, top.estimate)})",
        f"the difference is {gap.value:+.3g}",
    )
    if not isfinite(gap.low):
        return f"No verdict against {baseline}: {by}, with {gap.method}.", False
    words = {None: "No difference shown from", BASELINE: "Worse than"}.get(gap.better, "Beats")
    return (
        f"{words} {baseline}: {by}, likely between {gap.low:+.3g} and {gap.high:+.3g}.",
        words == "Beats",
    )
