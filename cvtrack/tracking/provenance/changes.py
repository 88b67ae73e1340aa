"""How the facts of two evaluations differ, in plain words."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cvtrack.common.text import first_lines
from cvtrack.data.fingerprint import data_changes

Facts = dict[str, Any]

_SPLITS = {"outer": "The outer splits", "inner": "The inner splits", "final": "The sealed rows"}


def describe_changes(
    before: Facts, after: Facts, ignored_packages: Collection[str] = ()
) -> list[str]:
    """Return a sentence for each difference that can change a number."""

    def packages(facts: Facts) -> dict[str, str]:
        return {
            name: version
            for name, version in facts["packages"].items()
            if name not in ignored_packages
        }

    return [
        *data_changes(before["data"], after["data"]),
        *(
            f"{title} differ."
            for part, title in _SPLITS.items()
            if before["splits"][part] != after["splits"][part]
        ),
        *_changed_settings("The option {}", before["procedure"], after["procedure"]),
        *_changed_models(before["models"], after["models"]),
        *_changed_scoring(dict(before["scoring"]), dict(after["scoring"])),
        *_changed_values("{}", _titled_facts(before), _titled_facts(after)),
        *_changed_settings(
            "scikit-learn's setting {}", before["sklearn_config"], after["sklearn_config"]
        ),
        *_changed_values("The package {}", packages(before), packages(after)),
        *_changed_code("The module {}", before["modules"], after["modules"]),
        *_changed_code("The {}", before["definitions"], after["definitions"]),
    ]


def minor_version(python: str) -> str:
    """Return "3.11" for "3.11.4"."""
    return python.rpartition(".")[0]


def _titled_facts(facts: Facts) -> dict[str, str]:
    return {
        "The sampler": facts["sampler"],
        "The gap": facts["gap"],
        "The hash of `enqueue`": facts.get("enqueue"),
        "The hash of `baseline`": facts.get("baseline"),
        "Python": minor_version(facts["python"]),
        "The platform": facts["platform"],
    }


def _changed_values(
    subject: str, before: Mapping[str, Any], after: Mapping[str, Any]
) -> Iterator[str]:
    for name in {**before, **after}:
        old, new = before.get(name, "absent"), after.get(name, "absent")
        if old != new:
            yield f"{subject.format(name)} was {old}, and is {new}."


def _changed_settings(subject: str, before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    """Compare the settings that both know. Any other is covered by its package's version."""
    return _changed_values(
        subject, before, {name: after.get(name, old) for name, old in before.items()}
    )


def _changed_code(
    subject: str, before: Mapping[str, str], after: Mapping[str, str]
) -> Iterator[str]:
    for name in {**before, **after}:
        if name not in before:
            yield f"{subject.format(name)} is newly used."
        elif name not in after:
            yield f"{subject.format(name)} is no longer used."
        elif set(before[name].split()).isdisjoint(
            after[name].split()
        ):  # a module can have two hashes
            yield f"{subject.format(name)} has changed."


def _changed_models(before: list[Facts], after: list[Facts]) -> Iterator[str]:
    old_names, new_names = [model["name"] for model in before], [model["name"] for model in after]
    if old_names != new_names:
        yield f"The models were {', '.join(old_names)}, and are {', '.join(new_names)}."
        return
    for old, new in zip(before, after, strict=True):
        if old["digest"] == new["digest"]:
            continue
        details = first_lines(list(_changed_values("{}", old["settings"], new["settings"])))
        if not details:
            yield f"The model {old['name']} has changed."
        for detail in details:
            yield f"In the model {old['name']}: {detail}"


def _changed_scoring(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    if list(before) != list(after):
        return [f"The metrics were {', '.join(before)}, and are {', '.join(after)}."]
    return [
        f"The scorer {name} has changed."
        for name in before
        if after[name] not in (None, before[name])
    ]
