"""Learning what a training column is: numbers in some format, or categories."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from loantree.compliance.alerts import is_alert_code
from loantree.compliance.protected_categories import is_protected
from loantree.dataset.identifiers import unfit_by_values
from loantree.dataset.labels_and_flags import Use, are_labels, is_flag, not_yes_or_no
from loantree.dataset.special_codes import find_codes
from loantree.phrases import counted
from loantree.policy.input_specs import Band, Guess, InputSpec
from loantree.tables.table import CellError
from loantree.values.bands import WrittenBand, parse_band, side_by_side
from loantree.values.column import Column
from loantree.values.numbers import (
    LARGEST,
    Mark,
    NumberFormat,
    Written,
    is_known,
    parse_number,
    spell,
)
from loantree.values.parsing import (
    BLANKS,
    LONGEST_VALUE,
    NUMBER_BLANKS,
    YES_OR_NO,
    fold,
    is_plain_text,
    level_of,
    tidy,
)
from loantree.values.series import (
    MAY_BE_SHARE,
    ParsedNumbers,
    Series,
    distinct,
    extremes,
    holds_numbers,
    parse_numbers,
    percent_signs,
    read_column,
    read_numbers,
    shares_among,
    text_of,
    without_amounts,
)

MOST_LEVELS = 1000
MOST_WORDS = 10
MOST_BANDS = 100

_EXAMPLES = 200
_FEW_NUMBERS = 20
_NO_USE = Use()
_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)")
_AS_CATEGORY = 'correct it, or in the policy list it under codes or set type = "category"'


@dataclass(frozen=True)
class TypedColumn:
    """`span` is the least and greatest number, codes included. `notes` count the conversions.

    `guess` is what the cells showed besides their type, codes and decimal mark, such as an order.
    """

    column: Column
    format: NumberFormat = field(default_factory=NumberFormat)
    notes: list[str] = field(default_factory=list)
    span: tuple[float, float] | None = None
    guess: Guess = field(default_factory=Guess)


class TooVariedError(Exception):
    """More different words than a column may have. `counts` gives the rows of each."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self.counts = counts


def type_column(series: Series, decimal: Mark, spec: InputSpec, use: Use = _NO_USE) -> TypedColumn:
    """Bounds are not applied here. Raises CellError for a cell that cannot be read."""
    if spec.type != "category" and not spec.dummies:
        spelt = _Spellings(parse_numbers(series, decimal), decimal, spec, use)
        measured = use.measures(spec)
        numeric = holds_numbers(series) or spelt.mostly_numbers(measured=measured)
        if not spec.type and (numeric or measured) and spelt.spells_flag():
            return type_column(series, decimal, replace(spec, type="flag"), use)
        labels = not (measured or spelt.numbers or spelt.bands) and are_labels(
            series, spelt.cells.numbers
        )
        if spec.type or spec.bands or (numeric and not labels):
            return _type_numbers(series, spelt, decimal, spec, use)
    return _type_categories(series, spec)


def commonest_spellings(counts: Iterable[tuple[str, int]]) -> dict[str, str]:
    """The spelling that stands for each folded value. A tie goes to the first in sort order."""
    tidied: Counter[str] = Counter()
    for spelling, count in counts:
        tidied[level_of(spelling)] += count
    ranked = sorted(tidied, key=lambda level: (-tidied[level], level))
    return {fold(level): level for level in reversed(ranked)}


class _Spellings:
    """The cells that are not plain numbers: blanks, written numbers, bands and words."""

    def __init__(self, cells: ParsedNumbers, decimal: Mark, spec: InputSpec, use: Use) -> None:
        # The first spellings stay, to show the unit. Arrow reads the many others like them.
        self.cells = without_amounts(cells, decimal, cells.symbol(_EXAMPLES), spare=_EXAMPLES)
        self.amounts = len(cells.rows) - len(self.cells.rows)
        cells = self.cells
        self.counts = dict(zip(cells.spellings, cells.counts(), strict=True))
        self.blanks: list[str] = []
        self.numbers: dict[str, Written] = {}
        self.bands: dict[str, WrittenBand] = {}
        self.words: list[str] = []
        self._named = use.listed | {fold(level_of(label)) for label in spec.order}
        self.named_bands: set[str] = set()
        self._stated_units: dict[str, str | None] = {}
        stated = set(map(fold, spec.bands))
        answers = YES_OR_NO if spec.type == "flag" else ()
        declared = {fold(code) for code in (*(spec.codes or ()), *spec.bands, *answers)}
        for spelling in cells.spellings:
            key = fold(spelling[: LONGEST_VALUE + 1])
            if key in stated and (band := parse_band(tidy(spelling), decimal)):
                self._stated_units[spelling] = band.unit if is_known(band.unit) else None
            if key in declared:
                continue
            if key in NUMBER_BLANKS:
                self.blanks.append(spelling)
            else:
                self._sort(spelling, key, decimal)
            if len(self.words) + len(self.bands) > 4 * MOST_LEVELS:
                raise TooVariedError(self.counts)
        self._demote_odd_units()
        if len(set(map(fold, self.bands))) > MOST_BANDS:  # such as telephone numbers
            self.words, self.bands = [*self.words, *self.bands], {}
        if self.bands and not self._exact():  # `none` is an answer beside `1-2` and `3+`
            self.words += [blank for blank in self.blanks if fold(blank) == "none"]
            self.blanks = [blank for blank in self.blanks if fold(blank) != "none"]

    def _sort(self, spelling: str, key: str, decimal: Mark) -> None:
        text = tidy(spelling) if len(key) <= LONGEST_VALUE and re.search(r"\d", key) else ""
        if text and (written := parse_number(text, decimal)) and not written.open_end:
            self.numbers[spelling] = written
        elif text and (band := parse_band(text, decimal)):
            if key in self._named:  # a rule or an order that lists it needs it by name
                self.named_bands.add(spelling)
                self.words.append(spelling)
            else:
                self.bands[spelling] = band
        else:
            self.words.append(spelling)

    def rows(self, spellings: Iterable[str]) -> int:
        return sum(self.counts[spelling] for spelling in spellings)

    def units(self) -> dict[str, str | None]:
        """Of each written number and band."""
        units = {text: number.unit for text, number in self.numbers.items()}
        return units | {text: band.unit for text, band in self.bands.items()} | self._stated_units

    def band_limits(self) -> dict[str, Band]:
        """Each band under its commonest spelling, in order."""
        names = commonest_spellings((band, self.counts[band]) for band in self.bands).values()
        return side_by_side(
            {tidy(text): one for text, one in self.bands.items() if tidy(text) in names}
        )

    def mostly_numbers(self, *, measured: bool) -> bool:
        """A few words do not make a category column. Codes such as 4A, or bands in no order, do."""
        words = {fold(word) for word in self.words}
        if not words and not self.bands:
            return True
        exact, bands = self._exact(), self.band_limits()
        marred = [word for word in self.words if re.search(r"\d", word)]
        marred = [word for word in marred if not (measured and word in self.named_bands)]
        usual = self.rows(marred) > max(len(marred), len(self.cells.numbers) / 20)
        mixed = bands and len(set(self.units().values()) - {None}) > 1
        if exact <= _FEW_NUMBERS and (usual or mixed or (self.named_bands and not measured)):
            return False
        overlap = any(low.span[1] >= high.span[0] for low, high in pairwise(bands.values()))
        if not exact and (marred or (overlap and not measured)):
            return False
        ordered = np.count_nonzero(~np.isnan(self.cells.numbers)) + self.rows(self.units())
        rare = self.rows(self.words) * 10 <= ordered
        return bool(exact + len(bands) > len(words) and (len(words) <= MOST_WORDS or rare))

    def spells_flag(self) -> bool:
        """Whether 0 and 1 are mixed with words for yes and no, which are then no special codes."""
        if not self.words or self.units() or not all(fold(one) in YES_OR_NO for one in self.words):
            return False
        return self._exact() > 0 and not len(not_yes_or_no(self.cells.numbers))

    def _exact(self) -> int:
        """How many different numbers there are, bands aside."""
        plain = self.cells.numbers[~np.isnan(self.cells.numbers)]
        return len(np.unique(np.concatenate([plain, [one.value for one in self.numbers.values()]])))

    def _demote_odd_units(self) -> None:
        """An unknown suffix is a unit only when every number carries it: 3 rooms, but not 4A."""
        units = set(self.units().values())
        masked = units & {"xx", "xxx"}  # the end of a postcode
        if len(units) == 1 and not masked and np.isnan(self.cells.numbers).all():
            return
        for spelling, unit in self.units().items():
            if unit and not is_known(unit):
                self.words.append(spelling)
                del (self.numbers if spelling in self.numbers else self.bands)[spelling]


def _type_numbers(
    series: Series, spelt: _Spellings, decimal: Mark, spec: InputSpec, use: Use
) -> TypedColumn:
    cells, bands = spelt.cells, spelt.band_limits()
    spec = replace(spec, bands=bands | spec.bands)
    least, greatest = extremes(cells.numbers)
    if least >= -LARGEST and greatest <= LARGEST and not (spec.codes or spec.bands):
        column, format = Column(cells.numbers), NumberFormat(decimal=decimal)
    else:
        words = _word_codes(spelt)
        protected = tuple(fold(word) for word in words if is_protected(word) or is_alert_code(word))
        words = [word for word in words if fold(word) not in protected]
        format = NumberFormat(_one_unit(spelt), decimal, blanks=protected)
        unbounded = replace(spec, min=None, max=None)
        column, errors = read_numbers(cells, format, words, unbounded)
        _refuse(series, errors)
        assert column.numbers is not None
        if format.unit == "%":
            shares = shares_among(column.numbers, percent_signs(series))
            _refuse(series, dict.fromkeys(shares.tolist(), MAY_BE_SHARE))
        least, greatest = (float(end.reduce(column.numbers)) for end in (np.fmin, np.fmax))
    assert column.numbers is not None
    codes = find_codes(str(series.name), column, least, greatest, spec)
    if codes:
        found = [level for level in column.levels if level is not None]
        column, _ = read_numbers(cells, format, [*codes, *found], replace(spec, min=None, max=None))
    blanks = [*spelt.blanks, *(word for word in spelt.words if fold(word) in format.blanks)]
    notes = _blank_notes({blank: spelt.counts[blank] for blank in blanks})
    assert column.numbers is not None
    if spec.type == "flag":
        odd = not_yes_or_no(column.numbers)[:1].tolist()
        _refuse(series, dict.fromkeys(odd, 'is not 0 or 1; correct it, or set type = "number"'))
    narrow = (codes or (least, greatest) == (0, 1)) and not (spec.type or spec.bands or format.unit)
    flag = spec.type == "flag" or (narrow and is_flag(str(series.name), column.numbers, spec, use))
    guess = Guess(type="flag" if flag else "number", bands=bands)
    span = None if spec.bands and np.isnan(least) else (least, greatest)
    return TypedColumn(column, format, _number_notes(spelt) + notes, span, guess)


def _one_unit(spelt: _Spellings) -> str | None:
    units: dict[str, list[str]] = {}
    for spelling, written in spelt.units().items():
        if written:
            units.setdefault(written, []).append(spelling)
    if not units:
        return None
    unit, *others = sorted(units, key=lambda unit: (-spelt.rows(units[unit]), unit))
    if others:
        odd = units[others[0]][0]
        problem = f"is in {others[0]} where other cells are in {unit}; use one unit"
        raise CellError(spelt.cells.first_row(odd), odd, problem)
    return unit


def _word_codes(spelt: _Spellings) -> list[str]:
    """A mistyped number must not pass for a special value."""
    codes = commonest_spellings((word, spelt.counts[word]) for word in spelt.words)
    for word in spelt.words:
        mistyped = re.search(r"\d", word) and word not in spelt.named_bands
        if mistyped or _INFINITE.fullmatch(fold(word)) or len(codes) > MOST_WORDS:
            problem = f"is not a number like the rest of the column; {_AS_CATEGORY}"
            raise CellError(spelt.cells.first_row(word), word, problem)
    return sorted(codes.values())


def _type_categories(series: Series, spec: InputSpec) -> TypedColumn:
    which, spellings = distinct(text_of(series))
    counts = dict(zip(spellings, np.bincount(which).tolist(), strict=True))
    if len(counts) > 4 * MOST_LEVELS:
        raise TooVariedError(counts)
    chosen = commonest_spellings(counts.items())
    declared = {fold(code) for code in spec.codes or ()}
    blanks = BLANKS - declared - ({"na"} if _na_is_a_category(chosen) else set())
    levels = sorted(level for key, level in chosen.items() if key not in blanks)
    if (answers := chosen.keys() - blanks) <= YES_OR_NO.keys():  # Y and Yes are one answer
        levels = sorted(
            {
                YES_OR_NO[key]: chosen[key]
                for key in sorted(answers, key=lambda key: (len(key), key))
            }.values()
        )
    levels = [level for level in levels if is_plain_text(level)]  # the others get an error
    if len(levels) > MOST_LEVELS:
        raise TooVariedError(counts)
    column, errors = read_column(series, "category", NumberFormat(), levels, spec)
    if errors and unfit_by_values(counts):  # free text may hold anything
        raise TooVariedError(counts)
    _refuse(series, errors)
    blank = {spelling: count for spelling, count in counts.items() if fold(spelling) in blanks}
    respelt = sum(counts[each] for each in counts.keys() - blank.keys() - set(levels))
    notes = [f"{counted(respelt, 'cell')} tidied for case, spaces or quotes"] * bool(respelt)
    notes += ["'NA' is a category here, not a blank"] * ("NA" in levels)
    return TypedColumn(column, notes=notes + _blank_notes(blank))


def _na_is_a_category(chosen: Mapping[str, str]) -> bool:
    """Among EU and APAC it is North America; so too where blanks are written as empty cells."""
    others = [level for key, level in chosen.items() if key not in BLANKS]
    short = others and all(re.fullmatch("[A-Z]{2,5}", level) for level in others)
    return chosen.get("na") == "NA" and (
        "" in chosen or bool(short and set(others) != {"NO", "YES"})
    )


def _refuse(series: Series, errors: Mapping[int, str]) -> None:
    for row, problem in errors.items():
        raise CellError(row, series.iloc[row], problem)


def _blank_notes(counts: Mapping[str, int]) -> list[str]:
    worded = sorted((tidy(blank), count) for blank, count in counts.items() if tidy(blank))
    return [f"{blank!r} read as blank in {counted(count, 'cell')}" for blank, count in worded]


def _number_notes(spelt: _Spellings) -> list[str]:
    """An example of the conversion."""
    if not spelt.numbers:
        return []
    example = max(spelt.numbers, key=lambda spelling: (len(spelling), spelling))
    reading = f"{tidy(example)!r} read as {spell(spelt.numbers[example].value)}"
    cells = counted(spelt.rows(spelt.numbers) + spelt.amounts, "cell")
    several = len(spelt.numbers) > 1
    return [f"{cells} converted, such as {reading}" if several else f"{reading} in {cells}"]
