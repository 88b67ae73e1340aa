"""Reading Parquet files, whose columns come with their types."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cvtrack.data.tables.grid import Grid
from cvtrack.data.tables.options import check_size


def read_parquet(content: bytes) -> Grid:
    metadata = pq.read_metadata(pa.BufferReader(content))
    check_size(metadata.num_columns, "columns")
    chunks, n_bytes = [], 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for position in range(metadata.num_columns):
            chunk = group.column(position)
            fixed_length = metadata.schema.column(position).length
            n_bytes += max(chunk.total_uncompressed_size, chunk.num_values * fixed_length)
            chunks.append(chunk)
    check_size(sum(chunk.num_values for chunk in chunks), "cells")
    check_size(n_bytes, "bytes")

    table = _read_within_limit(content, chunks)
    columns = [_decode(column) for column in table.columns]
    return Grid(table.column_names, columns, np.arange(1, table.num_rows + 1), decimal_point=True)


def _read_within_limit(content: bytes, chunks: list[Any]) -> pa.Table:
    """Read the table, unless its texts pass the size limit once each use is counted.

    A text is stored once however often it is used, and stays so until the uses are added up.
    Arrow cannot do that for delta encodings, which are added up in small batches instead.
    """
    paths = {chunk.path_in_schema for chunk in chunks}
    delta_encoded = {
        chunk.path_in_schema
        for chunk in chunks
        if any("BYTE_ARRAY" in encoding for encoding in chunk.encodings)
    }
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=sorted(paths - delta_encoded))
    batches, n_bytes = [], 0
    for batch in file.iter_batches(batch_size=1_000 if delta_encoded else 2**20):
        n_bytes += sum(map(_decoded_size, batch.columns))
        check_size(n_bytes, "bytes")
        batches.append(batch)
    return pa.Table.from_batches(batches, file.schema_arrow)


def _decoded_size(chunk: pa.Array) -> int:
    if pa.types.is_dictionary(chunk.type):
        return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()
    return chunk.nbytes


def _decode(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
