"""A result in a notebook: its summary, its plots as matplotlib figures, and its searches as Optuna studies."""

import json
from collections.abc import Iterator, Mapping
from math import isfinite
from typing import TYPE_CHECKING, Any

import optuna
from optuna.distributions import json_to_distribution

from cvtrack.config.quiet import quiet_optuna
from cvtrack.data.splits.plan import FINAL
from cvtrack.evaluation.record import Record
from cvtrack.exceptions import InputError, suggestion
from cvtrack.report.blocks import Section
from cvtrack.report.contents import sections
from cvtrack.report.html import page
from cvtrack.report.plot import Plot
from cvtrack.report.sections.estimate import estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summary_html(record: Record, run_id: str, url: str) -> str:
    return page(record, run_id, [Section("", list(estimate(record)))], whole=False, url=url)


class _Figures(Mapping[str, "Figure"]):
    """Each is drawn when it is first asked for."""

    def __init__(self, plots: dict[str, Plot]) -> None:
        self._plots = plots
        self._drawn: dict[str, Figure] = {}

    def __getitem__(self, name: str) -> "Figure":
        from cvtrack.report.figures import figure

        if name not in self._plots:
            raise KeyError(f"There is no plot {name!r}. There are: {', '.join(self)}.")
        if name not in self._drawn:
            self._drawn[name] = figure(self._plots[name])
        return self._drawn[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._plots)

    def __len__(self) -> int:
        return len(self._plots)

    def __repr__(self) -> str:
        return f"Plots({', '.join(map(repr, self))})"


def figures(record: Record) -> Mapping[str, "Figure"]:
    """The report's plots, by name."""
    return _Figures(
        {
            it.name: it
            for section in sections(record)
            for it in section.blocks
            if isinstance(it, Plot)
        }
    )


def study(record: Record, fold: int = FINAL, model: str | None = None) -> optuna.Study:
    """One search, rebuilt in memory. By default the final one, of the model that it chose."""
    searches = record.searches[record.searches["fold"] == fold]
    if searches.empty:
        raise InputError(
            f"There is no fold {fold!r}. Give 1 to {len(record.plan.folds)}, or 0 for the final "
            "search."
        )
    model = searches["model"][searches["chosen"]].iloc[0] if model is None else model
    if model not in record.about.models:
        raise InputError(f"There is no model {model!r}. {suggestion(model, record.about.models)}")
    trials = record.trials[(record.trials["model"] == model) & (record.trials["fold"] == fold)]
    if trials.empty:
        raise InputError(
            f"{model!r} had nothing to tune, so there was no search. Give it a `space`."
        )
    name = f"{model}, {'final' if fold == FINAL else f'fold {fold}'}"
    with quiet_optuna():
        made = optuna.create_study(
            study_name=name, direction="minimize" if record.metrics[0].loss else "maximize"
        )
    made.add_trials(map(_trial, trials.to_dict("records")))
    return made


def _trial(row: dict[str, Any]) -> optuna.trial.FrozenTrial:
    asked = json.loads(row["optuna"])
    inner = {
        name: value for name, value in row.items() if name.startswith("inner_") and isfinite(value)
    }
    notes = {"projected_score": row["projected_score"]} if isfinite(row["projected_score"]) else {}
    return optuna.trial.create_trial(
        state=optuna.trial.TrialState[row["state"]],
        value=row["score"] if row["state"] == "COMPLETE" else None,
        params={name: value for name, (value, _) in asked.items()},
        distributions={name: json_to_distribution(text) for name, (_, text) in asked.items()},
        user_attrs=inner | notes | ({"error": row["error"]} if row["error"] else {}),
    )
