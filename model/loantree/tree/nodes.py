"""The tree as it is stored."""

import math
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from loantree.decision import Verdict
from loantree.values.column import Flags, Level
from loantree.values.weights import Weights, total


class Question(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A number goes left when `value < threshold`; with no threshold, every number goes right.

    The levels in `left` go left, and every other level seen in training goes right. An `inclusive`
    threshold is the next float above the limit that a person wrote, as in `value ≤ 40`.
    """

    feature: str
    threshold: float | None = None
    left: tuple[Level, ...] = ()
    inclusive: bool = False

    @property
    def limit(self) -> float | None:
        """The threshold as it was written."""
        cut = self.threshold
        return math.nextafter(cut, -math.inf) if cut is not None and self.inclusive else cut


class Weighted(Struct, frozen=True, forbid_unknown_fields=True):
    """The sampling weight of some rows, and of the good ones. Its unit is the same all through."""

    total: int
    good: int

    @classmethod
    def of(cls, good: Flags, weights: Weights) -> "Weighted | None":
        return None if weights is None else cls(int(weights.sum()), total(good, weights))


class Node(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`rows` and `good` count real training rows. `probability` is of the good outcome.

    Rates go by `weighted` where the rows had weights.
    """

    rows: int
    good: int
    probability: float
    split: "Split | None" = None
    weighted: Weighted | None = None
    inherited: int = 0
    """The further `weight` that a starting model expected here: applicants whom the file lacks."""
    decision: Verdict | None = None
    """What a leaf decides whatever its probability. With none, the cutoff decides."""
    by_hand: bool = False
    """Whether a person set this question or leaf. Retraining keeps only what is so marked."""

    @classmethod
    def of(cls, good: Flags, weights: Weights) -> "Node":
        """A leaf of these rows, at their own good rate."""
        leaf = cls(len(good), total(good, None), 0.0, None, Weighted.of(good, weights))
        return replace(leaf, probability=leaf.good_rate)

    @property
    def weight(self) -> int:
        return self.weighted.total if self.weighted else self.rows

    @property
    def good_rate(self) -> float:
        return (self.weighted or self).good / max(self.weight, 1)

    @property
    def applicants(self) -> int:
        return self.weight + self.inherited

    @property
    def untested(self) -> bool:
        """Whether it was kept from a starting model, and no training row reached it."""
        return bool(self.inherited and not self.rows)

    @property
    def pinned(self) -> bool:
        """Whether a person set this node, or any below it."""
        return any(node.by_hand for node in self.nodes())

    def nodes(self) -> Iterator["Node"]:
        """This node and all below it: a parent first, then its left side, then its right."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            if node.split:
                waiting += node.split.right, node.split.left

    def leaves(self) -> list["Node"]:
        """From left to right. A leaf's position here is its number everywhere."""
        return [node for node in self.nodes() if not node.split]

    def depth(self) -> int:
        """The most questions on the way to a leaf."""
        return 1 + max(self.split.left.depth(), self.split.right.depth()) if self.split else 0

    def questions(self) -> list[Question]:
        return [node.split.question for node in self.nodes() if node.split]


class Split(Struct, frozen=True, forbid_unknown_fields=True):
    question: Question
    left: Node
    right: Node


def with_questions(node: Node, rewrite: Callable[[Question], Question]) -> Node:
    if not (split := node.split):
        return node
    sides = with_questions(split.left, rewrite), with_questions(split.right, rewrite)
    return replace(node, split=Split(rewrite(split.question), *sides))
