"""Where the result came from, and the analyses that were asked for."""

from collections.abc import Iterator
from typing import Any

from cvtrack.record import Record
from cvtrack.report.page import Block, Table, cell, counted, frame_table


def analyses(record: Record) -> Iterator[Block]:
    for name, frame in record.analyses.items():
        yield frame_table(name.replace("_", " ").capitalize(), frame)


def provenance(record: Record) -> Iterator[Block]:
    about, took = record.about, record.about.timing
    facts: dict[str, Any] = {
        "options": about.procedure.model_dump(exclude_none=True) | {"sampler": about.sampler},
        "work": f"{counted(took.fits_run, 'fit')} run, {took.fits_reused:,} reused and {took.fits_pruned:,} pruned, "
        f"in {took.seconds:.1f} s on {counted(took.workers, 'worker')}",
    }
    yield Table("", (), [[name, _inline(value)] for name, value in (facts | about.provenance).items()])


def _inline(value: Any) -> str:
    return cell(", ".join(f"{key} {item}" for key, item in value.items()) if isinstance(value, dict) else value)
