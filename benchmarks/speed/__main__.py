"""`python -m benchmarks.speed [PART ...]` prints the tables of docs/performance.md. It needs an idle machine."""

import argparse

from benchmarks.speed import costs, interfaces, race

PARTS = {
    part.__name__: part
    for part in (
        *(race.race, race.unseen, race.workers, race.quality),
        *(costs.overhead, costs.startup, costs.growth, costs.memory),
        *(interfaces.interfaces, interfaces.tracking),
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"By default, all of: {', '.join(PARTS)}")
parser.add_argument("--jobs", nargs="+", help="For race, workers and quality: only these jobs")
arguments = parser.parse_args()
for name in arguments.parts or PARTS:
    if name not in PARTS:
        parser.error(f"there is no part {name!r}")
    PARTS[name](*[arguments.jobs] if arguments.jobs else [])
