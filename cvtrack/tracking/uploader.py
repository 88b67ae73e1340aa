"""The one writer to MLflow. It has a thread of its own, so that a slow or dead server never holds up a fit."""

import re
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import groupby
from time import monotonic, sleep
from typing import TYPE_CHECKING

from cvtrack.exceptions import USER_ERRORS, CvtrackError, TrackingError
from cvtrack.tracking.client import (
    explain,
    is_denial,
    is_refusal,
    is_remote,
    open_client,
    store_error,
)
from cvtrack.tracking.node import Node, Status
from cvtrack.tracking.placement import Surroundings
from cvtrack.tracking.probing import probe

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from cvtrack.tracking.run_writer import Tree

PATIENCE_SECONDS = 20.0
"""How long the upload may go on failing, once there is nothing else left to wait for."""
BRIEF_SECONDS = 3.0
"""The same, where waiting is of little use: before there is a run, after Ctrl-C, or when the store refuses a write."""
_BATCH_SECONDS = 2.0
_RETRY_SECONDS = 0.5
_TRIES = 6
_CONNECTIONS = 8
_MAX_LAST_NODES = 200

Step = Callable[["Tree"], None]


class Attempt:
    """A step that is given up if it keeps failing while the store answers other requests. It then holds the cause."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self.cause = ""

    def __call__(self, tree: "Tree") -> None:
        failures = Counter[str]()
        while True:
            try:
                return self._step(tree)
            except USER_ERRORS as error:
                kind = re.sub(r"\w*\d\w*", "", str(error))  # without ids and addresses
                failures[kind] += 1
                if is_refusal(error) or failures[kind] == _TRIES:
                    self.cause = explain(error)
                    return None
            tree.client.get_run(
                tree.run_id
            )  # raises if the whole store is down, which the uploader waits out
            sleep(_RETRY_SECONDS)


class Uploader:
    def __init__(
        self,
        surroundings: Surroundings,
        key: str,
        top: Node,
        placing: Callable[[], None],
        clean: Callable[[str], str],
    ) -> None:
        """`placing` is called just before the evaluation gets its run. Every text of a node passes through `clean`."""
        self._clean = clean
        self._surroundings, self._key, self._top, self._placing = surroundings, key, top, placing
        self._changed = threading.Condition()
        self._nodes: dict[tuple[str, ...], Node] = {}
        self._steps: deque[Step] = deque()
        self._busy, self._closed, self._ending, self._placed = True, False, False, False
        self._heard_at = monotonic()
        self._failure: tuple[Exception, float, float] | None = None
        """The latest error, with the times of the first and the latest since anything succeeded."""
        self._client: MlflowClient | None = None
        self.uri = ""
        self.tree: Tree | None = None

    def start(self) -> None:
        threading.Thread(target=self._work, name="cvtrack-uploader", daemon=True).start()

    def put(self, nodes: Iterable[Node]) -> None:
        """Written within a few seconds, together with whatever else is new about the same runs."""
        cleaned = [node.cleaned(self._clean) for node in nodes]
        with self._changed:
            for node in cleaned:
                earlier = self._nodes.get(node.path) or Node(node.path, node.level, node.name)
                self._nodes[node.path] = earlier.then(node)
                if (
                    node.level in ("fold", "final") and node.status != "RUNNING"
                ):  # now, while other fits still run
                    self._changed.notify_all()

    def then(self, step: Step) -> None:
        """Done after all that was put before it, and again until it succeeds."""
        with self._changed:
            self._steps.append(step)
            self._changed.notify_all()

    def trouble(self, patience: float = BRIEF_SECONDS, since: float = 0) -> CvtrackError | None:
        """What has made every attempt fail for `patience` seconds. One that is slow has not failed yet."""
        if not (failure := self._failure):
            return None
        error, first, latest = failure
        if isinstance(error, CvtrackError):
            return error
        patience = (
            0
            if is_denial(error)
            else min(patience, BRIEF_SECONDS)
            if is_refusal(error)
            else patience
        )
        return store_error(self.uri, error) if latest - max(first, since) >= patience else None

    def check(self) -> None:
        """Raise if the evaluation's run cannot be opened: without one, there would be nothing to resume."""
        patience = PATIENCE_SECONDS if self._placed else BRIEF_SECONDS
        if self.tree is None and (error := self.trouble(patience)):
            raise error

    def wait_unless_down(self, tick: Callable[[], None]) -> None:
        """Wait like `wait`, but give up quietly if the run exists and the store has gone away. It may come back."""
        while True:
            try:
                return self.wait(tick, BRIEF_SECONDS)
            except TrackingError:
                failure = self._failure
                if failure and is_refusal(failure[0]):
                    raise
                if self.tree:
                    return None
                if not failure:  # it does not answer at all
                    raise
                self.check()

    def wait(self, tick: Callable[[], None] = lambda: None, patience: float | None = None) -> None:
        """Until MLflow holds everything, however slowly, or has stopped taking it."""
        start, patience = monotonic(), patience or PATIENCE_SECONDS
        self._heard_at = start
        with self._changed:
            self._changed.notify_all()
        while not self._idle():
            self.check()
            tick()
            if error := self.trouble(patience, start):
                raise error
            if (
                self.uri and monotonic() - self._heard_at > patience
            ):  # a large file, or a server that is gone
                if cause := probe(self.uri):
                    raise store_error(self.uri, cause)
                self._heard_at = monotonic()

    def abandon(self, status: Status) -> None:
        """Drop what can wait for a resumed evaluation, and give every open run its true status if MLflow listens."""
        with self._changed:
            self._ending = True
            self._steps.clear()
            if len(self._nodes) > _MAX_LAST_NODES:
                self._nodes = {path: node for path, node in self._nodes.items() if not path}
        self.then(lambda tree: tree.end_open_runs(status))
        self.wait(patience=BRIEF_SECONDS)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _idle(self) -> bool:
        with self._changed:
            return self._changed.wait_for(
                lambda: not (self._busy or self._nodes or self._steps), 0.1
            )

    def _work(self) -> None:
        while not self._closed:
            try:
                self._catch_up()
                self._failure = None
            except Exception as error:
                now = monotonic()
                self._failure = error, self._failure[1] if self._failure else now, now
            with self._changed:
                self._busy = self.tree is None
                self._changed.notify_all()
                if self._failure or not self._steps:
                    self._changed.wait(_RETRY_SECONDS if self._failure else _BATCH_SECONDS)
                self._busy = True

    def _catch_up(self) -> None:
        tree = self.tree or self._open()
        with self._changed:
            steps, paths = list(self._steps), sorted(self._nodes, key=len)
        for _, siblings in groupby(paths, key=len):  # parents first
            self._write_all(tree, deque(siblings))
        for step in steps:
            if step in self._steps and not self._closed:
                step(tree)
                self._heard()
                with self._changed, suppress(ValueError):
                    self._steps.remove(step)

    def _open(self) -> "Tree":
        self.uri = self._surroundings.uri()
        client = self._client = self._client or open_client(self.uri, create=True)
        place = self._surroundings.place(client)
        if self._closed:
            raise CvtrackError("The evaluation ended before it had a run.")
        from cvtrack.tracking.run_writer import Tree

        self._placing()
        again, self._placed = self._placed, True
        self.tree = Tree(client, place, self._key, self._top, again)
        self._heard()
        return self.tree

    def _heard(self) -> None:
        self._heard_at, self._failure = monotonic(), None

    def _write_all(self, tree: "Tree", paths: deque[tuple[str, ...]]) -> None:
        errors: list[Exception] = []

        def drain() -> None:
            while not errors and not self._closed:
                with self._changed:
                    if not paths:
                        return
                    node = self._nodes.pop(paths.popleft(), None)
                try:
                    if node:
                        tree.write(node)
                        self._heard()
                except Exception as error:
                    errors.append(error)
                    self._put_back(node)

        # An executor's threads would keep the program from ending while a request hangs.
        count = min(_CONNECTIONS, len(paths)) if is_remote(self.uri) else 1
        others = [threading.Thread(target=drain, daemon=True) for _ in range(count - 1)]
        for thread in others:
            thread.start()
        drain()
        for thread in others:
            thread.join()
        if (
            errors and not self._ending
        ):  # a write that keeps failing must not keep the statuses from being set
            raise errors[0]

    def _put_back(self, node: Node | None) -> None:
        with self._changed:
            if node and not self._ending:
                later = self._nodes.get(node.path)
                self._nodes[node.path] = node.then(later) if later else node
