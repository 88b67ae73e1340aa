"""Starting a worker process. Nothing heavy is imported, so that one can start at once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import loky

from cvtrack.engine.workers.local_process import init_worker

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_MEMORY_SETTINGS = {
    # loky would take 300 MB of data or cache for a leak, and restart the process.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
    # glibc would return each fit's arrays to the system, and the next fit would pay for new ones.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}

_started_early: ContextVar[list[Any]] = ContextVar("started_early")


def spawn(threads: int) -> Any:
    """Return an executor with one running process."""
    if threads == 1 and (waiting := _started_early.get([])):
        return waiting.pop()
    environment = dict.fromkeys(_THREAD_VARIABLES, str(threads)) | _MEMORY_SETTINGS
    executor = loky.ProcessPoolExecutor(
        1, initializer=init_worker, initargs=(os.getpid(),), env=environment
    )
    executor.submit(int)  # the process starts with its first task
    return executor


def kill(executor: Any) -> None:
    executor.shutdown(wait=False, kill_workers=True)


@contextmanager
def head_start(n_jobs: int | None, cluster: object) -> Iterator[None]:
    """Let the first worker import on an idle core, while this process imports and reads data."""
    waiting = [spawn(1)] if n_jobs != 0 and cluster is None else []
    token = _started_early.set(waiting)
    try:
        yield
    finally:
        _started_early.reset(token)
        for unused in waiting:
            kill(unused)
