import io
import sys

import numpy as np
import optuna
import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure
from matplotlib.text import Text
from optuna.distributions import IntDistribution
from sklearn.ensemble import HistGradientBoostingClassifier

from cvtrack.common.text import format_number
from cvtrack.exceptions import InputError
from tests.report.cases import MARKUP, binary
from tests.support.running import untracked


def test_a_result_and_its_plots_display_themselves(result_of):
    result, formatter = result_of("odd_names"), DisplayFormatter()
    html = formatter.format(result)[0]["text/html"]
    assert format_number(result.score) in html
    assert "<svg" in html
    assert "<html" not in html
    assert MARKUP not in html
    assert formatter.format(result.plots["roc"])[0]["image/png"]


@pytest.mark.parametrize("case", ["series", "odd_names"])
def test_every_plot_of_the_report_is_a_figure(case, result_of, plots_of):
    result, had_pyplot = result_of(case), "matplotlib.pyplot" in sys.modules
    plots = plots_of(result.record)
    assert list(result.plots) == list(plots)
    for name, figure in result.plots.items():
        assert isinstance(figure, Figure)
        figure.savefig(io.BytesIO(), format="svg")  # raises where a name is read as a formula
        texts = {item.get_text() for item in figure.findobj(Text)}
        assert {plots[name].title, *plots[name].y.names, *(item.label for item in plots[name].legend)} <= texts
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot


def test_a_figure_holds_the_numbers_and_keeps_changes(result_of):
    result = result_of("binary")
    assert result.plots["folds"].axes[0].lines[-1].get_ydata().tolist() == result.folds["score"].tolist()
    assert result.plots["folds"] is result.plots["folds"]
    with pytest.raises(KeyError, match="precision_recall"):
        result.plots["pr"]


@pytest.mark.parametrize(
    ("case", "fold", "model"), [("binary", 0, None), ("several", 2, "tree"), ("odd_names", 1, MARKUP)]
)
def test_a_study_is_the_search(case, fold, model, result_of):
    result = result_of(case)
    study, model = result.study(fold, model), model or result.best_model
    trials = result.trials.query("model == @model and fold == @fold")
    assert [(trial.number, trial.state.name, trial.params) for trial in study.trials] == list(
        zip(trials["number"], trials["state"], trials["params"], strict=True)
    )
    np.testing.assert_array_equal(np.array([trial.value for trial in study.trials], float), trials["score"])
    search = result.record.searches.query("model == @model and fold == @fold").iloc[0]
    assert (study.best_params, study.best_value) == (search["params"], search["inner_score"])


def test_a_study_holds_the_ensemble_size_that_was_kept():
    model, space = HistGradientBoostingClassifier(learning_rate=0.9, max_depth=2), {"max_iter": IntDistribution(2, 40)}
    result = untracked(**binary() | {"model": model, "space": space, "trials": 2, "outer": 2, "inner": 2})
    assert result.study().best_params == result.best_params


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_optunas_own_plots_and_storage_take_it(result_of, tmp_path):
    from optuna.visualization.matplotlib import plot_slice

    study = result_of("binary").study()
    assert len(plot_slice(study)) == 2
    stored = optuna.create_study(storage=f"sqlite:///{tmp_path}/optuna.db", direction=study.direction)
    stored.add_trials(study.trials)
    assert stored.best_params == study.best_params


def test_asking_for_a_search_that_does_not_exist(result_of):
    with pytest.raises(InputError, match="Give 1 to 3"):
        result_of("several").study(4)
    with pytest.raises(InputError, match="Did you mean 'tree'"):
        result_of("several").study(1, "tre")
    with pytest.raises(InputError, match="nothing to tune"):
        result_of("grouped").study()
