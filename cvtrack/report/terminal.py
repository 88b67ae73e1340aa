"""A result as plain text."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from math import isfinite
from typing import Any

from cvtrack.common.labels import label
from cvtrack.common.messages import printable
from cvtrack.common.text import WIDTH, number, span, table, wrapped
from cvtrack.evaluation.record import Record
from cvtrack.report.sentences import sentences

_MOST_FOLDS = 12


def show_params(params: dict[str, Any]) -> str:
    short = Counter(path.rpartition("__")[2] for path in params)
    names = {
        path: path.rpartition("__")[2] if short[path.rpartition("__")[2]] == 1 else path
        for path in params
    }
    return ", ".join(
        f"{names[k]}={f'{v:.3g}' if isinstance(v, float) else label(v)}" for k, v in params.items()
    )


def headline(record: Record) -> str:
    top, target = record.about.summary[0], record.about.target
    text = f"{top.metric} {number(top.estimate)}"
    if isfinite(top.low):
        text += (
            f", likely between {number(top.low, top.estimate)} and {number(top.high, top.estimate)}"
        )
    notes = ["smaller is better"] * record.metrics[0].loss
    if target.positive is not None:
        notes.append(f"positive class: {target.positive_label}")
    return f"{text} ({'; '.join(notes)})" if notes else text


def result_text(record: Record, run_id: str, url: str) -> str:
    about = record.about
    method = about.summary[0].method
    verdict = [
        headline(record),
        f"Approximate 95% interval: {method}" if isfinite(about.summary[0].low) else method,
    ]
    blocks = [
        "\n".join([about.name, *verdict, *map(wrapped, map(str, about.differences))]),
        _summary(record),
        _folds(record),
        "\n".join(map(wrapped, sentences(record))),
        "\n".join(wrapped(f"[{it.code}] {it.message}") for it in about.findings),
        "\n".join(map(wrapped, _troubles(record))),
        "\n".join([*_closing(record), f"Report: {_report_url(url)}", f"Run {run_id}: {url}"]),
    ]
    return printable("\n\n".join(filter(None, blocks)))


def _report_url(run_url: str) -> str:
    """It opens with the verdict in any window. In a narrow one, the run's page has that below its details."""
    page, mark, query = run_url.rpartition("?")
    return f"{page}/artifacts/report.html{mark}{query}"


def _summary(record: Record) -> str:
    scales = {it.metric: it.estimate for it in reversed(record.about.summary)}
    rows = []
    for it in record.about.summary:
        values = (it.estimate, it.fold_mean, it.fold_sd, it.train_score, it.inner_score)
        estimate, *rest = (number(value, scales[it.metric]) for value in values)
        rows.append(
            [it.model, it.metric, estimate, span(it.low, it.high, scales[it.metric]), *rest]
        )
    return table(
        ["model", "metric", "estimate", "interval", "fold mean", "SD", "train", "inner"], rows
    )


def _folds(record: Record) -> str:
    folds, scale = record.folds(record.headline), record.about.summary[0].estimate
    if len(folds) > _MOST_FOLDS:
        return ""
    rows = [
        [
            str(it.fold),
            *(number(value, scale) for value in (it.score, it.train_score, it.inner_score)),
            _choice(record, it),
        ]
        for it in folds.itertuples()
    ]
    return table(["fold", "test", "train", "inner", "chosen" * any(row[-1] for row in rows)], rows)


def _choice(record: Record, search: Any) -> str:
    parts = [search.model] * (len(record.about.models) > 1) + [show_params(search.params)]
    return textwrap.shorten(" ".join(parts), WIDTH, placeholder=" ...")


def _troubles(record: Record) -> Iterator[str]:
    failed = record.trials.loc[record.trials["state"] == "FAIL", "error"]
    for cause, count in Counter(failed).most_common(3):
        yield f"{count} of {len(record.trials)} trials failed: {cause}"
    for warning, count in list(record.about.warnings.items())[:3]:
        yield (
            f"{count} fit{'s' * (count > 1)} warned: "
            f"{textwrap.shorten(warning, 200, placeholder=' ...')}"
        )


def _closing(record: Record) -> Iterator[str]:
    final, it = record.final, record.about.timing
    yield wrapped(f"Final model: {final['model']} {show_params(final['params'])}")
    yield (
        f"{it.fits_run:,} fits run, {it.fits_reused:,} reused, {it.fits_pruned:,} pruned; "
        f"{it.seconds:.1f} s on {it.workers} worker{'s' * (it.workers > 1)}, "
        f"{it.estimator_share:.0%} of it inside estimators"
    )
