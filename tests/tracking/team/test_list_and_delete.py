import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.entities import Metric

import cvtrack
from cvtrack.engine.journal import journals_folder
from cvtrack.exceptions import PausedError
from cvtrack.report.leaderboard import Leaderboard, ListedRun, Ranking
from tests.support.models import Moody, labelled
from tests.support.running import cli

SMALL = {"outer": 2, "inner": 2, "n_jobs": 0, "scoring": "accuracy"}


def groups(*arguments):
    done = cli("list", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["groups"]


def stand_in(store, name, score, metric="log_loss"):
    tags = {"level": "evaluation", "format": "1", "comparable": "c", "metric": metric, "direction": "minimize"}
    run = store.create_run(
        store.experiment_id, tags={f"cvtrack.{key}": value for key, value in tags.items()}, run_name=name
    )
    store.log_batch(run.info.run_id, [Metric(f"nested_{metric}", score, 0, 0)])
    return run.info.run_id


def active(store):
    return {run.info.run_id: run.data.tags["cvtrack.evaluation"] for run in store.search_runs([store.experiment_id])}


def paused(**arguments):
    with pytest.raises(PausedError) as pause:
        cvtrack.run(Moody("hang"), *labelled(), **SMALL | {"n_jobs": 1}, time_budget=0.01, **arguments)
    return pause.value.run_id


def test_evaluations_are_ranked_only_against_their_like_and_deleted_whole(store):
    good = cvtrack.run(Moody(), *labelled(), **SMALL, space={"shift": [0, 0.1]}, trials=2, track="trials")
    X, y = labelled()
    poor = cvtrack.run(Moody(), X[:, 1:], y, **SMALL)
    sealed = cvtrack.run(Moody(), *labelled(), **SMALL, holdout=0.2, register_as=f"m{store.experiment_id}")
    stopped = paused()

    same, other = (group["evaluations"] for group in groups())
    assert [(item["run_id"], item["score"]) for item in same] == [
        (good.run_id, good.score),
        (poor.run_id, poor.score),
        (stopped, None),
    ]
    assert same[0]["interval"] == list(good.interval)
    assert [(item["run_id"], item["looks"]) for item in other] == [(sealed.run_id, 0)]
    assert sealed.looks == []
    [line] = [line for line in cli("list").stdout.splitlines() if stopped in line]
    assert line.split()[1:3] == ["unfinished", "KILLED"]

    before = active(store)
    child = next(run_id for run_id, top in before.items() if top == good.run_id != run_id)
    for run_id, remedy in ((child, f"cvtrack delete {good.run_id}"), (sealed.run_id, "Delete that version first")):
        refused = cli("delete", run_id)
        assert refused.returncode == 2
        assert remedy in refused.stderr
    assert active(store) == before

    journal = journals_folder() / store.get_run(stopped).data.tags["cvtrack.key"]
    assert journal.exists()
    store.delete_run(good.run_id)  # as the UI does, leaving the children
    for run_id in (good.run_id, stopped):
        assert cli("delete", run_id).returncode == 0
    assert active(store) == {run_id: top for run_id, top in before.items() if top in (poor.run_id, sealed.run_id)}
    models = store.search_logged_models([store.experiment_id])
    assert {model.source_run_id for model in models} == {poor.run_id, sealed.run_id}
    assert not journal.exists()
    assert not any(key.endswith(good.run_id) for key in store.get_experiment(store.experiment_id).tags)
    assert cvtrack.load(poor.run_id).score == poor.score
    assert "deleted already" in cli("delete", stopped).stdout
    assert "is deleted" in cli("resume", stopped).stderr


def test_the_best_of_more_than_a_page_comes_first(store, monkeypatch):
    monkeypatch.setattr("cvtrack.tracking.client._PAGE_SIZE", 10)
    best = stand_in(store, "the oldest", 0.1)
    for _ in range(20):
        tags = {"cvtrack.level": "evaluation", "cvtrack.comparable": "c", "cvtrack.metric": "log_loss"}
        store.create_run(store.experiment_id, tags=tags | {"cvtrack.direction": "minimize"})
    [group] = groups()
    assert len(group["evaluations"]) == 21
    assert group["evaluations"][0]["run_id"] == best


def test_a_loss_ranks_upwards_and_names_cannot_steer_the_terminal(store):
    ids = [stand_in(store, "\x1b[2J\nforged row", 0.7), stand_in(store, "b", 0.2), stand_in(store, "c", 0.1, "mae")]
    assert sorted([item["run_id"] for item in group["evaluations"]] for group in groups()) == sorted(
        [[ids[1], ids[0]], [ids[2]]]
    )
    text = cli("list").stdout
    assert "\x1b" not in text
    assert "\nforged" not in text
    assert "lower is better" in text


def test_an_experiment_is_chosen_by_name(store, monkeypatch):
    run_id, name = stand_in(store, "a", 0.5), store.get_experiment(store.experiment_id).name
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", store.create_experiment(f"not {name}"))
    assert "no evaluations" in cli("list").stdout
    assert groups("--experiment", name)[0]["evaluations"][0]["run_id"] == run_id
    misspelt = cli("list", "--experiment", name[1:])
    assert misspelt.returncode == 2
    assert f"Did you mean {name!r}" in misspelt.stderr


def test_a_tag_cannot_point_the_deletion_at_another_folder(store, tmp_path):
    (tmp_path / "fits.sqlite").touch()
    run_id = stand_in(store, "a", 0.5)
    store.set_tag(run_id, "cvtrack.key", str(tmp_path))
    assert cli("delete", run_id).returncode == 0
    assert (tmp_path / "fits.sqlite").exists()


@given(st.lists(st.none() | st.floats(-9, 9)), st.sampled_from(["minimize", "maximize"]))
def test_the_order_is_best_first_and_unfinished_last(scores, direction):
    group = Ranking("c", "m", direction)
    entries = [
        ListedRun("", "", "", "", "", "", "", score is not None, score, (None, None), (), None) for score in scores
    ]
    ranked = [item.score for item in Leaderboard.of((group, entry) for entry in entries).rankings.get(group, [])]
    finished = sorted((score for score in scores if score is not None), reverse=direction == "maximize")
    assert ranked == finished + [None] * scores.count(None)
