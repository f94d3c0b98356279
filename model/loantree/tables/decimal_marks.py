"""Telling a decimal point from a decimal comma, by the cells that can be read only one way."""

from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loantree.tables.table import CellError, Table
from loantree.values.numbers import EITHER_MARK, SHOWS_MARK, Mark
from loantree.values.series import Series, text_of

_PROBE = 256
_AMBIGUOUS = (
    "is ambiguous: its mark may be for decimals or for thousands. "
    'Name the decimal mark in a policy ([data] decimal = ",")'
)


class DecimalDetector:
    """The decimal mark of each column of a table: as stated, else its own, else its neighbours'."""

    def __init__(self, table: Table, stated: Mark | None) -> None:
        self._table = table
        self._stated = stated

    def applies_to(self, place: int) -> bool:
        return self._kinds[place] in "OU"

    def of(self, place: int, expected: Mark = ".") -> Mark:
        """Raises CellError for a cell such as 1.234 when nothing settles its mark.

        It is settled when the `expected` mark is also the usual one for such a file. A frame has
        no usual mark.
        """
        if mark := self.shown(place):
            return mark
        if not (self.applies_to(place) and (self._table.from_file or self._own)):
            return expected
        text = self._text[place]
        doubtful = pc.match_substring_regex(text, EITHER_MARK)
        if pc.any(doubtful).as_py() and self._usual(text.filter(doubtful)) != expected:
            row = pc.index(doubtful, True).as_py()
            raise CellError(row, text[row].as_py(), _AMBIGUOUS, "ambiguous_decimal")
        return expected

    def shown(self, place: int) -> Mark | None:
        """The mark, if there is evidence of it."""
        if mark := self._stated or self._own.get(place):
            return mark
        marks = set(self._own.values())
        return marks.pop() if len(marks) == 1 else None

    def _usual(self, doubtful: pa.ChunkedArray) -> Mark | None:
        """Spreadsheets that write decimal commas separate cells with semicolons or tabs."""
        if pc.any(pc.match_substring_regex(doubtful, r"^[^R]?[$£]")).as_py():
            return "."
        if self._own:
            return None
        if self._table.separator == ";":
            return ","
        return "." if self._table.separator in (",", None) or not _holds(doubtful, ",") else None

    @cached_property
    def _kinds(self) -> list[str]:
        return [dtype.kind for dtype in self._table.frame.dtypes]

    @cached_property
    def _text(self) -> dict[int, pa.ChunkedArray]:
        places = filter(self.applies_to, range(len(self._kinds)))
        return {place: text_of(self._table.frame.iloc[:, place]) for place in places}

    @cached_property
    def _own(self) -> dict[int, Mark]:
        own = {place: mark for place, text in self._text.items() if (mark := _mark_in(text))}
        if "." in own.values():  # then a rare comma among whole numbers is a slip of the hand
            for place in [place for place, mark in own.items() if mark == ","]:
                if _count(self._text[place], ",") * 10 < len(self._text[place]):
                    del own[place]
        return own


def marks_shown(table: Table) -> set[Mark]:
    """The decimal marks that the table's columns give evidence of."""
    shown = map(DecimalDetector(table, None).shown, range(table.frame.shape[1]))
    return {mark for mark in shown if mark}


def with_marks_swapped(series: Series) -> Series:
    """1.234,5 as 1,234.5, and the other way round."""
    text = swapped = text_of(series)
    for old, new in ((",", "\x01"), (".", ","), ("\x01", ".")):
        swapped = pc.replace_substring(swapped, old, new)
    cells = pc.if_else(pc.match_substring_regex(text, r"^[^\x01]*\d[^\x01]*$"), swapped, text)
    return pd.Series(pd.arrays.ArrowExtensionArray(cells), index=series.index)


def _mark_in(text: pa.ChunkedArray) -> Mark | None:
    """The commoner mark wins, so that the odd cell out is the one that gets an error."""
    if not _holds(text, ","):
        if _count(text[:_PROBE], "."):
            return "."
        if not _holds(text, "."):
            return None
    points, commas = _count(text, "."), _count(text, ",")
    if not points and not commas:
        return None
    return "." if points >= commas else ","


def _holds(text: pa.ChunkedArray, letter: str) -> bool:
    return bool(pc.any(pc.match_substring(text, letter)).as_py())


def _count(text: pa.ChunkedArray, mark: Mark) -> int:
    return int(pc.sum(pc.match_substring_regex(text, SHOWS_MARK[mark])).as_py() or 0)
