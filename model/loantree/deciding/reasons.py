"""The true reasons for a decline. docs/reasons.md states the method for an examiner."""

import re
from collections import defaultdict

from loantree.deciding.cells import Axis, single_cells
from loantree.deciding.regions import Box, Gate, Regions
from loantree.decision import Reason, Side

USUAL_MOST = 4


def find_reasons(regions: Regions, applicant: int, probability: float) -> list[Reason]:
    """Ranked reasons, without the applicant's values. `probability` is the applicant's own."""
    given = applicant & ~regions.grid.unknown
    ways: dict[int, list[Box]] = defaultdict(list)
    for box in regions.approving:
        if not box.needs & ~applicant:
            ways[given & box.excluded].append(box)

    shortfall: dict[int, float] = defaultdict(float)
    for way, boxes in ways.items():
        lost = sum([box.node.rows * (box.node.probability - probability) for box in boxes])
        for cell in single_cells(way):
            shortfall[cell] += lost / way.bit_count()

    smallest: list[int] = []
    true = 0
    for way in sorted(ways, key=int.bit_count):
        if not any(smaller & way == smaller for smaller in smallest):
            smallest.append(way)
            true |= way
    ranked = sorted(single_cells(true & ~regions.fires), key=lambda cell: -shortfall[cell])
    smallest.sort(key=lambda way: (way.bit_count(), [not way & cell for cell in ranked]))

    reasons = [_knocked_out(gate, applicant) for gate in regions.gates if applicant & gate.fires]
    whole = next((way for way in smallest if ranked and way & ranked[0]), 0)
    for cell in sorted(ranked, key=lambda cell: not cell & whole):
        if not cell & whole and len(reasons) >= USUAL_MOST:
            break
        way = whole if cell & whole else next(way for way in smallest if way & cell)
        reasons.append(_missed(regions.grid.owner(cell), cell, _nearest(regions, ways[way], way)))
    return reasons


def _nearest(regions: Regions, boxes: list[Box], way: int) -> Box:
    """The box that is the fewest cuts away, so that the limits quoted are the mildest."""
    if len(boxes) == 1:
        return boxes[0]

    def cuts_away(box: Box) -> int:
        total = 0
        for cell in single_cells(way):
            axis = regions.grid.owner(cell)
            room = axis.numbers & ~box.excluded
            if cell & axis.numbers:
                gaps = (abs(one.bit_length() - cell.bit_length()) for one in single_cells(room))
                total += min(gaps, default=axis.size)
        return total

    return min(boxes, key=cuts_away)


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
