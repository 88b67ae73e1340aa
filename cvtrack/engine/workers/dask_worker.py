"""One worker of a Dask cluster. Each fit is pinned to one, since we know what each has cached."""

import pickle
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from cvtrack.adapters.registry import ADAPTERS
from cvtrack.common.errors import describe_error
from cvtrack.engine.messages import Fit, Outcome
from cvtrack.engine.workers import dask_process
from cvtrack.exceptions import InputError

if TYPE_CHECKING:
    from cvtrack.engine.workers.dask import DaskPool

POLL_SECONDS = 0.5
_ASSUMED_MEMORY = 4 << 30
_COMPARED_PACKAGES = [
    "cvtrack",
    "numpy",
    "scipy",
    "pandas",
    *(adapter.package for adapter in ADAPTERS),
]


class DaskWorker:
    """Stands for the Dask worker at `address`. When that is lost, it waits for another address.

    Its work runs on a thread. Each piece is given the event that `stop` sets, since `load` may have
    made a new event by the time that piece looks at it.
    """

    def __init__(self, pool: "DaskPool") -> None:
        self.address = ""
        self._pool = pool
        self._client = pool.client
        self._state: Any = None
        self._is_fitting = False
        self._was_stopped_in_fit = False
        self._reset()

    def load(self) -> Future[Any]:
        self._reset()
        return self._thread.submit(self._load, self._stopped)

    def submit(self, fit: Fit) -> Future[Outcome]:
        self._check_alive(self._stopped)
        return self._thread.submit(self._fit, fit, self._stopped)

    def stop(self) -> None:
        self._was_stopped_in_fit = self._is_fitting
        self._state = None
        self._stopped.set()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _reset(self) -> None:
        self._thread = ThreadPoolExecutor(1, "cvtrack-dask-worker")
        self._stopped = threading.Event()

    def _load(self, stopped: threading.Event) -> None:
        if self._was_stopped_in_fit:  # Dask cannot interrupt a task, but can replace the process
            with suppress(Exception):
                self._client.restart_workers([self.address])
        while not stopped.is_set():
            if self._pool.failure:
                raise self._pool.failure
            if self._pool.assign_address(self):
                try:
                    self._send_payload(stopped)
                    return
                except Exception:
                    # Only a worker that is still there has failed to start.
                    if not stopped.wait(3 * POLL_SECONDS) and self.address in self._pool.present:
                        raise
            stopped.wait(POLL_SECONDS)

    def _send_payload(self, stopped: threading.Event) -> None:
        _check_installation(self._client, self.address)
        details = self._client.scheduler_info(n_workers=-1)["workers"][self.address]
        cache_bytes = (details["memory_limit"] or _ASSUMED_MEMORY) // 4
        state = self._start(dask_process.load, self._pool.scattered_payload(), cache_bytes)
        self._wait(state, stopped)
        self._state = state

    def _fit(self, fit: Fit, stopped: threading.Event) -> Outcome:
        arguments = pickle.dumps((fit, self._pool.extra_code.of(fit)))
        self._is_fitting = True
        try:
            outcome = self._result(self._start(dask_process.fit, self._state, arguments), stopped)
        finally:
            self._is_fitting = False
        if outcome.error.startswith("ModuleNotFoundError"):  # that says nothing about the trial
            raise InputError(
                f"The Dask worker at {self.address} lacks a module. Install it there. "
                f"{outcome.error}"
            )
        return outcome

    def _start(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key = f"cvtrack_{function.__name__}-{uuid4().hex}"
        return self._client.submit(function, *arguments, key=key, workers=[self.address])

    def _wait(self, task: Any, stopped: threading.Event) -> None:
        """Wait for a task while the worker lives. Dask would wait for ever for a lost worker."""
        try:
            while True:
                self._check_alive(stopped)
                with suppress(TimeoutError):
                    error = task.exception(timeout=POLL_SECONDS)
                    break
            if error or task.cancelled():
                raise RuntimeError(describe_error(error) if error else "Dask cancelled the task.")
        except BaseException:
            task.release()
            raise

    def _result(self, task: Any, stopped: threading.Event) -> Any:
        """Fetch a task's result. That is slow if it is large, or if the worker died."""
        timeout = 4 * POLL_SECONDS
        while True:
            self._wait(task, stopped)
            with suppress(TimeoutError):
                return task.result(timeout=timeout)
            timeout *= 2

    def _check_alive(self, stopped: threading.Event) -> None:
        if self._pool.failure:
            raise self._pool.failure
        if stopped.is_set() or self.address not in self._pool.present:
            raise ConnectionError(f"The Dask worker at {self.address} is gone.")


def _check_installation(client: Any, address: str) -> None:
    """Raise `InputError` unless a worker has cvtrack, and the same versions as this process."""
    try:
        # This is not submitted as a task, since one that a worker cannot unpickle ends that worker.
        theirs = client.run(dask_process.versions, _COMPARED_PACKAGES, workers=[address])[address]
    except Exception as error:
        cause = describe_error(error)
        if "ModuleNotFoundError" not in cause:  # Dask passes on only the text of that error
            raise
        raise InputError(
            f"The Dask worker at {address} needs cvtrack. Install it there. {cause}"
        ) from None
    mismatches = [
        f"{name} {theirs[name]}, not {version}"
        for name, version in dask_process.versions(_COMPARED_PACKAGES).items()
        if theirs.get(name, version) != version
    ]
    if mismatches:
        raise InputError(
            f"The Dask worker at {address} could give other numbers: it has "
            f"{'; '.join(mismatches)}. Install the same versions there."
        )
