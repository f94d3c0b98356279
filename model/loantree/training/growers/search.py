"""The search: a plain rule where the outcomes follow one, else the small tree nearest a teacher.

1. A clean rule stands, with its plain rates, and need not keep inferred directions (`plain_rule`).
2. Otherwise each number gets a direction, or is left unasked, and a few round cuts (`cuts`).
3. A teacher is fitted within those (`teacher`). If it adds nothing to a plain rule, that stands.
4. Otherwise the tree is fitted to the teacher (`student`, by `lookahead`).
"""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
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
from loantree.training.growers.student import ROUGH, Effort, Line, distil
from loantree.training.growers.teacher import Boosted, TeacherScores, boost, fit_teacher
from loantree.training.growers.twins import without_twins
from loantree.tree.nodes import Node, Split
from loantree.values.column import Column, Flags, Keys
from loantree.values.weights import Weights, as_evidence, taken

TEACHER_ROWS = 300
"""In a leaf's probability, the teacher counts as this many real rows."""

GREEDY = Limits(LEAVES, MOST_DEPTH, 1, entropy=True)
"""For the tree that shows where the boundaries are."""

MOST_COLUMNS, SHORTLIST = 64, 40
"""Each candidate tree reads every column, so a wider table is first cut down."""


Reconcile: TypeAlias = Callable[[Mapping[str, int]], Mapping[str, int]]
"""From each input's own trend to the directions that can all be held at once."""


class Grown(NamedTuple):
    """`unasked` are the inputs whose numbers the tree could not cut, for want of a direction."""

    tree: Node
    directions: dict[str, int]
    unasked: tuple[str, ...] = ()


class Shortcut(NamedTuple):
    """A tree for comparing, which is not quite the one that training would grow.

    It asks nothing `barred`, but learns from the bins and the teacher of all the columns. A `rough`
    one is sought for a fraction of the usual time.
    """

    barred: frozenset[str] = frozenset()
    rough: bool = False

    def allowed(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        return {name: column for name, column in columns.items() if name not in self.barred}


class _Studied(NamedTuple):
    """The columns that the search may use, and their rows that it reads."""

    columns: Mapping[str, Column]
    good: Flags
    weights: Weights


class _Coarse(NamedTuple):
    """The rows in the bins of the round cuts, and the directions that those keep."""

    sample: BinnedSample
    directions: dict[str, int]
    unasked: tuple[str, ...]


@dataclass(frozen=True)
class Search:
    """Grows trees within any limits. The bins and the teacher, which heed none, are made once.

    `seek_rule` is false if `follows_clean_rule` has said no. The best number of a `favored` column
    is to do no worse than any of its levels.
    """

    columns: Mapping[str, Column]
    good: Flags
    keys: Keys
    declared: Mapping[str, int]
    progress: Callable[[str], None]
    weights: Weights = None
    lines: Sequence[Line] = ()
    reconcile: Reconcile = dict
    seek_rule: bool = True
    favored: Collection[str] = ()

    def grow(self, limits: Limits, shortcut: Shortcut) -> Grown:
        """The tree is not yet pooled."""
        scaled = self._scaled(limits)
        if self.seek_rule and may_be_clean(self._greedy):
            self._announce("Looking for a clean rule.")
            if (rule := clean_rule(self._fine, scaled)) is not None:
                return self._afresh(limits, shortcut) or self._from_clean_rule(rule, limits)
        sample, directions, unasked = self._coarse
        if rule_suffices(find_rule(sample, scaled, sweeps=0), sample, lambda: self._boosted):
            if grown := self._afresh(limits, shortcut):
                return grown
            nodes, teacher_rows = find_rule(sample, scaled), 0
        else:
            self._announce(f"Searching for the best tree of up to {limits.leaves} leaves.")
            barred = [name in shortcut.barred for name in self._studied.columns]
            effort = ROUGH if shortcut.rough else Effort.for_rows(len(sample.good))
            scaled = self._scaled(limits, effort.rows)
            nodes = distil(self._teacher, sample, scaled, self.lines, effort, barred)
            teacher_rows = TEACHER_ROWS
        tree = self._stored(nodes, teacher_rows, sample, limits, shared=True)
        return Grown(tree, directions, unasked)

    def follows_clean_rule(self, limits: Limits) -> bool:
        """Whether a plain rule explains most of the outcomes, and the teacher adds nothing."""
        if not may_be_clean(self._greedy):
            return False
        columns, asked = self.columns, {one.feature for one in self._greedy.questions()}
        if len(columns) > MOST_COLUMNS:
            columns = {name: column for name, column in columns.items() if name in asked}
        fine = self._finely_binned(_Studied(*sampled(columns, self.good, self.keys, self.weights)))
        return clean_rule(fine, self._scaled(limits)) is not None

    def cart(self, limits: Limits, shortcut: Shortcut) -> Node:
        """The exact greedy tree, which is also where the search starts."""
        columns = shortcut.allowed(self.columns)
        return grow_cart(columns, self.good, self.declared, limits, self.progress, self.weights)

    def _afresh(self, limits: Limits, shortcut: Shortcut) -> Grown | None:
        """A rule has no teacher to share, so barring a column means starting again without it."""
        allowed = shortcut.allowed(self.columns)
        if len(allowed) == len(self.columns):
            return None
        return dataclasses.replace(self, columns=allowed).grow(limits, shortcut)

    def _from_clean_rule(self, rule: FlatTree, limits: Limits) -> Grown:
        tree = self._stored(rule, 0, self._fine, limits, shared=False)
        tree = without_twins(tree, self.columns, self.good, self.weights, limits.rows)
        kept = kept_by_rule(rule, self._fine, list(self._studied.columns), self._trends)
        return Grown(tree, kept | dict(self.declared))

    def _stored(
        self,
        nodes: FlatTree,
        teacher_rows: int,
        sample: BinnedSample,
        limits: Limits,
        *,
        shared: bool,
    ) -> Node:
        columns = {name: self.columns[name] for name in self._studied.columns}
        builder = QuestionBuilder(columns, self.weights, shared=shared)
        return _on_real_rows(
            nodes, teacher_rows, sample, builder, self.good, self.weights, limits.rows
        )

    def _scaled(self, limits: Limits, size: int = MOST_ROWS) -> Limits:
        """The limits for a sample, with a margin so that the whole table will meet them."""
        if len(self.good) <= size:
            return limits
        rows = limits.rows * (size / len(self.good))
        return limits._replace(rows=max(ceil(rows + 3 * sqrt(rows)), min(limits.rows, FEW_ROWS)))

    def _announce(self, step: str) -> None:
        if len(self.good) >= LONG_JOB:
            self.progress(step)

    @cached_property
    def _greedy(self) -> Node:
        return self.cart(GREEDY, Shortcut())

    @cached_property
    def _studied(self) -> _Studied:
        studied = _Studied(*sampled(self.columns, self.good, self.keys, self.weights))
        if len(self.columns) <= MOST_COLUMNS:
            return studied
        self._announce(f"Choosing among {len(self.columns):,} columns.")
        names = _shortlist(list(self.columns), self._finely_binned(studied), self._greedy)
        return studied._replace(columns={name: studied.columns[name] for name in names})

    @cached_property
    def _fine(self) -> BinnedSample:
        return self._finely_binned(self._studied)

    def _finely_binned(self, studied: _Studied) -> BinnedSample:
        columns, good, weights = studied
        return bin_sample(columns, good, fine_edges(columns, self._greedy), self.declared, weights)

    @cached_property
    def _trends(self) -> dict[str, int]:
        columns, good, weights = self._studied
        return {
            name: trend_of(column.numbers, good, weights)
            for name, column in columns.items()
            if column.numbers is not None and name not in self.declared
        }

    @cached_property
    def _coarse(self) -> _Coarse:
        (columns, good, weights), trends = self._studied, self._trends
        directions = {**self.reconcile(trends), **self.declared}
        unasked = [name for name, one in trends.items() if not one or one != directions.get(name)]
        sharp = boundaries(self._greedy, self.columns, self.good, self.weights)
        edges = {
            name: round_cuts(column, good, sharp[name], trends.get(name, 0), weights)
            for name, column in columns.items()
            if column.numbers is not None and name not in unasked
        }
        favored = directions.keys() & self.favored
        stronger = {name: OVER_LEVELS * directions[name] for name in favored}
        sample = bin_sample(columns, good, edges, directions | stronger, weights)
        return _Coarse(sample, directions, tuple(unasked))

    @cached_property
    def _boosted(self) -> Boosted:
        self._announce("Fitting the teacher.")
        return boost(self._coarse.sample)

    @cached_property
    def _teacher(self) -> TeacherScores:
        return fit_teacher(self._coarse.sample, self._boosted)


def _shortlist(names: list[str], sample: BinnedSample, greedy: Node) -> list[str]:
    """The columns that a teacher gains most from, and those that the greedy tree asks about."""
    gains = boost(sample).gains
    best = set(np.argsort(-gains, kind="stable")[:SHORTLIST].tolist())
    asked = {question.feature for question in greedy.questions()}
    return [name for at, name in enumerate(names) if at in best or name in asked]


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
