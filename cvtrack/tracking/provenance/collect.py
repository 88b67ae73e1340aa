"""What is logged with an evaluation so that it can be run again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cvtrack.config.yaml.needs import needs
from cvtrack.data.fingerprint import digest_of, hashed
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.tracking.provenance.environment import installed, requirement_files
from cvtrack.tracking.provenance.experiment_file import resolved_settings, yaml_of
from cvtrack.tracking.provenance.facts import gather
from cvtrack.tracking.provenance.gate import Gate
from cvtrack.tracking.tags import COMPARABLE, DATA

EXPERIMENT_FILE = "experiment.yaml"
_BEHAVIOUR = {"transform_output": "default", "enable_metadata_routing": False}


@dataclass(frozen=True)
class Provenance:
    facts: dict[str, Any]
    """Plain JSON."""
    files: dict[str, str]
    """Artifacts of the evaluation's run. All are UTF-8 text."""
    tags: dict[str, str]
    notes: tuple[str, ...]
    """For the user to see when the evaluation starts."""


def collect(evaluation: Evaluation, gate: Gate | None = None) -> Provenance:
    present, gate = installed(), gate or Gate(evaluation)
    facts, settings = gate.plain(gather(evaluation, present)), resolved_settings(evaluation)
    texts = {EXPERIMENT_FILE: yaml_of(settings, _comments(evaluation, facts))} | requirement_files(
        facts, present
    )
    return Provenance(
        facts, texts, _tags(evaluation, facts), tuple(_notes(evaluation, settings, facts))
    )


def _comments(evaluation: Evaluation, facts: dict[str, Any]) -> Iterator[str]:
    yield f"Stored by cvtrack, in format {facts['format']}. `cvtrack reproduce RUN_ID` runs it on the stored splits."
    if not evaluation.origin:
        yield "The data came from Python. For `cvtrack run`, save the features and the columns named here as `data`."
    for name, default in _BEHAVIOUR.items():
        if facts["sklearn_config"][name] != default:
            yield f"It ran under sklearn.set_config({name}={facts['sklearn_config'][name]!r}); `reproduce` sets that."


def _notes(
    evaluation: Evaluation, settings: dict[str, Any], facts: dict[str, Any]
) -> Iterator[str]:
    # The stored splits stand in for splitters that came from Python.
    found = [
        it for it in needs(settings) if evaluation.origin or it.at[0] not in ("outer", "inner")
    ]
    for need in found:
        if need.kind == "withheld":
            yield (
                f"`{need.where}` is not stored, as {need.what}. To reproduce this run, it must be passed to "
                "`cvtrack.reproduce`."
            )
    if trusted := [str(need) for need in found if need.kind != "withheld"]:
        yield f"Reproducing this run will need --trust, for {'; '.join(trusted)}."
    for module in facts["edited_modules"]:
        yield (
            f"The file of {module} has changed since it was imported. The imported version is evaluated and logged. "
            "To use the edits, reload the module or restart Python."
        )
    if modules := facts["modules"]:
        yield f"Reproducing this run will need the source code of {', '.join(modules)}, which is not uploaded."
        if facts["git"] and facts["git"]["dirty"]:
            yield f"The git tree has uncommitted changes, so that code may not be in {facts['git']['commit'][:10]}."


def _tags(evaluation: Evaluation, facts: dict[str, Any]) -> dict[str, str]:
    data, git = facts["data"], facts["git"]
    # As `compare` sees them: the target as codes, whatever its labels and type.
    roles = {role: it[1] for role, it in data["roles"].items()} | {
        "target": hashed(evaluation.data.codes)[1]
    }
    tags = {
        DATA: facts["source"]["name"][:250],
        "cvtrack.data_digest": data["digest"],
        COMPARABLE: digest_of([roles, evaluation.data.target.positive, facts["splits"]["outer"]])[
            :12
        ],
    }
    return tags | (
        {"cvtrack.git_commit": git["commit"], "cvtrack.git_dirty": str(git["dirty"]).lower()}
        if git
        else {}
    )
