"""The true reasons for a decline. docs/reasons.md states the method for an examiner."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import compress, filterfalse

from msgspec.structs import replace

from loantree.decision import Reason, Side
from loantree.explaining.code_reasons import CodeReasons
from loantree.policy.rules import KnockoutRule
from loantree.tree.compiled import CompiledNode, CompiledTree, LeafRegion
from loantree.tree.grid import Axis, single_cells
from loantree.tree.rules import CompiledRule, union
from loantree.values.column import Value
from loantree.values.inputs import Feature, usual_reason

USUAL_MOST = 4
_REMEMBERED = 20_000


class Reasoner:
    def __init__(self, compiled: CompiledTree) -> None:
        self._compiled, self._grid = compiled, compiled.grid
        self._codes = CodeReasons(compiled.grid)
        self._limitless = _limitless(compiled)
        self._excluded = {one: self._with_zeros(one.excluded) for one in compiled.approving}
        self._rank = cache(lambda cell: (round(self._points(cell), 12), cell))
        self._missed = cache(self._reason)
        self._cuts_away = cache(
            lambda cell, region: _cuts_away(compiled.grid.owner(cell), cell, region)
        )
        self._distance = lru_cache(maxsize=_REMEMBERED)(self._cuts_between)
        self._ranked = lru_cache(maxsize=_REMEMBERED)(self._in_rank)
        self._needs = union(one.needs for one in compiled.approving)
        self._open = lru_cache(maxsize=_REMEMBERED)(self._open_to)

    def reasons(self, applicant: int, *, over_limit: bool = False) -> list[Reason]:
        """Ranked, and without the applicant's own values.

        A way is the set of the applicant's cells that keep them out of an approving leaf. For
        one who is only `over_limit`, the amount or term comes first.
        """
        compiled, given = self._compiled, applicant & ~self._grid.unknown
        regions, excluded = self._open(applicant & self._needs)
        ways = list(map(given.__and__, excluded))
        smallest, true = _smallest(set(ways))
        ranked = self._ranked(true, over_limit)

        def best_way_with(cell: int) -> int:
            options = [way for way in smallest if way & cell]
            if len(options) == 1:
                return options[0]
            return min(options, key=lambda way: (way.bit_count(), [not way & c for c in ranked]))

        found = [_knocked_out(one, applicant) for one in compiled.knockouts.fired(applicant)]
        whole = best_way_with(ranked[0]) if ranked else 0
        same_fact, said = self._codes.same_fact, self._said_by_knockouts(applicant)
        listed = [*filter(whole.__and__, ranked), *filterfalse(whole.__and__, ranked)]
        for cell in listed:
            if cell & said:
                continue
            if not cell & whole and len(found) >= USUAL_MOST:
                break
            way = whole if cell & whole else best_way_with(cell)
            # The leaf that is the fewest cuts away, so that the limits quoted are the mildest.
            open_by_it = compress(regions, map(way.__eq__, ways))
            reason = self._missed(cell, min(open_by_it, key=partial(self._distance, way)))
            if fact := same_fact.get(cell):
                said |= fact
                reason = replace(
                    reason, text=self._codes.text([one for one in listed if one & fact])
                )
            found.append(reason)
        return found

    def is_true(self, reason: Reason, values: Mapping[str, Value]) -> bool:
        """Whether the value fires a knock-out, or misses an approval, on that side and limit."""
        axis, value = self._grid.axes[reason.feature], values[reason.feature]
        cell = axis.cell(value)
        if reason.knockout:
            fired = self._compiled.knockouts.fired(self._grid.locate(values))
            true = [_knocked_out(one, cell) for one in fired if one.axes[0] is axis]
        else:
            true = [self._missed(cell, one) for one, out in self._excluded.items() if cell & out]
        stated = reason.side, reason.limit
        return reason.value == value and any((one.side, one.limit) == stated for one in true)

    def possible(self) -> Iterator[tuple[int, Reason]]:
        """Each cell that can miss an approving leaf, in an order that depends on no wording."""
        passing = ~(self._grid.unknown | self._compiled.knockouts.fires)
        for axis in self._grid.axes.values():
            ways = {out & axis.possible & passing: one for one, out in self._excluded.items()}
            for cells, region in ways.items():
                yield from ((cell, self._reason(cell, region)) for cell in single_cells(cells))

    def _said_by_knockouts(self, applicant: int) -> int:
        """A knock-out on a missing file has given that reason for every input."""
        fired = single_cells(applicant & self._compiled.knockouts.fires)
        return sum({self._codes.same_fact.get(one, 0) for one in fired if one in self._codes.texts})

    def _with_zeros(self, excluded: int) -> int:
        """A divisor of zero misses each leaf that a ratio of no limit would miss."""
        return excluded | sum(zero for zero, tops in self._limitless.items() if excluded & tops)

    def _points(self, cell: int) -> float:
        cells = cell | self._limitless.get(cell, 0)
        return 0.0 if cells & self._compiled.knockouts.fires else points(self._compiled.root, cells)

    def _reason(self, cell: int, region: LeafRegion) -> Reason:
        axis = self._grid.owner(cell)
        if cell & region.excluded:
            reason = _missed(axis, cell, region)
            coded = cell in self._codes.same_fact
            return replace(reason, text=self._codes.text([cell])) if coded else reason
        spec, text = axis.feature.spec, f"{axis.feature.label} is zero"
        if axis.feature.derived and axis.feature.trusted[0] < 0:
            text += " or less"
        code = spec.reason_code or f"{_slug(axis.name)}_low"
        return Reason(axis.name, code, spec.reason_low or text, "low", hmda_code=spec.hmda_code)

    def _open_to(self, blanks: int) -> tuple[list[LeafRegion], list[int]]:
        """The approving leaves that need no blank but these, and the cells that each excludes."""
        regions = [one for one in self._excluded if not one.needs & ~blanks]
        return regions, [self._excluded[one] for one in regions]

    def _in_rank(self, cells: int, over_limit: bool) -> list[int]:
        ranked = sorted(single_cells(cells & ~self._compiled.knockouts.fires), key=self._rank)
        if over_limit:
            ranked.sort(key=lambda cell: not cell & self._compiled.sheet.limits)
        return ranked

    def _cuts_between(self, way: int, region: LeafRegion) -> int:
        return sum([self._cuts_away(cell, region) for cell in single_cells(way)])


def _limitless(compiled: CompiledTree) -> dict[int, int]:
    """For the cell of zero in each divisor, the topmost cells of the ratios over it."""
    tops: dict[int, int] = defaultdict(int)
    for axis, derived in compiled.grid.derived.items():
        if derived.over:
            tops[compiled.grid.axes[derived.over].cell(0.0)] |= axis.cell(math.inf)
    return dict(tops)


def points(at: CompiledNode, cell: int) -> float:
    """The mean probability if everyone were in `cell`, and otherwise split as training rows did."""
    if isinstance(at, LeafRegion):
        return at.score
    if cell & (at.left_cells | at.right_cells):
        return points(at.left if cell & at.left_cells else at.right, cell)
    sides = at.left, at.right
    if not at.node.applicants:
        return sum(points(side, cell) for side in sides) / 2
    return sum(points(side, cell) * side.node.applicants for side in sides) / at.node.applicants


def _smallest(ways: Iterable[int]) -> tuple[list[int], int]:
    """The sets that hold no other, and all that is in them."""
    smallest: list[int] = []
    cells = 0
    for way in sorted(ways, key=int.bit_count):
        for smaller in smallest:
            if smaller & way == smaller:
                break
        else:
            smallest.append(way)
            cells |= way
    return smallest, cells


def _cuts_away(axis: Axis, cell: int, region: LeafRegion) -> int:
    cell = axis.as_numbers(cell)
    allowed = single_cells(axis.numbers & ~region.excluded if cell & axis.numbers else 0)
    return min((abs(one.bit_length() - cell.bit_length()) for one in allowed), default=axis.size)


def _missed(axis: Axis, cell: int, region: LeafRegion) -> Reason:
    """The text of a code or a blank is left to `CodeReasons`."""
    spec = axis.feature.spec
    allowed = axis.numbers & axis.possible & ~region.excluded
    side, limit = _side(axis, cell, allowed), None
    if side == "low":
        limit = axis.feature.written_limit(axis.spans(allowed)[0][0])
    elif side == "high":
        limit = axis.feature.written_limit(axis.spans(allowed)[-1][1])
    code, text = spec.reason_code or f"{_slug(axis.name)}_{side}", wording_of(axis.feature, side)
    return Reason(axis.name, code, text, side, limit=limit, hmda_code=spec.hmda_code)


def wording_of(feature: Feature, side: Side) -> str:
    """The policy's, or else the usual."""
    spec = feature.spec
    if side not in ("low", "high"):
        return spec.reason or f"{feature.label} does not meet our requirements"
    own = spec.reason_low if side == "low" else spec.reason_high
    return own or spec.reason or usual_reason(feature.label, side, flag=feature.flag)


def _knocked_out(knockout: CompiledRule[KnockoutRule], applicant: int) -> Reason:
    """One reason, whose input, side and limit are those of the first condition."""
    rule, first = knockout.rule, knockout.conditions[0]
    axis, comparison = first.axis, first.condition.comparison
    return Reason(
        axis.name,
        rule.reason_code or _slug(rule.name),
        rule.name,
        _side(axis, applicant & axis.all, axis.numbers & ~first.holds),
        limit=comparison[1] if comparison else None,
        hmda_code=rule.hmda_code or axis.feature.spec.hmda_code,
        knockout=True,
    )


def _side(axis: Axis, cell: int, allowed: int) -> Side:
    """How `cell` misses a leaf whose numbers are the one run `allowed`."""
    cell = axis.as_numbers(cell)
    if cell == axis.blank:
        return "blank"
    if not cell & axis.numbers:
        return "code" if axis.numbers else "category"
    if not allowed:
        return "other"
    return "low" if cell < allowed else "high"


def _slug(name: str) -> str:
    return re.sub(r"\W+", "_", name.casefold()).strip("_")


def possible_sides(compiled: CompiledTree, name: str, direction: int) -> Iterator[Side]:
    """How a number or category that passes the knock-outs can miss an approving leaf."""
    axis = compiled.grid.axes[name]
    if not axis.numbers:
        yield "category"
        return
    numbers = axis.numbers & axis.possible & ~compiled.knockouts.fires
    for region in compiled.approving:
        allowed, missed = numbers & ~region.excluded, numbers & region.excluded
        if not allowed:
            if not region.needs & axis.blank:  # nobody is told to blank a value
                yield "other"
            continue
        if direction >= 0 and missed % (allowed & -allowed):
            yield "low"
        if direction <= 0 and missed > allowed:
            yield "high"
