"""One stretch of work on an evaluation: computing it, while MLflow is kept up to date."""

import pickle
import sys
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from functools import cache
from importlib import import_module
from time import monotonic
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from cvtrack.api.fold_extras import (
    FOLD_MODELS,
    FoldOutputs,
    fold_steps,
    run_on_fold,
    with_fold_numbers,
)
from cvtrack.api.result import Result
from cvtrack.api.resume import (
    Resumed,
    check_unchanged,
    find_resumed,
    how_to_resume,
    log_tracking_errors,
    resume_finished,
)
from cvtrack.api.stopping import disk_errors, signals_raise
from cvtrack.common.errors import USER_ERRORS
from cvtrack.common.host import importable
from cvtrack.common.messages import logger, verbosity
from cvtrack.common.text import join_words, redact
from cvtrack.data.splits.splitters import Folds
from cvtrack.engine.events import Callbacks, Event
from cvtrack.engine.journal import Journal, journals_folder, remove_orphaned_journals
from cvtrack.engine.workers.dask import dask_pool
from cvtrack.engine.workers.local import local_pool
from cvtrack.engine.workers.pool import Pool
from cvtrack.evaluation.nested_cv import Computed
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.run import evaluate
from cvtrack.exceptions import CvtrackError, FitError, InputError, PausedError, TrackingError
from cvtrack.report.progress import Progress
from cvtrack.report.summary import headline
from cvtrack.tracking.client import client_settings, run_url
from cvtrack.tracking.context import autolog_paused
from cvtrack.tracking.errors import explain
from cvtrack.tracking.names import check_names
from cvtrack.tracking.placement import RunContext
from cvtrack.tracking.provenance.collect import Provenance, collect_provenance
from cvtrack.tracking.provenance.gate import Gate
from cvtrack.tracking.provenance.private_content import HOLDS_SECRET
from cvtrack.tracking.run_layout import RunLayout
from cvtrack.tracking.uploader import OptionalStep, Uploader

if TYPE_CHECKING:
    from cvtrack.tracking.run_writer import RunWriter


def run_tracked(evaluation: Evaluation, resume: str | None = None) -> Result:
    """Compute an evaluation and log it. With a run id to `resume`, go on where that stopped."""
    options = evaluation.options
    check_names(options, [metric.name for metric in evaluation.metrics])
    with verbosity(options.verbose):
        resumed = find_resumed(resume, options.tracking_uri) if resume else None
        if resumed and resumed.is_finished:
            return resume_finished(resumed, evaluation)
        source = evaluation.source
        user_modules = importable(str(source.folder)) if source else nullcontext()
        with signals_raise(), client_settings(), user_modules:
            return _run_with_journal(evaluation, resumed)


def _run_with_journal(evaluation: Evaluation, resumed: Resumed | None) -> Result:
    """Run a session, and keep its journal only if there is something left to resume."""
    key = resumed.key if resumed else uuid4().hex
    gate = Gate(evaluation)
    with disk_errors():
        remove_orphaned_journals()
        journal = Journal(journals_folder() / key)
    session = _Session(evaluation, gate, journal, key, resumed)
    is_done = False
    try:
        if resumed and not journal.has_run:  # another process has finished it since we looked
            result = resume_finished(replace(resumed, is_finished=True), evaluation)
        else:
            result = session.run()
        is_done = "model" not in result.tracking_errors  # or else the journal has the only copy
    finally:
        if is_done or not (session.run_id and journal.has_run):
            journal.remove()
        journal.close()
    return result


class _Session:
    """Joins the engine, the uploader and the progress display."""

    def __init__(
        self,
        evaluation: Evaluation,
        gate: Gate,
        journal: Journal,
        key: str,
        resumed: Resumed | None,
    ) -> None:
        self._evaluation = evaluation
        self._options = evaluation.options
        self._gate = gate
        self._journal = journal
        self._resumed = resumed
        self._resumed_run = resumed.run_id if resumed else None

        self._layout = RunLayout(evaluation, gate)
        context = RunContext.current(evaluation.options, self._resumed_run)
        self._uploader = Uploader(context, key, self._layout.top, journal.mark_has_run, gate.text)
        n_searches = len(evaluation.models) * len(evaluation.plan.folds)
        self._progress = Progress(evaluation.n_trials, n_searches)

        self._optional_steps: dict[str, OptionalStep] = {}
        self._computed: Computed | None = None
        self._fold_outputs: FoldOutputs = {}
        self._start = monotonic()
        self._has_announced_run = False
        self._is_store_failing = False
        self._has_preloaded = False

    @property
    def run_id(self) -> str | None:
        writer = self._uploader.writer
        return writer.run_id if writer else self._resumed_run

    def run(self) -> Result:
        evaluation = self._evaluation
        for note in (*evaluation.notes, _outline(evaluation)):
            logger.info(note)
        logs_model = self._may_log(
            [(model.example, dict(model.space)) for model in evaluation.models]
        )
        if self._options.register_as and not logs_model:
            raise InputError(
                "`register_as` needs a logged model. Set `log_model` to true, or leave "
                "`register_as` out."
            )

        with autolog_paused(), closing(self._uploader), ExitStack() as workers:
            pool = workers.enter_context(self._pool())
            provenance = self._checked_provenance()
            try:
                self._open_run(provenance)
                with workers, closing(self._progress), disk_errors():
                    self._compute(pool)
                return self._publish(provenance, logs_model)
            except BaseException as error:
                self._abandon(error, provenance)
                raise

    def _may_log(self, model: Any) -> bool:
        """Return whether to log a model. It is stored whole, with all that its code refers to."""
        if self._options.log_model is not None:
            return self._options.log_model
        if self._gate.secrets_in(model):
            logger.warning(
                f"The final model is not logged, as {HOLDS_SECRET}. Set `log_model` to true to "
                "log it."
            )
            return False
        return True

    def _pool(self) -> AbstractContextManager[Pool]:
        options = self._options
        if options.cluster is not None:
            return dask_pool(options.cluster)
        if options.fit_timeout and not options.n_jobs:
            logger.warning(
                "`fit_timeout` has no effect with n_jobs=0, since a fit in this process cannot be "
                "stopped."
            )
        return local_pool(options.n_jobs, options.threads, self._journal.folder)

    def _checked_provenance(self) -> Provenance:
        """Return the provenance. The journal keeps the first, which a resumed run must match."""
        evaluation, journal = self._evaluation, self._journal
        provenance = collect_provenance(evaluation, self._gate)
        with disk_errors():
            journal.setdefault("origin", evaluation.source.to_json() if evaluation.source else None)
            before = journal.setdefault("provenance", provenance.facts)
            before["track"] = journal.setdefault("track", self._options.track)
        before |= {name: provenance.facts[name] for name in self._outdated_facts(provenance)}
        if self._resumed:
            now = provenance.facts | {"track": self._options.track}
            check_unchanged(self._resumed, evaluation, before, now)
        for note in provenance.notes:
            logger.info(note)
        return provenance

    def _outdated_facts(self, provenance: Provenance) -> list[str]:
        """Return which of its models and splits an upgrade of cvtrack has changed."""
        before, now = self._journal.note("provenance"), provenance.facts
        if before["packages"].get("cvtrack") == now["packages"].get("cvtrack"):
            return []
        first_source, source = self._journal.note("origin"), self._evaluation.source
        could_change = {
            "models": first_source
            and source
            and first_source["settings"].get("models") == source.settings.get("models"),
            "splits": _has_redrawn_splits(self._evaluation),
        }
        return [name for name, could in could_change.items() if could and before[name] != now[name]]

    def _open_run(self, provenance: Provenance) -> None:
        """Make the run and upload its first files, so that a bad store fails before any fit.

        Waiting also keeps fits from meeting libraries that MLflow has only half imported.
        """
        uploader, top = self._uploader, self._layout.top
        files = replace(top, files=provenance.files).cleaned(self._gate.text)
        upload_files = OptionalStep(lambda writer: writer.write(files))
        log_dataset = OptionalStep(lambda writer: writer.log_dataset(provenance.facts))
        self._optional_steps = {"experiment file": upload_files, "dataset": log_dataset}

        uploader.put([*self._layout.opening(), replace(top, tags=provenance.tags)])
        uploader.then(upload_files)
        uploader.start()
        uploader.wait_unless_down(self._announce_run)
        self._announce_run()
        if upload_files.cause:
            raise TrackingError(
                f"Cannot write to the experiment's artifact store. {upload_files.cause}"
            )

        if outdated := self._outdated_facts(provenance):
            logger.warning(
                f"An upgrade of cvtrack has changed the {join_words(outdated)} since this "
                "evaluation began, so it starts over in the same run."
            )
            uploader.then(lambda writer: writer.start_over())
            uploader.wait()
            uploader.put(self._layout.opening())
        uploader.then(log_dataset)

    def _announce_run(self) -> None:
        writer = self._uploader.writer
        if not writer or self._has_announced_run:
            return
        self._has_announced_run = True
        name, asked = writer.experiment.name, self._options.experiment
        experiment = repr(name)
        if asked not in (None, name):
            experiment += f" (that of the run it was started in, not {asked!r})"
        logger.info(
            f"Run {writer.run_id} in experiment {experiment}, at {redact(self._uploader.uri)}"
        )

    def _compute(self, pool: Pool) -> None:
        """Compute the estimate, and then the analyses. An error in those leaves the estimate."""
        evaluation, journal = self._evaluation, self._journal
        self._start = monotonic()
        computed = evaluate(evaluation, pool, journal, Callbacks(self._on_event, self._poll))
        self._computed = computed
        computed.check_final_fit()
        if self._options.analyses.model_dump(exclude_defaults=True):
            from cvtrack.evaluation.analyses.run_analyses import run_analyses

            record = run_analyses(evaluation, computed.record, pool, journal, self._poll)
            self._computed = computed = replace(computed, record=record)
        if evaluation.on_fold:
            self._fold_outputs = run_on_fold(evaluation, computed, self._poll)
            self._computed = replace(
                computed, record=with_fold_numbers(computed.record, self._fold_outputs)
            )

    def _on_event(self, event: Event) -> None:
        self._progress.note(event)
        self._uploader.put(self._layout.for_event(event))

    def _poll(self) -> None:
        self._uploader.raise_if_no_run()
        self._announce_run()
        error = self._uploader.lasting_error() if self._has_announced_run else None
        if error and not self._is_store_failing:
            logger.warning(f"{error}\nFitting goes on, and the upload will be tried again.")
        self._is_store_failing = bool(error)

        if self._options.n_jobs and not self._has_preloaded:  # never beside a fit in this process
            self._has_preloaded = True
            self._uploader.then(_preload)
        self._progress.show()
        budget = self._options.time_budget
        if budget and monotonic() - self._start > budget:
            raise PausedError(f"Paused, as the time budget of {budget:g} s is spent.")

    def _publish(self, provenance: Provenance, logs_model: bool) -> Result:
        """Upload the record, the report and the model, and return the result."""
        from cvtrack.tracking.artifacts import Publication

        evaluation, uploader = self._evaluation, self._uploader
        result = self._unpublished_result(provenance)
        model, errors = None, {}
        if logs_model:
            try:
                model = result.model if self._may_log(result.model) else None
            except USER_ERRORS as error:
                errors["model"] = explain(error)

        assert self._computed is not None
        more_steps = fold_steps(self._computed, self._fold_outputs, self._options, self._gate)
        result = replace(
            result, record=result.record.with_info(keeps_models=FOLD_MODELS in more_steps)
        )
        record = self._gate.record(result.record)
        data = evaluation.data
        X = (
            data.features(evaluation.plan.final.train.positions())
            if data.is_pairwise
            else data.given_X
        )
        publication = Publication(
            self._layout.top, record, model, X, self._options.register_as, more_steps
        )
        uploader.put(self._layout.closing(record))
        for step in publication.steps:
            uploader.then(step)
        uploader.wait()

        optional_steps = self._optional_steps | publication.optional_steps
        errors |= {part: step.cause for part, step in optional_steps.items() if step.cause}
        result = replace(
            result,
            model_uri=publication.model_uri,
            looks=publication.accesses,
            tracking_errors=errors,
        )
        log_tracking_errors(result)
        if "model" in errors or "registration" in errors:
            command = how_to_resume(evaluation, result.run_id)
            logger.error(f"To try again, or without it, change the setting in: {command}")
        return result

    def _unpublished_result(self, provenance: Provenance) -> Result:
        writer, computed = self._uploader.writer, self._computed
        assert writer is not None
        assert computed is not None
        url = run_url(self._uploader.uri, writer.experiment_id, writer.run_id)
        record = computed.record.with_info(provenance=provenance.facts)
        fold_models = computed.fold_models if self._options.keep_models else {}
        load_fold = (
            (lambda model, fold: pickle.loads(fold_models[model, fold])) if fold_models else None
        )
        return Result(
            record, writer.run_id, url, "", cache(computed.load_model), _load_fold_model=load_fold
        )

    def _abandon(self, error: BaseException, provenance: Provenance) -> None:
        """Give the open runs their true status, and tell the user how to go on."""
        was_stopped = isinstance(error, KeyboardInterrupt | SystemExit | PausedError)
        result = self._unpublished_result(provenance) if self._computed else None
        try:
            self._uploader.abandon("KILLED" if was_stopped else "FAILED")
        except CvtrackError:
            if self.run_id:
                logger.error(
                    "MLflow could not be told that the evaluation has stopped, and may show it as "
                    "RUNNING."
                )
        finally:  # a second Ctrl-C ends the wait for MLflow, and the command is still needed
            if self.run_id:
                self._explain_resuming(error, self.run_id, result)

    def _explain_resuming(self, error: BaseException, run_id: str, result: Result | None) -> None:
        """Add how to resume to an error of ours that is on its way up, or else log that."""
        go = (
            "Unless the fix changes the data or a model, go"
            if isinstance(error, FitError)
            else "Go"
        )
        advice = f"Finished fits are kept. {go} on with: {how_to_resume(self._evaluation, run_id)}"
        if result:
            advice = f"The estimate was computed: {headline(result.record)}\n{advice}"
        if isinstance(error, CvtrackError) and sys.exception() is error:
            error.run_id = run_id
            error.result = result
            error.args = (f"{error}\n{advice}",)
        else:
            logger.error(advice)


def _preload(writer: "RunWriter") -> None:
    """Import what the last steps need, while the fits run."""
    import_module("cvtrack.tracking.artifacts")
    import_module("cvtrack.tracking.model.files")


def _outline(evaluation: Evaluation) -> str:
    models = ", ".join(model.name for model in evaluation.models)
    task, plan = evaluation.data.task, evaluation.plan
    return (
        f"Evaluating {models} on {plan.rows.size:,} rows: {task.family} of "
        f"{task.target_name!r}, scored by {evaluation.metrics[0].name}, on {len(plan.folds)} outer "
        f"folds from {plan.description}"
    )


def _has_redrawn_splits(evaluation: Evaluation) -> bool:
    """Return whether 0.2.0 drew its splits otherwise: for `loo`, a window, or calendar days."""
    if evaluation.plan.final.train != evaluation.plan.rows:
        return True
    rules = [rule for rule in (evaluation.outer, evaluation.inner) if isinstance(rule, Folds)]
    return evaluation.data.utc_offset is not None or any(rule.folds == "loo" for rule in rules)
