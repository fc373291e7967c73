"""The rows of a Parquet file, read in a bounded amount of memory."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute
from pyarrow.parquet import ParquetFile

from ciagent.core.errors import CiagentError
from ciagent.core.files.expansion import ALLOWED_TABLE_BYTES, refuse_expansion
from ciagent.core.files.exports import MANIFEST, PARQUET_KEY

_BATCH_BYTES = 32 * 2**20
_MAX_BATCH_ROWS = 512
_MIN_BYTES_PER_VALUE = 16


def parquet_rows(file: IO[bytes]) -> Iterator[dict[str, Any]]:
    try:
        packed = file.seek(0, 2)
        table = ParquetFile(file)
        if PARQUET_KEY.encode() in (table.metadata.metadata or {}):
            raise CiagentError(
                "one file of a ciagent export",
                hint=f"Import the folder that holds {MANIFEST}. Without it, export again.",
            )
        unpacked = 1
        for size in _unpacked_sizes(file, table.metadata):
            unpacked += size
            refuse_expansion(packed, unpacked, is_table=True)
        rows = min(_MAX_BATCH_ROWS, 1 + _BATCH_BYTES * table.metadata.num_rows // unpacked)
        for batch in table.iter_batches(batch_size=rows):
            yield from batch.to_pylist(maps_as_pydicts="lossy")
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        hint = "Export it again."
        raise CiagentError("the Parquet file is truncated or corrupt", hint=hint) from None


def _unpacked_sizes(file: IO[bytes], metadata: Any) -> Iterator[int]:
    """Sizes that add up to about that of the values, so that the caller can stop at a limit.

    The metadata counts a text once, however many rows repeat it. So a column that could be large
    is measured, without making a copy of the text for each row.
    """
    chunks = [
        (group, metadata.row_group(group).column(column))
        for group in range(metadata.num_row_groups)
        for column in range(metadata.num_columns)
    ]
    texts = []
    for group, chunk in chunks:
        width = _MIN_BYTES_PER_VALUE
        if chunk.physical_type == "FIXED_LEN_BYTE_ARRAY" and chunk.has_dictionary_page:
            width = max(width, _fixed_width(metadata, chunk.path_in_schema))
        yield chunk.total_uncompressed_size + chunk.num_values * width
        if chunk.physical_type == "BYTE_ARRAY":
            texts.append((group, chunk))
    if sum(c.num_values * c.total_uncompressed_size for _, c in texts) < ALLOWED_TABLE_BYTES:
        return
    for group, chunk in texts:
        column = [chunk.path_in_schema]
        if "DELTA_BYTE_ARRAY" in chunk.encodings:  # each text may repeat the one before it
            reader = ParquetFile(file, metadata=metadata)
            rows = 1 + _BATCH_BYTES // (1 + chunk.total_uncompressed_size)
        elif chunk.has_dictionary_page:
            reader, rows = ParquetFile(file, metadata=metadata, read_dictionary=column), 2**16
        else:
            continue
        for batch in reader.iter_batches(rows, row_groups=[group], columns=column):
            yield sum(map(_text_bytes, batch.columns))


def _fixed_width(metadata: Any, path: str) -> int:
    return max(int(column.length) for column in metadata.schema if column.path == path)


def _text_bytes(array: Any) -> int:
    kind = array.type
    if pa.types.is_dictionary(kind):
        lengths = pa.compute.binary_length(array.dictionary).take(array.indices)
        return int(pa.compute.sum(lengths).as_py() or 0)
    if pa.types.is_struct(kind):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(kind) else int(array.nbytes)
