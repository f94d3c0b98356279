"""Finding the 0/1 columns that together are one category, and joining them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from itertools import combinations
from operator import and_
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace

from loantree.compliance.protected_categories import is_protected
from loantree.dataset.screening import rule_inputs, screen_column
from loantree.errors import Finding, PolicyError
from loantree.phrases import did_you_mean
from loantree.policy.input_specs import Guess, InputSpec
from loantree.policy.section import toml_key
from loantree.policy.sections import Policy
from loantree.tables.table import Table
from loantree.values.column import Flags
from loantree.values.names import match_names, name_key
from loantree.values.parsing import fold
from loantree.values.series import Series, flag_states, join_dummies

FEWEST_ROWS = 20
CLASHES = 10
"""Flags are no dummies for never being 1 together, unless chance would have had this many."""

MOST_UNNAMED = 60
"""Among more flags than this, a group is sought only by what its names share."""

_PROBE = 64
_BOUNDARY = re.compile(r"[\s_.:=-]+|(?<=[a-z])(?=[A-Z])")
_NO_NAME = ("", "is", "has", "flag", "flg", "ind", "dummy", "dum", "d", "f")


class _Flag(NamedTuple):
    """Sets of rows, as the bits of an integer."""

    yes: int
    blank: int


def with_dummies_joined(
    table: Table, frame: pd.DataFrame, policy: Policy
) -> tuple[pd.DataFrame, Policy, dict[str, Guess]]:
    """The frame with a column for each group, the policy in its spelling, and what was guessed.

    A group stays apart where the policy speaks of one of its columns. No change to one column is
    then suggested, since it would give a state that cannot exist.
    """
    joined: dict[str, Series] = {}
    stated = {name: _bound(name, one, frame) for name, one in policy.inputs.items() if one.dummies}
    policy = replace(policy, inputs=policy.inputs | stated)
    spoken = set(map(name_key, [*policy.inputs, *rule_inputs(policy)]))
    taken = set(map(name_key, [policy.outcome.column, *policy.data.drop]))
    for name, spec in stated.items():
        for column in spec.dummies.values():
            if name_key(column) in spoken | taken:
                raise PolicyError(f"{column!r} is a dummy of {name!r}: name it nowhere else")
            taken.add(name_key(column))
        joined[name], faults = join_dummies([frame[one] for one in spec.dummies.values()], spec)
        for row, problem in faults.items():
            raise table.error(row, name, Finding("bad_cell", problem))

    guesses = {}
    typed = {name_key(name) for name, spec in policy.inputs.items() if spec.type}
    flags = _flags(frame, taken | typed)
    for columns in _groups(flags, len(frame)):
        name, dummies = _named(columns, [*frame, *joined, *policy.derived])
        whole = _cover([flags[column] for column in columns], len(frame))
        guess = Guess(dummies=dummies, baseline=None if whole else _baseline(dummies))
        series, _ = join_dummies([frame[column] for column in dummies.values()], guess)
        if spoken.isdisjoint(map(name_key, columns)) and _usable(
            name, series, guess, frame, policy
        ):
            joined[name], guesses[name] = series, guess
        else:
            guesses |= dict.fromkeys(columns, Guess(fixed=True))
    return frame.assign(**joined) if joined else frame, policy, guesses


def _bound(name: str, spec: InputSpec, frame: pd.DataFrame) -> InputSpec:
    where, names = f"inputs.{toml_key(name)}.dummies", list(map(str, frame))
    if match_names([name], names):
        raise PolicyError(f"{where}: the file has a column {name!r}; give the input another name")
    places = match_names(spec.dummies.values(), names)
    for column in spec.dummies.values():
        if column not in places:
            hint = did_you_mean(column, names)
            raise PolicyError(f"{where}: the file has no column {column!r}{hint}")
    return replace(spec, dummies={key: names[places[one]] for key, one in spec.dummies.items()})


def _flags(frame: pd.DataFrame, skipped: Collection[str]) -> dict[str, _Flag]:
    def bits(rows: Flags) -> int:
        return int.from_bytes(np.packbits(rows, bitorder="little").tobytes(), "little")

    flags = {}
    for name in sorted(map(str, frame)) if len(frame) >= FEWEST_ROWS else ():
        if name_key(name) in skipped or _starts_otherwise(frame[name]):
            continue
        if (states := flag_states(frame[name])).max() <= 2 and (states == 0).any():
            flags[name] = _Flag(bits(states == 1), bits(states == 2))
    return flags


def _starts_otherwise(cells: Series) -> bool:
    """Whether the first cells already show that this is no flag."""
    if cells.dtype.kind in "iuf" and isinstance(cells.dtype, np.dtype):
        first = cells.to_numpy()[:_PROBE]
        return bool(((first < 0) | (first > 1)).any())
    return bool(flag_states(cells.iloc[:_PROBE]).max() > 2)


def _groups(flags: Mapping[str, _Flag], rows: int) -> Iterator[list[str]]:
    """Columns whose names start alike and that exclude each other; then any that part all rows."""
    left = dict(flags)
    starting: dict[str, list[str]] = defaultdict(list)
    for name in flags:
        for boundary in _BOUNDARY.finditer(name):
            starting[name[: boundary.start()]].append(name)
    for _, names in sorted(starting.items()):
        group = [left[name] for name in names if name in left]
        counts = [flag.yes.bit_count() for flag in group]
        if len(group) < len(names) or np.count_nonzero(counts) < 2 or not _exclusive(group):
            continue
        if _cover(group, rows) or sum(a * b for a, b in combinations(counts, 2)) >= CLASHES * rows:
            yield names
            left = {name: flag for name, flag in left.items() if name not in names}
    ranked = sorted(
        (name for name in left if left[name].yes), key=lambda n: -left[n].yes.bit_count()
    )
    for first in tuple(ranked) if len(ranked) <= MOST_UNNAMED else ():
        names, held = [], 0
        for name in [first, *ranked] if first in ranked else ():
            if not held & left[name].yes:
                names, held = [*names, name], held | left[name].yes
        if len(names) > 1 and _cover([left[name] for name in names], rows):
            yield sorted(names)
            ranked = [name for name in ranked if name not in names]


def _exclusive(group: list[_Flag]) -> bool:
    """A sum of bits carries, and so loses some, only where two are in one place."""
    return sum(flag.yes for flag in group).bit_count() == sum(f.yes.bit_count() for f in group)


def _cover(group: list[_Flag], rows: int) -> bool:
    """Whether every row, but those that are blank throughout, has a 1 in an exclusive group."""
    blank = reduce(and_, (flag.blank for flag in group))
    return (sum(flag.yes for flag in group) | blank).bit_count() == rows


def _named(columns: list[str], taken: Collection[object]) -> tuple[str, dict[str, str]]:
    """`home_own` and `home_rent` are `home`. With no word in common, they are `own_or_rent`."""
    first = columns[0]
    splits = [(0, 0), *(boundary.span() for boundary in _BOUNDARY.finditer(first))]
    end, start = max(
        (end, start)
        for end, start in splits
        if all(one.startswith(first[:start]) and one[start:] for one in columns)
    )
    dummies = {column[start:]: column for column in columns}
    name = first[:end] if first[:end].lower() not in _NO_NAME else "_or_".join(list(dummies)[:4])
    while name_key(name) in map(name_key, taken):
        name += "_group"
    return name, dummies


def _baseline(dummies: Collection[str]) -> str:
    return "none of these" if "other" in map(fold, dummies) else "other"


def _usable(name: str, series: Series, guess: Guess, frame: pd.DataFrame, policy: Policy) -> bool:
    """Joining must neither hide a column that would be left out, nor leave out the rest."""

    def left_out(name: str, series: Series, guess: Guess) -> bool:
        bare = Policy(policy.outcome, guessed={name: guess})
        return screen_column(name, series.rename(name), lambda: ".", bare).left_out is not None

    return not left_out(name, series, guess) and not any(
        left_out(column, frame[column], Guess()) and not is_protected(category)
        for category, column in guess.dummies.items()
    )
