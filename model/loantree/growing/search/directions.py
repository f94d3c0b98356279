"""Which way each numeric input points, where the data leave no doubt."""

import numpy as np

from loantree.growing.binning import END, NUMBERS
from loantree.growing.histogram import HALF, WEIGHT, all_rows, histogram, pack
from loantree.growing.search.sketch import COLUMN, MASK, Sketch, end_of, means
from loantree.growing.search.study import Study
from loantree.trends import trend


def clear_directions(study: Study, rule: Sketch) -> list[int]:
    """Each column's trend, or 0 when it has none or a question of `rule` runs against it."""
    sums = histogram(study.cells, study.layout, pack(study.good), all_rows(len(study.good)))
    numbers = (sums[bins[NUMBERS] : bins[END]] for bins in study.layout)
    directions = [trend(part & WEIGHT, part >> HALF) for part in numbers]
    rates = means(rule)
    for node in np.flatnonzero(rule[:, MASK]).tolist():
        column = rule[node, COLUMN]
        cuts_numbers = study.sides(column, int(rule[node, MASK]))[0] > -np.inf
        rise = rates[end_of(rule, node + 1)] - rates[node + 1]
        if cuts_numbers and rise * directions[column] < 0:
            directions[column] = 0
    return directions
