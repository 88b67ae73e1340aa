"""What `mlflow run` leaves for the process that it starts."""

import os
from contextlib import suppress
from pathlib import Path

import psutil


def launcher_run() -> str | None:
    return os.environ.get("MLFLOW_RUN_ID") or None


def launcher_folder() -> Path | None:
    """Where the user typed `mlflow run`. It starts us in the project's folder, and passes relative paths unchanged."""
    if run_id := launcher_run():
        with suppress(psutil.Error):
            for parent in psutil.Process().parents():
                if parent.environ().get("MLFLOW_RUN_ID") != run_id:
                    return Path(parent.cwd()) if "mlflow" in " ".join(parent.cmdline()) else None
    return None


def as_typed(path: Path) -> Path:
    """Under `mlflow run`, a path is the user's own if it exists in their folder, and else the project's."""
    folder = launcher_folder()
    return folder / path if folder and (folder / path).exists() else path
