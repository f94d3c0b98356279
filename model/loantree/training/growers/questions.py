"""Turn a cut into the question that is stored, and divide a node's real rows by it."""

from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from loantree.training.growers.binning import address, arrays
from loantree.training.growers.histogram import Rows
from loantree.training.growers.kernels import codes_at, kernel, numbers_at, unsigned, view
from loantree.tree.nodes import Question
from loantree.values.column import Column, Flags, Level
from loantree.values.weights import Weights

_IGNORE_OR_KEEP = np.array([-np.inf, 0.0])


class Partition(NamedTuple):
    question: Question
    left: Rows
    right: Rows
    swapped: bool
    """The cut sent every number left, so its sides changed places to fit a `Question`."""


class QuestionBuilder:
    """A threshold is the roundest that parts its node's rows, unless cuts are `shared`."""

    def __init__(
        self, columns: Mapping[str, Column], weights: Weights = None, *, shared: bool = False
    ) -> None:
        self._weights, self._shared = weights, shared
        self._positions = {name: at for at, name in enumerate(columns)}
        self._columns = [(name, column, *arrays(column)) for name, column in columns.items()]
        self._counts: dict[str, dict[Level, int]] = {}

    def build(self, position: int, value: float, levels: Flags, rows: Rows) -> Partition:
        """Send left the numbers below `value` and the flagged levels of the column at `position`.

        A level that none of `rows` holds follows the heavier side; the right on a tie.
        """
        name, column, numbers, codes = self._columns[position]
        seen = np.zeros(len(levels), np.bool_)
        addresses = address(numbers), address(codes)
        left, right, below, above = _divide(*addresses, len(column), value, levels, rows, seen)
        swapped = below > -np.inf and above == np.inf
        if swapped:
            left, right, levels = right, left, ~levels
        threshold = None
        if below > -np.inf and not swapped:
            threshold = value if self._shared else roundest(below, above)
        if not column.levels:
            return Partition(Question(name, threshold), left, right, swapped)
        if name not in self._counts:
            self._counts[name] = column.level_counts()
        heavier = self._weight(left) > self._weight(right)
        sides = zip(column.levels, np.where(seen, levels, heavier), strict=True)
        sent = tuple(level for level, goes in sides if goes and level in self._counts[name])
        return Partition(Question(name, threshold, sent), left, right, swapped)

    def divide(self, question: Question, rows: Rows) -> tuple[Rows, Rows]:
        """The rows that a stored question sends left, and those that it sends right."""
        _, column, numbers, codes = self._columns[self._positions[question.feature]]
        value = -np.inf if question.threshold is None else question.threshold
        levels = np.array([level in question.left for level in column.levels], np.bool_)
        addresses, seen = (address(numbers), address(codes)), np.zeros_like(levels)
        return _divide(*addresses, len(column), value, levels, rows, seen)[:2]

    def _weight(self, rows: Rows) -> int:
        return len(rows) if self._weights is None else int(self._weights[rows].sum())


def roundest(below: float, above: float) -> float:
    """The decimal in `(below, above]` with the fewest digits, then the nearest to the middle."""
    if below < 0 <= above:
        return 0.0
    # Going through `repr` makes 3.6 mean 3.6, and not the binary fraction just over it.
    ends = [Decimal(repr(end)) for end in (below, above)]
    places = max(0, *(-int(end.as_tuple().exponent) for end in ends))
    ratios = (end.as_integer_ratio() for end in ends)
    low, high = (top * 10**places // bottom for top, bottom in ratios)
    step = 10 ** (len(str(high - low)) - 1)  # The gap holds a multiple of this.
    while low // (step * 10) < high // (step * 10):
        step *= 10
    nearest = min(max((low + high + step) // (2 * step), low // step + 1), high // step)
    threshold: float = nearest * step / 10**places
    return threshold if threshold > below else above


@kernel
def _divide(
    numbers_address: int,
    codes_address: int,
    size: int,
    value: float,
    levels: Flags,
    rows: Rows,
    seen: Flags,
) -> tuple[Rows, Rows, float, float]:
    """The rows of each side, the last number on the left and the first on the right."""
    numbers, codes = numbers_at(numbers_address, size), codes_at(codes_address, size)
    left, right = view(np.empty(len(rows), np.uint32)), view(np.empty(len(rows), np.uint32))
    lefts = rights = 0
    below, above = -np.inf, np.inf
    for row in rows:
        if codes_address and codes[row] >= 0:
            goes = levels[codes[row]]
            seen[codes[row]] = True
        else:
            number = numbers[row]
            goes = number < value
            # A lookup, because a branch here would be mispredicted half the time.
            below = max(below, number + _IGNORE_OR_KEEP[unsigned(goes)])
            above = min(above, number - _IGNORE_OR_KEEP[unsigned(not goes)])
        left[lefts] = right[rights] = row
        lefts += goes
        rights += not goes
    return left[:lefts], right[:rights], below, above
