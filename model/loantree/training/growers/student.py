"""The small tree that does best were the teacher right, above all at the policy's lines."""

from collections.abc import Sequence
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from loantree.training.growers.binned_sample import BinnedSample
from loantree.training.growers.binning import DIRECTION, END, START, Binned, Layout
from loantree.training.growers.flat_tree import COLUMN, MASK, SUM, FlatTree, subtree_end
from loantree.training.growers.histogram import UNIT
from loantree.training.growers.lookahead import CANDIDATES, MOST_ROWS, Lookahead
from loantree.training.growers.splitting import Criterion, Limits, gain
from loantree.training.growers.teacher import TeacherScores
from loantree.values.column import Flags, Floats

LEAST_GAIN = 0.03
"""The AUC that a leaf must add, times the number of rows with the rarer outcome."""
MOST_CUTS = 8
"""For one input. A tree that may have over 64 leaves gets one for each eight of them."""
SURVEY = 2
"""The cuts are chosen by a greedy tree with this many times the leaves."""
AT_LINES = 0.3
"""The share of the aim that goes to the lines, if there are any. The rest goes to AUC."""
BLUR = 0.05
"""A line is spread over this share of the rows on each side, as its place is an estimate."""


class Effort(NamedTuple):
    """How often the lookahead goes over the tree, the columns tried at a node, and on what rows."""

    sweeps: int
    width: int
    rows: int = MOST_ROWS

    @classmethod
    def for_rows(cls, real: int) -> "Effort":
        """It grows with the table, so that a small one trains at once."""
        return cls(2, 2 * CANDIDATES) if real > 10_000 else cls(1, CANDIDATES)


ROUGH = Effort(1, 3, MOST_ROWS // 4)


class Line(NamedTuple):
    """Where the policy's answer changes, in one of the ways that a cutoff may be stated."""

    basis: Literal["probability", "approval_rate", "max_bad_rate"]
    value: float

    def share_below(self, predicted: Floats) -> float:
        """The share of rows on its worse side, given their probabilities."""
        if self.basis == "probability":
            return float(np.mean(predicted < self.value))
        if self.basis == "approval_rate":
            return 1 - self.value
        bad_rates = np.cumsum(np.sort(1 - predicted)) / np.arange(1, len(predicted) + 1)
        return float(np.mean(bad_rates > self.value))


def distil(
    teacher: TeacherScores,
    sample: BinnedSample,
    limits: Limits,
    lines: Sequence[Line],
    effort: Effort,
    barred: Sequence[bool],
) -> FlatTree:
    """It asks nothing of the columns that are flagged as `barred`."""
    real = len(sample.good)
    predicted, weights = teacher.predicted[:real], teacher.weights
    rate, rows = sample.good.mean(), min(len(teacher.predicted), effort.rows)
    penalty = LEAST_GAIN * max(rate, 1 - rate) * rows / real
    if weights is not None:  # The aim is set by the applicants for whom the rows stand.
        evenly = np.linspace(0, 1, real)
        predicted = np.quantile(predicted, evenly, method="inverted_cdf", weights=weights[:real])
        penalty *= predicted.mean() * (1 - predicted.mean()) / max(rate * (1 - rate), 1 / real)
    curve = _utility_curve(predicted, lines)

    def search(binned: Binned, layout: Layout, leaves: int) -> Lookahead:
        within = limits._replace(leaves=leaves)
        heavy = None if weights is None else weights[:rows]
        return Lookahead(binned, layout, teacher.predicted[:rows], real, curve, within, heavy)

    allowed = _MergedBins(sample.layout, _outside(sample.layout, barred))
    binned, layout = allowed.of(teacher.binned[:rows]), allowed.layout
    survey = search(binned, layout, SURVEY * limits.leaves).greedy(penalty)
    most = max(MOST_CUTS, limits.leaves // MOST_CUTS)
    merged = _MergedBins(layout, _most_useful(survey, layout, curve, most))
    lookahead = search(merged.of(binned), merged.layout, limits.leaves)
    nodes = lookahead.best(penalty, effort.sweeps, effort.width)
    return allowed.undone(merged.undone(nodes))


def _outside(layout: Layout, barred: Sequence[bool]) -> Flags:
    """Flag every bin, but for those after the first of a barred column."""
    kept = np.ones(layout[-1, END], np.bool_)
    for start, _, end, _ in compress(layout.tolist(), barred):
        kept[start + 1 : end] = False
    return kept


def _most_useful(survey: FlatTree, layout: Layout, curve: Floats, most: int) -> Flags:
    """Flag every bin, but for those that start at a cut beyond its column's `most` useful."""
    gains = np.zeros(layout[-1, END])
    for node in np.flatnonzero(survey[:, MASK]).tolist():
        start, numbers, end, _ = layout[survey[node, COLUMN]].tolist()
        left, right = survey[[node + 1, subtree_end(survey, node + 1)], SUM].tolist()
        if numbers < (cut := start + int(survey[node, MASK]).bit_length()) < end:
            gains[cut] += gain(left, right, 0, Criterion(0, False, curve))
    kept = np.ones(len(gains), np.bool_)
    for _, numbers, end, _ in layout.tolist():
        kept[numbers + 1 + np.argsort(-gains[numbers + 1 : end], kind="stable")[most:]] = False
    return kept


class _MergedBins:
    """Each bin that is not `kept` joins the one before it."""

    def __init__(self, layout: Layout, kept: Flags) -> None:
        self.layout = layout.copy()
        self.layout[:, :DIRECTION] = np.append(0, kept.cumsum())[layout[:, :DIRECTION]]
        self._new_bins = [kept[bins[START] : bins[END]].cumsum() - 1 for bins in layout]

    def of(self, binned: Binned) -> Binned:
        merged = np.empty_like(binned)
        for column, new_bins in enumerate(self._new_bins):
            merged[:, column] = new_bins.take(binned[:, column])
        return merged

    def undone(self, nodes: FlatTree) -> FlatTree:
        """The same tree over the bins as they were."""
        nodes = nodes.copy()
        for node in nodes:
            goes_left = node[MASK] >> self._new_bins[node[COLUMN]] & 1
            node[MASK] = (goes_left << np.arange(len(goes_left))).sum()
        return nodes


def _utility_curve(predicted: Floats, lines: Sequence[Line]) -> Floats:
    """What a row is worth in a leaf of each probability.

    AUC rewards a leaf for its rank, so its curve's slope is a probability's rank. A decision
    rewards only the side of a line, so its slope is a step there. A little squared error is mixed
    in, for the sake of the thin tails.
    """
    quantiles = np.linspace(0, 1, 33)
    rates = np.arange(UNIT + 2) / UNIT
    slope = ranks = np.interp(rates, np.quantile(predicted, quantiles), quantiles)
    # A line that has every row on one side decides nothing.
    if shares := [share for line in lines if 0 < (share := line.share_below(predicted)) < 1]:
        steps = [np.interp(ranks, [share - BLUR, share + BLUR], [0, 1]) for share in shares]
        slope = (1 - AT_LINES) * ranks + AT_LINES * np.mean(steps, axis=0)
    return np.cumsum(slope + 0.05 * rates) / UNIT
