"""Parquet files, whose columns come with their types."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cvtrack.data.tables.grid import Grid
from cvtrack.data.tables.limits import check_size


def read_parquet(content: bytes) -> Grid:
    metadata = pq.read_metadata(pa.BufferReader(content))
    width = metadata.num_columns
    check_size(width, "columns")
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    chunks = [
        (group.column(at), metadata.schema.column(at).length)
        for group in groups
        for at in range(width)
    ]
    check_size(sum(chunk.num_values for chunk, _ in chunks), "cells")
    check_size(
        sum(
            max(chunk.total_uncompressed_size, chunk.num_values * fixed) for chunk, fixed in chunks
        ),
        "bytes",
    )

    # A text is stored once however often it is used, so it stays that way until its uses have been added up.
    # Arrow cannot do that for delta encodings, which are added up in small batches instead.
    delta = {
        chunk.path_in_schema
        for chunk, _ in chunks
        if any("BYTE_ARRAY" in name for name in chunk.encodings)
    }
    shared = sorted({chunk.path_in_schema for chunk, _ in chunks} - delta)
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=shared)
    batches, size = [], 0
    for batch in file.iter_batches(batch_size=1_000 if delta else 2**20):
        size += sum(map(_decoded_size, batch.columns))
        check_size(size, "bytes")
        batches.append(batch)
    table = pa.Table.from_batches(batches, file.schema_arrow)
    columns = [_decode(column) for column in table.columns]
    return Grid(table.column_names, columns, np.arange(1, table.num_rows + 1), decimal_point=True)


def _decoded_size(chunk: pa.Array) -> int:
    if pa.types.is_dictionary(chunk.type):
        return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()
    return chunk.nbytes


def _decode(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
