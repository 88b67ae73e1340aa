"""A `Record` as files. They are JSON and Parquet, from which nothing is executed."""

import ast
import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ConfigDict, TypeAdapter

from cvtrack.common.text import describe_value, is_plain
from cvtrack.data.splits.plan import FINAL, Fold, InnerFold, RowSet, SplitPlan
from cvtrack.evaluation.record import Record, RecordInfo
from cvtrack.exceptions import InputError
from cvtrack.metrics.jackknife import Jackknife
from cvtrack.metrics.predictions import Predictions

RECORD_FORMAT = 3

_INFO_FILE = "evaluation.json"
_JACKKNIFE_FILE = "jackknife.json"
_JACKKNIVES = TypeAdapter(
    dict[str, dict[str, Jackknife]], config=ConfigDict(ser_json_inf_nan="strings")
)
_TABLES = ("features", "segments", "horizon", "thresholds", "calibration")
_DICT_COLUMNS = ("params", "constraints", "user_attrs")
_FOLD_COLUMNS = {  # each field of a fold, and its column in the table of splits
    "number": "fold",
    "repeat": "repeat",
    "split_seed": "split_seed",
    "inner_split_seed": "inner_split_seed",
    "inner_description": "inner_scheme",
}


def write_record(record: Record, folder: Path) -> None:
    header = {
        "format": RECORD_FORMAT,
        "scheme": record.plan.description,
        "analyses": list(record.analyses),
        "tables": list(record.tables),
    }
    text = json.dumps(
        header | json.loads(record.info.model_dump_json()), indent=2, ensure_ascii=False
    )
    (folder / _INFO_FILE).write_text(text, encoding="utf-8")
    if record.jackknives:
        (folder / _JACKKNIFE_FILE).write_bytes(_JACKKNIVES.dump_json(record.jackknives))
    tables = {
        "searches": _convert_params(record.searches, _params_to_json),
        "trials": _convert_params(record.trials, _params_to_json),
        "predictions": record.prediction_table(list(record.predictions)),
        "reduced_predictions": record.prediction_table(
            list(record.reduced_predictions), reduced=True
        ),
        **record.tables,
        "splits": _plan_to_table(record.plan),
        **{f"analysis_{number}": table for number, table in enumerate(record.analyses.values())},
    }
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)


def read_record(fetch: Callable[[str], Path]) -> Record:
    """Read a record, given a function from the name of each of its files to a local copy."""
    stored = json.loads(fetch(_INFO_FILE).read_text(encoding="utf-8"))
    if stored["format"] > RECORD_FORMAT:
        raise InputError(
            f"A newer cvtrack stored this evaluation (format {stored['format']}). Upgrade to read "
            "it."
        )
    info = RecordInfo.model_validate(stored)

    def table(name: str) -> pd.DataFrame:
        return pd.read_parquet(fetch(f"{name}.parquet"))

    def predictions(name: str) -> dict[str, Predictions]:
        by_model = table(name).groupby("model", sort=False)
        return {str(model): Predictions.from_frame(frame, info.task) for model, frame in by_model}

    return Record(
        info,
        plan=_plan_from_table(table("splits"), stored["scheme"]),
        searches=_convert_params(table("searches"), _params_from_json),
        trials=_convert_params(_with_all_columns(table("trials")), _params_from_json),
        predictions=predictions("predictions"),
        reduced_predictions=predictions("reduced_predictions") if stored["format"] >= 3 else {},
        jackknives=_JACKKNIVES.validate_json(fetch(_JACKKNIFE_FILE).read_bytes())
        if info.own_metrics
        else {},
        tables={name: table(name) for name in _TABLES if name in stored.get("tables", ())},
        analyses={
            name: table(f"analysis_{number}") for number, name in enumerate(stored["analyses"])
        },
    )


def _with_all_columns(trials: pd.DataFrame) -> pd.DataFrame:
    """Add the columns that the trials of format 1 lack."""
    if "feasible" in trials:
        return trials
    return trials.assign(feasible=True, constraints="{}", user_attrs="{}")


def _convert_params(table: pd.DataFrame, convert: Callable[[Any], Any]) -> pd.DataFrame:
    converted = {
        name: pd.Series([convert(params) for params in table[name]], table.index, dtype=object)
        for name in _DICT_COLUMNS
        if name in table
    }
    return table.assign(**converted)


def _params_to_json(params: dict[str, Any]) -> str:
    """Keep what JSON lacks, such as a tuple, as Python text. An object becomes its description."""
    return json.dumps(
        {
            path: value if is_plain(value) else {"python": describe_value(value)}
            for path, value in params.items()
        }
    )


def _params_from_json(text: str) -> dict[str, Any]:
    return {
        path: _literal_or_text(value["python"]) if isinstance(value, dict) else value
        for path, value in json.loads(text).items()
    }


def _literal_or_text(text: str) -> Any:
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(text)
    return text


def _plan_to_table(plan: SplitPlan) -> pd.DataFrame:
    """Return rows for the holdout and the rest, then two for each fold and inner fold."""

    def row(part: str, rows: RowSet, **more: Any) -> dict[str, Any]:
        return {"part": part, "key": rows.key, "size": rows.size, "packed": rows.packed} | more

    table = [row("sealed", plan.holdout), row("evaluated", plan.rows)]
    for fold in plan:
        details = {column: getattr(fold, name) for name, column in _FOLD_COLUMNS.items()}
        table.append(row("train", fold.train, **details))
        table.append(row("test", fold.test, fold=fold.number))
        for inner in fold.inner:
            table.append(
                row("inner_train", inner.train, fold=fold.number, turn=inner.turn, seed=inner.seed)
            )
            table.append(row("inner_test", inner.test, fold=fold.number))
    return pd.DataFrame(table, dtype=object).convert_dtypes()


def _plan_from_table(table: pd.DataFrame, description: str) -> SplitPlan:
    holdout, *rows = table.to_dict("records")
    evaluated = _row_set(rows.pop(0)) if rows[0]["part"] == "evaluated" else None  # from format 3
    splits_by_fold = defaultdict(list)
    for train, test in zip(rows[::2], rows[1::2], strict=True):
        splits_by_fold[train["fold"]].append((train, test))

    folds = {}
    for number, ((outer_train, outer_test), *inner_splits) in splits_by_fold.items():
        inner = [
            InnerFold(_row_set(train), _row_set(test), train["turn"], train["seed"])
            for train, test in inner_splits
        ]
        details = {name: outer_train[column] for name, column in _FOLD_COLUMNS.items()}
        folds[number] = Fold(
            train=_row_set(outer_train), test=_row_set(outer_test), inner=tuple(inner), **details
        )
    final = folds.pop(FINAL)
    return SplitPlan(
        tuple(folds.values()), final, evaluated or final.train, _row_set(holdout), description
    )


def _row_set(row: Mapping[Any, Any]) -> RowSet:
    return RowSet(row["key"], row["size"], row["packed"])
