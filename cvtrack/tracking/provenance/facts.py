"""All that can change a number, and where it was run, as plain JSON."""

import platform
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

from sklearn import clone, get_config

from cvtrack.common.labels import is_plain
from cvtrack.common.messages import redact
from cvtrack.config.model import Model
from cvtrack.config.space import Choices, Space
from cvtrack.data.fingerprint import digest_of, fingerprint
from cvtrack.data.splits.plan import Plan
from cvtrack.data.splits.splitters import show_span
from cvtrack.evaluation.prepare import Evaluation, Origin
from cvtrack.tracking.provenance.code import code_in
from cvtrack.tracking.provenance.environment import Installed, cvtrack_pin, git_state, versions
from cvtrack.tracking.provenance.objects import NO_EFFECT, digest, is_estimator
from cvtrack.tracking.provenance.secrets import is_secret

FORMAT = 1
_ONLY_SHOWN = ("display", "print_changed_only")
_LONGEST = 60


def gather(evaluation: Evaluation, present: Installed) -> dict[str, Any]:
    it, origin = evaluation, evaluation.origin
    models = [essence(model) for model in it.models]
    code = code_in([models, [metric.scorer for metric in it.metrics], it.sampler])
    script = Path(getattr(sys.modules["__main__"], "__file__", None) or "").absolute()
    is_own = script.suffix == ".py" and script.name != "__main__.py" and not origin
    folder = Path(origin.folder) if origin else script.parent if is_own else Path.cwd()
    target, gap = it.data.target, getattr(it.outer, "gap", None)
    resolved = {"task": target.task, "positive": target.positive_label}
    return {
        "format": FORMAT,
        "data": fingerprint(it.data),
        "source": _source(it),
        "splits": _splits(it.plan),
        "gap": show_span(gap) if isinstance(gap, int | timedelta) else None,
        "procedure": it.options.procedure.model_dump(mode="json") | resolved,
        "analyses": it.options.analyses.model_dump(exclude_defaults=True),
        "models": [
            {"name": model.name, "settings": _settings(model), "digest": digest(whole)}
            for model, whole in zip(it.models, models, strict=True)
        ],
        "scoring": [
            [metric.name, metric.scorer and digest(metric.scorer)] for metric in it.metrics
        ],
        "sampler": _shown(it.sampler),
        "sklearn_config": {
            name: value for name, value in get_config().items() if name not in _ONLY_SHOWN
        },
        "modules": dict(sorted(code.modules.items())),
        "edited_modules": sorted(code.edited),
        "definitions": code.definitions,
        "packages": versions(code.packages, present),
        "cvtrack": cvtrack_pin(),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "git": git_state(folder, [*code.files, *[script] * is_own]),
    }


def _source(evaluation: Evaluation) -> dict[str, Any]:
    """Where the data came from, which changes no number."""
    if not (origin := evaluation.origin):
        return {
            "kind": "python",
            "location": None,
            "name": f"{evaluation.data.target.name} (from Python)",
        }
    data = origin.settings["data"]
    if isinstance(data, dict):
        return {"kind": "function", "location": data["function"], "name": data["function"]}
    path = located(origin, data)
    return {"kind": "file", "location": str(path), "name": path.name, "typed": redact(data)}


def located(origin: Origin, path: str) -> Path:
    return (Path(origin.folder) / Path(redact(path)).expanduser()).absolute()


def _splits(plan: Plan) -> dict[str, str]:
    return {
        "outer": digest_of([(fold.train.key, fold.test.key) for fold in plan.folds]),
        "inner": digest_of(
            [[(it.train.key, it.test.key, it.turn) for it in fold.inner] for fold in plan]
        ),
        "final": digest_of([plan.final.train.key, plan.sealed.key]),
    }


def essence(model: Model) -> list[Any]:
    """As the engine sees it, which clones every estimator and so drops what it has learnt."""
    return [model.function, clone(model.estimator, safe=False), _ordered(unfitted(model.space))]


def unfitted(space: Space) -> Space:
    def dimension(it: Any) -> Any:
        if not isinstance(it, Choices):
            return it
        return Choices(
            clone(it.values, safe=False), {at: unfitted(branch) for at, branch in it.under.items()}
        )

    return {path: dimension(it) for path, it in space.items()}


def _ordered(space: Space) -> list[Any]:
    """Paths are suggested in sorted order, however they were written."""

    def dimension(it: Any) -> Any:
        if not isinstance(it, Choices):
            return repr(it)
        return [list(it.values), [_ordered(it.under.get(at, {})) for at in range(len(it.values))]]

    return [{path: dimension(space[path])} for path in sorted(space)]


def _settings(model: Model) -> dict[str, str]:
    """Enough to say what changed in a model. Its digest settles whether anything did."""
    if model.function:
        return {}
    found = {"its class": _shown(model.estimator)}
    for path, value in model.estimator.get_params().items():
        holds_steps = isinstance(value, list) and any(
            isinstance(it, tuple) and any(map(is_estimator, it)) for it in value
        )
        if not holds_steps and not path.endswith(NO_EFFECT) and not is_secret(path, value):
            found[path] = _shown(value)
    for path, it in model.space.items():
        shown = (
            f"one of {', '.join(map(_shown, it.values))}" if isinstance(it, Choices) else repr(it)
        )
        found[path] = "tuned" if is_secret(path, shown) else shown[: 4 * _LONGEST]
    return found


def _shown(value: Any) -> str:
    if is_estimator(value):
        return type(value).__name__
    if is_plain(value) and len(str(value)) <= _LONGEST:
        return str(value)
    return f"{getattr(value, '__name__', type(value).__name__)} #{digest(value)[:8]}"
