"""Holding a written tree to the directions and orders, and to what may not count against anyone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from loantree.decision import Verdict
from loantree.errors import OutlineError
from loantree.outline.reach import spared_levels
from loantree.outline.written import Written
from loantree.policy.section import toml_key
from loantree.tree.monotone import Favored, contrary_decisions, ordered_pairs
from loantree.tree.nodes import Question
from loantree.values.column import Column
from loantree.values.inputs import Feature


def with_spared_placed(
    written: Written,
    features: Mapping[str, Feature],
    directions: Mapping[str, int],
    orders: Mapping[str, Sequence[str]],
    best: Mapping[str, float | str] | None = None,
) -> Written:
    """At each edited question, a protected category or code goes where the best value does.

    For an input with no direction or order, that is a value that no fixed decision puts below
    another; `best` is tried first.
    """
    for name in sorted({n.question.feature for n in written.nodes() if n.question and n.edited}):
        if not (spared := spared_levels(features[name])):
            continue
        leaders: list[float | str] = [best[name]] if best and name in best else []
        if directions.get(name) or orders.get(name):
            leaders = [orders[name][-1] if orders.get(name) else directions[name] * math.inf]
        else:
            leaders += _values(written, features[name], spared)
            leaders.sort(key=lambda one: _strays(written, name, spared, one))
        tried = [_following(written, name, spared, leader) for leader in leaders] or [written]
        sound = (
            one for one in tried if not _breaches(one, _decisions(one), features, name, {}, {})
        )
        written = next(sound, tried[0])
    return written


def _values(written: Written, feature: Feature, spared: frozenset[str]) -> list[float | str]:
    """One for each way through the questions about an input."""
    if feature.input.kind == "category":
        return [level for level in feature.input.levels if level and level not in spared]
    asked = (one for one in written.tree().questions() if one.feature == feature.name)
    return [-math.inf, *sorted({one.threshold for one in asked if one.threshold is not None})]


def _goes_left(value: float | str, question: Question) -> bool:
    if isinstance(value, str):
        return value in question.left
    return question.threshold is not None and value < question.threshold


def _strays(written: Written, name: str, spared: frozenset[str], leader: float | str) -> int:
    """How often the questions that were left as exported part the two."""
    kept = (node.question for node in written.nodes() if node.question and not node.edited)
    return sum(
        _goes_left(leader, one) != _goes_left(min(spared), one)
        for one in kept
        if one.feature == name
    )


def _following(node: Written, name: str, spared: frozenset[str], leader: float | str) -> Written:
    if (question := node.question) and question.feature == name and node.edited:
        left = [level for level in question.left if level not in spared]
        left += sorted(spared) * _goes_left(leader, question)
        node = replace(node, question=structs.replace(question, left=tuple(left)))
    return node.with_sides(_following(side, name, spared, leader) for side in node.sides)


def _decisions(written: Written) -> list[Verdict | None]:
    return [leaf.decision for leaf in written.leaves()]


def check_directions(
    written: Written,
    features: Mapping[str, Feature],
    directions: Mapping[str, int],
    orders: Mapping[str, Sequence[str]],
    verdicts: Sequence[Verdict | None] | None = None,
) -> None:
    """Raises OutlineError where improving one input would worsen the decision.

    `verdicts` are of the leaves, from left to right. Without them, only fixed decisions count.
    """
    leaves, verdicts = written.leaves(), verdicts or _decisions(written)
    for name in sorted({question.feature for question in written.tree().questions()}):
        for pair in _breaches(written, verdicts, features, name, directions, orders):
            worse, better = (f"{verdicts[at]} at line {leaves[at].line}" for at in pair)
            culprit = max(
                (leaves[at] for at in pair), key=lambda one: (one.edited, bool(one.decision))
            )
            remedy = _remedy(features[name], directions, orders)
            if leaves[pair[0]].decision == "referred":
                remedy += ". To refer only approvals, use a rule under [[referrals]]"
            raise OutlineError.at(
                culprit.line,
                f"an applicant who is {worse} would be {better} with a better {name}, and nothing "
                f"else changed. {remedy}",
                kind="direction",
                input=name,
                worse=(verdicts[pair[0]], leaves[pair[0]].line),
                better=(verdicts[pair[1]], leaves[pair[1]].line),
            )


def written_directions(written: Written, features: Mapping[str, Feature]) -> dict[str, int]:
    """For each number whose fixed decisions improve one way, and never the other."""
    found = {}
    for name in {one.feature for one in written.tree().questions() if one.threshold is not None}:
        signs = [
            sign
            for sign in (1, -1)
            if not _breaches(written, _decisions(written), features, name, {name: sign}, {})
        ]
        if len(signs) == 1:
            found[name] = signs[0]
    return found


def _breaches(
    written: Written,
    verdicts: Sequence[Verdict | None],
    features: Mapping[str, Feature],
    name: str,
    directions: Mapping[str, int],
    orders: Mapping[str, Sequence[str]],
) -> list[tuple[int, int]]:
    tree, spared = written.tree(), tuple(spared_levels(features[name]))
    pairs = ordered_pairs(
        tree,
        dict(_empty_columns(features, {one.feature for one in tree.questions()})),
        {name: directions.get(name, 0)},
        {name: orders.get(name, ())},
        {name: Favored(spared, bool(features[name].spec.blank))} if spared else {},
    )
    return contrary_decisions(pairs, _decisions(written), verdicts)


def _empty_columns(
    features: Mapping[str, Feature], names: set[str]
) -> Iterator[tuple[str, Column]]:
    for name in names:
        input = features[name].input
        numbers = np.zeros(0) if input.kind == "number" else None
        yield name, Column(numbers, np.zeros(0, np.int16), input.levels)


def _remedy(
    feature: Feature, directions: Mapping[str, int], orders: Mapping[str, Sequence[str]]
) -> str:
    name = feature.name
    if sign := directions.get(name):
        kept = f"Its direction is that {'higher' if sign > 0 else 'lower'} never hurts"
    elif order := orders.get(name):
        kept = f"Its order, from worst to best, is {', '.join(order)}"
    else:
        return f"No value may do better than {' or '.join(sorted(spared_levels(feature)))}"
    table = f"[{feature.derived.kind if feature.derived else 'input'}s.{toml_key(name)}]"
    return f"{kept}: change one of the two lines, or set that under {table}"
