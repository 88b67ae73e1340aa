"""Running the engine on a thread of its own, so that it works beside a notebook's event loop."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

from sklearn import config_context, get_config

from cvtrack.config.quiet import quiet_optuna
from cvtrack.engine.workers.scheduler import Scheduler


def drive(
    scheduler: Scheduler, work: Callable[[], Awaitable[None]], tick: Callable[[], None]
) -> None:
    """Wait for `work`, calling `tick` now and then. Anything raised here, Ctrl-C included, stops the work."""
    config, loop, stop = get_config(), asyncio.new_event_loop(), asyncio.Event()

    async def main() -> None:
        async def finish() -> None:
            await work()
            stop.set()

        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(scheduler.serve()), tasks.create_task(finish())
            await stop.wait()
            for task in running:
                task.cancel()

    def run() -> None:
        with config_context(**config):  # it is local to each thread
            loop.run_until_complete(main())

    with closing(loop), quiet_optuna(), ThreadPoolExecutor(1, "cvtrack-engine") as thread:
        done = thread.submit(run)
        try:
            while not wait([done], timeout=0.2).done:
                tick()
        finally:
            loop.call_soon_threadsafe(stop.set)
    error = done.exception()
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if error:
        raise error
