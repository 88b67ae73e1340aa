"""The JSON Schema of the experiment file, for completion and checks in an editor.

Keys and their descriptions come from the classes that validate the file. Where those take any
value, and leave it for a builder to check, its shape is spelled out here.
"""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from sklearn.metrics import get_scorer_names

from cvtrack.config.builtin_models import BUILTIN_MODELS
from cvtrack.config.options import ExperimentFile
from cvtrack.config.samplers import SAMPLER_NAMES
from cvtrack.data.splits.splitters import Folds
from cvtrack.data.tables.options import ReadOptions
from cvtrack.metrics.scoring import metric_names

Schema = dict[str, Any]
_NULL = {"type": "null"}
_SCALAR = {"type": ["string", "number", "boolean"]}
_TEXT = {"type": ["string", "number"]}


def experiment_schema(columns: Sequence[str] = ()) -> Schema:
    """Return the schema. An editor offers the `columns`, but other names are valid too."""
    column, optional = _ref("column"), _any_of(_ref("column"), _NULL)
    metrics = sorted({*metric_names(), *get_scorer_names()})
    named_scorers = {
        "type": "object",
        "additionalProperties": _ref("metric"),
        "description": "Scorers under your own names.",
    }
    shapes = {
        "data": _any_of({"type": "string"}, _ref("function")),
        "target": _any_of(
            _one_or_many(column),
            _object_with({"event": column, "duration": column}, "event", "duration"),
        ),
        "metadata": {"type": "object", "additionalProperties": column},
        **dict.fromkeys(("groups", "time", "sample_weight", "stratify"), optional),
        "segments": _one_or_many(column),
        "baseline": _any_of(
            _object_with({"column": column}, "column"),
            _ref("builtin"),
            _models()["additionalProperties"],
            _NULL,
        ),
        "on_fold": _any_of(_ref("function"), _NULL),
        "drop": _one_or_many(column),
        "read": _read_options(),
        "scoring": _any_of(_one_or_many(_ref("metric")), _NULL),
        **dict.fromkeys(("outer", "inner"), _ref("splits")),
        "sampler": _any_of({"enum": list(SAMPLER_NAMES)}, _ref("object"), _ref("function")),
        "models": _any_of(_models(), _one_or_many(_ref("builtin")), _NULL),
        "tags": {"type": "object", "additionalProperties": _SCALAR},
    }
    definitions = {
        "column": _TEXT | {"examples": list(columns)},
        "metric": _any_of({"enum": metrics}, _ref("function"), _ref("object"), named_scorers),
        "splits": _any_of(
            {"type": "integer", "minimum": 2},
            {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
            {"const": "loo"},
            _NULL,
            _schema_of(Folds),
            _ref("object"),
        ),
        "builtin": {
            "enum": list(BUILTIN_MODELS),
            "description": "A model with its own preprocessing and ranges.",
        },
        "function": _object_with(
            {"function": _dotted_name("A function", "my_code.my_function")}, "function"
        ),
        "object": _object_with(
            {"class": _dotted_name("A class", "sklearn.svm.SVC"), "params": _ref("params")}, "class"
        ),
        "params": {
            "description": (
                "A fixed value, a range or choices for each parameter. Reach into a step with "
                "step__name."
            ),
            "type": ["object", "null"],
            "additionalProperties": _ref("parameter"),
        },
        "parameter": _parameter(),
        "choices": {
            "description": (
                "Values to choose from. In a mapping, each holds the parameters that exist only "
                "under it."
            ),
            **_any_of(
                {"type": "array", "minItems": 1, "items": _ref("parameter")},
                {"type": "object", "minProperties": 1, "additionalProperties": _ref("params")},
            ),
        },
        "model": _model(),
    }
    schema = _schema_of(ExperimentFile, shapes)
    head = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "cvtrack experiment file",
    }
    return schema | head | {"$defs": schema.get("$defs", {}) | definitions}


def _schema_of(settings: type[BaseModel], shapes: dict[str, Schema] | None = None) -> Schema:
    """Return the schema of a settings class, with other `shapes` for some of its keys."""
    schema = settings.model_json_schema()
    properties = schema["properties"]
    for key, shape in (shapes or {}).items():
        kept = {
            name: properties[key][name]
            for name in ("default", "description")
            if name in properties[key]
        }
        # Draft 7 ignores whatever stands beside a reference.
        properties[key] = (_any_of(shape) if "$ref" in shape else shape) | kept
    return schema


def _read_options() -> Schema:
    types = ReadOptions.model_json_schema()["properties"]["types"]
    shapes = dict.fromkeys(("date_format", "missing", "not_missing"), _one_or_many(_TEXT))
    return _schema_of(
        ReadOptions,
        shapes | {"sheet": _any_of(_TEXT, _NULL), "types": _any_of(types, {"type": "string"})},
    )


def _models() -> Schema:
    # Only a built-in model's name says what the model is.
    says_its_kind = {
        "type": "object",
        **_any_of(*({"required": [kind]} for kind in _model()["properties"] if kind != "params")),
    }
    return {
        "type": "object",
        "minProperties": 1,
        "properties": {name: _ref("model") for name in BUILTIN_MODELS},
        "additionalProperties": {"allOf": [_ref("model"), says_its_kind]},
    }


def _model() -> Schema:
    step = {
        "name": {"type": "string"},
        "class": _dotted_name("A transformer, or last the estimator", "sklearn.svm.SVC"),
    }
    step = _object_with(step | {"params": _ref("params"), "choices": _ref("choices")})
    kinds = {
        "builtin": _ref("builtin"),
        "class": _dotted_name(
            "An estimator, put behind the default preprocessing", "sklearn.svm.SVC"
        ),
        "steps": {
            "description": "A whole pipeline, with no default preprocessing.",
            "type": "array",
            "minItems": 1,
            "items": step | _any_of({"required": ["class"]}, {"required": ["choices"]}),
        },
        "estimator": _any_of(_ref("object"))
        | {"description": "An estimator that takes the table as it is."},
        "function": _dotted_name(
            "A function from an Optuna trial to an estimator", "my_code.build"
        ),
    }
    one_kind_only = {
        kind: {"properties": {other: False for other in kinds if other != kind}} for kind in kinds
    }
    return _object_with(kinds | {"params": _ref("params")}) | {
        "type": ["object", "null"],
        "dependencies": one_kind_only,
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
    return _any_of(
        _object_with(bounds, "low", "high"),
        _object_with({"choices": _ref("choices")}, "choices"),
        _ref("object"),
        _ref("function"),
        {
            "not": {"type": "object", "anyOf": special},
            "description": "A fixed value. A bare list is one value.",
        },
    )


def _dotted_name(what: str, example: str) -> Schema:
    description = (
        f"{what}, by its full name, such as {example}. Modules beside this file can be named."
    )
    return {"type": "string", "pattern": r"^\S+\.\S+$", "description": description}


def _object_with(properties: dict[str, Any], *required: str) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _one_or_many(item: Schema) -> Schema:
    return _any_of({"type": "array", "items": item}, item)


def _any_of(*shapes: Schema) -> Schema:
    return {"anyOf": list(shapes)}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}
