"""What a colleague sees in a new browser. MLflow's formats for views and links are internal, so only this can tell."""

import re

from cvtrack.common.text import format_number
from cvtrack.tracking.views import FOLDS_VIEW, view_link
from tests.report.cases import MARKDOWN, MARKUP


def follow(page, name):
    """In the same tab, where the UI would open another."""
    page.goto(page.get_by_role("link", name=name, exact=True).evaluate("link => link.href"))


def experiment_of(result):
    root, _, route = result.url.partition("#")
    return root, route.split("/")[2]


def cell(page, row, column):
    return page.locator(f".ag-row[row-index='{row}'] [col-id='{column}']").inner_text()


def test_the_printed_link_gives_the_verdict_and_leads_to_the_report(page, evaluations):
    result = evaluations["odd_names"]
    page.goto(result.url)
    opening = page.locator("p", has_text="cvtrack reproduce")
    text = opening.inner_text()
    assert text.startswith(f"roc_auc {format_number(result.score)}, likely between {format_number(result.interval[0])}")
    assert all(item in text for item in ("Beats the baseline", "failed_trials", f"cvtrack reproduce {result.run_id}"))
    assert opening.bounding_box()["height"] < 100  # where the UI folds it
    page.get_by_role("link", name="Model registry").wait_for()  # which the view for GenAI lacks

    description = opening.locator("..")
    assert f"Classification of {MARKUP}{MARKDOWN} by" in description.text_content()
    assert description.locator("a, img, em").all_text_contents() == ["Report", "Charts of the folds", "All evaluations"]

    follow(page, "Report")
    report = page.frame_locator("iframe")
    assert report.locator("h1").inner_text() == MARKUP
    assert report.locator(".score b").inner_text() == format_number(result.score)
    assert report.get_by_role("img", name="ROC curve").bounding_box()["width"] > 300
    assert report.locator("img").count() == 0


def test_the_printed_link_to_the_report_shows_the_verdict_on_a_laptop_without_scrolling(page, evaluations):
    result = evaluations["grouped"]
    page.set_viewport_size({"width": 1366, "height": 700})
    page.goto(re.search(r"^Report: (.+)$", str(result), re.MULTILINE)[1])
    command = page.frame_locator("iframe").get_by_text(f"cvtrack reproduce {result.run_id}").first.bounding_box()
    assert command["y"] + command["height"] < 700


def test_the_saved_views(page, evaluations):
    newest = evaluations["newest"]
    page.goto(newest.url)
    follow(page, "All evaluations")
    page.get_by_text("12 matching runs").wait_for()
    for row, result in enumerate(reversed(evaluations.values())):
        assert cell(page, row, "tags.`cvtrack.score`").startswith(f"{result.metric} {format_number(result.score)} (")
    assert cell(page, 0, "params.`models`") == "LogisticRegression"
    assert "diagnosis" in cell(page, 0, "tags.`cvtrack.data`")
    assert float(cell(page, 11, "metrics.`nested_root_mean_squared_error`")) == evaluations["series"].score

    root, experiment = experiment_of(newest)
    page.goto(root + view_link(experiment, FOLDS_VIEW))
    page.get_by_text("3 matching runs").wait_for()
    for row, fold in enumerate(newest.folds.itertuples()):
        assert float(cell(page, row, "metrics.`test_roc_auc`")) == fold.score
        assert float(cell(page, row, "params.`logisticregression__C`")) == fold.params["logisticregression__C"]


def test_the_newest_evaluation_heads_the_unfiltered_list(page, evaluations):
    newest = evaluations["newest"]
    assert len(newest.trials) + 4 * 3 > 100
    root, experiment = experiment_of(newest)
    page.goto(f"{root}#/experiments/{experiment}/runs?workflowType=machine_learning")
    assert newest.run_id in page.locator(".ag-row[row-index='0'] a").first.get_attribute("href")


def test_searches_draw_as_charts_and_read_as_tables(page, evaluations):
    page.goto(evaluations["newest"].url)
    follow(page, "Parallel coordinates")
    page.locator(".parcoords .dimension").nth(2).wait_for()
    assert "trial_roc_auc" in page.locator(".parcoords").text_content()

    page.goto(evaluations["newest"].url)
    follow(page, "Charts of the folds")
    chart = page.get_by_test_id("experiment-view-compare-runs-card").filter(has_text="best_roc_auc")
    chart.locator(".scatterlayer .trace").nth(2).wait_for(state="attached")

    page.get_by_role("link", name="fold 2", exact=True).first.click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("trials.json").first.click()
    page.get_by_role("columnheader", name="score").wait_for()
    first = evaluations["newest"].trials.query("fold == 2")["score"].iloc[0]
    assert str(first) in page.get_by_role("row").nth(1).inner_text()
