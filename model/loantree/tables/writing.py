"""Writing scored rows as CSV, TSV, Parquet or xlsx, with no cell that runs as a formula."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import PurePath
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loantree.column import Integers
from loantree.errors import DataError
from loantree.reading.cells import text_of
from loantree.reading.numbers import spell

_FORMULA = r"^(?:[\t\r]|[\s\pZ]*[-+=@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
_SIGNED_NUMBER = r"^ *[-+] ?(?:[$€£]?[.,]?\d[\d.,'’\pZ]*(?:[eE][-+]?\d+)?[%$€£]?)? *$"
_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda out: gzip.GzipFile("", "wb", 6, out, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
}
_LINES_AT_ONCE = 1 << 15
_SHEET_ROWS = 1_048_575


class Rows(NamedTuple):
    """Row `i` is `cells[i]` followed by `answers[which[i]]`. Many rows share an answer."""

    cells: pa.Table
    answers: pa.Table
    which: Integers

    def whole(self) -> pa.Table:
        answers = self.answers.take(self.which)
        return pa.table([*self.cells.columns, *answers.columns], names=self.names())

    def names(self) -> list[str]:
        return [*self.cells.column_names, *self.answers.column_names]


Writer: TypeAlias = Callable[[Iterable[Rows], BinaryIO], None]


def writer_for(name: str) -> Writer:
    """The writer that a file name asks for. With no extension, CSV."""
    path = PurePath(name.lower())
    compress = _COMPRESSORS.get(path.suffix)
    suffix = PurePath(path.stem).suffix if compress else path.suffix
    if suffix in _SEPARATORS:
        return partial(_write_delimited, separator=_SEPARATORS[suffix], compress=compress)
    writers = {".parquet": _write_parquet, ".pq": _write_parquet, ".xlsx": _write_sheet}
    if path.suffix not in writers:
        raise DataError(
            f"cannot write {name}: end the name with .csv, .tsv (either with .gz, .bz2 or .xz "
            "after it), .parquet or .xlsx"
        )
    return writers[path.suffix]


def _write_delimited(
    batches: Iterable[Rows],
    out: BinaryIO,
    separator: str,
    compress: Callable[[BinaryIO], Any] | None,
) -> None:
    with ExitStack() as stack:
        stream = stack.enter_context(compress(out)) if compress else out
        for number, rows in enumerate(batches):
            if number == 0:
                header = _fields(pa.chunked_array([rows.names()]), separator).to_pylist()
                stream.write(f"{separator.join(header)}\n".encode())
            answers = [_fields(column, separator) for column in rows.answers.columns]
            endings = _join([_join(answers, separator), "\n"], "")
            cells = [_fields(column, separator) for column in rows.cells.columns]
            for start in range(0, len(rows.which), _LINES_AT_ONCE):
                part = slice(start, start + _LINES_AT_ONCE)
                parts = [*(column[part] for column in cells), endings.take(rows.which[part])]
                stream.write(_content(_join(parts, separator)))


def _fields(column: pa.ChunkedArray, separator: str) -> pa.Array:
    """Cells as CSV holds them. A spreadsheet shows what follows an apostrophe as text."""
    text = _as_text(column).combine_chunks()
    if not len(text):
        return text
    content = _content(text).to_pybytes()
    if not content.translate(None, b"0123456789."):  # most columns, and much quicker to tell
        return text
    risky = pc.match_substring_regex(text, _FORMULA)
    if risky.true_count:
        risky = pc.and_not(risky, pc.match_substring_regex(text, _SIGNED_NUMBER))
    if risky.true_count:
        text = pc.if_else(risky, _join(["'", text], ""), text)
    # A spreadsheet may split at a semicolon or tab too, which would start a new cell.
    special = f'{separator}";\t\r\n'
    if not any(letter.encode() in content for letter in special):
        return text
    quoted = _join(['"', pc.replace_substring(text, '"', '""'), '"'], "")
    return pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return text_of(column.to_pandas(types_mapper=pd.ArrowDtype)).cast(pa.string())


def _join(parts: list[Any], between: str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, between)


def _content(text: pa.Array) -> pa.Buffer:
    """All the cells' bytes, end to end, as Arrow already holds them."""
    _, offsets, data = text.buffers()
    first, last = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]]
    return data[int(first) : int(last)]


def _write_parquet(batches: Iterable[Rows], out: BinaryIO) -> None:
    import pyarrow.parquet

    with ExitStack() as stack:
        writer = None
        for table in map(Rows.whole, batches):
            writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(out, table.schema))
            writer.write_table(table)


def _write_sheet(batches: Iterable[Rows], out: BinaryIO) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    def cell(text: str) -> Any:
        if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", text) and spell(float(text)) == text:
            return float(text)
        typed = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
        typed.data_type = "s"  # else text that starts with = is stored as a formula
        return typed if text else None

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("Scored")
    written = 0
    for number, table in enumerate(map(Rows.whole, batches)):
        if (written := written + len(table)) > _SHEET_ROWS:
            raise DataError(f"a sheet holds at most {_SHEET_ROWS:,} rows; write CSV or Parquet")
        if number == 0:
            sheet.append(list(map(cell, table.column_names)))
        for row in zip(*(_as_text(column).to_pylist() for column in table.columns), strict=True):
            sheet.append(list(map(cell, row)))
    workbook.save(out)
