"""The resolved settings of an evaluation, as an experiment file without data or secrets."""

import io
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML
from sklearn.base import clone

from cvtrack.common.model_names import BASELINE
from cvtrack.common.text import redact
from cvtrack.config.model import Model, make_model
from cvtrack.config.options import PLACEMENT_OPTIONS, ExperimentFile, Options
from cvtrack.config.yaml.dump import as_given, folds_config, model_config, to_config
from cvtrack.config.yaml.load_models import ModelBuilder
from cvtrack.config.yaml.load_objects import Given, ObjectBuilder
from cvtrack.config.yaml.pickles import to_pickle_text
from cvtrack.config.yaml.source import Source
from cvtrack.config.yaml.trust_requirements import OBJECT_KEYS
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.plan import RowSet
from cvtrack.data.splits.splitters import Folds, SplitRule
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.metrics.metric import Metric
from cvtrack.metrics.scoring import resolve_metrics
from cvtrack.tracking.provenance.facts import canonical_form, unfitted_space
from cvtrack.tracking.provenance.objects import hash_object
from cvtrack.tracking.provenance.private_content import HOLDS_SECRET, data_within, secrets_within
from cvtrack.tracking.provenance.secrets import is_secret

DATA_PLACEHOLDER = "data.parquet"
"""The `data` of an evaluation that was given Python objects."""

STORED_KEYS = set(ExperimentFile.model_fields) - PLACEMENT_OPTIONS - {"on_fold"} | {
    "analyses",
    "track",
}
"""What is stored, and all that is taken from a fetched file. The rest say where to run."""

_MAX_CHARACTERS = 200_000
_MAX_POSITIONS = 20_000
_TOO_LARGE = "it is too large"


def resolved_settings(evaluation: Evaluation) -> dict[str, Any]:
    data = evaluation.data
    if evaluation.source:
        settings = _settings_from_source(evaluation, evaluation.source)
    else:
        settings = _settings_from_objects(evaluation)
    settings["task"] = data.task.family
    settings["analyses"] = evaluation.options.analyses.model_dump(exclude_defaults=True)
    if data.task.positive is not None:
        settings["positive"] = to_config(data.task.positive_label)
    for key in OBJECT_KEYS:
        if key == "models":  # whose keys can be any names, even those of secrets
            settings[key] = {
                name: _storable(model, key, data) for name, model in settings[key].items()
            }
        else:
            settings[key] = _storable(settings[key], key, data)
    # The data comes first, then the plain options, and the models last.
    keys = sorted(
        ExperimentFile.model_fields, key=lambda key: (key == "models", key in Options.model_fields)
    )
    return {key: settings[key] for key in keys if settings.get(key) not in (None, [], {})}


def to_yaml(settings: dict[str, Any], comments: Iterable[str]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda value: True
    yaml.width = 120
    yaml.dump(settings, text)
    return "".join(f"# {line}\n" for line in comments) + text.getvalue()


def _settings_from_source(evaluation: Evaluation, source: Source) -> dict[str, Any]:
    settings = ExperimentFile.model_validate(source.settings).model_dump(include=STORED_KEYS)
    for key in ("data", "holdout"):
        if isinstance(settings[key], str):
            settings[key] = str(source.path(redact(settings[key])))
    settings["models"] = settings["models"] or {model.name: {} for model in evaluation.models}
    is_all_built_in = all(metric.function for metric in evaluation.metrics)
    if is_all_built_in or not settings["scoring"]:  # a name may have been made more exact
        settings["scoring"] = [
            _metric_config(metric, evaluation.data) for metric in evaluation.metrics
        ]
    return settings


def _settings_from_objects(evaluation: Evaluation) -> dict[str, Any]:
    data, sampler = evaluation.data, evaluation.sampler
    roles = [role for role, values in data.roles.items() if values is not None]
    return {
        **evaluation.options.model_dump(include=STORED_KEYS),
        **{role: data.role_names.get(role, role) for role in roles},
        "data": DATA_PLACEHOLDER,
        "target": _target_config(data),
        "metadata": {name: name for name in data.metadata},
        "enqueue": _object_config(evaluation.enqueue, data),
        "stratify": None if data.stratify is None else data.role_names.get("stratify", "stratify"),
        "segments": list(evaluation.segments),
        "baseline": _baseline_config(evaluation),
        "holdout": evaluation.holdout,
        "outer": _splits_config(evaluation.outer, evaluation),
        "inner": _splits_config(evaluation.inner, evaluation),
        "sampler": sampler if isinstance(sampler, str) else _object_config(sampler, data),
        "scoring": [_metric_config(metric, data) for metric in evaluation.metrics],
        "models": {model.name: _checked_model_config(model, data) for model in evaluation.models},
    }


def _baseline_config(evaluation: Evaluation) -> Any:
    if evaluation.baseline:
        return _checked_model_config(evaluation.baseline.model, evaluation.data)
    given = evaluation.given_baseline
    return given and {"column": given.name or BASELINE}


def _target_config(data: Dataset) -> Any:
    if data.y.ndim == 1:
        return data.task.target_name
    columns = list(data.y.columns)
    return columns if data.task.parts else dict(zip(data.task.target_columns, columns, strict=True))


def _first_faithful(
    value: Any, writers: Iterable[Callable[[], Any]], rebuild: Callable[[Any], Any], data: Dataset
) -> Any:
    """Return the settings from the first of `writers` from which `rebuild` gives an equal value."""
    if reason := data_within(value, data):
        return _withheld(reason)
    wanted = hash_object(value)
    for write in writers:
        with suppress(Exception):  # whatever a constructor raises, the next form may do
            config = write()
            if hash_object(rebuild(config)) == wanted:
                is_small = len(json.dumps(config, default=id)) < _MAX_CHARACTERS
                return config if is_small else _withheld(_TOO_LARGE)
    return _withheld("it cannot be written down")


def _object_config(value: Any, data: Dataset) -> Any:
    writers = [lambda: to_config(value), lambda: as_given(value)]
    return _first_faithful(value, writers, lambda config: ObjectBuilder().value(config, ()), data)


def _checked_model_config(model: Model, data: Dataset) -> Any:
    def rebuild(config: Any) -> Any:
        given: Any = ModelBuilder(ObjectBuilder(), data).model(model.name, config)
        return canonical_form(
            make_model(model.name, *given if isinstance(given, tuple) else (given,))
        )

    writers = [
        lambda: model_config(model),
        lambda: as_given((clone(model.estimator), unfitted_space(model.space))),
    ]
    return _first_faithful(canonical_form(model), writers, rebuild, data)


def _metric_config(metric: Metric, data: Dataset) -> Any:
    def rebuild(config: Any) -> Any:
        [rebuilt] = resolve_metrics([ObjectBuilder().value(config, ())])
        return [rebuilt.name, rebuilt.scorer]

    name, scorer = metric.name, metric.scorer
    if metric.builtin_name:
        return {name: metric.builtin_name}
    if not scorer:
        return name
    writers = [
        lambda: name,
        lambda: to_config(scorer),
        lambda: {name: to_config(scorer)},
        lambda: {name: as_given(scorer)},
    ]
    return _first_faithful([name, scorer], writers, rebuild, data)


def _splits_config(rule: SplitRule, evaluation: Evaluation) -> Any:
    if isinstance(rule, Folds):
        return folds_config(rule, has_time=evaluation.data.time is not None)
    if not isinstance(rule, list):
        return _object_config(rule, evaluation.data)
    folds = evaluation.plan.folds
    if sum(fold.train.size + fold.test.size for fold in folds) > _MAX_POSITIONS:
        return _withheld(
            "these splits are too long for this file, and are kept in cvtrack/splits.parquet"
        )
    return {
        "splits": [{"train": _as_text(fold.train), "test": _as_text(fold.test)} for fold in folds]
    }


def _as_text(rows: RowSet) -> str:
    return " ".join(map(str, rows.positions().tolist()))


def _storable(config: Any, name: Any, data: Dataset) -> Any:
    """Return the settings under a `name`, with their objects pickled and their secrets left out."""
    if isinstance(config, Given):
        return _pickled(config.value, data)
    if is_secret(name, config):
        return (
            {"function": {"secret": str(name)}}
            if isinstance(config, str)
            else _withheld(HOLDS_SECRET)
        )
    if isinstance(config, list):
        return [_storable(item, f"{name} {position}", data) for position, item in enumerate(config)]
    if not isinstance(config, dict):
        return config
    # Nothing is built inside a key or a literal, so no stand-in for a secret could go there.
    literal = config.get("value") if len(config) == 1 else None
    if secrets_within([list(config), literal]):
        return _withheld(HOLDS_SECRET)
    return {key: _storable(item, key, data) for key, item in config.items()}


def _pickled(value: Any, data: Dataset) -> dict[str, str]:
    if secrets_within(value):
        return {"withheld": HOLDS_SECRET}
    if reason := data_within(value, data, pickled=True):
        return {"withheld": reason}
    try:
        text = to_pickle_text(value, data.given_X)
    except Exception as error:
        return {"withheld": f"it cannot be pickled ({type(error).__name__})"}
    return {"pickle": text} if len(text) < _MAX_CHARACTERS else {"withheld": _TOO_LARGE}


def _withheld(reason: str) -> dict[str, Any]:
    return {"function": {"withheld": reason}}
