"""Starting a worker process. This imports nothing heavy, so that one can start before the coordinator is ready."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import loky

from cvtrack.engine.workers import local_process as resident

_THREAD_VARIABLES = (
    "OMP_NUM",
    "OPENBLAS_NUM",
    "MKL_NUM",
    "BLIS_NUM",
    "NUMEXPR_NUM",
    "VECLIB_MAXIMUM",
)
_early: ContextVar[list[Any]] = ContextVar("early")


def spawn(threads: int) -> Any:
    """An executor with one process."""
    if threads == 1 and (early := _early.get([])):
        return early.pop()
    env = {f"{name}_THREADS": str(threads) for name in _THREAD_VARIABLES}
    env["LOKY_MAX_MEMORY_LEAK_SIZE"] = (
        "1e18"  # loky takes 300 MB of data or cache for a leak, and restarts
    )
    # Left alone, glibc returns each fit's arrays to the system, and the next fit pays to have them
    # back.
    env |= {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
    executor = loky.ProcessPoolExecutor(
        1, initializer=resident.settle_in, initargs=(os.getpid(),), env=env
    )
    executor.submit(int)  # the process starts with its first task
    return executor


def kill(executor: Any) -> None:
    executor.shutdown(wait=False, kill_workers=True)


@contextmanager
def head_start(n_jobs: Any, cluster: Any) -> Iterator[None]:
    """Let the first worker import on an idle core, while this process imports and reads its data."""
    early = [spawn(1)] if n_jobs != 0 and cluster is None else []
    token = _early.set(early)
    try:
        yield
    finally:
        _early.reset(token)
        for unused in early:
            kill(unused)
