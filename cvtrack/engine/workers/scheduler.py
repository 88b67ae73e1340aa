"""Getting fits done: from the journal if possible, and else on the worker that has their preprocessing.

Nothing here can change a number. It decides only where and when a fit runs.
"""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cvtrack.engine.events import FitEvent, Listener
from cvtrack.engine.journal import Journal
from cvtrack.engine.messages import Fit, Outcome
from cvtrack.engine.workers.health import Health
from cvtrack.engine.workers.local import Worker
from cvtrack.engine.workers.routing import Routing
from cvtrack.exceptions import CvtrackError, FitError, describe

ATTEMPTS = 3
"""A fit fails once it has been running on this many workers that died. Fewer may be bad luck."""
_SETTLING_SECONDS = 1.0


@dataclass(eq=False)
class _Job:
    fit: Fit
    done: asyncio.Future[Outcome]
    needed: bool = False
    urgent: bool = False
    crashes: int = 0


@dataclass(eq=False)
class _Lane:
    worker: Worker
    ready: bool = False
    sent: deque[tuple[_Job, Future[Outcome]]] = field(default_factory=deque)
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Scheduler:
    def __init__(
        self,
        workers: Sequence[Worker],
        journal: Journal,
        timeout: float | None,
        notify: Listener = lambda event: None,
    ) -> None:
        self._workers, self._lanes = workers, list[_Lane]()
        self._journal, self._timeout = journal, timeout
        self._notify = notify
        self.health: dict[str, Health] = defaultdict(Health)
        self._jobs: dict[str, _Job] = {}
        self._needed: dict[str, _Job] = {}
        self._likely: dict[str, _Job] = {}
        self._routing = Routing()
        self._dispatching = False
        self._used: set[str] = set()
        self.fits_run, self.fits_asked, self.seconds = 0, 0, 0.0
        self.warnings: Counter[str] = Counter()

    async def serve(self) -> None:
        """Runs until it is cancelled."""
        try:
            async with asyncio.TaskGroup() as lanes:
                while True:  # a cluster can grow
                    for worker in self._workers[len(self._lanes) :]:
                        self._lanes.append(_Lane(worker))
                        lanes.create_task(self._attend(self._lanes[-1]))
                    await asyncio.sleep(0.5)
        finally:
            for lane in self._lanes:
                if lane.sent:  # guesses, which the next user of this worker should not wait for
                    lane.worker.stop()

    async def outcomes(self, fits: Collection[Fit], quietly: bool = False) -> list[Outcome]:
        wanted = [self._request(fit, needed=True) for fit in fits]
        outcomes = [
            it if isinstance(it, Outcome) else await asyncio.shield(it.done) for it in wanted
        ]
        self.fits_asked += len(outcomes)
        for fit, outcome in zip(fits, outcomes, strict=True):
            if fit.key not in self._used:
                self._used.add(fit.key)
                self.warnings.update([] if quietly else outcome.warnings)
        return outcomes

    @property
    def n_workers(self) -> int:
        return len(self._workers)

    @property
    def fits_reused(self) -> int:
        return self.fits_asked - len(self._used)

    def expect(self, fits: Iterable[Fit]) -> None:
        """These may be needed next. A worker with nothing else to do starts on them."""
        for fit in fits:
            self._request(fit, needed=False)

    def hurry(self, fits: Collection[Fit]) -> None:
        """Do these before all others that are waiting."""
        for fit in fits:
            job = self._request(fit, needed=True)
            if isinstance(job, _Job):
                job.urgent = True
        self._put_first([])

    def _put_first(self, jobs: list[_Job]) -> None:
        """Put these jobs at the front of the queue, behind only the urgent ones that have not been tried."""
        untried = [job for job in self._needed.values() if job.urgent and not job.crashes]
        self._needed = {job.fit.key: job for job in (*untried, *jobs)} | self._needed

    def forget(self, fits: Iterable[Fit]) -> None:
        for fit in fits:
            if self._likely.pop(fit.key, None):
                del self._jobs[fit.key]

    def _request(self, fit: Fit, needed: bool) -> Outcome | _Job:
        job = self._jobs.get(fit.key)
        if job is None:
            if outcome := self._journal.get(fit.key):
                self.health[fit.candidate.model].note_outcome(fit, outcome)
                return outcome
            job = self._jobs[fit.key] = self._likely[fit.key] = _Job(
                fit, asyncio.get_running_loop().create_future()
            )
        if needed:
            job.needed = True
            if self._likely.pop(fit.key, None):
                self._needed[fit.key] = job
        self._dispatch_soon()
        return job

    def _dispatch_soon(self) -> None:
        if not self._dispatching:
            self._dispatching = True
            asyncio.get_running_loop().call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._dispatching = False
        for depth in range(self._routing.depth):
            for lane in self._lanes:
                if lane.ready and len(lane.sent) == depth:
                    self._send(lane, self._needed)
        for lane in self._lanes:
            if lane.ready and not lane.sent and len(self._lanes) > 1:
                self._send(lane, self._likely)

    def _send(self, lane: _Lane, waiting: dict[str, _Job]) -> None:
        jobs = waiting.values()
        job = next((job for job in jobs if self._routing.at_home(job.fit, lane)), None)
        if job is None and not lane.sent:
            job = next((job for job in jobs if self._routing.worth_moving(job.fit)), None)
        if job is None:
            return
        del waiting[job.fit.key]
        self._routing.sent(job.fit, lane)
        if not lane.sent:
            self._notify(FitEvent(job.fit.candidate.model, "started"))
        try:
            future = lane.worker.submit(job.fit)
        except Exception as error:  # it died while idle, which is not this fit's doing
            job.crashes -= not lane.sent
            future = Future()
            future.set_exception(error)
        lane.sent.append((job, future))
        lane.woken.set()

    async def _attend(self, lane: _Lane) -> None:
        while True:
            await self._load(lane)
            while lane.ready:
                while not lane.sent:
                    lane.woken.clear()
                    await lane.woken.wait()
                job, future = lane.sent[0]
                limit = asyncio.timeout(self._timeout if job.fit.purpose == "trial" else None)
                try:
                    async with limit:
                        outcome = await _result(future)
                except CvtrackError:
                    raise
                except Exception as error:
                    if limit.expired() and future.done():  # it was this loop that was late
                        continue
                    self._lose(lane, error, limit.expired())
                else:
                    lane.sent.popleft()
                    self._finish(job, outcome)
                    if lane.sent:
                        self._notify(FitEvent(lane.sent[0][0].fit.candidate.model, "started"))
                    await asyncio.sleep(0)

    async def _load(self, lane: _Lane) -> None:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                await _result(lane.worker.load())
                break
            except CvtrackError:
                raise
            except Exception as error:
                lane.worker.stop()
                if attempt == ATTEMPTS:
                    raise FitError(
                        f"A worker could not start: {describe(error)} Check that your scorers and "
                        "data can be pickled and that there is enough memory, or try n_jobs=0."
                    ) from error
        lane.ready = True
        self._dispatch_soon()

    def _lose(self, lane: _Lane, error: Exception, timed_out: bool) -> None:
        lane.ready = False
        lane.worker.stop()
        self._routing.lost(lane)
        jobs = [job for job, _ in lane.sent]
        lane.sent.clear()
        jobs[0].crashes += 1
        if jobs[0].crashes and not timed_out:
            fit = jobs[0].fit
            self.health[fit.candidate.model].note_crash(
                fit, "The fit ended its worker, by a crash or for lack of memory."
            )
            self._notify(FitEvent(fit.candidate.model, "crashed"))
        if timed_out:
            cause = (
                f"TimeoutError: The fit passed its limit of {self._timeout:g} s (`fit_timeout`)."
            )
            self._finish(jobs.pop(0), Outcome([], error=cause, seconds=self._timeout or 0))
        elif jobs[0].crashes == ATTEMPTS:
            cause = (
                f"The fit ended its worker {ATTEMPTS} times, by a crash or for lack of memory. "
                f"{describe(error)}"
            )
            self._finish(jobs.pop(0), Outcome([], error=cause))
        # Workers often die together. The others' deaths must be known before these fits go to them.
        asyncio.get_running_loop().call_later(
            0 if timed_out else _SETTLING_SECONDS, self._requeue, jobs
        )

    def _requeue(self, jobs: list[_Job]) -> None:
        """They go to the front, so that a fit which always crashes is found out before the others have started."""
        self._put_first([job for job in jobs if job.needed])
        self._likely |= {job.fit.key: job for job in jobs if not job.needed}
        self._dispatch_soon()

    def _finish(self, job: _Job, outcome: Outcome) -> None:
        fit = job.fit
        self._journal.put(fit.key, outcome)
        self.fits_run += 1
        self.seconds += outcome.seconds
        self._routing.finished(fit, outcome)
        self.health[fit.candidate.model].note_outcome(fit, outcome)
        self._notify(FitEvent(fit.candidate.model, "ended"))
        del self._jobs[fit.key]
        job.done.set_result(outcome)
        self._dispatch_soon()


async def _result(future: Future[Any]) -> Any:
    """Wait without ever cancelling: the future belongs to its executor, which `Worker.stop` deals with."""
    if not future.done():
        loop, done = asyncio.get_running_loop(), asyncio.Event()

        def wake(_: Any) -> None:
            with suppress(RuntimeError):  # the evaluation is over, and its loop closed
                loop.call_soon_threadsafe(done.set)

        future.add_done_callback(wake)
        await done.wait()
    return future.result()
