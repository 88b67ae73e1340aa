import base64
import json
import re
import zlib

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from optuna.distributions import FloatDistribution, IntDistribution
from scipy.stats import loguniform
from sklearn import config_context
from sklearn import model_selection as sk
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.metrics import fbeta_score, get_scorer, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from cvtrack.config.builtin_models import BUILTIN_MODELS, builtin_model
from cvtrack.config.space import Choices
from cvtrack.config.yaml.source import read_source
from cvtrack.data.dataset import make_dataset
from cvtrack.evaluation.from_file import prepare_source
from cvtrack.evaluation.prepare import prepare
from cvtrack.exceptions import InputError
from cvtrack.tracking.provenance.changes import describe_changes
from cvtrack.tracking.provenance.collect import collect_provenance

FEATURES = ["a", "b", "c"]


def stored(frame, model, **arguments):
    return collect_provenance(prepare(model, frame[FEATURES], frame["y"], **{"trials": 2} | arguments))


def run_again(provenance, frame, folder):
    """As `cvtrack run experiment.yaml` would."""
    text = provenance.files["experiment.yaml"]
    (folder / "experiment.yaml").write_text(text, encoding="utf-8")
    frame.drop(columns=[] if "groups: patient" in text else "patient").to_parquet(folder / "data.parquet")
    return collect_provenance(prepare_source(read_source(folder / "experiment.yaml", {}))[0])


def uploaded(provenance):
    text = "".join([*provenance.files.values(), json.dumps([provenance.facts, provenance.tags, provenance.notes])])
    pickles = re.findall(r"pickle:\s+([\w+/=]+)", text)
    return text.encode() + b"".join(zlib.decompress(base64.b64decode(item)) for item in pickles)


def columns():
    by_type = ("numbers", StandardScaler(), make_column_selector(dtype_include=np.number))
    return ColumnTransformer([by_type, ("one", OneHotEncoder(dtype=np.float32), slice(0, 1)), ("no", "drop", ["b"])])


SPELLED = {
    "ranges": lambda: (
        RandomForestClassifier(),
        {"max_features": IntDistribution(1, 3), "ccp_alpha": loguniform(1e-9, 1)},
    ),
    "steps": lambda: (SVC(), {"C": IntDistribution(1, 9, log=True), "tol": FloatDistribution(0.1, 0.5, step=0.1)}),
    "literals": lambda: (LogisticRegression(C=np.inf), {"class_weight": [None, "balanced", {0: 1, 1: np.int64(3)}]}),
    "long grids": lambda: (RandomForestClassifier(), {"n_estimators": range(1, 61), "ccp_alpha": np.arange(100) / 100}),
    "tuples": lambda: (MLPClassifier([3, 3]), {"hidden_layer_sizes": [(4,), (4, 2)]}),
    "arrays": lambda: (RidgeClassifierCV(np.logspace(-3, 3, 50)), None),
    "columns": lambda: (
        make_pipeline(columns(), GaussianNB(priors=np.array([0.4, 0.6]))).set_output(transform="pandas"),
        None,
    ),
    "functions": lambda: (make_pipeline(FunctionTransformer(np.log1p), SelectKBest(mutual_info_classif), SVC()), None),
    "swapped": lambda: (Pipeline([("s", None), ("m", SVC())]), {"s": [StandardScaler(), "passthrough"]}),
    "nested": lambda: (SVC(), {"kernel": Choices(("rbf", "poly"), {1: {"degree": IntDistribution(2, 4)}})}),
    "nested objects": lambda: (
        Pipeline([("m", SVC())]),
        {"m": Choices((SVC(), GaussianNB()), {0: {"m__C": FloatDistribution(1, 2)}})},
    ),
    "kernels": lambda: (GaussianProcessClassifier(2 * RBF(3.0) + WhiteKernel()), None),
    "stack": lambda: (StackingClassifier([("nb", GaussianNB())], LogisticRegression(), cv=sk.KFold(3)), None),
    "lightgbm": lambda: (LGBMClassifier(verbose=-1, max_bin=31), {"num_leaves": [4, 8]}),
    "xgboost": lambda: (XGBClassifier(max_depth=2, missing=-1), None),
}


@pytest.mark.parametrize("case", SPELLED)
def test_models_of_known_libraries_are_stored_as_data(case, frame, tmp_path):
    model, space = SPELLED[case]()
    first = stored(frame, model, space=space)
    assert first.notes == ()
    assert describe_changes(first.facts, run_again(first, frame, tmp_path).facts) == []


@pytest.mark.parametrize("name", BUILTIN_MODELS)
def test_built_in_pipelines_are_stored_as_data(name, frame):
    X = frame[FEATURES].assign(
        site=list("xyz") * 20, day=np.arange(60).astype("M8[D]"), note=[f"a b c d {at}" for at in range(60)]
    )
    assert (
        collect_provenance(
            prepare({name: builtin_model(name, make_dataset(X, frame["y"], "classification"))}, X, frame["y"], trials=1)
        ).notes
        == ()
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {
            "outer": sk.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=4),
            "inner": sk.StratifiedShuffleSplit(2, test_size=0.3),
        },
        {"outer": list(sk.KFold(3).split(range(60))), "scoring": get_scorer("d2_log_loss_score")},
        {"outer": {"folds": 3, "repeats": 2}, "holdout": 0.2, "seed": 7, "sampler": "grid", "positive": 0},
        {"scoring": {"f2": make_scorer(fbeta_score, beta=2), "f3": make_scorer(fbeta_score, beta=3), "auc": "roc_auc"}},
    ],
)
def test_splitters_and_scorers_are_stored_as_data(arguments, frame, tmp_path):
    first = stored(frame, LogisticRegression(), space={"C": [1.0, 2.0]}, **arguments)
    assert first.notes == ()
    assert describe_changes(first.facts, run_again(first, frame, tmp_path).facts) == []


def test_metadata_requests_are_kept(frame, tmp_path):
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), LogisticRegression())
        first = stored(frame, model, groups=frame["patient"], outer=3)
        assert first.notes == ()
        assert "set_fit_request: {sample_weight: false}" in first.files["experiment.yaml"]
        assert describe_changes(first.facts, run_again(first, frame, tmp_path).facts) == []


OWN_CODE = """
import numpy as np
from dataclasses import dataclass
from optuna.samplers import TPESampler
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline

COSTS = np.array([[0, 1], [5, 0]])
STOP = {"and", "or", "not"}
clip = __import__("functools").partial(np.clip, out=None)

@dataclass
class Limit:
    most: float = 2.0

class Clip(TransformerMixin, BaseEstimator):
    def __init__(self, limit=None):
        self.limit = limit
    def fit(self, X, y=None):
        return self
    def transform(self, X):
        return clip(X, -self.limit.most, self.limit.most)
    def get_feature_names_out(self, names=None):
        return [token for token in names if token not in STOP]

def model(trial):
    return make_pipeline(Clip(Limit()), LogisticRegression(C=trial.suggest_float("C", 1, X.shape[1])))

models = {"f": model, "p": (make_pipeline(Clip(Limit(1.0)), LogisticRegression()), {"logisticregression__C": [1, 2]})}
cost = make_scorer(lambda true, said: COSTS[true, said].mean(), greater_is_better=False)
sampler = lambda seed: TPESampler(seed=seed, n_startup_trials=1)
"""


def test_own_code_is_pickled_without_the_features_that_it_refers_to(frame, notebook, tmp_path):
    main = notebook(OWN_CODE, X=frame[FEATURES])
    first = collect_provenance(
        prepare(main.models, main.X, frame["y"], scoring={"cost": main.cost}, sampler=main.sampler)
    )
    (note,) = first.notes
    assert all(f"a pickle in `{place}`" in note for place in ("models.f", "models.p", "scoring", "sampler"))
    assert frame["a"].to_numpy()[:2].tobytes() not in uploaded(first)
    assert describe_changes(first.facts, run_again(first, frame, tmp_path).facts) == []


@pytest.mark.parametrize(
    "kept",
    [
        "frame",
        "frame.iloc[3]",
        "frame[['a', 'b', 'c']].to_numpy()[:2]",
        "frame[['a', 'b', 'c']].iloc[7].tolist()",
        "frame[['a', 'b', 'c']].head(2).to_dict('records')",
        "frame.head(2).to_dict('records')",
        "frame['b'].to_numpy()",
        "dict.fromkeys(frame['patient'], 1.0)",
        "set(frame['patient'])",
        "frame['patient'].unique()",
        "__import__('types').SimpleNamespace(inside=frame)",
        "frame.to_csv()",
        "frame.head",
        "(model := __import__('sklearn.svm').svm.SVC(), setattr(model, 'lookup', frame))",
        "frame.to_numpy()[:2].tolist()",
        "__import__('pyarrow').table(frame)",
        "__import__('sklearn.neighbors').neighbors.KNeighborsRegressor(1).fit(frame[['a']][:30], frame['y'][:30])",
    ],
)
def test_code_that_holds_data_is_withheld(kept, frame, notebook):
    main = notebook(f"KEPT = {kept}\ndef scorer(estimator, X, y):\n    return float(KEPT is None)", frame=frame)
    first = stored(frame, LogisticRegression(), scoring=main.scorer, groups=frame["patient"], outer=3)
    assert "`scoring` is not stored" in first.notes[0]
    assert b"pickle:" not in uploaded(first)
    assert b"P11" not in uploaded(first)


def test_what_a_frozen_estimator_has_learnt_counts(frame, tmp_path):
    def frozen(rows):
        return make_pipeline(FrozenEstimator(StandardScaler().fit(frame[FEATURES][:rows])), LogisticRegression())

    first = stored(frame, frozen(10))
    assert describe_changes(first.facts, run_again(first, frame, tmp_path).facts) == []
    assert describe_changes(first.facts, stored(frame, frozen(11)).facts) != []


def test_a_grid_that_meets_a_row_by_chance_is_kept():
    X = np.arange(60).reshape(-1, 1) / 4
    assert collect_provenance(prepare(SVC(), X, np.arange(60) % 2, space={"C": [0.25, 1, 10, 12.5]})).notes == ()


def test_a_splitter_with_a_value_for_each_row_is_withheld_and_not_needed(frame):
    first = stored(frame, LogisticRegression(), outer=sk.PredefinedSplit(np.arange(60) % 3 + 424242))
    assert b"424242" not in uploaded(first)
    assert first.notes == ()


SECRET = "hunter2hunter2"


@pytest.mark.parametrize(
    "source",
    [
        f"API_KEY = '{SECRET}'\ndef scorer(e, X, y): return len(API_KEY)",
        f"def scorer(e, X, y, password='{SECRET}'): return 0",
        f"def scorer(e, X, y):\n    token = '{SECRET}'\n    return len(token)",
        f"def scorer(e, X, y): return len(dict(api_key='{SECRET}'))",
        f"def scorer(e, X, y): return len('postgresql://me:{SECRET}@db/x')",
        f"H = {{'Authorization': 'Bearer {SECRET}'}}\ndef scorer(e, X, y): return len(H)",
        "import os\nK = os.environ['SERVICE_TOKEN']\ndef scorer(e, X, y): return len(K)",
        "from os import environ\ndef scorer(e, X, y): return len(environ)",
    ],
)
def test_code_that_holds_a_secret_is_withheld(source, frame, notebook, monkeypatch):
    if "environ" in source:
        monkeypatch.setenv("SERVICE_TOKEN", SECRET)
    first = stored(frame, LogisticRegression(), scoring=notebook(source).scorer)
    assert "password or token" in first.notes[0]
    assert SECRET.encode() not in uploaded(first)


def test_a_secret_parameter_is_read_from_the_environment_instead(frame, tmp_path, monkeypatch):
    def with_key(key):
        return make_pipeline(FunctionTransformer(kw_args={"api_key": key}), LGBMClassifier(hub_token=key))

    first = stored(frame, with_key(SECRET), tracking_uri=f"https://me:{SECRET}@example.invalid")
    assert SECRET.encode() not in uploaded(first)
    assert describe_changes(first.facts, stored(frame, with_key("another one")).facts) == []
    with pytest.raises(InputError, match="Set CVTRACK_SECRET_API_KEY"):
        run_again(first, frame, tmp_path)
    monkeypatch.setenv("CVTRACK_SECRET_API_KEY", SECRET)
    monkeypatch.setenv("CVTRACK_SECRET_HUB_TOKEN", SECRET)
    again = run_again(first, frame, tmp_path)
    assert describe_changes(first.facts, again.facts) == []
    assert SECRET.encode() not in uploaded(again)


def test_a_file_is_stored_resolved_and_runs_from_any_folder(frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", index=False)
    overrides = {"target": "y", "groups": "patient", "outer": "3", "inner": "2", "register_as": "prod", "n_jobs": 3}
    first = collect_provenance(prepare_source(read_source(tmp_path / "t.csv", overrides))[0])
    text = first.files["experiment.yaml"]
    assert all(line in text for line in ("scoring: [roc_auc]", "linear: {}", "trials: 50", "task: classification"))
    assert "prod" not in text.replace("reproduce", "")
    (tmp_path / "elsewhere").mkdir()
    assert describe_changes(first.facts, run_again(first, frame, tmp_path / "elsewhere").facts) == []
