"""Grow a tree from typed columns, by `cart` (exact and greedy) or by `search`.

Both rest on `binning`, `histogram` and `splitting`, and both end with `pooling`.
"""

from loantree.policy.sections import Growth
from loantree.training.growers.pooling import pool_leaves
from loantree.training.growers.search import Grown, Search, Shortcut
from loantree.training.growers.splitting import Limits

NO_SHORTCUT = Shortcut()


def grow(search: Search, growth: Growth, shortcut: Shortcut = NO_SHORTCUT, *, votes: bool) -> Grown:
    """The tree, and the non-zero directions that it obeys. `cart` heeds no `lines`."""
    limits, columns = Limits.of(growth, len(search.good)), search.columns
    if growth.method == "cart":
        grown = Grown(search.cart(limits, shortcut), dict(search.declared))
    else:
        grown = search.grow(limits, shortcut)
    obeyed = {name: direction for name, direction in grown.directions.items() if direction}
    return Grown(pool_leaves(grown.tree, columns, obeyed, votes=votes), obeyed, grown.unasked)
