"""Reading a file of any supported type, whole or in batches."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from loantree.errors import DataError
from loantree.policy.sections import Data
from loantree.reading.delimited import read_delimited
from loantree.reading.layout import joined, without_furniture
from loantree.reading.names import tidy_names
from loantree.reading.table import Table

__all__ = ["Table", "read_batches", "read_table"]

_AS_FOUND = Data()
_PARQUET_BATCH = 1 << 17
_DAMAGE = (pa.ArrowException, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, OSError)


def read_table(path: str | os.PathLike[str], data: Data = _AS_FOUND) -> Table:
    """The whole file. A ragged row is refused."""
    batches = []
    for batch in read_batches(path, data):
        batches.append(batch)
        if batch.ragged:
            table = joined(batches)
            position = min(table.ragged)
            raise DataError(f"{path}: {table.where(position)} {table.ragged[position]}")
    return joined(batches)


def read_batches(path: str | os.PathLike[str], data: Data = _AS_FOUND) -> Iterator[Table]:
    """The file in order, as one batch or more. Only a workbook is held in memory whole."""
    try:
        yield from _batches(Path(path), data)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    except _DAMAGE as error:
        raise DataError(
            f"{path} cannot be read: {getattr(error, 'strerror', 0) or error}"
        ) from error


def _batches(path: Path, data: Data) -> Iterator[Table]:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise DataError(f"{suffix} files are not read; save it as xlsx or CSV")
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path)
    if suffix not in (".xlsx", ".xlsm"):
        return without_furniture(read_delimited(path))
    from loantree.reading.sheets import read_sheet  # openpyxl is slow to import

    try:
        return without_furniture([read_sheet(path, data)])
    except (KeyError, ValueError, SyntaxError) as error:
        raise DataError(f"not a readable workbook: {error}") from error


def _read_parquet(path: Path) -> Iterator[Table]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
        tidy_names(file.schema_arrow.names)
        batches = file.iter_batches(_PARQUET_BATCH)
        done = 0
        for batch in batches if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
            cells = pa.table(list(map(_as_shown, batch.columns)), names=batch.schema.names)
            frame = cells.to_pandas(types_mapper=pd.ArrowDtype)
            frame.index = pd.RangeIndex(len(frame)) + done + 1
            done += len(frame)
            yield Table(frame, from_file=True)


def _as_shown(cells: pa.Array) -> pa.Array:
    """A float32 3.6 is 3.5999999 once widened, which is the wrong side of a cut at 3.6."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    return cells.cast(pa.string()).cast(pa.float64()) if cells.type == pa.float32() else cells
