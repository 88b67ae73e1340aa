"""What runs in a local worker process.

Heavy imports wait until the process is safe from Ctrl-C, and from outliving its coordinator.
"""

import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cvtrack.engine.messages import Fit, Outcome
    from cvtrack.engine.workers.payload import WorkerState

_state: "WorkerState"


def init_worker(coordinator_pid: int) -> None:
    # Ctrl-C reaches the whole process group, and is the coordinator's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # standard output is for results, whatever an estimator prints
    threading.Thread(target=_exit_with, args=(coordinator_pid,), daemon=True).start()

    gc.disable()  # nothing that is imported is garbage
    import cvtrack.engine.workers.payload  # noqa: F401

    gc.freeze()
    gc.enable()


def load(import_path: list[str], payload_file: Path, cache_bytes: int) -> None:
    import joblib

    from cvtrack.engine.workers.payload import WorkerState

    global _state
    sys.path[:] = import_path  # the user's folder may have been added since this process started
    # Arrays are mapped, so that all workers share one copy of the data.
    _state = WorkerState(joblib.load(payload_file, mmap_mode="r"), cache_bytes)


def run(fit: "Fit", extra_code: bytes) -> "Outcome":
    return _state.run(fit, extra_code)


def _exit_with(coordinator_pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        coordinator = psutil.Process(coordinator_pid)
        while coordinator.is_running() and coordinator.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
