"""What surrounds this process: an `mlflow run` that started it, the user, and autologging."""

import getpass
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from cvtrack.common.host import shared_change


def launcher_run() -> str | None:
    """Return the run that `mlflow run` made before it started this process."""
    return os.environ.get("MLFLOW_RUN_ID") or None


def launcher_folder() -> Path | None:
    """Return where the user typed `mlflow run`, which starts us in the project's folder."""
    if run_id := launcher_run():
        with suppress(psutil.Error):
            for parent in psutil.Process().parents():
                if parent.environ().get("MLFLOW_RUN_ID") != run_id:
                    return Path(parent.cwd()) if "mlflow" in " ".join(parent.cmdline()) else None
    return None


def resolve_typed_path(path: Path) -> Path:
    """Under `mlflow run`, prefer the user's own folder to the project's for a relative path."""
    folder = launcher_folder()
    return folder / path if folder and (folder / path).exists() else path


def user_name() -> str:
    """Return the MLflow login, or else the system's user. On a shared machine, all may be root."""
    login = os.environ.get("MLFLOW_TRACKING_USERNAME", "")
    password = os.environ.get("MLFLOW_TRACKING_PASSWORD", "")
    if login and password not in ("", login):  # some servers take a token in place of the name
        return login
    with suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return ""


@shared_change
def autolog_paused() -> Iterator[None]:
    """Switch `mlflow.autolog()` off. Each fit or metric in this process would make a stray run."""
    if "mlflow" not in sys.modules:
        yield
        return
    from mlflow.utils.autologging_utils import disable_autologging

    with disable_autologging():
        yield
