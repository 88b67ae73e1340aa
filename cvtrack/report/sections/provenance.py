"""Where the result came from."""

from collections.abc import Iterator, Mapping
from typing import Any

from cvtrack.common.text import count_of
from cvtrack.evaluation.record import Record
from cvtrack.report.blocks import Block, ReportTable, one_line


def provenance_blocks(record: Record) -> Iterator[Block]:
    info, timing = record.info, record.info.timing
    rows = dict(_origin(info.provenance)) if info.provenance else {}
    options = info.procedure.model_dump(exclude_none=True) | {"sampler": info.sampler}
    rows["Options"] = ", ".join(f"{name}={value}" for name, value in options.items())
    rows["Work"] = (
        f"{count_of(timing.fits_run, 'fit')} run, {timing.fits_reused:,} reused and "
        f"{timing.fits_pruned:,} pruned, in {timing.seconds:.1f} s on "
        f"{count_of(timing.workers, 'worker')}"
    )
    yield ReportTable(header=(), rows=[[name, one_line(text)] for name, text in rows.items()])


def _origin(facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield titled facts. Reports get passed on, so the data's path and the git remote stay out."""
    data, git = facts["data"], facts["git"]
    yield "Data", f"{facts['source']['name']}, {data['rows']:,} rows"
    yield "Fingerprint", data["digest"]
    if git:
        yield (
            "Git commit",
            f"{git['commit']}, with uncommitted changes" if git["dirty"] else git["commit"],
        )
    if facts["modules"]:
        yield "Own modules", ", ".join(facts["modules"])
    yield "Python", f"{facts['python']} on {facts['platform']}"
    yield "Packages", ", ".join(f"{name} {version}" for name, version in facts["packages"].items())
