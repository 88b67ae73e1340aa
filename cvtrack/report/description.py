"""The evaluation's description in MLflow, as Markdown."""

import re
from collections.abc import Mapping

from cvtrack.common.text import printable
from cvtrack.evaluation.record import Record
from cvtrack.report.summary import overview

_MAX_LENGTH = 5_000
"""Of the 8,000 characters that a tag holds. The rest is for the user's own words."""

_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]<>&|~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|\.(?=\.)", re.IGNORECASE
)


def run_description(record: Record, run_id: str, links: Mapping[str, str]) -> str:
    """Return the description. The UI folds it after a few lines, so those hold the result."""
    top = overview(record, run_id)
    codes = ", ".join(dict.fromkeys(finding.code for finding in top.findings))
    actions = [
        f"Reproduce: `{top.command}`",
        *(f"[{text}]({link})" for text, link in links.items()),
    ]
    text = "  \n".join(
        [
            f"**{escape_markdown(top.metric)} {top.estimate}, {escape_markdown(top.interval)}.** "
            f"{escape_markdown(top.baseline)}",
            f"**Findings: {escape_markdown(codes)}.**" if codes else "The checks found nothing.",
            " · ".join(actions),
        ]
    )
    details = [
        *(
            f"**{escape_markdown(finding.code)}**: {escape_markdown(finding.message)}"
            for finding in top.findings
        ),
        *map(escape_markdown, top.troubles),
        escape_markdown(f"{top.subject}. {top.notes}"),
    ]
    ending_if_cut = "\n\nThe report has the rest."
    for detail in details:
        longer = f"{text}\n\n{detail}"
        if len(longer + ending_if_cut) > _MAX_LENGTH:
            return text + ending_if_cut
        text = longer
    return text


def escape_markdown(text: str) -> str:
    """Write syntax as character references. Backslashes would not stop HTML, links or emoji."""
    return _MARKDOWN_SYNTAX.sub(
        lambda match: f"&#{ord(match[0])};", printable(" ".join(text.split()))
    )
