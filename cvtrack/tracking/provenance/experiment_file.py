"""The resolved settings of an evaluation, as an experiment file that holds no data and no secret."""

import io
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from sklearn.base import clone

from cvtrack.config.file import ExperimentFile
from cvtrack.config.model import Model, make_models
from cvtrack.config.options import Options, Procedure
from cvtrack.config.yaml.dump import as_given, spell, spell_folds, spell_model
from cvtrack.config.yaml.load_models import ModelBuilder
from cvtrack.config.yaml.load_objects import Builder, Given
from cvtrack.config.yaml.needs import BUILT
from cvtrack.config.yaml.pickles import pickled
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.splitters import Folds
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.metrics.metric import Metric, resolve_metrics
from cvtrack.tracking.provenance.facts import essence, located, unfitted
from cvtrack.tracking.provenance.objects import digest
from cvtrack.tracking.provenance.private_content import SECRET, data_within, secrets_within
from cvtrack.tracking.provenance.secrets import is_secret

PLACEHOLDER = "data.parquet"
"""The `data` of an evaluation that was given Python objects."""
KEYS = {*ExperimentFile.model_fields} - {*Options.model_fields} | {
    *Procedure.model_fields,
    "analyses",
    "track",
}
"""What is stored, and all that is taken from a fetched file. The rest say where to run and to write."""
_MAX_CHARACTERS = 200_000
_MAX_POSITIONS = 20_000


def resolved_settings(evaluation: Evaluation) -> dict[str, Any]:
    it, target = evaluation, evaluation.data.target
    if it.origin:
        settings = ExperimentFile.model_validate(it.origin.settings).model_dump(include=KEYS)
        paths = [key for key in ("data", "holdout") if isinstance(settings[key], str)]
        settings |= {key: str(located(it.origin, settings[key])) for key in paths}
        settings["models"] = settings["models"] or {model.name: {} for model in it.models}
        settings["scoring"] = settings["scoring"] or [metric.name for metric in it.metrics]
    else:
        settings = it.options.model_dump(include=KEYS) | _from_objects(it)
    settings |= {
        "task": target.task,
        "analyses": it.options.analyses.model_dump(exclude_defaults=True),
    }
    if target.positive is not None:
        settings["positive"] = spell(target.positive_label)
    for key in BUILT:
        seal = partial(_sealed, name=key, data=it.data)
        settings[key] = (
            {k: seal(v) for k, v in settings[key].items()}
            if key == "models"
            else seal(settings[key])
        )
    order = sorted(
        ExperimentFile.model_fields, key=lambda key: (key == "models", key in Options.model_fields)
    )
    return {key: settings[key] for key in order if settings.get(key) not in (None, [], {})}


def yaml_of(settings: dict[str, Any], comments: Iterable[str]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda value: True
    yaml.width = 120
    yaml.dump(settings, text)
    return "".join(f"# {line}\n" for line in comments) + text.getvalue()


def _from_objects(evaluation: Evaluation) -> dict[str, Any]:
    it, data = evaluation, evaluation.data
    roles = {"groups": data.groups, "time": data.time, "sample_weight": data.weight}
    return {
        role: data.names.get(role, role) for role, values in roles.items() if values is not None
    } | {
        "data": PLACEHOLDER,
        "target": data.target.name,
        "holdout": it.holdout,
        "outer": _scheme(it.outer, it),
        "inner": _scheme(it.inner, it),
        "sampler": it.sampler if isinstance(it.sampler, str) else _any(it.sampler, data),
        "scoring": [_metric(metric, data) for metric in it.metrics],
        "models": {model.name: _model(model, data) for model in it.models},
    }


def _faithful(
    value: Any, spellings: Iterable[Callable[[], Any]], built: Callable[[Any], Any], data: Dataset
) -> Any:
    """The first spelling that builds `value` again."""
    if reason := data_within(value, data):
        return _withheld(reason)
    wanted = digest(value)
    for spelling in spellings:
        with suppress(Exception):  # whatever a constructor raises, the next may do
            if digest(built(spelled := spelling())) == wanted:
                fits = len(json.dumps(spelled, default=id)) < _MAX_CHARACTERS
                return spelled if fits else _withheld("it is too large")
    return _withheld("it cannot be written down")


def _any(value: Any, data: Dataset) -> Any:
    return _faithful(
        value,
        [lambda: spell(value), lambda: as_given(value)],
        lambda it: Builder().value(it, ()),
        data,
    )


def _model(model: Model, data: Dataset) -> Any:
    def built(spelled: Any) -> Any:
        given = ModelBuilder(Builder(), data.X, data.target).model(model.name, spelled)
        return essence(make_models({model.name: given})[0])

    spellings = [
        lambda: spell_model(model),
        lambda: as_given((clone(model.estimator), unfitted(model.space))),
    ]
    return _faithful(essence(model), spellings, built, data)


def _metric(metric: Metric, data: Dataset) -> Any:
    def built(spelled: Any) -> Any:
        (found,) = resolve_metrics([Builder().value(spelled, ())])
        return [found.name, found.scorer]

    name, scorer = metric.name, metric.scorer
    if not scorer:
        return name
    spellings = [
        lambda: name,
        lambda: spell(scorer),
        lambda: {name: spell(scorer)},
        lambda: {name: as_given(scorer)},
    ]
    return _faithful([name, scorer], spellings, built, data)


def _scheme(scheme: Any, evaluation: Evaluation) -> Any:
    if isinstance(scheme, Folds):
        return spell_folds(scheme, evaluation.data.time is not None)
    if not isinstance(scheme, list):
        return _any(scheme, evaluation.data)
    folds = evaluation.plan.folds
    if sum(fold.train.size + fold.test.size for fold in folds) > _MAX_POSITIONS:
        return _withheld(
            "these splits are too long for this file, and are kept in cvtrack/splits.parquet"
        )
    return {
        "splits": [
            {"train": _joined(it.train.positions()), "test": _joined(it.test.positions())}
            for it in folds
        ]
    }


def _joined(positions: np.ndarray) -> str:
    return " ".join(map(str, positions.tolist()))


def _sealed(spelled: Any, name: Any, data: Dataset) -> Any:
    """With objects pickled, and secrets left out."""
    if isinstance(spelled, Given):
        return _pickle(spelled.value, data)
    if is_secret(name, spelled):
        return {
            "function": {"secret": str(name)} if isinstance(spelled, str) else {"withheld": SECRET}
        }
    if isinstance(spelled, list):
        return [_sealed(item, f"{name} {at}", data) for at, item in enumerate(spelled)]
    if not isinstance(spelled, dict):
        return spelled
    # Nothing is built inside a key or a literal, so no stand-in could go there.
    if secrets_within([[*spelled], spelled.get("value") if len(spelled) == 1 else None]):
        return _withheld(SECRET)
    return {key: _sealed(item, key, data) for key, item in spelled.items()}


def _pickle(value: Any, data: Dataset) -> dict[str, str]:
    if reason := SECRET if secrets_within(value) else data_within(value, data, pickled=True):
        return {"withheld": reason}
    try:
        text = pickled(value, data.X)
    except Exception as error:
        return {"withheld": f"it cannot be pickled ({type(error).__name__})"}
    return {"pickle": text} if len(text) < _MAX_CHARACTERS else {"withheld": "it is too large"}


def _withheld(reason: str) -> dict[str, Any]:
    return {"function": {"withheld": reason}}
