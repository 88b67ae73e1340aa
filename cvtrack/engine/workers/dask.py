"""A pool of workers on a Dask cluster."""

import pickle
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from time import monotonic
from typing import Any

from cvtrack.common.errors import describe_error
from cvtrack.common.messages import logger, start_thread
from cvtrack.engine.messages import FitContext
from cvtrack.engine.workers.dask_worker import POLL_SECONDS, DaskWorker
from cvtrack.engine.workers.payload import ExtraCode, Payload
from cvtrack.engine.workers.pool import Pool, Worker
from cvtrack.exceptions import CvtrackError, InputError

CONNECT_SECONDS = 8
MAX_EMPTY_SECONDS = 300.0
"""How long a cluster may have no workers at all. They may be waiting in a batch queue."""


@contextmanager
def dask_pool(cluster: Any) -> Iterator[Pool]:
    """Connect to a scheduler's address or a cluster object, or use a client and leave it open."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("`cluster` needs Dask. Install it with: pip install distributed") from None
    with ExitStack() as stack:
        try:
            client = cluster
            if not isinstance(client, Client):
                client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
                stack.callback(client.close)
            client.nthreads()
        except Exception as error:
            raise InputError(
                "Cannot reach the Dask scheduler. Check that it runs, and that `cluster` is its "
                "address, such as tcp://HOST:8786, or an open client. The cause: "
                f"{describe_error(error)}"
            ) from None
        yield stack.enter_context(closing(DaskPool(client)))


class DaskPool:
    """Watches a cluster, and keeps a `DaskWorker` for each of its workers."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.present: dict[str, int] = {}
        """The address of each of the cluster's workers, and its number of threads."""
        self.failure: CvtrackError | None = None
        self.extra_code: ExtraCode
        self._payload: Payload
        self._context: FitContext | None = None
        self._scattered: Any = None
        self._workers: list[DaskWorker] = []
        self._workers_lock = threading.Lock()
        self._scatter_lock = threading.Lock()
        self._closed = threading.Event()
        self._last_seen = monotonic()
        self._warned: set[str] = set()
        self._poll()
        start_thread(self._watch, "cvtrack-cluster")

    def workers(self, context: FitContext) -> Sequence[Worker]:
        """Return a list that grows as workers join."""
        self._payload = Payload.of(context)
        self.extra_code = ExtraCode(self._payload)
        with self._workers_lock:
            for worker in self._workers:
                worker.stop()
            self._context = context
            self._scattered = None
            self._workers = [DaskWorker(self)]
        self._poll()
        return self._workers

    def close(self) -> None:
        self._closed.set()
        for worker in self._workers:
            worker.stop()
        self._scattered = None

    def assign_address(self, worker: DaskWorker) -> bool:
        """Give a worker an address that no other has, and return whether one was free."""
        with self._workers_lock:
            if worker.address not in self.present:
                free = self.present.keys() - {other.address for other in self._workers}
                worker.address = min(free, default="")
            return bool(worker.address)

    def scattered_payload(self) -> Any:
        """Return the payload's future, uploading it if no worker holds it. They pass it on."""
        with self._scatter_lock:
            if self._scattered is None or self._scattered.status != "finished":
                self._scattered = self.client.scatter(pickle.dumps(self._payload), hash=False)
            return self._scattered

    def _watch(self) -> None:
        while not self._closed.wait(POLL_SECONDS) and not self.failure:
            self._poll()

    def _poll(self) -> None:
        try:
            self.present = self.client.nthreads()
        except Exception as error:
            self.failure = CvtrackError(
                f"Lost the Dask scheduler. Start it again. The cause: {describe_error(error)}"
            )
            return
        with self._workers_lock:
            while self._context and len(self._workers) < len(self.present):
                self._workers.append(DaskWorker(self))
        if self.present:
            self._last_seen = monotonic()
        elif monotonic() - self._last_seen > MAX_EMPTY_SECONDS:
            self.failure = CvtrackError(
                f"The Dask cluster had no workers for {MAX_EMPTY_SECONDS:g} s. Start some."
            )
        else:
            self._warn_once(
                f"The Dask cluster has no workers. Waiting up to {MAX_EMPTY_SECONDS:g} s for one."
            )
        if self._context and max(self.present.values(), default=0) > self._context.threads:
            self._warn_once(
                "Each Dask worker runs one fit at a time. To use every core, start them with "
                "--nthreads 1."
            )

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning(message)
