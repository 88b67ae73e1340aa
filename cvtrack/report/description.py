"""The evaluation's description in MLflow, as Markdown. The UI folds it after a few lines, so those hold the verdict."""

import re
from collections.abc import Mapping

from cvtrack.common.messages import printable
from cvtrack.evaluation.record import Record
from cvtrack.report.summary import verdict

_MOST_LETTERS = 5_000
"""Of the 8,000 that a tag holds. The rest is for the user's own words."""
_SYNTAX = re.compile(
    r"[\\`*\[\]<>&|~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|\.(?=\.)", re.IGNORECASE
)


def description(record: Record, run_id: str, links: Mapping[str, str]) -> str:
    it = verdict(record, run_id)
    codes = ", ".join(dict.fromkeys(finding.code for finding in it.findings))
    lines = [
        f"**{literal(it.metric)} {it.estimate}, {literal(it.interval)}.** {literal(it.baseline)}",
        f"**Findings: {literal(codes)}.**" if codes else "The checks found nothing.",
        " · ".join(
            [f"Reproduce: `{it.command}`", *(f"[{text}]({link})" for text, link in links.items())]
        ),
    ]
    text, more = "  \n".join(lines), "\n\nThe report has the rest."
    details = [
        f"**{literal(finding.code)}**: {literal(finding.message)}" for finding in it.findings
    ]
    for detail in [*details, *map(literal, [*it.troubles, f"{it.subject}. {it.notes}"])]:
        if len(text) + len(detail) + len(more) + 2 > _MOST_LETTERS:
            return text + more
        text += f"\n\n{detail}"
    return text


def literal(text: str) -> str:
    """As character references, which no dialect reads as syntax. Backslashes would not stop HTML, links or emoji."""
    return _SYNTAX.sub(lambda match: f"&#{ord(match[0])};", printable(" ".join(text.split())))
