"""The JSON Schema of the experiment file, for completion and checks in an editor.

Keys and their descriptions come from the forms that validate the file. Where those take anything and leave the rest to
a builder, the shapes are spelled out here.
"""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from sklearn.metrics import get_scorer_names

from cvtrack.config import builtin_models as builtin
from cvtrack.config import samplers as sampling
from cvtrack.config.file import ExperimentFile
from cvtrack.data.splits.splitters import Folds
from cvtrack.data.tables.options import ReadOptions

Schema = dict[str, Any]
_NULL = {"type": "null"}
_SCALAR = {"type": ["string", "number", "boolean"]}
_TEXT = {"type": ["string", "number"]}


def experiment_schema(columns: Sequence[str] = ()) -> Schema:
    """`columns` are offered wherever a column is named. Others are allowed, as the table may change."""
    column, optional = _ref("column"), _any(_ref("column"), _NULL)
    metrics = sorted(
        {it for name in get_scorer_names() for it in (name, name.removeprefix("neg_"))}
    )
    named = {
        "type": "object",
        "additionalProperties": _ref("metric"),
        "description": "Scorers under your own names.",
    }
    shapes = {
        "data": _any({"type": "string"}, _ref("function")),
        "target": column,
        **dict.fromkeys(("groups", "time", "sample_weight"), optional),
        "drop": _one_or_many(column),
        "read": _read(),
        "scoring": _any(_one_or_many(_ref("metric")), _NULL),
        **dict.fromkeys(("outer", "inner"), _ref("splits")),
        "sampler": _any({"enum": list(sampling.NAMES)}, _ref("object"), _ref("function")),
        "models": _any(_models(), _one_or_many(_ref("builtin")), _NULL),
        "tags": {"type": "object", "additionalProperties": _SCALAR},
    }
    definitions = {
        "column": _TEXT | {"examples": list(columns)},
        "metric": _any({"enum": metrics}, _ref("function"), _ref("object"), named),
        "splits": _any(
            {"type": "integer", "minimum": 2}, {"const": "loo"}, _form(Folds), _ref("object")
        ),
        "builtin": {
            "enum": list(builtin.NAMES),
            "description": "A model with its own preprocessing and ranges.",
        },
        "function": _keys({"function": _name("A function", "my_code.my_function")}, "function"),
        "object": _keys(
            {"class": _name("A class", "sklearn.svm.SVC"), "params": _ref("params")}, "class"
        ),
        "params": {
            "description": "A fixed value, a range or choices for each parameter. Reach into a step with step__name.",
            "type": ["object", "null"],
            "additionalProperties": _ref("parameter"),
        },
        "parameter": _parameter(),
        "choices": {
            "description": "Values to choose from. In a mapping, each holds the parameters that exist only under it.",
            **_any(
                {"type": "array", "minItems": 1, "items": _ref("parameter")},
                {"type": "object", "minProperties": 1, "additionalProperties": _ref("params")},
            ),
        },
        "model": _model(),
    }
    schema = _form(ExperimentFile, shapes)
    head = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "cvtrack experiment file",
    }
    return schema | head | {"$defs": schema.get("$defs", {}) | definitions}


def _form(form: type[BaseModel], shapes: dict[str, Schema] | None = None) -> Schema:
    schema = form.model_json_schema()
    for key, shape in (shapes or {}).items():
        kept = {
            it: value
            for it, value in schema["properties"][key].items()
            if it in ("description", "default")
        }
        # Draft 7 ignores whatever stands beside a reference.
        schema["properties"][key] = kept | (_any(shape) if "$ref" in shape else shape)
    return schema


def _read() -> Schema:
    types = ReadOptions.model_json_schema()["properties"]["types"]
    shapes = dict.fromkeys(("date_format", "missing", "not_missing"), _one_or_many(_TEXT))
    return _form(
        ReadOptions,
        shapes | {"sheet": _any(_TEXT, _NULL), "types": _any(types, {"type": "string"})},
    )


def _models() -> Schema:
    # Only a built-in model's name says what the model is.
    spelled = {
        "type": "object",
        **_any(*({"required": [kind]} for kind in _model()["properties"] if kind != "params")),
    }
    return {
        "type": "object",
        "minProperties": 1,
        "properties": {name: _ref("model") for name in builtin.NAMES},
        "additionalProperties": {"allOf": [_ref("model"), spelled]},
    }


def _model() -> Schema:
    step = {
        "name": {"type": "string"},
        "class": _name("A transformer, or last the estimator", "sklearn.svm.SVC"),
    }
    step = _keys(step | {"params": _ref("params"), "choices": _ref("choices")})
    kinds = {
        "builtin": _ref("builtin"),
        "class": _name("An estimator, put behind the default preprocessing", "sklearn.svm.SVC"),
        "steps": {
            "description": "A whole pipeline, with no default preprocessing.",
            "type": "array",
            "minItems": 1,
            "items": step | _any({"required": ["class"]}, {"required": ["choices"]}),
        },
        "estimator": _any(_ref("object"))
        | {"description": "An estimator that takes the table as it is."},
        "function": _name("A function from an Optuna trial to an estimator", "my_code.build"),
    }
    alone = {
        kind: {"properties": {other: False for other in kinds if other != kind}} for kind in kinds
    }
    return _keys(kinds | {"params": _ref("params")}) | {
        "type": ["object", "null"],
        "dependencies": alone,
    }


def _parameter() -> Schema:
    bounds = {
        "low": {"type": "number", "description": "The least value."},
        "high": {"type": "number", "description": "The greatest value."},
        "log": {"type": "boolean", "description": "Search evenly across orders of magnitude."},
        "step": {
            "type": "number",
            "exclusiveMinimum": 0,
            "description": "The distance between values.",
        },
    }
    special = [{"required": [key]} for key in (*bounds, "choices", "class")]
    return _any(
        _keys(bounds, "low", "high"),
        _keys({"choices": _ref("choices")}, "choices"),
        _ref("object"),
        _ref("function"),
        {
            "not": {"type": "object", "anyOf": special},
            "description": "A fixed value. A bare list is one value.",
        },
    )


def _name(what: str, example: str) -> Schema:
    description = (
        f"{what}, by its full name, such as {example}. Modules beside this file can be named."
    )
    return {"type": "string", "pattern": r"^\S+\.\S+$", "description": description}


def _keys(properties: dict[str, Any], *required: str) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _one_or_many(item: Schema) -> Schema:
    return _any({"type": "array", "items": item}, item)


def _any(*shapes: Schema) -> Schema:
    return {"anyOf": list(shapes)}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}
