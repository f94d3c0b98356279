"""What the rows say at one node of a tree: the best question about each input, and its gain."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from loantree.dataset.reading import Dataset
from loantree.dataset.trends import trend_of
from loantree.model import Model
from loantree.outline.shaping import asking, leaf, path_to, turns_to
from loantree.policy.directions import declared_directions, reconciled
from loantree.training.bands import BandEncoding
from loantree.training.categories import CategoryEncoding, inferred_orders, stated_orders
from loantree.training.fitting import quiet
from loantree.training.growers.cart import grow_cart
from loantree.training.growers.cuts import roundest_cut
from loantree.training.growers.splitting import Limits
from loantree.training.never_against import AsBestValue
from loantree.training.starting.baseline import rows_past
from loantree.training.starting.draft import Book
from loantree.tree.nodes import Node, Question
from loantree.values.column import Integers, Level
from loantree.values.weights import taken

ROUNDING = 0.9
"""The share of a cut's gain that a rounder one must keep."""
BY_CHANCE = 10
"""About one input in twenty that tells nothing has some cut whose chi-square reaches this."""


class Group(NamedTuple):
    """Some rows. `bad_rate` is weighted, and None if there are none."""

    rows: int
    bad_rate: float | None


class Candidate(NamedTuple):
    """`gain` is the share of the node's Gini impurity that the question removes."""

    question: Question
    sides: tuple[Group, Group]
    gain: float

    @property
    def rises(self) -> bool:
        """Whether its second side is the worse."""
        return (self.sides[0].bad_rate or 0) < (self.sides[1].bad_rate or 0)

    @property
    def may_be_chance(self) -> bool:
        return self.gain * sum(side.rows for side in self.sides) < BY_CHANCE


class Surveyor:
    """It sees the columns as a grower does, under the directions and orders that `model` keeps.

    Any other input keeps its trend in all the rows, so chance in a small node does not turn it.
    """

    def __init__(self, dataset: Dataset, model: Model) -> None:
        self._dataset, self._model, self._book = dataset, model, Book.of(dataset)
        self._rows = rows_past(dataset, dataset.policy)
        self._limits = Limits.of(dataset.policy.tree, len(self._rows))._replace(leaves=2, depth=1)
        self._bands = BandEncoding(dataset.askable, dataset.policy)
        self._spared = AsBestValue(self._bands.columns, dataset.good, dataset, dataset.weights)
        self._found: dict[tuple[object, ...], list[Candidate]] = {}

    def rows_at(self, tree: Node, place: str) -> Integers:
        rows = self._rows
        for question, turn in turns_to(tree, place):
            rows = self._book.divide(question, rows)[turn != "L"]
        return rows

    def group(self, rows: Integers) -> Group:
        return Group(len(rows), 1 - self._book.rate(rows) if len(rows) else None)

    def by_level(self, name: str, levels: Sequence[Level], rows: Integers) -> list[Group]:
        column = self._book.columns[name].take(rows)
        return [self.group(rows[column.holds([level])]) for level in levels]

    def measured(self, question: Question, rows: Integers) -> Candidate:
        left, right = self._book.divide(question, rows)
        whole = self._impurity(rows)
        gain = 1 - (self._impurity(left) + self._impurity(right)) / whole if whole else 0.0
        return Candidate(question, (self.group(left), self.group(right)), max(gain, 0.0))

    def best(self, tree: Node, place: str, names: Collection[str]) -> list[Candidate]:
        """One for each of those inputs that has a question which gains anything, best first."""
        rows = self.rows_at(tree, place)
        if (key := (*turns_to(tree, place), *names)) not in self._found:
            asked = filter(None, (self._best_about(name, rows) for name in sorted(names)))
            found = (self.measured(question, rows) for question in asked)
            self._found[key] = sorted((one for one in found if one.gain), key=lambda one: -one.gain)
        if not (split := path_to(tree, place)[-1].split):
            return self._found[key]
        return [self._in_place_of(split.question, one, rows) for one in self._found[key]]

    def _in_place_of(self, asked: Question, new: Candidate, rows: Integers) -> Candidate:
        """On the same input, the better branch stays the better, and an idle blank stays put."""
        if (name := new.question.feature) != asked.feature:
            return new
        column, left = self._book.columns[name], set(new.question.left)
        if column.numbers is None and new.rises != self.measured(asked, rows).rises:
            left = set(column.levels) - left
        if not self._dataset.policy.spec(name).blank:
            left = left - {None} | {None}.intersection(asked.left)
        listed = tuple(level for level in column.levels if level in left)
        return self.measured(replace(new.question, left=listed), rows)

    def moved_under(self, question: Question, node: Node, rows: Integers) -> Node:
        """A new question over the branches of `node`, the better of them on its better side.

        A question below that no longer parts its rows is left out.
        """
        assert node.split
        before = self._book.divide(node.split.question, rows)
        after = self._book.divide(question, rows)
        branches = list(zip((node.split.left, node.split.right), before, strict=True))
        if all(map(len, (*before, *after))):
            rises = [self._book.rate(one) < self._book.rate(two) for one, two in (before, after)]
            branches = branches if rises[0] == rises[1] else branches[::-1]
        sides = (self._still_used(*one, now) for one, now in zip(branches, after, strict=True))
        return asking(question, *sides)

    def _still_used(self, node: Node, before: Integers, now: Integers) -> Node:
        """A branch that never had rows stays: it may decline those whom the file lacks."""
        if not (split := node.split):
            return node
        were, are = (self._book.divide(split.question, rows) for rows in (before, now))
        sides = [
            self._still_used(*one) for one in zip((split.left, split.right), were, are, strict=True)
        ]
        used = [
            side
            for side, old, new in zip(sides, were, are, strict=True)
            if len(new) or not len(old)
        ]
        return asking(split.question, *used) if len(used) == 2 else (used or sides)[0]

    def _impurity(self, rows: Integers) -> float:
        rate = self._book.rate(rows) if len(rows) else 0
        return self._book.weight(rows) * rate * (1 - rate)

    @cached_property
    def _encoding(self) -> CategoryEncoding:
        dataset, policy, columns = self._dataset, self._dataset.policy, self._spared.columns
        orders = stated_orders(columns, policy)
        if policy.tree.method == "search":
            inferred = inferred_orders(columns, dataset.good, policy, dataset.weights)
            orders |= self._spared.with_best_last(inferred)
        for name in self._model.training.orders.keys() & columns.keys():
            kept = self._model.training.orders[name]
            orders[name] = tuple(one for one in kept if one in columns[name].levels)
        return CategoryEncoding(columns, orders)

    @cached_property
    def _directions(self) -> dict[str, int | None]:
        """None for a number that `search` would not cut, for want of a clear direction."""
        dataset, policy, training = self._dataset, self._dataset.policy, self._model.training
        known: dict[str, int] = {name: one.direction for name, one in training.extremes.items()}
        known |= training.directions | self._spared.directions | declared_directions(policy)
        if policy.tree.method != "search":
            return {**known, **self._encoding.directions}
        trends = {
            name: trend_of(column.numbers, dataset.good, dataset.weights)
            for name, column in self._spared.columns.items()
            if column.numbers is not None and name not in {*known, *training.unasked}
        }
        unclear = dict.fromkeys({*trends, *training.unasked} - self._model.asked)
        return {
            **unclear,
            **reconciled(policy, {}, trends | known),
            **known,
            **self._encoding.directions,
        }

    def _best_about(self, name: str, rows: Integers) -> Question | None:
        dataset, column = self._dataset, self._encoding.columns[name]
        if None in column.levels and not dataset.policy.spec(name).blank:  # it never decides
            rows = rows[~column.take(rows).holds([None])]
        direction = self._directions.get(name, 0)
        if direction is None or len(rows) < 2 * self._limits.rows:
            return None
        column, good, weights = column.take(rows), dataset.good[rows], taken(dataset.weights, rows)
        tree = grow_cart({name: column}, good, {name: direction}, self._limits, quiet, weights)
        if not tree.split:
            return None
        question = tree.split.question
        exact = self._decoded(question)
        if question.threshold is None or name in self._encoding.directions:
            return exact
        cut = roundest_cut(question, column, good, weights)
        rounder = self.measured(self._decoded(replace(question, threshold=cut)), rows)
        large = min(side.rows for side in rounder.sides) >= self._limits.rows
        near = rounder.gain >= ROUNDING * self.measured(exact, rows).gain
        return rounder.question if large and near else exact

    def _decoded(self, question: Question) -> Question:
        tree = asking(question, leaf(None), leaf(None))
        return self._bands.decode(self._spared.decode(self._encoding.decode(tree))).questions()[0]
