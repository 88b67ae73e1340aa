"""Reproducing a run in a new virtual environment, with the package versions that it had."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cvtrack.api.reproduce.stored_run import StoredRun, fetch_stored
from cvtrack.common.messages import logger
from cvtrack.common.text import redact
from cvtrack.exceptions import CvtrackError, InputError
from cvtrack.tracking.client import resolve_uri
from cvtrack.tracking.provenance.changes import minor_version
from cvtrack.tracking.provenance.environment import ALWAYS_USED
from cvtrack.tracking.provenance.requirement import cvtrack_requirement

_KNOWN_PACKAGES = {
    *ALWAYS_USED,
    "imbalanced-learn",
    "lightgbm",
    "scikit-survival",
    "xgboost",
    "xgboost-cpu",
}
_PIN = re.compile(r"([a-z0-9][a-z0-9-]*)==\d[\w.+!]*", re.ASCII)
_FROM_URL = re.compile(r"cvtrack @ (git\+)?(https?|ssh)://\S+")


def reproduce_in_fresh_env(
    run_id: str, tracking_uri: str | None, trust: bool, flags: list[str]
) -> int:
    """Run `cvtrack reproduce` with these flags in a new environment, and return its exit code."""
    stored = fetch_stored(run_id, tracking_uri, trust)
    # The URI may hold a password, and anyone on the machine can read a command line.
    environment = os.environ | {"MLFLOW_TRACKING_URI": resolve_uri(tracking_uri)}
    with _fresh_python(stored) as python:
        command = [str(python), "-P", "-m", "cvtrack", "reproduce", stored.run_id, *flags]
        return subprocess.run(command, env=environment).returncode


def packages_to_install(stored: StoredRun) -> tuple[list[str], list[str]]:
    """Return the requirements and the constraints for a run.

    Installing can run code, so a run that is not trusted chooses only versions of known packages.
    """
    matches = filter(None, map(_PIN.fullmatch, stored.constraints.splitlines()))
    pins = {match[1]: match[0] for match in matches if match[1] != "cvtrack"}
    used = stored.facts["packages"].keys() - {"cvtrack"}
    if unpinned := sorted(used - pins.keys()):
        raise InputError(
            f"The run used {', '.join(unpinned)}, which did not come from an index. Install that "
            "and the run's requirements.txt by hand, and leave --fresh-env out."
        )
    if (unknown := sorted(used - _KNOWN_PACKAGES)) and not stored.trust:
        raise InputError(
            f"The run would have {', '.join(unknown)} installed, and a package can run any code. "
            "If you trust whoever can write to that MLflow store, pass --trust."
        )

    recorded = stored.facts["cvtrack"] or ""
    cvtrack = recorded if stored.trust and _FROM_URL.fullmatch(recorded) else cvtrack_requirement()
    if cvtrack != recorded:
        logger.info(
            f"Installing this cvtrack ({cvtrack}). The run's own is used only with --trust, and "
            "only from a URL."
        )
    return [cvtrack, *(pins[name] for name in sorted(used))], list(pins.values())


@contextmanager
def _fresh_python(stored: StoredRun) -> Iterator[Path]:
    """Give the interpreter of a new environment, which is removed after the block."""
    requirements, constraints = packages_to_install(stored)
    match = re.match(r"3\.\d+", stored.facts["python"])
    if not match:
        raise InputError(
            f"The run's Python version, {stored.facts['python']!r}, is not one. Leave --fresh-env "
            "out."
        )
    version = match[0]
    base_python = sys.executable if minor_version(platform.python_version()) == version else version

    logger.info(f"Installing the run's packages for Python {version}")
    with TemporaryDirectory(prefix="cvtrack-") as name:
        folder = Path(name)
        (folder / "requirements.txt").write_text("\n".join(requirements), encoding="utf-8")
        (folder / "constraints.txt").write_text("\n".join(constraints), encoding="utf-8")
        _uv("venv", "--no-project", "--python", base_python, folder / "env")
        python = (
            folder / "env" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
        )
        files = ("-r", folder / "requirements.txt", "-c", folder / "constraints.txt")
        wheels_only = () if stored.trust else ("--only-binary", ":all:", "--no-binary", "cvtrack")
        _uv("pip", "install", "--python", python, *files, *wheels_only)
        yield python


def _uv(*arguments: str | Path) -> None:
    command = [sys.executable, "-m", "uv", "--quiet", *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        raise CvtrackError(
            "Cannot build the run's environment. Install its requirements.txt by hand, and leave "
            f"--fresh-env out. The cause: {redact(finished.stderr.strip())[-1500:]}"
        )
