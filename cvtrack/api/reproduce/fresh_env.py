"""A new virtual environment with a stored run's package versions."""

import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cvtrack.api.reproduce.stored_run import Stored
from cvtrack.common.messages import redact, say
from cvtrack.exceptions import CvtrackError, InputError
from cvtrack.tracking.provenance.environment import ALWAYS_USED
from cvtrack.tracking.provenance.requirement import cvtrack_requirement

_KNOWN = {*ALWAYS_USED, "lightgbm", "xgboost", "xgboost-cpu"}
_PIN = re.compile(r"([a-z0-9][a-z0-9-]*)==\d[\w.+!]*", re.ASCII)
_FROM_URL = re.compile(r"cvtrack @ (git\+)?(https?|ssh)://\S+")


def requirements(stored: Stored) -> tuple[list[str], list[str]]:
    """What to install, and the constraints. Installing runs code, so the run chooses only versions, unless trusted."""
    pins = {
        match[1]: match[0]
        for match in map(_PIN.fullmatch, stored.constraints.splitlines())
        if match
    }
    pins.pop("cvtrack", None)
    used = stored.facts["packages"].keys() - {"cvtrack"}
    if unpinned := sorted(used - pins.keys()):
        raise InputError(
            f"The run used {', '.join(unpinned)}, which did not come from an index. Install that "
            "and the run's requirements.txt by hand, and leave --fresh-env out."
        )
    if (unknown := sorted(used - _KNOWN)) and not stored.trust:
        raise InputError(
            f"The run would have {', '.join(unknown)} installed, and a package can run any code. "
            "If you trust whoever can write to that MLflow store, pass --trust."
        )
    recorded = stored.facts["cvtrack"] or ""
    own = recorded if stored.trust and _FROM_URL.fullmatch(recorded) else cvtrack_requirement()
    if own != recorded:
        say(
            f"Installing this cvtrack ({own}). The run's own is used only with --trust, and only "
            "from a URL."
        )
    return [own, *(pins[name] for name in sorted(used))], list(pins.values())


@contextmanager
def fresh_python(stored: Stored) -> Iterator[Path]:
    """The interpreter of an environment that lasts as long as the context."""
    wanted, constraints = requirements(stored)
    if not (version := re.match(r"3\.\d+", stored.facts["python"])):
        raise InputError(
            f"The run's Python version, {stored.facts['python']!r}, is not one. Leave --fresh-env "
            "out."
        )
    base = sys.executable if platform.python_version().startswith(f"{version[0]}.") else version[0]
    say(f"Installing the run's packages for Python {version[0]}")
    with TemporaryDirectory(prefix="cvtrack-") as name:
        folder = Path(name)
        (folder / "requirements.txt").write_text("\n".join(wanted), encoding="utf-8")
        (folder / "constraints.txt").write_text("\n".join(constraints), encoding="utf-8")
        python = (
            folder / "env" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
        )
        _uv("venv", "--no-project", "--python", base, folder / "env")
        wheels = () if stored.trust else ("--only-binary", ":all:", "--no-binary", "cvtrack")
        files = ("-r", folder / "requirements.txt", "-c", folder / "constraints.txt")
        _uv("pip", "install", "--python", python, *files, *wheels)
        yield python


def _uv(*arguments: str | Path) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "uv", "--quiet", *arguments], capture_output=True, text=True
    )
    if done.returncode:
        raise CvtrackError(
            "Cannot build the run's environment. Install its requirements.txt by hand, and leave "
            f"--fresh-env out. The cause: {redact(done.stderr.strip())[-1500:]}"
        )
