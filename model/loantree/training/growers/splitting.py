"""The limits on a tree's size, and the best cut of one column's bins within them."""

from math import isqrt, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loantree.policy.sections import Growth
from loantree.training.growers.binning import NO_NUMBERS
from loantree.training.growers.histogram import HALF, WEIGHT, Sums
from loantree.training.growers.kernels import kernel, small_kernel, unsigned, view
from loantree.values.column import Floats

LEAVES = 32
SEARCH_LEAVES = 64
MOST_LEAVES = 1024
MOST_DEPTH = 32
FEW_ROWS = 20
LONG_JOB = 500_000
"""Rows from which training reports its progress."""
FORBIDDEN = -1.0
REAL = 16
"""With a `curve`, the bits of a weight below this count all rows, and the rest the real ones."""


class Limits(NamedTuple):
    """What the policy says, and each method's default for the rest."""

    leaves: int
    depth: int
    rows: int
    """The fewest real rows in a leaf."""
    entropy: bool = False

    @classmethod
    def of(cls, growth: Growth, rows: int) -> "Limits":
        leaves, min_rows = LEAVES, max(min(max(isqrt(rows) // 2, 5), FEW_ROWS, rows // 4), 1)
        if growth.method == "search":
            # A small table's leaves lean on the teacher, so they may hold fewer rows.
            leaves, min_rows = SEARCH_LEAVES, min(min_rows, max(rows // (2 * SEARCH_LEAVES), 5))
        elif growth.max_depth or growth.max_leaves or growth.min_leaf:
            leaves, min_rows = MOST_LEAVES, 1
        return cls(
            growth.max_leaves or leaves,
            growth.max_depth or MOST_DEPTH,
            growth.min_leaf or min_rows,
            growth.criterion == "entropy",
        )


class Criterion(NamedTuple):
    """How a cut is scored: by squared error, unless `entropy` or `curve` is set."""

    min_rows: int
    """The smallest weight of real rows on either side."""
    entropy: bool = False
    curve: Floats = NO_NUMBERS
    """For the search, which mixes real and made-up rows: a row's utility by its leaf's mean."""


class RowCounts(NamedTuple):
    """The real rows behind the sums that `best_cut` takes, as those may be of weights.

    Each side of a cut needs the `fewest`. Only the low half of a count is read.
    """

    levels: Sums
    numbers: Sums
    before: int
    total: int
    fewest: int


@small_kernel
def weight(amount: int, criterion: Criterion) -> int:
    return amount & ((1 << REAL) - 1 if len(criterion.curve) else WEIGHT)


@small_kernel
def large_enough(left: int, right: int, criterion: Criterion) -> bool:
    """Whether both sides have the real rows that the criterion asks for."""
    least = criterion.min_rows << (REAL if len(criterion.curve) else 0)
    return left & WEIGHT >= least and right & WEIGHT >= least


@small_kernel
def utility(mean: float, curve: Floats) -> float:
    at = unsigned(mean)
    return float(curve[at] + (mean - at) * (curve[at + 1] - curve[at]))


@kernel
def log_loss(good: float, rows: float) -> float:
    """The log loss of rows that are each given their common rate."""
    if good <= 0 or good >= rows:
        return 0.0
    return rows * log(rows) - (good * log(good) + (rows - good) * log(rows - good))


@small_kernel
def gain(left: int, right: int, direction: int, criterion: Criterion) -> float:
    """On two outcomes, the fall in squared error is half the fall in Gini impurity."""
    if not large_enough(left, right, criterion):
        return FORBIDDEN
    rows, rest = float(weight(left, criterion)), float(weight(right, criterion))
    good, rest_good = float(left >> HALF), float(right >> HALF)
    rise = rest_good * rows - good * rest
    if rise * direction < 0:
        return FORBIDDEN
    if len(criterion.curve):
        whole = utility((good + rest_good) / (rows + rest), criterion.curve)
        sides = utility(good / rows, criterion.curve), utility(rest_good / rest, criterion.curve)
        return rows * (sides[0] - whole) + rest * (sides[1] - whole)
    if criterion.entropy and rise:
        after = log_loss(good, rows) + log_loss(rest_good, rest)
        return max(log_loss(good + rest_good, rows + rest) - after, 0.0)
    return rise * rise / (rows * rest * (rows + rest))


@kernel
def ranked(levels: Sums, criterion: Criterion) -> NDArray[np.int64]:
    """The levels that hold rows, worst first. The best set is always a run from one end."""
    if len(levels) == 0:
        return levels
    rates = view(np.empty(len(levels)))
    filled = 0
    for level, amount in enumerate(levels):
        rates[level] = (amount >> HALF) / weight(amount, criterion) if amount else np.inf
        filled += amount != 0
    return view(np.argsort(rates, kind="mergesort"))[:filled]


@kernel
def level_set(order: NDArray[np.int64], choice: int) -> NDArray[np.int64]:
    """Set number `choice`: levels join from the worst on, and then leave from the worst on."""
    return order[max(choice - len(order), 0) : min(choice, len(order))]


@small_kernel
def next_set(levels: Sums, order: NDArray[np.int64], choice: int) -> int:
    """What the sum of set number `choice` adds to that of the set before it."""
    if choice == 0:
        return 0
    joins = choice <= len(order)
    return int(levels[order[choice - 1]] if joins else -levels[order[choice - 1 - len(order)]])


@kernel
def best_cut(
    levels: Sums,
    order: NDArray[np.int64],
    numbers: Sums,
    before: int,
    total: int,
    direction: int,
    criterion: Criterion,
    counts: RowCounts | None = None,
) -> tuple[float, int, int]:
    """The gain, the first of `numbers` to go right, and the number of the set that goes left.

    `before` sums the numbers below all of `numbers`. A tie goes to the lowest cut, then the first
    set. A cut with no number on its left asks only about levels, so no direction binds it.
    """
    best, best_at, best_choice = FORBIDDEN, 0, 0
    side = side_rows = left_rows = 0
    for choice in range(max(2 * len(order), 1)):
        side += next_set(levels, order, choice)
        below = int(before)
        if counts is not None:
            side_rows += next_set(counts.levels, order, choice)
            left_rows = side_rows + counts.before
        for at in range(max(len(numbers), 1)):
            if counts is not None and at:
                left_rows += counts.numbers[at - 1]
            if at and not (numbers[at] and below):
                below += numbers[at]
                continue
            found = gain(side + below, total - side - below, direction if below else 0, criterion)
            if counts is not None:
                smaller = min(left_rows & WEIGHT, counts.total - (left_rows & WEIGHT))
                found = found if smaller >= counts.fewest else FORBIDDEN
            if found > best or (found == best and at < best_at):
                best, best_at, best_choice = found, at, choice
            if len(numbers):
                below += numbers[at]
    return best, best_at, best_choice
