"""Set each leaf's probability, so that the finished tree keeps its directions."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from loantree.training.growers.kernels import kernel, view
from loantree.tree.monotone import Favored, ordered_pairs
from loantree.tree.nodes import Node, Split
from loantree.values.column import Column, Floats


def pool_leaves(
    tree: Node,
    columns: Mapping[str, Column],
    directions: Mapping[str, int],
    orders: Mapping[str, Sequence[str]] | None = None,
    favored: Mapping[str, Favored] | None = None,
    *,
    votes: bool,
) -> Node:
    """Pool the leaves that are out of order, and drop the questions that change nothing.

    With `votes`, a leaf's probability is above a half exactly when most of its rows are good.
    Pooling cannot mend two majorities that break a direction, so a question is undone instead.
    """
    while True:
        leaves = tree.leaves()
        found = ordered_pairs(tree, columns, directions, orders, favored)
        pairs = np.array(found, np.int64).reshape(-1, 2)
        values = np.array([_voted(leaf) if votes else leaf.probability for leaf in leaves])
        clashes = (values[pairs[:, 0]] > 0.5) & (values[pairs[:, 1]] <= 0.5)
        if not (votes and clashes.any()):
            rows = np.array([leaf.weight for leaf in leaves], np.float64)
            return _refitted(tree, iter(pooled(values, rows, pairs).tolist()))
        parents = _parents(tree)
        undone = {
            id(min(parents[one], parents[other], key=lambda node: node.weight))
            for one, other in pairs[clashes]
        }
        tree = _without(tree, undone)


def _voted(leaf: Node) -> float:
    agrees = (leaf.probability > 0.5) == (leaf.good_rate > 0.5)
    return leaf.probability if agrees else leaf.good_rate


def _parents(node: Node) -> list[Node]:
    """The parent of each leaf, by leaf number."""
    assert node.split
    sides = node.split.left, node.split.right
    return [parent for side in sides for parent in (_parents(side) if side.split else [node])]


def _without(node: Node, undone: set[int]) -> Node:
    if not node.split:
        return node
    if id(node) in undone:
        return replace(node, probability=node.good_rate, split=None)
    left, right = _without(node.split.left, undone), _without(node.split.right, undone)
    return replace(node, split=Split(node.split.question, left, right))


def _refitted(node: Node, values: Iterator[float]) -> Node:
    if not node.split:
        return replace(node, probability=next(values))
    left, right = _refitted(node.split.left, values), _refitted(node.split.right, values)
    if not left.split and not right.split and left.probability == right.probability:
        return replace(node, probability=left.probability, split=None)
    return replace(node, split=Split(node.split.question, left, right))


@kernel
def pooled(values: Floats, weights: Floats, pairs: NDArray[np.int64]) -> Floats:
    """Join the (worse, better) pair most out of order at its weighted mean, until none is."""
    values, pools = view(np.copy(values)), view(np.arange(len(values)))
    while True:
        most, one, other = 0.0, 0, 0
        for pair in range(len(pairs)):
            worse, better = pairs[pair, 0], pairs[pair, 1]
            if values[worse] - values[better] > most:
                most, one, other = values[worse] - values[better], pools[worse], pools[better]
        if not most:
            return values
        total = mass = 0.0
        for at in range(len(values)):
            if pools[at] == one or pools[at] == other:
                pools[at] = one
                total += values[at] * weights[at]
                mass += weights[at]
        for at in range(len(values)):
            if pools[at] == one:
                values[at] = total / mass
