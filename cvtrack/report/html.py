"""`report.html`: one file, with no script and nothing to fetch."""

from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cvtrack.common.messages import printable
from cvtrack.evaluation.record import Record
from cvtrack.report.blocks import Section
from cvtrack.report.contents import sections
from cvtrack.report.summary import verdict
from cvtrack.report.svg import draw


def _printable(value: Any) -> Any:
    return printable(value) if type(value) is str else value


_ENVIRONMENT = Environment(
    loader=PackageLoader("cvtrack.report"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_printable,
    trim_blocks=True,
    lstrip_blocks=True,
    optimized=False,  # compiling costs more than rendering
)
# Compiled on import, which happens while the fits run.
_PAGE = _ENVIRONMENT.get_template("page.html")
_STYLE = _ENVIRONMENT.get_template("style.css")


def render(record: Record, run_id: str) -> str:
    return page(record, run_id, sections(record), whole=True)


def page(record: Record, run_id: str, parts: list[Section], whole: bool, url: str = "") -> str:
    """A whole document, or a fragment to stand in another."""
    grouped = [
        (it.title, [(kind.__name__, list(run)) for kind, run in groupby(it.blocks, type)])
        for it in parts
    ]
    return _PAGE.render(
        verdict=verdict(record, run_id),
        sections=grouped,
        whole=whole,
        url=url,
        draw=draw,
        css=_STYLE,
    )
