"""One stretch of work on an evaluation: computing it while MLflow is kept up to date, and ending truthfully."""

import pickle
import sys
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from time import monotonic
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from cvtrack.engine.cluster import dask_pool
from cvtrack.engine.events import Event
from cvtrack.engine.journal import Journal, sweep
from cvtrack.engine.workers import Pool, local_pool
from cvtrack.errors import CvtrackError, FitError, InputError, PausedError
from cvtrack.evaluating import evaluate
from cvtrack.evaluation import Evaluation
from cvtrack.home import journal_folder
from cvtrack.host import importable
from cvtrack.provenance import Provenance, changes, collect
from cvtrack.provenance.leaks import secret_within
from cvtrack.record import Record
from cvtrack.report.progress import Progress
from cvtrack.result import Result
from cvtrack.session.resuming import Unfinished, how_to_resume
from cvtrack.session.stopping import disk_errors, signals_raise
from cvtrack.text.messages import redact, say
from cvtrack.tracking.autolog import autolog_paused
from cvtrack.tracking.fetching import fetch
from cvtrack.tracking.layout import Layout
from cvtrack.tracking.looks import looks_at, sealed_tags
from cvtrack.tracking.placement import Surroundings
from cvtrack.tracking.store import client_settings, run_url
from cvtrack.tracking.uploader import Uploader

if TYPE_CHECKING:
    from cvtrack.tracking.tree import Tree


def run_tracked(evaluation: Evaluation, unfinished: Unfinished | None = None) -> Result:
    key = unfinished.key if unfinished else uuid4().hex
    user_modules = importable(evaluation.origin.folder) if evaluation.origin else nullcontext()
    with signals_raise(), client_settings(), user_modules:
        with disk_errors():
            sweep(journal_folder(""))
            journal = Journal(journal_folder(key))
        session, done = _Session(evaluation, journal, key, unfinished), False
        try:
            if unfinished and not journal.placed:  # another process has finished it since we looked
                result = fetch(unfinished.run_id, evaluation.options.tracking_uri)
            else:
                result = session.run()
            done = True
        finally:
            if done or not (session.run_id and journal.placed):
                journal.remove()
            journal.close()
    return result


class _Session:
    def __init__(self, evaluation: Evaluation, journal: Journal, key: str, unfinished: Unfinished | None) -> None:
        self._evaluation, self._journal = evaluation, journal
        self._resumed_run = unfinished.run_id if unfinished else None
        self._layout = Layout(evaluation)
        self._progress = Progress(evaluation.n_trials, len(evaluation.models) * len(evaluation.plan.folds))
        surroundings = Surroundings.here(evaluation.options, self._resumed_run)
        self._uploader = Uploader(surroundings, key, self._layout.top, journal.mark_placed)
        self._start = monotonic()
        self._announced = self._troubled = False

    @property
    def run_id(self) -> str | None:
        return self._uploader.tree.run_id if self._uploader.tree else self._resumed_run

    def run(self) -> Result:
        evaluation, uploader = self._evaluation, self._uploader
        for note in evaluation.origin.notes if evaluation.origin else ():
            say(note)
        say(_outline(evaluation))
        with autolog_paused(), closing(uploader), ExitStack() as workers:
            pool = workers.enter_context(self._pool())
            provenance = self._provenance()
            uploader.put(self._layout.opening())
            uploader.put([replace(self._layout.top, tags=provenance.tags, files=provenance.files)])
            uploader.then(lambda tree: _log_dataset(tree, provenance))
            uploader.then(_warm_up)
            try:
                uploader.start()
                with workers, closing(self._progress), disk_errors():
                    computed = evaluate(evaluation, pool, self._journal, self._notify, self._tick, say)
                return self._publish(computed.record.noting(provenance=provenance.facts), pickle.loads(computed.model))
            except BaseException as error:
                self._abandon(error)
                raise

    def _pool(self) -> AbstractContextManager[Pool]:
        options = self._evaluation.options
        if options.cluster is not None:
            return dask_pool(options.cluster, say)
        if options.fit_timeout and not options.n_jobs:
            say("`fit_timeout` has no effect with n_jobs=0, since a fit in this process cannot be stopped.")
        return local_pool(options.n_jobs, options.threads, self._journal.folder)

    def _provenance(self) -> Provenance:
        evaluation, track = self._evaluation, self._evaluation.options.track
        provenance = collect(evaluation)
        with disk_errors():
            self._journal.settle("origin", evaluation.origin and vars(evaluation.origin))
            first = self._journal.settle("provenance", provenance.facts)
            first_track = self._journal.settle("track", track)
        # Whether another cvtrack's fits still hold is for the journal's format to say.
        changed = changes(first, provenance.facts, but=["cvtrack"]) if self._resumed_run else []
        changed += [f"The option track was {first_track}, and is {track}."] * (first_track != track)
        if changed:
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
        trouble = self._uploader.trouble() if self._announced else None
        if trouble and not self._troubled:
            say(f"{trouble}\nFitting goes on, and the upload will be tried again.")
        self._troubled = bool(trouble)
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
        evaluation, uploader, results = self._evaluation, self._uploader, []
        logged = model if _may_log(evaluation) else None

        def finish(tree: "Tree") -> None:
            from cvtrack.tracking.publishing import publish

            experiment_id, looks = tree.experiment.experiment_id, None
            if sealed_tags(evaluation):  # looks from earlier evaluations count too
                looks = looks_at(tree.client.get_experiment(experiment_id), tree.client.get_run(tree.run_id))
            uri = publish(tree, self._layout.top, record, logged, evaluation.data.X, evaluation.options.register_as)
            url = run_url(uploader.uri, experiment_id, tree.run_id)
            results.append(Result(record, tree.run_id, url, uri, lambda: model, looks))

        uploader.put(self._layout.closing(record))
        uploader.then(finish)
        uploader.wait(self._announce)
        self._announce()
        return results[0]

    def _abandon(self, error: BaseException) -> None:
        stopped = isinstance(error, KeyboardInterrupt | SystemExit | PausedError)
        try:
            self._uploader.abandon("KILLED" if stopped else "FAILED")
        except CvtrackError:
            if self.run_id:
                say("MLflow could not be told that the evaluation has stopped, and may show it as RUNNING.")
        finally:  # a second Ctrl-C ends the wait for MLflow, and the command is still needed
            if run_id := self.run_id:
                how = "Unless the fix changes the data or a model, go" if isinstance(error, FitError) else "Go"
                message = f"Finished fits are kept. {how} on with: {how_to_resume(self._evaluation, run_id)}"
                if isinstance(error, CvtrackError) and sys.exception() is error:
                    error.run_id, error.args = run_id, (f"{error}\n{message}",)
                else:
                    say(message)


def _may_log(evaluation: Evaluation) -> bool:
    """A model is stored whole, with its params and whatever its own code refers to."""
    if evaluation.options.log_model is not None:
        return evaluation.options.log_model
    for model in evaluation.models:
        if reason := secret_within([model.example, dict(model.space)]):
            say(f"The final model is not logged, as {reason} ({model.name}). Set `log_model` to true to log it.")
            return False
    return True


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
