"""A model's tree as an outline."""

import math
import re
from collections.abc import Container, Iterator, Mapping
from textwrap import wrap
from typing import NamedTuple

from loantree.model import Model
from loantree.outline.lines import AFRESH, ASIDE, LINE_END, NOTE, Outline, is_footer, parted, quoted
from loantree.outline.origin import origin_line
from loantree.outline.reach import (
    Reach,
    Region,
    everyone,
    sides_of,
    spared_levels,
    without_idle_questions,
)
from loantree.tree.nodes import Node, Question
from loantree.values.column import Level
from loantree.values.inputs import Feature, plain

INDENT = "    "
COMMENTS_AT = 64
LONGEST_COMMENT = 1000

TO_GROW = Node(0, 0, 0.0)
"""Stands in a tree for a leaf that asks to be grown."""

_FIRST = "A decision tree. Edit it, then run: loantree"
_GUIDE = """\
Lines with the same indentation are the branches of one question; the last may be `otherwise`.
    income < 3000        600 <= score < 700        purpose in {car, home}
A branch leads to a question indented under it, or ends in one of these:
    -> cutoff      the cutoff decides, from the rows that end here
    -> approved    -> declined    -> referred      whatever the rows say
    -> grow        grow more questions here from the rows
Rules and tiers are in the policy. Begin a comment of your own with a plain number sign."""
_FOOTNOTES = {
    ASIDE: "a fifth of the file did not guide the edits, and gives the held-out figures",
    AFRESH: "on the whole file, every leaf and the cutoff are counted again",
}
_LAST = "Leave the next line as it is. It lets training tell what you changed."


def to_outline(model: Model, *, afresh: bool = False) -> str:
    """The text that `train(..., tree=text)` reads.

    `afresh` is for a model that was grown without the rows that are kept aside.
    """
    rows = _Printer(model.features, model).rows(model.tree)
    return _text(rows, Outline([], model, afresh, afresh))


def edited_outline(tree: Node, features: Mapping[str, Feature], like: Outline) -> str:
    """Of a tree that has yet to be counted, with the last lines of another outline."""
    return _text(_Printer(features).rows(tree), like)


def _text(rows: list[tuple[str, str]], like: Outline) -> str:
    origin = like.origin
    with_data = origin and origin.has_data
    command = "train FILE" if with_data else "build --policy POLICY --out MODEL"
    guide = [f"{_FIRST} {command} --tree THIS-FILE", "", *_GUIDE.splitlines()]
    guide += _notes(origin) if origin else ()
    width = min(max(len(text) for text, _ in rows), COMMENTS_AT)
    tree = (
        f"{text:{width}}  {_note(_plain(note)[:LONGEST_COMMENT])}" if note else text
        for text, note in rows
    )
    return "\n".join([*map(_note, guide), "", *tree, "", *footer(like)])


def footer(outline: Outline) -> list[str]:
    """The lines that follow its tree."""
    stated = [ASIDE] * outline.aside + [AFRESH] * outline.afresh
    last = [_note(_LAST), origin_line(outline.origin)] if outline.origin else []
    return [*(f"{one}  {_note(_FOOTNOTES[one])}" for one in stated), *last]


def without_footer(text: str) -> str:
    """What a person edits in a form: it also lacks the line that says which command to run."""
    kept = (
        line
        for line in LINE_END.split(text)
        if not (
            is_footer(parted(line)[0].strip()) or line.startswith((_note(_LAST), _note(_FIRST)))
        )
    )
    return "\n".join(kept).removeprefix(f"{NOTE}\n").rstrip() + "\n"


def _note(text: str) -> str:
    return f"{NOTE} {re.sub('(?<= )#|^#', '№', text)}".rstrip()


def _plain(comment: str) -> str:
    return " ".join(comment.split())


def _notes(model: Model) -> Iterator[str]:
    training, notes = model.training, []
    for sign, way in ((1, "Higher"), (-1, "Lower")):
        if names := [name for name, one in training.directions.items() if one == sign]:
            notes.append(f"{way} never hurts: {', '.join(names)}.")
    notes += [f"From worst to best, {n} runs: {', '.join(o)}." for n, o in training.orders.items()]
    for name in sorted(model.asked):
        if spared := sorted(spared_levels(model.features[name])):
            notes.append(f"These go wherever the best value of {name} does: {', '.join(spared)}.")
    yield from [""] * bool(notes)
    yield from (line for note in notes for line in wrap(_plain(note), 98))


class _Printer(NamedTuple):
    """It gives each line with its note. Only a `model`'s own tree has counts to note."""

    features: Mapping[str, Feature]
    model: Model | None = None

    def rows(self, tree: Node) -> list[tuple[str, str]]:
        region = everyone(self.features)
        root = without_idle_questions(tree, region)
        if root.split:
            return list(self._question(root, region))
        return list(self._branch("everyone", root, region))

    def _question(self, node: Node, region: Region) -> Iterator[tuple[str, str]]:
        """A cut is written once, so that it is moved in one place."""
        assert node.split
        question, sides = node.split.question, sides_of(region, node.split.question)
        feature = self.features[question.feature]
        left, right = (_side_text(feature, question, side[feature.name]) for side in sides)
        note = "question set by hand" if node.by_hand and self.model else ""
        yield from self._branch(left, node.split.left, sides[0], note)
        yield from self._branch("otherwise", node.split.right, sides[1], right)

    def _branch(
        self, text: str, node: Node, region: Region, note: str = ""
    ) -> Iterator[tuple[str, str]]:
        node, facts = without_idle_questions(node, region), list[str]()
        if node.split:
            yield text, note
            yield from ((INDENT + line, note) for line, note in self._question(node, region))
            return
        if self.model:
            facts += [] if node.decision else [self.model.verdict_of(node.probability)]
            counts = f"{node.good:,} of {node.rows:,} good, probability {node.probability:.3f}"
            facts += [counts] * bool(node.rows) + ["leaf set by hand"] * node.by_hand
        ending = "grow" if node is TO_GROW else node.decision or "cutoff"
        yield f"{text} → {ending}", "; ".join(filter(None, [note, ", ".join(facts)]))


def _side_text(feature: Feature, question: Question, reach: Reach) -> str:
    """Only this question's own cut is stated. A protected value is named only if it is alone."""
    reach, cut = reach.without(spared_levels(feature)) or reach, question.threshold
    if reach.has_numbers:
        low, high = (-math.inf, cut) if cut is not None and reach.low < cut else (cut, math.inf)
        reach = reach._replace(low=-math.inf if low is None else low, high=high)
    return reach_text(feature, reach, [cut] if question.inclusive and cut is not None else ())


def reach_text(feature: Feature, reach: Reach, inclusive: Container[float] = ()) -> str:
    """In the notation of `explanation`. The `inclusive` cuts lie just above a written limit."""
    name, levels = quoted(feature.name), sorted(filter(None, reach.levels))
    blank: list[Level] = [None] if None in reach.levels else []
    if feature.input.kind == "category" and levels:
        first, others = f"{name} in {{{', '.join(map(quoted, levels))}}}", blank
    elif reach.has_numbers:
        first, others = _numbers(feature, reach, inclusive), [*levels, *blank]
    else:
        others = [*levels, *blank]
        first = f"{name} is {_level(feature, others.pop(0))}"
    return " or is ".join([first, *(_level(feature, level) for level in others)])


def _level(feature: Feature, level: Level) -> str:
    if level is None:
        return "blank" if feature.spec.blank else "not provided"
    return quoted(level)


def _numbers(feature: Feature, reach: Reach, inclusive: Container[float]) -> str:
    def written(cut: float) -> tuple[str, bool]:
        limit = math.nextafter(cut, -math.inf) if cut in inclusive else feature.written_limit(cut)
        return plain(limit), limit != cut

    text = quoted(feature.name)
    if reach.high < math.inf:
        limit, above = written(reach.high)
        text = f"{text} {'≤' if above else '<'} {limit}"
    if reach.low > -math.inf:
        limit, above = written(reach.low)
        if reach.high < math.inf:
            return f"{limit} {'<' if above else '≤'} {text}"
        return f"{text} {'>' if above else '≥'} {limit}"
    return text if reach.high < math.inf else f"{text} is a number"
