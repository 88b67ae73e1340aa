"""A result for a notebook: its plots as matplotlib figures, and its searches as Optuna studies."""

from collections.abc import Iterator, Mapping
from math import isfinite
from typing import TYPE_CHECKING, Any

import optuna

from cvtrack.common.errors import did_you_mean
from cvtrack.config.space import quiet_optuna
from cvtrack.data.splits.plan import fold_name
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.suggestions import suggestions_from_json
from cvtrack.exceptions import InputError
from cvtrack.report.html import report_sections
from cvtrack.report.plot import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Figures(Mapping[str, "Figure"]):
    """The report's plots, by name. Each is drawn when it is first asked for."""

    def __init__(self, record: Record) -> None:
        blocks = [block for section in report_sections(record) for block in section.blocks]
        self._plots = {block.name: block for block in blocks if isinstance(block, Plot)}
        self._drawn: dict[str, Figure] = {}

    def __getitem__(self, name: str) -> "Figure":
        from cvtrack.report.figures import to_figure

        if name not in self._plots:
            raise KeyError(f"There is no plot {name!r}. There are: {', '.join(self)}.")
        if name not in self._drawn:
            self._drawn[name] = to_figure(self._plots[name])
        return self._drawn[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._plots)

    def __len__(self) -> int:
        return len(self._plots)

    def __repr__(self) -> str:
        return f"Plots({', '.join(map(repr, self))})"


def rebuild_study(record: Record, fold: int, model: str | None) -> optuna.Study:
    """Return one search as a study in memory. By default it is of the fold's chosen model."""
    searches = record.searches[record.searches["fold"] == fold]
    if searches.empty:
        raise InputError(
            f"There is no fold {fold!r}. Give 1 to {len(record.plan.folds)}, or 0 for the final "
            "search."
        )
    if model is None:
        model = searches["model"][searches["chosen"]].iloc[0]
    if model not in record.info.models:
        raise InputError(f"There is no model {model!r}. {did_you_mean(model, record.info.models)}")
    trials = record.trials_of(model)
    trials = trials[trials["fold"] == fold]
    if trials.empty:
        raise InputError(
            f"{model!r} had nothing to tune, so there was no search. Give it a `space`."
        )
    with quiet_optuna():
        study = optuna.create_study(
            study_name=f"{model}, {fold_name(fold)}", direction=record.metrics[0].direction
        )
    study.add_trials(map(_to_optuna_trial, trials.to_dict("records")))
    return study


def _to_optuna_trial(row: dict[str, Any]) -> optuna.trial.FrozenTrial:
    suggestions = suggestions_from_json(row["optuna"])
    scores = [name for name in row if name.startswith("inner_")] + ["projected_score"]
    attributes = {name: row[name] for name in scores if isfinite(row[name])} | row["user_attrs"]
    if row["error"]:
        attributes["error"] = row["error"]
    return optuna.trial.create_trial(
        state=optuna.trial.TrialState[row["state"]],
        value=row["score"] if row["state"] == "COMPLETE" else None,
        params={name: suggestion.value for name, suggestion in suggestions.items()},
        distributions={name: suggestion.distribution for name, suggestion in suggestions.items()},
        user_attrs=attributes,
        constraints=row["constraints"],
    )
