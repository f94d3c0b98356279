"""Bands as people write them: `50%-60%`, `20%-<30%`, `$25,000 to 49,999`, `10+ years`, `(0, 5]`."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from loantree.policy.input_specs import Band
from loantree.values.column import NUMBER, Column
from loantree.values.numbers import LARGEST, Mark, Written, normalized, parse_number

_KEYS = {"<": "below", "<=": "at_most", ">": "above", ">=": "at_least"}
_BETWEEN = re.compile(r" ?(?:[-–—~]|\.\.|\b(?:to|through|and)\b|(?<=\d)to(?=\d)) ?")
_PLACEHOLDER = r"(?:x|\.\.\.?)"
_ONE_SIDED = re.compile(rf"{_PLACEHOLDER} ?(?=[<>≤≥])")
_CHAINED = re.compile(rf"(.+?) ?(<=?|≤) ?{_PLACEHOLDER} ?(<=?|≤) ?(.+)")
_INTERVAL = re.compile(r"([(\[])(.+?)(?:[,;] |;|,(?=[^,;]*$))(.+)([)\]])")
_ENDLESS = ("-inf", "inf", "+inf")


class WrittenBand(NamedTuple):
    """`loose` names the ends that the spelling does not plainly include, as in `20-30`."""

    band: Band
    unit: str | None = None
    loose: tuple[str, ...] = ()


def parse_band(text: str, decimal: Mark) -> WrittenBand | None:
    """The band that `text` spells, or None. An open end such as `<20%` is a band too."""
    text = normalized(text)
    if lead := _ONE_SIDED.match(text):
        text = text[lead.end() :]
    if written := parse_number(text, decimal):
        return _joined([written]) if written.open_end else None
    for low, high in _halves(text.removeprefix("between ").removeprefix("from ")):
        ends = [parse_number(end, decimal) for end in (low, high) if end]
        if ends and all(ends) and (found := _joined([end for end in ends if end])):
            return found
    return None


def _halves(text: str) -> Iterator[tuple[str, str]]:
    """Each way to part the text into a low and a high end. One that has no limit is empty."""
    if chained := _CHAINED.fullmatch(text):
        low, first, second, high = chained.groups()
        yield f"{'>' if first == '<' else '>='}{low}", f"{second}{high}"
    elif interval := _INTERVAL.fullmatch(text):
        opening, low, high, closing = interval.groups()
        yield (
            "" if low in _ENDLESS else f"{'>' if opening == '(' else '>='}{low}",
            "" if high in _ENDLESS else f"{'<' if closing == ')' else '<='}{high}",
        )
    else:
        for gap in _BETWEEN.finditer(text, 1):
            low, high = text[: gap.start()], text[gap.end() :]
            if re.fullmatch(r"\D?\d{1,3}", low) and (top := re.search(r"(\d+)k\b", high)):
                low += "k" * (int(re.sub(r"\D", "", low)) < int(top[1]))  # 25-50k
            if high:
                yield low, high


def _joined(ends: list[Written]) -> WrittenBand | None:
    limits: dict[str, float] = {}
    loose = []
    for end, included in zip(ends, ("at_least", "at_most"), strict=False):
        if end.open_end:
            number = end.open_end.lstrip("<>=")
            limits[_KEYS[end.open_end.removesuffix(number)]] = float(number)
        else:
            limits[included] = end.value
            loose.append(included)
    units = {end.unit for end in ends} - {None}
    if len(limits) < len(ends) or len(units) > 1 or max(map(abs, limits.values())) > LARGEST:
        return None
    try:
        return WrittenBand(Band(**limits), next(iter(units), None), tuple(loose))
    except ValueError:  # such as 2019-01, whose ends are in the wrong order
        return None


def side_by_side(written: Mapping[str, WrittenBand]) -> dict[str, Band]:
    """The bands of one column, in order. `20-30` beside `30-40` leaves 30 to the higher one."""
    starts = {one.band.at_least for one in written.values()} - {None}
    firm_ends = {one.band.at_most for one in written.values() if "at_most" not in one.loose}
    firm_starts = {one.band.at_least for one in written.values() if "at_least" not in one.loose}
    bands = {}
    for name, (band, _, loose) in written.items():
        if "at_most" in loose and band.at_most in starts:
            band = replace(band, at_most=None, below=band.at_most)
        if "at_least" in loose and band.at_least in firm_ends - firm_starts:
            band = replace(band, at_least=None, above=band.at_least)
        bands[name] = band
    return dict(sorted(bands.items(), key=lambda named: (named[1].span, named[0])))


def as_numbers(column: Column, bands: Mapping[str, Band]) -> Column:
    """A copy in which each band is its `middle`. It is for ranking rows, never for deciding."""
    assert column.numbers is not None
    if column.codes is None:
        return Column(column.numbers.copy(), None, column.levels)
    others = tuple(level for level in column.levels if level not in bands)
    middles = [
        bands[level].middle if level and level in bands else np.nan for level in column.levels
    ]
    kept = [others.index(level) if level in others else NUMBER for level in column.levels]
    of_bands = np.array([*middles, np.nan])[column.codes]
    numbers = np.where(column.codes == NUMBER, column.numbers, of_bands)
    codes = np.array([*kept, NUMBER], np.int16)[column.codes]
    return Column(numbers, codes if others else None, others)
