"""The requirements files of a run, and the state of its git checkout."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cvtrack.common.packages import Distribution, installed_distributions
from cvtrack.common.text import redact
from cvtrack.tracking.provenance.changes import Facts
from cvtrack.tracking.tags import CONSTRAINTS_FILE

ALWAYS_USED = ("cvtrack", "numpy", "optuna", "pandas", "scikit-learn", "scipy")
_GIT_SECONDS = 5


def requirement_files(facts: Facts) -> dict[str, str]:
    """Return the pins of the packages that were used, and constraints on all that are installed."""
    installed = installed_distributions()

    def pins(names: Iterable[str]) -> list[str]:
        return [_pin(installed[name]) for name in sorted(names) if name != "cvtrack"]

    requirements = [
        f"# Python {facts['python']} on {facts['platform']}",
        f"-c {CONSTRAINTS_FILE}",
        facts["cvtrack"]
        or "# cvtrack must be installed by hand, as there is no record of where it came from.",
        *pins(facts["packages"]),
    ]
    return {
        "requirements.txt": "\n".join(requirements) + "\n",
        CONSTRAINTS_FILE: "\n".join(pins(installed)) + "\n",
    }


def git_state(folder: Path, used_files: Iterable[Path]) -> dict[str, Any] | None:
    """Return the commit and remote. It is dirty if a file is edited, or a used one is untracked."""
    root, _, commit = _git(folder, "rev-parse", "--show-toplevel", "HEAD").rpartition("\n")
    if not root:
        return None
    inside = [
        str(file)
        for file in map(Path.resolve, used_files)
        if file.is_relative_to(Path(root).resolve())
    ]
    edits = _git(folder, "status", "--porcelain", "--untracked-files=no")
    if inside and not edits:
        edits = _git(folder, "ls-files", "--others", "--", *inside)
    return {
        "commit": commit,
        "dirty": bool(edits),
        "remote": redact(_git(folder, "config", "remote.origin.url")),
    }


def _pin(distribution: Distribution) -> str:
    if distribution.is_from_index():
        return distribution.pin
    # On an index, that name could be anyone's package.
    return f"# {distribution.pin} did not come from an index, and must be installed by hand."


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(folder), *arguments]
    try:
        finished = subprocess.run(command, capture_output=True, timeout=_GIT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):  # no git, no repository, or no such setting
        return ""
    return os.fsdecode(finished.stdout).strip()
