"""All that can change a number, and where it was run, as plain JSON."""

import platform
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from sklearn import get_config
from sklearn.base import clone

from cvtrack.common.hashing import hash_json
from cvtrack.common.packages import versions_of
from cvtrack.common.text import is_plain, redact
from cvtrack.config.model import Model
from cvtrack.config.space import Choices, Dimension, Space
from cvtrack.data.containers import describe_container
from cvtrack.data.fingerprint import fingerprint, hash_column
from cvtrack.data.splits.plan import SplitPlan
from cvtrack.data.splits.splitters import gap_of
from cvtrack.data.timeline import format_span
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.exceptions import CvtrackError
from cvtrack.tracking.provenance.changes import Facts
from cvtrack.tracking.provenance.code import code_used_by
from cvtrack.tracking.provenance.descriptions import describe_in_words
from cvtrack.tracking.provenance.environment import ALWAYS_USED, git_state
from cvtrack.tracking.provenance.objects import PARAMS_WITHOUT_EFFECT, hash_object, is_estimator
from cvtrack.tracking.provenance.requirement import cvtrack_requirement
from cvtrack.tracking.provenance.secrets import is_secret

PROVENANCE_FORMAT = 2

_DISPLAY_SETTINGS = ("display", "print_changed_only")
_MAX_SHOWN_LENGTH = 60


def gather_facts(evaluation: Evaluation) -> Facts:
    task, options, gap = evaluation.data.task, evaluation.options, gap_of(evaluation.outer)
    forms = [canonical_form(model) for model in evaluation.fitted_models]
    code = code_used_by(
        [forms, [metric.scorer for metric in evaluation.metrics], evaluation.sampler]
    )
    resolved = {"task": task.family, "positive": task.positive_label}
    return {
        "format": PROVENANCE_FORMAT,
        "data": fingerprint(evaluation.data),
        "containers": {
            "X": describe_container(evaluation.data.given_X),
            "y": describe_container(evaluation.data.given_y),
        },
        "enqueue": hash_object(evaluation.enqueue) if evaluation.enqueue else None,
        "source": _data_source(evaluation),
        "splits": _hash_splits(evaluation.plan),
        "gap": format_span(gap) if isinstance(gap, int | timedelta) else None,
        "procedure": options.procedure.model_dump(mode="json") | resolved,
        "analyses": options.analyses.model_dump(exclude_defaults=True),
        "models": [
            {"name": model.name, "settings": _describe_settings(model), "digest": hash_object(form)}
            for model, form in zip(evaluation.fitted_models, forms, strict=True)
        ],
        "descriptions": {
            model.name: describe_in_words(model) for model in evaluation.fitted_models
        },
        "baseline": _hash_given_baseline(evaluation),
        "segments": {
            name: hash_column(values.astype(str)).digest
            for name, values in evaluation.segments.items()
        },
        "scoring": [
            [metric.builtin_name or metric.name, metric.scorer and hash_object(metric.scorer)]
            for metric in evaluation.metrics
        ],
        "sampler": _describe(evaluation.sampler),
        "sklearn_config": {
            name: value for name, value in get_config().items() if name not in _DISPLAY_SETTINGS
        },
        "modules": dict(sorted(code.modules.items())),
        "edited_modules": sorted(code.edited_modules),
        "definitions": code.definitions,
        "packages": versions_of({*ALWAYS_USED, *code.packages}),
        "cvtrack": _cvtrack_pin(),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "git": _git_facts(evaluation, code.files),
    }


def canonical_form(model: Model) -> list[Any]:
    """Return a model as the engine sees it: cloned, and so without what it has learnt."""
    return [
        model.function,
        clone(model.estimator, safe=False),
        _canonical_space(unfitted_space(model.space)),
    ]


def unfitted_space(space: Space) -> Space:
    """Return a space in which each choice is a clone."""
    unfitted = dict(space)
    for path, dimension in space.items():
        if isinstance(dimension, Choices):
            branches = {
                position: unfitted_space(branch) for position, branch in dimension.under.items()
            }
            unfitted[path] = Choices(clone(dimension.values, safe=False), branches)
    return unfitted


def _canonical_space(space: Space) -> list[Any]:
    # Paths are suggested in sorted order, however they were written.
    return [{path: _canonical_dimension(space[path])} for path in sorted(space)]


def _canonical_dimension(dimension: Dimension) -> Any:
    if not isinstance(dimension, Choices):
        return repr(dimension)
    branches = [dimension.under.get(position, {}) for position in range(len(dimension.values))]
    return [list(dimension.values), [_canonical_space(branch) for branch in branches]]


def _data_source(evaluation: Evaluation) -> dict[str, Any]:
    source = evaluation.source
    if not source:
        return {
            "kind": "python",
            "location": None,
            "name": f"{evaluation.data.task.target_name} (from Python)",
        }
    data = source.settings["data"]
    if isinstance(data, dict):
        return {"kind": "function", "location": data["function"], "name": data["function"]}
    typed = redact(data)
    path = source.path(typed)
    return {"kind": "file", "location": str(path), "name": path.name, "typed": typed}


def _hash_given_baseline(evaluation: Evaluation) -> str | None:
    if not evaluation.given_baseline:
        return None
    responses = evaluation.given_baseline.responses
    return hash_json([hash_column(responses[name].ravel()).digest for name in sorted(responses)])[
        :16
    ]


def _hash_splits(plan: SplitPlan) -> dict[str, str]:
    inner = [
        [(split.train.key, split.test.key, split.turn) for split in fold.inner] for fold in plan
    ]
    return {
        "outer": hash_json([(fold.train.key, fold.test.key) for fold in plan.folds]),
        "inner": hash_json(inner),
        "final": hash_json([plan.final.train.key, plan.holdout.key]),
    }


def _cvtrack_pin() -> str | None:
    with suppress(CvtrackError):
        return cvtrack_requirement()
    return None


def _git_facts(evaluation: Evaluation, used_files: list[Path]) -> dict[str, Any] | None:
    """Return the state of the checkout around the experiment file, the script or this folder."""
    if evaluation.source:
        return git_state(evaluation.source.folder, used_files)
    script = Path(getattr(sys.modules["__main__"], "__file__", None) or "").absolute()
    if script.suffix == ".py" and script.name != "__main__.py":
        return git_state(script.parent, [*used_files, script])
    return git_state(Path.cwd(), used_files)


def _describe_settings(model: Model) -> dict[str, str]:
    """Return enough to say what changed in a model. Its digest decides whether anything did."""
    if model.function:
        return {}
    settings = {"its class": _describe(model.estimator)}
    for path, value in model.estimator.get_params().items():
        if not (
            _holds_steps(value) or path.endswith(PARAMS_WITHOUT_EFFECT) or is_secret(path, value)
        ):
            settings[path] = _describe(value)
    for path, dimension in model.space.items():
        if isinstance(dimension, Choices):
            text = f"one of {', '.join(map(_describe, dimension.values))}"
        else:
            text = repr(dimension)
        settings[path] = "tuned" if is_secret(path, text) else text[: 4 * _MAX_SHOWN_LENGTH]
    return settings


def _holds_steps(value: object) -> bool:
    return isinstance(value, list) and any(
        isinstance(step, tuple) and any(map(is_estimator, step)) for step in value
    )


def _describe(value: Any) -> str:
    if is_estimator(value):
        return type(value).__name__
    if is_plain(value) and len(str(value)) <= _MAX_SHOWN_LENGTH:
        return str(value)
    return f"{getattr(value, '__name__', type(value).__name__)} #{hash_object(value)[:8]}"
