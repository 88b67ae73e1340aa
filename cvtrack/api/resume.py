"""Finding the evaluation that is to be resumed, and checking that it is still the same."""

import shlex
from contextlib import closing
from dataclasses import dataclass, replace

from cvtrack.api.load import load
from cvtrack.api.result import Result
from cvtrack.api.stopping import disk_errors
from cvtrack.common.messages import logger
from cvtrack.common.text import redact
from cvtrack.config.options import Options
from cvtrack.config.yaml.source import Source
from cvtrack.engine.journal import Journal, find_journal, journals_folder
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import connected, resolve_uri
from cvtrack.tracking.context import launcher_run
from cvtrack.tracking.errors import explain
from cvtrack.tracking.fetching import find_top_run
from cvtrack.tracking.ownership import is_active
from cvtrack.tracking.provenance.changes import Facts, describe_changes
from cvtrack.tracking.provenance.collect import collect_provenance
from cvtrack.tracking.provenance.gate import Gate
from cvtrack.tracking.run_layout import users_tags
from cvtrack.tracking.tags import FORMAT, KEY, MODEL_URI, REPRODUCES, TRACK


@dataclass(frozen=True)
class Resumed:
    """The evaluation that `resume` names."""

    run_id: str
    key: str
    is_finished: bool
    reproduces: str | None
    """The run id of its original, if it is a reproduction."""
    source: Source | None = None
    """Its settings, if it is unfinished and was started from a file or the command line."""


def how_to_resume(evaluation: Evaluation, run_id: str) -> str:
    """Return the command or the call that goes on with an evaluation."""
    if not evaluation.source:
        return f'the same call with resume="{run_id}"'
    options = evaluation.options
    words = ["cvtrack", "resume", run_id]
    if options.tracking_uri or launcher_run():  # the user's own shell does not know the store
        uri = resolve_uri(None if launcher_run() else options.tracking_uri)
        words += ["--tracking-uri", redact(uri)]
    if isinstance(options.cluster, str):
        words += ["--cluster", redact(options.cluster)]
    return shlex.join(words)


def find_resumed(run_id: str, tracking_uri: str | None) -> Resumed:
    """Look an evaluation up. One whose model could not be logged counts as unfinished."""
    with connected(tracking_uri) as client:
        top = find_top_run(client, run_id)
    run_id, tags = top.info.run_id, top.data.tags
    if not is_active(top):
        raise InputError(f"The evaluation {run_id} is deleted. Start a new one.")

    resumed = Resumed(run_id, tags.get(KEY, ""), is_finished=True, reproduces=tags.get(REPRODUCES))
    if folder := find_journal(resumed.key):
        with disk_errors(), closing(Journal(folder)) as journal:
            if FORMAT not in tags or top.info.status != "FINISHED" or not tags.get(MODEL_URI):
                stored = journal.note("origin")
                source = Source.from_json(stored) if stored else None
                return replace(resumed, is_finished=False, source=source)
            journal.remove()  # that was all that was left to do
    if FORMAT in tags:
        return resumed
    raise InputError(
        f"There is no journal for {run_id} under {journals_folder()}. Resume it as the user and "
        "on the machine that started it, or start a new evaluation."
    )


def check_unchanged(resumed: Resumed, evaluation: Evaluation, before: Facts, now: Facts) -> None:
    """Raise `InputError` unless this is the evaluation that is being resumed, finished or not.

    `before` and `now` are the facts of their provenance, with the option `track` added.
    """
    original = evaluation.options.tags.get(REPRODUCES)
    if original and resumed.reproduces != original:
        raise InputError(
            f"The run {resumed.run_id} is not a reproduction of {original}. Leave `resume` out."
        )
    # Whether another cvtrack's fits still hold is for the journal's format to say.
    changes = describe_changes(before, now, ignored_packages=["cvtrack"])
    if resumed.is_finished and before.get("segments", {}) != now["segments"]:
        changes.append("The segments differ. `Result.by` scores others, and needs no new run.")
    for option in ("track", "analyses") if resumed.is_finished else ("track",):
        if before[option] != now[option]:
            changes.append(f"The option {option} was {before[option]}, and is {now[option]}.")
    if changes:
        listed = "".join(f"\n  {change}" for change in changes)
        raise InputError(
            f"Cannot resume {resumed.run_id}. Undo what changed, or start a new evaluation:{listed}"
        )


def resume_finished(resumed: Resumed, evaluation: Evaluation) -> Result:
    """Return the result of a finished evaluation, if it is the one that is given."""
    options, gate = evaluation.options, Gate(evaluation)
    result = load(resumed.run_id, tracking_uri=options.tracking_uri)
    with connected(options.tracking_uri) as client:
        track = client.get_run(resumed.run_id).data.tags.get(TRACK)

    now: Facts = collect_provenance(evaluation, gate).facts | {"track": options.track}
    # Provenance from 0.2.0 has no analyses, and the record has only their names.
    analyses = {name: now["analyses"].get(name) for name in result.analyses}
    before = {"analyses": analyses, "track": track} | result.record.info.provenance
    check_unchanged(resumed, evaluation, before, now)
    return amend(result, options, gate.json(users_tags(options)))


def amend(result: Result, options: Options, tags: dict[str, str]) -> Result:
    """Apply to a finished evaluation what can still change: its tags and its registration."""
    if (options.log_model or options.register_as) and not result.model_uri:
        raise InputError(
            f"The evaluation {result.run_id} is finished, and has no logged model. Start a new one."
        )
    if options.keep_models and not result.record.info.keeps_models:
        raise InputError(
            f"The evaluation {result.run_id} is finished, and kept no fold's model. Start a new "
            "one."
        )
    if options.log_model is False and result.model_uri:
        raise InputError(
            f"The evaluation {result.run_id} is finished, and its model is logged. Leave "
            "`log_model` out."
        )
    with connected(options.tracking_uri) as client:
        from cvtrack.tracking.model.logged_model import register_model

        for key, value in tags.items():
            client.set_tag(result.run_id, key, value, synchronous=True)
        if options.register_as:
            try:
                register_model(client, options.register_as, result.run_id, result.model_uri)
            except Exception as error:
                result = replace(result, tracking_errors={"registration": explain(error)})
    log_tracking_errors(result)
    return result


def log_tracking_errors(result: Result) -> None:
    for part, cause in result.tracking_errors.items():
        logger.error(f"The {part} could not be logged, and the estimate is unaffected. {cause}")
