"""Telling a row of totals from an applicant, by whether its figures add up the rows above.

A label such as `Total` only says where to look, since a borrower may have such a name.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loantree.tables.table import Table
from loantree.values.column import Flags, Floats
from loantree.values.numbers import Mark, parse_number
from loantree.values.parsing import is_word
from loantree.values.series import (
    Series,
    distinct,
    holds_numbers,
    parse_numbers,
    text_of,
    without_amounts,
)

_TOTAL_WORD = r"(?:(?:grand|sub|sous)[ -]?)?totals?|(?:zwischen)?summe|ergebnis"
_ANYWHERE = rf"(?i)^\s*(?:(?:{_TOTAL_WORD})(?:[ :].*)?|.* (?:{_TOTAL_WORD}):?)\s*$"
_AT_END = re.compile(r"(?i)\b((sub)?tota\w+|sum|summe|suma|gesamt|average|avg|mean|count)\b")
_STEMS = (b"otal", b"OTAL", b"umme", b"UMME", b"rgebnis")
_MARKS: tuple[Mark, ...] = (".", ",")
_LAST_ROWS = 4
_FEWEST_TERMS = 5
_GLANCE = 30
_GROUPS = 100
"""A total may span this many subtotals, or else the whole table."""

_SUM, _NUMBERS, _TERMS, _ROWS = range(4)
"""A tally holds these for each decimal mark and column. A term is a number other than zero."""


class _Candidate(NamedTuple):
    """`thin`: a third of it is empty, unlike the rows above, or its label is among numbers."""

    figures: list[int]
    labelled: bool
    thin: bool


class Totals:
    """Finds the totals in each batch of a table, in order.

    Most files have none, so nothing is added up until a row looks like one. The earlier batches
    are then taken from `again`, which reads the file a second time.
    """

    def __init__(self, again: Iterator[Table]) -> None:
        self._again = again
        self._behind = 0
        self._read = 0
        self._tally: Floats = np.zeros(())
        self._starts: deque[Floats] = deque(maxlen=_GROUPS)

    def find(self, frame: pd.DataFrame, last: bool) -> Flags:
        found = np.zeros(len(frame), bool)
        candidates = _candidates(frame, last)
        if not candidates:
            self._behind += 1
            return found
        self._catch_up()
        before, own = _tallies(frame, list(candidates))
        for at, (row, candidate) in enumerate(candidates.items()):
            self._tally = self._tally + before[at]
            spans = (self._tally - start for start in (*reversed(self._starts), np.zeros(())))
            if any(_adds_up(candidate, own[at], above) for above in spans):
                found[row] = True
                self._starts.append(self._tally)
            else:
                self._tally = self._tally + own[at]
        self._tally = self._tally + before[-1]
        self._read += 1
        return found

    def _catch_up(self) -> None:
        if self._behind:
            for number in range(self._read + self._behind):
                frame = next(self._again).frame
                if number >= self._read:
                    self._tally = self._tally + _tallies(frame, [])[0][0]
            self._read = self._behind = 0


def _adds_up(candidate: _Candidate, own: Floats, above: Floats) -> bool:
    """The less that a row looks like a total, the more of its figures must be sums."""
    figures = own[_SUM][:, candidate.figures]
    total, numbers, terms, rows = above[:, :, candidate.figures]
    given = own[_NUMBERS][:, candidate.figures] > 0
    summed = given & np.isclose(total, figures, rtol=1e-4)  # a file may show it rounded
    averaged = given & np.isclose(total / np.maximum(numbers, 1), figures, rtol=1e-4, atol=0.005)
    counted = given & ((figures == rows) | (figures == numbers)) & (figures > 1)

    def columns(flags: Flags) -> int:
        return int(flags.any(axis=0).sum())

    long_sums = columns(summed & (terms >= _FEWEST_TERMS))
    size, explained = len(candidate.figures), columns(summed | averaged | counted)
    if not candidate.labelled:
        return long_sums >= (1 if candidate.thin else 2) and explained * 2 > size
    if candidate.thin:
        return bool(columns(summed & (terms > 0))) or (explained == size and rows.max() > 1)
    sums = columns(summed & (terms > 1))
    several = size > 1 and (sums or rows.max() >= _FEWEST_TERMS)
    return sums > 1 or (explained == size and bool(long_sums or several))


def _candidates(frame: pd.DataFrame, last: bool) -> dict[int, _Candidate]:
    labelled = _labelled_rows(frame)
    end = range(max(len(frame) - _LAST_ROWS, 1), len(frame)) if last else ()
    rows = sorted({*labelled, *end})
    near = sorted({at for row in rows for at in range(max(row - _FEWEST_TERMS, 0), row + 1)})
    if not near:
        return {}
    cells = dict(zip(near, Table(frame.iloc[near]).rows(), strict=True))
    found = {}
    for row in rows:
        own, above = cells[row], [cells[at] for at in range(max(row - _FEWEST_TERMS, 0), row)]
        words = [place for place, cell in enumerate(own) if is_word(cell)]
        figures = [at for at, cell in enumerate(own) if _is_figure(cell)]
        if not figures or len(words) > 2:
            continue
        labels = [
            place
            for place in words
            if row in labelled  # else it must not be a category, as `Average` may be
            or (_AT_END.search(own[place]) and all(own[place] != one[place] for one in above))
        ]
        if labels or _dwarfs(own, above, figures):
            gaps = sum(not cell and any(one[at] for one in above) for at, cell in enumerate(own))
            misplaced = any(are_numbers([one[place] for one in above]) for place in labels)
            found[row] = _Candidate(figures, bool(labels), gaps * 3 >= len(own) or misplaced)
    return found


def are_numbers(cells: Sequence[str]) -> bool:
    """Whether most of the cells are numbers."""
    return sum(map(_is_figure, cells)) * 2 > len(cells)


def _is_figure(cell: str) -> bool:
    return not is_word(cell) and bool(re.search(r"\d", cell))


def _dwarfs(own: list[str], above: list[list[str]], figures: list[int]) -> bool:
    """Whether most figures are twice those just above. It spares most files any adding up."""

    def size(cell: str) -> float:
        written = parse_number(cell[:100], ".") or parse_number(cell[:100], ",")
        return abs(written.value) if written else 0

    some = figures[:: len(figures) // _GLANCE + 1]
    large = [
        at
        for at in some
        if 0 < 2 * max((size(one[at]) for one in above), default=0) <= size(own[at])
    ]
    return len(large) * 2 > len(some)


def _labelled_rows(frame: pd.DataFrame) -> set[int]:
    """The rows in which a label such as `Branch 1 Total` is the only word."""
    labelled: set[int] = set()
    for place, (_, cells) in enumerate(frame.items()):
        if not holds_numbers(cells) and _may_hold_label(text := text_of(cells)):
            rows = np.flatnonzero(pc.match_substring_regex(text, _ANYWHERE).to_numpy())
            for other in range(frame.shape[1]):
                if other != place and len(rows):
                    which, spellings = distinct(text_of(frame.iloc[rows, other]))
                    rows = rows[~np.array([is_word(each) for each in spellings])[which]]
            labelled.update(rows.tolist())
    return labelled


def _may_hold_label(text: pa.ChunkedArray) -> bool:
    """One look at a column's bytes is much quicker than one at each cell."""
    buffers = (bytes(chunk.buffers()[2] or b"") for chunk in text.chunks)
    contents = (one.translate(None, b"0123456789.,") for one in buffers)
    return any(stem in content for content in contents for stem in _STEMS)


def _tallies(frame: pd.DataFrame, rows: list[int]) -> tuple[Floats, Floats]:
    """Of each run of rows that these divide the frame into, and of each of them alone."""
    edges = [0, *(edge for row in rows for edge in (row, row + 1)), len(frame)]
    tallies = np.zeros((len(edges) - 1, 4, len(_MARKS), frame.shape[1]))
    for place, (_, cells) in enumerate(frame.items()):
        for at, mark in enumerate(_MARKS):  # the file's own is not known yet
            numbers = _numbers(cells, mark)
            given = np.isfinite(numbers)
            terms = np.where(given, numbers, 0)
            for kind, each in ((_SUM, terms), (_NUMBERS, given), (_TERMS, terms != 0)):
                running = np.concatenate([[0], np.cumsum(each)])
                tallies[:, kind, at, place] = np.diff(running[edges])
            tallies[1::2, _SUM, at, place] = terms[rows]  # exactly
    tallies[:, _ROWS] = np.diff(edges)[:, None, None]
    return tallies[::2], tallies[1::2]


def _numbers(series: Series, decimal: Mark) -> Floats:
    cells = parse_numbers(series, decimal)
    cells = without_amounts(cells, decimal, cells.symbol(10))
    numbers = cells.numbers.copy()
    if len(cells.spellings) <= _GLANCE or are_numbers(cells.spellings[:_GLANCE]):
        written = (parse_number(spelling[:100], decimal) for spelling in cells.spellings)
        values = np.array([one.value if one else np.nan for one in written])
        numbers[cells.rows] = values[cells.which]
    return numbers
