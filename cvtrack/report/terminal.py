"""A result as plain text."""

import textwrap
from collections.abc import Iterable
from typing import Any

from cvtrack.common.text import WIDTH, count_of, format_table, printable, shorten, wrap
from cvtrack.evaluation.record import Record
from cvtrack.report.analysis_text import analysis_sentences
from cvtrack.report.blocks import MAX_TABLE_ROWS
from cvtrack.report.sections.segments import segment_cells, segment_tables
from cvtrack.report.summary import (
    fold_choice,
    fold_scores,
    format_params,
    headline,
    interval_note,
    main_target_rows,
    summary_cells,
    target_table,
    troubles,
)

REPORT_FILE = "report.html"
_MAX_FOLDS = 12


def result_text(record: Record, run_id: str, url: str) -> str:
    info, main = record.info, record.main_summary
    method = wrap(interval_note(record) or main.method)
    header = ["model", "metric", "estimate", "interval", "fold mean", "SD", "train", "inner"]
    paragraphs = [
        "\n".join([info.name, headline(record), method, *map(wrap, map(str, info.differences))]),
        format_table(header, summary_cells(record)),
        _target_table(record),
        *(
            format_table(*segment_cells(name, table, metrics=1))
            for name, table in segment_tables(record).items()
        ),
        _fold_table(record),
        _lines(analysis_sentences(record)),
        _lines(map(str, info.findings)),
        _lines(troubles(record)),
        _closing_lines(record, run_id, url),
    ]
    return printable("\n\n".join(filter(None, paragraphs)))


def _lines(sentences: Iterable[str]) -> str:
    return "\n".join(map(wrap, sentences))


def _target_table(record: Record) -> str:
    rows = main_target_rows(record)
    if len(rows) > MAX_TABLE_ROWS:
        return f"The scores of all {len(rows):,} targets are in `Result.targets` and in --json."
    return format_table(*target_table(rows)) if rows else ""


def _fold_table(record: Record) -> str:
    folds = record.folds(record.main_model)
    groups = record.held_out_groups
    if len(folds) > (MAX_TABLE_ROWS if groups else _MAX_FOLDS):
        return ""
    rows = []
    search: Any
    for search in folds.itertuples():
        choice = textwrap.shorten(fold_choice(record, search), WIDTH, placeholder=" ...")
        label = (
            f"{search.fold} ({shorten(groups[search.fold], 30)})" if groups else str(search.fold)
        )
        rows.append([label, *fold_scores(record, search), choice])
    has_choices = any(row[-1] for row in rows)
    return format_table(["fold", "test", "train", "inner", "chosen" if has_choices else ""], rows)


def _closing_lines(record: Record, run_id: str, url: str) -> str:
    final, timing = record.final, record.info.timing
    work = (
        f"{timing.fits_run:,} fits run, {timing.fits_reused:,} reused, {timing.fits_pruned:,} "
        f"pruned; {timing.seconds:.1f} s on {count_of(timing.workers, 'worker')}, "
        f"{timing.estimator_share:.0%} of it inside estimators"
    )
    # In a narrow window, the run's own page has the result far down. The report opens with it.
    page, mark, query = url.rpartition("?")
    return "\n".join(
        [
            wrap(f"Final model: {final['model']} {format_params(final['params'])}"),
            work,
            f"Report: {page}/artifacts/{REPORT_FILE}{mark}{query}",
            f"Run {run_id}: {url}",
        ]
    )
