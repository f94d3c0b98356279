"""Finding bureau codes, such as -9 or 999, among real numbers."""

import re

import numpy as np

from loantree.compliance.lexicon import Phrases, words_of
from loantree.policy.input_specs import InputSpec
from loantree.values.column import NUMBER, Column, Floats
from loantree.values.numbers import spell
from loantree.values.parsing import numeric_codes

_LOW = re.compile(r"-(9*[1-9]|([1-9])\2+|9+0+)")
_HIGH = re.compile(r"9+[5-9]|([178])\1{2,}")
_MOST_CODES = 6
_NEIGHBOURS = 10
_GLANCE = 256
_FAR = 10
"""A repeated value this many times the size of any other is not on their scale."""
_SCORE = Phrases("score scores fico vantage vantagescore beacon cibil")
_AMOUNT = Phrases("amount amt amnt balance debt income payment limit change points days months")
_HIGHEST_SCORE = 1000


def is_score(name: str) -> bool:
    words = words_of(name)
    return _SCORE.found(words) and not _AMOUNT.found(words)


def find_codes(
    name: str, column: Column, least: float, greatest: float, spec: InputSpec
) -> list[str]:
    """A few repeated values at one end: far from the rest, or apart and written as codes are.

    They add to those that the policy lists, unless it lists none or calls them numbers.
    """
    if spec.codes == {}:
        return []
    numbers = column.numbers
    assert numbers is not None
    if listed := numeric_codes(column.levels):  # so that listing one does not hide its neighbours
        assert column.codes is not None
        of_level = {level: number for number, level in listed.items()}
        written = np.array([of_level.get(level or "", np.nan) for level in column.levels])
        numbers = np.where(column.codes == NUMBER, numbers, written[column.codes])
        least, greatest = (float(end.reduce(numbers)) for end in (np.fmin, np.fmax))
    codes = _written_as_codes(numbers, least, greatest)
    rest = numbers[~np.isin(numbers, codes)] if codes else numbers
    top, bottom = (np.fmax.reduce(rest), np.fmin.reduce(rest)) if codes else (greatest, least)
    codes += _far_off(rest, float(top), 1) + _far_off(rest, float(bottom), -1)
    if least <= 0 and is_score(name) and _no_score(numbers, codes):
        codes.append(0)
    return [spell(code) for code in sorted(codes) if code not in (*spec.not_codes, *listed)]


def _far_off(numbers: Floats, end: float, sign: int) -> list[float]:
    """Repeated values at the `sign` end, however written, that no real value comes near.

    They dwarf the rest, or have the other sign and lie further off than the rest are wide.
    """
    reach, glance = sign * end, sign * numbers[:_GLANCE]
    # Most columns are cleared here, without being sorted.
    if not reach >= _FAR or len(np.unique(glance[glance > reach / _FAR])) > _MOST_CODES:
        return []
    if np.count_nonzero(numbers == end) < 2:
        return []
    values, counts = np.unique(sign * numbers[~np.isnan(numbers)], return_counts=True)
    for first in range(max(len(values) - _MOST_CODES, 2), len(values)):
        rest, code = values[:first], values[first]
        size = np.abs(rest).max()
        # Among a few values, as terms of 6, 12 and 360 months, a wide gap shows less.
        few = len(rest) < _NEIGHBOURS
        dwarfs = code > size * _FAR * (5 if few else 1)
        opposite = not few and rest[-1] <= 0 and code > size
        repeated = counts[first:].min() > 1 and counts[first:].sum() > 2
        if repeated and (dwarfs or opposite) and len(rest) >= 2 * (len(values) - first):
            return [sign * value for value in values[first:].tolist()]
    return []


def _no_score(numbers: Floats, codes: list[float]) -> bool:
    """Whether a repeated 0 lies far below a scale such as 300 to 850.

    Car payments of 0, or of 300 to 850, look just the same: only the name tells them apart.
    """
    scores = numbers[~np.isnan(numbers) & ~np.isin(numbers, codes)]
    scale = np.unique(scores[scores != 0])
    if np.count_nonzero(scores == 0) < 2 or len(scale) < _NEIGHBOURS:
        return False
    far = scale[-1] <= min(4 * scale[0], _HIGHEST_SCORE)
    return bool(far and _apart_above(0, -scale[::-1]))


def _written_as_codes(numbers: Floats, least: float, greatest: float) -> list[float]:
    low, high = _LOW.fullmatch(spell(least)), _HIGH.fullmatch(spell(greatest))
    if not (low or high):
        return []
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    below, above = _run(values, _LOW) * bool(low), _run(values[::-1], _HIGH) * bool(high)
    rest = values[below : len(values) - above]
    if len(rest) < 2:
        return []
    top = len(values) - above
    codes = []
    if below and counts[:below].sum() > 1 and _apart_below(values[:below], rest):
        codes += values[:below].tolist()
    for start in range(top, len(values)):  # 97 may be a real percentage below a code of 999
        if counts[start:].sum() > 1 and _apart_above(values[start], values[below:start]):
            codes += values[start:].tolist()
            break
    return codes


def _run(values: Floats, pattern: re.Pattern[str]) -> int:
    """How many of the first values look like codes. -1 next to -2 and 0 is a number on a scale."""
    first = values[:_MOST_CODES].tolist()
    size = next(
        (n for n, value in enumerate(first) if not pattern.fullmatch(spell(value))), len(first)
    )
    if pattern is _LOW and size and first[0] <= -99:
        far = sum(value <= -99 for value in first[:size])
        return size if size < len(values) and values[size] >= 0 and first[size - 1] < -1 else far
    return size


def _apart_below(codes: Floats, rest: Floats) -> bool:
    gap = rest[0] - codes[-1]
    if rest[0] < 0:
        return bool(gap > rest[-1] - rest[0])
    return bool(
        gap > 1 and gap != rest[1] - rest[0] and (codes[-1] <= -7 or len(rest) > 2 * len(codes))
    )


def _apart_above(code: float, rest: Floats) -> bool:
    """The gap dwarfs those among the highest real values."""
    highest = rest[-_NEIGHBOURS:]
    gap = code - rest[-1]
    return bool(gap >= 10 and gap > 8 * np.median(np.diff(highest)))
