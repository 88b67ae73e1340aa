import json
import os
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cvtrack
from benchmarks.drill import sleeper
from benchmarks.drill.job import write_experiment
from cvtrack.common.packages import versions_of
from cvtrack.config import preprocessing
from cvtrack.engine.journal import Journal, journals_folder, remove_orphaned_journals
from cvtrack.engine.messages import Outcome
from cvtrack.exceptions import InputError, PausedError
from cvtrack.tracking import uploader
from cvtrack.tracking.artifacts import Publication
from cvtrack.tracking.provenance import facts
from tests.support.models import Moody, labelled
from tests.support.running import EXAMPLES, cli


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(Path(__file__).with_name("journal-1"), tmp_path / "journal")


def test_a_journal_of_the_first_format_is_read(sample):
    with closing(Journal(sample)) as journal:
        trial, refit = journal.get("trial"), journal.get("refit")
        assert journal.note("track") == "folds"
    assert trial == Outcome([[0.75], "ValueError: no score"], seconds=0.5, warnings=["UserWarning: a grumble"])
    assert (refit.threshold, refit.model, refit.responses["prediction"].tolist()) == (0.25, b"model", [0, 1, 1])


def test_a_journal_of_a_newer_format_is_refused(sample):
    with closing(sqlite3.connect(sample / "fits.sqlite", isolation_level=None)) as db:
        db.execute("UPDATE notes SET value = '99' WHERE name = 'format'")
    with pytest.raises(InputError, match="A newer cvtrack"):
        Journal(sample)


@pytest.mark.parametrize("size", [0, 40, 400])
def test_a_fit_whose_file_was_cut_short_is_done_again(sample, size):
    os.truncate(sample / "refit.npz", size)
    with closing(Journal(sample)) as journal:
        assert journal.get("refit") is None


def test_scores_come_back_to_the_last_bit(tmp_path):
    @given(st.lists(st.floats()))
    def check(scores):
        journal.put("key", Outcome([scores]))
        np.testing.assert_array_equal(journal.get("key").scores, [scores])

    with closing(Journal(tmp_path)) as journal:
        check()


def test_one_holder_at_a_time(tmp_path):
    with closing(Journal(tmp_path)), pytest.raises(InputError, match="running in another process"):
        Journal(tmp_path)
    Journal(tmp_path).close()


def test_only_journals_that_nothing_can_lead_to_are_swept(tmp_path, monkeypatch):
    monkeypatch.setenv("CVTRACK_HOME", str(tmp_path))
    stray, placed, held, starting = (Journal(journals_folder() / (letter * 32)) for letter in "abcd")
    placed.mark_has_run()
    for journal in (stray, placed, starting):
        journal.close()
    for journal in (stray, placed, held):
        os.utime(journal.folder, (0, 0))
    remove_orphaned_journals()
    held.close()
    assert {path.name[0] for path in journals_folder().iterdir()} == set("bcd")


def test_resuming_refuses_what_has_changed_and_leaves_the_run_as_it_was(store):
    X, y = labelled()
    arguments = {"model": Moody("hang"), "X": X, "y": y, "outer": 2, "n_jobs": 1, "time_budget": 0.01}
    with pytest.raises(PausedError) as pause:
        cvtrack.run(**arguments)
    for change in ({"X": X + 1e-9}, {"y": 1 - y}, {"seed": 1}, {"model": Moody()}, {"track": "outer"}):
        with pytest.raises(InputError, match="Cannot resume"):
            cvtrack.run(**arguments | change, resume=pause.value.run_id)
    assert store.get_run(pause.value.run_id).info.status == "KILLED"
    with pytest.raises(PausedError):
        cvtrack.run(**arguments, resume=pause.value.run_id)


def test_an_upgrade_of_cvtrack_alone_does_not_stop_a_resume(store, monkeypatch):
    X, y = labelled()
    arguments = {"model": Moody("hang"), "X": X, "y": y, "outer": 2, "n_jobs": 1}
    with pytest.raises(PausedError) as pause:
        cvtrack.run(**arguments, time_budget=0.01)

    def resume_after_upgrading(package):
        monkeypatch.setattr(facts, "versions_of", lambda names: versions_of(names) | {package: "99"})
        cvtrack.run(**arguments, time_budget=0.01, resume=pause.value.run_id)

    with pytest.raises(InputError, match=r"The package numpy was .*, and is 99"):
        resume_after_upgrading("numpy")
    with pytest.raises(PausedError):
        resume_after_upgrading("cvtrack")


def test_resuming_from_another_folder_refuses_an_edited_module(store, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (project := tmp_path / "my project").mkdir()
    module = Path(shutil.copy(sleeper.__file__, project / "edited_sleeper.py"))
    file = write_experiment(project, n_jobs=0, tracking_uri=store.tracking_uri)
    file.write_text(file.read_text().replace("benchmarks.drill.sleeper", "edited_sleeper"))
    paused = cli("run", file, "--time-budget", 0.01)
    _, *command = shlex.split(paused.stderr.rpartition("Go on with: ")[2])

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    module.write_text(module.read_text().replace("mixed.mean()", "0.0"))
    del sys.modules["edited_sleeper"]
    refused = cli(*command)
    assert refused.returncode == 2
    assert "The module edited_sleeper has changed" in refused.stderr


def test_an_evaluation_whose_built_in_models_have_changed_since_starts_over(store, monkeypatch):
    command = "run", EXAMPLES / "penguins.yaml", "--models", "linear,knn", "--trials", 2, "--n-jobs", 0, "--json"
    with monkeypatch.context() as earlier:
        earlier.setattr(preprocessing, "MIN_LEVEL_ROWS", 60)
        earlier.setattr(facts, "versions_of", lambda names: versions_of(names) | {"cvtrack": "0.0"})
        earlier.setattr(Publication, "_finish", lambda *_: 1 / 0)
        earlier.setattr(uploader, "BRIEF_SECONDS", 0.1)
        stopped = json.loads(cli(*command).stdout)
    resumed = json.loads(cli("resume", stopped["run_id"], "--n-jobs", 0, "--json").stdout)
    runs = store.search_runs([store.experiment_id])
    fresh = json.loads(cli(*command).stdout)

    assert resumed["summary"] == fresh["summary"] != stopped["summary"]
    assert len(store.search_runs([store.experiment_id])) == 2 * len(runs)
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert store.get_run(stopped["run_id"]).data.metrics == store.get_run(fresh["run_id"]).data.metrics
    assert len(store.search_logged_models([store.experiment_id])) == 2
