"""Writing rows as CSV, TSV, Parquet or xlsx, with no cell that runs as a formula."""

import bz2
import codecs
import datetime
import gzip
import lzma
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import PurePath
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loantree.errors import DataError
from loantree.files import scratch_folder
from loantree.tables.streams import checked_encoding
from loantree.values.column import Integers
from loantree.values.numbers import SIGNED, UNPADDED, Mark, spell
from loantree.values.series import Series, arrow_text, distinct, text_of

_FORMULA = r"^(?:[\t\r]|[\s\pZ]*[-+=@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda out: gzip.GzipFile("", "wb", 6, out, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
}
_LINES_AT_ONCE = 1 << 15
_SHEET_ROWS = 1_048_575
_ROWS_AT_ONCE = 1 << 16
_WIDEST = 60
_DATE = re.compile(r"(?:19|2[0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}(?:[ T][0-9:]{8}(?:\.0+)?)?")
_FIRST_DAY = datetime.datetime(1900, 3, 1)  # Excel's calendar is wrong before it
_DAY_ZERO = datetime.datetime(1899, 12, 30)


class Dialect(NamedTuple):
    """How the reader's spreadsheet wants text. Text cells already use the `decimal` mark."""

    separator: str | None = None
    decimal: Mark = "."
    bom: bool = False
    texts: frozenset[int] = frozenset()
    encoding: str | None = None

    def for_text(self, suffix: str) -> tuple[str, Mark]:
        """The separator, which only CSV leaves open, and the mark for typed numbers."""
        if not self.separator:
            return _SEPARATORS[suffix], "."
        return "\t" if _SEPARATORS[suffix] == "\t" else self.separator, self.decimal


class Rows(NamedTuple):
    """Row `i` is `cells[i]`, `answers[which[i]]` and then `last[i]`. Many rows share an answer."""

    cells: pa.Table
    answers: pa.Table
    which: Integers
    dialect: Dialect = Dialect()
    last: pa.Table = pa.table({})

    def whole(self) -> pa.Table:
        parts = self.cells, self.answers.take(self.which), self.last
        return pa.table([one for part in parts for one in part.columns], names=self.names())

    def names(self) -> list[str]:
        return [*self.cells.column_names, *self.answers.column_names, *self.last.column_names]


Writer: TypeAlias = Callable[[Iterable[Rows], BinaryIO], None]


def write_table(
    table: pa.Table | pd.DataFrame,
    out: BinaryIO,
    name: str = "",
    *,
    separator: str | None = None,
    decimal: Mark = ".",
    encoding: str | None = None,
) -> None:
    """Write the table, without a frame's index, in the format that the file `name` asks for.

    `separator` is for CSV, and is by default a comma, or a semicolon beside a decimal comma.
    """
    if isinstance(table, pd.DataFrame):
        columns = [_as_arrow(cells, decimal) for _, cells in table.items()]
        table = pa.table(columns, names=list(map(str, table)))
    dialect = Dialect(separator or (";" if decimal == "," else ","), decimal, encoding=encoding)
    rows = Rows(pa.table({}), table, np.arange(len(table)), dialect)
    try:
        writer_for(name, "Table")([rows], out)
    except UnicodeEncodeError as error:
        raise DataError(f"{encoding} cannot hold {error.object[error.start]!r}") from error


def write_tables(batches: Iterable[pa.Table], out: BinaryIO, name: str) -> None:
    """Write batches of one schema as one table. A column of text stays text in a workbook too."""

    def rows(table: pa.Table) -> Rows:
        texts = frozenset(at for at, kind in enumerate(table.schema.types) if kind == pa.string())
        return Rows(pa.table({}), table, np.arange(len(table)), Dialect(texts=texts))

    writer_for(name, "Table")(map(rows, batches), out)


def _as_arrow(cells: Series, decimal: Mark) -> pa.Array | pa.ChunkedArray:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers among words, or huge ones
        return text_of(cells, decimal)


def writer_for(name: str, title: str = "Scored") -> Writer:
    """The writer that a file name asks for. With no extension, CSV. `title` names a sheet."""
    path = PurePath(name.lower())
    compress = _COMPRESSORS.get(path.suffix)
    suffix = PurePath(path.stem).suffix if compress else path.suffix
    if suffix in _SEPARATORS:
        return partial(_write_delimited, suffix=suffix, compress=compress)
    if path.suffix == ".xlsx":
        return partial(_write_workbook, title=title)
    if path.suffix not in (".parquet", ".pq"):
        raise DataError(
            f"cannot write {name}: end the name with .csv, .tsv (either with .gz, .bz2 or .xz "
            "after it), .parquet or .xlsx"
        )
    return _write_parquet


def _write_delimited(
    batches: Iterable[Rows], out: BinaryIO, suffix: str, compress: Callable[[BinaryIO], Any] | None
) -> None:
    with ExitStack() as stack:
        stream = stack.enter_context(compress(out)) if compress else out
        for number, rows in enumerate(batches):
            if not rows.names():
                return
            if number == 0:
                if encoding := rows.dialect.encoding:
                    stream = codecs.EncodedFile(stream, "utf-8", checked_encoding(encoding))
                separator, decimal = rows.dialect.for_text(suffix)
                fields = partial(_fields, separator=separator, decimal=decimal)
                header = separator.join(fields(pa.chunked_array([rows.names()])).to_pylist())
                stream.write(f"{header}\n".encode("utf-8-sig" if rows.dialect.bom else "utf-8"))
            answers, cells, last = (
                list(map(fields, one.columns)) for one in (rows.answers, rows.cells, rows.last)
            )
            answers = [_join(answers, separator)]
            ending = last or answers
            ending[-1] = _join([ending[-1], "\n"], "")
            for start in range(0, len(rows.which), _LINES_AT_ONCE):
                part = slice(start, start + _LINES_AT_ONCE)
                before, after = ([column[part] for column in some] for some in (cells, last))
                lines = _join([*before, answers[0].take(rows.which[part]), *after], separator)
                stream.write(content_of(lines))


def _fields(column: pa.ChunkedArray, separator: str, decimal: Mark) -> pa.Array:
    """Cells as CSV holds them. A spreadsheet shows what follows an apostrophe as text."""
    text = arrow_text(column, decimal).combine_chunks()
    if not len(text):
        return text
    content = content_of(text).to_pybytes()
    # Most columns hold only plain numbers, which is much quicker to tell.
    signs = content.translate(None, b"0123456789.")
    if not signs or signs == b"-" * pc.starts_with(text, "-").true_count:
        return text
    risky = pc.match_substring_regex(text, _FORMULA)
    if risky.true_count:
        risky = pc.and_not(risky, pc.match_substring_regex(text, SIGNED))
    if risky.true_count:
        text = pc.if_else(risky, _join(["'", text], ""), text)
    # A spreadsheet may split at a semicolon or tab too, which would start a new cell.
    special = f'{separator}";\t\r\n'
    if not any(letter.encode() in content for letter in special):
        return text
    quoted = _join(['"', pc.replace_substring(text, '"', '""'), '"'], "")
    return pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)


def _join(parts: list[Any], between: str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, between)


def content_of(text: pa.Array) -> pa.Buffer:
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


class _Cell(NamedTuple):
    value: str | float
    format: str | None = None


def _write_workbook(batches: Iterable[Rows], out: BinaryIO, title: str) -> None:
    """One sheet, with numbers, percentages and dates as typed cells, and all else as text."""
    import xlsxwriter  # slow to import

    with scratch_folder() as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        with xlsxwriter.Workbook(out, options) as workbook:
            sheet = workbook.add_worksheet(title)
            style = cache(lambda format: format and workbook.add_format({"num_format": format}))
            done = 0
            for number, rows in enumerate(batches):
                table = rows.whole()
                if done + len(table) > _SHEET_ROWS:
                    raise DataError(
                        f"a sheet holds at most {_SHEET_ROWS:,} rows; write CSV or Parquet"
                    )
                if number == 0:
                    _head(sheet, table, workbook.add_format({"bold": True}))
                for start in range(0, len(table), _ROWS_AT_ONCE):
                    part = table.slice(start, _ROWS_AT_ONCE)
                    _fill(sheet, done + start + 1, part, rows.dialect, style)
                done += len(table)


def _head(sheet: Any, table: pa.Table, bold: Any) -> None:
    sheet.freeze_panes(1, 0)
    for place, name in enumerate(table.column_names):
        text = arrow_text(table.column(place))
        longest = max(len(name), pc.max(pc.utf8_length(text)).as_py() or 0)
        sheet.set_column(place, place, min(longest + 2, _WIDEST))
        sheet.write_string(0, place, name, bold)


def _fill(
    sheet: Any, first: int, table: pa.Table, dialect: Dialect, style: Callable[[Any], Any]
) -> None:
    """Never by `sheet.write`, which takes text that starts with = for a formula."""
    decimal, texts = dialect.decimal, dialect.texts
    columns = []
    for place, column in enumerate(table.columns):
        floats = pa.types.is_floating(column.type)
        which, spellings = distinct(arrow_text(column, "." if floats else decimal))
        cell = _float if floats else _Cell if place in texts else partial(_typed, decimal=decimal)
        calls = []
        for value, format in map(cell, spellings):
            write = sheet.write_string if isinstance(value, str) else sheet.write_number
            calls.append((write, value, style(format)))
        columns.append(map(calls.__getitem__, which.tolist()))
    for row, cells in enumerate(zip(*columns, strict=True), first):
        for place, (write, value, format) in enumerate(cells):
            if value != "":
                write(row, place, value, format)


def _float(text: str) -> _Cell:
    """A sheet has no number for an infinity."""
    return _Cell(float(text) if text[-1:].isdigit() else text)


def _typed(text: str, decimal: Mark) -> _Cell:
    """A number keeps the decimals that it shows. One that would lose a digit stays text."""
    if found := UNPADDED[decimal].fullmatch(text):
        whole, fraction, percent = found.groups("")
        digits = f"{whole}.{fraction}".rstrip("0").rstrip(".")
        if len(digits.replace(".", "").lstrip("-0")) <= 15 or spell(float(digits)) == digits:
            format = f"0.{'0' * len(fraction)}".rstrip(".")
            if percent:
                return _Cell(float(f"{digits}e-2"), f"{format}%")
            return _Cell(float(digits), format if fraction.endswith("0") else None)
    elif _DATE.fullmatch(text):
        with suppress(ValueError):
            if (moment := datetime.datetime.fromisoformat(text)) >= _FIRST_DAY:
                days = (moment - _DAY_ZERO) / datetime.timedelta(days=1)
                return _Cell(days, "yyyy-mm-dd" if days.is_integer() else "yyyy-mm-dd hh:mm:ss")
    return _Cell(text)
