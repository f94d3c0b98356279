"""Finding a code that stands in for a protected group, as one that only pensioners hold does."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from loantree.compliance.columns import LeftOut
from loantree.compliance.permits import PROTECTED_AGE
from loantree.compliance.protected_categories import is_protected
from loantree.values.column import Column, Flags, Floats, Integers
from loantree.values.series import Series

MOST_GROUPS = 50
NEARLY_ALL = 0.95
BY_CHANCE = 1e-4


def find_stand_ins(
    frame: pd.DataFrame,
    rows: Integers,
    columns: Mapping[str, Column],
    causes: Mapping[str, LeftOut],
) -> dict[str, tuple[str, ...]]:
    """Such codes and categories, by column. `columns` are read from `rows` of the frame.

    The column that shows the group may itself be left out, for one of `causes`, or dropped.
    """
    coded = {name: column for name, column in columns.items() if any(column.levels)}
    found: dict[str, set[str]] = {name: set() for name in coded}
    for source, group in _protected_groups(frame, rows, columns, causes) if coded else ():
        for name in coded.keys() - {source}:
            found[name] |= _stand_ins(coded[name], group)
    return {name: tuple(sorted(codes)) for name, codes in found.items() if codes}


def _protected_groups(
    frame: pd.DataFrame,
    rows: Integers,
    columns: Mapping[str, Column],
    causes: Mapping[str, LeftOut],
) -> Iterator[tuple[str, Flags]]:
    """Which rows are in each protected group, with the column that says so."""
    for name in sorted(columns.keys() | causes.keys()):
        kind = causes[name].kind if name in causes else None
        if kind == "age":
            yield name, _numbers(frame[name].iloc[rows]) >= PROTECTED_AGE
            continue
        which: Integers | None
        if name in columns and columns[name].numbers is None:
            which, values = columns[name].codes, list(columns[name].levels)
        elif kind in ("prohibited", "proxy", "policy"):
            which, found = pd.factorize(frame[name].iloc[rows])
            values = [str(value) for value in found[: MOST_GROUPS + 1]]
        else:
            continue
        assert which is not None
        if len(values) > MOST_GROUPS and name not in columns:
            if kind == "prohibited":  # an amount, as of a pension: those who have any
                yield name, _numbers(frame[name].iloc[rows]) > 0
        elif kind == "prohibited":
            yield from ((name, which == place) for place in range(len(values)))
        elif held := [at for at, value in enumerate(values) if value and is_protected(value, name)]:
            yield name, np.isin(which, held)


def _numbers(cells: Series) -> Floats:
    which, spellings = pd.factorize(cells, use_na_sentinel=False)
    numbers = pd.to_numeric(pd.Series(spellings), errors="coerce")
    return numbers.to_numpy(np.float64, na_value=np.nan)[which]


def _stand_ins(column: Column, group: Flags) -> set[str]:
    """The codes that hardly anyone outside the group holds, beyond what chance would give.

    A category must also be held by nearly all of the group, as one for "not employed" is.
    """
    if column.codes is None or group.all() or not group.any():
        return set()
    size = len(column.levels) + 1
    cells = np.bincount((column.codes + 1) * np.int32(2) + group, minlength=2 * size)
    outside, inside = cells.reshape(size, 2)[1:].T
    share = np.count_nonzero(group) / len(group)
    marks = (inside >= NEARLY_ALL * (inside + outside)) & (share**inside < BY_CHANCE)
    marks &= share <= 0.75
    if column.numbers is None:
        marks &= inside >= NEARLY_ALL * np.count_nonzero(group)
    return {level for level, marked in zip(column.levels, marks, strict=True) if marked and level}
