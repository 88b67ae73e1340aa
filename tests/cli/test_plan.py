import json

from tests.support.running import EXAMPLES, cli

PENGUINS, LIVER = EXAMPLES / "data" / "penguins.csv", EXAMPLES / "data" / "liver_visits.csv"


def planned(*arguments):
    done = cli("plan", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_columns_splits_findings_and_counts_are_shown():
    done = cli("plan", LIVER, "--target", "died", "--drop", "trt", "--models", "linear", "--trials", 10)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {"chol feature number 821 375", "trt dropped - - -", "1 1556 389 4 145"} <= set(lines)
    assert "[identifier_column] 'patient'" in done.stdout
    assert "60 trials, at most 251 fits" in done.stdout


def test_nothing_is_fitted_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CVTRACK_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("sklearn.pipeline.Pipeline.fit", lambda *arguments: 1 / 0)
    plan = planned(EXAMPLES / "penguins.yaml", "--tracking-uri", "sqlite:///store.db", "--experiment", "new")
    assert plan["models"][1]["space"]["model__gamma (if model__kernel is rbf)"] == "0.001 to 1, log"
    assert list(tmp_path.iterdir()) == []


def test_the_plan_is_what_then_runs(store):
    arguments = PENGUINS, "--target", "species", "--models", "linear", "--trials", 2, "--outer", 2, "--inner", 2
    plan, result = planned(*arguments), json.loads(cli("run", *arguments, "--n-jobs", 0, "--json").stdout)
    assert [item["n_test"] for item in plan["splits"]] == [item["n_test"] for item in result["folds"]]
    assert plan["n_runs"] == len(store.search_runs([store.experiment_id]))


def test_groups_times_and_sealed_rows_are_shown():
    assert sum(item["test_groups"] for item in planned(EXAMPLES / "grouped.yaml")["splits"]) == 312
    first = planned(EXAMPLES / "time_ordered.yaml")["splits"][0]
    assert (first["train_to"], first["test_from"]) == ("2013-02-26", "2013-03-06")
    plan = planned(PENGUINS, "--target", "species", "--holdout", 0.25)
    assert (plan["n_rows"], plan["n_sealed"]) == (258, 86)


def test_many_folds_are_cut_short_and_names_cannot_steer_the_terminal(tmp_path):
    (table := tmp_path / "t.csv").write_text("a\x1b[2Jb,y\n" + "".join(f"{n % 7},{n}.5\n" for n in range(30)))
    text = cli("plan", table, "--target", "y", "--outer", "loo").stdout
    assert "and 10 more folds" in text
    assert "\x1b" not in text


def test_bad_input_is_refused_as_by_run():
    done = cli("plan", PENGUINS, "--target", "specis", "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean 'species'?" in done.stderr
