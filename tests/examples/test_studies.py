"""The three worked studies, against the same procedures in plain scikit-learn."""

import runpy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate
from sksurv.metrics import concordance_index_censored

import cvtrack
from tests.support.running import EXAMPLES


@pytest.fixture
def study(store, monkeypatch):
    """Runs an example without pruning, which scikit-learn lacks, and gives its variables and arguments."""

    def run(name):
        called, real_run = {}, cvtrack.run

        def spy(model, X, y, **arguments):
            called.update(arguments, model=model, X=X, y=y)
            return real_run(model, X, y, **arguments, n_jobs=0, prune=False, track="outer", log_model=False)

        monkeypatch.setattr(cvtrack, "run", spy)
        path = EXAMPLES / f"{name}.py"
        assert len(path.read_text().splitlines()) < 40
        return runpy.run_path(str(path))["result"], called

    return run


def nested_by_hand(result, given, scoring, method):
    """Each fold's tuned model, and all their predictions in the order of `result.predictions`."""
    X, y, models, outputs = given["X"], given["y"], [], []
    for split in result.splits:
        search = GridSearchCV(given["model"], given["space"], scoring=scoring, cv=split.inner, refit=False).fit(X, y)
        models.append(
            clone(given["model"]).set_params(**search.best_params_).fit(X.iloc[split.train], y.iloc[split.train])
        )
        outputs.append(getattr(models[-1], method)(X.iloc[split.test]))
    return models, np.concatenate(outputs)


def test_the_backtest(study):
    result, given = study("backtest")
    rows = result.predictions["row"]
    y, dates = given["y"].iloc[rows].to_numpy(), given["time"]
    _, predicted = nested_by_hand(result, given, "neg_root_mean_squared_error", "predict")
    assert result.summary["estimate"].tolist() == pytest.approx(
        [metrics.root_mean_squared_error(y, each) for each in (predicted, given["baseline"].iloc[rows])]
    )
    last = result.splits[-1]
    assert (dates.iloc[last.test].nunique(), dates.iloc[last.test].max()) == (14, dates.max())
    assert dates.iloc[last.train].nunique() == 168

    is_recent = dates > dates.max() - pd.Timedelta(days=168)
    final = clone(given["model"]).set_params(**result.best_params).fit(given["X"][is_recent], given["y"][is_recent])
    assert result.model.predict(given["X"]) == pytest.approx(final.predict(given["X"]))

    is_first_day = np.arange(len(y)) % 42 < 3
    first = result.horizon.iloc[0]
    assert (first["distance"], first["n"]) == (1, 30)
    assert first["score"] == pytest.approx(metrics.root_mean_squared_error(y[is_first_day], predicted[is_first_day]))
    assert {"horizon", "segments/airport", "features"} <= set(result.plots)


def test_the_clinical_model(study):
    result, given = study("clinical_risk")
    rows = result.predictions["row"]
    y, sex = given["y"].iloc[rows].to_numpy(), given["X"]["sex"].iloc[rows].to_numpy()
    log_loss = partial(metrics.log_loss, labels=[0, 1])
    scorer = metrics.make_scorer(log_loss, greater_is_better=False, response_method="predict_proba")
    risk = nested_by_hand(result, given, scorer, "predict_proba")[1][:, 1]
    assert result.score == pytest.approx(log_loss(y, risk))
    assert result.by(given["X"]["sex"]).set_index(["segment", "metric"]).loc[("female", "log_loss"), "estimate"] == (
        pytest.approx(log_loss(y[sex == "female"], risk[sex == "female"]))
    )
    at_quarter = result.at_threshold(0.25).set_index("metric")["estimate"]
    assert at_quarter["sensitivity"] == pytest.approx(metrics.recall_score(y, risk >= 0.25))
    assert result.folds["group"].tolist() == list(map(str, sorted(given["groups"].unique())))
    assert {"roc", "calibration", "decision_curve", "segments/sex"} <= set(result.plots)


def test_the_gene_study(study):
    result, given = study("gene_survival")
    X, y, scores, n_kept = given["X"], given["y"], [], np.zeros(76)
    for split in result.splits:
        sizes = given["space"]["screen__k"]
        models = [clone(given["model"]).set_params(screen__k=k) for k in sizes]
        inner = np.array([cross_validate(model, X, y, cv=split.inner)["test_score"] for model in models])
        best = inner[inner.mean(axis=1).argmax()]
        model = models[np.argmax(inner.mean(axis=1) >= best.mean() - best.std(ddof=1) / 2)]
        model.fit(X.iloc[split.train], y[split.train])
        tested = y[split.test]
        scores.append(
            concordance_index_censored(tested["e.tdm"], tested["t.tdm"], model.predict(X.iloc[split.test]))[0]
        )
        n_kept += model["screen"].get_support()
    assert result.score == pytest.approx(np.mean(scores))
    assert result.features.set_index("feature")["selected"][X.columns].tolist() == pytest.approx(n_kept / 5)
    assert result.folds["largest_coefficient"].notna().all()
