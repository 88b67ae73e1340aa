"""What is logged with an evaluation so that it can be run again."""

from dataclasses import dataclass
from typing import Any

from cvtrack.data.fingerprint import digest_of, hashed
from cvtrack.evaluation import Evaluation
from cvtrack.provenance.facts import gather


@dataclass(frozen=True)
class Provenance:
    facts: dict[str, Any]
    """Plain JSON."""
    files: dict[str, bytes]
    """Artifacts of the evaluation's run. All are UTF-8 text."""
    tags: dict[str, str]
    notes: tuple[str, ...]
    """For the user to see when the evaluation starts."""


def collect(evaluation: Evaluation) -> Provenance:
    facts = gather(evaluation)
    return Provenance(facts, {}, _tags(evaluation, facts), ())


def _tags(evaluation: Evaluation, facts: dict[str, Any]) -> dict[str, str]:
    data, git = facts["data"], facts["git"]
    # As `compare` sees them: the target as codes, whatever its labels and type.
    roles = {role: it[1] for role, it in data["roles"].items()} | {"target": hashed(evaluation.data.codes)[1]}
    tags = {
        "cvtrack.data": facts["source"]["name"][:250],
        "cvtrack.data_digest": data["digest"],
        "cvtrack.comparable": digest_of([roles, evaluation.data.target.positive, facts["splits"]["outer"]])[:12],
    }
    return tags | ({"cvtrack.git_commit": git["commit"], "cvtrack.git_dirty": str(git["dirty"]).lower()} if git else {})
