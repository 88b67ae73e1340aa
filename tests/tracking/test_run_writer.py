"""A write that is repeated after a failure leaves the run as its latest node describes it."""

import pytest
from mlflow import MlflowClient

from cvtrack.tracking.node import Node
from cvtrack.tracking.ownership import child_runs
from cvtrack.tracking.placement import Placement
from cvtrack.tracking.run_writer import RunWriter


def test_a_run_whose_creation_got_no_answer_receives_later_tags(tmp_path, monkeypatch):
    client = MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")
    experiment = client.get_experiment(client.create_experiment("test", str(tmp_path)))
    writer = RunWriter(client, Placement(experiment), "key", Node((), "evaluation", "top"))
    create_run = client.create_run

    def create_and_lose_the_answer(*args):
        create_run(*args)
        raise ConnectionError

    monkeypatch.setattr(client, "create_run", create_and_lose_the_answer)
    with pytest.raises(ConnectionError):
        writer.write(Node(("1",), "fold", "fold 1"))
    writer.write(Node(("1",), "fold", "fold 1", "FINISHED", tags={"added": "later"}))

    (fold,) = child_runs(client, client.get_run(writer.run_id))
    assert fold.data.tags["added"] == "later"
    assert fold.info.status == "FINISHED"
