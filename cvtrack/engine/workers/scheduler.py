"""Getting fits done: from the journal if possible, or else on the worker with their preprocessing.

Nothing here can change a number. It decides only where and when a fit runs.
"""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from cvtrack.common.errors import describe_error
from cvtrack.engine.events import NO_CALLBACKS, Callbacks, FitEvent
from cvtrack.engine.journal import Journal
from cvtrack.engine.messages import Fit, Outcome
from cvtrack.engine.workers.health import Health
from cvtrack.engine.workers.pool import Worker
from cvtrack.engine.workers.routing import Routing
from cvtrack.exceptions import CvtrackError, FitError

MAX_ATTEMPTS = 3
"""A fit fails once this many workers have died while running it. Fewer may be bad luck."""

REQUEUE_DELAY = 1.0
"""Seconds before a lost worker's fits go to others. Workers often die together."""

_GROWTH_POLL_SECONDS = 0.5


@dataclass(eq=False)
class _Job:
    fit: Fit
    outcome: asyncio.Future[Outcome]
    is_needed: bool = False
    is_urgent: bool = False
    crashes: int = 0


@dataclass(eq=False)
class _WorkerQueue:
    """A worker, and the jobs that it has been sent. It is working on the first."""

    worker: Worker
    is_ready: bool = False
    sent: deque[tuple[_Job, Future[Outcome]]] = field(default_factory=deque)
    has_work: asyncio.Event = field(default_factory=asyncio.Event)


class Scheduler:
    """Answers requests for fits. All its methods must be called on one event loop."""

    def __init__(
        self,
        workers: Sequence[Worker],
        journal: Journal,
        timeout: float | None = None,
        callbacks: Callbacks = NO_CALLBACKS,
    ) -> None:
        self.health: dict[str, Health] = defaultdict(Health)
        self.warnings: Counter[str] = Counter()
        self.fits_run = 0
        self.fit_seconds = 0.0
        self._workers = workers
        self._journal = journal
        self._timeout = timeout
        self._callbacks = callbacks
        self._queues: list[_WorkerQueue] = []
        self._routing = Routing()
        self._is_dispatch_due = False
        self._n_answered = 0
        self._answered_keys: set[str] = set()
        # All unfinished jobs by their keys. Those that are not yet sent are also in one of the
        # other two: needed if someone waits for them, and otherwise expected.
        self._jobs: dict[str, _Job] = {}
        self._needed: dict[str, _Job] = {}
        self._expected: dict[str, _Job] = {}

    @property
    def n_workers(self) -> int:
        return len(self._workers)

    @property
    def fits_reused(self) -> int:
        return self._n_answered - len(self._answered_keys)

    async def serve(self) -> None:
        """Keep the workers busy, until this is cancelled."""
        try:
            async with asyncio.TaskGroup() as tasks:
                while True:  # a cluster can grow
                    for worker in self._workers[len(self._queues) :]:
                        self._queues.append(_WorkerQueue(worker))
                        tasks.create_task(self._attend(self._queues[-1]))
                    await asyncio.sleep(_GROWTH_POLL_SECONDS)
        finally:
            for queue in self._queues:
                if queue.sent:  # the next user of this worker should not wait for unneeded fits
                    queue.worker.stop()

    async def outcomes(self, fits: Collection[Fit], count_warnings: bool = True) -> list[Outcome]:
        """Wait for the outcome of each fit."""
        answers = [self._request(fit, is_needed=True) for fit in fits]
        outcomes = [
            answer if isinstance(answer, Outcome) else await asyncio.shield(answer.outcome)
            for answer in answers
        ]
        self._n_answered += len(outcomes)
        for fit, outcome in zip(fits, outcomes, strict=True):
            if count_warnings and fit.key not in self._answered_keys:
                self.warnings.update(outcome.warnings)
            self._answered_keys.add(fit.key)
        return outcomes

    def expect(self, fits: Iterable[Fit]) -> None:
        """Note fits that may be needed next. A worker with nothing else to do starts on them."""
        for fit in fits:
            self._request(fit, is_needed=False)

    def forget(self, fits: Iterable[Fit]) -> None:
        """Drop expected fits that have not been started."""
        for fit in fits:
            if self._expected.pop(fit.key, None):
                del self._jobs[fit.key]

    def hurry(self, fits: Collection[Fit]) -> None:
        """Do these fits before all others that are waiting."""
        for fit in fits:
            answer = self._request(fit, is_needed=True)
            if isinstance(answer, _Job):
                answer.is_urgent = True
        self._put_first([])

    def _request(self, fit: Fit, is_needed: bool) -> Outcome | _Job:
        job = self._jobs.get(fit.key)
        if job is None:
            if outcome := self._journal.get(fit.key):
                self.health[fit.candidate.model].note_outcome(fit, outcome)
                return outcome
            job = _Job(fit, asyncio.get_running_loop().create_future())
            self._jobs[fit.key] = self._expected[fit.key] = job
        if is_needed:
            job.is_needed = True
            if self._expected.pop(fit.key, None):
                self._needed[fit.key] = job
        self._dispatch_soon()
        return job

    def _put_first(self, jobs: list[_Job]) -> None:
        """Put jobs at the front, behind only the urgent ones that have not been tried."""
        untried = [job for job in self._needed.values() if job.is_urgent and not job.crashes]
        self._needed = {job.fit.key: job for job in (*untried, *jobs)} | self._needed

    def _dispatch_soon(self) -> None:
        if not self._is_dispatch_due:
            self._is_dispatch_due = True
            asyncio.get_running_loop().call_soon(self._dispatch)

    def _dispatch(self) -> None:
        """Fill the workers' queues evenly with needed jobs, and give idle workers expected ones."""
        self._is_dispatch_due = False
        ready = [queue for queue in self._queues if queue.is_ready]
        for length in range(self._routing.queue_length):
            for queue in ready:
                if len(queue.sent) == length:
                    self._send_one(queue, self._needed)
        if len(self._queues) > 1:
            for queue in ready:
                if not queue.sent:
                    self._send_one(queue, self._expected)

    def _send_one(self, queue: _WorkerQueue, waiting: dict[str, _Job]) -> None:
        is_idle = not queue.sent
        jobs = waiting.values()
        job = next((job for job in jobs if self._routing.is_at_home(job.fit, queue)), None)
        if job is None and is_idle:
            job = next((job for job in jobs if self._routing.is_worth_moving(job.fit)), None)
        if job is None:
            return
        del waiting[job.fit.key]
        self._routing.note_sent(job.fit, queue)
        if is_idle:
            self._report(job, "started")
        try:
            future = queue.worker.submit(job.fit)
        except Exception as error:
            if is_idle:  # the worker was dead already, so the crash to be counted is not this fit's
                job.crashes -= 1
            future = Future()
            future.set_exception(error)
        queue.sent.append((job, future))
        queue.has_work.set()

    async def _attend(self, queue: _WorkerQueue) -> None:
        """Collect one worker's outcomes, and start it again whenever it is lost."""
        while True:
            if not queue.is_ready:
                await self._load(queue)
            while not queue.sent:
                queue.has_work.clear()
                await queue.has_work.wait()
            await self._collect(queue)

    async def _collect(self, queue: _WorkerQueue) -> None:
        job, future = queue.sent[0]
        limit = asyncio.timeout(self._timeout if job.fit.purpose == "trial" else None)
        try:
            async with limit:
                outcome = await _result_of(future)
        except CvtrackError:
            raise
        except Exception as error:
            only_this_loop_was_late = limit.expired() and future.done()
            if not only_this_loop_was_late:
                self._handle_loss(queue, error, timed_out=limit.expired())
            return
        queue.sent.popleft()
        self._finish(job, outcome)
        if queue.sent:
            self._report(queue.sent[0][0], "started")
        await asyncio.sleep(0)

    async def _load(self, queue: _WorkerQueue) -> None:
        for attempt in range(1, MAX_ATTEMPTS + 1):
            try:
                await _result_of(queue.worker.load())
                break
            except CvtrackError:
                raise
            except Exception as error:
                queue.worker.stop()
                if attempt == MAX_ATTEMPTS:
                    raise FitError(
                        f"A worker could not start: {describe_error(error)} Check that your "
                        "scorers and data can be pickled and that there is enough memory, or try "
                        "n_jobs=0."
                    ) from error
        queue.is_ready = True
        self._dispatch_soon()

    def _handle_loss(self, queue: _WorkerQueue, error: Exception, timed_out: bool) -> None:
        """Stop a worker that has died or overrun, and fail or requeue its jobs."""
        queue.is_ready = False
        queue.worker.stop()
        self._routing.note_lost(queue)
        jobs = [job for job, _ in queue.sent]
        queue.sent.clear()

        running = jobs[0]
        running.crashes += 1
        if timed_out:
            cause = (
                f"TimeoutError: The fit passed its limit of {self._timeout:g} s (`fit_timeout`)."
            )
            self._finish(jobs.pop(0), Outcome([], error=cause, seconds=self._timeout or 0))
        elif running.crashes:
            cause = "The fit ended its worker, by a crash or for lack of memory."
            self.health[running.fit.candidate.model].note_crash(running.fit, cause)
            self._report(running, "crashed")
            if running.crashes == MAX_ATTEMPTS:
                cause = (
                    f"The fit ended its worker {MAX_ATTEMPTS} times, by a crash or for lack of "
                    f"memory. {describe_error(error)}"
                )
                self._finish(jobs.pop(0), Outcome([], error=cause))
        asyncio.get_running_loop().call_later(
            0 if timed_out else REQUEUE_DELAY, self._requeue, jobs
        )

    def _requeue(self, jobs: list[_Job]) -> None:
        """Put jobs at the front, so that a fit which always crashes is soon found out."""
        self._put_first([job for job in jobs if job.is_needed])
        self._expected |= {job.fit.key: job for job in jobs if not job.is_needed}
        self._dispatch_soon()

    def _finish(self, job: _Job, outcome: Outcome) -> None:
        fit = job.fit
        self._journal.put(fit.key, outcome)
        self.fits_run += 1
        self.fit_seconds += outcome.seconds
        self._routing.note_finished(fit, outcome)
        self.health[fit.candidate.model].note_outcome(fit, outcome)
        self._report(job, "ended")
        del self._jobs[fit.key]
        job.outcome.set_result(outcome)
        self._dispatch_soon()

    def _report(self, job: _Job, stage: Literal["started", "ended", "crashed"]) -> None:
        self._callbacks.on_event(FitEvent(job.fit.candidate.model, stage))


async def _result_of(future: Future[Any]) -> Any:
    """Wait for a worker's future without ever cancelling it, which is for `Worker.stop` to do."""
    if not future.done():
        loop, done = asyncio.get_running_loop(), asyncio.Event()

        def wake(_: object) -> None:
            with suppress(RuntimeError):  # the evaluation is over, and its loop is closed
                loop.call_soon_threadsafe(done.set)

        future.add_done_callback(wake)
        await done.wait()
    return future.result()
