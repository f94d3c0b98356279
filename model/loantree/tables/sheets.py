"""Excel workbooks. A cell reads as it is shown where that changes its meaning: 83.7%, 00501."""

import datetime
import re
import warnings
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeAlias

import openpyxl
import pandas as pd
import pyarrow as pa

from loantree.errors import DataError, did_you_mean
from loantree.phrases import counted
from loantree.policy.sections import Data
from loantree.reading.cells import spell_exactly
from loantree.reading.names import tidy_names
from loantree.reading.numbers import Mark, spell
from loantree.tables.layout import HEAD_ROWS, find_header
from loantree.tables.table import Table

Cell: TypeAlias = str | float


def read_sheet(path: Path, data: Data) -> Table:
    decimal = data.decimal or "."
    with (
        warnings.catch_warnings(action="ignore"),  # about styles and extensions, not values
        path.open("rb") as stream,
        closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as workbook,
    ):
        sheet, notes = _chosen(workbook.worksheets, data.sheet)
        sheet.reset_dimensions()  # some writers record a wrong size
        rows = [_trimmed([_shown(cell, decimal) for cell in row]) for row in sheet.iter_rows()]
    width = max(map(len, rows), default=0)
    head = [[*map(_text, row), *[""] * (width - len(row))] for row in rows[:HEAD_ROWS]]
    place = find_header(head)
    names = tidy_names(head[place], f"row {place + 1}")
    body = rows[place + 1 :]
    columns = [
        _column([row[index] if index < len(row) else "" for row in body], decimal)
        for index in range(width)
    ]
    frame = pa.table(columns, names=names).to_pandas(types_mapper=pd.ArrowDtype)
    frame.index = pd.RangeIndex(len(frame)) + place + 2
    notes += [f"Skipped {counted(place, 'row')} above the header."] * bool(place)
    return Table(frame, notes, from_file=True)


def _chosen(sheets: list[Any], wanted: str | None) -> tuple[Any, list[str]]:
    """The named sheet, or the first visible one that has more than a cover note on it."""
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        if named := [sheet for sheet in sheets if sheet.title.casefold() == wanted.casefold()]:
            return named[0], []
        hint = did_you_mean(wanted, titles) or f"; it has {', '.join(map(repr, titles))}"
        raise DataError(f"the workbook has no sheet {wanted!r}{hint}")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    sheet = next(filter(_has_table, visible), visible[0])
    note = f"Read sheet {sheet.title!r} of {len(sheets)}; --sheet chooses another."
    return sheet, [note] * (len(sheets) > 1)


def _has_table(sheet: Any) -> bool:
    sheet.reset_dimensions()
    rows = sheet.iter_rows(max_row=HEAD_ROWS, values_only=True)
    return sum(len(row) - row.count(None) > 1 for row in rows) > 1


def _shown(cell: Any, decimal: Mark) -> Cell:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    pattern = cell.number_format or ""
    if "%" in pattern and "%" in re.sub(r'"[^"]*"|\\.', "", pattern):
        return spell_exactly(float(Decimal(f"{value:.15g}") * 100), decimal) + "%"
    if len(pattern) > 1 and not pattern.strip("0") and value == int(value):
        return str(int(value)).zfill(len(pattern))
    return value


def _trimmed(row: list[Cell]) -> list[Cell]:
    while row and row[-1] == "":
        row.pop()
    return row


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else spell(cell)


def _column(cells: list[Cell], decimal: Mark) -> pa.Array:
    if not any(isinstance(cell, str) and cell for cell in cells):
        whole = all(type(cell) is not float and abs(cell or 0) < 2**63 for cell in cells)  # type: ignore[arg-type]
        numbers = [None if cell == "" else cell if whole else float(cell) for cell in cells]
        return pa.array(numbers, pa.int64() if whole else pa.float64())
    spelt = [cell if isinstance(cell, str) else spell_exactly(cell, decimal) for cell in cells]
    return pa.array(spelt, pa.string())
