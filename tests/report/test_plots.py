"""What the plots show, against scikit-learn and the result's own tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import FloatDistribution
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.svm import SVC

from cvtrack.config.space import Choices
from cvtrack.report.html import report_html
from cvtrack.report.plot import Axis, Plot, Points, coordinates
from cvtrack.report.scales import scales_of
from cvtrack.report.sections.classes import ranking_curves
from cvtrack.report.svg import draw
from tests.report.cases import CASES, binary, grouped
from tests.support.running import untracked

ALWAYS, CLASSES = (
    {"estimate", "folds", "splits"},
    {"roc", "precision_recall", "calibration", "confusion"},
)


def marked(plot, label):
    [mark] = [mark for mark in plot.marks if mark.label == label]
    return coordinates(mark)


def test_each_kind_of_evaluation_has_its_plots(result_of, plots_of):
    searches = {"search/tree", "parameter/tree/max_depth", "search/neighbours", "parameter/neighbours/n_neighbors"}
    assert set(plots_of(result_of("several").record)) == ALWAYS | CLASSES | {"differences", "features/tree"} | searches
    assert set(plots_of(result_of("grouped").record)) == ALWAYS | CLASSES | {"groups", "decision_curve"}
    quantities = {"predicted_actual", "residuals", "time", "search", "parameter/alpha", "features"}
    assert set(plots_of(result_of("series").record)) == ALWAYS | quantities


@given(st.integers(0, 10_000), st.sampled_from([2, 10, 10_000]))
def test_curves_have_scikit_learns_areas(seed, levels):
    rng = np.random.default_rng(seed)
    positive, weight = np.arange(60) % 3 == 0, np.append([1, 1], rng.integers(0, 4, 58)).astype(float)
    score = np.round((rng.random(60) + 0.3 * positive) * levels)
    curves = ranking_curves(positive, score, weight)
    roc, precision = curves.roc, curves.precision
    area = metrics.roc_auc_score(positive, score, sample_weight=weight)
    assert np.trapezoid(roc, dx=1 / 200) == pytest.approx(area, abs=0.003)
    average = metrics.average_precision_score(positive, score, sample_weight=weight)
    assert precision[1:].mean() == pytest.approx(average, abs=0.01)


@pytest.mark.parametrize("positive", ["benign", "malignant"])
def test_class_plots_are_about_the_positive_class(positive, plots_of):
    result = untracked(**binary() | {"space": None, "positive": positive})
    plots, table = plots_of(result.record), result.predictions
    x, y = marked(plots["roc"], "AUC {:.3f} ({:.2f} to {:.2f})".format(result.score, *result.interval))
    assert np.trapezoid(y, x) == pytest.approx(result.score, abs=0.003)
    assert marked(plots["precision_recall"], "chance")[1] == pytest.approx((table["y"] == positive).mean())
    seen, said = calibration_curve(table["y"] == positive, table[f"proba_{positive}"], n_bins=10, strategy="quantile")
    np.testing.assert_allclose(marked(plots["calibration"], "a bin, with its 95% interval"), [said, seen], atol=0.02)


@pytest.mark.parametrize("case", ["several", "many_classes"])
def test_the_confusion_matrix_is_that_of_each_folds_choice(case, result_of, plots_of):
    result = result_of(case)
    plot = plots_of(result.record)["confusion"]
    table = result.predictions.merge(result.folds.query("chosen")[["model", "fold"]])
    shown = {
        (plot.y.names[b], plot.x.names[a]): int(value)
        for m in plot.marks
        for a, b, value in zip(m.x, m.y, m.texts, strict=True)
    }
    guessed = table["prediction"].where(table["prediction"].isin(plot.y.names), "any other")
    expected = metrics.confusion_matrix(table["y"], guessed, labels=list(plot.x.names))
    assert [[shown[b, a] for a in plot.x.names] for b in plot.y.names] == expected[: len(plot.y.names)].tolist()


def test_every_folds_choice_is_marked(result_of, plots_of):
    result = result_of("binary")
    path, plots = "logisticregression__C", plots_of(result.record)
    plot = plots[f"parameter/{path}"]
    chosen = [[fold[path] for fold in result.folds["params"]], result.folds["inner_score"]]
    np.testing.assert_array_equal(marked(plot, "a fold's choice"), chosen)
    assert (plot.x.kind, marked(plot, "final choice")[0]) == ("log", result.best_params[path])
    assert marked(plots["search"], "final search")[1][-1] == result.record.final["inner_score"]


def test_a_parameter_under_a_choice_keeps_its_scale(plots_of):
    space = {"kernel": Choices(("linear", "rbf"), {1: {"gamma": FloatDistribution(0.1, 1, log=True)}})}
    result = untracked(**binary() | {"model": SVC(), "space": space, "outer": 2, "inner": 2, "prune": False})
    plot = plots_of(result.record)["parameter/gamma"]
    assert plot.x.kind == "log"
    assert marked(plot, "trial")[0].tolist() == [
        trial["gamma"] for trial in result.trials["params"] if "gamma" in trial
    ]


def test_the_picture_of_the_splits_is_the_plan(result_of, plots_of):
    result = result_of("several")
    plot, first = plots_of(result.record)["splits"], result.splits[0]

    def rows(label, lane):
        [boxes] = [mark for mark in plot.marks if mark.label == label]
        at = boxes.y == plot.y.names.index(lane)
        return [
            row for x, w in zip(boxes.x[at], boxes.width[at], strict=True) for row in np.arange(x - w / 2, x + w / 2)
        ]

    for number, split in enumerate(result.splits, 1):
        assert [rows(item, f"fold {number}") for item in ("train", "test")] == [sorted(part) for part in split]
    assert [rows(item, "its inner fold 2") for item in ("train", "validation")] == [
        sorted(inner) for inner in first.inner[1]
    ]


def test_scores_over_time_and_by_group(result_of, plots_of):
    result = result_of("series")
    table = result.predictions.query("fold == 1").sort_values("time").head(29)
    day, score = (item[0] for item in marked(plots_of(result.record)["time"], "Ridge"))
    assert pd.Timestamp(day, unit="D") == table["time"].mean()
    assert score == pytest.approx(metrics.root_mean_squared_error(table["y"], table["prediction"]))

    result = result_of("grouped")
    groups = [value for _, value in result.predictions.groupby("group")]
    expected = sorted(
        metrics.accuracy_score(group["y"], group["prediction"], sample_weight=group["weight"]) for group in groups
    )
    assert marked(plots_of(result.record)["groups"], "")[1] == pytest.approx(expected)


@pytest.mark.parametrize("case", CASES)
def test_nothing_is_drawn_outside_its_axes(case, result_of, plots_of):
    for plot in plots_of(result_of(case).record).values():
        for mark in plot.marks:
            for scale, values in zip(scales_of(plot), coordinates(mark), strict=True):
                assert not (abs(scale.share(values) - 0.5) > 0.5 + 1e-9).any(), plot.name


@given(st.floats(-1e15, 1e15), st.floats(-1e15, 1e15), st.sampled_from(["linear", "count", "log", "date"]))
def test_ticks_are_few_different_and_true(a, b, kind):
    values = {"log": [abs(a) + 1e-20, abs(b) + 1e-20], "date": [a % 50_000, b % 50_000]}.get(kind, [a, b])
    plot = Plot("", "", Axis(kind=kind), Axis(), (Points(values, 0),))
    scale = scales_of(plot)[0]
    ticks = scale.ticks(6)
    assert len({text for _, text in ticks}) == len(ticks) <= 7
    for at, text in ticks:
        read = np.datetime64(text, "s").astype(int) / 86_400 if kind == "date" else float(text.replace(",", ""))
        assert read == pytest.approx(at, abs=(scale.high - scale.low) * 1e-3)
    assert "nan" not in str(draw(replace(plot, is_wide=True)).paths)


def test_analyses_that_were_asked_for(plots_of):
    result = untracked(
        **grouped() | {"outer": 2, "analyses": {"permutation_test": 5, "learning_curve": 3, "importance": 1}}
    )
    plots, tables = plots_of(result.record), result.record.analyses
    assert plots["permutation_test"].marks[0].height.sum() == 5
    assert marked(plots["permutation_test"], "real labels")[0][0] == result.score
    np.testing.assert_array_equal(
        marked(plots["learning_curve"], "estimate"), tables["learning_curve"][["n_train", "score"]].T
    )
    shown = dict(zip(plots["importance"].y.names, marked(plots["importance"], "mean")[0], strict=True))
    assert shown == tables["importance"].set_index("feature")["importance"].to_dict()
    assert "Permutation test: p =" in report_html(result.record, "")
