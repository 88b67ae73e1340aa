"""What lives in a worker process. Heavy imports wait until the process is safe from signals and orphaning."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvtrack.engine.messages import Fit, Outcome

_state: list[Any] = []


def settle_in(coordinator: int) -> None:
    signal.signal(
        signal.SIGINT, signal.SIG_IGN
    )  # Ctrl-C reaches the whole group, and is the coordinator's to handle
    os.dup2(2, 1)  # standard output is for results, whatever an estimator prints
    threading.Thread(target=_follow, args=(coordinator,), daemon=True).start()

    import gc

    gc.disable()  # nothing that is imported is garbage
    import cvtrack.engine.workers.payload  # noqa: F401

    gc.freeze()
    gc.enable()


def _follow(coordinator: int) -> None:
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(coordinator)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def load(modules: list[str], path: Path, cache_bytes: int) -> None:
    import joblib

    from cvtrack.engine.workers.payload import WorkerState

    sys.path[:] = modules  # the user's own folder may have been added since this process started
    # Arrays are mapped, so that all workers share one copy of the data.
    _state[:] = [WorkerState(joblib.load(path, mmap_mode="r"), cache_bytes)]


def fit(task: "Fit", extra_code: bytes) -> "Outcome":
    return _state[0].run(task, extra_code)
