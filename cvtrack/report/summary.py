"""What a reader must know first, in the words that the terminal, the report and MLflow share."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import isfinite
from typing import Any, NamedTuple

from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import (
    count_of,
    describe_value,
    format_interval,
    format_number,
    join_sentences,
    percent,
)
from cvtrack.evaluation.record import Finding, Record, SummaryRow, TargetRow
from cvtrack.metrics.differences import Difference
from cvtrack.metrics.intervals import CORRECTED_T
from cvtrack.report.blocks import one_line

_MAX_TROUBLES = 3


@dataclass(frozen=True)
class Overview:
    """The top of the report, the run's description and a notebook's summary."""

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
    troubles: list[str]
    command: str


class SummaryCells(NamedTuple):
    """A `SummaryRow` as text."""

    model: str
    metric: str
    estimate: str
    interval: str
    fold_mean: str
    fold_sd: str
    train_score: str
    inner_score: str


def overview(record: Record, run_id: str) -> Overview:
    info, main, task = record.info, record.main_summary, record.info.task
    subject = (
        f"{task.family.capitalize()} of {one_line(task.target_name)} by "
        f"{one_line(', '.join(info.models))}, on {record.plan.rows.size:,} rows in "
        f"{count_of(len(record.plan.folds), 'outer fold')}"
    )
    notes = [interval_note(record)]
    notes += [f"{note[0].upper()}{note[1:]}." for note in _reading_notes(record)]
    difference = next((pair for pair in info.differences if pair.second == BASELINE), None)
    return Overview(
        name=info.name,
        subject=subject,
        metric=main.metric,
        estimate=_score_text(main),
        interval=_likely_range(main) or main.method,
        notes=join_sentences(*notes),
        baseline=_against_baseline(record, difference),
        beats_baseline=difference is not None and difference.better == difference.first,
        findings=info.findings,
        troubles=troubles(record),
        command=f"cvtrack reproduce {run_id}",
    )


def headline(record: Record) -> str:
    """Return the main estimate, with its interval, on one line."""
    main = record.main_summary
    text = f"{main.metric} {_score_text(main)}"
    if likely_range := _likely_range(main):
        text += f", {likely_range}"
    if notes := _reading_notes(record):
        text += f" ({'; '.join(notes)})"
    return text


def baseline_words(record: Record) -> str:
    """Return what the baseline is, to follow "the baseline, "."""
    info = record.info
    if info.baseline == "model":
        steps = info.provenance.get("descriptions", {}).get(BASELINE, {}).get("steps", "a model")
        return f"{steps} fitted on each fold's training rows"
    if info.baseline == "predictions":
        return f"the given prediction {one_line(info.baseline_name)}".strip()
    return "the best prediction that ignores the features"


def compared_models(record: Record) -> list[str]:
    """Return the models whose curves are drawn together: the main one first, and no constant."""
    return [model for model in record.scored_models if model != BASELINE or record.info.baseline]


def interval_label(record: Record) -> str:
    return f"approximate {percent(record.info.procedure.level)} interval"


def interval_note(record: Record) -> str | None:
    """Return how the main interval was made, and what it speaks for. None if there is none."""
    main = record.main_summary
    if not isfinite(main.low):
        return None
    text = f"{interval_label(record).capitalize()}: {main.method}"
    if main.basis and record.is_forward and main.method != CORRECTED_T:
        text += ", for the next stretch as long as a test fold"
    return f"{text}."


def summary_cells(record: Record) -> list[SummaryCells]:
    """Return the summary as text. All figures of one metric get the same number of digits."""
    scales = {
        row.metric: row.estimate for row in record.info.summary if row.model == record.main_model
    }
    cells = []
    for row in record.info.summary:
        scale = scales[row.metric]
        details = row.fold_mean, row.fold_sd, row.train_score, row.inner_score
        cells.append(
            SummaryCells(
                row.model,
                row.metric,
                format_number(row.estimate, scale),
                format_interval(row.low, row.high, scale),
                *(format_number(value, scale) for value in details),
            )
        )
    return cells


def main_target_rows(record: Record) -> list[TargetRow]:
    """Return the main model's score on each of several targets, under the first metric."""
    rows = [row for row in record.info.targets if row.model == record.main_model]
    return [row for row in rows if row.metric == rows[0].metric]


def target_table(rows: Sequence[TargetRow]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the cells of a table of those."""
    cells = [
        [
            one_line(row.target),
            format_number(row.estimate),
            format_interval(row.low, row.high, row.estimate),
        ]
        for row in rows
    ]
    return ["target", rows[0].metric, "interval"], cells


def fold_scores(record: Record, search: Any) -> list[str]:
    """Return the test, train and inner score in one row of `record.searches`."""
    scores = search.score, search.train_score, search.inner_score
    return [format_number(score, record.main_summary.estimate) for score in scores]


def fold_choice(record: Record, search: Any) -> str:
    """Return what was chosen in one row of `record.searches`."""
    params = format_params(search.params)
    return f"{search.model} {params}".strip() if record.has_several_models else params


def format_params(params: dict[str, Any]) -> str:
    """Return "C=0.1, gamma=2". A path is cut to its last part, unless another ends the same."""
    names = {path: path.rpartition("__")[2] for path in params}
    uses = Counter(names.values())
    parts = []
    for path, value in params.items():
        name = names[path] if uses[names[path]] == 1 else path
        text = f"{value:.3g}" if isinstance(value, float) else describe_value(value)
        parts.append(f"{name}={text}")
    return ", ".join(parts)


def troubles(record: Record) -> list[str]:
    """Return a sentence for each of the commonest failures and warnings."""
    trials = record.trials
    failures = Counter(trials["error"][trials["state"] == "FAIL"]).most_common(_MAX_TROUBLES)
    warned = islice(record.info.warnings.items(), _MAX_TROUBLES)
    return [
        *(f"{count:,} of {len(trials):,} trials failed: {cause}" for cause, count in failures),
        *(
            f"{count_of(count, 'fit')} warned: {textwrap.shorten(text, 200, placeholder=' ...')}"
            for text, count in warned
        ),
    ]


def _score_text(row: SummaryRow) -> str:
    return format_number(row.estimate) if isfinite(row.estimate) else "undefined"


def _likely_range(row: SummaryRow) -> str | None:
    if not isfinite(row.low):
        return None
    low, high = format_number(row.low, row.estimate), format_number(row.high, row.estimate)
    return f"likely between {low} and {high}"


def _reading_notes(record: Record) -> list[str]:
    """Return what a reader needs, to read the score rightly."""
    notes = ["smaller is better"] if record.metrics[0].loss else []
    if (ideal := record.metrics[0].ideal) is not None:
        notes.append(f"the ideal is {ideal:g}")
    if record.info.procedure.score_by == "group":
        notes.append("each group is scored once")
    if record.main_summary.basis == "total per fold":
        n_rows = round(len(record.predictions_of(record.main_model).y) / len(record.plan.folds))
        notes.append(f"the total over a test fold of {count_of(n_rows, 'row')}")
    if (label := record.info.task.positive_label) is not None:
        notes.append(f"positive class: {one_line(label)}")
    return notes


def _against_baseline(record: Record, difference: Difference | None) -> str:
    if difference is None:
        is_scored = BASELINE in record.predictions
        return "This metric gives no verdict." if is_scored else "The baseline could not be scored."
    score = format_number(record.summary_of(BASELINE).estimate, record.main_summary.estimate)
    if not isfinite(difference.value):
        return f"No verdict against the baseline ({score}), as the score is undefined."
    if record.info.baseline_name:
        score = f"{one_line(record.info.baseline_name)}, {score}"
    comparison = f"the baseline ({score}): the difference is {difference.value:+.3g}"
    if not isfinite(difference.low):
        return f"No verdict against {comparison}, with {difference.method}."
    relation = {None: "No difference shown from", BASELINE: "Worse than"}.get(
        difference.better, "Beats"
    )
    return (
        f"{relation} {comparison}, likely between {difference.low:+.3g} and {difference.high:+.3g}."
    )
