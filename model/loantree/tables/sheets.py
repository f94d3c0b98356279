"""Excel workbooks. A cell reads as it is shown where that changes its meaning: 83.7%, 00501."""

import datetime
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import python_calamine as calamine

from loantree.errors import DataError, did_you_mean
from loantree.phrases import counted
from loantree.policy.sections import Data
from loantree.reading.cells import spell_exactly
from loantree.reading.names import tidy_names
from loantree.reading.numbers import Mark, spell
from loantree.tables.formats import PERCENT, Formats, read_formats
from loantree.tables.layout import HEAD_ROWS, find_header
from loantree.tables.table import Table


def read_sheet(path: Path, data: Data) -> Table:
    decimal = data.decimal or "."
    try:
        columns, formats, notes = _load(path, data.sheet)
    except (calamine.CalamineError, KeyError, ValueError, SyntaxError, ExpatError) as error:
        raise DataError(f"not a readable workbook: {error}") from error
    texts = frozenset(at for at, cells in enumerate(columns) if set(map(type, cells)) == {str})
    for index, cells in enumerate(columns):
        _show(cells, formats.get(index, {}), decimal)
    head = list(zip(*(map(_name, cells[:HEAD_ROWS]) for cells in columns), strict=True))
    place = find_header(head)
    names = tidy_names(head[place], f"row {place + 1}")
    body = [_column(cells[place + 1 :], decimal) for cells in columns]
    frame = pa.table(body, names=names).to_pandas(types_mapper=pd.ArrowDtype)
    frame.index = pd.RangeIndex(len(frame)) + place + 2
    notes += [f"Skipped {counted(place, 'row')} above the header."] * bool(place)
    return Table(frame, notes, from_file=True, texts=texts)


def _load(path: Path, wanted: str | None) -> tuple[list[list[Any]], Formats, list[str]]:
    """A sheet's values from A1 on, by column. An empty cell is ""."""
    with (
        ZipFile(path) as archive,
        path.open("rb") as stream,
        calamine.CalamineWorkbook.from_filelike(stream) as workbook,
    ):
        sheet, notes = _chosen(workbook, wanted)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        columns = [list(cells) for cells in zip(*rows, strict=True)]
        while columns and all(cell == "" for cell in columns[-1]):
            columns.pop()
        return columns, read_formats(archive, sheet.name), notes


def _chosen(
    workbook: calamine.CalamineWorkbook, wanted: str | None
) -> tuple[calamine.CalamineSheet, list[str]]:
    """The named sheet, or the first visible one that has more than a cover note on it."""
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    sheets = [
        one for one in workbook.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    titles = [sheet.name for sheet in sheets]
    if not titles:
        raise DataError("the workbook has no sheet of cells")
    if wanted is not None:
        if named := [title for title in titles if title.casefold() == wanted.casefold()]:
            return load(named[0]), []
        hint = did_you_mean(wanted, titles) or f"; it has {', '.join(map(repr, titles))}"
        raise DataError(f"the workbook has no sheet {wanted!r}{hint}")
    visible = [one.name for one in sheets if one.visible == calamine.SheetVisibleEnum.Visible]
    visible = visible or titles
    sheet = next(filter(_has_table, map(load, visible)), None) or load(visible[0])
    note = f"Read sheet {sheet.name!r} of {len(sheets)}; --sheet chooses another."
    return sheet, [note] * (len(sheets) > 1)


def _has_table(sheet: calamine.CalamineSheet) -> bool:
    rows = sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS, preserve_errors=True)
    return sum(len(row) - row.count("") > 1 for row in rows) > 1


def _show(cells: list[Any], formats: Mapping[int, str], decimal: Mark) -> None:
    """Leaves only text and plain numbers in the column."""
    formatted = lru_cache(None)(partial(_formatted, decimal=decimal))
    for row, format in formats.items():
        if row < len(cells) and type(cells[row]) in (int, float):
            cells[row] = formatted(cells[row], format)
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


def _name(cell: str | float) -> str:
    return cell if isinstance(cell, str) else spell(cell)


def _column(cells: Sequence[str | float], decimal: Mark) -> pa.Array:
    """Numbers, whole if they all are, unless some cell holds text."""
    distinct = set(cells)
    if any(isinstance(cell, str) and cell for cell in distinct):
        spelt: dict[str | float, str] = {
            one: spell_exactly(one, decimal) for one in distinct if not isinstance(one, str)
        }
        return pa.array([spelt.get(cell, cell) for cell in cells] if spelt else cells, pa.string())
    numbers = np.array([np.nan if cell == "" else cell for cell in cells], np.float64)
    whole = not ((numbers > np.floor(numbers)) | (np.abs(numbers) >= 2**63)).any()
    return pa.array(numbers, from_pandas=True).cast(pa.int64() if whole else pa.float64())
