"""A model as the rows of an outline, with the ones that a decision passed through marked."""

from collections.abc import Iterator
from dataclasses import dataclass

from loantree.deciding.regions import Box, Fork
from loantree.decision import Decision, Step, Verdict
from loantree.drawing.words import gate_words, side_words
from loantree.model import Model
from loantree.tree import Node


@dataclass(frozen=True)
class Row:
    """A heading, a knock-out, or one answer to a question. `lit` rows are on the decision's path.

    `end` says how the decision came out, on the row where it stopped.
    """

    depth: int
    label: str
    answer: str = ""
    node: Node | None = None
    verdict: Verdict | None = None
    leaf: int | None = None
    lit: bool = False
    end: str = ""


def outline(model: Model, decision: Decision | None) -> list[Row]:
    if decision:
        model.check_own(decision)
    root, gates = model.regions.root, model.regions.gates
    fired = {reason.text for reason in decision.reasons if reason.knockout} if decision else set()
    end = f"This applicant: {decision.decision}" if decision else ""
    rows = [Row(0, "First, the knock-out rules", lit=bool(fired))] if gates else []
    for gate in gates:
        lit = gate.rule.name in fired
        answer = f"{gate_words(gate)} ({gate.rule.name})"
        rows.append(Row(1, gate.axis.feature.label, answer, None, "declined", None, lit, end * lit))
    trail = _trail(root, decision) if decision and not fired else []
    heading = "Everyone else" if gates else "All applicants"
    return [*rows, *_rows(root, 0, heading, "", trail, end)]


def _rows(
    at: Fork | Box, depth: int, label: str, answer: str, trail: list[Fork | Box], end: str
) -> Iterator[Row]:
    verdict, leaf = (at.verdict, at.leaf.number) if isinstance(at, Box) else (None, None)
    yield Row(depth, label, answer, at.node, verdict, leaf, at in trail, end * (at in trail[-1:]))
    if isinstance(at, Fork):
        for below in (at.left, at.right):
            words = side_words(at, left=below is at.left)
            yield from _rows(below, depth + 1, at.axis.feature.label, words, trail, end)


def _trail(root: Fork | Box, decision: Decision) -> list[Fork | Box]:
    """The nodes that the recorded answers lead through. No value is compared again."""
    steps = [step for step in decision.path if not step.knockout]
    trail = [root]
    for step in steps if decision.leaf else steps[:-1]:  # with no leaf, the last had no answer
        fork = trail[-1]
        assert isinstance(fork, Fork)
        trail.append(fork.left if _went_left(fork, step) else fork.right)
    return trail


def _went_left(fork: Fork, step: Step) -> bool:
    if isinstance(step.value, float):
        return step.operator == "<"
    return bool(fork.axis.cell(step.value) & fork.left_cells)
