"""Turn columns into small integers, so that a node's rows can be summed by bin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from loantree.training.growers import mode
from loantree.training.growers.kernels import codes_at, kernel, numbers_at, unsigned, view
from loantree.training.growers.parallel import parallel_map, row_chunks
from loantree.values.column import Column, Flags, Floats

Binned: TypeAlias = NDArray[np.uint16]
"""The bin of each row (first axis) in each column. A column's levels come before its numbers."""

Layout: TypeAlias = NDArray[np.int64]
"""For each column: where its bins, its number bins and the next column's bins start in a
histogram, and its direction."""

START, NUMBERS, END, DIRECTION = range(4)
OVER_LEVELS = 2
"""A direction of this size also puts the column's best number above each of its levels."""
BLOCK = 512
NO_NUMBERS = np.empty(0)
NO_CODES = np.empty(0, np.int16)


@dataclass(frozen=True)
class Bins:
    """Number bin `b` holds the values from `floors[b]` up to, but not at, the next floor.

    `mixed[b]` is false when they all equal the floor. `addresses` lets kernels read the values
    where they lie, and `numbers` keeps them alive.
    """

    binned: Binned
    layout: Layout
    floors: Floats
    mixed: Flags
    addresses: NDArray[np.intp]
    numbers: Sequence[Floats]


def bin_columns(
    columns: Sequence[Column], edges: Sequence[Floats], directions: Sequence[int]
) -> Bins:
    """A value equal to one of its column's `edges` falls in the bin above that edge."""
    mode.expect(len(columns[0]), len(columns))
    floors = [
        np.concatenate([np.full(len(column.levels) + (column.numbers is not None), -np.inf), cuts])
        for column, cuts in zip(columns, edges, strict=True)
    ]
    ends = np.cumsum([len(part) for part in floors])
    starts = np.append(0, ends[:-1])
    firsts = starts + [len(column.levels) for column in columns]
    numbers, codes = zip(*map(arrays, columns), strict=True)
    bins = Bins(
        binned=np.empty((len(columns[0]), len(columns)), np.uint16),
        layout=np.column_stack([starts, firsts, ends, directions]).astype(np.int64),
        floors=np.concatenate(floors),
        mixed=np.zeros(ends[-1], np.bool_),
        addresses=np.array([address(part) for part in numbers], np.intp),
        numbers=numbers,
    )
    coded = np.array([address(part) for part in codes], np.intp)

    def fill(rows: slice) -> Flags:
        return _fill(
            bins.binned, rows.start, rows.stop, bins.addresses, coded, bins.layout, bins.floors
        )

    chunks = row_chunks(len(bins.binned))
    np.any(parallel_map(fill, chunks, bins.binned.size), axis=0, out=bins.mixed)
    return bins


def arrays(column: Column) -> tuple[Floats, NDArray[np.int16]]:
    """A column's numbers and codes in the one form that kernels take; empty when it has none."""
    numbers = NO_NUMBERS if column.numbers is None else column.numbers
    codes = NO_CODES if column.codes is None else column.codes
    return np.ascontiguousarray(numbers, np.float64), np.ascontiguousarray(codes, np.int16)


def address(array: NDArray[Any]) -> int:
    """Where an array from `arrays` lies, or 0 when it is empty."""
    return array.ctypes.data if len(array) else 0


@kernel
def _fill(
    binned: Binned,
    start: int,
    stop: int,
    numbers: NDArray[np.intp],
    codes: NDArray[np.intp],
    layout: Layout,
    floors: Floats,
) -> Flags:
    mixed = view(np.zeros(len(floors), np.bool_))
    found = view(np.empty(BLOCK, np.uint32))
    for low in range(start, stop, BLOCK):
        high = min(low + BLOCK, stop)
        block = binned[low:high]
        for column in range(len(layout)):
            first, end = layout[column, NUMBERS], layout[column, END]
            if first < end:
                values = numbers_at(numbers[column], high)[low:]
                _locate(values, floors[first:end], mixed[first:end], found)
                levels = first - layout[column, START]
                for row in range(len(block)):
                    block[row, column] = levels + found[row]
            if codes[column]:
                row_codes = codes_at(codes[column], high)[low:]
                for row in range(len(block)):
                    if row_codes[row] >= 0:
                        block[row, column] = row_codes[row]
    return mixed


@kernel
def _locate(values: Floats, floors: Floats, mixed: Flags, found: NDArray[np.uint32]) -> None:
    """Binary search, a step at a time for all values, so that no branch is mispredicted."""
    for row in range(len(values)):
        found[row] = 0
    span = len(floors)
    while span > 1:
        step = unsigned(span // 2)
        ahead = floors[step:]
        for row in range(len(values)):
            found[row] += step * unsigned(ahead[found[row]] <= values[row])
        span -= span // 2
    for row in range(len(values)):
        mixed[found[row]] |= values[row] > floors[found[row]]
