"""Exact greedy growth: always split the leaf whose best question gains most.

Every distinct value is considered, with no full sort. Cuts between bins are read off the histogram.
A cut inside a bin can do no better than if all the bin's good rows fell on one side and all its bad
rows on the other, so only bins where that would match the best cut so far have their rows sorted.
"""

import heapq
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from math import log2
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from loantree.training.growers.binning import (
    DIRECTION,
    END,
    NO_NUMBERS,
    NUMBERS,
    START,
    Binned,
    Layout,
    bin_columns,
)
from loantree.training.growers.histogram import (
    HALF,
    WEIGHT,
    Rows,
    Sums,
    all_rows,
    both_histograms,
    histogram,
    pack,
    sum_of,
)
from loantree.training.growers.kernels import kernel, numbers_at, signed, view
from loantree.training.growers.parallel import parallel_map, row_chunks
from loantree.training.growers.questions import Partition, QuestionBuilder
from loantree.training.growers.splitting import (
    FORBIDDEN,
    LONG_JOB,
    Criterion,
    Limits,
    RowCounts,
    best_cut,
    gain,
    level_set,
    next_set,
    ranked,
)
from loantree.tree.nodes import Node, Question, Split
from loantree.values.column import Column, Flags, Floats
from loantree.values.weights import Weights, taken

SAMPLED_FOR_A_BIN = 8
ROUNDING = 1e-12
"""Slack for each row, so that rounding in a bound never hides a tie."""


class SplitInfo(NamedTuple):
    """Numbers below `value` go left, with set number `choice` of the levels."""

    gain: float
    column: int
    value: float
    choice: int
    below: int
    """How many numbers go left: unlike `value`, it does not depend on the bins."""


@dataclass
class _GrowingNode:
    """A node while it grows. `work` is what splitting it needs, and is freed once that is done."""

    leaf: Node
    depth: int
    work: tuple[SplitInfo, Rows, Sums] | None = None
    split: "tuple[Question, _GrowingNode, _GrowingNode] | None" = None
    kept: bool = False

    def finished(self) -> Node:
        split = None
        if self.split and self.kept:
            question, left, right = self.split
            split = Split(question, left.finished(), right.finished())
        return replace(self.leaf, split=split)


def grow_cart(
    columns: Mapping[str, Column],
    good: Flags,
    directions: Mapping[str, int],
    limits: Limits,
    progress: Callable[[str], None],
    weights: Weights = None,
) -> Node:
    """A leaf's probability is its good rate. No split orders its sides against a direction."""
    grower = _Grower(columns, good, weights, directions, limits)
    root = grower.root()
    queue = [(-root.work[0].gain, 0, root)] if root.work else []
    leaves = 1
    while queue and leaves < limits.leaves:
        if queue[0][2].work:
            # Split every leaf that may yet get its turn, so that all cores have work.
            due = [node for *_, node in heapq.nsmallest(limits.leaves - leaves, queue) if node.work]
            grower.split(due)
            if len(good) >= LONG_JOB:
                progress(f"Splitting {len(good):,} rows: {leaves + len(due)} leaves so far.")
        node = heapq.heappop(queue)[2]
        assert node.split
        node.kept = True
        leaves += 1
        for side, child in enumerate(node.split[1:]):
            if child.work:
                heapq.heappush(queue, (-child.work[0].gain, 2 * leaves + side, child))
    return root.finished()


class _Grower:
    def __init__(
        self,
        columns: Mapping[str, Column],
        good: Flags,
        weights: Weights,
        directions: Mapping[str, int],
        limits: Limits,
    ) -> None:
        self.limits = limits
        self.criterion = Criterion(1, limits.entropy)
        self.good, self.weights = good, weights
        self.unweighted = pack(good)
        self.packed = self.unweighted if weights is None else pack(good * weights, weights)
        self.questions = QuestionBuilder(columns, weights)
        self.bins = bin_columns(
            list(columns.values()),
            [_edges(column) for column in columns.values()],
            [directions.get(name, 0) for name in columns],
        )
        self.table = self.bins.binned, self.bins.layout, self.packed

    def root(self) -> _GrowingNode:
        rows = all_rows(len(self.packed))
        chunks = [rows[chunk] for chunk in row_chunks(len(rows))]
        parts = parallel_map(partial(histogram, *self.table), chunks, self.bins.binned.size)
        return self._node(rows, np.sum(parts, axis=0), 0)

    def split(self, nodes: list[_GrowingNode]) -> None:
        """In two passes: the first is mostly Python, so threads repay it only on many more rows."""
        rows = sum(node.leaf.rows for node in nodes)
        divided = list(zip(nodes, parallel_map(self._divide, nodes, rows), strict=True))
        deeper = any(node.depth + 1 < self.limits.depth for node in nodes)
        divided.sort(key=lambda pair: -pair[0].leaf.rows)  # so that the cores finish together
        parallel_map(self._add_children, divided, rows * (len(self.bins.layout) if deeper else 1))

    def _divide(self, node: _GrowingNode) -> Partition:
        assert node.work
        cut, rows, sums = node.work
        start, first = self.bins.layout[cut.column, START : NUMBERS + 1].tolist()
        levels = np.zeros(first - start, np.bool_)
        if len(levels):
            levels[level_set(ranked(sums[start:first], self.criterion), cut.choice)] = True
        return self.questions.build(cut.column, cut.value, levels, rows)

    def _add_children(self, divided: tuple[_GrowingNode, Partition]) -> None:
        node, (question, left, right, _) = divided
        assert node.work
        (_, _, sums), node.work = node.work, None
        depth = node.depth + 1
        if depth == self.limits.depth:
            on_left, on_right = (_GrowingNode(self._leaf(side), depth) for side in (left, right))
            node.split = question, on_left, on_right
            return
        of_left, of_right = both_histograms(*self.table, left, right, sums)
        node.split = question, self._node(left, of_left, depth), self._node(right, of_right, depth)

    def _leaf(self, rows: Rows) -> Node:
        return Node.of(self.good.take(rows), taken(self.weights, rows))

    def _node(self, rows: Rows, sums: Sums, depth: int) -> _GrowingNode:
        bins = self.bins
        if self.weights is None:
            good = int(sums[: bins.layout[0, END]].sum()) >> HALF
            leaf, counts = Node(len(rows), good, good / len(rows)), sums
        else:
            leaf = self._leaf(rows)
            counts = histogram(bins.binned, bins.layout, self.unweighted, rows)
        node = _GrowingNode(leaf, depth)
        if 0 < leaf.good < leaf.rows:
            table = bins.binned, bins.layout, bins.floors, bins.mixed, bins.addresses, self.packed
            cut = _best_split(*table, rows, sums, counts, self.limits.rows, self.criterion)
            if cut.gain >= 0:
                node.work = cut, rows, sums
        return node


def _edges(column: Column) -> Floats:
    """About as many quantiles as the root of the row count. They affect only the speed."""
    if column.numbers is None:
        return NO_NUMBERS
    bins = 2 ** int(log2(len(column)) / 2 + 0.1)
    sample = np.sort(column.numbers[:: max(len(column) // (bins * SAMPLED_FOR_A_BIN), 1)])
    edges = sample[: np.searchsorted(sample, np.inf) : len(sample) // bins + 1]
    # A common value gets a bin to itself, which then never needs sorting.
    common = edges[1:][edges[1:] == edges[:-1]]
    return np.union1d(edges, np.nextafter(common, np.inf)) if len(common) else edges


@kernel
def _best_split(
    binned: Binned,
    layout: Layout,
    floors: Floats,
    mixed: Flags,
    addresses: NDArray[np.intp],
    packed: Sums,
    rows: Rows,
    sums: Sums,
    counts: Sums,
    fewest: int,
    criterion: Criterion,
) -> SplitInfo:
    """A tie goes to the first column, then the lowest threshold, then the first set of levels.

    `sums` are by weight, and `counts` by rows, of which each side needs the `fewest`.
    """
    total = sum_of(sums[: layout[0, END]])
    best = SplitInfo(FORBIDDEN, 0, 0.0, 0, 0)
    bounds = view(np.full(len(sums), FORBIDDEN))
    for column in range(len(layout)):
        first, end = layout[column, NUMBERS], layout[column, END]
        levels, numbers = sums[layout[column, START] : first], sums[first:end]
        order, direction = ranked(levels, criterion), layout[column, DIRECTION]
        level_rows = counts[layout[column, START] : first]
        real = RowCounts(level_rows, counts[first:end], 0, len(rows), fewest)
        found, at, choice = best_cut(
            levels, order, numbers, signed(0), total, direction, criterion, real
        )
        value = floors[first + at] if at else -np.inf
        best = _better(best, SplitInfo(found, column, value, choice, sum_of(numbers[:at]) & WEIGHT))
        _bound(
            levels, order, numbers, mixed[first:end], total, direction, criterion, bounds[first:end]
        )

    slack = ROUNDING * (total & WEIGHT)
    inside, ends = _rows_to_sort(binned, layout, rows, counts, bounds, max(best.gain - slack, 0.0))
    for column in range(len(layout)):
        first = layout[column, NUMBERS]
        levels = sums[layout[column, START] : first]
        order, direction = ranked(levels, criterion), layout[column, DIRECTION]
        before, rows_before = signed(0), 0
        for at in range(first, layout[column, END]):
            if ends[at] and bounds[at] >= best.gain - slack:
                in_bin = inside[ends[at] - (counts[at] & WEIGHT) : ends[at]]
                values, numbers, number_rows = _distinct(
                    numbers_at(addresses[column], len(binned)), packed, in_bin
                )
                level_rows = counts[layout[column, START] : first]
                real = RowCounts(level_rows, number_rows, rows_before, len(rows), fewest)
                found, cut, choice = best_cut(
                    levels, order, numbers, before, total, direction, criterion, real
                )
                below = (int(before) + sum_of(numbers[:cut])) & WEIGHT
                best = _better(best, SplitInfo(found, column, values[cut], choice, below))
            before += sums[at]
            rows_before += counts[at]
    return best


@kernel
def _better(one: SplitInfo, other: SplitInfo) -> SplitInfo:
    if one.gain != other.gain:
        return one if one.gain > other.gain else other
    earlier = (one.column, one.below, one.choice) <= (other.column, other.below, other.choice)
    return one if earlier else other


@kernel
def _bound(
    levels: Sums,
    order: NDArray[np.int64],
    numbers: Sums,
    mixed: Flags,
    total: int,
    direction: int,
    criterion: Criterion,
    bounds: Floats,
) -> None:
    """Raise `bounds` to the most that a cut inside each bin could gain."""
    side = 0
    for choice in range(max(2 * len(order), 1)):
        side += next_set(levels, order, choice)
        left = side
        for at in range(len(numbers)):
            amount = numbers[at]
            if mixed[at] and amount & WEIGHT > 1:
                good = (amount >> HALF) * ((1 << HALF) + 1)
                for corner in (left + good, left + amount - good):
                    bounds[at] = max(bounds[at], gain(corner, total - corner, direction, criterion))
            left += amount


@kernel
def _rows_to_sort(
    binned: Binned, layout: Layout, rows: Rows, counts: Sums, bounds: Floats, needed: float
) -> tuple[Rows, NDArray[np.int64]]:
    """The rows of each bin whose bound reaches `needed`, and where they end; 0 for other bins."""
    ends = view(np.zeros(len(counts), np.int64))
    columns = view(np.empty((len(layout), 2), np.uint32))
    opened, size = 0, 1
    for column in range(len(layout)):
        size_before = size
        for at in range(layout[column, NUMBERS], layout[column, END]):
            if bounds[at] >= needed:
                ends[at] = size
                size += counts[at] & WEIGHT
        columns[opened, 0], columns[opened, 1] = column, layout[column, START]
        opened += size > size_before
    inside = view(np.empty(size, np.uint32))
    for row in rows:
        for column in range(opened):
            slot = columns[column, 1] + binned[row, columns[column, 0]]
            if ends[slot]:
                inside[ends[slot]] = row
                ends[slot] += 1
    return inside, ends


@kernel
def _distinct(numbers: Floats, packed: Sums, rows: Rows) -> tuple[Floats, Sums, Sums]:
    """The rows' distinct values in rising order, and the sum and the rows at each."""
    unsorted = view(np.empty(len(rows)))
    for at, row in enumerate(rows):
        unsorted[at] = numbers[row]
    values, sums = view(np.empty(len(rows))), view(np.zeros(len(rows), np.int64))
    counts, count = view(np.zeros(len(rows), np.int64)), 0
    for place in view(np.argsort(unsorted, kind="mergesort")):
        if count == 0 or unsorted[place] > values[count - 1]:
            values[count] = unsorted[place]
            count += 1
        sums[count - 1] += packed[rows[place]]
        counts[count - 1] += 1
    return values[:count], sums[:count], counts[:count]
