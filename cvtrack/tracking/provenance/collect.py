"""What is logged with an evaluation so that it can be run again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cvtrack.common.hashing import hash_json
from cvtrack.config.yaml.trust_requirements import trust_requirements
from cvtrack.data.fingerprint import hash_column
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.tracking.provenance.changes import Facts
from cvtrack.tracking.provenance.environment import requirement_files
from cvtrack.tracking.provenance.experiment_file import resolved_settings, to_yaml
from cvtrack.tracking.provenance.facts import gather_facts
from cvtrack.tracking.provenance.gate import Gate
from cvtrack.tracking.tags import COMPARABLE, DATA, EXPERIMENT_FILE

_SKLEARN_DEFAULTS = {"transform_output": "default", "enable_metadata_routing": False}


@dataclass(frozen=True)
class Provenance:
    facts: Facts
    """Plain JSON."""
    files: dict[str, str]
    """Artifacts of the evaluation's run, as text."""
    tags: dict[str, str]
    notes: tuple[str, ...]
    """For the user to see when the evaluation starts."""


def collect_provenance(evaluation: Evaluation, gate: Gate | None = None) -> Provenance:
    facts = (gate or Gate(evaluation)).json(gather_facts(evaluation))
    settings = resolved_settings(evaluation)
    files = {
        EXPERIMENT_FILE: to_yaml(settings, _comments(evaluation, facts)),
        **requirement_files(facts),
    }
    notes = (*_notes_on_trust(evaluation, settings), *_notes_on_code(facts))
    return Provenance(facts, files, _tags(evaluation, facts), notes)


def _comments(evaluation: Evaluation, facts: Facts) -> Iterator[str]:
    yield (
        f"Stored by cvtrack, in format {facts['format']}. `cvtrack reproduce RUN_ID` runs it on "
        "the stored splits."
    )
    if not evaluation.source:
        yield (
            "The data came from Python. For `cvtrack run`, save the features and the columns "
            "named here as `data`."
        )
    for name, default in _SKLEARN_DEFAULTS.items():
        if (value := facts["sklearn_config"][name]) != default:
            yield f"It ran under sklearn.set_config({name}={value!r}); `reproduce` sets that."


def _notes_on_trust(evaluation: Evaluation, settings: dict[str, Any]) -> Iterator[str]:
    needing_trust = []
    for requirement in trust_requirements(settings):
        if not evaluation.source and requirement.path[0] in ("outer", "inner"):
            continue  # the stored splits stand in for splitters that came from Python
        if requirement.kind == "withheld":
            yield (
                f"`{requirement.where}` is not stored, as {requirement.what}. To reproduce this "
                "run, it must be passed to `cvtrack.reproduce`."
            )
        else:
            needing_trust.append(str(requirement))
    if needing_trust:
        yield f"Reproducing this run will need --trust, for {'; '.join(needing_trust)}."


def _notes_on_code(facts: Facts) -> Iterator[str]:
    for module in facts["edited_modules"]:
        yield (
            f"The file of {module} has changed since it was imported. The imported version is "
            "evaluated and logged. To use the edits, reload the module or restart Python."
        )
    if modules := facts["modules"]:
        yield (
            f"Reproducing this run will need the source code of {', '.join(modules)}, which is "
            "not uploaded."
        )
        if (git := facts["git"]) and git["dirty"]:
            yield (
                "The git tree has uncommitted changes, so that code may not be in "
                f"{git['commit'][:10]}."
            )


def _tags(evaluation: Evaluation, facts: Facts) -> dict[str, str]:
    data, git = facts["data"], facts["git"]
    roles = {role: digest for role, (_, digest) in data["roles"].items()}
    # `compare` sees the target as codes, whatever its labels and their type.
    roles["target"] = hash_column(evaluation.data.codes).digest
    if evaluation.data.scores_groups:
        roles["scored"] = "groups"
    comparable = hash_json([roles, evaluation.data.task.positive, facts["splits"]["outer"]])
    tags = {
        DATA: facts["source"]["name"][:250],
        "cvtrack.data_digest": data["digest"],
        COMPARABLE: comparable[:12],
    }
    if git:
        tags |= {
            "cvtrack.git_commit": git["commit"],
            "cvtrack.git_dirty": str(git["dirty"]).lower(),
        }
    return tags
