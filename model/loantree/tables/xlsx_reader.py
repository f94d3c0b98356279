"""Excel workbooks. A cell reads as it is shown where that changes its meaning: 83.7%, 00501."""

import datetime
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.parsers.expat import ExpatError
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import python_calamine as calamine

from loantree.errors import DataError, Finding, Message
from loantree.phrases import counted, did_you_mean
from loantree.policy.sections import Data
from loantree.tables.layout import HEAD_ROWS, Wanted, find_header, lacking_names
from loantree.tables.table import Table, expanded
from loantree.tables.xlsx_parts import PERCENT, Package
from loantree.tables.xlsx_values import Values, read_values
from loantree.values.names import tidy_names
from loantree.values.numbers import Mark, spell, spell_exactly
from loantree.values.parsing import UNCALCULATED


class _Sheet(NamedTuple):
    """`size` is that of its XML, and `head` is its first rows as text."""

    title: str
    size: int
    values: Values
    formulas: bool
    head: list[tuple[str, ...]]

    def has_table(self) -> bool:
        return sum(len(row) - row.count("") > 1 for row in self.head) > 1

    def header(self, wanted: Wanted) -> Sequence[str]:
        try:
            return self.head[find_header(self.head, wanted)]
        except DataError:
            return ()


def read_sheet(
    path: Path, data: Data, wanted: Wanted, usual: str | None
) -> Callable[[], Iterator[Table]]:
    """Reads the sheet once, and returns a function that gives it in batches."""
    decimal = data.decimal or "."
    try:
        with ZipFile(path) as archive:
            package = Package(archive)
            sheet, notes = _chosen(path, package, data.sheet, wanted, usual)
            formats = package.formats(sheet.title)
            uncalculated = list(package.uncalculated(sheet.title)) if sheet.formulas else []
    except (calamine.CalamineError, KeyError, ValueError, SyntaxError, ExpatError) as error:
        raise DataError(f"not a readable workbook: {error}") from error
    values = _marked(sheet.values, uncalculated)
    columns = values.cells
    while columns and all(cell == "" for cell in columns[-1]):
        columns.pop()
    texts = frozenset(at for at, cells in enumerate(columns) if set(map(type, cells)) == {str})
    for cells, column in zip(columns, values.columns, strict=False):
        _show(cells, values.rows, formats.get(column, {}), decimal)
    head = _head(columns)
    place = find_header(head, wanted)
    names = tidy_names(head[place], f"row {values.rows[place] + 1}")
    body = pa.table([_column(cells[place + 1 :], decimal) for cells in columns], names=names)
    records = np.array(values.rows[place + 1 :], np.int64) + 1
    if above := values.rows[place]:
        notes.append(f"Skipped {counted(above, 'row')} above the header.")

    def batches() -> Iterator[Table]:
        done = 0
        for part in expanded(body):
            frame = part.to_pandas(types_mapper=pd.ArrowDtype)
            frame.index = pd.Index(records[done : done + len(frame)])
            yield Table(frame, [] if done else notes, from_file=True, texts=texts)
            done += len(frame)

    return batches


def _chosen(
    path: Path, package: Package, named: str | None, wanted: Wanted, usual: str | None
) -> tuple[_Sheet, list[Message]]:
    """The named sheet, or else the first visible one with a table of the `wanted` columns."""
    titles, visible = titles_in(path)
    by_name, load = {one.casefold(): one for one in titles}, partial(_load, path, package)
    if named is not None:
        if named.casefold() not in by_name:
            hint = did_you_mean(named, titles) or f"; it has {_listed(titles)}"
            raise DataError(f"the workbook has no sheet {named!r}{hint}")
        return load(by_name[named.casefold()]), []
    usual = by_name.get((usual or "").casefold())
    order = list(dict.fromkeys([usual, *visible] if usual else visible))
    lacking: dict[str, list[str]] = {}
    for sheet in filter(_Sheet.has_table, map(load, order if len(order) > 1 else [])):
        if not (absent := lacking_names(sheet.header(wanted), wanted)):
            if wanted and sheet.title != usual:
                later = order[order.index(sheet.title) + 1 :]
                larger = (one for one in later if package.size(package.sheets[one]) > sheet.size)
                _refuse_rivals(sheet, map(load, larger), wanted)
            break
        lacking[sheet.title] = absent
    else:
        if len(lacking) > 1:
            gaps = (f"{title!r} lacks {_listed(names[:5])}" for title, names in lacking.items())
            raise DataError(f"no sheet has the columns that are needed: {'; '.join(gaps)}")
        sheet = load(next(iter(lacking), order[0]))
    fields = {"sheet": sheet.title, "sheets": titles}
    note = Finding("sheet_chosen", f"Read sheet {sheet.title!r} of {len(titles)}.", fields)
    return sheet, [note] * (len(titles) > 1)


def _refuse_rivals(sheet: _Sheet, larger: Iterator[_Sheet], wanted: Wanted) -> None:
    """A summary may be headed by a wanted column, and be followed by the table that it sums up."""
    for other in larger:
        header = other.header(wanted)
        if not lacking_names(header, wanted) and header != sheet.header(wanted):
            titles = [sheet.title, other.title]
            text = (
                f"the sheets {titles[0]!r} and {titles[1]!r} each have the columns that are needed"
            )
            raise DataError(Finding("sheet_needed", text, {"sheets": titles}))


def titles_in(path: Path) -> tuple[list[str], list[str]]:
    """Of all the sheets of cells, and of those to choose from."""
    with path.open("rb") as stream, calamine.CalamineWorkbook.from_filelike(stream) as workbook:
        kind, shown = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
        sheets = {one.name: one.visible for one in workbook.sheets_metadata if one.typ == kind}
    if not sheets:
        raise DataError("the workbook has no sheet of cells")
    return list(sheets), [title for title in sheets if sheets[title] == shown] or list(sheets)


def _load(path: Path, package: Package, title: str) -> _Sheet:
    survey = package.survey(title)
    values = read_values(path, package, title, survey)
    size = package.size(package.sheets[title])
    return _Sheet(title, size, values, survey.formulas, _head(values.cells))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))


def _head(columns: list[list[Any]]) -> list[tuple[str, ...]]:
    return list(zip(*(map(_name, cells[:HEAD_ROWS]) for cells in columns), strict=True))


def _marked(values: Values, uncalculated: list[tuple[int, int]]) -> Values:
    """calamine's rectangle stops short of formulas that have no value, so it may have to grow."""
    cells, rows, columns = values
    if uncalculated and isinstance(rows, range):
        rows = range(max(len(rows), *(row + 1 for row, _ in uncalculated)))
        columns = range(max(len(columns), *(column + 1 for _, column in uncalculated)))
    cells += [[] for _ in columns[len(cells) :]]
    for column_cells in cells:
        column_cells += [""] * (len(rows) - len(column_cells))
    for row, column in uncalculated:
        cells[bisect_left(columns, column)][bisect_left(rows, row)] = UNCALCULATED
    return Values(cells, rows, columns)


def _show(cells: list[Any], rows: Sequence[int], formats: Mapping[int, str], decimal: Mark) -> None:
    """Leaves only text and plain numbers in the column."""
    formatted = lru_cache(None)(partial(_formatted, decimal=decimal))
    for at, row in enumerate(rows if formats else ()):
        if row in formats and type(cells[at]) in (int, float):
            cells[at] = formatted(cells[at], formats[row])
    if others := set(map(type, cells)) - {str, int, float}:
        cells[:] = [_as_text(cell) if type(cell) in others else cell for cell in cells]


def _formatted(number: float, format: str, decimal: Mark) -> str | float:
    if format == PERCENT:
        return spell_exactly(float(Decimal(f"{number:.15g}") * 100), decimal) + "%"
    return str(int(number)).zfill(len(format)) if number == int(number) else number


def _as_text(cell: object) -> str:
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return cell.value if isinstance(cell, calamine.CellError) else str(cell)


def _name(cell: Any) -> str:
    return spell(cell) if type(cell) in (int, float) else _as_text(cell)


def _column(cells: Sequence[str | float], decimal: Mark) -> pa.Array:
    """Numbers, whole if they all are, unless some cell holds text."""
    distinct = set(cells)
    if any(isinstance(cell, str) and cell for cell in distinct):
        index = {one: number for number, one in enumerate(distinct)}
        spelt = [one if isinstance(one, str) else spell_exactly(one, decimal) for one in index]
        which = np.fromiter(map(index.__getitem__, cells), np.int32, len(cells))
        return pa.DictionaryArray.from_arrays(which, pa.array(spelt, pa.string()))
    numbers = np.array([np.nan if cell == "" else cell for cell in cells], np.float64)
    whole = not ((numbers > np.floor(numbers)) | (np.abs(numbers) >= 2**63)).any()
    return pa.array(numbers, from_pandas=True).cast(pa.int64() if whole else pa.float64())
