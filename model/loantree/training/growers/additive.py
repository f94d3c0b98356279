"""The teacher's additive part: points for each bin, as on a scorecard."""

from math import exp

import numpy as np

from loantree.training.growers.binning import DIRECTION, END, NUMBERS, START, Binned, Layout
from loantree.training.growers.kernels import kernel, view
from loantree.values.column import Flags, Floats

PASSES = 5
INNER_PASSES = 12
RIDGE = 3.0
"""The pull towards zero on each level's points. The steps between a column's numbers share as
much freedom among them, so more cuts make a smoother curve and not a wilder one."""
LONGEST_MOVE = 2.0
"""In log odds, at one update. Newton's method overshoots on a rare and very risky bin."""


@kernel
def additive_odds(
    binned: Binned, layout: Layout, good: Flags, evidence: Floats, average: float
) -> Floats:
    """The log odds of every row, by a logistic fit to the first ones that keeps each direction.

    Each of those counts for its `evidence`. The columns are fitted in turn, from `average`.
    """
    odds = view(np.full(len(binned), average))
    terms = view(np.zeros(layout[-1, END]))
    slopes, curvatures = view(np.empty(len(good))), view(np.empty(len(good)))
    by_column = np.ascontiguousarray(np.asarray(binned).T)
    for _ in range(PASSES):
        for row in range(len(good)):
            predicted = 1 / (1 + exp(-odds[row]))
            slopes[row] = evidence[row] * (good[row] - predicted)
            curvatures[row] = evidence[row] * max(predicted * (1 - predicted), 0.01)
        for column in range(len(layout)):
            bins = view(by_column[column])
            own = terms[layout[column, START] : layout[column, END]]
            slope, curvature = view(np.zeros(len(own))), view(np.zeros(len(own)))
            for row in range(len(good)):
                slope[bins[row]] += slopes[row]
                curvature[bins[row]] += curvatures[row]
            levels = layout[column, NUMBERS] - layout[column, START]
            moves = _refit(own, slope, curvature, levels, layout[column, DIRECTION])
            for row in range(len(good)):
                slopes[row] -= curvatures[row] * moves[bins[row]]
            for row in range(len(odds)):
                odds[row] += moves[bins[row]]
    return odds


@kernel
def _refit(terms: Floats, slope: Floats, curvature: Floats, levels: int, direction: int) -> Floats:
    """Improve one column's `terms` in place, and return how far each bin's points move.

    A level's term is its points, and a number bin's is the step up to it from the bin before.
    The other rows move against each change, so that the average stays right.
    """
    moves, total, left_over = view(np.zeros(len(terms))), 1e-9, 0.0
    for at in range(len(terms)):
        total += curvature[at]
        left_over += slope[at]
    shift = 0.0  # What every bin has moved, beyond its own entry in `moves`.
    for _ in range(INNER_PASSES):
        # A step moves all the bins from its own on. These are sums over them, kept up to date.
        slope_on = weight_on = stepped = 0.0
        for at in range(levels, len(terms)):
            slope_on += slope[at] - curvature[at] * moves[at]
            weight_on += curvature[at]
        for at in range(len(terms)):
            is_step, own_slope = at > levels, slope[at] - curvature[at] * moves[at]
            pull = RIDGE * (len(terms) - levels - 1) if is_step else RIDGE
            inside, weight = (own_slope, curvature[at]) if at < levels else (slope_on, weight_on)
            inside -= weight * (shift + stepped)
            share = weight / total
            move = (inside - share * left_over - pull * terms[at]) / (weight * (1 - share) + pull)
            move = min(max(move, -LONGEST_MOVE), LONGEST_MOVE)
            if is_step and (terms[at] + move) * direction < 0:
                move = -terms[at]
            terms[at] += move
            shift += left_over / total - move * share
            left_over = 0.0
            if at < levels:
                moves[at] += move
            else:
                stepped += move
                moves[at] += stepped
                slope_on -= own_slope
                weight_on -= curvature[at]
    for at in range(len(terms)):
        moves[at] += shift
    return moves
