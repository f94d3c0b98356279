"""Reading one value. Training, file scoring and the API all come through here."""

import math
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np

from loantree.errors import BadValueError
from loantree.policy.input_specs import InputSpec
from loantree.policy.section import Label
from loantree.values.bands import parse_band
from loantree.values.column import Level, Value
from loantree.values.numbers import (
    LARGEST,
    PLAIN,
    NumberFormat,
    in_days,
    is_currency,
    parse_number,
    spell,
    unit_of,
    widened,
)

Kind: TypeAlias = Literal["number", "category"]
Reader: TypeAlias = Callable[[object], Value]

LONGEST_VALUE = 200

UNCALCULATED = "#UNCALCULATED!"
"""What a workbook's cell reads as when its formula has no saved value."""

NEVER_CALCULATED = "is a formula that was never calculated; recalculate and save the workbook"

SHEET_ERRORS = frozenset(
    {"#n/a", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!"}
    | {"#error!", UNCALCULATED.lower()}
)
"""Folded. Such a value is unknown, and never what a policy says that a blank means."""

BLANKS = SHEET_ERRORS.union(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "null", "(null)", "\\n", "(blank)"},
    {"?", ".", "-", "--", "–", "—"},
)
"""Folded spellings of a blank in any column."""

NUMBER_BLANKS = BLANKS | {"none", "missing"}
"""`none` is a real answer in a category column."""

YES_AND_NO = (("yes", "no"), ("y", "n"), ("true", "false"), ("1", "0"))
YES_OR_NO = {word: word == pair[0] for pair in YES_AND_NO for word in pair}
BITS = {"true": "1", "false": "0"}

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\u00ad"))
_UNSAFE = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")
_PLAIN_NUMBER = re.compile(PLAIN[".,"])
_PADDED_WHOLE = re.compile(r"(?:\+|(-))?(?=[.,]?[0-9])0*([0-9]*)(?:[.,]0{1,2})?")


def tidy(text: str) -> str:
    """Without stray spaces, invisible marks or enclosing quotes."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    text = " ".join(text.split())
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].strip()
    return text


def fold(text: str) -> str:
    """What all the spellings of one level share."""
    text = tidy(text).casefold().replace(" ", "").replace("’", "'").replace("−", "-")
    whole = _PADDED_WHOLE.fullmatch(text)
    return (whole[1] or "") + (whole[2] or "0") if whole else text


def level_of(label: Label) -> str:
    """The canonical spelling of a label: -9, -9.0 and "-9" agree, as do True and "TRUE"."""
    text = tidy(str(label))
    if text.lower() in ("true", "false"):
        return text.lower()
    if re.fullmatch(r"-?(0|[1-9][0-9]*)\.0+", text):
        return text.partition(".")[0]
    return text


def value_reader(
    kind: Kind, format: NumberFormat, levels: Iterable[Level], spec: InputSpec
) -> Reader:
    """A function from a JSON or command-line value to a number, a level, or None for a blank.

    It raises BadValueError for a value that does not fit.
    """
    named = [*map(level_of, spec.codes or ()), *spec.bands, *filter(None, levels)]
    known = {fold(level): level for level in named}
    if kind == "category":
        return _category_reader(known, spec)
    return _NumberReader(known, format, spec).read


def _check_blank(key: str, meaning: str | None) -> None:
    """Raises BadValueError if the folded spelling cannot stand for a blank with that meaning."""
    if key == UNCALCULATED.lower():
        raise BadValueError(NEVER_CALCULATED)
    if meaning and key in SHEET_ERRORS:
        raise BadValueError(
            f"is a spreadsheet's error; correct it, or leave it blank if it means {meaning!r}"
        )


def numeric_codes(levels: Iterable[Level]) -> dict[float, str]:
    """The codes that look like numbers, by their value."""
    return {
        float(level): level
        for level in levels
        if level is not None and re.fullmatch(PLAIN["."], level)
    }


def bounds_of(spec: InputSpec) -> tuple[float, float]:
    return -LARGEST if spec.min is None else spec.min, LARGEST if spec.max is None else spec.max


def is_plain_text(text: str) -> bool:
    return len(text) <= LONGEST_VALUE and not _UNSAFE.search(text)


def is_word(cell: str) -> bool:
    """Whether the cell is neither a blank nor a number, under either decimal mark."""
    cell = cell[:100]
    if _PLAIN_NUMBER.fullmatch(cell):
        return False
    return fold(cell) not in NUMBER_BLANKS and not (
        parse_number(cell, ".") or parse_number(cell, ",")
    )


def _checked_text(text: str) -> str:
    if len(text) > LONGEST_VALUE:
        raise BadValueError(f"must be at most {LONGEST_VALUE} characters long")
    if _UNSAFE.search(text):
        raise BadValueError("must not hold control characters or invalid Unicode")
    return text


def _category_reader(known: dict[str, str], spec: InputSpec) -> Reader:
    exact = {level: level for level in known.values()}
    yes_or_no = bool(known) and known.keys() <= YES_OR_NO.keys()
    if yes_or_no:  # any spelling of either answer will do
        answers = {YES_OR_NO[key]: level for key, level in known.items()}
        known = {key: answers[yes] for key, yes in YES_OR_NO.items() if yes in answers} | known

    def read(value: object) -> Value:
        if isinstance(value, str):
            if value in exact:
                return exact[value]
            text = level_of(_checked_text(value))
        elif _is_blank(value):
            return None
        elif isinstance(value, bool | np.bool_):
            text = level_of(bool(value))
            if not (yes_or_no or text in known):
                raise BadValueError(f"must be one of its categories as text, not {text}")
        else:
            text = spell(_finite(value, "text"))
        key = fold(text)
        if key in known or key not in BLANKS:
            return known.get(key, text)
        _check_blank(key, spec.blank)
        return None

    return read


class _NumberReader:
    def __init__(self, known: dict[str, str], format: NumberFormat, spec: InputSpec) -> None:
        self._known, self._format, self._spec = known, format, spec
        self._codes = numeric_codes(known.values())
        self._exact = {level for level in known.values() if level not in spec.bands}
        self._blanks = NUMBER_BLANKS.union(format.blanks)
        self._low, self._high = bounds_of(spec)

    def read(self, value: object) -> Value:
        if (type(value) is float or type(value) is int) and self._low <= value <= self._high:
            return self._codes[value] if value in self._codes else value + 0.0
        if type(value) is str and value in self._exact:
            return value
        if _is_blank(value):
            return None
        if isinstance(value, timedelta | np.timedelta64):
            value = in_days(value, self._format.decimal)
        elif isinstance(value, bool | np.bool_) and self._spec.type == "flag":
            value = str(value)
        return self._text(value) if isinstance(value, str) else self._number(value)

    def _text(self, text: str) -> Value:
        key, spec = fold(_checked_text(text)), self._spec
        if level := self._known.get(key):
            if level in spec.bands:
                self._check_bounds(*spec.bands[level].span)
            return level
        if key in self._blanks:
            _check_blank(key, spec.blank)
            return None
        if spec.type == "flag" and key in YES_OR_NO:
            return self._number(float(YES_OR_NO[key]))
        if spec.bands and (written := parse_band(tidy(text), self._format.decimal)):
            check_unit(written.unit, self._format, spec)
            self._check_bounds(*written.band.span)
            return tidy(text)
        return self._number(_fitting(tidy(text), self._format, spec))

    def _number(self, value: object) -> Value:
        number = _finite(value, "a number")
        if number in self._codes:
            return self._codes[number]
        self._check_bounds(number, number)
        return number

    def _check_bounds(self, least: float, greatest: float) -> None:
        if self._low <= greatest and least <= self._high:
            return
        side, bound = ("least", self._low) if greatest < self._low else ("most", self._high)
        codes = sorted(set(self._known.values()).difference(self._spec.bands))
        or_code = f", or one of its codes: {', '.join(codes)}" if codes else ""
        raise BadValueError(f"must be at {side} {spell(bound)}{or_code}")


def _is_blank(value: object) -> bool:
    """NaN, NA and NaT are how pandas holds a blank. JSON cannot carry them."""
    if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
        return True
    if isinstance(value, np.timedelta64):
        return bool(np.isnat(value))
    pandas = sys.modules.get("pandas")  # a service does without it
    return value is getattr(pandas, "NA", None) or value is getattr(pandas, "NaT", None)


def _finite(value: object, wanted: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise BadValueError(f"must be {wanted} or null")
    if value != value or not -LARGEST <= value <= LARGEST:  # type: ignore[operator]
        raise BadValueError("must be a finite number between -1e15 and 1e15")
    return widened(value) + 0.0


def _fitting(text: str, format: NumberFormat, spec: InputSpec) -> float:
    written = parse_number(text, format.decimal)
    if written is None:
        usual = f"a number such as 1234{format.decimal}5"
        raise BadValueError(f"must be {'1 or 0, or yes or no' if spec.type == 'flag' else usual}")
    check_unit(written.unit, format, spec)
    if written.open_end and written.open_end not in format.open_ends:
        raise BadValueError("must be an exact number, not a range")
    return written.value


def check_unit(written: str | None, format: NumberFormat, spec: InputSpec) -> None:
    """A currency sign does not change a number's scale, as `%` or `months` may."""
    own = format.unit or unit_of(spec.unit)
    if written in (None, own) or (is_currency(written) and (own is None or str(written) in own)):
        return
    unit = format.unit or spec.unit
    raise BadValueError(f"must be in {unit}" if unit else "must be a number with no unit")
