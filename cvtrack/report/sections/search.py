"""How the searches went, and what they chose."""

from collections import Counter
from collections.abc import Iterator
from math import isfinite

import numpy as np
import pandas as pd

from cvtrack.common.text import count_of, join_sentences, shorten
from cvtrack.data.splits.plan import FINAL
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.stability import stability
from cvtrack.metrics.metric import Metric
from cvtrack.report.blocks import MAX_TABLE_ROWS, Block, ReportTable, note_if_cut, one_line
from cvtrack.report.plot import (
    BLUE,
    INK,
    LABEL_LENGTH,
    Axis,
    Line,
    Plot,
    even_positions,
    score_axis,
)
from cvtrack.report.sections.parameters import log_scale_paths, parameter_layers, parameter_plot
from cvtrack.report.summary import format_params

_MAX_MODELS = 8
_MAX_PARAMS = 11
_MAX_SEARCHES = 20
_MAX_STEPS = 100
_MAX_TRIALS = 2_400
"""The number of trials that are drawn, for all models together."""


def search_blocks(record: Record) -> Iterator[Block]:
    if record.trials.empty:
        return
    choice = record.final["model"]
    if params := format_params(record.final["params"]):
        choice += f": {params}"
    yield one_line(f"The final search, on all rows, chose {choice}.")
    if len(agreement := stability(record)):
        yield _agreement_table(record, agreement)
    tuned = record.trials["model"][record.trials["params"].astype(bool)].unique()
    for model in tuned[:_MAX_MODELS]:
        yield from _model_blocks(record, model, _MAX_TRIALS // min(len(tuned), _MAX_MODELS))
    yield note_if_cut(_MAX_MODELS, len(tuned), "tuned models")


def _agreement_table(record: Record, agreement: pd.DataFrame) -> ReportTable:
    rows = []
    for param in agreement.head(MAX_TABLE_ROWS).to_dict("records"):
        is_in_final = param["parameter"] in record.final_params(param["model"])
        rows.append(
            [
                one_line(param["model"]),
                shorten(param["parameter"], 48),
                _format(param["typical"]),
                f"{_format(param['low'])} to {_format(param['high'])}"
                if isfinite(param["low"])
                else "-",
                f"{round(param['agreement'] * param['folds']):,} of {param['folds']:,}",
                _format(param["final"]) if is_in_final else "-",
            ]
        )
    return ReportTable(
        header=["model", "parameter", "typical", "range", "folds near it", "final"],
        rows=rows,
        numeric_columns=range(2, 6),
        title="What the folds chose",
        note=join_sentences(
            "Where the folds disagree, the parameter may matter little.",
            note_if_cut(len(rows), len(agreement), "parameters"),
        ),
    )


def _format(value: object) -> str:
    if not isinstance(value, float):
        return shorten(value, LABEL_LENGTH)
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e6 else f"{value:.3g}"


def _model_blocks(record: Record, model: str, max_trials: int) -> Iterator[Block]:
    trials, metric = record.trials_of(model), record.metrics[0]
    layers = parameter_layers(record, model, max_trials // 2)
    paths = list(
        dict.fromkeys(path for layer in layers for params in layer.params for path in params)
    )
    counts = Counter(trials["state"])
    is_sampled = max(counts["COMPLETE"], counts["PRUNED"]) > max_trials // 2
    yield join_sentences(
        f"{one_line(model)}: {count_of(len(trials), 'trial')} over all searches; "
        f"{counts['COMPLETE']:,} scored in full, {counts['PRUNED']:,} pruned and "
        f"{counts['FAIL']:,} failed.",
        "A pruned trial is drawn at the score that it was heading for."
        if layers.pruned.params
        else None,
        "The plots show a sample of them." if is_sampled else None,
        note_if_cut(_MAX_PARAMS, len(paths), "parameters"),
    )

    if record.has_several_models:
        name_suffix, title_prefix = f"/{model}", f"{shorten(model, LABEL_LENGTH)}: "
        history_title = f"{title_prefix}best inner score so far"
    else:
        name_suffix, title_prefix, history_title = "", "", "Best inner score so far"
    yield _history_plot(f"search{name_suffix}", history_title, trials, metric)
    log_paths = log_scale_paths(trials)
    for path in paths[:_MAX_PARAMS]:
        title = title_prefix + shorten(path.rpartition("__")[2], 40)
        yield parameter_plot(
            f"parameter{name_suffix}/{path}", title, path, path in log_paths, layers, metric
        )


def _history_plot(name: str, title: str, trials: pd.DataFrame, metric: Metric) -> Plot:
    folds, scores = (
        trials["fold"].to_numpy(),
        trials["score"].where(trials["feasible"]).to_numpy(dtype=float),
    )
    numbers = np.unique(folds)
    lines: list[Line] = []
    for fold in reversed(numbers[:_MAX_SEARCHES]):  # the final search is drawn last, on top
        x, y = _best_so_far(scores[folds == fold], metric.sign)
        if fold == FINAL:
            lines.append(Line(x, y, INK, "final search"))
        else:
            lines.append(Line(x, y, BLUE, "" if lines else "each outer fold", width=1))
    note = join_sentences(
        "Lines that still improve at the right call for more trials.",
        note_if_cut(_MAX_SEARCHES, len(numbers), "searches"),
    )
    return Plot(name, title, Axis("trial", "count"), score_axis(metric, "inner "), lines, note)


def _best_so_far(scores: np.ndarray, sign: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners of a staircase that rises with each trial that improves on the best."""
    best = sign * np.fmax.accumulate(sign * scores)
    steps = np.flatnonzero(np.isfinite(best) & (best != np.append(np.nan, best[:-1])))
    steps = steps[even_positions(len(steps), _MAX_STEPS)]
    return np.repeat(np.append(steps, len(best) - 1), 2)[1:-1], np.repeat(best[steps], 2)
