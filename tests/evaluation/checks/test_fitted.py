import pytest
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Lasso, Ridge
from sklearn.neighbors import KNeighborsRegressor

from cvtrack.evaluation.checks.run_checks import check_results
from tests.support.running import untracked


def after(model, X, y, **arguments):
    arguments = {"trials": 12, "outer": 3, "inner": 2} | arguments
    findings = check_results(untracked(model, X, y, **arguments).record)
    return {finding.code: finding.message for finding in findings}


def test_no_better_than_the_baseline(plain):
    X, y = plain
    assert after(Ridge(), X, y) == {}
    assert "is not shown to be better" in after(Ridge(), X[["e", "f"]], y)["no_better_than_baseline"]
    assert "is worse than" in after(DummyRegressor(strategy="constant", constant=9), X, y)["no_better_than_baseline"]


@pytest.mark.parametrize("alpha", [FloatDistribution(300, 1e5, log=True), [1e4, 300.0, 1e3]])
def test_a_range_that_stops_short_at_its_lower_end(plain, alpha):
    message = after(Ridge(), *plain, space={"alpha": alpha})["edge_of_range"]
    assert "alpha of 'Ridge' is at or near the lower end of its range (300)" in message


def test_a_range_that_stops_short_at_its_upper_end_in_a_function(plain):
    def neighbours(trial):
        return KNeighborsRegressor(trial.suggest_int("k", 1, 4))

    assert "k of 'neighbours' is at or near the upper end" in after(neighbours, *plain, sampler="grid")["edge_of_range"]


def test_an_edge_that_gains_nothing_or_cannot_move_is_no_finding(plain):
    X, y = plain
    assert after(Ridge(), X, y, space={"alpha": FloatDistribution(1e-6, 1e-2, log=True)}) == {}
    assert after(Ridge(), X, y, space={"alpha": FloatDistribution(0, 1e3)}) == {}
    assert after(Lasso(), X, y, space={"alpha": FloatDistribution(1e-4, 10, log=True)}) == {}
    exact = X[["a"]], X["a"] ** 3
    assert after(KNeighborsRegressor(), *exact, space={"n_neighbors": IntDistribution(1, 30)}) == {}


def test_two_trials_say_nothing_of_a_range(plain):
    space = {"alpha": FloatDistribution(300, 1e5, log=True)}
    assert not any("edge_of_range" in after(Ridge(), *plain, space=space, trials=2, seed=seed) for seed in range(6))


def test_many_failed_trials_are_counted_by_model(plain):
    models = {"sound": (Ridge(), {"alpha": [1.0, 2.0]}), "broken": (Ridge(), {"alpha": [-1.0, 1.0]})}
    findings = after(models, *plain, sampler="grid")
    assert list(findings) == ["failed_trials"]
    assert findings["failed_trials"].startswith("4 of 8 trials of 'broken'")
