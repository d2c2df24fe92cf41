"""Reading Parquet, whole or in parts. An index with a name is a column, as it would be in a CSV file."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from piper_automl.files import memory
from piper_automl.tables.frames import from_arrow
from piper_automl.utils import limits

_BUFFER_BYTES, _BYTES_OF_A_CELL = 2**20, 8


def read_parquet(path: Path) -> pd.DataFrame:
    rows, columns, size = _shape(path)
    memory.require_room(path, memory.PARQUET, rows=rows, columns=columns, size=size)
    return _with_index_as_columns(from_arrow(pyarrow.parquet.read_table(path)))


def parquet_parts(path: Path, bytes_for: Callable[[int], int]) -> Iterator[pd.DataFrame]:
    """`bytes_for` gives a part's size from the number of columns."""
    rows, columns, unpacked = _shape(path)
    size = bytes_for(columns)
    if (whole := max(unpacked, _BYTES_OF_A_CELL * rows * columns)) <= size or not rows:
        yield read_parquet(path)
        return
    limits.require_within(columns, limits.COLUMNS, path, "columns")
    dataset, count, done = pyarrow.parquet.ParquetDataset(path), max(rows * size // whole, 1), 0
    indexes = (dataset.schema.pandas_metadata or {}).get("index_columns", ())
    for batch in _batches(path, count):
        frame = from_arrow(pa.Table.from_batches([batch]).replace_schema_metadata(dataset.schema.metadata))
        for each in (each for each in indexes if isinstance(each, dict)):  # Only its ends are stored.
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
    """The rows, the columns and the unpacked bytes."""
    files = [pyarrow.parquet.read_metadata(each) for each in pyarrow.parquet.ParquetDataset(path).files]
    size = sum(each.row_group(group).total_byte_size for each in files for group in range(each.num_row_groups))
    return sum(each.num_rows for each in files), max((each.num_columns for each in files), default=0), size


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.reset_index([name for name in frame.index.names if name is not None and name not in frame.columns])
