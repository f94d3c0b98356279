"""The number that a question prints, stores and compares."""

from fractions import Fraction
from itertools import count
from math import floor, log10


def roundest(below: float, above: float) -> float:
    """The decimal in `(below, above]` with the fewest digits, then the nearest to the middle."""
    if below < 0 <= above:
        return 0.0
    # Going through `repr` makes 3.6 mean 3.6, and not the binary fraction just over it.
    low, high = Fraction(repr(below)), Fraction(repr(above))
    for power in count(floor(log10(max(abs(below), abs(above)))) + 1, -1):
        step = Fraction(10) ** power
        first, last = low // step + 1, high // step
        if first <= last:
            nearest = floor((low + high) / 2 / step + Fraction(1, 2))
            threshold = float(min(max(nearest, first), last) * step)
            return threshold if threshold > below else above
    raise AssertionError("unreachable")
