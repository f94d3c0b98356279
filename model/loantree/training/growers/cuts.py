"""The round thresholds that all the questions about one input share."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from math import fsum, log

import numpy as np

from loantree.training.growers.histogram import Rows, all_rows
from loantree.training.growers.questions import QuestionBuilder, roundest
from loantree.training.growers.splitting import log_loss
from loantree.tree.nodes import Node, Question
from loantree.values.column import Column, Flags, Floats
from loantree.values.weights import Weights, as_evidence

APART = 0.005
"""The least share of the rows between two cuts of an input."""
MARKS = np.array([0.005, 0.015, *np.linspace(0.03, 0.97, 19), 0.985, 0.995])
"""One round cut is offered between each two of these quantiles."""
PLAUSIBLE = 4
"""The log loss that a boundary may give up to be rounder: about a 95% interval for its place."""
SHARP = 10
"""A boundary is sharp, and stays exact, if no more rows than this lie in that interval."""
NEARBY = 2000
"""A boundary's place is judged on the rows nearest to it: about this many on each side."""


def round_cuts(
    column: Column, good: Flags, boundaries: list[float], agreeing: int, weights: Weights = None
) -> Floats:
    """The `boundaries`, and round numbers across the range, wherever they are far enough apart.

    If `agreeing` is a direction, only the cuts whose better side has the better good rate are kept.
    """
    assert column.numbers is not None
    given = ~np.isnan(column.numbers)
    numbers, goods = np.sort(column.numbers[given]), np.sort(column.numbers[given & good])
    kept: dict[float, int] = {}
    if weights is not None:
        order = np.argsort(column.numbers)[: len(numbers)]
        sizes, good_sizes = (np.append(0, one[order].cumsum()) for one in (weights, weights * good))
    for cut in [*boundaries, *_round_numbers(numbers)]:
        below = int(np.searchsorted(numbers, cut))
        rise = len(goods) * below - int(np.searchsorted(goods, cut)) * len(numbers)
        if weights is not None:
            rise = int(good_sizes[-1] * sizes[below] - good_sizes[below] * sizes[-1])
        # The margin covers rows that the grower does not see, such as those knocked out.
        apart = APART * len(good) * (1 if cut in boundaries else 2)
        crowded = any(abs(below - other) < apart for other in kept.values())
        if 0 < below < len(numbers) and not crowded and (not agreeing or rise * agreeing > 0):
            kept[cut] = below
    return np.array(sorted(kept), float)


def _round_numbers(numbers: Floats) -> Iterator[float]:
    """Of sorted numbers: a cut in each gap if there are few, else one between each two marks."""
    values = np.unique(numbers)
    if len(values) > len(MARKS):
        marked = numbers[(MARKS * len(numbers)).astype(int)]
        # A value that many rows hold, such as zero, is parted from both its neighbours.
        common = np.searchsorted(values, marked[1:][marked[1:] == marked[:-1]])
        beside = values[np.clip([*common - 1, *common + 1], 0, len(values) - 1).astype(int)]
        values = np.union1d(marked, beside)
    return (roundest(below, above) for below, above in pairwise(values.tolist()))


def boundaries(
    greedy: Node, columns: Mapping[str, Column], good: Flags, weights: Weights = None
) -> dict[str, list[float]]:
    """Each input's cuts that gain the `greedy` tree more than chance would, the best first.

    Each is the roundest number that fits its node's rows about as well, unless it is sharp.
    """
    found: list[tuple[float, str, float]] = []
    evidence = None if weights is None else as_evidence(good, weights)

    def loss(node: Node, rows: Rows) -> float:
        if evidence is None:
            return log_loss(float(node.good), float(node.rows))
        return log_loss(fsum(evidence[rows[good[rows]]]), fsum(evidence[rows]))

    builder, waiting = QuestionBuilder(columns), [(greedy, all_rows(len(good)))]
    while waiting:
        node, rows = waiting.pop()
        if not (split := node.split):
            continue
        name, cut = split.question.feature, split.question.threshold
        left, right = builder.divide(split.question, rows)
        waiting += [(split.left, left), (split.right, right)]
        gain = loss(node, rows) - (loss(split.left, left) + loss(split.right, right))
        if cut is not None and gain > 1.5 * log(len(good)):
            numbers = columns[name].numbers
            assert numbers is not None
            found.append((gain, name, _roundest_plausible(numbers, good, evidence, left, right)))
    cuts = defaultdict(list)
    for _, name, cut in sorted(found, reverse=True):
        cuts[name].append(cut)
    return cuts


def roundest_cut(question: Question, column: Column, good: Flags, weights: Weights = None) -> float:
    """In place of the question's own, as `boundaries` would give it for these rows."""
    assert column.numbers is not None
    sides = QuestionBuilder({question.feature: column}).divide(question, all_rows(len(good)))
    evidence = None if weights is None else as_evidence(good, weights)
    return _roundest_plausible(column.numbers, good, evidence, *sides)


def _roundest_plausible(
    numbers: Floats, good: Flags, evidence: Floats | None, left: Rows, right: Rows
) -> float:
    left, right = _nearest(-numbers[left], left), _nearest(numbers[right], right)
    rows = np.concatenate([left, right])
    each = np.ones(len(rows)) if evidence is None else evidence[rows]
    of_good, sides = each * good[rows], (slice(len(left)), slice(len(left), None))
    low, high = ((of_good[side].sum() + 0.5) / (each[side].sum() + 1) for side in sides)
    values, which = np.unique(numbers[rows], return_inverse=True)
    goods, counts = np.bincount(which, of_good), np.bincount(which, each)
    # The log likelihood of a cut just above each value.
    fits = np.cumsum(goods * log(low / high) + (counts - goods) * log((1 - low) / (1 - high)))[:-1]
    first, last = np.flatnonzero(fits >= fits.max() - PLAUSIBLE)[[0, -1]]
    if counts[first + 1 : last + 1].sum() <= SHARP:
        first = last = fits.argmax()
    return roundest(float(values[first]), float(values[last + 1]))


def _nearest(distances: Floats, rows: Rows) -> Rows:
    """The `NEARBY` rows of least distance, with their ties. NaN is left out."""
    given = distances[~np.isnan(distances)]
    last = min(NEARBY, len(given) - 1)
    nearest: Rows = rows[distances <= np.partition(given, last)[last]]
    return nearest
