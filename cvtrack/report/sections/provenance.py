"""Where the result came from."""

from collections.abc import Iterator, Mapping
from typing import Any

from cvtrack.evaluation.record import Record
from cvtrack.report.blocks import Block, Table, cell, counted


def provenance(record: Record) -> Iterator[Block]:
    about, took = record.about, record.about.timing
    options = about.procedure.model_dump(exclude_none=True) | {"sampler": about.sampler}
    work = (
        f"{counted(took.fits_run, 'fit')} run, {took.fits_reused:,} reused and "
        f"{took.fits_pruned:,} pruned, in {took.seconds:.1f} s on {counted(took.workers, 'worker')}"
    )
    rows = [
        *(_facts(about.provenance) if about.provenance else ()),
        ("Options", _pairs(options, "=")),
        ("Work", work),
    ]
    yield Table("", (), [[name, cell(text)] for name, text in rows])


def _facts(facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Reports get passed on, so the data's path and the git remote stay in the run."""
    data, git = facts["data"], facts["git"]
    yield "Data", f"{facts['source']['name']}, {data['rows']:,} rows"
    yield "Fingerprint", data["digest"]
    if git:
        yield "Git commit", git["commit"] + ", with uncommitted changes" * git["dirty"]
    if facts["modules"]:
        yield "Own modules", ", ".join(facts["modules"])
    yield "Python", f"{facts['python']} on {facts['platform']}"
    yield "Packages", _pairs(facts["packages"], " ")


def _pairs(values: Mapping[str, Any], between: str) -> str:
    return ", ".join(f"{name}{between}{value}" for name, value in values.items())
