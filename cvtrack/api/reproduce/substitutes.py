"""Settings that take the place of stored ones: the user's own objects, and stand-ins for splitters."""

from dataclasses import dataclass
from typing import Any

from cvtrack.api.reproduce.stored_run import Stored
from cvtrack.common.messages import say
from cvtrack.common.validation import validated
from cvtrack.config.model import make_models
from cvtrack.config.yaml.dump import as_given
from cvtrack.config.yaml.needs import needs
from cvtrack.data.splits.splitters import Folds
from cvtrack.exceptions import InputError
from cvtrack.metrics.metric import resolve_metrics

_REDRAWING = ("learning_curve", "permutation_test")


def own_objects(
    stored: Stored, model: Any, space: Any, scoring: Any, sampler: Any
) -> dict[str, Any]:
    own: dict[str, Any] = {}
    if model is not None:
        given = {
            it.name: as_given(it.function or (it.estimator, it.space))
            for it in make_models(model, space)
        }
        known = stored.settings.get("models") or {}
        if not isinstance(model, dict) and len(known) == 1:  # A model's name is part of its seed.
            given = dict(zip(known, given.values(), strict=True))
        if unknown := given.keys() - known.keys():
            raise InputError(
                f"The run has no model {min(unknown)!r}. Give a dict with any of {', '.join(known)}."
            )
        own["models"] = known | given
    elif space is not None:
        raise InputError("`space` needs `model`. Give both, or neither.")
    if scoring is not None:
        own["scoring"] = [
            as_given({it.name: it.scorer}) if it.scorer else it.name
            for it in resolve_metrics(scoring)
        ]
    if sampler is not None:
        own["sampler"] = sampler if isinstance(sampler, str) else as_given(sampler)
    return own


@dataclass(frozen=True)
class StoredSplits:
    """In the place of a splitter from Python that is not a known one. Its splits are at hand, so it is never asked."""

    gap: Any

    def split(self, *arguments: Any) -> Any:
        raise InputError(
            "This splitter stands for stored splits. Use `cvtrack reproduce`, or name another splitter."
        )


def stand_ins(stored: Stored) -> dict[str, Any]:
    loops = {str(need.at[0]) for need in needs(stored.settings)} & {"outer", "inner"}
    if not loops or not stored.from_python:
        return {}
    asked = stored.settings.get("analyses") or {}
    if left_out := [name for name in _REDRAWING if name in asked]:
        say(f"Leaving out {' and '.join(left_out)}, which would need the run's own splitter.")
    splitter = StoredSplits(validated(Folds, {"gap": stored.facts["gap"]}).gap)
    kept = {name: count for name, count in asked.items() if name not in left_out}
    return dict.fromkeys(loops, as_given(splitter)) | {"analyses": kept}
