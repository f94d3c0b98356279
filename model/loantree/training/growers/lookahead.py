"""The best tree that can be found within a leaf budget, by trying questions out.

At each node in turn, several questions are each completed greedily. The one that gives the best
whole tree stays, scored after pooling and with a penalty for each leaf.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from loantree.training.growers.binning import (
    DIRECTION,
    END,
    NUMBERS,
    OVER_LEVELS,
    START,
    Binned,
    Layout,
)
from loantree.training.growers.flat_tree import (
    COLUMN,
    MASK,
    SUM,
    FlatTree,
    column_cuts,
    divide,
    grow_flat,
    subtree_end,
)
from loantree.training.growers.histogram import (
    HALF,
    UNIT,
    Rows,
    Sums,
    all_rows,
    both_histograms,
    histogram,
    pack,
    sum_of,
)
from loantree.training.growers.kernels import kernel, view
from loantree.training.growers.parallel import parallel_map
from loantree.training.growers.pooling import pooled
from loantree.training.growers.splitting import (
    REAL,
    Criterion,
    Limits,
    large_enough,
    utility,
    weight,
)
from loantree.values.column import Floats

MOST_ROWS = (1 << REAL) - 1
CANDIDATES = 8
FROM_BELOW = 4
PROMISING = 0.2
"""The share of a leaf's penalty that a question must gain by itself to be tried."""

MOST_LEAVES = 128
"""Scoring a tree compares all pairs of leaves, so a larger greedy tree is left as it is."""


class Lookahead:
    """Fits `targets` for the highest total utility by `curve`. The first `real` rows are real.

    Under `weights`, a penalty is still in rows of average weight.
    """

    def __init__(
        self,
        binned: Binned,
        layout: Layout,
        targets: Floats,
        real: int,
        curve: Floats,
        limits: Limits,
        weights: Floats | None = None,
    ) -> None:
        self._binned, self._layout, self._limits = binned, layout, limits
        targets = targets[:MOST_ROWS]
        times = np.ones(len(targets), np.int64) if weights is None else _whole(weights[:MOST_ROWS])
        self._row_weight = float(times.mean())
        packed = pack(np.rint(targets * UNIT) * times, times)
        packed[:real] += 1 << REAL
        self._table = binned, layout, packed
        self._criterion = Criterion(limits.rows, False, curve)
        self._rows = all_rows(len(packed))[times > 0]
        self._sums = histogram(*self._table, self._rows)
        self._penalty, self._width = 0.0, CANDIDATES

    def best(self, min_penalty: float, sweeps: int, width: int = CANDIDATES) -> FlatTree:
        """Each leaf must add `min_penalty`, and costs more when leaves are scarce.

        A sweep tries `width` columns at each node.
        """
        min_penalty *= self._row_weight
        self._penalty, self._width = min_penalty, width
        nodes, last_gain = self._greedy(self._rows, self._sums, 0)
        if _leaves(nodes) > MOST_LEAVES:
            return nodes
        if _leaves(nodes) == self._limits.leaves:
            self._penalty = last_gain
        found = [nodes]
        for _ in range(sweeps):
            nodes = self._sweep(nodes)
            if np.array_equal(nodes, found[-1]) and self._penalty == min_penalty:
                break
            found.append(self._trimmed(nodes))
            # Aim just over the budget: trimming is surer than growing.
            crowding = _leaves(nodes) / (self._limits.leaves * 17 / 16)
            self._penalty = max(self._penalty * min(max(crowding, 0.7), 1.3) ** 1.5, min_penalty)
        self._penalty = min_penalty
        return max(found, key=self._penalised)

    def greedy(self, penalty: float) -> FlatTree:
        """The tree from which `best` starts."""
        self._penalty = penalty * self._row_weight
        return self._greedy(self._rows, self._sums, 0)[0]

    def _penalised(self, nodes: FlatTree) -> float:
        return objective(nodes, self._layout, self._criterion) - self._penalty * _leaves(nodes)

    def _greedy(self, rows: Rows, sums: Sums, depth: int) -> tuple[FlatTree, float]:
        size = self._limits.leaves, self._limits.depth - depth
        unscaled = np.ones(len(self._layout))
        return grow_flat(*self._table, rows, sums, self._criterion, *size, self._penalty, unscaled)

    def _sweep(self, nodes: FlatTree) -> FlatTree:
        waiting, node = [(self._rows, self._sums, 0)], 0
        while waiting:
            rows, sums, depth = waiting.pop()
            if depth < self._limits.depth:
                nodes = self._improved(nodes, node, rows, sums, depth)
            if nodes[node, MASK]:
                sides = self._sides(nodes[node, COLUMN], nodes[node, MASK], rows, sums)
                waiting += [(*side, depth + 1) for side in reversed(sides)]
            node += 1
        return nodes

    def _improved(self, nodes: FlatTree, node: int, rows: Rows, sums: Sums, depth: int) -> FlatTree:
        def tried(cut: tuple[int, int]) -> FlatTree:
            sides = self._sides(*cut, rows, sums)
            left, right = (sum_of(side[: self._layout[0, END]]) for _, side in sides)
            if not large_enough(left, right, self._criterion):
                return nodes
            below = [self._greedy(*side, depth + 1)[0] for side in sides]
            return _grafted(nodes, node, cut, below)

        cuts = dict.fromkeys([*self._candidates(sums), *_asked_below(nodes, node)])
        trials = parallel_map(tried, list(cuts), len(rows) * len(self._layout) * 4)
        return max([nodes, _grafted(nodes, node), *trials], key=self._penalised)

    def _candidates(self, sums: Sums) -> Iterator[tuple[int, int]]:
        """The best cut of each of the best columns, and the cuts beside the very best."""
        gains, masks = column_cuts(self._layout, sums, self._criterion)
        for rank, column in enumerate(np.argsort(-gains, kind="stable")[: self._width].tolist()):
            if gains[column] <= PROMISING * self._penalty:
                return
            mask = int(masks[column])
            yield column, mask
            levels = int(self._layout[column, NUMBERS] - self._layout[column, START])
            if rank == 0 and mask >> levels:
                yield column, mask | 1 << mask.bit_length()
                yield column, mask ^ 1 << mask.bit_length() - 1

    def _sides(self, column: int, mask: int, rows: Rows, sums: Sums) -> list[tuple[Rows, Sums]]:
        left, right = divide(self._binned, column, mask, rows)
        of_left, of_right = both_histograms(*self._table, left, right, sums)
        return [(left, of_left), (right, of_right)]

    def _trimmed(self, nodes: FlatTree) -> FlatTree:
        while _leaves(nodes) > self._limits.leaves:
            asks = nodes[:, MASK] != 0
            last_splits = np.flatnonzero(asks[:-2] & ~asks[1:-1] & ~asks[2:]).tolist()
            nodes = max([_grafted(nodes, node) for node in last_splits], key=self._penalised)
        return nodes


def _whole(weights: Floats) -> NDArray[np.int64]:
    """Scaled up as far as a sum can hold. Each is rounded so that the running total stays true."""
    if weights.min() == weights.max():
        return np.ones(len(weights), np.int64)
    running = np.rint(weights.cumsum() * (MOST_ROWS / weights.sum()))
    return np.array(np.diff(running, prepend=0), np.int64)


def _leaves(nodes: FlatTree) -> int:
    return (len(nodes) + 1) // 2


def _asked_below(nodes: FlatTree, node: int) -> list[tuple[int, int]]:
    """The questions that most rows meet further down: one may serve better when asked first."""
    rows: Counter[tuple[int, int]] = Counter()
    for column, mask, total in nodes[node + 1 : subtree_end(nodes, node)].tolist():
        if mask:
            rows[column, mask] += total % (1 << REAL)
    return [cut for cut, _ in rows.most_common(FROM_BELOW)]


def _grafted(
    nodes: FlatTree, node: int, cut: tuple[int, int] = (0, 0), below: Sequence[FlatTree] = ()
) -> FlatTree:
    """The tree with `node` asking another question, or none."""
    head = np.array([[*cut, nodes[node, SUM]]], np.int64)
    return np.concatenate([nodes[:node], head, *below, nodes[subtree_end(nodes, node) :]])


@kernel
def objective(nodes: FlatTree, layout: Layout, criterion: Criterion) -> float:
    """The total utility of all rows, once the leaves are pooled to keep every direction."""
    leaves = (len(nodes) + 1) // 2
    means, weights = view(np.empty(leaves)), view(np.empty(leaves))
    leaf = 0
    for node in range(len(nodes)):
        if not nodes[node, MASK]:
            weights[leaf] = weight(nodes[node, SUM], criterion)
            means[leaf] = (nodes[node, SUM] >> HALF) / weights[leaf]
            leaf += 1
    means = pooled(means, weights, leaf_pairs(nodes, layout))
    total = 0.0
    for leaf in range(leaves):
        total += weights[leaf] * utility(means[leaf], criterion.curve)
    return total


@kernel
def _regions(nodes: FlatTree, layout: Layout) -> NDArray[np.int64]:
    """For each leaf and column, a bit for each bin that reaches the leaf."""
    regions = view(np.empty(((len(nodes) + 1) // 2, len(layout)), np.int64))
    stack = view(np.empty(regions.shape, np.int64))
    for column in range(len(layout)):
        stack[0, column] = (1 << (layout[column, END] - layout[column, START])) - 1
    top = leaf = 0
    for node in range(len(nodes)):
        copy, place = (stack, top + 1) if nodes[node, MASK] else (regions, leaf)
        for column in range(len(layout)):
            copy[place, column] = stack[top, column]
        if nodes[node, MASK]:
            stack[top + 1, nodes[node, COLUMN]] &= nodes[node, MASK]
            stack[top, nodes[node, COLUMN]] &= ~nodes[node, MASK]
            top += 1
        else:
            top, leaf = top - 1, leaf + 1
    return regions


@kernel
def leaf_pairs(nodes: FlatTree, layout: Layout) -> NDArray[np.int64]:
    """Each (worse leaf, better leaf, column) that a direction orders, judged by bins."""
    regions = _regions(nodes, layout)
    pairs = view(np.empty((len(regions) ** 2 // 2, 3), np.int64))
    count = 0
    for one in range(len(regions)):
        for other in range(one):
            gaps = apart = 0
            for column in range(len(layout)):
                gap = (regions[one, column] & regions[other, column]) == 0
                gaps += gap
                apart += gap * column
            if gaps == 1 and layout[apart, DIRECTION]:
                levels = layout[apart, NUMBERS] - layout[apart, START]
                mine, theirs = regions[one, apart] >> levels, regions[other, apart] >> levels
                rises = layout[apart, DIRECTION] > 0
                best = 1 << (layout[apart, END] - layout[apart, NUMBERS] - 1) if rises else 1
                favored = abs(layout[apart, DIRECTION]) == OVER_LEVELS and (mine | theirs) & best
                if (mine and theirs) or favored:
                    is_better = int((mine > theirs) == rises if mine and theirs else mine > 0)
                    pairs[count, is_better], pairs[count, 1 - is_better] = one, other
                    pairs[count, 2] = apart
                    count += 1
    return pairs[:count]
