"""One stretch of work on an evaluation: computing it while MLflow is kept up to date, and ending truthfully."""

import pickle
import signal
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from time import monotonic
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from cvtrack.engine.cluster import dask_pool
from cvtrack.engine.events import Event
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers import local_pool
from cvtrack.errors import CvtrackError, InputError, PausedError
from cvtrack.evaluating import evaluate
from cvtrack.evaluation import Evaluation
from cvtrack.home import journal_folder
from cvtrack.provenance import Provenance, changes, collect
from cvtrack.record import Record
from cvtrack.report.progress import Progress
from cvtrack.report.text import say
from cvtrack.result import Result
from cvtrack.resuming import Unfinished
from cvtrack.tracking.autolog import autolog_paused
from cvtrack.tracking.layout import Layout
from cvtrack.tracking.placement import Surroundings
from cvtrack.tracking.store import client_settings, redact, run_url
from cvtrack.tracking.uploader import Uploader

if TYPE_CHECKING:
    from cvtrack.tracking.tree import Tree

_ENDING_SECONDS = 10.0


class Terminated(SystemExit):
    """SIGTERM arrived. It ends the program with the exit code for an interruption."""


def run_tracked(evaluation: Evaluation, unfinished: Unfinished | None = None) -> Result:
    key = unfinished.key if unfinished else uuid4().hex
    with ExitStack() as stack:
        stack.enter_context(_sigterm_raises())
        stack.enter_context(client_settings())
        with _disk_errors():
            journal = stack.enter_context(closing(Journal(journal_folder(key))))
        result = _Session(evaluation, journal, key, unfinished).run()
        journal.remove()
    return result


class _Session:
    def __init__(self, evaluation: Evaluation, journal: Journal, key: str, unfinished: Unfinished | None) -> None:
        self._evaluation, self._journal, self._key = evaluation, journal, key
        self._resumed_run = unfinished.run_id if unfinished else None
        self._layout = Layout(evaluation)
        self._progress = Progress(evaluation.n_trials, len(evaluation.models) * len(evaluation.plan.folds))
        self._start = monotonic()
        self._announced = False

    def run(self) -> Result:
        evaluation, options = self._evaluation, self._evaluation.options
        with _disk_errors():
            self._journal.settle("origin", evaluation.origin and vars(evaluation.origin))
        for note in evaluation.origin.notes if evaluation.origin else ():
            say(note)
        say(_outline(evaluation))
        surroundings = Surroundings.here(options, self._resumed_run)
        with ExitStack() as stack:
            stack.enter_context(autolog_paused())
            if options.cluster is None:
                pool = stack.enter_context(local_pool(options.n_jobs, options.threads, self._journal.folder))
            else:
                pool = stack.enter_context(dask_pool(options.cluster, say))
            provenance = self._provenance()
            self._uploader = stack.enter_context(closing(Uploader(surroundings, self._key, self._layout.top)))
            self._uploader.put(self._layout.opening())
            self._uploader.put([replace(self._layout.top, tags=provenance.tags, files=provenance.files)])
            self._uploader.then(lambda tree: _log_dataset(tree, provenance))
            self._uploader.then(_warm_up)
            try:
                with closing(self._progress), _disk_errors():
                    computed = evaluate(evaluation, pool, self._journal, self._notify, self._tick, say)
                return self._publish(computed.record.noting(provenance=provenance.facts), pickle.loads(computed.model))
            except BaseException as error:
                self._abandon(error)
                raise

    def _provenance(self) -> Provenance:
        provenance = collect(self._evaluation)
        with _disk_errors():
            first = self._journal.settle("provenance", provenance.facts)
        if self._resumed_run and (changed := changes(first, provenance.facts)):
            listed = "".join(f"\n  {change}" for change in changed)
            raise InputError(
                f"Cannot resume {self._resumed_run}. Undo what changed, or start a new evaluation:{listed}"
            )
        for note in provenance.notes:
            say(note)
        return provenance

    def _notify(self, event: Event) -> None:
        self._progress.note(event)
        self._uploader.put(self._layout.of(event))

    def _tick(self) -> None:
        self._uploader.check()
        self._announce()
        self._progress.show()
        budget = self._evaluation.options.time_budget
        if budget and monotonic() - self._start > budget:
            raise PausedError(f"Paused, as the time budget of {budget:g} s is spent.")

    def _announce(self) -> None:
        tree, asked = self._uploader.tree, self._evaluation.options.experiment
        if tree and not self._announced:
            self._announced = True
            name = tree.experiment.name
            instead = f" (that of the run it was started in, not {asked!r})" if asked not in (None, name) else ""
            say(f"Run {tree.run_id} in experiment {name!r}{instead}, at {redact(self._uploader.uri)}")

    def _publish(self, record: Record, model: Any) -> Result:
        evaluation, uploader, uris = self._evaluation, self._uploader, []

        def finish(tree: "Tree") -> None:
            from cvtrack.tracking.publishing import publish

            X, register_as = evaluation.data.X, evaluation.options.register_as
            uris.append(publish(tree, self._layout.top, record, model, X, register_as))

        uploader.put(self._layout.closing(record))
        uploader.then(finish)
        uploader.wait()
        self._announce()
        assert uploader.tree is not None
        url = run_url(uploader.uri, uploader.tree.experiment.experiment_id, uploader.tree.run_id)
        return Result(record, uploader.tree.run_id, url, uris[0], lambda: model)

    def _abandon(self, error: BaseException) -> None:
        stopped = isinstance(error, KeyboardInterrupt | SystemExit | PausedError)
        with suppress(CvtrackError):
            self._uploader.abandon("KILLED" if stopped else "FAILED", _ENDING_SECONDS)
        run_id = self._uploader.tree.run_id if self._uploader.tree else self._resumed_run
        if not run_id:
            self._journal.remove()
            return
        how = f"cvtrack resume {run_id}" if self._evaluation.origin else f'the same call with resume="{run_id}"'
        message = f"Finished fits are kept. Go on with: {how}"
        if isinstance(error, CvtrackError):
            error.run_id, error.args = run_id, (f"{error}\n{message}",)
        else:
            say(message)


def _log_dataset(tree: "Tree", provenance: Provenance) -> None:
    from cvtrack.tracking.inputs import log_dataset

    log_dataset(tree.client, tree.run_id, provenance.facts)


def _warm_up(tree: "Tree") -> None:
    """Import what the last steps need while the fits run."""
    from cvtrack.tracking import model, publishing  # noqa: F401

    model.warm_up()


def _outline(evaluation: Evaluation) -> str:
    models = ", ".join(model.name for model in evaluation.models)
    target, plan = evaluation.data.target, evaluation.plan
    return (
        f"Evaluating {models} on {plan.final.train.size:,} rows: {target.task} of {target.name!r}, scored by "
        f"{evaluation.metrics[0].name}, on {len(plan.folds)} outer folds from {plan.scheme}"
    )


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise CvtrackError(
            f"Cannot write the journal under {journal_folder('')}: {error}. Free some space there, or set "
            "CVTRACK_HOME to another folder."
        ) from error


@contextmanager
def _sigterm_raises() -> Iterator[None]:
    """So that runs are closed, unless the program has its own handler."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def terminate(number: int, frame: Any) -> None:
        # `mlflow run` follows Ctrl-C with SIGTERM, which must not cut short the ending that is under way.
        if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
            raise Terminated(130)

    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
