"""The true reasons for a decline. docs/reasons.md states the method for an examiner."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from loantree.deciding.cells import Axis, single_cells
from loantree.deciding.regions import Box, Fork, Gate, Regions
from loantree.decision import Reason, Side

USUAL_MOST = 4


class Reasoner:
    def __init__(self, regions: Regions) -> None:
        self._regions, self._grid = regions, regions.grid
        self._rank = cache(lambda cell: (round(points(regions.root, cell), 12), cell))
        self._missed = cache(lambda cell, box: _missed(regions.grid.owner(cell), cell, box))
        self._cuts_away = cache(lambda cell, box: _cuts_away(regions.grid.owner(cell), cell, box))

    def reasons(self, applicant: int) -> list[Reason]:
        """Ranked, and without the applicant's own values."""
        regions, given = self._regions, applicant & ~self._grid.unknown
        ways: dict[int, list[Box]] = defaultdict(list)
        for box in regions.approving:
            if not (box.needs and box.needs & ~applicant):
                ways[given & box.excluded].append(box)
        smallest, true = _smallest(ways)
        ranked = sorted(single_cells(true & ~regions.fires), key=self._rank)

        def best_way_with(cell: int) -> int:
            options = [way for way in smallest if way & cell]
            if len(options) == 1:
                return options[0]
            return min(options, key=lambda way: (way.bit_count(), [not way & c for c in ranked]))

        found = [_knocked_out(gate, applicant) for gate in regions.gates if applicant & gate.fires]
        whole = best_way_with(ranked[0]) if ranked else 0
        for cell in sorted(ranked, key=lambda cell: not cell & whole):
            if not cell & whole and len(found) >= USUAL_MOST:
                break
            way = whole if cell & whole else best_way_with(cell)
            found.append(self._missed(cell, self._nearest(ways[way], way)))
        return found

    def _nearest(self, boxes: list[Box], way: int) -> Box:
        """The box that is the fewest cuts away, so that the limits quoted are the mildest."""
        if len(boxes) == 1:
            return boxes[0]
        cells = list(single_cells(way))
        return min(boxes, key=lambda box: sum([self._cuts_away(cell, box) for cell in cells]))


def points(at: Fork | Box, cell: int) -> float:
    """The mean probability if everyone were in `cell`, and otherwise split as training rows did."""
    if isinstance(at, Box):
        return at.node.probability
    if cell & (at.left_cells | at.right_cells):
        return points(at.left if cell & at.left_cells else at.right, cell)
    return sum(points(side, cell) * side.node.rows for side in (at.left, at.right)) / at.node.rows


def _smallest(ways: Iterable[int]) -> tuple[list[int], int]:
    """The sets that hold no other, and all that is in them."""
    smallest: list[int] = []
    union = 0
    for way in sorted(ways, key=int.bit_count):
        for smaller in smallest:
            if smaller & way == smaller:
                break
        else:
            smallest.append(way)
            union |= way
    return smallest, union


def _cuts_away(axis: Axis, cell: int, box: Box) -> int:
    room = single_cells(axis.numbers & ~box.excluded if cell & axis.numbers else 0)
    return min((abs(one.bit_length() - cell.bit_length()) for one in room), default=axis.size)


def _missed(axis: Axis, cell: int, box: Box) -> Reason:
    terms, label = axis.feature.terms, axis.feature.label
    room = axis.numbers & axis.possible & ~box.excluded
    side, limit = _side(axis, cell, room), None
    if side == "low":
        limit = axis.spans(room)[0][0]
        text = terms.reason_low or terms.reason or f"{label} is too low"
    elif side == "high":
        limit = axis.spans(room)[-1][1]
        text = terms.reason_high or terms.reason or f"{label} is too high"
    elif side in ("code", "blank"):
        # The input's usual wording would blame a number that the applicant does not have.
        (level,) = axis.levels_in(cell)
        text = f"{label}: {axis.feature.meaning(level) or f'reported as {level}'}"
    else:
        text = terms.reason or f"{label} does not meet our requirements"
    code = terms.reason_code or f"{_slug(axis.name)}_{side}"
    return Reason(axis.name, code, text, side, limit=limit, hmda_code=terms.hmda_code)


def _knocked_out(gate: Gate, applicant: int) -> Reason:
    rule, axis = gate.rule, gate.axis
    return Reason(
        axis.name,
        rule.reason_code or _slug(rule.name),
        rule.name,
        _side(axis, applicant & axis.all, axis.numbers & ~gate.fires),
        limit=rule.comparison[1] if rule.comparison else None,
        hmda_code=rule.hmda_code or axis.feature.terms.hmda_code,
        knockout=True,
    )


def _side(axis: Axis, cell: int, room: int) -> Side:
    """How `cell` misses a box whose numbers are the one run `room`."""
    if cell == axis.blank:
        return "blank"
    if not cell & axis.numbers:
        return "code" if axis.numbers else "category"
    if not room:
        return "other"
    return "low" if cell < room else "high"


def _slug(name: str) -> str:
    return re.sub(r"\W+", "_", name.casefold()).strip("_")
