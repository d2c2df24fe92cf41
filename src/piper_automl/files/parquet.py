"""A table from Parquet, whole or in parts. An index with a name is a column, as it would be in a CSV file."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from piper_automl.files import memory
from piper_automl.tables.frames import from_arrow
from piper_automl.utils import limits

# Without a buffer, Arrow would read a whole row group for each batch.
_BUFFER_BYTES = 2**20
# A column that is stored as a dictionary takes more in memory than unpacked in the file.
_BYTES_OF_A_CELL = 8


def read_parquet(path: Path) -> pd.DataFrame:
    rows, columns, size = _shape(path)
    memory.require_room(path, memory.PARQUET, rows=rows, columns=columns, size=size)
    return _with_index_as_columns(from_arrow(pyarrow.parquet.read_table(path)))


def parquet_parts(path: Path, bytes_for: Callable[[int], int]) -> Iterator[pd.DataFrame]:
    """Yield the rows in parts. `bytes_for` gives a part's size from the number of columns."""
    rows, columns, unpacked = _shape(path)
    size = bytes_for(columns)
    whole = max(unpacked, _BYTES_OF_A_CELL * rows * columns)
    if whole <= size or not rows:
        yield read_parquet(path)
        return
    limits.require_within(columns, limits.COLUMNS, path, "columns")
    schema = pyarrow.parquet.ParquetDataset(path).schema
    # Of an index that counts the rows, pandas stores only the start and the step.
    ranges = [each for each in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(each, dict)]
    done = 0
    for batch in _batches(path, max(rows * size // whole, 1)):
        frame = from_arrow(pa.Table.from_batches([batch]).replace_schema_metadata(schema.metadata))
        for each in ranges:
            frame.index = pd.Index(each["start"] + each["step"] * (done + np.arange(len(frame))), name=each["name"])
        done += len(frame)
        yield _with_index_as_columns(frame)


def _batches(path: Path, rows: int) -> Iterator[pa.RecordBatch]:
    if path.is_dir():
        dataset = pyarrow.parquet.ParquetDataset(path)
        for fragment in dataset.fragments:
            yield from fragment.to_batches(dataset.schema, batch_size=rows, batch_readahead=0)
        return
    with pyarrow.parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
        yield from file.iter_batches(rows)


def _shape(path: Path) -> tuple[int, int, int]:
    """Return the numbers of rows, of columns and of unpacked bytes."""
    files = [pyarrow.parquet.read_metadata(each) for each in pyarrow.parquet.ParquetDataset(path).files]
    size = sum(each.row_group(group).total_byte_size for each in files for group in range(each.num_row_groups))
    return sum(each.num_rows for each in files), max((each.num_columns for each in files), default=0), size


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.reset_index([name for name in frame.index.names if name is not None and name not in frame.columns])
