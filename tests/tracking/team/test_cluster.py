import importlib
import pickle
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle
import pandas as pd
import psutil
import pytest
from distributed import Client
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import Pipeline

import cvtrack
from benchmarks.drill.job import until, write_experiment
from cvtrack.api.result import Result
from cvtrack.common.packages import versions_of
from cvtrack.engine.events import Callbacks
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers import dask as engine
from cvtrack.engine.workers import dask_process as remote
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import CvtrackError, InputError
from tests.support.models import Moody, labelled
from tests.support.running import cli, untracked
from tests.support.servers import DaskCluster, free_port, kill_tree

OWN_MODULE = '''
import os, time
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from own_helper import blend

class Centred(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean_

class Jittery(ClassifierMixin, BaseEstimator):
    """Draws from the global random state, across a pause in which another fit could disturb it."""

    def __init__(self, mix=0.5, log=os.devnull):
        self.mix, self.log = mix, log

    def fit(self, X, y):
        with open(self.log, "a") as file:
            print(os.getpid(), file=file)
        time.sleep(0.01)
        self.classes_, self.jitter_ = np.unique(y), np.random.normal(scale=0.2)
        return self

    def decision_function(self, X):
        return blend(X, self.mix + self.jitter_)

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)
'''
ARGUMENTS = {"space": {"model__mix": [0.1, 0.3, 0.5, 0.7, 0.9]}, "outer": 3, "inner": 3, "trials": 5}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "cluster_models.py").write_text(OWN_MODULE)
    (folder / "own_helper.py").write_text("def blend(X, mix):\n    return X[:, 0] * (1 - mix) + X[:, 1] * mix\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("cluster_models")
    del sys.modules["cluster_models"], sys.modules["own_helper"]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with closing(DaskCluster(tmp_path_factory.mktemp("dask"))) as cluster:
        cluster.add_worker(nanny=True)
        with Client(cluster.address, timeout=300, set_as_default=False) as cluster.client:
            yield cluster


@pytest.fixture(scope="module")
def local(own):
    return untracked(pipeline(own), *labelled(240), **ARGUMENTS)


def pipeline(own, **params):
    return Pipeline([("centre", own.Centred()), ("model", own.Jittery(**params))])


def on_cluster(cluster, model, X, y, notify=lambda event: None, **arguments):
    with TemporaryDirectory() as folder, closing(Journal(Path(folder))) as journal, engine.dask_pool(cluster) as pool:
        computed = compute(prepare(model, X, y, **arguments), pool, journal, Callbacks(notify))
    return Result(computed.record, "", "", "", lambda: pickle.loads(computed.model))


def assert_same(one, other):
    for name in ("summary", "trials", "predictions"):
        left, right = (getattr(item, name).drop(columns="seconds", errors="ignore") for item in (one, other))
        pd.testing.assert_frame_equal(left, right, check_exact=True)


def test_workers_without_the_users_files_give_the_local_numbers(dask, own, local, store):
    fit = own.Jittery.fit
    result = cvtrack.run(pipeline(own), *labelled(240), **ARGUMENTS, cluster=dask.address, track="outer")

    assert_same(result, local)
    assert type(result.model["model"]) is own.Jittery
    assert own.Jittery.fit is fit
    assert result.model["model"].jitter_ == local.model["model"].jitter_
    assert not cloudpickle.list_registry_pickle_by_value()
    until(lambda: not any(dask.client.has_what().values()))


def test_the_command_line_pauses_and_resumes_on_a_cluster(dask, store, tmp_path):
    file = write_experiment(tmp_path, seconds=0.05, outer=2, inner=2, trials=3, track="outer")
    paused = cli("run", file, "--cluster", dask.address, "--time-budget", 0.01)
    _, *command = paused.stderr.rpartition("Go on with: ")[2].split()
    assert command[-2:] == ["--cluster", dask.address]
    assert cli(*command).returncode == 0
    assert store.get_run(command[1]).info.status == "FINISHED"


def test_nothing_listens_beyond_loopback(dask):
    dask.client.wait_for_workers(1, timeout=300)
    tops = [psutil.Process(item.pid) for item in dask.processes if item.poll() is None]
    sockets = [item for top in tops for each in [top, *top.children(recursive=True)] for item in each.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_the_data_goes_once_to_each_worker_and_one_that_is_lost_for_good_loses_nothing(dask, own, local, tmp_path):
    doomed, log = dask.add_worker(), tmp_path / "fits.log"
    dask.client.wait_for_workers(2, timeout=300)
    dask.client.run(exec, "import cvtrack.engine.fit.run_fit")  # or one could do all the work while the other imports
    log.touch()

    def kill_it_at_work(event):
        if log.read_text().split().count(str(doomed.pid)) >= 3:
            kill_tree(doomed)

    with pytest.MonkeyPatch.context() as patch:
        sent, submit, scatter = [], dask.client.submit, dask.client.scatter
        patch.setattr(dask.client, "scatter", lambda data, **more: sent.append("data") or scatter(data, **more))
        patch.setattr(
            dask.client, "submit", lambda *given, **more: sent.append(given[0].__name__) or submit(*given, **more)
        )
        result = on_cluster(dask.client, pipeline(own, log=str(log)), *labelled(240), kill_it_at_work, **ARGUMENTS)

    assert doomed.poll() is not None
    assert (sent.count("data"), sent.count("load")) == (1, 2)
    assert_same(result, local)


def test_a_fit_past_its_limit_fails_its_trial_alone_and_the_nanny_replaces_its_worker(dask):
    dask.client.wait_for_workers(1, timeout=300)
    before = dask.client.nthreads()
    # Of all the inner fits of the hanging candidate, only one has this many rows.
    X, y = labelled(61)
    outer = [(list(range(40)), list(range(40, 50))), (list(range(10, 50)), list(range(50, 61)))]
    inner = ShuffleSplit(1, test_size=10, random_state=0)
    arguments = {"space": {"mood": ["hang", "calm"]}, "sampler": "grid", "outer": outer, "inner": inner}
    result = on_cluster(dask.client, Moody(rows=51), X, y, **arguments, fit_timeout=4, scoring="accuracy")

    failed = result.record.trials[result.record.trials["state"] == "FAIL"]
    assert [item["mood"] for item in failed["params"]] == ["hang"]
    assert "fit_timeout" in failed["error"].iloc[0]
    assert dask.client.nthreads().keys() != before.keys()


def test_a_worker_with_other_versions_is_refused(dask, monkeypatch):
    monkeypatch.setattr(remote, "versions_of", lambda names: versions_of(names) | {"numpy": "1.0"})
    with pytest.raises(InputError, match=r"could give other numbers: it has numpy .*, not 1\.0"):
        on_cluster(dask.client, Moody(), *labelled())


def test_a_worker_without_cvtrack_is_named_and_lives(dask):
    dask.client.wait_for_workers(1, timeout=300)
    workers = dask.client.nthreads()
    dask.client.run(exec, "import sys; sys.modules['cvtrack.engine.workers.dask_process'] = None")
    try:
        with pytest.raises(InputError, match="needs cvtrack"):
            on_cluster(dask.client, Moody(), *labelled())
    finally:
        dask.client.run(exec, "import sys; del sys.modules['cvtrack.engine.workers.dask_process']")
    assert dask.client.nthreads() == workers


def test_an_empty_cluster_and_a_lost_scheduler_end_the_wait(tmp_path, monkeypatch):
    with closing(DaskCluster(tmp_path)) as empty:
        with Client(empty.address, timeout=300, set_as_default=False), monkeypatch.context() as patch:
            patch.setattr(engine, "MAX_EMPTY_SECONDS", 0.5)
            with pytest.raises(CvtrackError, match="had no workers"):
                on_cluster(empty.address, Moody(), *labelled())
        monkeypatch.setattr(engine, "CONNECT_SECONDS", 3)
        with pytest.raises(CvtrackError, match="Lost the Dask scheduler"):
            on_cluster(empty.address, Moody(), *labelled(), lambda event: kill_tree(empty.scheduler))


def test_a_scheduler_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setattr(engine, "CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="Cannot reach the Dask scheduler"):
        on_cluster(f"tcp://127.0.0.1:{free_port()}", Moody(), *labelled())
