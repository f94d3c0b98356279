"""Counting the rows into a written tree, and growing the leaves that ask for it."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from loantree.dataset.reading import Dataset
from loantree.outline.lines import MOST_LEAVES
from loantree.policy.directions import declared_directions, dependable, of_evidence
from loantree.policy.input_specs import InputSpec
from loantree.training.fitting import grow_tree
from loantree.training.growers.splitting import Limits
from loantree.training.starting.draft import Book, Draft
from loantree.training.starting.rates import PRIOR_ROWS, checked
from loantree.training.starting.regrowing import Regrower, merged
from loantree.training.starting.screen import Constraints
from loantree.tree.nodes import Node
from loantree.values.column import Integers

SAME_ROWS = 0.9
"""A leaf keeps its probability if this share of its old and new rows are the same ones."""
GROWN_LEAVES = 8
"""Where the policy sets no `max_leaves`, there is room for this many at each `grow`."""


class Counting:
    """`earlier` is the tree that was edited, already counted on these rows.

    Counting `afresh`, a leaf keeps its probability only if the rows cannot judge it.
    """

    def __init__(
        self, dataset: Dataset, book: Book, earlier: Draft | None = None, *, afresh: bool = False
    ) -> None:
        policy, self._book, self._afresh = dataset.policy, book, afresh
        self._earlier = {id(node.source): node for node in earlier.nodes()} if earlier else {}
        self._said = np.full(dataset.rows, np.nan)
        for leaf in earlier.leaves() if earlier else ():
            self._said[leaf.rows] = leaf.probability
        # Under `cart`, and where leaves vote, a leaf's probability is its own rate.
        self._smooth = policy.tree.method == "search" and not policy.outcome.approve

    def counted(self, draft: Draft, rows: Integers) -> Draft:
        """With its rows and probabilities."""
        copies = Counter(id(leaf.source) for leaf in draft.leaves())

        def visit(node: Draft, above: float) -> Draft:
            chance = self._estimate(node.rows, above)
            if node.sides:
                sides = (visit(side, chance) for side in node.sides)
                return dataclasses.replace(node, probability=chance).with_sides(sides)
            unseen_decline = node.decision == "declined" and not len(node.rows)
            leaf = dataclasses.replace(node, probability=0.0 if unseen_decline else chance)
            old = self._earlier.get(id(node.source))
            return self._after(leaf, old, copies[id(node.source)]) if old else leaf

        return visit(draft.with_rows(self._book, rows), self._book.rate(rows))

    def _estimate(self, rows: Integers, above: float) -> float:
        """The rows' good rate, drawn toward what the earlier tree, or the node above, says."""
        if not len(rows):
            return above
        said = float(np.average(self._said[rows], weights=self._book.weights[rows]))
        share = PRIOR_ROWS / (len(rows) + PRIOR_ROWS) if self._smooth else 0
        return share * (above if np.isnan(said) else said) + (1 - share) * self._book.rate(rows)

    def _after(self, leaf: Draft, old: Draft, copies: int) -> Draft:
        """So that a cut that is rounded moves only those between the two cuts."""
        shared = len(np.intersect1d(leaf.rows, old.rows, assume_unique=True))
        either = len(leaf.rows) + len(old.rows) - shared
        alike = not self._afresh and shared >= (SAME_ROWS if self._smooth else 1) * either
        inherited = sum(one.inherited for one in old.leaves())
        leaf = dataclasses.replace(leaf, inherited=math.ceil(inherited / copies))
        if old.sides:
            # Rows alone cannot judge a branch of which the file lacks most applicants.
            unjudged = leaf.protected
            return (
                dataclasses.replace(leaf, probability=merged(old).probability) if unjudged else leaf
            )
        if alike or leaf.protected or not (len(leaf.rows) or leaf.decision):
            return dataclasses.replace(
                leaf, probability=old.probability, change=old.change if alike else None
            )
        return leaf


def guided(dataset: Dataset, constraints: Constraints) -> tuple[Node, Constraints]:
    """A new tree that keeps the directions of the branches that stay, and all that it keeps."""
    policy = dataset.policy
    kept = of_evidence(policy, constraints.directions, dependable(policy, constraints.directions))
    inferred = sorted(kept.keys() - declared_directions(policy).keys())
    policy = policy.with_directions(
        {one: "higher" if kept[one] > 0 else "lower" for one in inferred}
    )
    inputs = dict(policy.inputs)
    for name, order in constraints.orders.items():
        if len(order) > 1:
            inputs[name] = replace(inputs.get(name, InputSpec()), order=order)
    policy = replace(policy, inputs=inputs)
    root, directions, orders, _ = grow_tree(dataclasses.replace(dataset, policy=policy))
    return root, constraints._replace(
        directions=dict(directions) | constraints.directions,
        orders=dict(orders) | constraints.orders,
    )


def with_growth(
    draft: Draft, dataset: Dataset, book: Book, constraints: Constraints, most: int | None = None
) -> tuple[Draft, Constraints]:
    """Each marked leaf takes the questions that a tree of all the rows asks of its own.

    Where that tree asks none, one is grown on the leaf's rows alone, unless `most` fixes the number
    of leaves, as it does to measure a tree.
    """
    limits = Limits.of(dataset.policy.tree, len(draft.rows))
    wanted = [leaf.rows for leaf in draft.leaves() if leaf.regrow and not leaf.protected]
    if not wanted:
        return draft, constraints
    room = min(len(draft.leaves()) + (GROWN_LEAVES - 1) * len(wanted), MOST_LEAVES)
    leaves = most or dataset.policy.tree.max_leaves or max(limits.leaves, room)

    def grow(draft: Draft, rows: Dataset, chosen: Callable[[Draft], bool]) -> Draft:
        nonlocal constraints
        tree, constraints = guided(rows, constraints)
        # No cutoff is set yet, so only their fit chooses the questions that there is room for.
        grower = Regrower(
            tree, book, limits._replace(leaves=leaves), constraints, lambda _: "referred"
        )
        return grower.regrown(draft, list(filter(chosen, draft.leaves())), None)

    draft = grow(draft, dataset, lambda leaf: any(leaf.rows is rows for rows in wanted))
    for rows in [] if most else wanted:
        alone = next((leaf for leaf in draft.leaves() if leaf.rows is rows), None)
        if alone and len(rows) >= 2 * limits.rows and 0 < book.rate(rows) < 1:
            draft = grow(draft, dataset.take(rows), {alone}.__contains__)
    grown = (checked(leaf, book) if leaf.grown else leaf for leaf in draft.leaves())
    return draft.with_leaves(grown), constraints
