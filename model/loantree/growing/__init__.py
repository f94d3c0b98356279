"""Grow a tree from typed columns."""

from collections.abc import Callable, Mapping

from loantree.column import Column, Flags, Keys
from loantree.growing.cart import grow_cart
from loantree.growing.kernels import announcing_compilation
from loantree.growing.limits import Limits
from loantree.growing.probabilities import settle
from loantree.growing.search import grow_search
from loantree.policy.sections import Growth
from loantree.tree import Node


def grow(
    columns: Mapping[str, Column],
    good: Flags,
    keys: Keys,
    growth: Growth,
    directions: Mapping[str, int],
    *,
    votes: bool,
    progress: Callable[[str], None],
) -> tuple[Node, dict[str, int]]:
    """The tree, and the non-zero directions that it obeys."""
    limits = Limits.of(growth, len(good))
    with announcing_compilation(progress):
        if growth.method == "cart":
            tree = grow_cart(columns, good, directions, limits, progress)
        else:
            tree, directions = grow_search(columns, good, keys, directions, limits, progress)
        obeyed = {name: direction for name, direction in directions.items() if direction}
        return settle(tree, columns, obeyed, votes=votes), obeyed
