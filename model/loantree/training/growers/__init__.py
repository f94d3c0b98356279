"""Grow a tree from typed columns, by `cart` (exact and greedy) or by `search`.

Both rest on `binning`, `histogram` and `splitting`, and both end with `pooling`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

from loantree.policy.sections import Growth
from loantree.training.growers.cart import grow_cart
from loantree.training.growers.pooling import pool_leaves
from loantree.training.growers.search import Grown, Reconcile, grow_search
from loantree.training.growers.splitting import Limits
from loantree.training.growers.student import Line
from loantree.values.column import Column, Flags, Keys
from loantree.values.weights import Weights


def grow(
    columns: Mapping[str, Column],
    good: Flags,
    keys: Keys,
    growth: Growth,
    directions: Mapping[str, int],
    *,
    votes: bool,
    progress: Callable[[str], None],
    lines: Sequence[Line] = (),
    reconcile: Reconcile = dict,
    weights: Weights = None,
    seek_rule: bool = True,
    favored: Collection[str] = (),
) -> Grown:
    """The tree, and the non-zero directions that it obeys. `cart` heeds no `lines`."""
    limits = Limits.of(growth, len(good))
    if growth.method == "cart":
        grown = Grown(
            grow_cart(columns, good, directions, limits, progress, weights), dict(directions)
        )
    else:
        grown = grow_search(
            columns,
            good,
            keys,
            directions,
            limits,
            lines,
            reconcile,
            progress,
            weights,
            seek_rule=seek_rule,
            favored=favored,
        )
    obeyed = {name: direction for name, direction in grown.directions.items() if direction}
    return Grown(pool_leaves(grown.tree, columns, obeyed, votes=votes), obeyed, grown.unasked)
