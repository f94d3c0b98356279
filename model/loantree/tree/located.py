"""Whole columns located on a grid, so that rows are handled together and not one by one."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property, reduce
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loantree.policy.derived import Derived
from loantree.policy.rules import PolicyRule
from loantree.tree.compiled import CompiledNode, CompiledTree, LeafRegion
from loantree.tree.grid import Axis, Grid
from loantree.tree.rules import CompiledRule
from loantree.values.column import NUMBER, Column, Flags, Floats, Integers

Packed: TypeAlias = NDArray[np.uint8]

BLOCK = 1 << 16
"""Rows that stay in the processor's cache while they are compared with each cut."""

FEW_CUTS = 60
"""Up to here, one comparison for each cut is faster than a binary search for each row."""


class LocatedRows:
    """Rows on a grid. For each feature, `columns` has its values and `cells` their positions.

    `faults` say, by input and row, what is wrong with each value that could not be read. Such a
    value is an error of its row, and no question about it has an answer. In an optional input it
    is no error, and counts as not sent.
    """

    def __init__(
        self,
        grid: Grid,
        columns: Mapping[str, Column],
        rows: int,
        faults: Mapping[str, Mapping[int, str]] | None = None,
    ) -> None:
        self.grid, self.rows = grid, rows
        zeroed = (axis.name for axis in grid.inputs if axis.feature.blank_is_zero)
        unsent = {n: Column.of_numbers(np.full(rows, np.nan)) for n in zeroed if n not in columns}
        columns = {**columns, **unsent}
        self.columns = {axis.name: columns[axis.name] for axis in grid.inputs}
        self.columns |= {
            axis.name: derived_column(one, columns) for axis, one in grid.derived.items()
        }
        faults = faults or {}
        self._faults = {n: faults[n] for n in faults if not grid.axes[n].feature.optional}
        self.errors: dict[int, str] = {}
        for name, problems in self._faults.items():
            for row, problem in problems.items():
                earlier = self.errors.get(row)
                self.errors[row] = "; ".join(filter(None, [earlier, f"{name}: {problem}"]))

    @cached_property
    def cells(self) -> dict[Axis, Integers]:
        grid = self.grid
        cells = {axis: _locate(axis, self.columns[name]) for name, axis in grid.axes.items()}
        for axis, located in cells.items():
            if axis.feature.optional and not (axis.feature.is_operand or axis.feature.derived):
                # Rows that differ only in what changes nothing can then share a walk.
                located[~_within(axis, located, axis.beyond)] = axis.position(axis.blank)
        for name, problems in self._faults.items():
            for total in (one for one, derived in grid.derived.items() if name in derived.optional):
                cells[total][list(problems)] = total.position(total.blank)  # and not zero
            cells[grid.axes[name]][list(problems)] = grid.axes[name].size - 1
        return cells

    def distinct(self) -> tuple[list[int], Integers]:
        """The different applicants, as sets of cells, and which each row is: -1 with an error."""
        kept = np.delete(np.arange(self.rows), list(self.errors))
        keys, kinds = np.zeros(self.rows, dtype=np.int64), 1
        for axis, located in self.cells.items():
            if kinds * axis.size >= 2**62:
                keys, kinds = pd.factorize(keys)[0], self.rows
            keys, kinds = keys * axis.size + located, kinds * axis.size
        which = np.full(self.rows, -1)
        which[kept], found = pd.factorize(keys[kept])
        examples = np.empty(len(found), dtype=np.int64)
        examples[which[kept]] = kept
        applicants = np.zeros(len(found), dtype=object)
        for axis, located in self.cells.items():
            bits = np.array([1 << (axis.shift + at) for at in range(axis.size)], dtype=object)
            applicants += bits[located[examples]]
        return applicants.tolist(), which

    def firing(self, rules: Iterable[CompiledRule[PolicyRule]]) -> Flags:
        """The rows on which any of the rules fires."""
        fired = np.zeros(self.rows, dtype=np.bool_)
        for rule in rules:
            fired |= ~self.touching(rule.misses)
        return fired

    def touching(self, cells: int) -> Flags:
        found = np.zeros(self.rows, dtype=np.bool_)
        for axis, located in self.cells.items():
            if cells & axis.all:
                found |= _within(axis, located, cells & axis.all)
        return found

    def firing_counts(self, rules: Iterable[CompiledRule[PolicyRule]]) -> dict[str, int]:
        return {one.rule.name: int(self.firing([one]).sum()) for one in rules}

    def probabilities(self, compiled: CompiledTree) -> Floats:
        return self.at_ends(compiled, lambda at: at.node.probability)

    def at_ends(self, compiled: CompiledTree, figure: Callable[[CompiledNode], float]) -> Floats:
        """A figure of the node at which each row's walk ends."""
        found = np.empty(self.rows)
        for start in range(0, self.rows, BLOCK):
            block = slice(start, min(start + BLOCK, self.rows))
            ends, where = self._ends(compiled, block)
            np.array(list(map(figure, ends))).take(where, out=found[block], mode="clip")
        return found

    def _ends(self, compiled: CompiledTree, block: slice) -> tuple[list[CompiledNode], Integers]:
        """The places to end, and which is each row's. Sets of rows are packed eight to a byte."""
        rows = block.stop - block.start
        everyone = np.packbits(flags := np.ones(rows, dtype=np.bool_))
        ends: dict[CompiledNode, Packed] = {}
        # A column of numbers alone is compared with the tree's cuts, and need not be located.
        plain = {
            name: column.numbers[block]
            for name, column in self.columns.items()
            if column.numbers is not None and column.codes is None and not self.errors
        }

        @cache
        def rows_in(axis: Axis, wanted: int) -> Packed:
            return np.packbits(_within(axis, self.cells[axis][block], wanted))

        @cache
        def some_stop(axis: Axis, routed: int) -> bool:
            return not np.array_equal(rows_in(axis, routed), everyone)

        def descend(at: CompiledNode, here: Packed) -> None:
            if isinstance(at, LeafRegion):
                ends[at] = here
                return
            if at.threshold is not None and at.axis.name in plain:
                left = here & np.packbits(np.less(plain[at.axis.name], at.threshold, out=flags))
            else:
                if some_stop(at.axis, routed := at.left_cells | at.right_cells):
                    ends[at] = here & ~rows_in(at.axis, routed)
                    here = here & rows_in(at.axis, routed)
                left = here & rows_in(at.axis, at.left_cells)
            descend(at.left, left)
            descend(at.right, here ^ left)

        descend(compiled.root, everyone)
        sets, places = np.array(list(ends.values())), np.arange(len(ends))
        where = np.zeros(rows, dtype=np.min_scalar_type(len(ends)))
        for bit in reversed(range((len(ends) - 1).bit_length())):
            where += where
            where += np.unpackbits(np.bitwise_or.reduce(sets[places >> bit & 1 > 0]), count=rows)
        return list(ends), where


def derived_column(derived: Derived, columns: Mapping[str, Column]) -> Column:
    """An optional part that is not among `columns` is zero."""
    numbers: dict[str, Floats] = dict.fromkeys(derived.optional, np.zeros(1))
    for name in columns.keys() & derived.sources:
        column = columns[name]
        assert column.numbers is not None
        numbers[name] = column.numbers
        if name in derived.optional:
            numbers[name] = np.where(column.holds([None]), 0.0, column.numbers)
    with np.errstate(all="ignore"):  # what overflows gives NaN, which is a blank
        return Column.of_numbers(derived.of(numbers))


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
    places = [axis.position(axis.cell(level)) for level in column.levels]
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
