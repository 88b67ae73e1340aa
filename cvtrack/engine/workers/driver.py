"""Running the engine on a thread of its own, so that it works beside a notebook's event loop."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from contextvars import copy_context

from sklearn import config_context, get_config

from cvtrack.config.space import quiet_optuna
from cvtrack.engine.workers.scheduler import Scheduler

_POLL_SECONDS = 0.2


def drive(
    scheduler: Scheduler, work: Callable[[], Awaitable[None]], poll: Callable[[], None]
) -> None:
    """Wait for `work`, and call `poll` meanwhile. An error there, or Ctrl-C, stops the work."""
    sklearn_config = get_config()  # which is local to each thread
    loop = asyncio.new_event_loop()
    stop = asyncio.Event()

    async def work_then_stop() -> None:
        await work()
        stop.set()

    async def main() -> None:
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(scheduler.serve()), tasks.create_task(work_then_stop())
            await stop.wait()
            for task in running:
                task.cancel()

    def run_loop() -> None:
        with config_context(**sklearn_config):
            loop.run_until_complete(main())

    with closing(loop), quiet_optuna(), ThreadPoolExecutor(1, "cvtrack-engine") as thread:
        finished = thread.submit(copy_context().run, run_loop)
        try:
            while not wait([finished], timeout=_POLL_SECONDS).done:
                poll()
        finally:
            loop.call_soon_threadsafe(stop.set)
    error = finished.exception()
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if error:
        raise error
