"""What an evaluation would do, shown before any fit."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cvtrack.common.text import describe_value, format_table, printable, to_json_value, wrap
from cvtrack.config.samplers import Sampling
from cvtrack.config.space import Choices, Space
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import OTHER_FOLDS, Fold
from cvtrack.data.tables.load import Table
from cvtrack.evaluation.design import held_out_groups
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Finding

_MAX_FOLDS = 20


@dataclass(frozen=True, eq=False)
class Preview:
    evaluation: Evaluation
    table: Table
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        evaluation = self.evaluation
        plan, task = evaluation.plan, evaluation.data.task
        groups = held_out_groups(evaluation)
        return to_json_value(
            {
                "target": task.target_name,
                "task": task.family,
                "classes": task.classes,
                "positive": task.positive_label,
                "metrics": [metric.name for metric in evaluation.metrics],
                "n_rows": plan.rows.size,
                "n_sealed": plan.holdout.size,
                "columns": [asdict(column) for column in self.table.summary],
                "notes": self.table.notes,
                "outer": plan.description,
                "inner": plan.folds[0].inner_description,
                "splits": [
                    _describe_fold(fold, evaluation.data)
                    | ({"group": groups[fold.number]} if groups else {})
                    for fold in plan.folds
                ],
                "models": [
                    _describe_model(sampling, evaluation.sampler_name)
                    for sampling in evaluation.samplings
                ],
                "findings": [asdict(finding) for finding in self.findings],
                "n_trials": evaluation.n_trials,
                "n_fits": evaluation.n_fits,
                "n_runs": evaluation.n_runs,
            }
        )

    def _inner_splits(self) -> str:
        first = self.evaluation.plan.folds[0]
        if first.inner_description == OTHER_FOLDS:
            return f"{len(first.inner)}-fold cross-validation within each training set"
        return first.inner_description

    def __str__(self) -> str:
        preview = self.to_dict()
        folds = preview["splits"]
        splits = [
            f"Outer splits: {preview['outer']}",
            f"Inner splits: {self._inner_splits()}",
            _table(folds[:_MAX_FOLDS]),
        ]
        if len(folds) > _MAX_FOLDS:
            splits.append(f"and {len(folds) - _MAX_FOLDS:,} more folds")
        findings = [wrap(str(finding)) for finding in self.findings]
        totals = (
            f"{preview['n_trials']:,} trials, at most {preview['n_fits']:,} fits (fewer with "
            f"pruning and reuse) and {preview['n_runs']:,} MLflow runs. Nothing was fitted or "
            "logged."
        )
        paragraphs = [
            [wrap(_outline(self.evaluation))],
            [_table(preview["columns"]), *map(wrap, preview["notes"])],
            splits,
            [line for model in preview["models"] for line in _model_lines(model)],
            findings or ["The checks that need no fit found nothing."],
            [totals],
        ]
        return printable("\n\n".join(map("\n".join, paragraphs)))


def _outline(evaluation: Evaluation) -> str:
    task, plan = evaluation.data.task, evaluation.plan
    detail = task.description if task.positive is None else f"positive class: {task.positive_label}"
    holdout = f", with {plan.holdout.size:,} more sealed" if plan.holdout.size else ""
    metrics = ", ".join(metric.name for metric in evaluation.metrics)
    return (
        f"{task.family.capitalize()} of {task.target_name!r} ({detail}) on "
        f"{plan.rows.size:,} rows{holdout}, scored by {metrics}"
    )


def _describe_fold(fold: Fold, data: Dataset) -> dict[str, Any]:
    train, test = fold.train.positions(), fold.test.positions()
    row: dict[str, Any] = {
        "fold": fold.number,
        "n_train": len(train),
        "n_test": len(test),
        "n_inner": len(fold.inner),
    }
    if data.task.positive is not None:
        row["test_positives"] = int((data.codes[test] == data.task.positive).sum())
    if data.groups is not None:
        row["test_groups"] = len(np.unique(data.groups[test]))
    if data.time is not None:
        for side, times in {"train": data.time[train], "test": data.time[test]}.items():
            row[f"{side}_from"] = _plain_time(times.min())
            row[f"{side}_to"] = _plain_time(times.max())
    return row


def _plain_time(time: Any) -> str | float:
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, unit="auto"))
    return time.item()


def _describe_model(sampling: Sampling, sampler: str) -> dict[str, Any]:
    model = sampling.model
    return {
        "name": model.name,
        "sampler": sampler if model.is_tuned else None,
        "trials": sampling.trials,
        "space": dict(_describe_space(model.space)),
    }


def _describe_space(space: Space, condition: str = "") -> Iterator[tuple[str, str]]:
    for path, dimension in space.items():
        if isinstance(dimension, Choices):
            yield path + condition, ", ".join(map(describe_value, dimension.labels))
            for position, branch in dimension.under.items():
                yield from _describe_space(
                    branch, f"{condition} (if {path} is {dimension.labels[position]})"
                )
        else:
            text = f"{dimension.low:g} to {dimension.high:g}"
            if dimension.log:
                text += ", log"
            elif dimension.step:
                text += f", step {dimension.step:g}"
            yield path + condition, text


def _model_lines(model: dict[str, Any]) -> Iterator[str]:
    if model["sampler"]:
        yield f"Model {model['name']}: {model['trials']:,} {model['sampler']} trials in each search"
    else:
        yield f"Model {model['name']}: not tuned"
    for path, values in model["space"].items():
        yield wrap(f"  {path}: {values}")


def _table(rows: list[dict[str, Any]]) -> str:
    header = [key.removeprefix("n_").replace("_", " ") for key in rows[0]]
    cells = [["-" if value is None else str(value) for value in row.values()] for row in rows]
    return format_table(header, cells)
