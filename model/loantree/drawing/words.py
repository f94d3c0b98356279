"""The sides of a question as a person would say them, with units and the exact threshold."""

from loantree.deciding.cells import Axis
from loantree.deciding.regions import Fork, Gate
from loantree.model import Model

MOST_LEVELS = 12
_COMPARISONS = {"<": "under {}", "<=": "{} or less", ">": "over {}", ">=": "{} or more"}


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


def _words(axis: Axis, cells: int, comparison: tuple[str, float] | None) -> str:
    parts = [axis.feature.spell(level) for level in axis.levels_in(cells & ~axis.blank)]
    if len(parts) > MOST_LEVELS + 1:
        parts[MOST_LEVELS:] = [f"one of {len(parts) - MOST_LEVELS} others"]
    if cells & axis.blank:
        parts.append(axis.feature.show(None))
    if cells & axis.numbers and comparison:
        parts.insert(0, _COMPARISONS[comparison[0]].format(axis.feature.show(comparison[1])))
    elif cells & axis.numbers:
        parts.insert(0, "any number")
    if len(parts) == 2 and not axis.numbers:
        return " or ".join(parts)
    return ", or ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]])) or "nobody"
