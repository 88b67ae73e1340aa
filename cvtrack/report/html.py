"""`report.html`: one file, with no script and nothing to fetch."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from cvtrack.common.text import printable
from cvtrack.evaluation.record import Record
from cvtrack.report.blocks import Block, ReportTable, Section
from cvtrack.report.plot import Plot
from cvtrack.report.sections.analyses import analysis_blocks
from cvtrack.report.sections.estimate import difference_blocks, estimate_blocks, fold_blocks
from cvtrack.report.sections.features import feature_blocks
from cvtrack.report.sections.methods import methods_blocks
from cvtrack.report.sections.predictions import prediction_blocks
from cvtrack.report.sections.provenance import provenance_blocks
from cvtrack.report.sections.search import search_blocks
from cvtrack.report.sections.segments import segment_blocks
from cvtrack.report.sections.splits import split_blocks
from cvtrack.report.sections.targets import target_blocks
from cvtrack.report.summary import overview
from cvtrack.report.svg import draw

_SECTIONS: dict[str, Callable[[Record], Iterator[Block]]] = {
    "Estimate": estimate_blocks,
    "Targets": target_blocks,
    "Segments": segment_blocks,
    "Models compared": difference_blocks,
    "Folds": fold_blocks,
    "Splits": split_blocks,
    "Search": search_blocks,
    "Predictions": prediction_blocks,
    "Features": feature_blocks,
    "Further analyses": analysis_blocks,
    "Provenance": provenance_blocks,
    "Methods": methods_blocks,
}
_CSS_CLASSES = {Plot: "Plot", ReportTable: "Table", str: "str"}

_ENVIRONMENT = Environment(
    loader=PackageLoader("cvtrack.report"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: printable(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
    optimized=False,  # compiling costs more than rendering
)
# These are compiled on import, which happens while the fits run.
_PAGE = _ENVIRONMENT.get_template("page.html")
_STYLE = _ENVIRONMENT.get_template("style.css")


def report_sections(record: Record) -> list[Section]:
    """Return the sections that have something to show, in order."""
    sections = [
        Section(title, list(filter(None, blocks(record)))) for title, blocks in _SECTIONS.items()
    ]
    return [section for section in sections if section.blocks]


def report_html(record: Record, run_id: str) -> str:
    """Return the whole report, as a document."""
    return _render(record, run_id, report_sections(record), is_document=True)


def summary_html(record: Record, run_id: str, url: str) -> str:
    """Return the top of the report, as a fragment for a notebook."""
    return _render(
        record, run_id, [Section("", list(estimate_blocks(record)))], is_document=False, url=url
    )


def _render(
    record: Record, run_id: str, sections: list[Section], is_document: bool, url: str = ""
) -> str:
    return _PAGE.render(
        overview=overview(record, run_id),
        sections=[(section.title, _group_by_kind(section.blocks)) for section in sections],
        is_document=is_document,
        url=url,
        draw=draw,
        css=_STYLE,
    )


def _group_by_kind(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    return [(_CSS_CLASSES[kind], list(group)) for kind, group in groupby(blocks, type)]
