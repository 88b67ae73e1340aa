"""What an evaluation would do, shown before any fit."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cvtrack.common.labels import jsonable, label
from cvtrack.common.messages import printable
from cvtrack.common.text import table, wrapped
from cvtrack.config.samplers import Sampling
from cvtrack.config.space import Choices, Space
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import Fold
from cvtrack.data.tables.load import Table
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Finding

_MOST_FOLDS = 20


@dataclass(frozen=True, eq=False)
class Preview:
    evaluation: Evaluation
    table: Table
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        it, plan, target = self.evaluation, self.evaluation.plan, self.evaluation.data.target
        return jsonable(
            {
                "target": target.name,
                "task": target.task,
                "classes": target.classes,
                "positive": target.positive_label,
                "metrics": [metric.name for metric in it.metrics],
                "n_rows": plan.final.train.size,
                "n_sealed": plan.sealed.size,
                "columns": [asdict(column) for column in self.table.columns],
                "notes": self.table.notes,
                "outer": plan.scheme,
                "inner": plan.folds[0].inner_scheme,
                "splits": [_split(fold, it.data) for fold in plan.folds],
                "models": [_model(sampling, it.sampler_name) for sampling in it.samplings],
                "findings": [asdict(finding) for finding in self.findings],
                "n_trials": it.n_trials,
                "n_fits": it.n_fits,
                "n_runs": it.n_runs,
            }
        )

    def __str__(self) -> str:
        it = self.to_dict()
        splits, findings = (
            it["splits"],
            [f"[{found.code}] {found.message}" for found in self.findings],
        )
        more = [f"and {len(splits) - _MOST_FOLDS:,} more folds"] * (len(splits) > _MOST_FOLDS)
        blocks = [
            [_outline(it)],
            [_rows(it["columns"]), *map(wrapped, it["notes"])],
            [
                f"Outer splits: {it['outer']}",
                f"Inner splits: {it['inner']}",
                _rows(splits[:_MOST_FOLDS]),
                *more,
            ],
            [line for model in it["models"] for line in _model_lines(model)],
            [*map(wrapped, findings)] or ["The checks that need no fit found nothing."],
            [
                f"{it['n_trials']:,} trials, at most {it['n_fits']:,} fits (fewer with pruning and "
                f"reuse) and {it['n_runs']:,} MLflow runs. Nothing was fitted or logged."
            ],
        ]
        return printable("\n\n".join(map("\n".join, blocks)))


def _split(fold: Fold, data: Dataset) -> dict[str, Any]:
    train, test = fold.train.positions(), fold.test.positions()
    row: dict[str, Any] = {
        "fold": fold.number,
        "n_train": len(train),
        "n_test": len(test),
        "n_inner": len(fold.inner),
    }
    if data.target.positive is not None:
        row["test_positives"] = int((data.codes[test] == data.target.positive).sum())
    if data.groups is not None:
        row["test_groups"] = len(np.unique(data.groups[test]))
    if data.time is not None:
        for side, times in (("train", data.time[train]), ("test", data.time[test])):
            row |= {f"{side}_from": _moment(times.min()), f"{side}_to": _moment(times.max())}
    return row


def _moment(time: Any) -> Any:
    return (
        str(np.datetime_as_string(time, unit="auto"))
        if isinstance(time, np.datetime64)
        else time.item()
    )


def _model(sampling: Sampling, sampler: str) -> dict[str, Any]:
    model = sampling.model
    return {
        "name": model.name,
        "sampler": sampler if model.tuned else None,
        "trials": sampling.trials,
        "space": dict(_dimensions(model.space)),
    }


def _dimensions(space: Space, condition: str = "") -> Iterator[tuple[str, str]]:
    for path, it in space.items():
        if isinstance(it, Choices):
            yield path + condition, ", ".join(map(label, it.labels))
            for at, branch in it.under.items():
                yield from _dimensions(branch, f"{condition} (if {path} is {it.labels[at]})")
        else:
            step = f", step {it.step:g}" if it.step and not it.log else ""
            yield path + condition, f"{it.low:g} to {it.high:g}{', log' * it.log}{step}"


def _outline(it: dict[str, Any]) -> str:
    classes = f" ({len(it['classes'])} classes)" if it["classes"] else ""
    classes = classes if it["positive"] is None else f" (positive class: {it['positive']})"
    sealed = f", with {it['n_sealed']:,} more sealed" if it["n_sealed"] else ""
    return wrapped(
        f"{it['task'].capitalize()} of {it['target']!r}{classes} on {it['n_rows']:,} rows{sealed}, "
        f"scored by {', '.join(it['metrics'])}"
    )


def _model_lines(model: dict[str, Any]) -> Iterator[str]:
    search = (
        f"{model['trials']:,} {model['sampler']} trials in each search"
        if model["sampler"]
        else "not tuned"
    )
    yield f"Model {model['name']}: {search}"
    for path, values in model["space"].items():
        yield wrapped(f"  {path}: {values}")


def _rows(records: list[dict[str, Any]]) -> str:
    header = [key.removeprefix("n_").replace("_", " ") for key in records[0]]
    return table(
        header, [["-" if cell is None else str(cell) for cell in it.values()] for it in records]
    )
