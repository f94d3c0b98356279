"""Reading a file of any supported type, whole or in batches."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loantree.errors import DataError, Finding
from loantree.policy.sections import Data
from loantree.tables.delimited import read_delimited
from loantree.tables.layout import Wanted, joined, strip_non_data_rows
from loantree.tables.table import BATCH_BYTES, BATCH_CELLS, TEXT_TYPES, Table, expanded
from loantree.values.names import tidy_names
from loantree.values.numbers import all_widened

_AS_FOUND = Data()
_DAMAGE = (pa.ArrowException, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, OSError)
_WORKBOOKS = (".xlsx", ".xlsm")
_PARQUET_BATCH = 1 << 17
_LONGEST_HELD = 1000
"""A column whose cells are longer on average is free text, which is never an input."""

_UNREAD = {suffix: suffix for suffix in (".xls", ".xlsb", ".ods", ".numbers", ".rds", ".rdata")}
_UNREAD |= {".sas7bdat": "SAS", ".xpt": "SAS", ".sav": "SPSS", ".dta": "Stata", ".arff": "ARFF"}


def read_table(
    path: str | os.PathLike[str],
    data: Data = _AS_FOUND,
    wanted: Wanted = (),
    usual_sheet: str | None = None,
) -> Table:
    """The whole file, as `read_batches` finds it. A ragged row is refused."""
    batches = []
    for batch in read_batches(path, data, wanted, usual_sheet):
        batches.append(_clipped(batch) if batch.separator is None else batch)
        if batch.ragged:
            table = joined(batches)
            position = min(table.ragged)
            raise DataError(f"{table.where(position)} {table.ragged[position]}").in_file(path)
    return joined(batches)


def read_batches(
    path: str | os.PathLike[str],
    data: Data = _AS_FOUND,
    wanted: Wanted = (),
    usual_sheet: str | None = None,
) -> Iterator[Table]:
    """The file in order, as one batch or more. Only a workbook is held in memory whole.

    Unless `data` names a sheet, it is one with the `wanted` columns, `usual_sheet` if that will do.
    """
    try:
        for batch in _batches(Path(path), data, wanted, usual_sheet):
            yield replace(batch, date_order=data.date_order)
    except DataError as error:
        raise error.in_file(path) from error
    except _DAMAGE as error:
        text = f"{path} cannot be read: {getattr(error, 'strerror', 0) or error}"
        raise DataError(Finding("bad_file", text, {"file": str(path)})) from error


def sheet_titles(path: Path) -> list[str]:
    """Empty for a file that is not a readable workbook."""
    if path.suffix.lower() not in _WORKBOOKS:
        return []
    from python_calamine import CalamineError

    from loantree.tables.xlsx_reader import titles_in

    try:
        return titles_in(path)[0]
    except (CalamineError, DataError):
        return []


def _batches(path: Path, data: Data, wanted: Wanted, usual_sheet: str | None) -> Iterator[Table]:
    suffix = path.suffix.lower()
    if kind := _UNREAD.get(suffix):
        raise DataError(f"{kind} files are not read; save it as CSV, xlsx or Parquet")
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path)
    if suffix not in _WORKBOOKS:
        piped = None if path.is_file() else path.read_bytes()
        return strip_non_data_rows(partial(read_delimited, path, piped, data.encoding, wanted))
    from loantree.tables.xlsx_reader import read_sheet

    return strip_non_data_rows(read_sheet(path, data, wanted, usual_sheet))


def _clipped(table: Table) -> Table:
    """A workbook or Parquet file can store one long text once, and show it in every row."""
    frame = table.frame.copy(deep=False)
    for place, (_, cells) in enumerate(table.frame.items()):
        if cells.dtype.kind == "U" and cells.nbytes > _LONGEST_HELD * len(cells):
            text = pc.utf8_slice_codeunits(pa.array(cells), 0, _LONGEST_HELD)
            frame.isetitem(place, pd.arrays.ArrowExtensionArray(text))
    return replace(table, frame=frame)


def _read_parquet(path: Path) -> Iterator[Table]:
    import pyarrow.parquet  # slow to import

    with pyarrow.parquet.ParquetFile(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
    tidy_names(schema.names)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    widest = max((one.total_byte_size // max(one.num_rows, 1) for one in groups), default=1)
    rows = min(_PARQUET_BATCH, BATCH_CELLS // max(len(schema), 1), BATCH_BYTES // (widest + 1) + 1)
    # Repeated text stays in its dictionary until it is known how many rows make a batch.
    texts = [field.name for field in schema if field.type in TEXT_TYPES]
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, read_dictionary=texts) as file:
        done = 0
        for batch in file.iter_batches(rows) if metadata.num_rows else [schema.empty_table()]:
            for part in expanded(pa.table(batch)):
                cells = pa.table(
                    list(map(_as_shown, part.columns, schema.types)), names=schema.names
                )
                frame = cells.to_pandas(types_mapper=pd.ArrowDtype)
                frame.index = pd.RangeIndex(len(frame)) + done + 1
                done += len(frame)
                yield Table(frame, from_file=True)


def _as_shown(cells: pa.ChunkedArray, stored: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if stored in TEXT_TYPES:
        return cells.cast(stored)
    if cells.type not in (pa.float32(), pa.float16()):
        return cells
    return pa.array(all_widened(np.asarray(cells)), mask=np.asarray(cells.is_null()))
