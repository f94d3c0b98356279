"""Many applicants at once: whole columns are located, and each distinct set of cells walks once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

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

FEW_CUTS = 24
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
        cells[axis][list(problems)] = axis.size - 1
        for row, problem in problems.items():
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
    """The probability of the node at which each row's walk ends."""
    ends: list[float] = []
    where = np.zeros(rows, dtype=np.min_scalar_type(2 * len(regions.boxes)))

    def end(at: Fork | Box, here: Flags) -> None:
        np.add(where, here * where.dtype.type(len(ends)), out=where)
        ends.append(at.node.probability)

    def descend(at: Fork | Box, here: Flags) -> None:
        if isinstance(at, Box):
            return end(at, here)
        left = here & _within(at.axis, cells[at.axis], at.left_cells)
        right = here & _within(at.axis, cells[at.axis], at.right_cells)
        if (stopped := here ^ left ^ right).any():
            end(at, stopped)
        descend(at.left, left)
        return descend(at.right, right)

    descend(regions.root, np.ones(rows, dtype=np.bool_))
    return np.array(ends)[where]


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
        for cut in axis.cuts:
            located += (column.numbers >= cut).view(np.uint8)
    if column.codes is None:
        return located
    places = [axis.cell(level).bit_length() - 1 - axis.shift for level in column.levels]
    of_level = np.array([*places, 0], dtype=located.dtype).take(column.codes)
    located *= column.codes == NUMBER
    located += of_level
    return located


def _within(axis: Axis, located: Integers, cells: int) -> Flags:
    """Which rows are in `cells`, tested run by run: faster than a lookup for each row."""
    inside = np.zeros(len(located), dtype=np.bool_)
    for first, beyond in axis.runs(cells):
        inside |= located - first < beyond - first  # unsigned, so lower cells wrap round
    return inside
