"""Progress on standard error: a live bar on a terminal, and plain lines elsewhere."""

import sys
import threading
from datetime import timedelta
from math import inf
from time import monotonic
from typing import Any

from cvtrack.common.messages import say
from cvtrack.engine.events import Event, Finished, FitEvent, Trial

SLOW_FIT_SECONDS = 60.0
_LINE_SECONDS = 10.0
_TERMINAL = threading.Lock()
"""Held by the evaluation that shows a live bar, which replaces `sys.stderr` while it lasts."""


class Progress:
    def __init__(self, n_trials: int, n_searches: int) -> None:
        self._total = {"trials": n_trials, "folds": n_searches}
        self._done = {"trials": 0, "folds": 0}
        self._fits = 0
        self._first_fit_started: dict[str, float] = {}
        """By model. It is infinite once that fit has ended, or has been reported as slow."""
        self._crashed: set[str] = set()
        self._first_done = self._last_line = monotonic()
        self._bar: Any = None

    def note(self, event: Event) -> None:
        if isinstance(event, FitEvent):
            self._note_fit(event)
            return
        if not any(self._done.values()):
            self._first_done = monotonic()  # starting the workers says nothing about the pace
        self._done["trials"] += isinstance(event, Trial)
        self._done["folds"] += isinstance(event, Finished) and event.refit is not None

    def _note_fit(self, event: FitEvent) -> None:
        if event.stage == "started":
            self._first_fit_started.setdefault(event.model, monotonic())
        elif event.stage == "ended":
            self._fits += 1
            self._first_fit_started[event.model] = inf
        elif event.model not in self._crashed:
            self._crashed.add(event.model)
            say(
                f"A worker died while fitting {event.model}, by a crash or for lack of memory. "
                "Trying again."
            )

    def _report_slow_fits(self) -> None:
        for model, started in list(self._first_fit_started.items()):
            if monotonic() - started > SLOW_FIT_SECONDS:
                self._first_fit_started[model] = inf
                say(
                    f"The first fit of {model} is still running after a minute. To make the job "
                    "smaller, stop it and use a sample of the rows, a quicker model such as linear "
                    "or boosting, or fewer `trials`, `outer` and `inner` folds. `fit_timeout` "
                    "gives up on slow trials."
                )

    def show(self) -> None:
        self._report_slow_fits()
        share = sum(self._done.values()) / sum(self._total.values())
        counts = [
            f"{self._done[name]}/{total} {name}" for name, total in self._total.items() if total
        ]
        text = ", ".join([f"{self._fits:,} fits", *counts])
        if 0 < share < 1:
            left = (monotonic() - self._first_done) * (1 - share) / share
            text += f", about {timedelta(seconds=round(left))} left"
        if self._bar or (sys.stderr.isatty() and _TERMINAL.acquire(blocking=False)):
            bar = self._bar or self._start_bar()
            bar.update(bar.task_ids[0], completed=share, description=text, refresh=True)
        elif monotonic() - self._last_line >= _LINE_SECONDS:
            self._last_line = monotonic()
            say(f"{share:4.0%}  {text}")

    def _start_bar(self) -> Any:
        from rich import console, progress

        columns = progress.BarColumn(30), progress.TaskProgressColumn(), "{task.description}"
        self._bar = progress.Progress(
            *columns,
            console=console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._bar.add_task("", total=1)
        self._bar.start()
        return self._bar

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
            _TERMINAL.release()
