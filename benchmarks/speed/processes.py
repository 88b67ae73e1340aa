"""Timing whole processes, each in an empty folder with a new SQLite store."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[2]


class Timed(NamedTuple):
    seconds: float
    output: str
    peak_bytes: int
    """The largest sum of proportional set sizes over the process and its children, if that was watched."""


@contextmanager
def empty_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def timed(*arguments: object, folder: Path | None = None, watch_memory: bool = False, **variables: str) -> Timed:
    """Run Python with these arguments."""
    if folder is None:
        with empty_folder() as folder:
            return timed(*arguments, folder=folder, watch_memory=watch_memory, **variables)
    env = os.environ | {
        "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "CVTRACK_HOME": str(folder / "state"),
        "PYTHONPATH": str(ROOT),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start, peak = time.perf_counter(), 0
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, env=env | variables, stdout=out, stderr=err)
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                top = psutil.Process(process.pid)
                peak = max(peak, sum(item.memory_full_info().pss for item in (top, *top.children(recursive=True))))
            time.sleep(0.1)
        code = process.wait()
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if code:
            sys.exit(f"{' '.join(command)} failed:\n{err.read()[-3000:]}")
        return Timed(seconds, out.read(), peak)


def recipe(name: str, job: str, seed: int = 0, watch_memory: bool = False, **options: object) -> Timed:
    settings = [f"{key}={value!r}" for key, value in options.items()]
    return timed("-m", "benchmarks.speed.recipes", name, job, seed, *settings, watch_memory=watch_memory)


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
