"""Local workers. Each is a process with an executor of its own, so that a crash or a time limit hits one fit."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import joblib
import loky
import psutil
from threadpoolctl import ThreadpoolController

from cvtrack.common.randomness import global_generators_borrowed
from cvtrack.engine.fit.pipeline_cache import Cache
from cvtrack.engine.fit.run_fit import run_fit
from cvtrack.engine.messages import Fit, Outcome, Setting
from cvtrack.engine.workers import local_process as resident
from cvtrack.engine.workers.payload import ExtraCode, Payload
from cvtrack.engine.workers.spawning import kill, spawn


class Worker(Protocol):
    """Does what it is sent, in order. A future that raises means that the worker is lost.

    A `CvtrackError` ends the evaluation instead.
    """

    def load(self) -> Future[Any]:
        """Get the pool's setting ready."""

    def submit(self, fit: Fit) -> Future[Outcome]: ...

    def stop(self) -> None:
        """Drop all work at once. The next `load` starts afresh."""


class Pool(Protocol):
    def workers(self, setting: Setting) -> Sequence[Worker]:
        """Workers for this setting. Those of an earlier setting are no longer used."""


def cache_bytes(n_workers: int) -> int:
    """A quarter of the memory that is free now, shared between the workers."""
    free = psutil.virtual_memory().available
    limit = Path("/sys/fs/cgroup/memory.max")  # in a container, the machine's memory is not ours
    if limit.exists() and (text := limit.read_text().strip()).isdigit():
        free = min(free, int(text))
    return int(free) // 4 // n_workers


class _Process:
    def __init__(self, threads: int, path: Path, n_workers: int) -> None:
        self._threads, self._path, self._n_workers = threads, path, n_workers
        self._executor: Any = None
        self.extra_code: ExtraCode

    def start(self) -> None:
        self._executor = self._executor or spawn(self._threads)

    def load(self) -> Future[Any]:
        self.start()
        return self._executor.submit(
            resident.load, sys.path, self._path, cache_bytes(self._n_workers)
        )

    def submit(self, fit: Fit) -> Future[Outcome]:
        return self._executor.submit(resident.fit, fit, self.extra_code.of(fit))

    def stop(self) -> None:
        executor, self._executor = self._executor, None
        if executor is not None:
            kill(executor)


class _Processes:
    def __init__(self, count: int, threads: int, folder: Path) -> None:
        self.path = folder / "setting.joblib"
        self.processes = [_Process(threads, self.path, count) for _ in range(count)]

    def workers(self, setting: Setting) -> Sequence[Worker]:
        self.path.unlink(missing_ok=True)  # a worker may still have the old file mapped
        payload = Payload.of(setting)
        joblib.dump(payload, self.path)
        extra_code = ExtraCode(payload)
        for process in self.processes:
            process.extra_code = extra_code
        return self.processes


class _Here:
    """Fits in the calling process, where a debugger can reach them."""

    def workers(self, setting: Setting) -> Sequence[Worker]:
        self._setting, self._cache, self._pools = (
            setting,
            Cache(cache_bytes(1)),
            ThreadpoolController(),
        )
        return [self]

    def load(self) -> Future[Any]:
        return _done(None)

    def submit(self, fit: Fit) -> Future[Outcome]:
        # OpenMP's limit holds only on the thread that sets it.
        with global_generators_borrowed(), self._pools.limit(limits=self._setting.threads):
            return _done(run_fit(fit, self._setting, self._cache))

    def stop(self) -> None:
        pass


def _done(result: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(result)
    return future


@contextmanager
def local_pool(n_jobs: int, threads: int, folder: Path) -> Iterator[Pool]:
    """Start workers now, so that they import while the caller gets ready. The data passes through `folder`."""
    if n_jobs == 0:
        yield _Here()
        return
    pool = _Processes(
        n_jobs if n_jobs > 0 else max(1, loky.cpu_count() // threads + 1 + n_jobs), threads, folder
    )
    try:
        for process in pool.processes:
            process.start()
        yield pool
    finally:
        for process in pool.processes:
            process.stop()
        with suppress(OSError):
            pool.path.unlink()
