"""Reading a whole column of a frame: as plain numbers and a few distinct spellings, then as values.

Arrow handles the rows. Python sees each spelling once.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from functools import partial
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from loantree.errors import BadValueError
from loantree.policy.input_specs import InputSpec
from loantree.values.column import NUMBER, Column, Flags, Floats, Integers, Level, Value
from loantree.values.dummies import FLAG, NOT_A_FLAG, category_of
from loantree.values.numbers import (
    LARGEST,
    SCIENTIFIC,
    SYMBOLS,
    Mark,
    NumberFormat,
    all_widened,
    in_days,
    spell_exactly,
    usual_amount,
    widened,
)
from loantree.values.parsing import (
    BLANKS,
    Kind,
    bounds_of,
    fold,
    level_of,
    numeric_codes,
    value_reader,
)

Series: TypeAlias = "pd.Series[Any]"

_NO_ROWS = np.empty(0, np.intp)
_STATES = 0.0, 1.0, None, NOT_A_FLAG
_PROBE = 64
_MOST_LEVELS = np.iinfo(np.int16).max - 1
_FEW_SPELLINGS = 200
_BLOCK = 1 << 16
MAY_BE_SHARE = "is ambiguous among percentages: it may be a share of 1; write it with %"

_COMMA_STYLE = {
    " -   ": r"^ [-(]?\d[\d.,]*[ )]$|^ ?[-(]?\d[\d.,]*[.,]\d{2,3}[ )]?$",
    " - ": r"^ [-(]?\d{1,3}(?:[.,]\d{3})+[ )]$",
}
"""How Excel's comma style writes zero, and the other numbers of a column that is in that style."""

_FEWEST_BARE = 5
"""So many different numbers speak for a column in which no cell has the sign."""

_PERCENT = r"(?i)[%\x{ff05}]|percent|pct"
_USUAL_SHARE = 1.5
_GREATEST_SHARE = 10
_SAMPLED = 2000


@dataclass(frozen=True)
class ParsedNumbers:
    """Row `rows[i]` holds `spellings[which[i]]`. Any other holds its `numbers`, NaN for a blank."""

    numbers: Floats
    rows: Integers = field(default_factory=_NO_ROWS.copy)
    which: Integers = field(default_factory=_NO_ROWS.copy)
    spellings: list[str] = field(default_factory=list)

    def counts(self) -> list[int]:
        """Rows by spelling."""
        counts: list[int] = np.bincount(self.which, minlength=len(self.spellings)).tolist()
        return counts

    def symbol(self, among: int) -> str | None:
        """The currency or percent sign of the first spellings."""
        first = "".join(self.spellings[:among])
        return next((symbol for symbol in SYMBOLS if symbol in first), None)

    def first_row(self, spelling: str) -> int:
        return int(self.rows[np.argmax(self.which == self.spellings.index(spelling))])


def holds_numbers(series: Series) -> bool:
    """Whether the column's own type is numeric, so that no text has to be read."""
    return series.dtype.kind in "fiu"


def text_of(series: Series, decimal: Mark = ".") -> pa.ChunkedArray:
    """The cells as Arrow text, with "" for a missing one."""
    if series.dtype.kind == "m":
        which, durations = pd.factorize(series)
        days = pa.array([*(in_days(one, decimal) for one in durations), ""], pa.string())
        return pa.chunked_array([days.take(which % len(days))])
    if series.dtype != object:
        with suppress(pa.ArrowException):
            cells = pa.chunked_array(pa.array(series, from_pandas=True))
            if pa.types.is_dictionary(cells.type):
                cells = cells.cast(cells.type.value_type)
            numeric = pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)
            if not pa.types.is_large_string(cells.type):
                cells = cells.cast(pa.string())
            if numeric:
                cells = pc.replace_substring(cells, ".", decimal)
            return cells.fill_null("") if cells.null_count else cells
    return pa.chunked_array([[_spelt(cell, decimal) for cell in series.tolist()]], pa.string())


def arrow_text(column: pa.ChunkedArray, decimal: Mark = ".") -> pa.ChunkedArray:
    """`text_of` for a column that Arrow holds."""
    return text_of(column.to_pandas(types_mapper=pd.ArrowDtype), decimal).cast(pa.string())


def parse_numbers(series: Series, decimal: Mark) -> ParsedNumbers:
    """A float64 column is not copied."""
    if holds_numbers(series):
        if narrow := _narrow_type(series):
            return ParsedNumbers(all_widened(series.to_numpy(narrow, na_value=np.nan)))
        if isinstance(series.dtype, np.dtype):
            return ParsedNumbers(np.asarray(series.values, np.float64))
        return ParsedNumbers(series.to_numpy(np.float64, na_value=np.nan))
    text = text_of(series, decimal)
    numbers = _plain_numbers(text, decimal)
    rows = np.flatnonzero(~(np.abs(numbers) <= LARGEST))
    if not len(rows):
        return ParsedNumbers(numbers)
    numbers = numbers.copy()
    numbers[rows] = np.nan
    which, spellings = distinct(text.take(rows))
    for dash, style in _COMMA_STYLE.items():
        if dash in spellings and _mostly_written(text, style):
            zeros = which == spellings.index(dash)
            numbers[rows[zeros]] = 0
            rows = rows[~zeros]
            which, spellings = distinct(text.take(rows))
    return ParsedNumbers(numbers, rows, which, spellings)


def _mostly_written(text: pa.ChunkedArray, style: str) -> bool:
    """Whether at least half of the cells that hold digits have this pattern."""
    figures = text.filter(pc.match_substring_regex(text, r"\d"))
    styled = pc.sum(pc.match_substring_regex(figures, style)).as_py() or 0
    return bool(styled * 2 >= len(figures))


def without_amounts(
    cells: ParsedNumbers, decimal: Mark, symbol: str | None, spare: int = 0
) -> ParsedNumbers:
    """Reads the usual forms, such as $1,250.50, in bulk: nearly every row has its own spelling.

    Only `symbol` may stand beside the digits. The first `spare` spellings are left as they are.
    """
    if len(cells.spellings) <= spare:
        return cells
    text = pa.chunked_array([cells.spellings], pa.large_string())
    usual = pc.match_substring_regex(text, usual_amount(decimal, symbol))
    bare = pc.replace_substring_regex(pc.if_else(usual, text, ""), rf"[^-\d{decimal}]", "")
    amounts = _floats(pc.replace_substring(bare, decimal, ".")) + 0.0
    amounts[:spare] = np.nan
    left = np.isnan(amounts)
    numbers = cells.numbers.copy()
    numbers[cells.rows] = amounts[cells.which]
    stay = left[cells.which]
    which = (np.cumsum(left) - 1)[cells.which[stay]]
    return ParsedNumbers(numbers, cells.rows[stay], which, list(compress(cells.spellings, left)))


def distinct(text: pa.ChunkedArray) -> tuple[Integers, list[str]]:
    """Each row's index into the list of distinct cells."""
    encoded = text.dictionary_encode().combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def _narrow_type(series: Series) -> "np.dtype[Any] | None":
    """float32 or float16, whether NumPy, Arrow, a mask or a sparse array holds the column."""
    dtype: Any = series.dtype
    held = np.dtype(getattr(dtype, "numpy_dtype", dtype.type))
    return held if held.kind == "f" and held.itemsize < 8 else None


def _plain_numbers(text: pa.ChunkedArray, decimal: Mark) -> Floats:
    """NaN for any cell that is more than digits, a sign, a decimal mark and an exponent."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            _floats(text[:_PROBE])  # a cast that fails is slow, so try a few cells first
            return _floats(text)
    plain = pc.match_substring_regex(text, SCIENTIFIC[decimal])
    text = pc.ascii_trim_whitespace(pc.if_else(plain, text, ""))
    return _floats(pc.replace_substring(text, decimal, "."))


def _floats(text: pa.ChunkedArray) -> Floats:
    empty = pc.equal(pc.binary_length(text), 0)
    if pc.any(empty).as_py():
        text = pc.if_else(empty, None, text)
    numbers: Floats = text.cast(pa.float64()).to_numpy()
    return numbers


def _spelt(cell: object, decimal: Mark) -> str:
    if isinstance(cell, str):
        # Arrow cannot hold a lone surrogate. NUL stands in, and is refused for the same reason.
        return (
            cell
            if cell.isascii()
            else "".join("\0" if "\ud800" <= letter <= "\udfff" else letter for letter in cell)
        )
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating | Decimal):
        return "" if cell != cell else spell_exactly(widened(cell), decimal)
    if isinstance(cell, timedelta | np.timedelta64):
        return "" if pd.isna(cell) else in_days(cell, decimal)
    return str(cell)


def read_column(
    series: Series, kind: Kind, format: NumberFormat, levels: Sequence[Level], spec: InputSpec
) -> tuple[Column, dict[int, str]]:
    """The column, and what is wrong with each bad cell by row position. A bad cell is a blank.

    `Column.levels` starts with `levels`; any others that the rows hold come after them.
    """
    if kind == "number":
        cells = parse_numbers(series, format.decimal)
        if len(cells.spellings) > _FEW_SPELLINGS:
            cells = without_amounts(cells, format.decimal, format.unit)
        return read_numbers(cells, format, levels, spec)
    which, spellings = distinct(text_of(series))
    values, problems = _read_each(value_reader(kind, format, levels, spec), spellings)
    _refuse_surplus(values, problems, levels, "categories")
    found = _extended(levels, values)
    errors = _by_row(problems, which, np.arange(len(which))) if problems else {}
    return Column(None, _indexes(values, found)[which], found), errors


def read_numbers(
    cells: ParsedNumbers, format: NumberFormat, levels: Sequence[Level], spec: InputSpec
) -> tuple[Column, dict[int, str]]:
    """`read_column` for a number column that is already split."""
    numbers = cells.numbers
    low, high = bounds_of(spec)
    codes = numeric_codes([*levels, *map(level_of, spec.codes or ()), *spec.bands])
    if not codes and not cells.spellings and _within(numbers, low, high):
        return Column(numbers, None, tuple(levels)), {}

    odd = ~((numbers >= low) & (numbers <= high))
    for code in codes:
        odd |= numbers == code
    odd[cells.rows] = False
    odd_rows = np.flatnonzero(odd)
    odd_numbers, odd_which = np.unique(numbers[odd_rows], return_inverse=True)
    spellings = [*cells.spellings, *(None if n != n else n for n in odd_numbers.tolist())]
    rows = np.concatenate([cells.rows, odd_rows])
    which = np.concatenate([cells.which, odd_which + len(cells.spellings)])

    values, problems = _read_each(value_reader("number", format, levels, spec), spellings)
    _refuse_surplus(values, problems, levels, "bands")
    found = _extended(levels, values)
    read = np.array([value if isinstance(value, float) else np.nan for value in values])[which]
    if not np.array_equal(numbers[rows], read, equal_nan=True):
        numbers = numbers.copy()
        numbers[rows] = read
    if all(isinstance(value, float) for value in values):
        return Column(numbers, None, found), {}
    indexes = np.full(len(numbers), NUMBER, np.int16)
    indexes[rows] = _indexes(values, found)[which]
    return Column(numbers, indexes, found), _by_row(problems, which, rows)


def join_dummies(dummies: Sequence[Series], spec: InputSpec) -> tuple[Series, dict[int, str]]:
    """The category that the columns stand for, and what is wrong with each impossible row."""
    states = np.array([flag_states(series) for series in dummies])
    which = np.zeros(states.shape[1], np.int64)
    for state in states:
        which = pd.factorize(which * len(_STATES) + state)[0]
    patterns = states[:, np.unique(which, return_index=True)[1]].T.tolist()
    read = partial(category_of, spec)
    values, problems = _read_each(read, [[_STATES[at] for at in one] for one in patterns])
    joined = pd.Series(pd.array(values, dtype="str").take(which), dummies[0].index)
    return joined, _by_row(problems, which, np.arange(len(which)))


def flag_states(series: Series) -> NDArray[np.int8]:
    """For each cell: 0 for no, 1 for yes, 2 for a blank, and 3 for anything else."""
    column, faults = read_column(series, "number", NumberFormat(), (), FLAG)
    numbers = column.numbers
    assert numbers is not None
    states = np.select([numbers == 0, numbers == 1, np.isnan(numbers)], [0, 1, 2], 3)
    states[list(faults)] = 3
    return states.astype(np.int8)


def extremes(numbers: Floats) -> tuple[float, float]:
    """The least and greatest, NaN if any is. By blocks, so that memory is read only once."""
    blocks = [numbers[start : start + _BLOCK] for start in range(0, len(numbers), _BLOCK)]
    if len(blocks) == 1:
        return float(numbers.min()), float(numbers.max())
    ends = np.array([(block.min(), block.max()) for block in blocks])
    return float(ends.min()), float(ends.max())


def _within(numbers: Floats, low: float, high: float) -> bool:
    if not len(numbers):
        return True
    least, greatest = extremes(numbers)
    return low <= least and greatest <= high


def _read_each(
    read: Callable[[Any], Value], spellings: Iterable[object]
) -> tuple[list[Value], dict[int, str]]:
    values: list[Value] = []
    problems = {}
    for index, spelling in enumerate(spellings):
        try:
            values.append(read(spelling))
        except BadValueError as error:
            values.append(None)
            problems[index] = str(error)
    return values, problems


def _refuse_surplus(
    values: list[Value], problems: dict[int, str], levels: Sequence[Level], kind: str
) -> None:
    """A column has room for only so many levels."""
    unseen = sorted({value for value in values if isinstance(value, str)}.difference(levels))
    if surplus := set(unseen[_MOST_LEVELS - len(levels) :]):
        for index, value in enumerate(values):
            if value in surplus:
                values[index], problems[index] = None, f"is one of too many unknown {kind}"


def _extended(levels: Sequence[Level], values: list[Value]) -> tuple[Level, ...]:
    new = {value for value in values if not isinstance(value, float)}.difference(levels)
    return (*levels, *sorted(new, key=lambda level: (level is None, level)))


def _indexes(values: list[Value], levels: tuple[Level, ...]) -> NDArray[np.int16]:
    index: dict[Value, int] = {level: position for position, level in enumerate(levels)}
    return np.array([index.get(value, NUMBER) for value in values], np.int16)


def _by_row(problems: dict[int, str], which: Integers, rows: Integers) -> dict[int, str]:
    if not problems:
        return {}
    bad = np.isin(which, list(problems))
    pairs = zip(rows[bad].tolist(), which[bad].tolist(), strict=True)
    return {row: problems[index] for row, index in sorted(pairs)}


def is_empty(series: Series) -> bool:
    """Whether every cell is a blank. The first few settle it for most columns."""
    if holds_numbers(series):
        return bool(series.isna().all())
    parts = (distinct(text_of(part))[1] for part in (series.iloc[:100], series))
    return all(fold(spelling) in BLANKS for spellings in parts for spelling in spellings)


def percent_signs(series: Series) -> Flags:
    """The cells that say that they are percentages."""
    if holds_numbers(series):
        return np.zeros(len(series), bool)
    flags: Flags = pc.match_substring_regex(text_of(series), _PERCENT).to_numpy()
    return flags


def shares_among(numbers: Floats, signs: Flags, trained: Sequence[float] = ()) -> Integers:
    """The rows with no sign that may be shares of 1, as a spreadsheet holds 68.2% as 0.682.

    Bare numbers are judged together, so 0.4 among a bare 35 and 60 is 0.4%. They are held against
    the percentages that a model was `trained` on, or else against those with a sign.
    """
    beside = bool(signs.any())
    bare = np.where(signs, np.nan, numbers) if beside else numbers
    sizes = np.unique(_sizes(bare))
    if len(sizes) < (1 if beside else _FEWEST_BARE):
        return np.empty(0, np.intp)
    known = _sizes(np.array(trained) if trained else numbers[signs])
    middle = np.median(sizes)
    # At a tenth of the usual size, a number is as near to a share as to a percentage.
    too_small = len(known) and middle <= _USUAL_SHARE and middle * 10 < np.median(known)
    if not (too_small or (beside and sizes[-1] <= 1)):
        return np.empty(0, np.intp)
    return np.flatnonzero(_telling(bare) & (np.abs(bare) < _GREATEST_SHARE))


def _telling(numbers: Floats) -> Flags:
    """Zero is the same either way, and a negative whole number may be a bureau's code."""
    flags: Flags = (numbers > 0) | (numbers > np.floor(numbers))
    return flags


def _sizes(numbers: Floats) -> Floats:
    telling = numbers[_telling(numbers)]
    return np.abs(telling[:: len(telling) // _SAMPLED + 1])
