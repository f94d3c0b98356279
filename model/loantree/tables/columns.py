"""Columns of amounts and days that are no model's inputs, such as those of a servicing file."""

import re
from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loantree.errors import DataError
from loantree.policy.input_specs import InputSpec
from loantree.tables.decimal_marks import DecimalDetector
from loantree.tables.table import CellError, Table
from loantree.values.dates import DAYS, either_order, possible_days
from loantree.values.numbers import Mark, NumberFormat
from loantree.values.parsing import BLANKS, SHEET_ERRORS, fold
from loantree.values.series import Series, distinct, read_column, text_of

T = TypeVar("T")
_TIME_OF_DAY = r"[ T]+\d{1,2}:\d\d.*$"
_FORMATS = (*DAYS, "%Y%m%d")


class Cells(NamedTuple, Generic[T]):
    """A value for each row, None for a blank or bad cell, and what is wrong with each bad one."""

    values: list[T | None]
    faults: dict[int, DataError]


def read_figures(
    table: Table, units: Mapping[int, str], decimal: Mark | None = None
) -> dict[int, Cells[float]]:
    """The numbers at each place in `units`, which may be written with that unit."""
    marks, found = DecimalDetector(table, decimal), {}
    for place, unit in units.items():
        cells = table.frame.iloc[:, place]
        try:
            mark = marks.of(place)
        except CellError as error:
            raise table.error(error.position, str(cells.name), error.finding) from None
        column, problems = read_column(cells, "number", NumberFormat(unit, mark), (), InputSpec())
        assert column.numbers is not None
        problems |= dict.fromkeys(_sheet_errors(cells), "is a spreadsheet's error")
        text = table.cells(place) if problems else []
        faults = {row: DataError(f"{text[row][:40]!r} {why}") for row, why in problems.items()}
        values = column.numbers.astype(object)
        values[np.isnan(column.numbers)] = None
        found[place] = Cells(values.tolist(), faults)
    return found


def _sheet_errors(cells: Series) -> list[int]:
    text = pc.utf8_lower(pc.utf8_trim_whitespace(text_of(cells)))
    found: list[int] = np.flatnonzero(pc.is_in(text, pa.array(SHEET_ERRORS, text.type))).tolist()
    return found


def read_days(table: Table, places: list[int]) -> dict[int, Cells[str]]:
    """The days at each place, as in 2027-01-31. One column may show another's order."""
    columns = {place: distinct(_without_time(table, place)) for place in places}
    every = [text for _, spellings in columns.values() for text in spellings]
    together, found = None, {}
    for place, (which, spellings) in columns.items():
        meanings = possible_days(spellings, table.date_order, _FORMATS)
        if any(len(days) > 1 for days in meanings.values()):
            together = together or possible_days(every, table.date_order, _FORMATS)
            meanings = {text: together[text] or days for text, days in meanings.items()}
        read = [_day(text, meanings[text]) for text in spellings]
        days = np.array([one if isinstance(one, str) else None for one in read], object)
        bad = {at: one for at, one in enumerate(read) if isinstance(one, DataError)}
        rows = np.flatnonzero(np.isin(which, list(bad))).tolist()
        found[place] = Cells(days[which].tolist(), {row: bad[which[row]] for row in rows})
    return found


def _without_time(table: Table, place: int) -> pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(text_of(table.frame.iloc[:, place]))
    return pc.replace_substring_regex(text, _TIME_OF_DAY, "")


def _day(text: str, meanings: list[str]) -> str | DataError | None:
    if len(meanings) == 1:
        return meanings[0]
    if meanings:
        return DataError(either_order(text, meanings))
    if fold(text) in BLANKS - SHEET_ERRORS:
        return None
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):  # counted from 1900 or from 1904
        return DataError(f"{text!r} is a spreadsheet's number for a day: format it as a date")
    return DataError(f"{text[:40]!r} is not a day written like the others, or like 2027-01-31")
