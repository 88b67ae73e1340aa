"""Plots of how the inner score depends on each tuned parameter."""

from itertools import chain
from math import isfinite, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cvtrack.common.text import count_of, describe_value, join_sentences, shorten
from cvtrack.data.splits.plan import FINAL
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.suggestions import Suggestion, is_number, path_of, suggestions_from_json
from cvtrack.metrics.metric import Metric
from cvtrack.report.plot import (
    INK,
    ORANGE,
    PALE_BLUE,
    PALE_GREY,
    Axis,
    Plot,
    Points,
    even_positions,
    random_positions,
    score_axis,
)

_MAX_CHOICES = 12


class Layer(NamedTuple):
    """Some trials or searches: the params of each, and its inner score."""

    params: list[dict[str, Any]]
    scores: np.ndarray

    def having(self, path: str) -> "Layer":
        rows = [row for row, params in enumerate(self.params) if path in params]
        return Layer([self.params[row] for row in rows], self.scores[rows])


class Layers(NamedTuple):
    """What is drawn, from the back to the front."""

    pruned: Layer
    complete: Layer
    fold_choices: Layer
    final_choice: Layer


_STYLES: tuple[dict[str, Any], ...] = (  # in the order of `Layers`
    {"colour": PALE_GREY, "label": "pruned", "size": 4},
    {"colour": PALE_BLUE, "label": "trial", "size": 5},
    {"colour": ORANGE, "label": "a fold's choice", "size": 8, "shape": "diamond"},
    {"colour": INK, "label": "final choice", "size": 7, "shape": "square"},
)


def parameter_layers(record: Record, model: str, max_trials: int) -> Layers:
    """Return a model's trials and choices, with up to `max_trials` in each layer of trials."""
    trials = record.trials_of(model)
    searches = record.searches[record.searches["model"] == model]
    is_final = searches["fold"] == FINAL
    return Layers(
        pruned=_layer(trials[trials["state"] == "PRUNED"], "projected_score", max_trials),
        complete=_layer(trials[trials["state"] == "COMPLETE"], "score", max_trials),
        fold_choices=_layer(searches[~is_final], "inner_score", 100),
        final_choice=_layer(searches[is_final], "inner_score", 1),
    )


def log_scale_paths(trials: pd.DataFrame) -> set[str]:
    """Return the paths that were searched on a log scale, as far as a few trials show."""
    suggestions: dict[str, Suggestion] = {}
    for text in trials["optuna"].iloc[even_positions(len(trials), 30)]:
        suggestions |= suggestions_from_json(text)
    names = {
        name
        for name, suggestion in suggestions.items()
        if getattr(suggestion.distribution, "log", False)
    }
    return names | set(map(path_of, names))


def parameter_plot(
    name: str, title: str, path: str, is_log: bool, layers: Layers, metric: Metric
) -> Plot:
    layers = Layers(*(layer.having(path) for layer in layers))
    values = [[params[path] for params in layer.params] for layer in layers]
    label = shorten(path, 56)
    if all(is_number(value) and isfinite(value) for value in chain(*values)):
        axis, positions, note = _numeric_axis(label, values, is_log), values, ""
    else:
        axis, positions, note = _category_axis(label, values)

    merits = [metric.sign * layer.scores for layer in layers]
    lowest = _lowest_drawn(np.concatenate(merits), chosen=np.concatenate(merits[2:]))
    if n_beyond := int((np.concatenate(merits) < lowest).sum()):
        edge = "top" if metric.loss else "bottom"
        note = join_sentences(
            note, f"{count_of(n_beyond, 'far worse trial')} drawn at the {edge} edge."
        )
    marks = [
        Points(x, metric.sign * np.maximum(merit, lowest), **style)
        for x, merit, style in zip(positions, merits, _STYLES, strict=True)
    ]
    return Plot(name, title, axis, score_axis(metric, "inner "), marks, note)


def _layer(table: pd.DataFrame, score_column: str, limit: int) -> Layer:
    scores = table[score_column].to_numpy(dtype=float)
    rows = np.flatnonzero(np.isfinite(scores))
    rows = rows[random_positions(len(rows), limit)]
    return Layer(table["params"].to_numpy()[rows].tolist(), scores[rows])


def _lowest_drawn(merits: np.ndarray, chosen: np.ndarray) -> float:
    """Return the edge of the plot. One hopeless trial must not press all others into a line."""
    quartile, best = np.quantile(merits, 0.25), merits.max()
    edge = quartile - 4 * (best - quartile) if quartile < best else merits.min()
    return chosen.min(initial=edge)


def _numeric_axis(label: str, values: list[list[Any]], is_log: bool) -> Axis:
    numbers = list(chain(*values))
    # A grid has no distribution to say so, but is often spread over decades all the same.
    is_log_grid = len(set(numbers)) <= _MAX_CHOICES and max(numbers) >= 100 * min(numbers)
    if min(numbers) > 0 and (is_log or is_log_grid):
        return Axis(label, "log")
    return Axis(label, "count" if all(isinstance(number, int) for number in numbers) else "linear")


def _category_axis(label: str, values: list[list[Any]]) -> tuple[Axis, list[Any], str]:
    """Return an axis of names, the jittered positions of each layer's values, and a note."""
    names = list(dict.fromkeys(map(describe_value, chain(*reversed(values)))))  # the chosen first
    shown = sorted(
        names[:_MAX_CHOICES], key=lambda name: (len(name) if name.isdigit() else 0, name)
    )
    position_of = {name: position for position, name in enumerate(shown)}
    random = np.random.default_rng(0)
    positions = [
        [position_of.get(describe_value(value), nan) for value in layer]
        + random.uniform(-0.2, 0.2, len(layer))
        for layer in values
    ]
    note = f"{len(shown)} of {len(names)} values are shown." if len(shown) < len(names) else ""
    return Axis(label, names=tuple(shorten(name, 16) for name in shown)), positions, note
