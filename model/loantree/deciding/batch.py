"""Many applicants at once: whole columns are located, and each distinct set of cells walks once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loantree.column import NUMBER, Column, Flags, Floats, Integers
from loantree.deciding.cells import Axis, Grid
from loantree.deciding.regions import Box, Fork, Regions
from loantree.deciding.walk import Finding, Walker
from loantree.errors import DataError
from loantree.policy.sections import Knockout, Ratio
from loantree.reading.columns import read_column
from loantree.reading.names import find_columns

Cells: TypeAlias = dict[Axis, Integers]
"""For each feature, every row's cell, counted from the feature's first."""

Packed: TypeAlias = NDArray[np.uint8]

BLOCK = 1 << 16
"""Rows that stay in the processor's cache while they are compared with each cut."""

FEW_CUTS = 60
"""Up to here, one comparison for each cut is faster than a binary search for each row."""


@dataclass(frozen=True)
class Scores:
    """Row `i` has the answer `outcomes[which[i]]`, or `errors[i]` where `which[i]` is -1."""

    outcomes: Sequence[Finding]
    which: Integers
    errors: dict[int, str]


def read_frame(grid: Grid, frame: pd.DataFrame) -> tuple[Cells, dict[int, str]]:
    """A cell that cannot be read is an error of its row, and no question about it has an answer."""
    if not hasattr(frame, "iloc"):
        raise DataError("give a pandas DataFrame: inputs are bound by name")
    places = find_columns([axis.name for axis in grid.inputs], frame.columns)
    columns: dict[str, Column] = {}
    faults: dict[Axis, dict[int, str]] = {}
    for axis in grid.inputs:
        input = axis.feature.input
        columns[axis.name], faults[axis] = read_column(
            frame.iloc[:, places[axis.name]],
            input.kind,
            input.format,
            input.levels,
            axis.feature.terms,
        )
    cells = locate(grid, columns)
    errors: dict[int, str] = {}
    for axis, problems in faults.items():
        for row, problem in problems.items():
            cells[axis][row] = axis.size - 1
            errors[row] = "; ".join(filter(None, [errors.get(row), f"{axis.name}: {problem}"]))
    return cells, errors


def ratio_column(ratio: Ratio, columns: Mapping[str, Column]) -> Column:
    numbers = {name: v for name in ratio.operands if (v := columns[name].numbers) is not None}
    with np.errstate(all="ignore"):  # a zero divisor gives NaN, which is a blank
        return Column.of_numbers(ratio.of(numbers))


def locate(grid: Grid, columns: Mapping[str, Column]) -> Cells:
    cells = {axis: _locate(axis, columns[axis.name]) for axis in grid.inputs}
    for axis, ratio in grid.ratios.items():
        cells[axis] = _locate(axis, ratio_column(ratio, columns))
    return cells


def score(walker: Walker, cells: Cells, rows: int, errors: dict[int, str]) -> Scores:
    applicants, which = distinct(cells, rows, errors)
    return Scores([walker.find(applicant) for applicant in applicants], which, errors)


def distinct(cells: Cells, rows: int, skipped: Collection[int] = ()) -> tuple[list[int], Integers]:
    """The different applicants, as sets of cells, and which of them each row is, or -1."""
    kept = np.delete(np.arange(rows), list(skipped))
    keys, kinds = np.zeros(rows, dtype=np.int64), 1
    for axis, located in cells.items():
        if kinds * axis.size >= 2**62:
            keys, kinds = pd.factorize(keys)[0], rows
        keys, kinds = keys * axis.size + located, kinds * axis.size
    which = np.full(rows, -1)
    which[kept], found = pd.factorize(keys[kept])
    examples = np.empty(len(found), dtype=np.int64)
    examples[which[kept]] = kept
    applicants = np.zeros(len(found), dtype=object)
    for axis, located in cells.items():
        bits = np.array([1 << (axis.shift + at) for at in range(axis.size)], dtype=object)
        applicants += bits[located[examples]]
    return applicants.tolist(), which


def probabilities(regions: Regions, cells: Cells, rows: int) -> Floats:
    """The probability of the node at which each row's walk ends.

    Sets of rows are packed eight to a byte. Each place to end has a number, and `planes[b]` are
    the rows whose place has bit `b` set.
    """
    everyone = np.packbits(np.ones(rows, dtype=np.bool_))
    planes = [np.zeros_like(everyone) for _ in range((2 * len(regions.boxes)).bit_length())]
    ends: list[float] = []

    @cache
    def rows_in(axis: Axis, wanted: int) -> Packed:
        return np.packbits(_within(axis, cells[axis], wanted))

    @cache
    def some_stop(axis: Axis, routed: int) -> bool:
        return not np.array_equal(rows_in(axis, routed), everyone)

    def end(at: Fork | Box, here: Packed) -> None:
        for bit, plane in enumerate(planes):
            if len(ends) >> bit & 1:
                plane |= here
        ends.append(at.node.probability)

    def descend(at: Fork | Box, here: Packed) -> None:
        if isinstance(at, Box):
            return end(at, here)
        if some_stop(at.axis, routed := at.left_cells | at.right_cells):
            end(at, here & ~rows_in(at.axis, routed))
            here = here & rows_in(at.axis, routed)
        left = here & rows_in(at.axis, at.left_cells)
        descend(at.left, left)
        return descend(at.right, here ^ left)

    descend(regions.root, everyone)
    where = np.zeros(rows, dtype=np.min_scalar_type(len(ends)))
    for plane in reversed(planes[: len(ends).bit_length()]):
        where += where
        where += np.unpackbits(plane, count=rows)
    return np.array(ends).take(where)


def knocked_out(grid: Grid, rules: Sequence[Knockout], cells: Cells, rows: int) -> Flags:
    fired = np.zeros(rows, dtype=np.bool_)
    for rule in rules:
        axis = grid.axes[rule.input]
        fired |= _within(axis, cells[axis], grid.fires(rule))
    return fired


def _locate(axis: Axis, column: Column) -> Integers:
    located = np.zeros(len(column), dtype=np.min_scalar_type(axis.size))
    if column.numbers is not None and len(axis.cuts) > FEW_CUTS:
        located[:] = np.searchsorted(axis.cuts, column.numbers, side="right")
    elif column.numbers is not None:
        for start in range(0, len(located), BLOCK):
            numbers, counts = column.numbers[start : start + BLOCK], located[start : start + BLOCK]
            for cut in axis.cuts:
                counts += (numbers >= cut).view(np.uint8)
    if column.codes is None:
        return located
    places = [axis.cell(level).bit_length() - 1 - axis.shift for level in column.levels]
    of_level = np.array([*places, 0], dtype=located.dtype).take(column.codes)
    located *= column.codes == NUMBER
    located += of_level
    return located


def _within(axis: Axis, located: Integers, cells: int) -> Flags:
    """Which rows are in `cells`, tested run by run: faster than a lookup for each row."""
    # `located` is unsigned, so the cells below a run wrap round to above it.
    runs = [
        (located - first if first else located) < end - first for first, end in axis.runs(cells)
    ]
    return reduce(np.logical_or, runs) if runs else np.zeros(len(located), dtype=np.bool_)
