"""Finding the journal of an unfinished evaluation."""

import re
import shlex
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cvtrack.engine.journal import Journal, has_journal
from cvtrack.errors import InputError
from cvtrack.home import journal_folder
from cvtrack.session.stopping import disk_errors
from cvtrack.stored_names import FORMAT, KEY
from cvtrack.text.messages import redact
from cvtrack.tracking.fetching import evaluation_run
from cvtrack.tracking.launcher import launcher_run
from cvtrack.tracking.store import connected, resolve_uri

if TYPE_CHECKING:
    from cvtrack.evaluation import Evaluation


@dataclass(frozen=True)
class Unfinished:
    run_id: str
    key: str
    origin: dict[str, Any] | None
    """The fields of its `Origin`, if it was started from a file or the command line."""


def how_to_resume(evaluation: "Evaluation", run_id: str) -> str:
    if not evaluation.origin:
        return f'the same call with resume="{run_id}"'
    words, options = ["cvtrack", "resume", run_id], evaluation.options
    if options.tracking_uri or launcher_run():  # the user's own shell does not know it
        words += ["--tracking-uri", redact(resolve_uri(None if launcher_run() else options.tracking_uri))]
    if isinstance(options.cluster, str):
        words += ["--cluster", redact(options.cluster)]
    return shlex.join(words)


def journal_of(key: str) -> Path | None:
    """The key comes from a tag, which anyone may have set to a path."""
    return journal_folder(key) if re.fullmatch("[0-9a-f]{32}", key) and has_journal(journal_folder(key)) else None


def find_unfinished(run_id: str, tracking_uri: str | None) -> Unfinished | None:
    """None if the evaluation is complete."""
    with connected(tracking_uri) as client:
        run = evaluation_run(client, run_id)
    run_id, key = run.info.run_id, run.data.tags.get(KEY, "")
    if run.info.lifecycle_stage != "active":
        raise InputError(f"The evaluation {run_id} is deleted. Start a new one.")
    if folder := journal_of(key):
        with disk_errors(), closing(Journal(folder)) as journal:
            if FORMAT not in run.data.tags or run.info.status != "FINISHED":
                return Unfinished(run_id, key, journal.note("origin"))
            journal.remove()  # that was all that was left to do
    if FORMAT in run.data.tags:
        return None
    raise InputError(
        f"There is no journal for {run_id} under {journal_folder('')}. Resume it as the user and on the machine that "
        "started it, or start a new evaluation."
    )
