"""Settings that take the place of stored ones: the user's own objects, and stand-in splitters."""

from dataclasses import dataclass
from typing import Any

from cvtrack.api.reproduce.stored_run import StoredRun
from cvtrack.common.messages import logger
from cvtrack.common.text import join_words
from cvtrack.common.validation import validate
from cvtrack.config.model import make_models
from cvtrack.config.yaml.dump import as_given
from cvtrack.config.yaml.trust_requirements import trust_requirements
from cvtrack.data.splits.splitters import Folds
from cvtrack.exceptions import InputError
from cvtrack.metrics.scoring import resolve_metrics

_ANALYSES_THAT_SPLIT = ("learning_curve", "permutation_test")


def users_objects(
    stored: StoredRun, model: Any, space: Any, scoring: Any, sampler: Any
) -> dict[str, Any]:
    """Return settings for those arguments of `reproduce` that were given."""
    settings: dict[str, Any] = {}
    if model is not None:
        settings["models"] = _users_models(stored, model, space)
    elif space is not None:
        raise InputError("`space` needs `model`. Give both, or neither.")
    if scoring is not None:
        settings["scoring"] = [
            as_given({metric.name: metric.scorer}) if metric.scorer else metric.name
            for metric in resolve_metrics(scoring)
        ]
    if sampler is not None:
        settings["sampler"] = sampler if isinstance(sampler, str) else as_given(sampler)
    return settings


def _users_models(stored: StoredRun, given: Any, space: Any) -> dict[str, Any]:
    models = {
        model.name: as_given(model.function or (model.estimator, model.space))
        for model in make_models(given, space)
    }
    known = stored.settings.get("models") or {}
    if not isinstance(given, dict) and len(known) == 1:  # a model's name is part of its seed
        models = dict(zip(known, models.values(), strict=True))
    if unknown := models.keys() - known.keys():
        raise InputError(
            f"The run has no model {min(unknown)!r}. Give a dict with any of {', '.join(known)}."
        )
    return known | models


@dataclass(frozen=True)
class StoredSplits:
    """Stands in for the user's own splitter. The splits are stored, so it is never asked."""

    gap: Any

    def split(self, *arguments: Any) -> Any:
        raise InputError(
            "This splitter stands for stored splits. Use `cvtrack reproduce`, or name another "
            "splitter."
        )


def stand_in_splitters(stored: StoredRun) -> dict[str, Any]:
    """Return settings that replace each splitter from Python that would need to be trusted.

    Analyses that draw splits are left out then, and also where `stratify` came from Python.
    """
    options = {str(requirement.path[0]) for requirement in trust_requirements(stored.settings)}
    loops = options & {"outer", "inner"}
    if not stored.is_from_python or not (loops or "stratify" in stored.settings):
        return {}
    analyses = stored.settings.get("analyses") or {}
    if left_out := [name for name in _ANALYSES_THAT_SPLIT if name in analyses]:
        logger.warning(
            f"Leaving out {join_words(left_out)}, which would need the run's own splitter or "
            "`stratify`."
        )
    splitter = StoredSplits(validate(Folds, {"gap": stored.facts["gap"]}).gap)
    kept = {
        name: count
        for name, count in analyses.items()
        if name not in (*left_out, "permutation_scheme")
    }
    return dict.fromkeys(loops, as_given(splitter)) | {"analyses": kept}
