"""Opening a table's file. Its first bytes say what it is, since names often do not."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pyarrow as pa

from cvtrack.data.tables.delimited import read_delimited
from cvtrack.data.tables.excel import read_excel
from cvtrack.data.tables.grid import Grid
from cvtrack.data.tables.options import ReadOptions, check_size
from cvtrack.data.tables.parquet import read_parquet
from cvtrack.exceptions import InputError

_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"
_PARQUET = b"PAR1"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"

_DAMAGE_ERRORS = (OSError, EOFError, BadZipFile, NotImplementedError, zlib.error, pa.ArrowInvalid)

# pandas' usual parser can miss a float's last digit, so its readings of one file differ.
_PANDAS_CSV_OPTIONS: tuple[dict[str, Any], ...] = (
    {},
    {"engine": "pyarrow"},
    {"dtype": "str"},
    {"na_filter": False},
)

Format = Literal["excel", "parquet", "delimited"]


def read_file(path: Path, target: str, read: ReadOptions) -> Grid:
    """Return the cells of a table's file, as they are written there."""
    with _opened(path) as (file_format, content):
        if file_format == "excel":
            return read_excel(content, target, read)
        if read.sheet is not None:
            raise InputError(
                f"{path.name!r} is not an xlsx workbook, so it has no sheets. Remove the option "
                "`sheet`."
            )
        return (
            read_parquet(content)
            if file_format == "parquet"
            else read_delimited(content, target, read)
        )


def pandas_readings(path: Path) -> list[Callable[[], pd.DataFrame]]:
    """Return the usual ways in which pandas reads a file. Each reads it once, when first called."""
    readers: list[Callable[[], pd.DataFrame]]
    with _opened(path) as (file_format, content):
        if file_format == "excel":
            readers = [partial(pd.read_excel, io.BytesIO(content), engine="calamine")]
        elif file_format == "parquet":
            readers = [partial(pd.read_parquet, io.BytesIO(content))]
        else:
            separator = "\t" if ".tsv" in map(str.lower, path.suffixes) else ","
            readers = [
                partial(pd.read_csv, path, sep=separator, **options)
                for options in _PANDAS_CSV_OPTIONS
            ]

    def read(reader: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        try:
            return reader().rename(columns=str).reset_index(drop=True)
        except Exception as error:  # each format has its own errors
            raise InputError(
                f"Cannot read {path} ({error}). Give a Parquet, CSV, TSV or xlsx file as pandas "
                "writes them."
            ) from None

    return [cache(partial(read, reader)) for reader in readers]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Format, bytes]]:
    """Give a file's format and unpacked content. Damage found in the block is an `InputError`."""
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(
            f"The table {str(path)!r} {problem}. Give the path of a CSV, TSV, Parquet or xlsx file."
        )
    try:
        check_size(path.stat().st_size, "bytes")
        content = _unzip(_gunzip(path.read_bytes()))
        yield _format_of(content, path), content
    except _DAMAGE_ERRORS as error:
        raise InputError(
            f"{path.name!r} cannot be read ({error}). Copy or export it again."
        ) from None


def _format_of(content: bytes, path: Path) -> Format:
    if content.startswith(_OLD_EXCEL):
        raise InputError(
            f"{path.name!r} is an old or password-protected workbook. Save it as plain xlsx or CSV."
        )
    if content.startswith(_ZIP):
        return "excel"
    return "parquet" if content.startswith(_PARQUET) and b"\0" in content[:1000] else "delimited"


def _gunzip(content: bytes) -> bytes:
    if not content.startswith(_GZIP):
        return content
    with gzip.open(io.BytesIO(content)) as stream:
        # The size in the trailer wraps around at 4 GiB. Counting first takes no memory.
        while stream.read(2**20):
            check_size(stream.tell(), "bytes")
        stream.seek(0)
        return stream.read()


def _unzip(content: bytes) -> bytes:
    """Return the one table in a zip archive. A workbook is an archive too, and stays as it is."""
    if not content.startswith(_ZIP):
        return content
    archive = ZipFile(io.BytesIO(content))
    check_size(sum(part.file_size for part in archive.infolist()), "bytes")
    if "xl/workbook.xml" in archive.namelist():
        return content

    parts = [
        part
        for part in archive.infolist()
        if not part.is_dir() and "__MACOSX/" not in part.filename
    ]
    has_password = any(part.flag_bits & 1 for part in parts)
    if len(parts) != 1 or has_password:
        raise InputError(
            "The file is an archive, but neither an xlsx workbook nor one table without a "
            "password. Unpack the table, or save it as xlsx or CSV."
        )
    with archive.open(parts[0]) as part:
        content = part.read(parts[0].file_size)
    if content.startswith(_ZIP):
        raise InputError(
            "The file is an archive with a workbook or another archive inside. Unpack it first."
        )
    return content
