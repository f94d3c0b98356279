"""Which way each numeric input points, where the data leave no doubt."""

from math import sqrt

import numpy as np

from loantree.growing.binning import END, NUMBERS
from loantree.growing.histogram import HALF, WEIGHT, Sums, all_rows, histogram, pack
from loantree.growing.pooling import pooled
from loantree.growing.search.sketch import COLUMN, MASK, Sketch, end_of, means
from loantree.growing.search.study import Study

STANDARD_ERRORS = 3
TOLERATED = 0.1
"""What a monotone fit may miss beyond chance, as a share of what it explains."""


def clear_directions(study: Study, rule: Sketch) -> list[int]:
    """Each column's trend, or 0 when it has none or a question of `rule` runs against it."""
    sums = histogram(study.cells, study.layout, pack(study.good), all_rows(len(study.good)))
    directions = [trend(sums[bins[NUMBERS] : bins[END]]) for bins in study.layout]
    rates = means(rule)
    for node in np.flatnonzero(rule[:, MASK]).tolist():
        column = rule[node, COLUMN]
        cuts_numbers = study.sides(column, int(rule[node, MASK]))[0] > -np.inf
        rise = rates[end_of(rule, node + 1)] - rates[node + 1]
        if cuts_numbers and rise * directions[column] < 0:
            directions[column] = 0
    return directions


def trend(sums: Sums) -> int:
    """1 when the good rate rises through the bins, -1 when it falls, and 0 if neither is clear."""
    rows, good = (sums[sums != 0] & WEIGHT).astype(float), sums[sums != 0] >> HALF
    if len(rows) < 2 or not 0 < good.sum() < rows.sum():
        return 0
    rate = good.sum() / rows.sum()
    variance = rate * (1 - rate)
    ranks = rows.cumsum() - rows / 2 - rows.sum() / 2
    slope = (ranks * good).sum() / sqrt(variance * (rows * ranks**2).sum())
    if abs(slope) < STANDARD_ERRORS:
        return 0
    direction = 1 if slope > 0 else -1
    order = np.arange(len(rows))[::direction]
    fit = pooled(good / rows, rows, np.column_stack([order[:-1], order[1:]]))
    missed = (rows * (good / rows - fit) ** 2).sum() / variance
    explained = (rows * (fit - rate) ** 2).sum() / variance
    freedom = len(fit) - len(set(fit))
    by_chance = freedom + STANDARD_ERRORS * sqrt(2 * freedom)
    return direction if missed <= by_chance + TOLERATED * explained else 0
