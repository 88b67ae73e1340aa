from dataclasses import replace
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cvtrack.common.text import format_number
from cvtrack.evaluation.record import Finding
from cvtrack.report.description import escape_markdown, run_description

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def changed(record, **about):
    return replace(record, info=record.info.model_copy(update=about))


@given(st.text("ab1 _*`[]()<>&;#!|~$\\'\"-+=.:/\n", min_size=1))
def test_any_text_reads_as_itself(text):
    [paragraph] = MARKDOWN.parseInline(f"x {escape_markdown(text)} x")
    assert [(child.type, child.content.split()) for child in paragraph.children] == [("text", f"x {text} x".split())]


def test_plain_names_need_no_escapes():
    assert escape_markdown("roc_auc of age (years): 0.5") == "roc_auc of age (years): 0.5"


def test_three_lines_hold_the_verdict_however_much_was_found(result_of):
    result = result_of("binary")
    findings = tuple(Finding("leak", f"{at} " + "<>" * 100) for at in range(50))
    text = run_description(changed(result.record, findings=findings), "f" * 32, {"Report": "#/report"})
    score, found, command = text.splitlines()[:3]
    assert all(format_number(item) in score for item in (result.score, *result.interval))
    assert "Beats the baseline (0.5000)" in score
    assert "Findings: leak." in found
    assert command == f"Reproduce: `cvtrack reproduce {'f' * 32}` · [Report](#/report)"
    assert findings[0].message in unescape(text)
    assert len(text) <= 5_000
    assert text.endswith("The report has the rest.")


@pytest.mark.parametrize(
    ("gap", "words"),
    [
        ({"better": None}, "No difference shown from the baseline"),
        ({"better": "baseline"}, "Worse than the baseline"),
        ({"better": None, "low": float("nan")}, "No verdict against the baseline"),
    ],
)
def test_the_verdict_against_the_baseline(gap, words, result_of):
    record = result_of("binary").record
    assert words in run_description(changed(record, differences=(replace(record.info.differences[0], **gap),)), "", {})
