"""Every rule of a model, for reading."""

from collections.abc import Iterator

from msgspec import Struct

from loantree.deciding.regions import Box, Fork, Regions
from loantree.deciding.steps import explanation, fork_side, gate_side
from loantree.decision import Verdict


class Rule(Struct, frozen=True, omit_defaults=True):
    """A knock-out, or a leaf with the real training rows that reached it."""

    text: str
    conditions: list[str]
    decision: Verdict
    knockout: str | None = None
    leaf: int | None = None
    probability: float | None = None
    rows: int | None = None
    good: int | None = None


def list_rules(regions: Regions) -> list[Rule]:
    """Knock-outs in the policy's order, then leaves from left to right."""
    rules = [
        Rule(explanation([side], "declined"), [side], "declined", knockout=gate.rule.name)
        for gate in regions.gates
        for side in [gate_side(gate)]
    ]
    return [*rules, *_leaf_rules(regions.root, [])]


def rules_text(rules: list[Rule]) -> str:
    return "\n".join(f"{rule.text}  [{_ground(rule)}]" for rule in rules)


def _ground(rule: Rule) -> str:
    if rule.knockout:
        return f"knock-out: {rule.knockout}"
    return f"{rule.good:,} of {rule.rows:,} good, probability {rule.probability:.3f}"


def _leaf_rules(at: Fork | Box, conditions: list[str]) -> Iterator[Rule]:
    if isinstance(at, Box):
        yield Rule(
            explanation(conditions, at.verdict),
            conditions,
            at.verdict,
            leaf=at.leaf.number,
            probability=at.node.probability,
            rows=at.node.rows,
            good=at.node.good,
        )
    else:
        yield from _leaf_rules(at.left, [*conditions, fork_side(at, left=True)])
        yield from _leaf_rules(at.right, [*conditions, fork_side(at, left=False)])
