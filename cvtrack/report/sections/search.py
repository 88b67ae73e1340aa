"""How the searches went, and how the score depends on each parameter."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.labels import label
from cvtrack.data.splits.plan import FINAL
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.stability import stability
from cvtrack.metrics.metric import Metric
from cvtrack.report.blocks import MOST_ROWS, Block, Table, cell, counted, first_of
from cvtrack.report.plot import (
    BLUE,
    INK,
    ORANGE,
    PALE_BLUE,
    PALE_GREY,
    Axis,
    Line,
    Plot,
    Points,
    evenly,
    sample,
    short,
)
from cvtrack.report.sections.estimate import score_axis
from cvtrack.report.terminal import show_params

_MOST_MODELS, _MOST_PARAMS, _MOST_SEARCHES, _MOST_CHOICES, _MOST_STEPS = 8, 11, 20, 12, 100
_MOST_TRIALS = 2_400
"""Shared between the models."""


@dataclass(frozen=True)
class _Scored:
    """Trials, or choices: their parameters and inner scores."""

    params: list[dict[str, Any]]
    scores: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame, column: str, keep: np.ndarray, most: int) -> "_Scored":
        scores = table[column].to_numpy(dtype=float)
        at = np.flatnonzero(keep & np.isfinite(scores))
        at = at[sample(len(at), most)]
        return cls(table["params"].to_numpy()[at].tolist(), scores[at])


def search(record: Record) -> Iterator[Block]:
    if record.trials.empty:
        return
    final = record.final
    yield cell(
        (
            f"The final search, on all rows, chose {final['model']}: {show_params(final['params'])}"
        ).strip(
            " :"
        )
        + "."
    )
    yield from _agreement(record)
    tuned = list(dict.fromkeys(record.trials["model"][record.trials["params"].astype(bool)]))
    for model in tuned[:_MOST_MODELS]:
        yield from _of_model(record, model, _MOST_TRIALS // min(len(tuned), _MOST_MODELS))
    yield first_of(_MOST_MODELS, len(tuned), "tuned models")


def _agreement(record: Record) -> Iterator[Table]:
    found, rows = stability(record), []
    for it in found.head(MOST_ROWS).itertuples():
        span = f"{_value(it.low)} to {_value(it.high)}" if isfinite(it.low) else "-"
        share = f"{round(it.agreement * it.folds):,} of {it.folds:,}"
        final = record.searches["params"][
            (record.searches["model"] == it.model) & (record.searches["fold"] == FINAL)
        ]
        last = _value(it.final) if it.parameter in final.iloc[0] else "-"
        rows.append(
            [cell(it.model), short(it.parameter, 48), _value(it.typical), span, share, last]
        )
    header = ["model", "parameter", "typical", "range", "folds near it", "final"]
    note = "Where the folds disagree, the parameter may matter little. "
    note += first_of(len(rows), len(found), "parameters")
    if rows:
        yield Table("What the folds chose", header, rows, range(2, 6), note)


def _value(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e6
    return f"{value:{'.0f' if whole else '.3g'}}" if isinstance(value, float) else short(value)


def _of_model(record: Record, model: str, most: int) -> Iterator[Block]:
    trials, searches = (
        table[table["model"] == model] for table in (record.trials, record.searches)
    )
    state, is_final = trials["state"].to_numpy(), searches["fold"].to_numpy() == FINAL
    layers = (
        _Scored.of(trials, "projected_score", state == "PRUNED", most // 2),
        _Scored.of(trials, "score", state == "COMPLETE", most // 2),
        _Scored.of(searches, "inner_score", ~is_final, 100),
        _Scored.of(searches, "inner_score", is_final, 1),
    )
    counts, several = Counter(state), len(record.about.models) > 1
    paths = list(
        dict.fromkeys(path for layer in layers for params in layer.params for path in params)
    )
    yield (
        f"{cell(model)}: {counted(len(trials), 'trial')} over all searches; {counts['COMPLETE']:,} "
        f"scored in full, {counts['PRUNED']:,} pruned and {counts['FAIL']:,} failed. "
        + "A pruned trial is drawn at the score that it was heading for. "
        * bool(len(layers[0].scores))
        + "The plots show a sample of them. "
        * (max(counts["COMPLETE"], counts["PRUNED"]) > most // 2)
        + first_of(_MOST_PARAMS, len(paths), "parameters")
    )
    key, title = (f"{model}/", f"{short(model)}: ") if several else ("", "")
    yield _history(
        f"search/{key}".rstrip("/"), f"{title}best inner score so far", trials, record.metrics[0]
    )
    logs = _on_log_scale(trials)
    for path in paths[:_MOST_PARAMS]:
        name = title + short(path.rpartition("__")[2], 40)
        yield _parameter(
            f"parameter/{key}{path}", name, path, path in logs, layers, record.metrics[0]
        )


def _history(name: str, title: str, trials: pd.DataFrame, metric: Metric) -> Plot:
    folds, scores = trials["fold"].to_numpy(), trials["score"].to_numpy(dtype=float)
    numbers, marks = np.unique(folds), []
    for fold in numbers[:_MOST_SEARCHES][::-1]:
        best = metric.sign * np.fmax.accumulate(metric.sign * scores[folds == fold])
        gains = np.flatnonzero(np.isfinite(best) & (best != np.append(np.nan, best[:-1])))
        gains = gains[evenly(len(gains), _MOST_STEPS)]
        x, y = np.repeat(np.append(gains, len(best) - 1), 2)[1:-1], np.repeat(best[gains], 2)
        if fold == FINAL:
            marks.append(Line(x, y, INK, "final search"))
        else:
            marks.append(Line(x, y, BLUE, "each outer fold" * (not marks), 1))
    note = "Lines that still improve at the right call for more trials. "
    note += first_of(_MOST_SEARCHES, len(numbers), "searches")
    title = title[0].upper() + title[1:] if name == "search" else title
    return Plot(
        name, title, Axis("trial", "count"), score_axis(metric, "inner "), tuple(marks), note
    )


def _on_log_scale(trials: pd.DataFrame) -> set[str]:
    asked: dict[str, Any] = {}
    for text in trials["optuna"].iloc[evenly(len(trials), 30)]:
        asked |= json.loads(text)
    names = {
        name
        for name, (_, distribution) in asked.items()
        if json.loads(distribution)["attributes"].get("log")
    }
    return names | {
        name.rpartition("/")[2] for name in names
    }  # under a choice, Optuna's name starts with that choice


def _parameter(
    name: str, title: str, path: str, log: bool, layers: tuple[_Scored, ...], metric: Metric
) -> Plot:
    values = [[params[path] for params in layer.params if path in params] for layer in layers]
    scores = [
        layer.scores[np.array([path in params for params in layer.params], bool)]
        for layer in layers
    ]
    x, places, note = _places(short(path, 56), values, log)
    # One hopeless trial would otherwise press all others into a line.
    gains = metric.sign * np.concatenate(scores)
    quartile = np.quantile(gains, 0.25)
    floor = quartile - 4 * (gains.max() - quartile) if quartile < gains.max() else gains.min()
    floor = (metric.sign * np.concatenate(scores[2:])).min(initial=floor)
    if beyond := int((gains < floor).sum()):
        note += (
            f"{counted(beyond, 'far worse trial')} drawn at the "
            f"{'top' if metric.loss else 'bottom'} edge."
        )
    pruned, complete, chosen, final = (
        (at, metric.sign * np.maximum(metric.sign * score, floor))
        for at, score in zip(places, scores, strict=True)
    )
    marks = (
        Points(*pruned, PALE_GREY, "pruned", 4),
        Points(*complete, PALE_BLUE, "trial", 5),
        Points(*chosen, ORANGE, "a fold's choice", 8, "diamond"),
        Points(*final, INK, "final choice", 7, "square"),
    )
    return Plot(name, title, x, score_axis(metric, "inner "), marks, note)


def _places(name: str, values: list[list[Any]], log: bool) -> tuple[Axis, list[np.ndarray], str]:
    """Where each value stands on the axis."""
    every = [value for layer in reversed(values) for value in layer]
    if all(
        isinstance(it, int | float) and not isinstance(it, bool) and isfinite(it) for it in every
    ):
        # A grid has no distribution to say so, but is often spread over decades all the same.
        log = min(every) > 0 and (
            log or (len(set(every)) <= _MOST_CHOICES and max(every) >= 100 * min(every))
        )
        whole = all(isinstance(it, int) for it in every)
        return (
            Axis(name, "log" if log else "count" if whole else "linear"),
            [np.array(it, float) for it in values],
            "",
        )
    names = list(dict.fromkeys(map(label, every)))
    shown = sorted(names[:_MOST_CHOICES], key=lambda text: (len(text) * text.isdigit(), text))
    at, spread = {text: place for place, text in enumerate(shown)}, np.random.default_rng(0)
    places = [
        [at.get(label(it), np.nan) for it in layer] + spread.uniform(-0.2, 0.2, len(layer))
        for layer in values
    ]
    note = f"{len(shown)} of {len(names)} values are shown. " * (len(shown) < len(names))
    return Axis(name, names=tuple(short(it, 16) for it in shown)), places, note
