import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from cvtrack.common.text import format_number
from cvtrack.evaluation.record import Finding
from cvtrack.report.html import report_html
from tests.report import large
from tests.report.cases import CASES, MARKDOWN, MARKUP
from tests.support.running import python, untracked

RUN_ID = "0123456789abcdef" * 2
OWN_TAGS = {"html", "meta", "title", "body", "style", "div", "header", "section", "h1", "h2", "h3", "p", "b", "span"}
OWN_TAGS |= {"code", "figure", "figcaption", "svg", "g", "path", "text", "table", "tr", "th", "td"}


class Page(HTMLParser):
    def __init__(self, record):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.source = report_html(record, RUN_ID)
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data * (self.lasttag != "style")

    def assert_sound(self):
        assert self.tags <= OWN_TAGS
        assert not {name for name, _ in self.attributes} & {"src", "href", "onerror"}
        assert not re.search(r"url\(|@import", self.source)
        assert not [
            value for name, value in self.attributes if name in ("d", "transform") and re.search("nan|inf", value)
        ]
        assert not re.search(r"\bnan\b", self.text)
        assert len(self.source.encode()) < 2_000_000


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", CASES)
def test_it_stands_alone_opens_with_the_verdict_and_ends_with_the_methods(case, result_of):
    result = result_of(case)
    page = Page(result.record)
    page.assert_sound()
    opening, methods = page.text.partition("Estimate")[0], page.text.rpartition("Methods")[2]
    for text in (opening, methods):
        assert all(format_number(item, result.score) in text for item in (result.score, *result.interval))
    assert "the baseline" in opening
    assert f"cvtrack reproduce {RUN_ID}" in opening
    assert all(finding.message in opening for finding in result.findings)


def test_names_stay_text(result_of):
    record = result_of("odd_names").record
    about = record.info.model_copy(update={"findings": (Finding("leak", f"{MARKUP}{{{{ 7 * 7 }}}}\x1b\ud800"),)})
    page = Page(replace(record, info=about))
    page.assert_sound()
    for text in (MARKUP + MARKDOWN, "<u>&amp;</u>", "<i>y</i>", "$a_$ <b>", "{{ 7 * 7 }}\\x1b\\ud800"):
        assert text in page.text


def test_the_methods_say_what_was_done_and_no_more(result_of):
    claims = {
        "nested cross-validation": {"binary", "several", "series"},
        "No hyperparameters were tuned": {"grouped"},
        "No group had rows on both sides": {"grouped"},
        "Sample weights": {"grouped"},
        "before the test rows in time": {"series"},
        "50 rows were sealed": {"series"},
        "chose between the models": {"several"},
        "averaged over the folds": {"binary", "grouped"},
    }
    texts = {item: Page(result_of(item).record).text.rpartition("Methods")[2] for item in set().union(*claims.values())}
    assert {claim: {case for case, text in texts.items() if claim in text} for claim in claims} == claims


def _mean_guess(estimator, X, y):
    return float(np.mean(estimator.predict(X)))


@pytest.mark.filterwarnings("error::RuntimeWarning:cvtrack.report")
@pytest.mark.parametrize(
    ("model", "size", "arguments"),
    [
        (DummyClassifier(), 1, {"space": {"strategy": ["prior"]}, "scoring": "roc_auc"}),
        (DecisionTreeClassifier(), 1, {"space": {"max_depth": [None, 2], "class_weight": [{0: 1, 1: 2}]}}),
        (DecisionTreeClassifier(), 1, {"outer": [(range(30), range(30, 60))], "scoring": _mean_guess}),
        (DecisionTreeClassifier(), 1, {"outer": "loo", "scoring": "accuracy", "groups": np.arange(60) // 6}),
        (LinearSVC(), 1, {"time": np.arange(60), "sample_weight": np.arange(60) % 3}),
        (Ridge(), 1e-12, {"space": {"alpha": [0, 1e-300, 1e300]}, "scoring": "mean_squared_error"}),
        (Ridge(), 1e15, {"time": np.arange(60).astype("datetime64[ms]")}),
    ],
    ids=["constant", "perfect", "one fold", "few groups", "no probabilities", "tiny", "huge"],
)
def test_awkward_evaluations(model, size, arguments):
    y = (np.arange(60) % 2) * size
    X = np.column_stack([y / size, np.arange(60) % 7])
    Page(untracked(model, X, y, **{"outer": 2, "inner": 2, "trials": 3} | arguments).record).assert_sound()


@pytest.mark.parametrize(
    ("case", "enlarge", "sizes", "admission"),
    [
        ("series", large.with_rows, [1_000_000], "A sample of 1,500 predictions"),
        ("many_classes", large.with_rows, [20_000, 100], "The 10 of 100 classes with the most errors"),
        ("several", large.with_trials, [1_000, 12], "The first 11 of 12 parameters"),
        ("leave_one_out", large.with_folds, [20_000], "The first 10 of 20,000 folds"),
    ],
)
def test_it_stays_small_and_says_what_it_leaves_out(case, enlarge, sizes, admission, result_of):
    page = Page(enlarge(result_of(case).record, *sizes))
    page.assert_sound()
    assert admission in page.text


def test_it_needs_no_matplotlib():
    assert python("-c", "import sys, cvtrack.report.notebook; print('matplotlib' in sys.modules)").stdout == "False\n"
