"""Questions in words: as one applicant answered them, and as rules for everyone."""

from typing import NamedTuple

from loantree.column import Level
from loantree.deciding.cells import Axis
from loantree.deciding.regions import Fork, Gate
from loantree.inputs import plain

SYMBOLS = {"<": "<", "<=": "≤", ">": ">", ">=": "≥"}
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Answer(NamedTuple):
    """A step of a path, less the applicant's own value."""

    feature: str
    operator: str
    threshold: float | Level | tuple[str, ...]
    text: str
    knockout: str | None = None


def fork_answer(fork: Fork, cell: int) -> Answer:
    axis, left = fork.axis, bool(cell & fork.left_cells)
    if cell & axis.numbers:
        if fork.threshold is None:
            only_blank = fork.left_cells == axis.blank
            return _is(axis, "provided" if only_blank else "a number")
        return _compared(axis, "<" if left else ">=", fork.threshold)
    side = fork.left_cells if left else fork.right_cells
    return _level_answer(axis, cell, side & fork.arriving)


def gate_answer(gate: Gate, cell: int) -> Answer:
    axis, fired = gate.axis, bool(cell & gate.fires)
    if not cell & axis.numbers:
        answer = _level_answer(axis, cell, gate.fires if fired else axis.all & ~gate.fires)
    elif gate.rule.comparison:
        operator, limit = gate.rule.comparison
        answer = _compared(axis, operator if fired else OPPOSITES[operator], limit)
    else:
        answer = _is(axis, "a number")
    return answer._replace(knockout=gate.rule.name)


def fork_side(fork: Fork, *, left: bool) -> str:
    """Everything that takes one side of a question."""
    cells = (fork.left_cells if left else fork.right_cells) & fork.arriving
    numbers = cells & fork.axis.numbers
    return _either(fork.axis, fork_answer(fork, numbers).text if numbers else None, cells)


def gate_side(gate: Gate) -> str:
    """Everything on which a knock-out fires."""
    numbers = gate.fires & gate.axis.numbers
    return _either(gate.axis, gate_answer(gate, numbers).text if numbers else None, gate.fires)


def _either(axis: Axis, numbers: str | None, cells: int) -> str:
    categories = cells & ~axis.blank if not axis.numbers else 0
    first = numbers or (_among(axis, categories).text if categories else None)
    others = " or ".join(map(axis.feature.spell, axis.levels_in(cells & ~categories)))
    if first is None:
        return f"{axis.name} is {others}"
    return f"{first} or is {others}" if others else first


def _level_answer(axis: Axis, cell: int, side: int) -> Answer:
    if cell == axis.unseen:
        known = tuple(sorted(filter(None, axis.levels)))
        return Answer(axis.name, "not in", known, f"{axis.name} is a value not seen in training")
    if axis.numbers or cell == axis.blank or not cell & side:
        (level,) = axis.levels_in(cell)
        return Answer(axis.name, "is", level, f"{axis.name} is {axis.feature.spell(level)}")
    return _among(axis, side)


def _among(axis: Axis, cells: int) -> Answer:
    categories = tuple(sorted(filter(None, axis.levels_in(cells))))
    return Answer(axis.name, "in", categories, f"{axis.name} in {{{', '.join(categories)}}}")


def _compared(axis: Axis, operator: str, limit: float) -> Answer:
    return Answer(axis.name, operator, limit, f"{axis.name} {SYMBOLS[operator]} {plain(limit)}")


def _is(axis: Axis, what: str) -> Answer:
    return Answer(axis.name, "is", what, f"{axis.name} is {what}")


def explanation(texts: list[str], verdict: str) -> str:
    return f"{', '.join(texts) or 'everyone'} → {verdict}"
