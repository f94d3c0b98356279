"""Changing an outline one node at a time. A node's place is the turns, L or R, that lead to it."""

import math
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from loantree.decision import Verdict
from loantree.errors import FieldsError, OutlineError
from loantree.explaining.paths import MOST_LISTED, limit_words
from loantree.outline.comments import with_comments_of
from loantree.outline.conditions import ConditionReader
from loantree.outline.edits import not_by_hand
from loantree.outline.lines import Line, read_outline
from loantree.outline.parsing import parse_tree
from loantree.outline.printing import TO_GROW, edited_outline
from loantree.outline.reach import Reach, Region, everyone, sides_of, spared_levels
from loantree.outline.written import Written
from loantree.tree.nodes import Node, Question, Split
from loantree.values.column import Level
from loantree.values.inputs import Feature, plain


def path_to(tree: Node, place: str) -> list[Node]:
    """From the root. It stops short at a leaf."""
    path = [tree]
    for turn in place:
        if split := path[-1].split:
            path.append(split.left if turn == "L" else split.right)
    return path


def turns_to(tree: Node, place: str) -> list[tuple[Question, str]]:
    steps = zip(path_to(tree, place), place, strict=False)
    return [(node.split.question, turn) for node, turn in steps if node.split]


def level_words(feature: Feature, level: Level) -> str:
    is_bare_code = level and feature.input.kind == "number" and not feature.meaning(level)
    return f"code {level}" if is_bare_code else feature.show(level)


def leaf(decision: Verdict | None) -> Node:
    return Node(0, 0, 0.0, decision=decision)


def asking(question: Question, left: Node, right: Node) -> Node:
    return Node(0, 0, 0.0, Split(question, left, right))


class Shaping:
    """An outline's `tree`, with no counts. Each change gives the text of the next outline.

    `features` are all that the tree may ask about, and a person may ask about the `inputs`.
    `aside` is as in an `Outline`.
    """

    def __init__(
        self,
        text: str,
        features: Mapping[str, Feature],
        barred: Mapping[str, str],
        *,
        aside: bool = False,
    ) -> None:
        self._text, self._outline, self.features = (
            text,
            read_outline(text)._replace(aside=aside),
            features,
        )
        self._written = parse_tree(self._outline, features, barred)
        self.tree = self._written.tree()
        self.inputs = {name: one for name, one in features.items() if not not_by_hand(name)}

    def at(self, place: str) -> Node:
        return path_to(self.tree, place)[-1]

    def with_node(self, place: str, node: Node) -> str:
        new = edited_outline(_with_node(self.tree, place, node), self.features, self._outline)
        return with_comments_of(self._text, new)

    def to_grow(self, place: str) -> Node:
        """A question stays, and both its branches are grown again."""
        split = self.at(place).split
        return asking(split.question, TO_GROW, TO_GROW) if split else TO_GROW

    def choices(self, place: str, name: str) -> list[Level]:
        """The categories or codes that get here, and that a person may send either way."""
        feature, reach = self.features[name], self._free(self._region(place), name)
        return [level for level in feature.input.levels if level in reach.levels]

    def question(
        self, place: str, name: str, limit: str, inclusive: bool, first: Collection[Level]
    ) -> Question:
        """The numbers under `limit`, as it was typed, and the `first` levels go left.

        Raises FieldsError for `limit` or `first`.
        """
        feature, split = self.inputs[name], self.at(place).split
        choices = self.choices(place, name)
        stays = split.question.left if split and split.question.feature == name else ()
        left = (one for one in feature.input.levels if one in (first if one in choices else stays))
        cut = self._cut(name, limit, inclusive) if limit.strip() else None
        question = Question(name, cut, tuple(left), inclusive and cut is not None)
        reach = self._free(self._region(place), name)
        if all(reach.divided(question)):
            return question
        if feature.input.kind == "category":
            raise FieldsError({"first": "tick at least one, and leave at least one without a tick"})
        if cut is None:
            raise FieldsError({"limit": "give the number at which the two branches part"})
        here = self._words(name, reach._replace(levels=frozenset()), self._inclusive(place))
        raise FieldsError({"limit": f"one branch would be empty, since everybody here is {here}"})

    def _cut(self, name: str, limit: str, inclusive: bool) -> float:
        line = Line(0, f"\x000\0 {'<=' if inclusive else '<'} \x001\0", [name, limit.strip()], None)
        try:
            return ConditionReader(self.features, {}).read(line).high
        except OutlineError as error:
            raise FieldsError({"limit": error.findings[0].fields["why"]}) from None

    def limit_of(self, question: Question) -> tuple[str, bool]:
        """Its cut as a person would type it, and whether that number itself goes left."""
        if (cut := question.threshold) is None or question.limit is None:
            return "", False
        written = self.features[question.feature].written_limit(cut)
        limit = question.limit if question.inclusive else written
        return plain(limit), limit != cut

    def answers(self, place: str, question: Question) -> list[str]:
        """Who would take each branch of a question here, in words."""
        name, inclusive = question.feature, self._inclusive(place, question)
        reach = self._free(self._region(place), name)
        if reach.has_numbers:  # only the question's own cut is stated
            reach = reach._replace(low=-math.inf, high=math.inf)
        left, right = reach.divided(question)
        is_long = not reach.has_numbers and len(right.levels) > MOST_LISTED
        return [
            self._words(name, side, inclusive) for side in (left, Reach() if is_long else right)
        ]

    def conditions(self, place: str) -> list[str]:
        """Who gets here, in words: one for each input that was asked about on the way."""
        region, inclusive = self._region(place), self._inclusive(place)
        names = dict.fromkeys(question.feature for question, _ in turns_to(self.tree, place))
        return [
            f"{self.features[name].label}: {self._words(name, self._free(region, name), inclusive)}"
            for name in names
        ]

    def leaves_by_line(self) -> dict[int, str]:
        return dict(_places(self._written, ""))

    def _region(self, place: str) -> Region:
        region = everyone(self.features)
        for question, turn in turns_to(self.tree, place):
            region = sides_of(region, question)[turn != "L"]
        return region

    def _free(self, region: Region, name: str) -> Reach:
        """Less what goes with the best value, and a blank that has no meaning and never decides."""
        feature = self.features[name]
        return region[name].without([*spared_levels(feature), *[None] * (not feature.spec.blank)])

    def _inclusive(self, place: str, *more: Question) -> set[tuple[str, float | None]]:
        asked = [*(question for question, _ in turns_to(self.tree, place)), *more]
        return {(one.feature, one.threshold) for one in asked if one.inclusive}

    def _words(self, name: str, reach: Reach, inclusive: set[tuple[str, float | None]]) -> str:
        feature, limits = self.features[name], []
        for cut, signs in ((reach.low, (">=", ">")), (reach.high, ("<", "<="))):
            if reach.has_numbers and math.isfinite(cut):
                limit = feature.written_limit(cut)
                limit = math.nextafter(cut, -math.inf) if (name, cut) in inclusive else limit
                limits.append(limit_words(feature, signs[limit != cut], limit))
        numbers = [" and ".join(limits) or "any number"] * reach.has_numbers
        levels = [level_words(feature, one) for one in feature.input.levels if one in reach.levels]
        listed = " or ".join(filter(None, [", ".join(levels[:-1]), *levels[-1:]]))
        return ", or ".join(filter(None, [*numbers, listed])) or "any other value"


def _with_node(tree: Node, place: str, node: Node) -> Node:
    if not (place and (split := tree.split)):
        return node
    side = "left" if place[0] == "L" else "right"
    below = _with_node(getattr(split, side), place[1:], node)
    return replace(tree, split=replace(split, **{side: below}))


def _places(node: Written, place: str) -> Iterator[tuple[int, str]]:
    if not node.sides:
        yield node.line, place
    for side, turn in zip(node.sides, "LR", strict=False):
        yield from _places(side, place + turn)
