import getpass
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, make_scorer, recall_score, roc_auc_score, zero_one_loss

import cvtrack
from cvtrack.data.dataset import make_dataset
from cvtrack.exceptions import CvtrackError, InputError
from cvtrack.metrics.intervals import Estimate
from cvtrack.tracking.holdout_log import holdout_accesses, log_access, marks_of
from cvtrack.tracking.tags import HOLDOUT
from tests.support.models import labelled, logistic
from tests.support.running import cli

X, CODES = labelled(200)
Y = np.where(CODES, "well", "ill")
ROLES = {"groups": np.arange(200) // 4, "sample_weight": 1 + np.arange(200) % 3}
QUICK = {"outer": 2, "n_jobs": 0, "track": "outer"}


def count(store, run_id):
    return len(holdout_accesses(store.get_experiment(store.experiment_id), store.get_run(run_id)))


def test_looks_are_scored_as_by_hand_and_counted_across_evaluations_and_deletions(store):
    scoring = ["roc_auc", "log_loss", "recall", make_scorer(zero_one_loss, greater_is_better=False)]
    first = cvtrack.run(logistic(), X, Y, holdout=0.25, scoring=scoring, positive="ill", **ROLES, **QUICK)
    with pytest.raises(CvtrackError, match="other values"):
        cvtrack.holdout(first.run_id, X[::-1], Y, **ROLES, trust=True)
    with pytest.raises(InputError, match="Leave the second table out"):
        cvtrack.holdout(first.run_id, X, Y, **ROLES, table="other.csv", trust=True)
    assert count(store, first.run_id) == 0

    np.random.seed(1)
    look = cvtrack.holdout(first.run_id, X, Y, **ROLES, trust=True)
    assert np.random.rand() == np.random.RandomState(1).rand()
    rows = first.record.plan.holdout.positions()
    y, weight = Y[rows], {"sample_weight": ROLES["sample_weight"][rows]}
    proba, predicted = first.model.predict_proba(X[rows]), first.model.predict(X[rows])
    by_hand = [
        roc_auc_score(y, proba[:, 1], **weight),
        log_loss(y, proba, **weight),
        recall_score(y, predicted, pos_label="ill", **weight),
        zero_one_loss(y, predicted, **weight),
    ]
    assert look.summary["estimate"].tolist() == pytest.approx(by_hand)
    assert look.summary["method"][0] == "jackknife over groups"
    assert look.summary["nested"][0] == first.score
    assert 0 < look.interval[0] < look.score < look.interval[1] < 1
    logged = store.get_run(first.run_id).data.metrics
    assert [logged[f"holdout_roc_auc{end}"] for end in ("", "_low", "_high")] == [look.score, *look.interval]
    assert [(item.user, item.run_id, item.score) for item in look.looks] == [
        (getpass.getuser(), first.run_id, look.score)
    ]

    second = cvtrack.run(logistic(), X[:, :2], Y, holdout=0.3, seed=1, **ROLES, **QUICK)
    assert cli("delete", first.run_id).returncode == 0
    assert json.loads(cli("show", second.run_id, "--json").stdout)["looks"] == 1
    look = cvtrack.holdout(second.run_id, X[:, :2], Y, **ROLES)
    assert [item.run_id for item in look.looks] == [first.run_id, second.run_id]
    assert "looked at 2 times, for 2 models" in str(look)


def test_a_second_table_is_read_only_by_a_look(store, tmp_path):
    table, folder = pd.DataFrame(X.round(3), columns=list("abcd")).assign(state=Y), tmp_path / "mine"
    folder.mkdir()
    table[:150].to_csv(folder / "train.csv", index=False)
    (folder / "run.yaml").write_text(
        "{data: train.csv, holdout: test.csv, target: state, outer: 2, trials: 1, track: outer, models: linear}"
    )
    missing = cli("run", folder / "run.yaml", "--n-jobs", 0)
    assert missing.returncode == 2
    assert "test.csv" in missing.stderr

    (folder / "test.csv").write_bytes(b"\0 no table")
    run_id = json.loads(cli("run", folder / "run.yaml", "--n-jobs", 0, "--json").stdout)["run_id"]
    table[140:].to_csv(folder / "test.csv", index=False)
    overlapping = cli("holdout", run_id)
    assert (overlapping.returncode, overlapping.stdout) == (2, "")
    assert "10 of the second table's 60 rows" in overlapping.stderr

    table[150:].to_csv(folder / "test.csv", index=False)
    shown = json.loads(cli("holdout", run_id, "--json").stdout)
    proba = cvtrack.load(run_id).model.predict_proba(table[150:].drop(columns="state"))
    assert shown["score"] == pytest.approx(roc_auc_score(Y[150:], proba[:, 1]))
    assert (shown["n_rows"], shown["looks"]) == (50, 1)

    moved = shutil.move(folder, tmp_path / "theirs")
    assert "looked at 2 times" in cli("holdout", run_id, "--data", moved / "train.csv").stdout
    (moved / "test.csv").unlink()
    assert "--table" in cli("holdout", run_id, "--data", moved / "train.csv").stderr


def test_an_evaluation_without_sealed_rows_says_so(store):
    done = cli("holdout", cvtrack.run(logistic(), X, Y, **QUICK).run_id)
    assert done.returncode == 2
    assert "sealed no rows" in done.stderr


def sealing(store, mark):
    return store.create_run(store.experiment_id, tags={HOLDOUT: mark})


def test_looks_at_the_same_moment_are_all_counted(store):
    run, other = sealing(store, "these"), sealing(store, "those")
    with ThreadPoolExecutor(6) as colleagues:
        seen = list(
            colleagues.map(lambda at: log_access(store, run, [], {"r2": Estimate(at, np.nan, np.nan, "")}), range(6))
        )
    assert sorted(look.score for look in max(seen, key=len)) == list(range(6))
    assert (count(store, run.info.run_id), count(store, other.info.run_id)) == (6, 0)


def test_renaming_a_second_table_resets_nothing(store):
    for name in ("test.csv", "renamed.csv"):
        looks = log_access(store, sealing(store, name), ["its labels"], {"r2": Estimate(0.5, 0.4, 0.6, "")})
    assert len(looks) == 2
    assert count(store, sealing(store, "test.csv").info.run_id) == 2


def test_a_table_is_known_again_under_another_task_or_row_order():
    def marks(y, task="classification", order=slice(None)):
        return set(marks_of(make_dataset(X[order], y[order], task, groups=ROLES["groups"][order])))

    assert marks(Y) == marks(CODES * 2.5, "regression")
    assert marks(Y) & marks(Y, order=slice(None, None, -1))
    assert not marks(Y) & marks(Y[::-1])
