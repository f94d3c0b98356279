"""Sums over rows, by bin.

A sum is one integer: the total of the target in its high half, and the weight in its low half.
One addition moves both, subtraction is exact, and the order of the rows cannot matter.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from loantree.training.growers.binning import END, START, Binned, Layout
from loantree.training.growers.kernels import kernel, view
from loantree.values.column import Flags, Floats, Integers

Sums: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = NDArray[np.uint32]

HALF = 32
WEIGHT = (1 << HALF) - 1
UNIT = 1 << 13
"""A fraction goes into a sum as a whole number of these parts of one."""


def pack(targets: Floats | Flags | Integers, weights: Integers | int = 1) -> Sums:
    """What each row adds to a sum."""
    packed = targets.astype(np.int64)
    packed <<= HALF
    packed += weights
    return packed


def all_rows(count: int) -> Rows:
    return np.arange(count, dtype=np.uint32)


@kernel
def histogram(binned: Binned, layout: Layout, packed: Sums, rows: Rows) -> Sums:
    sums = view(np.zeros(layout[-1, END], np.int64))
    starts = view(np.empty(len(layout), np.uint32))  # Unsigned, to spare a check of sign.
    for column in range(len(layout)):
        starts[column] = layout[column, START]
    for row in rows:
        amount = packed[row]
        for column in range(len(starts)):
            sums[starts[column] + binned[row, column]] += amount
    return sums


@kernel
def sum_of(sums: Sums) -> int:
    total = 0
    for amount in sums:
        total += amount
    return total


@kernel
def both_histograms(
    binned: Binned, layout: Layout, packed: Sums, left: Rows, right: Rows, parent: Sums
) -> tuple[Sums, Sums]:
    """Count the smaller side; the other is what remains of the parent."""
    smaller = histogram(binned, layout, packed, left if len(left) <= len(right) else right)
    larger = view(np.empty(len(parent), np.int64))
    for at in range(len(parent)):
        larger[at] = parent[at] - smaller[at]
    return (smaller, larger) if len(left) <= len(right) else (larger, smaller)
