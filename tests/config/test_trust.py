import sys

import pytest
from sklearn.utils import all_estimators

from cvtrack.config.yaml.trust import is_known, is_known_in_model, unsafe_arguments


@pytest.mark.parametrize(
    "name",
    [
        "sklearn.svm.SVC",
        "sklearn.model_selection.GroupKFold",
        "sklearn.model_selection.RepeatedStratifiedKFold",
        "sklearn.model_selection.ShuffleSplit",
        "sklearn.gaussian_process.kernels.RBF",
        "sklearn.feature_selection.f_classif",
        "sklearn.metrics.fbeta_score",
        "sklearn.compose.make_column_selector",
        "lightgbm.LGBMClassifier",
        "xgboost.XGBRegressor",
        "numpy.log1p",
        "scipy.special.expit",
    ],
)
def test_ordinary_parts_are_known(name):
    assert is_known(name)


def test_every_estimator_of_scikit_learn_is_known():
    assert [name for name, kind in all_estimators() if not is_known(f"{kind.__module__}.{name}")] == []


@pytest.mark.parametrize(
    "name",
    [
        "os.system",
        "builtins.eval",
        "numpy.load",
        "numpy.memmap",
        "pandas.read_pickle",
        "joblib.load",
        "sklearn.datasets.fetch_openml",
        "sklearn.utils.parallel.Parallel",
        "sklearn.pipeline.check_memory",
        "sklearn.utils._testing.MinimalClassifier",
        "sklearn.svm.SVC.fit",
        "sklearn.svm.__loader__",
        "sklearn_lookalike.Model",
        "lightgbm.Booster",
        "xgboost.DMatrix",
        "sklearn.svm.Missing",
        "sklearn..svm",
        "SVC",
        "",
    ],
)
def test_whatever_else_a_library_holds_is_not(name):
    assert not is_known(name)
    assert not is_known_in_model(name)


def test_asking_about_a_module_does_not_import_it(tmp_path, monkeypatch):
    (tmp_path / "strangers_module.py").write_text("class Model: ...")
    monkeypatch.syspath_prepend(tmp_path)
    assert not is_known_in_model("strangers_module.Model")
    assert "strangers_module" not in sys.modules


def test_fitted_parts_may_be_loaded_but_not_built():
    assert is_known_in_model("xgboost.core.Booster")
    assert not is_known("xgboost.core.Booster")


def test_arguments_that_name_files_are_listed():
    arguments = {"memory": "cache", "words__input": "filename", "forcedsplits_filename": "a.json", "C": 1}
    assert unsafe_arguments(arguments) == ["memory", "words__input", "forcedsplits_filename"]
    assert unsafe_arguments({"memory": None, "input": "content"}) == []
