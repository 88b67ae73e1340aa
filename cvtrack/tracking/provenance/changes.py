"""How the facts of two evaluations differ, in plain words."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cvtrack.data.fingerprint import data_changes

_SPLITS = {"outer": "The outer splits", "inner": "The inner splits", "final": "The sealed rows"}
_MOST = 10


def changes(before: dict[str, Any], after: dict[str, Any], but: Collection[str] = ()) -> list[str]:
    """Whatever differs that can change a number, but for the versions of some packages."""
    found = at_most(data_changes(before["data"], after["data"]))
    found += [
        f"{words} differ."
        for part, words in _SPLITS.items()
        if before["splits"][part] != after["splits"][part]
    ]
    # An option that only one version of cvtrack knows is covered by that package's version.
    options = {
        name: after["procedure"].get(name, value) for name, value in before["procedure"].items()
    }
    found += _values("The option {}", before["procedure"], options)
    found += _models(before["models"], after["models"])
    found += _scoring(dict(before["scoring"]), dict(after["scoring"]))
    found += _values("{}", _single(before), _single(after))
    config = {
        name: after["sklearn_config"].get(name, value)
        for name, value in before["sklearn_config"].items()
    }
    found += _values("scikit-learn's setting {}", before["sklearn_config"], config)
    packages = (
        {name: it for name, it in facts["packages"].items() if name not in but}
        for facts in (before, after)
    )
    found += _values("The package {}", *packages)
    found += _code("The module {}", before["modules"], after["modules"])
    found += _code("The {}", before["definitions"], after["definitions"])
    return found


def at_most(lines: list[str]) -> list[str]:
    return (
        lines
        if len(lines) <= _MOST + 1
        else [*lines[:_MOST], f"There are {len(lines) - _MOST:,} more like these."]
    )


def _single(facts: dict[str, Any]) -> dict[str, str]:
    python = facts["python"].rpartition(".")[0]
    return {
        "The sampler": facts["sampler"],
        "The gap": facts["gap"],
        "Python": python,
        "The platform": facts["platform"],
    }


def _values(subject: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    pairs = (
        (name, before.get(name, "absent"), after.get(name, "absent"))
        for name in {**before, **after}
    )
    return [
        f"{subject.format(name)} was {old}, and is {new}." for name, old, new in pairs if old != new
    ]


def _code(subject: str, before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[str]:
    for name in {**before, **after}:
        if set(before.get(name, "").split()).isdisjoint(after.get(name, "").split()):
            state = (
                "is newly used"
                if name not in before
                else "has changed"
                if name in after
                else "is no longer used"
            )
            yield f"{subject.format(name)} {state}."


def _models(before: list[dict[str, Any]], after: list[dict[str, Any]]) -> Iterator[str]:
    names = [[model["name"] for model in models] for models in (before, after)]
    if names[0] != names[1]:
        yield f"The models were {', '.join(names[0])}, and are {', '.join(names[1])}."
        return
    for old, new in zip(before, after, strict=True):
        if old["digest"] != new["digest"]:
            told = at_most(_values("{}", old["settings"], new["settings"]))
            yield from [f"In the model {old['name']}: {it}" for it in told] or [
                f"The model {old['name']} has changed."
            ]


def _scoring(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    if list(before) != list(after):
        return [f"The metrics were {', '.join(before)}, and are {', '.join(after)}."]
    return [f"The scorer {name} has changed." for name in before if before[name] != after[name]]
