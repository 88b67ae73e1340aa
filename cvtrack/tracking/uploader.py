"""The one writer to MLflow. It has its own thread, so that a slow server never holds up a fit."""

import re
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import groupby
from time import monotonic, sleep
from typing import TYPE_CHECKING, NamedTuple

from cvtrack.common.errors import USER_ERRORS
from cvtrack.common.messages import start_thread
from cvtrack.exceptions import CvtrackError, TrackingError
from cvtrack.tracking.client import is_remote, open_client
from cvtrack.tracking.errors import explain, is_denial, is_refusal, store_error
from cvtrack.tracking.node import Node, Status
from cvtrack.tracking.placement import RunContext
from cvtrack.tracking.probing import probe

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from cvtrack.tracking.run_writer import RunWriter

PATIENCE_SECONDS = 20.0
"""How long the upload may go on failing, once there is nothing else left to wait for."""

BRIEF_SECONDS = 3.0
"""The same, where waiting is of little use: without a run, after Ctrl-C, or after a refusal."""

_BATCH_SECONDS = 2.0
_RETRY_SECONDS = 0.5
_MAX_TRIES = 6
_MAX_CONNECTIONS = 8
_MAX_NODES_WHEN_ENDING = 200

Step = Callable[["RunWriter"], None]


class OptionalStep:
    """A step that is given up if it keeps failing while the store answers other requests."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self.cause = ""
        """Why it was given up, if it was."""

    def __call__(self, writer: "RunWriter") -> None:
        failures = Counter[str]()
        while True:
            try:
                self._step(writer)
                return
            except USER_ERRORS as error:
                kind = re.sub(r"\w*\d\w*", "", str(error))  # without ids and addresses
                failures[kind] += 1
                if is_refusal(error) or failures[kind] == _MAX_TRIES:
                    self.cause = explain(error)
                    return
            # This raises if the whole store is down, which the uploader waits out.
            writer.client.get_run(writer.run_id)
            sleep(_RETRY_SECONDS)


class _Failure(NamedTuple):
    """The errors since anything last succeeded."""

    latest_error: Exception
    first_time: float
    latest_time: float


class Uploader:
    """Queues nodes and steps, and tries each until MLflow has taken it.

    `before_creating` is called just before the evaluation gets its run. Every text of a node
    passes through `clean`.
    """

    def __init__(
        self,
        context: RunContext,
        key: str,
        top: Node,
        before_creating: Callable[[], None],
        clean: Callable[[str], str],
    ) -> None:
        self.uri = ""
        self.writer: RunWriter | None = None
        """None until the top run is open."""
        self._context = context
        self._key = key
        self._top = top
        self._before_creating = before_creating
        self._clean = clean
        self._client: MlflowClient | None = None
        self._changed = threading.Condition()
        self._nodes: dict[tuple[str, ...], Node] = {}
        self._steps: deque[Step] = deque()
        self._is_busy = True
        self._is_closed = False
        self._is_ending = False
        self._has_tried_creating = False
        self._last_answer = monotonic()
        self._failure: _Failure | None = None

    def start(self) -> None:
        start_thread(self._work, "cvtrack-uploader")

    def put(self, nodes: Iterable[Node]) -> None:
        """Queue nodes. They are written within seconds, with all other news about their runs."""
        cleaned = [node.cleaned(self._clean) for node in nodes]
        with self._changed:
            for node in cleaned:
                earlier = self._nodes.get(node.path) or Node(node.path, node.level, node.name)
                self._nodes[node.path] = earlier.updated_by(node)
                if node.level in ("fold", "final") and node.status != "RUNNING":
                    self._changed.notify_all()  # write it now, while other fits still run

    def then(self, step: Step) -> None:
        """Queue a step, to be done after all that was queued before it."""
        with self._changed:
            self._steps.append(step)
            self._changed.notify_all()

    def lasting_error(
        self, patience: float = BRIEF_SECONDS, since: float = 0
    ) -> CvtrackError | None:
        """Return what has made every attempt fail for `patience` seconds. Slowness is none."""
        failure = self._failure
        if not failure:
            return None
        error = failure.latest_error
        if isinstance(error, CvtrackError):
            return error
        if is_denial(error):
            patience = 0
        elif is_refusal(error):
            patience = min(patience, BRIEF_SECONDS)
        duration = failure.latest_time - max(failure.first_time, since)
        return store_error(self.uri, error) if duration >= patience else None

    def raise_if_no_run(self) -> None:
        """Raise if the evaluation's run cannot be opened. Without one, nothing could be resumed."""
        patience = PATIENCE_SECONDS if self._has_tried_creating else BRIEF_SECONDS
        if self.writer is None and (error := self.lasting_error(patience)):
            raise error

    def wait(self, poll: Callable[[], None] = lambda: None, patience: float | None = None) -> None:
        """Wait until MLflow holds everything, however slowly, or raise if it has stopped."""
        patience = patience or PATIENCE_SECONDS
        start = self._last_answer = monotonic()
        with self._changed:
            self._changed.notify_all()
        while not self._becomes_idle():
            self.raise_if_no_run()
            poll()
            if error := self.lasting_error(patience, since=start):
                raise error
            # A long silence means a large file, or a server that is gone.
            if self.uri and monotonic() - self._last_answer > patience:
                if cause := probe(self.uri):
                    raise store_error(self.uri, cause)
                self._last_answer = monotonic()

    def wait_unless_down(self, poll: Callable[[], None]) -> None:
        """Like `wait`, but return if the run exists and the store has gone. It may come back."""
        while True:
            try:
                self.wait(poll, BRIEF_SECONDS)
                return
            except TrackingError:
                failure = self._failure
                if failure and is_refusal(failure.latest_error):
                    raise
                if self.writer:
                    return
                if not failure:  # it does not answer at all
                    raise
                self.raise_if_no_run()

    def abandon(self, status: Status) -> None:
        """Drop what a resumed evaluation can upload, and give every open run its true status."""
        with self._changed:
            self._is_ending = True
            self._steps.clear()
            if len(self._nodes) > _MAX_NODES_WHEN_ENDING:
                self._nodes = {path: node for path, node in self._nodes.items() if node.is_top}
        self.then(lambda writer: writer.end_open_runs(status))
        self.wait(patience=BRIEF_SECONDS)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _becomes_idle(self) -> bool:
        with self._changed:
            return self._changed.wait_for(
                lambda: not (self._is_busy or self._nodes or self._steps), timeout=0.1
            )

    def _work(self) -> None:
        while not self._is_closed:
            try:
                self._catch_up()
                self._failure = None
            except Exception as error:
                now = monotonic()
                self._failure = _Failure(
                    error, self._failure.first_time if self._failure else now, now
                )
            with self._changed:
                self._is_busy = self.writer is None
                self._changed.notify_all()
                if self._failure or not self._steps:
                    self._changed.wait(_RETRY_SECONDS if self._failure else _BATCH_SECONDS)
                self._is_busy = True

    def _catch_up(self) -> None:
        writer = self.writer or self._open()
        with self._changed:
            steps, paths = list(self._steps), sorted(self._nodes, key=len)
        for _, same_depth in groupby(paths, key=len):  # parents first
            self._write_all(writer, deque(same_depth))
        for step in steps:
            if step in self._steps and not self._is_closed:
                step(writer)
                self._note_answer()
                with self._changed, suppress(ValueError):
                    self._steps.remove(step)

    def _open(self) -> "RunWriter":
        self.uri = self._context.uri()
        client = self._client = self._client or open_client(self.uri, create=True)
        placement = self._context.placement(client)
        if self._is_closed:
            raise CvtrackError("The evaluation ended before it had a run.")
        from cvtrack.tracking.run_writer import RunWriter

        self._before_creating()
        is_retry, self._has_tried_creating = self._has_tried_creating, True
        self.writer = RunWriter(client, placement, self._key, self._top, is_retry)
        self._note_answer()
        return self.writer

    def _note_answer(self) -> None:
        self._last_answer = monotonic()
        self._failure = None

    def _write_all(self, writer: "RunWriter", paths: deque[tuple[str, ...]]) -> None:
        errors: list[Exception] = []

        def write_until_done() -> None:
            while not errors and not self._is_closed:
                with self._changed:
                    if not paths:
                        return
                    node = self._nodes.pop(paths.popleft(), None)
                if node is None:
                    continue
                try:
                    writer.write(node)
                    self._note_answer()
                except Exception as error:
                    errors.append(error)
                    self._put_back(node)

        # An executor's threads would keep the program from ending while a request hangs.
        n_threads = min(_MAX_CONNECTIONS, len(paths)) if is_remote(self.uri) else 1
        helpers = [start_thread(write_until_done, "cvtrack-upload") for _ in range(n_threads - 1)]
        write_until_done()
        for thread in helpers:
            thread.join()
        # At the end, a write that keeps failing must not keep the statuses from being set.
        if errors and not self._is_ending:
            raise errors[0]

    def _put_back(self, node: Node) -> None:
        with self._changed:
            if not self._is_ending:
                later = self._nodes.get(node.path)
                self._nodes[node.path] = node.updated_by(later) if later else node
