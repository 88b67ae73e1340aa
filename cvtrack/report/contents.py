"""What the report holds, in order."""

from collections.abc import Callable, Iterator

from cvtrack.evaluation.record import Record
from cvtrack.report.blocks import Block, Section
from cvtrack.report.sections.analyses import analyses
from cvtrack.report.sections.estimate import differences, estimate, folds
from cvtrack.report.sections.methods import methods
from cvtrack.report.sections.predictions import predictions
from cvtrack.report.sections.provenance import provenance
from cvtrack.report.sections.search import search
from cvtrack.report.sections.splits import splits

_SECTIONS: dict[str, Callable[[Record], Iterator[Block]]] = {
    "Estimate": estimate,
    "Models compared": differences,
    "Folds": folds,
    "Splits": splits,
    "Search": search,
    "Predictions": predictions,
    "Further analyses": analyses,
    "Provenance": provenance,
    "Methods": methods,
}


def sections(record: Record) -> list[Section]:
    made = (
        Section(title, [block for block in blocks(record) if block])
        for title, blocks in _SECTIONS.items()
    )
    return [section for section in made if section.blocks]
