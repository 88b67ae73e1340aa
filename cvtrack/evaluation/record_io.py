"""A `Record` as files: JSON and Parquet, from which nothing is executed."""

import ast
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from cvtrack.common.labels import is_plain, label
from cvtrack.data.splits.plan import FINAL, Fold, Pair, Plan
from cvtrack.data.splits.rows import Rows
from cvtrack.evaluation.record import About, Record
from cvtrack.exceptions import InputError
from cvtrack.metrics.predictions import Predictions

FORMAT = 1


def write_record(record: Record, folder: Path) -> None:
    about = record.about
    head = {"format": FORMAT, "scheme": record.plan.scheme, "analyses": list(record.analyses)}
    text = json.dumps(head | json.loads(about.model_dump_json()), indent=2, ensure_ascii=False)
    (folder / "evaluation.json").write_text(text, encoding="utf-8")
    tables = {
        "searches": _with_params(record.searches, _encode),
        "trials": _with_params(record.trials, _encode),
        "predictions": record.prediction_table(list(record.predictions)),
        "splits": _split_table(record.plan),
        **{f"analysis_{at}": table for at, table in enumerate(record.analyses.values())},
    }
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)


def read_record(file: Callable[[str], Path]) -> Record:
    """Read a record, given a function from the name of each of its files to a local copy."""
    stored = json.loads(file("evaluation.json").read_text(encoding="utf-8"))
    if stored["format"] > FORMAT:
        raise InputError(
            f"A newer cvtrack stored this evaluation (format {stored['format']}). Upgrade to read "
            "it."
        )
    about = About.model_validate(stored)

    def table(name: str) -> pd.DataFrame:
        return pd.read_parquet(file(f"{name}.parquet"))

    by_model = table("predictions").groupby("model", sort=False)
    return Record(
        about,
        _plan(table("splits"), stored["scheme"]),
        _with_params(table("searches"), _decode),
        _with_params(table("trials"), _decode),
        {str(name): Predictions.from_frame(frame, about.target) for name, frame in by_model},
        {name: table(f"analysis_{at}") for at, name in enumerate(stored["analyses"])},
    )


def _with_params(table: pd.DataFrame, convert: Callable[[Any], Any]) -> pd.DataFrame:
    return table.assign(
        params=pd.Series([convert(params) for params in table["params"]], table.index, dtype=object)
    )


def _encode(params: dict[str, Any]) -> str:
    """JSON has no tuples or whole-number keys, so such values are kept as Python literals, and objects as labels."""
    return json.dumps(
        {path: it if is_plain(it) else {"python": label(it)} for path, it in params.items()}
    )


def _decode(text: str) -> dict[str, Any]:
    return {
        path: _literal(it["python"]) if isinstance(it, dict) else it
        for path, it in json.loads(text).items()
    }


def _literal(text: str) -> Any:
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(text)
    return text


def _split_table(plan: Plan) -> pd.DataFrame:
    """A row for the sealed rows, then for each fold: its training rows, its test rows, and those of each inner fold."""

    def row(part: str, rows: Rows, **more: Any) -> dict[str, Any]:
        return {"part": part, "key": rows.key, "size": rows.size, "packed": rows.packed} | more

    table = [row("sealed", plan.sealed)]
    for fold in plan:
        facts = {name: getattr(fold, name) for name in _FOLD_FACTS}
        table += [row("train", fold.train, **facts), row("test", fold.test, number=fold.number)]
        for pair in fold.inner:
            table.append(
                row("inner_train", pair.train, number=fold.number, turn=pair.turn, seed=pair.seed)
            )
            table.append(row("inner_test", pair.test, number=fold.number))
    return pd.DataFrame(table, dtype=object).convert_dtypes().rename(columns={"number": "fold"})


_FOLD_FACTS = [it.name for it in fields(Fold) if it.name not in ("train", "test", "inner")]


def _plan(table: pd.DataFrame, scheme: str) -> Plan:
    def rows(row: dict[str, Any]) -> Rows:
        return Rows(row["key"], row["size"], row["packed"])

    sealed, *rest = table.rename(columns={"fold": "number"}).to_dict("records")
    parts: dict[int, list[tuple[Any, Any]]] = {}
    for train, test in zip(rest[::2], rest[1::2], strict=True):
        parts.setdefault(train["number"], []).append((train, test))
    folds = {}
    for number, ((train, test), *inner) in parts.items():
        pairs = tuple(
            Pair(rows(fit), rows(check), fit["turn"], fit["seed"]) for fit, check in inner
        )
        folds[number] = Fold(
            train=rows(train), test=rows(test), inner=pairs, **{it: train[it] for it in _FOLD_FACTS}
        )
    final = folds.pop(FINAL)
    return Plan(tuple(folds.values()), final, rows(sealed), scheme)
