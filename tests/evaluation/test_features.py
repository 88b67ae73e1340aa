"""What the models learnt, by the user's own column names."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE, SelectKBest, f_regression
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

from cvtrack.config.builtin_models import builtin_model
from cvtrack.data.dataset import make_dataset
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from tests.support.running import untracked

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(150, 5)), columns=["age", "age_gap", "dose", "x0", "x1"])
QUANTITY = 2 * X["age"] - X["dose"] + RANDOM.normal(size=150) / 2
Y = np.where(QUANTITY > 1, "ill", "well")


def features(model, X=X, y=Y, **arguments):
    return untracked(model, X, y, outer=3, **arguments).features.set_index("feature")


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: GridSearchCV(model, {}, cv=2)])
def test_selection_and_coefficients_are_those_of_the_folds_models(wrap):
    model = make_pipeline(StandardScaler(), SelectKBest(k=3), LogisticRegression())
    result = untracked(wrap(model), X, Y, outer=3)
    by_fit = []
    for rows in [*(split.train for split in result.splits), np.arange(150)]:
        fitted = clone(model).fit(X.iloc[rows], Y[rows])
        by_fit.append(-fitted[1].inverse_transform(fitted[2].coef_)[0])  # towards "ill", the positive class
    *folds, final = by_fit
    expected = [np.mean(np.array(folds) != 0, axis=0), np.mean(folds, axis=0), np.std(folds, axis=0, ddof=1), final]
    np.testing.assert_allclose(result.features.set_index("feature").loc[X.columns, "selected":"final"].T, expected)
    assert result.features["feature"][:2].tolist() == ["age", "dose"]


@pytest.mark.parametrize("model", [Lasso(0.3), RFE(Ridge(), n_features_to_select=2)])
def test_a_model_that_selects_for_itself(model):
    assert features(model, y=QUANTITY)["selected"].to_dict() == dict.fromkeys(X, 0) | {"age": 1, "dose": 1}


def test_the_levels_of_a_category_add_up_under_its_column():
    table = X.assign(ward=RANDOM.choice(["north wing", "east"], 150))
    encode = make_column_transformer((OneHotEncoder(), ["ward"]), ("drop", ["x1"]), remainder="passthrough")
    forest = features(make_pipeline(encode, RandomForestClassifier(5)), table)
    assert (set(forest.index), forest["selected"]["x1"]) == (set(table), 0)
    assert forest["mean"].sum() == pytest.approx(1)
    linear = features(make_pipeline(encode, LogisticRegression()), table)
    assert linear["measure"][["ward", "age"]].tolist() == ["coefficient norm", "coefficient"]


def test_features_that_are_made_of_several_columns_get_rows_of_their_own():
    mixed = features(make_pipeline(SelectKBest(f_regression, k=2), PCA(1), Ridge()), y=QUANTITY)
    assert mixed["selected"][["pca0", "age", "x0"]].tolist() == [1, 1, 0]
    assert mixed["mean"][["pca0", "age"]].isna().tolist() == [False, True]
    products = features(
        make_pipeline(SelectKBest(f_regression, k=2), PolynomialFeatures(include_bias=False), Ridge()), y=QUANTITY
    )
    assert set(products.index[products["mean"].abs() > 0]) == {"age", "dose", "age^2", "age dose", "dose^2"}


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(FunctionTransformer(np.fliplr), LogisticRegression()),
        CalibratedClassifierCV(make_pipeline(SelectKBest(k=1), SVC()), cv=2),
    ],
)
def test_what_cannot_be_followed_is_unknown_and_not_guessed(model):
    assert features(model)[["selected", "mean"]].isna().all(axis=None)


def test_a_column_that_a_function_has_used_up_is_not_called_unused():
    ratio = FunctionTransformer(lambda table: table.assign(ratio=table["age"] / table["dose"]).drop(columns="dose"))
    selected = features(make_pipeline(ratio, LogisticRegression()))["selected"]
    assert (selected["ratio"], selected["age"], np.isnan(selected["dose"])) == (1, 1, True)


def test_twenty_thousand_genes():
    genes = RANDOM.normal(size=(60, 20_000))
    genes[:, 12_345] += 5 * (np.arange(60) % 2)
    table = features(make_pipeline(SelectKBest(k=10), LogisticRegression()), genes, np.arange(60) % 2)
    assert (len(table), table.index[0], table["selected"].sum()) == (20_000, "x12345", pytest.approx(10))


@pytest.mark.parametrize("name", ["linear", "forest"])
def test_the_built_in_models_name_their_features(name):
    table = X.assign(
        ward=RANDOM.choice(["north", "east"], 150),
        sex=RANDOM.choice(["f", "m"], 150),
        dose=X["dose"].mask(X["x0"] > 1),
        day=pd.date_range("2024-01-01", periods=150),
    )
    model = builtin_model(name, make_dataset(table, Y, "classification"))[0]
    result = untracked(model.set_params(**{"model__n_estimators": 5} if name == "forest" else {}), table, Y, outer=2)
    names = result.model[:-1].get_feature_names_out()
    assert len(names) == result.model[:-1].transform(table).shape[1]
    assert {"numbers__age", "numbers__missingindicator_dose"} <= set(names)
    assert ("categories__ward_east" if name == "linear" else "categories__ward") in names
    assert set(result.features["feature"]) == set(table)
    assert result.features["mean"].notna().all()


SPACE = {"alpha": [0.001, 0.01, 0.03, 0.1, 0.2, 0.5, 3]}


@pytest.mark.parametrize("prune", [True, False])
def test_one_se_takes_the_simplest_trial_near_the_best(prune):
    result = untracked(
        Lasso(), X, QUANTITY, space=SPACE, sampler="grid", select={"one_se": {"alpha": "high"}}, prune=prune
    )
    for split, params in zip(result.splits, result.folds["params"], strict=True):
        search = GridSearchCV(Lasso(), SPACE, scoring="neg_root_mean_squared_error", cv=split.inner).fit(X, QUANTITY)
        scores = np.array([search.cv_results_[f"split{fold}_test_score"] for fold in range(4)])
        is_near = scores.mean(axis=0) >= search.best_score_ - scores[:, search.best_index_].std(ddof=1) / 2
        assert params["alpha"] == np.array(SPACE["alpha"])[is_near].max() > search.best_params_["alpha"]
    assert result.model.alpha == result.best_params["alpha"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"select": "one_se"}, "there is only one"),
        ({"select": {"one_se": {"alpah": "high"}}}, "is not tuned. Did you mean 'alpha'"),
        ({"select": {"one_se": {"alpha": "large"}}}, "the simpler end"),
        ({"select": {"one_se": {"selection": "low"}}}, "not numbers"),
        ({"select": {"one_se": {"alpha": "high"}}, "inner": 0.2}, "needs a standard error"),
    ],
)
def test_a_rule_that_could_do_nothing_is_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        prepare(Lasso(), X, QUANTITY, space=SPACE | {"selection": ["cyclic"]}, **arguments)
