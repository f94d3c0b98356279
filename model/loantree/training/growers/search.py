"""The search: a plain rule where the outcomes follow one, else the small tree nearest a teacher.

1. A clean rule stands, with its plain rates, and need not keep inferred directions (`plain_rule`).
2. Otherwise each number gets a direction, or is left unasked, and a few round cuts (`cuts`).
3. A teacher is fitted within those (`teacher`). If it adds nothing to a plain rule, that stands.
4. Otherwise the tree is fitted to the teacher (`student`, by `lookahead`).
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from math import ceil, fsum, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace

from loantree.dataset.trends import trend_of
from loantree.training.growers.binned_sample import (
    BinnedSample,
    bin_sample,
    fine_edges,
    sampled,
)
from loantree.training.growers.binning import OVER_LEVELS
from loantree.training.growers.cart import grow_cart
from loantree.training.growers.cuts import boundaries, round_cuts
from loantree.training.growers.flat_tree import (
    COLUMN,
    MASK,
    FlatTree,
    means,
    subtree_end,
)
from loantree.training.growers.histogram import Rows, all_rows
from loantree.training.growers.lookahead import MOST_ROWS
from loantree.training.growers.plain_rule import (
    clean_rule,
    find_rule,
    kept_by_rule,
    may_be_clean,
    rule_suffices,
)
from loantree.training.growers.questions import QuestionBuilder
from loantree.training.growers.splitting import FEW_ROWS, LEAVES, LONG_JOB, MOST_DEPTH, Limits
from loantree.training.growers.student import Line, distil
from loantree.training.growers.teacher import boost, fit_teacher
from loantree.training.growers.twins import without_twins
from loantree.tree.nodes import Node, Split
from loantree.values.column import Column, Flags, Keys
from loantree.values.weights import Weights, as_evidence, taken

TEACHER_ROWS = 300
"""In a leaf's probability, the teacher counts as this many real rows."""

MOST_COLUMNS, SHORTLIST = 64, 40
"""Each candidate tree reads every column, so a wider table is first cut down."""


Reconcile: TypeAlias = Callable[[Mapping[str, int]], Mapping[str, int]]
"""From each input's own trend to the directions that can all be held at once."""


class Grown(NamedTuple):
    """`unasked` are the inputs whose numbers the tree could not cut, for want of a direction."""

    tree: Node
    directions: dict[str, int]
    unasked: tuple[str, ...] = ()


def grow_search(
    columns: Mapping[str, Column],
    good: Flags,
    keys: Keys,
    declared: Mapping[str, int],
    limits: Limits,
    lines: Sequence[Line],
    reconcile: Reconcile,
    progress: Callable[[str], None],
    weights: Weights = None,
    *,
    seek_rule: bool = True,
    favored: Collection[str] = (),
) -> Grown:
    """The tree is not yet pooled. `seek_rule` is false if `follows_clean_rule` has said no.

    The best number of a `favored` column is to do no worse than any of its levels.
    """
    announce = progress if len(good) >= LONG_JOB else lambda _: None
    greedy = grow_cart(
        columns, good, declared, Limits(LEAVES, MOST_DEPTH, 1, True), progress, weights
    )
    studied, outcomes, heavy = sampled(columns, good, keys, weights)
    if len(columns) > MOST_COLUMNS:
        announce(f"Choosing among {len(columns):,} columns.")
        fine = bin_sample(studied, outcomes, fine_edges(studied, greedy), declared, heavy)
        names = _shortlist(list(columns), fine, greedy)
        columns, studied = ({name: part[name] for name in names} for part in (columns, studied))
    scaled = _scaled(limits, min(MOST_ROWS / len(good), 1))
    trends = {
        name: trend_of(column.numbers, outcomes, heavy)
        for name, column in studied.items()
        if column.numbers is not None and name not in declared
    }

    if seek_rule and may_be_clean(greedy):
        announce("Looking for a clean rule.")
        fine = bin_sample(studied, outcomes, fine_edges(studied, greedy), declared, heavy)
        if (rule := clean_rule(fine, scaled)) is not None:
            builder = QuestionBuilder(columns, weights)
            tree = _on_real_rows(rule, 0, fine, builder, good, weights, limits.rows)
            tree = without_twins(tree, columns, good, weights, limits.rows)
            return Grown(tree, kept_by_rule(rule, fine, list(columns), trends) | dict(declared))

    directions = {**reconcile(trends), **declared}
    unasked = [name for name, one in trends.items() if not one or one != directions.get(name)]
    sharp = boundaries(greedy, columns, good, weights)
    edges = {
        name: round_cuts(column, outcomes, sharp[name], trends.get(name, 0), heavy)
        for name, column in studied.items()
        if column.numbers is not None and name not in unasked
    }
    stronger = {name: OVER_LEVELS * directions[name] for name in favored if name in directions}
    sample = bin_sample(studied, outcomes, edges, directions | stronger, heavy)

    announce("Fitting the teacher.")
    teacher = fit_teacher(sample)
    if rule_suffices(find_rule(sample, scaled, sweeps=0), sample, teacher.boosted):
        nodes, teacher_rows = find_rule(sample, scaled), 0
    else:
        announce(f"Searching for the best tree of up to {limits.leaves} leaves.")
        nodes, teacher_rows = distil(teacher, sample, scaled, lines), TEACHER_ROWS
    builder = QuestionBuilder(columns, weights, shared=True)
    tree = _on_real_rows(nodes, teacher_rows, sample, builder, good, weights, limits.rows)
    return Grown(tree, directions, tuple(unasked))


def follows_clean_rule(
    columns: Mapping[str, Column],
    good: Flags,
    keys: Keys,
    declared: Mapping[str, int],
    limits: Limits,
    weights: Weights = None,
) -> bool:
    """Whether a plain rule explains most of the outcomes, and the teacher adds nothing to it."""
    greedy = grow_cart(
        columns, good, declared, Limits(LEAVES, MOST_DEPTH, 1, True), lambda _: None, weights
    )
    if not may_be_clean(greedy):
        return False
    asked = {question.feature for question in greedy.questions()}
    if len(columns) > MOST_COLUMNS:
        columns = {name: column for name, column in columns.items() if name in asked}
    scaled = _scaled(limits, min(MOST_ROWS / len(good), 1))
    columns, good, weights = sampled(columns, good, keys, weights)
    fine = bin_sample(columns, good, fine_edges(columns, greedy), declared, weights)
    return clean_rule(fine, scaled) is not None


def _shortlist(names: list[str], sample: BinnedSample, greedy: Node) -> list[str]:
    """The columns that a teacher gains most from, and those that the greedy tree asks about."""
    gains = boost(sample, sample.binned).gains
    best = set(np.argsort(-gains, kind="stable")[:SHORTLIST].tolist())
    asked = {question.feature for question in greedy.questions()}
    return [name for at, name in enumerate(names) if at in best or name in asked]


def _scaled(limits: Limits, share: float) -> Limits:
    """The limits for a sample, with a margin so that the whole table will meet them."""
    if share == 1:
        return limits
    rows = limits.rows * share
    return limits._replace(rows=max(ceil(rows + 3 * sqrt(rows)), min(limits.rows, FEW_ROWS)))


def _on_real_rows(
    nodes: FlatTree,
    teacher_rows: int,
    sample: BinnedSample,
    builder: QuestionBuilder,
    good: Flags,
    weights: Weights,
    min_rows: int,
) -> Node:
    """The stored tree: its counts come from all the real rows."""
    predicted = means(nodes)
    evidence = None if weights is None else as_evidence(good, weights)

    def stored(node: int, rows: Rows) -> Node:
        own = Node.of(good.take(rows), taken(weights, rows))
        if mask := int(nodes[node, MASK]):
            column = nodes[node, COLUMN]
            value, levels = sample.sides(column, mask)
            question, left, right, swapped = builder.build(column, value, levels, rows)
            if min(len(left), len(right)) >= min_rows:
                first, second = (node + 1, subtree_end(nodes, node + 1))[:: -1 if swapped else 1]
                split = Split(question, stored(first, left), stored(second, right))
                return replace(own, split=split)
        size = own.rows if evidence is None else fsum(evidence[rows])
        count = own.good if evidence is None else size * own.good_rate
        expected = count + teacher_rows * float(predicted[node])
        return replace(own, probability=expected / (size + teacher_rows))

    return stored(0, all_rows(len(good)))
