"""Small files that unpack past the real limits are refused by a process that could not hold them."""

import gzip
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

CAPPED = """
import resource, sys
from pathlib import Path
from cvtrack.data.tables.load import load_table
from cvtrack.exceptions import InputError

resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        load_table(Path(path), target="y")
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_oversized_tables_are_refused_under_a_cap_on_memory_and_time(tmp_path, workbook):
    expected = {}

    def case(name, limit):
        expected[tmp_path / name] = limit
        return tmp_path / name

    with case("plain", "bytes").open("wb") as file:
        file.truncate(2**31 + 1)
    case("long.gz", "bytes").write_bytes(gzip.compress(b"1,2\n" * 2**20) * 2_000)
    case("cells.gz", "cells").write_bytes(gzip.compress(b",,,\n" * 2**20) * 50)
    case("wide", "columns").write_text("y" + ",x" * 100_000)

    far = '<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    workbook({"Data": far}).rename(case("far.xlsx", "cells"))
    workbook({"Data": '<row><c t="s"><v>0</v></c></row>' * 5_000}, "a" * 10**6).rename(case("shared.xlsx", "bytes"))

    repeated = pa.DictionaryArray.from_arrays(np.zeros(5_000, dtype=np.int32), ["a" * 10**6])
    pq.write_table(pa.table({"y": repeated}), case("shared.parquet", "bytes"), store_schema=False)
    empty = pa.table({"y": pa.nulls(201_000_000)})
    pq.write_table(empty, case("long.parquet", "cells"))

    done = subprocess.run([sys.executable, "-c", CAPPED, *expected], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert [line.partition(". ")[0].split()[-1] for line in done.stdout.splitlines()] == list(expected.values())
