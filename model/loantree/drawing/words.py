"""The sides of a question as a person would say them, with units and the exact threshold."""

from collections.abc import Iterable
from itertools import pairwise

from loantree.deciding.cells import Axis
from loantree.deciding.regions import Fork, Gate
from loantree.model import Model
from loantree.phrases import COMPARISONS

MOST_LEVELS = 12


def good_and_bad(model: Model) -> tuple[str, str]:
    """What the training rows' two outcomes are called."""
    return ("repaid", "not repaid") if model.policy.outcome.repaid else ("approved", "not approved")


def side_words(fork: Fork, *, left: bool) -> str:
    """Everything that takes one side, blanks and codes included."""
    cells = (fork.left_cells if left else fork.right_cells) & fork.arriving
    comparison = None if fork.threshold is None else ("<" if left else ">=", fork.threshold)
    return _words(fork.axis, cells, comparison)


def gate_words(gate: Gate) -> str:
    return _words(gate.axis, gate.fires, gate.rule.comparison)


def span_words(edges: Iterable[str]) -> list[str]:
    """The spans into which ascending cuts divide the numbers."""
    return [
        f"{low} to under {high}" if low and high else f"{low} or more" if low else f"under {high}"
        for low, high in pairwise(["", *edges, ""])
        if low or high
    ] or ["any number"]


def _words(axis: Axis, cells: int, comparison: tuple[str, float] | None) -> str:
    parts = []
    if cells & axis.numbers and comparison:
        parts.append(COMPARISONS[comparison[0]].format(axis.feature.show(comparison[1])))
    elif cells & axis.numbers:
        parts.append("any number")
    if levels := [axis.feature.spell(level) for level in axis.levels_in(cells & ~axis.blank)]:
        if len(levels) > MOST_LEVELS + 1:
            levels[MOST_LEVELS:] = [f"one of {len(levels) - MOST_LEVELS} others"]
        listed = " or ".join(filter(None, [", ".join(levels[:-1]), levels[-1]]))
        parts.append(f"code {listed}" if axis.numbers else listed)
    if cells & axis.blank:
        parts.append(axis.feature.show(None))
    return ", or ".join(parts) or "nobody"
