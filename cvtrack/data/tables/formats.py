"""Opening a table's file. Its first bytes say what it is, since names often do not."""

import gzip
import io
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from cvtrack.data.tables.delimited import read_delimited
from cvtrack.data.tables.excel import read_excel
from cvtrack.data.tables.grid import Grid
from cvtrack.data.tables.limits import check_size
from cvtrack.data.tables.options import ReadOptions
from cvtrack.data.tables.parquet import read_parquet
from cvtrack.exceptions import InputError

_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"


def read_file(path: Path, target: str, read: ReadOptions) -> Grid:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(
            f"The table {str(path)!r} {problem}. Give the path of a CSV, TSV, Parquet or xlsx file."
        )
    try:
        check_size(path.stat().st_size, "bytes")
        content = _unpack(path.read_bytes())
        if content.startswith(_ZIP):
            return read_excel(content, target, read)
        if read.sheet is not None:
            raise InputError(
                f"{path.name!r} is not an xlsx workbook, so it has no sheets. Remove the option `sheet`."
            )
        if content.startswith(_OLD_EXCEL):
            raise InputError(
                f"{path.name!r} is an old or password-protected workbook. Save it as plain xlsx or CSV."
            )
        if content.startswith(_PARQUET) and b"\0" in content[:1000]:
            return read_parquet(content)
        return read_delimited(content, target, read)
    except (
        OSError,
        EOFError,
        BadZipFile,
        NotImplementedError,
        zlib.error,
        pa.ArrowInvalid,
    ) as error:
        raise InputError(
            f"{path.name!r} cannot be read ({error}). Copy or export it again."
        ) from None


def _unpack(content: bytes) -> bytes:
    if content.startswith(_GZIP):
        with gzip.open(io.BytesIO(content)) as stream:
            # The size in the trailer wraps around at 4 GiB. Counting first refuses without holding anything.
            while stream.read(2**20):
                check_size(stream.tell(), "bytes")
            stream.seek(0)
            content = stream.read()
    if content.startswith(_ZIP):
        archive = ZipFile(io.BytesIO(content))
        check_size(sum(part.file_size for part in archive.infolist()), "bytes")
        if "xl/workbook.xml" not in archive.namelist():
            parts = [
                part
                for part in archive.infolist()
                if not part.is_dir() and "__MACOSX/" not in part.filename
            ]
            if len(parts) != 1 or parts[0].flag_bits & 1:
                raise InputError(
                    "The file is an archive, but neither an xlsx workbook nor one table without a password. "
                    "Unpack the table, or save it as xlsx or CSV."
                )
            with archive.open(parts[0]) as part:
                content = part.read(parts[0].file_size)
            if content.startswith(_ZIP):
                raise InputError(
                    "The file is an archive with a workbook or another archive inside. Unpack it first."
                )
    return content
