"""Progress on standard error: a live bar on a terminal, and plain lines elsewhere."""

import sys
import threading
from datetime import timedelta
from math import inf
from time import monotonic
from typing import Any

from cvtrack.common.messages import is_verbose, logger
from cvtrack.engine.events import Event, FinishedSearch, FinishedTrial, FitEvent

SLOW_FIT_SECONDS = 60.0
_LINE_SECONDS = 10.0
_TERMINAL = threading.Lock()
"""Held by the evaluation that shows a live bar, which replaces `sys.stderr` while it lasts."""


class Progress:
    def __init__(self, n_trials: int, n_searches: int) -> None:
        self._total = {"trials": n_trials, "folds": n_searches}
        self._done = {"trials": 0, "folds": 0}
        self._n_fits = 0
        # By model. It is infinite once that fit has ended, or has been reported as slow.
        self._first_fit_started: dict[str, float] = {}
        self._crashed_models: set[str] = set()
        self._pace_start = self._last_line = monotonic()
        self._bar: Any = None

    def note(self, event: Event) -> None:
        if isinstance(event, FitEvent):
            self._note_fit(event)
            return
        if not any(self._done.values()):
            self._pace_start = monotonic()  # starting the workers says nothing about the pace
        if isinstance(event, FinishedTrial):
            self._done["trials"] += 1
        elif isinstance(event, FinishedSearch) and event.refit:
            self._done["folds"] += 1

    def show(self) -> None:
        self._warn_of_slow_fits()
        if not is_verbose():
            return
        share = sum(self._done.values()) / sum(self._total.values())
        if self._bar is None and sys.stderr.isatty() and _TERMINAL.acquire(blocking=False):
            self._bar = _start_bar()
        if self._bar:
            self._bar.update(
                self._bar.task_ids[0], completed=share, description=self._text(share), refresh=True
            )
        elif monotonic() - self._last_line >= _LINE_SECONDS:
            self._last_line = monotonic()
            logger.info(f"{share:4.0%}  {self._text(share)}")

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
            _TERMINAL.release()

    def _text(self, share: float) -> str:
        parts = [f"{self._n_fits:,} fits"]
        parts += [
            f"{self._done[name]}/{total} {name}" for name, total in self._total.items() if total
        ]
        if 0 < share < 1:
            seconds_left = (monotonic() - self._pace_start) * (1 - share) / share
            parts.append(f"about {timedelta(seconds=round(seconds_left))} left")
        return ", ".join(parts)

    def _note_fit(self, event: FitEvent) -> None:
        if event.stage == "started":
            self._first_fit_started.setdefault(event.model, monotonic())
        elif event.stage == "ended":
            self._n_fits += 1
            self._first_fit_started[event.model] = inf
        elif event.model not in self._crashed_models:
            self._crashed_models.add(event.model)
            logger.warning(
                f"A worker died while fitting {event.model}, by a crash or for lack of memory. "
                "Trying again."
            )

    def _warn_of_slow_fits(self) -> None:
        for model, started in list(self._first_fit_started.items()):
            if monotonic() - started > SLOW_FIT_SECONDS:
                self._first_fit_started[model] = inf
                logger.warning(
                    f"The first fit of {model} is still running after a minute. To make the job "
                    "smaller, stop it and use a sample of the rows, a quicker model such as linear "
                    "or boosting, or fewer `trials`, `outer` and `inner` folds. `fit_timeout` "
                    "gives up on slow trials."
                )


def _start_bar() -> Any:
    from rich import console, progress

    bar = progress.Progress(
        progress.BarColumn(30),
        progress.TaskProgressColumn(),
        "{task.description}",
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=1)
    bar.start()
    return bar
