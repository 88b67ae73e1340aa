"""Installed packages and the state of the git checkout."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cvtrack.common.messages import redact
from cvtrack.exceptions import CvtrackError
from cvtrack.tracking.provenance.requirement import cvtrack_requirement

ALWAYS_USED = ("cvtrack", "numpy", "optuna", "pandas", "scikit-learn", "scipy")
_METADATA = re.compile(r"([\w.]+)-(\d[\w.+!]*)(?:-py[\d.]+)?\.(?:dist|egg)-info")
_GIT_SECONDS = 5

Installed = dict[str, tuple[str, Path]]
"""The version and metadata folder of each distribution."""


def installed() -> Installed:
    """From the names of the metadata folders, as it takes a second to parse what is in them."""
    found: Installed = {}
    for folder in sys.path:
        with suppress(OSError):
            for match in filter(None, map(_METADATA.fullmatch, os.listdir(folder or "."))):
                found.setdefault(_normal(match[1]), (match[2], Path(folder, match[0])))
    return found


def versions(packages: Iterable[str], present: Installed) -> dict[str, str]:
    """Of the distributions that provide these importable packages, and of those that every evaluation uses."""
    wanted = set(packages) - sys.stdlib_module_names - {"sklearn"}
    names = {*ALWAYS_USED, *(_provider(package, present) for package in wanted)}
    return {name: present[name][0] for name in sorted(names & present.keys())}


def _provider(package: str, present: Installed) -> str:
    if (normal := _normal(package)) not in present:
        starts = tuple(f"\n{package}{end}".encode() for end in "/.")
        for name in sorted(
            present, key=lambda name: normal not in name
        ):  # xgboost comes from xgboost-cpu
            with suppress(OSError):
                files = b"\n" + (present[name][1] / "RECORD").read_bytes()
                if any(start in files for start in starts):
                    return name
    return normal


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def cvtrack_pin() -> str | None:
    with suppress(CvtrackError):
        return cvtrack_requirement()
    return None


def requirement_files(facts: dict[str, Any], present: Installed) -> dict[str, str]:
    """The packages that were used, and a constraint on every other, which counts only if it is needed."""

    def pins(names: Iterable[str]) -> list[str]:
        return [_pin(name, *present[name]) for name in sorted(names) if name != "cvtrack"]

    own = (
        facts["cvtrack"]
        or "# cvtrack must be installed by hand, as there is no record of where it came from."
    )
    used = [
        f"# Python {facts['python']} on {facts['platform']}",
        "-c constraints.txt",
        own,
        *pins(facts["packages"]),
    ]
    return {
        "requirements.txt": "\n".join(used) + "\n",
        "constraints.txt": "\n".join(pins(present)) + "\n",
    }


def _pin(name: str, version: str, folder: Path) -> str:
    # On an index, the name of a package that came from a folder or a repository could be anyone's.
    with suppress(OSError):
        if (folder / "direct_url.json").exists() and b"conda" not in (
            folder / "INSTALLER"
        ).read_bytes():
            return f"# {name}=={version} did not come from an index, and must be installed by hand."
    return f"{name}=={version}"


def git_state(folder: Path, used: Iterable[Path]) -> dict[str, Any] | None:
    """A tree is dirty if a tracked file is edited, or if one of the `used` files was never added."""
    top, _, commit = _git(folder, "rev-parse", "--show-toplevel", "HEAD").rpartition("\n")
    if not top:
        return None
    inside = [
        str(file) for file in map(Path.resolve, used) if file.is_relative_to(Path(top).resolve())
    ]
    edits = _git(folder, "status", "--porcelain", "--untracked-files=no")
    if inside and not edits:
        edits = _git(folder, "ls-files", "--others", "--", *inside)
    return {
        "commit": commit,
        "dirty": bool(edits),
        "remote": redact(_git(folder, "config", "remote.origin.url")),
    }


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_GIT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):  # no git, no repository, or no such setting
        return ""
    return os.fsdecode(done.stdout).strip()
