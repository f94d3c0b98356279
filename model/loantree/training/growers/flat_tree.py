"""Greedy trees over coarse bins, as flat arrays, for the teacher and for the lookahead."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from loantree.training.growers.binning import DIRECTION, END, NUMBERS, START, Binned, Layout
from loantree.training.growers.histogram import HALF, UNIT, Rows, Sums, both_histograms, sum_of
from loantree.training.growers.kernels import kernel, signed, unsigned, view
from loantree.training.growers.splitting import REAL, Criterion, best_cut, level_set, ranked
from loantree.values.column import Floats

FlatTree: TypeAlias = NDArray[np.int64]
"""One row for each node: a parent, then its left side, then its right. A row holds the column
asked about, a bit for each of its bins that goes left (none in a leaf), and the node's sum."""

COLUMN, MASK, SUM = range(3)
MOST_BINS = 63


def means(nodes: FlatTree) -> Floats:
    """The mean target at each node of a tree from the search."""
    return (nodes[:, SUM] >> HALF) / (nodes[:, SUM] % (1 << REAL)) / UNIT


@kernel
def column_cuts(
    layout: Layout, sums: Sums, criterion: Criterion
) -> tuple[Floats, NDArray[np.int64]]:
    """The gain and the mask of each column's best cut."""
    gains, masks = view(np.empty(len(layout))), view(np.empty(len(layout), np.int64))
    total = sum_of(sums[: layout[0, END]])
    for column in range(len(layout)):
        first = layout[column, NUMBERS]
        levels, numbers = sums[layout[column, START] : first], sums[first : layout[column, END]]
        order, direction = ranked(levels, criterion), layout[column, DIRECTION]
        found, at, choice = best_cut(levels, order, numbers, signed(0), total, direction, criterion)
        gains[column], masks[column] = found, ((1 << at) - 1) << len(levels)
        for level in level_set(order, choice):
            masks[column] |= 1 << level
    return gains, masks


@kernel
def divide(binned: Binned, column: int, mask: int, rows: Rows) -> tuple[Rows, Rows]:
    left, right = view(np.empty(len(rows), np.uint32)), view(np.empty(len(rows), np.uint32))
    lefts, rights, one = unsigned(0), unsigned(0), unsigned(1)
    for row in rows:
        goes = unsigned(mask >> binned[row, column] & 1)
        left[lefts] = right[rights] = row
        lefts += goes
        rights += one - goes
    return left[:lefts], right[:rights]


@kernel
def grow_flat(
    binned: Binned,
    layout: Layout,
    packed: Sums,
    rows: Rows,
    sums: Sums,
    criterion: Criterion,
    leaves: int,
    depth: int,
    penalty: float,
    gain_scale: Floats,
) -> tuple[FlatTree, float]:
    """Grow best first while a split gains more than `penalty`. Also returns the last gain taken.

    `sums` is the histogram of `rows`. Each column's gains are multiplied by its `gain_scale` entry.
    """
    nodes = view(np.zeros((2 * leaves - 1, 3), np.int64))
    gains, depths = view(np.zeros(len(nodes))), view(np.zeros(len(nodes), np.int64))
    children = view(np.zeros(len(nodes), np.int64))
    node_rows, histograms = [rows], [sums]
    scored, last = 0, 0.0
    while len(node_rows) < len(nodes):
        for node in range(scored, len(node_rows)):
            if depths[node] < depth:
                found, masks = column_cuts(layout, histograms[node], criterion)
                for column in range(len(layout)):
                    if found[column] * gain_scale[column] > gains[node]:
                        gains[node] = found[column] * gain_scale[column]
                        nodes[node, COLUMN], nodes[node, MASK] = column, masks[column]
        best = int(np.argmax(gains))
        if gains[best] <= penalty:
            break
        last, gains[best] = gains[best], 0.0
        scored = children[best] = len(node_rows)
        depths[scored] = depths[scored + 1] = depths[best] + 1
        left, right = divide(binned, nodes[best, COLUMN], nodes[best, MASK], node_rows[best])
        node_rows.append(left)
        node_rows.append(right)
        for side in both_histograms(binned, layout, packed, left, right, histograms[best]):
            histograms.append(side)
    ordered, waiting = view(np.zeros((len(node_rows), 3), np.int64)), [0]
    for place in range(len(node_rows)):
        node = waiting.pop()
        ordered[place, SUM] = sum_of(histograms[node][: layout[0, END]])
        if children[node]:
            ordered[place, COLUMN], ordered[place, MASK] = nodes[node, COLUMN], nodes[node, MASK]
            waiting.append(children[node] + 1)
            waiting.append(children[node])
    return ordered, last


@kernel
def add_leaf_values(
    nodes: FlatTree, values: Floats, binned: Binned, rows: Rows, scores: Floats
) -> None:
    """Add to each row's score the value of the leaf that it reaches."""
    waiting = [rows]
    for node in range(len(nodes)):
        arrived = waiting.pop()
        if nodes[node, MASK]:
            left, right = divide(binned, nodes[node, COLUMN], nodes[node, MASK], arrived)
            waiting.append(right)
            waiting.append(left)
        else:
            for row in arrived:
                scores[row] += values[node]


@kernel
def subtree_end(nodes: FlatTree, node: int) -> int:
    """The position just past the last node below `node`."""
    open_ends = 1
    while open_ends:
        open_ends += 1 if nodes[node, MASK] else -1
        node += 1
    return node
