"""Workers on this machine."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import joblib
import loky
import psutil
from threadpoolctl import ThreadpoolController

from cvtrack.adapters.generators import global_generators_borrowed
from cvtrack.engine.fit.pipeline_cache import PrefixCache
from cvtrack.engine.fit.run_fit import run_fit
from cvtrack.engine.messages import Fit, FitContext, Outcome
from cvtrack.engine.workers import local_process
from cvtrack.engine.workers.payload import ExtraCode, Payload
from cvtrack.engine.workers.pool import Pool, Worker
from cvtrack.engine.workers.spawning import kill, spawn


@contextmanager
def local_pool(n_jobs: int, threads: int, folder: Path) -> Iterator[Pool]:
    """Start workers now, so that they import while the caller gets ready.

    The data passes to them through a file in `folder`.
    """
    if n_jobs == 0:
        yield _InProcessPool()
        return
    n_workers = n_jobs if n_jobs > 0 else max(1, loky.cpu_count() // threads + 1 + n_jobs)
    with closing(_ProcessPool(n_workers, threads, folder)) as pool:
        pool.start()
        yield pool


def cache_bytes(n_workers: int) -> int:
    """Return each worker's share of a quarter of the memory that is free now."""
    free = psutil.virtual_memory().available
    limit = Path("/sys/fs/cgroup/memory.max")  # in a container, the machine's memory is not ours
    if limit.exists() and (text := limit.read_text().strip()).isdigit():
        free = min(free, int(text))
    return int(free) // 4 // n_workers


class _ProcessWorker:
    """A process with an executor of its own, so that a crash or a time limit hits only one fit."""

    def __init__(self, threads: int, payload_file: Path, n_workers: int) -> None:
        self.extra_code: ExtraCode
        self._threads = threads
        self._payload_file = payload_file
        self._n_workers = n_workers
        self._executor: Any = None

    def start(self) -> None:
        self._executor = self._executor or spawn(self._threads)

    def load(self) -> Future[Any]:
        self.start()
        max_bytes = cache_bytes(self._n_workers)
        return self._executor.submit(local_process.load, sys.path, self._payload_file, max_bytes)

    def submit(self, fit: Fit) -> Future[Outcome]:
        return self._executor.submit(local_process.run, fit, self.extra_code.of(fit))

    def stop(self) -> None:
        executor, self._executor = self._executor, None
        if executor is not None:
            kill(executor)


class _ProcessPool:
    def __init__(self, n_workers: int, threads: int, folder: Path) -> None:
        self._payload_file = folder / "payload.joblib"
        self._workers = [
            _ProcessWorker(threads, self._payload_file, n_workers) for _ in range(n_workers)
        ]

    def start(self) -> None:
        for worker in self._workers:
            worker.start()

    def workers(self, context: FitContext) -> Sequence[Worker]:
        self._payload_file.unlink(missing_ok=True)  # a worker may still have the old file mapped
        payload = Payload.of(context)
        joblib.dump(payload, self._payload_file)
        extra_code = ExtraCode(payload)
        for worker in self._workers:
            worker.extra_code = extra_code
        return self._workers

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        with suppress(OSError):
            self._payload_file.unlink()


class _InProcessPool:
    """A pool that is its own one worker. It fits in the calling process, where a debugger works."""

    def workers(self, context: FitContext) -> Sequence[Worker]:
        self._context = context
        self._cache = PrefixCache(cache_bytes(1))
        self._thread_pools = ThreadpoolController()
        return [self]

    def load(self) -> Future[Any]:
        return _finished_future(None)

    def submit(self, fit: Fit) -> Future[Outcome]:
        # OpenMP's limit holds only on the thread that sets it.
        with global_generators_borrowed(), self._thread_pools.limit(limits=self._context.threads):
            return _finished_future(run_fit(fit, self._context, self._cache))

    def stop(self) -> None:
        pass


def _finished_future(result: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(result)
    return future
