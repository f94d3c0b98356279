"""Whether the good rate clearly rises or falls with a value. Needs no compiled code."""

from math import sqrt

import numpy as np

from loantree.values.column import Flags, Floats, Integers
from loantree.values.weights import Weights, as_evidence

QUANTILES = 32
SLOPE_ERRORS = 2
STEP_ERRORS = 3
"""The best of many cuts must pass more standard errors than the one slope."""
MAIN_SIDE = 2
"""A monotone fit must explain this many times what the best fit the other way does."""


def trend_of(numbers: Floats, good: Flags, weights: Weights = None) -> int:
    """The `trend` through the quantile bins of some numbers. NaN is left out."""
    given = ~np.isnan(numbers)
    if not given.any():
        return 0
    values, counts = np.unique(numbers[given], return_counts=True)
    bins = np.searchsorted(values[bin_starts(counts)], numbers[given], "right")
    evidence = as_evidence(good, weights)[given]
    return trend(np.bincount(bins, evidence), np.bincount(bins, evidence * good[given]))


def bin_starts(counts: Integers) -> Integers:
    """Where each bin starts among sorted distinct values, given the rows of each."""
    if len(counts) <= QUANTILES:
        return np.arange(len(counts))
    # Roots, so that a few very common values leave bins for the tail.
    shares = np.cumsum(np.sqrt(counts))
    marks: Floats = np.arange(QUANTILES) * shares[-1] / QUANTILES
    return np.searchsorted(shares, marks, "right")


def trend(rows: Integers | Floats, good: Integers | Floats) -> int:
    """1 when the good rate rises through the bins, -1 when it falls, and 0 if neither is clear.

    The sign is always that of the rank correlation. It is clear when the whole range or one cut
    shows it beyond chance, and it is the main side of any bend.
    """
    sizes, goods = rows[rows > 0].astype(float), good[rows > 0].astype(float)
    if len(sizes) < 2 or not 0 < goods.sum() < sizes.sum():
        return 0
    total, rate = sizes.sum(), goods.sum() / sizes.sum()
    variance = rate * (1 - rate)
    ranks = sizes.cumsum() - sizes / 2 - total / 2
    slope = (ranks * goods).sum() / sqrt(variance * (sizes * ranks**2).sum())
    direction = int(np.sign(slope))
    below = sizes.cumsum()[:-1]
    steps = (rate * below - goods.cumsum()[:-1]) / np.sqrt(variance * below * (1 - below / total))
    if abs(slope) < SLOPE_ERRORS and (direction * steps).max() < STEP_ERRORS:
        return 0
    along, against = (
        (sizes[::way] * (_rising(sizes[::way], goods[::way]) - rate) ** 2).sum()
        for way in (direction, -direction)
    )
    return direction if along >= MAIN_SIDE * against else 0


def _rising(rows: Floats, good: Floats) -> Floats:
    """The nearest rates that never fall, by the max-min formula of isotonic regression."""
    rates = np.full((len(rows), len(rows)), np.nan)
    for first in range(len(rows)):
        rates[first, first:] = good[first:].cumsum() / rows[first:].cumsum()
    return np.array([rates[: at + 1, at:].min(axis=1).max() for at in range(len(rows))])
