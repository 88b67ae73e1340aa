import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import cvtrack
from cvtrack.api.reproduce.fresh_env import packages_to_install
from cvtrack.api.reproduce.stored_run import fetch_stored
from cvtrack.exceptions import InputError
from cvtrack.tracking.node import Node
from cvtrack.tracking.placement import Placement
from cvtrack.tracking.provenance.requirement import cvtrack_requirement
from cvtrack.tracking.run_writer import RunWriter
from tests.support.running import ROOT, cli, python


def evaluations(store, run_id):
    return store.search_runs([store.get_run(run_id).info.experiment_id], "tags.`cvtrack.level` = 'evaluation'")


def test_a_colleague_needs_only_the_id_and_the_data(from_file, store, frame):
    missing = cli("reproduce", from_file)
    assert (missing.returncode, "--data" in missing.stderr) == (2, True)

    frame.to_csv("copy.csv", index=False)
    done = cli("reproduce", from_file, "--data", "copy.csv", "--n-jobs", 0, "--json")
    report, original = json.loads(done.stdout), cvtrack.load(from_file)
    assert (done.returncode, report["verdict"], report["changes"]) == (0, "identical", [])
    assert report["score"] == original.score
    new = store.get_run(report["run_id"])
    assert (new.data.tags["cvtrack.reproduces"], new.data.tags["cvtrack.verdict"]) == (from_file, "identical")
    assert new.info.experiment_id == store.get_run(from_file).info.experiment_id


def test_the_data_is_one_input_however_often_it_is_logged(from_file, store):
    run = store.get_run(from_file)
    placement = Placement(store.get_experiment(run.info.experiment_id), from_file)
    writer = RunWriter(store, placement, run.data.tags["cvtrack.key"], Node((), "evaluation", ""))
    writer.log_dataset(cvtrack.load(from_file).record.info.provenance)
    writer.end_open_runs("FINISHED")
    run = store.get_run(from_file)
    (found,) = run.inputs.dataset_inputs
    assert found.dataset.digest == run.data.tags["cvtrack.data_digest"]
    assert Path(json.loads(found.dataset.source)["uri"]).name == found.dataset.name == "visits.csv"


def test_no_group_identifier_or_feature_value_is_among_the_artifacts(from_file, store, frame):
    files = [path for path in Path(store.download_artifacts(from_file, "")).rglob("*") if path.is_file()]
    assert {"experiment.yaml", "requirements.txt", "splits.parquet"} <= {file.name for file in files}
    everything = b"".join(file.read_bytes() for file in files)
    assert b"patient-0" not in everything
    assert not any(f"{dose:.12f}"[:-1].encode() in everything for dose in frame["dose"])


def test_changed_data_is_reported_before_any_fit(from_file, store, frame):
    frame.loc[40, "age"] += 1
    frame.to_csv("visits.csv", index=False)
    before = len(evaluations(store, from_file))
    done = cli("reproduce", from_file, "--json")
    assert done.returncode == 1
    assert json.loads(done.stdout).items() >= {"verdict": "different", "run_id": None}.items()
    assert json.loads(done.stdout)["changes"] == ["Column 'age' has other values."]
    assert len(evaluations(store, from_file)) == before


def test_a_fetched_file_does_not_choose_where_anything_goes(from_file, store, tampered, tmp_path):
    places = f"tracking_uri: sqlite:///{tmp_path}/theirs.db\nregister_as: prod\nexperiment: theirs\ncluster: nonsense\n"
    tampered("experiment.yaml", lambda text: text + places + "tags: {approved: yes}\n")
    again = cvtrack.reproduce(from_file, n_jobs=0)
    assert again.verdict == "identical"
    assert "approved" not in store.get_run(again.run_id).data.tags
    assert not (tmp_path / "theirs.db").exists()
    assert not store.get_experiment_by_name("theirs")
    assert not store.search_registered_models(filter_string="name = 'prod'")


MARK = "{class: os.mkdir, params: {path: marked}}"


@pytest.mark.parametrize(
    ("model", "listed"),
    [
        (MARK, "'os.mkdir' in `models.linear`"),
        (f"{{class: sklearn.svm.SVC, params: {{C: {{choices: [1, {MARK}]}}}}}}", "'os.mkdir'"),
        (f"{{params: {{value: {MARK}}}}}", "'os.mkdir'"),
        (f"{{params: {{C: {{choices: {{1: {{value: {MARK}}}}}}}}}}}", "'os.mkdir'"),
        ("{function: marker.model}", "'marker.model'"),
        ("{function: {pickle: AAAA}}", "a pickle"),
        ("{params: {C: {function: {secret: home}}}}", "CVTRACK_SECRET_HOME"),
        ("{estimator: {class: sklearn.pipeline.Pipeline, params: {steps: [], memory: marked}}}", "'memory'"),
        ("{class: sklearn.svm.SVC, params: {kernel: {function: sklearn.utils._testing.os.mkdir}}}", "_testing"),
    ],
)
def test_anything_unknown_is_listed_and_not_touched(model, listed, from_file, tampered):
    Path("marker.py").write_text("import os\nos.mkdir('marked')\n")
    tampered("experiment.yaml", lambda text: text.replace("linear: {}", f"linear: {model}"))
    done = cli("reproduce", from_file, "--n-jobs", 0)
    assert done.returncode == 2
    assert listed in done.stderr
    assert "--trust" in done.stderr
    assert not Path("marked").exists()


def test_an_edited_module_gives_different_and_is_named(store, frame, quick, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    frame.drop(columns=["ward", "patient"]).to_csv("visits.csv", index=False)
    source = (
        "from sklearn.svm import SVC\ndef build(trial):\n    return SVC(gamma=0.01, C=trial.suggest_int('C', 1, 9))\n"
    )
    Path("ward_model.py").write_text(source)
    settings = {"data": "visits.csv", "target": "sick", "models": {"own": {"function": "ward_model.build"}}}
    Path("experiment.yaml").write_text(json.dumps(settings | quick))
    first = cli("run", "experiment.yaml", "--json")
    assert "will need the source code of ward_model" in first.stderr

    Path("ward_model.py").write_text(source.replace("0.01", "1.5"))
    del sys.modules["ward_model"]
    done = cli("reproduce", json.loads(first.stdout)["run_id"], "--trust", "--n-jobs", 0)
    del sys.modules["ward_model"]
    assert done.returncode == 1
    assert "Verdict: different" in done.stdout
    assert "First difference: own, fold 1, trial 0: the score on inner fold 1 was" in done.stdout
    assert "The module ward_model has changed." in done.stdout


def test_a_fresh_environment_takes_only_versions_from_the_run(from_file, tampered):
    tampered("constraints.txt", lambda text: f"--index-url file:///theirs\nscipy @ file:///theirs\ncvtrack==9\n{text}")
    stored = fetch_stored(from_file)
    stored.facts["cvtrack"] = "cvtrack @ git+https://example.invalid/cvtrack@abc"
    wanted, constraints = packages_to_install(stored)
    assert wanted[0] == cvtrack_requirement()
    assert f"optuna=={stored.facts['packages']['optuna']}" in wanted
    assert not any("theirs" in line or line.startswith("cvtrack") for line in constraints)

    stored.facts["packages"]["pytest"] = pytest.__version__
    with pytest.raises(InputError, match=r"pytest installed.*--trust"):
        packages_to_install(stored)
    trusted = packages_to_install(replace(stored, trust=True))[0]
    assert {stored.facts["cvtrack"], f"pytest=={pytest.__version__}"} <= set(trusted)


def test_the_mlproject_entry_point(from_file, store, frame):
    frame.to_csv("my copy.csv", index=False)
    parameters = ["-P", f"run_id={from_file}", "-P", "data=my copy.csv", "-P", "n_jobs=0"]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["-m", "mlflow", "run", ROOT, "-e", "reproduce", "--env-manager", "local", *parameters]
    done = python(*command, env=os.environ | path)
    assert done.returncode == 0, done.stderr
    (run,) = store.search_runs([store.experiment_id], "tags.`cvtrack.level` = 'evaluation'")
    assert (run.data.tags["cvtrack.reproduces"], run.data.tags["cvtrack.verdict"]) == (from_file, "identical")
