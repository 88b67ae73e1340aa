"""One stretch of work on an evaluation: computing it while MLflow is kept up to date, and ending truthfully."""

import sys
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from cvtrack.api.result import Result
from cvtrack.api.resume import (
    Resumed,
    check_unchanged,
    how_to_resume,
    report_tracking_errors,
    resume_finished,
)
from cvtrack.api.stopping import disk_errors, signals_raise
from cvtrack.common.host import importable
from cvtrack.common.messages import redact, say
from cvtrack.engine.events import Event
from cvtrack.engine.home import journal_folder
from cvtrack.engine.journal import Journal, sweep
from cvtrack.engine.workers.dask import dask_pool
from cvtrack.engine.workers.local import Pool, local_pool
from cvtrack.evaluation.nested_cv import Computed
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.run import evaluate
from cvtrack.exceptions import (
    USER_ERRORS,
    CvtrackError,
    FitError,
    InputError,
    PausedError,
    TrackingError,
)
from cvtrack.report.progress import Progress
from cvtrack.report.terminal import headline
from cvtrack.tracking.autolog import autolog_paused
from cvtrack.tracking.client import client_settings, explain, run_url
from cvtrack.tracking.names import check_metric_name, check_registered_name, check_tag
from cvtrack.tracking.placement import Surroundings
from cvtrack.tracking.provenance.collect import Provenance, collect
from cvtrack.tracking.provenance.gate import Gate
from cvtrack.tracking.provenance.private_content import SECRET
from cvtrack.tracking.run_layout import Layout
from cvtrack.tracking.uploader import Attempt, Uploader

if TYPE_CHECKING:
    from cvtrack.tracking.run_writer import Tree


def run_tracked(evaluation: Evaluation, resumed: Resumed | None = None) -> Result:
    _check_names(evaluation)
    if resumed and resumed.finished:
        return resume_finished(resumed, evaluation)
    key = resumed.key if resumed else uuid4().hex
    user_modules = importable(evaluation.origin.folder) if evaluation.origin else nullcontext()
    with signals_raise(), client_settings(), user_modules:
        gate = Gate(evaluation)
        with disk_errors():
            sweep(journal_folder(""))
            journal = Journal(journal_folder(key))
        session, done = _Session(evaluation, gate, journal, key, resumed), False
        try:
            if resumed and not journal.placed:  # another process has finished it since we looked
                result = resume_finished(replace(resumed, finished=True), evaluation)
            else:
                result = session.run()
            done = "model" not in result.tracking_errors  # otherwise the journal has the only copy
        finally:
            if done or not (session.run_id and journal.placed):
                journal.remove()
            journal.close()
    return result


def _check_names(evaluation: Evaluation) -> None:
    options = evaluation.options
    for key, value in options.tags.items():
        check_tag(key, value)
    for metric in evaluation.metrics:
        check_metric_name(metric.name)
    if options.register_as is not None:
        check_registered_name(options.register_as)
        if options.log_model is False:
            raise InputError(
                "`register_as` needs a logged model, and `log_model` is false. Leave one of them "
                "out."
            )


class _Session:
    def __init__(
        self,
        evaluation: Evaluation,
        gate: Gate,
        journal: Journal,
        key: str,
        resumed: Resumed | None,
    ) -> None:
        self._evaluation, self._gate, self._journal, self._resumed = (
            evaluation,
            gate,
            journal,
            resumed,
        )
        self._resumed_run = resumed.run_id if resumed else None
        self._layout = Layout(evaluation, gate)
        self._progress = Progress(
            evaluation.n_trials, len(evaluation.models) * len(evaluation.plan.folds)
        )
        surroundings = Surroundings.here(evaluation.options, self._resumed_run)
        self._uploader = Uploader(
            surroundings, key, self._layout.top, journal.mark_placed, gate.text
        )
        self._attempts: dict[str, Attempt] = {}
        self._computed: Computed | None = None
        self._start = monotonic()
        self._announced = self._troubled = self._warmed_up = False

    @property
    def run_id(self) -> str | None:
        return self._uploader.tree.run_id if self._uploader.tree else self._resumed_run

    def run(self) -> Result:
        evaluation = self._evaluation
        for note in evaluation.origin.notes if evaluation.origin else ():
            say(note)
        say(_outline(evaluation))
        models = [(model.example, dict(model.space)) for model in evaluation.models]
        logs_model = self._may_log(models)
        if evaluation.options.register_as and not logs_model:
            raise InputError(
                "`register_as` needs a logged model. Set `log_model` to true, or leave "
                "`register_as` out."
            )
        with autolog_paused(), closing(self._uploader), ExitStack() as workers:
            pool = workers.enter_context(self._pool())
            provenance = self._provenance()
            try:
                self._open_run(provenance)
                self._start = monotonic()
                with workers, closing(self._progress), disk_errors():
                    self._keep(
                        evaluate(
                            evaluation,
                            pool,
                            self._journal,
                            self._notify,
                            self._tick,
                            say,
                            self._keep,
                        )
                    )
                return self._publish(provenance, logs_model)
            except BaseException as error:
                self._abandon(error, provenance)
                raise

    def _open_run(self, provenance: Provenance) -> None:
        """Make the run and upload its first files, so that a store which cannot take them fails before any fit.

        Waiting also keeps fits from meeting the libraries that MLflow imports while they are half
        imported.
        """
        uploader, top = self._uploader, self._layout.top
        files = Attempt(
            lambda tree: tree.write(replace(top, files=provenance.files).cleaned(self._gate.text))
        )
        self._attempts["experiment file"] = files
        self._attempts["dataset"] = Attempt(lambda tree: _log_dataset(tree, provenance))
        uploader.put([*self._layout.opening(), replace(top, tags=provenance.tags)])
        uploader.then(files)
        uploader.start()
        uploader.wait_unless_down(self._announce)
        self._announce()
        if files.cause:
            raise TrackingError(f"Cannot write to the experiment's artifact store. {files.cause}")
        if self._is_outdated(provenance):
            say(
                "The built-in models have changed since this evaluation began, so it starts over "
                "in the same run."
            )
            uploader.then(lambda tree: tree.start_over())
            uploader.wait()
            uploader.put(self._layout.opening())
        uploader.then(self._attempts["dataset"])

    def _keep(self, computed: Computed) -> None:
        self._computed = computed

    def _pool(self) -> AbstractContextManager[Pool]:
        options = self._evaluation.options
        if options.cluster is not None:
            return dask_pool(options.cluster, say)
        if options.fit_timeout and not options.n_jobs:
            say(
                "`fit_timeout` has no effect with n_jobs=0, since a fit in this process cannot be "
                "stopped."
            )
        return local_pool(options.n_jobs, options.threads, self._journal.folder)

    def _provenance(self) -> Provenance:
        evaluation, track = self._evaluation, self._evaluation.options.track
        provenance = collect(evaluation, self._gate)
        with disk_errors():
            self._journal.settle("origin", evaluation.origin and vars(evaluation.origin))
            before = self._journal.settle("provenance", provenance.facts)
            before |= {"track": self._journal.settle("track", track)}
        if self._is_outdated(provenance):
            before["models"] = provenance.facts["models"]
        if self._resumed:
            check_unchanged(self._resumed, evaluation, before, provenance.facts | {"track": track})
        for note in provenance.notes:
            say(note)
        return provenance

    def _is_outdated(self, provenance: Provenance) -> bool:
        """Return whether the settings that began this evaluation give other models now, as cvtrack was upgraded."""
        before, now, origin = (
            self._journal.note("provenance"),
            provenance.facts,
            self._journal.note("origin"),
        )
        if not origin or not self._evaluation.origin or before["models"] == now["models"]:
            return False
        same_settings = origin["settings"].get("models") == self._evaluation.origin.settings.get(
            "models"
        )
        return same_settings and before["packages"].get("cvtrack") != now["packages"].get("cvtrack")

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
        if (
            not self._warmed_up and self._evaluation.options.n_jobs
        ):  # never beside a fit in this process
            self._warmed_up = True
            self._uploader.then(_warm_up)
        self._progress.show()
        budget = self._evaluation.options.time_budget
        if budget and monotonic() - self._start > budget:
            raise PausedError(f"Paused, as the time budget of {budget:g} s is spent.")

    def _announce(self) -> None:
        tree, asked = self._uploader.tree, self._evaluation.options.experiment
        if tree and not self._announced:
            self._announced = True
            name = tree.experiment.name
            instead = (
                f" (that of the run it was started in, not {asked!r})"
                if asked not in (None, name)
                else ""
            )
            say(
                f"Run {tree.run_id} in experiment {name!r}{instead}, at "
                f"{redact(self._uploader.uri)}"
            )

    def _publish(self, provenance: Provenance, logs_model: bool) -> Result:
        from cvtrack.tracking.artifacts import Publication

        evaluation, uploader, result = self._evaluation, self._uploader, self._result(provenance)
        model, errors = None, {}
        if logs_model:
            try:
                model = result.model if self._may_log(result.model) else None
            except USER_ERRORS as error:
                errors["model"] = explain(error)
        record = self._gate.record(result.record)
        publication = Publication(
            self._layout.top, record, model, evaluation.data.X, evaluation.options.register_as
        )
        uploader.put(self._layout.closing(record))
        for step in publication.steps:
            uploader.then(step)
        uploader.wait()

        attempts = self._attempts | publication.optional
        errors |= {part: attempt.cause for part, attempt in attempts.items() if attempt.cause}
        result = replace(
            result, model_uri=publication.model_uri, looks=publication.looks, tracking_errors=errors
        )
        report_tracking_errors(result)
        if not errors.keys().isdisjoint({"model", "registration"}):
            say(
                "To try again, or without it, change the setting in: "
                f"{how_to_resume(evaluation, result.run_id)}"
            )
        return result

    def _result(self, provenance: Provenance) -> Result:
        """Return the result as it is before the upload ends."""
        tree, computed = self._uploader.tree, self._computed
        assert tree is not None
        assert computed is not None
        url = run_url(self._uploader.uri, tree.experiment.experiment_id, tree.run_id)
        record = computed.record.noting(provenance=provenance.facts)
        return Result(record, tree.run_id, url, "", cache(computed.load_model))

    def _may_log(self, model: Any) -> bool:
        """A model is stored whole, with its params and whatever its own code refers to."""
        if self._evaluation.options.log_model is not None:
            return self._evaluation.options.log_model
        if self._gate.secrets_in(model):
            say(f"The final model is not logged, as {SECRET}. Set `log_model` to true to log it.")
            return False
        return True

    def _abandon(self, error: BaseException, provenance: Provenance) -> None:
        stopped = isinstance(error, KeyboardInterrupt | SystemExit | PausedError)
        result = self._result(provenance) if self._computed else None
        lines = [f"The estimate was computed: {headline(result.record)}"] if result else []
        try:
            self._uploader.abandon("KILLED" if stopped else "FAILED")
        except CvtrackError:
            if self.run_id:
                say(
                    "MLflow could not be told that the evaluation has stopped, and may show it as "
                    "RUNNING."
                )
        finally:  # a second Ctrl-C ends the wait for MLflow, and the command is still needed
            if run_id := self.run_id:
                how = (
                    "Unless the fix changes the data or a model, go"
                    if isinstance(error, FitError)
                    else "Go"
                )
                lines.append(
                    f"Finished fits are kept. {how} on with: "
                    f"{how_to_resume(self._evaluation, run_id)}"
                )
                if isinstance(error, CvtrackError) and sys.exception() is error:
                    error.run_id, error.result, error.args = (
                        run_id,
                        result,
                        ("\n".join([str(error), *lines]),),
                    )
                else:
                    say("\n".join(lines))


def _log_dataset(tree: "Tree", provenance: Provenance) -> None:
    from cvtrack.tracking.inputs import log_dataset

    log_dataset(tree.client, tree.run_id, provenance.facts)


def _warm_up(tree: "Tree") -> None:
    """Import what the last steps need while the fits run."""
    from cvtrack.tracking import artifacts as publishing  # noqa: F401
    from cvtrack.tracking.model import logged_model as model

    model.warm_up()


def _outline(evaluation: Evaluation) -> str:
    models = ", ".join(model.name for model in evaluation.models)
    target, plan = evaluation.data.target, evaluation.plan
    return (
        f"Evaluating {models} on {plan.final.train.size:,} rows: {target.task} of {target.name!r}, "
        f"scored by {evaluation.metrics[0].name}, on {len(plan.folds)} outer folds from "
        f"{plan.scheme}"
    )
