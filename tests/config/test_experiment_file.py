import re

import pytest
from optuna.distributions import FloatDistribution, IntDistribution

from benchmarks.scratch import scratch
from cvtrack.config.yaml.source import read_source
from cvtrack.evaluation.from_file import prepare_source
from cvtrack.evaluation.nested_cv import compute
from cvtrack.exceptions import InputError
from tests.support.running import EXAMPLES

HEAD = f"data: {EXAMPLES / 'data' / 'penguins.csv'}\ntarget: species\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **overrides):
        (tmp_path / "e.yaml").write_bytes((HEAD + text).encode(encoding))
        return prepare_source(read_source(tmp_path / "e.yaml", overrides))[0]

    return load


def trials_of(evaluation):
    with scratch() as (pool, journal):
        return compute(evaluation, pool, journal).record.trials.query("fold == 1")


def test_ranges_choices_and_literals(load):
    [model] = load("""
models:
  net:
    class: sklearn.neural_network.MLPClassifier
    params:
      alpha: {low: 1, high: 100, log: true}
      max_iter: {low: 1, high: 9}
      tol: 1e-3
      hidden_layer_sizes: [4, 2]
""").models
    assert model.space == {
        "model__alpha": FloatDistribution(1, 100, log=True),
        "model__max_iter": IntDistribution(1, 9),
    }
    assert (model.estimator["model"].tol, model.estimator["model"].hidden_layer_sizes) == (0.001, (4, 2))


def test_a_parameter_exists_only_under_its_choice(load):
    trials = trials_of(
        load("""
drop: [island, sex]
sampler: grid
outer: 2
inner: 2
models:
  either:
    steps:
      - class: sklearn.impute.SimpleImputer
      - name: scale
        choices: [passthrough]
      - choices:
          - class: sklearn.svm.SVC
            params:
              kernel: {choices: {linear: {C: 0.001}, rbf: {C: {choices: [1, 2]}}}}
          - class: sklearn.neighbors.KNeighborsClassifier
            params: {n_neighbors: {low: 3, high: 4}}
""")
    )
    assert set(trials["state"]) <= {"COMPLETE", "PRUNED"}
    assert [{k: v for k, v in params.items() if "__" in k} for params in trials["params"]] == [
        {"model__kernel": "linear", "model__C": 0.001},
        {"model__kernel": "rbf", "model__C": 1},
        {"model__kernel": "rbf", "model__C": 2},
        {"model__n_neighbors": 3},
        {"model__n_neighbors": 4},
    ]


def test_params_override_a_built_in_model(load):
    [model] = load(
        "models: {mine: {builtin: forest, params: {min_samples_leaf: 3, max_depth: {choices: [2, 4]}}}}"
    ).models
    assert model.estimator["model"].min_samples_leaf == 3
    assert "model__min_samples_leaf" not in model.space
    assert model.space["model__max_depth"].values == (2, 4)


def test_own_code_beside_the_file(load, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "nothing")
    (tmp_path / "beside.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "def model(trial): return DummyClassifier(strategy=trial.suggest_categorical('strategy', ['prior']))\n"
        "def rows(estimator, X, y): return len(y)\n"
    )
    evaluation = load("""
scoring: {function: beside.rows}
outer: {class: sklearn.model_selection.KFold, params: {n_splits: 2}}
inner: 2
sampler: {class: optuna.samplers.RandomSampler}
trials: 1
models: {own: {function: beside.model}}
""")
    assert list(trials_of(evaluation)["score"]) == [86]


def test_options_override_the_file(load):
    evaluation = load(
        "seed: 3\ntrials: 9\nmodels: {knn: , mine: {class: sklearn.svm.SVC}}", seed=4, models=["mine", "linear"]
    )
    assert (evaluation.options.seed, evaluation.options.trials) == (4, 9)
    assert [model.name for model in evaluation.models] == ["mine", "linear"]
    with pytest.raises(InputError, match=r"^--trials is 0"):
        load("", trials=0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(load, encoding):
    assert load("name: Zoë\r\nmodels: linear\r\n", encoding).name == "Zoë"


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails: 5", "line 3: `trails` is not a known key. Did you mean 'trials'?"),
        ("seed: 1\ntrials: many", "line 4: `trials` is 'many', but it should be a valid integer"),
        ("track: all", "line 3: `track` is 'all', but it should be 'outer', 'folds' or 'trials'"),
        ("outer:\n  folds: 3\n  repeat: 2", "line 5: `outer.repeat` is not a known key. Did you mean 'repeats'?"),
        ("scoring: [acuracy]", "line 3: `scoring` names no known metric: 'acuracy'. Did you mean 'accuracy'?"),
        ("groups: iland", "line 3: `groups`"),
        ("read: {seperator: x}", "line 3: `read.seperator` is not a known key. Did you mean 'separator'?"),
        ("models:\n  forrest: {}", "line 4: `models.forrest` is not a built-in model"),
        ("models:\n  m:\n    class: sklearn.svm.SCV", "line 5: `models.m.class` cannot be imported"),
        (
            "models:\n  m:\n    klass: sklearn.svm.SVC",
            "line 5: `models.m.klass` is not a known key here. Did you mean 'class'?",
        ),
        (
            "models:\n  m:\n    class: sklearn.svm.SVC\n    params:\n      gama: 1",
            "line 7: `models.m.params.gama` is not a parameter",
        ),
        ("models:\n  svm:\n    params:\n      gama: {low: 1, high: 2}", "line 6: `models.svm.params.gama` is wrong"),
        ("models:\n  svm:\n    params:\n      C: {low: 1, hihg: 2}", "Did you mean 'high'?"),
        (
            "models:\n  svm:\n    params:\n      C: {low: 0, high: 2, log: true}",
            "line 6: `models.svm.params.C` is not a valid range",
        ),
        ("target: sex", 'line 3: this is not valid YAML: while constructing a mapping, found duplicate key "target"'),
        ("models:\n\tsvm: {}", "line 4: this is not valid YAML"),
        ("name: !!python/name:os.getcwd", "line 3"),
        (BOMB, "aliases expanded"),
        ("name: &a [*a]", "e.yaml"),
        ("name: " + "[" * 5000, "not valid YAML"),
        ("#" * 1_000_001, "over 1,000,000 bytes"),
    ],
    ids=lambda given: given[:30],
)
def test_a_mistake_names_its_key_and_line(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


@pytest.mark.parametrize(
    ("model", "param", "kind"),
    [
        ("xgboost", "reg_alpha", FloatDistribution),
        ("xgboost", "max_depth", IntDistribution),
        ("forest", "max_features", IntDistribution),
    ],
)
def test_whole_ends_mean_what_the_parameter_takes(load, model, param, kind):
    [built] = load(f"models: {{{model}: {{params: {{{param}: {{low: 1, high: 4}}}}}}}}").models
    assert [value for path, value in built.space.items() if path.endswith(param)] == [kind(1, 4)]
