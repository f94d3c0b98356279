"""What a sketch is worth once its leaves are pooled to keep every direction."""

import numpy as np
from numpy.typing import NDArray

from loantree.growing.binning import DIRECTION, END, NUMBERS, START, Layout
from loantree.growing.histogram import HALF
from loantree.growing.kernels import kernel
from loantree.growing.pooling import pooled
from loantree.growing.search.sketch import COLUMN, MASK, SUM, Sketch
from loantree.growing.splitting import Rules, weight, worth


@kernel
def merit(nodes: Sketch, layout: Layout, rules: Rules) -> float:
    """The worth of all rows once the leaves keep every direction."""
    leaves = (len(nodes) + 1) // 2
    means, weights = np.empty(leaves), np.empty(leaves)
    leaf = 0
    for node in range(len(nodes)):
        if not nodes[node, MASK]:
            weights[leaf] = weight(nodes[node, SUM], rules)
            means[leaf] = (nodes[node, SUM] >> HALF) / weights[leaf]
            leaf += 1
    means = pooled(means, weights, leaf_pairs(nodes, layout))
    total = 0.0
    for leaf in range(leaves):
        total += weights[leaf] * worth(means[leaf], rules.curve)
    return total


@kernel
def _boxes(nodes: Sketch, layout: Layout) -> NDArray[np.int64]:
    """For each leaf and column, a bit for each bin that reaches the leaf."""
    boxes = np.empty(((len(nodes) + 1) // 2, len(layout)), np.int64)
    stack = np.empty_like(boxes)
    for column in range(len(layout)):
        stack[0, column] = (1 << (layout[column, END] - layout[column, START])) - 1
    top = leaf = 0
    for node in range(len(nodes)):
        copy = stack[top + 1] if nodes[node, MASK] else boxes[leaf]
        for column in range(len(layout)):
            copy[column] = stack[top, column]
        if nodes[node, MASK]:
            copy[nodes[node, COLUMN]] &= nodes[node, MASK]
            stack[top, nodes[node, COLUMN]] &= ~nodes[node, MASK]
            top += 1
        else:
            top, leaf = top - 1, leaf + 1
    return boxes


@kernel
def leaf_pairs(nodes: Sketch, layout: Layout) -> NDArray[np.int64]:
    """Each (worse leaf, better leaf, column) that a direction orders, judged by bins."""
    boxes = _boxes(nodes, layout)
    pairs = np.empty((len(boxes) ** 2 // 2, 3), np.int64)
    count = 0
    for one in range(len(boxes)):
        for other in range(one):
            gaps = apart = 0
            for column in range(len(layout)):
                gap = (boxes[one, column] & boxes[other, column]) == 0
                gaps += gap
                apart += gap * column
            if gaps == 1 and layout[apart, DIRECTION]:
                levels = layout[apart, NUMBERS] - layout[apart, START]
                mine, theirs = boxes[one, apart] >> levels, boxes[other, apart] >> levels
                if mine and theirs:
                    is_better = int((mine > theirs) == (layout[apart, DIRECTION] > 0))
                    pairs[count, is_better], pairs[count, 1 - is_better] = one, other
                    pairs[count, 2] = apart
                    count += 1
    return pairs[:count]
