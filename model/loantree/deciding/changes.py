"""What would be approved: a best-first search of the approving leaves."""

from collections.abc import Iterator, Mapping
from heapq import heapify, heappop, heappush
from itertools import count
from typing import TypeAlias

from loantree.column import Value
from loantree.deciding.cells import single_cells
from loantree.deciding.moves import Mover, move_operands
from loantree.deciding.walk import Walker

Changes: TypeAlias = dict[str, float | str]
Goal: TypeAlias = tuple[int, frozenset[str]]
"""The cells to stay out of, and the ratios' inputs that move although they need not themselves."""

PATIENCE = 300
"""Tries at leaving blanks unfilled, after which only the changes that fill them are offered."""


class Search:
    def __init__(self, walker: Walker, movers: list[Mover]) -> None:
        self._walker, self._regions = walker, walker.regions
        self._grid = grid = walker.regions.grid
        self._movers = {mover.axis.name: mover for mover in movers}
        self._operands = {name for ratio in grid.ratios.values() for name in ratio.operands}
        self._plain = sum(axis.all for axis in grid.inputs)
        self._fixed = sum(axis.all for axis in grid.inputs if axis.name not in self._movers)
        gate_blanks = sum(
            {gate.axis.unknown for gate in self._regions.gates if gate.fires & gate.axis.possible}
        )
        self._boxes = [box.excluded | box.doubt | gate_blanks for box in self._regions.approving]

    def changes(self, values: Mapping[str, Value], applicant: int) -> Iterator[Changes]:
        """Fewest inputs first, then nearest, without those that only overshoot an earlier one."""
        given: list[Changes] = []
        for changes in self._approved(values, applicant):
            if not any(_goes_past(changes, earlier, values) for earlier in given):
                given.append(changes)
                yield changes

    def _approved(self, values: Mapping[str, Value], applicant: int) -> Iterator[Changes]:
        """A goal waits in the queue under the least that it can cost, and again once solved."""
        grid, order, seen = self._grid, count(), set[Goal]()
        blanks = applicant & grid.unknown
        queue: list[tuple[int, float, int, Goal, Changes | None]] = []

        def entries(goals: list[Goal]) -> list[tuple[int, float, int, Goal, None]]:
            fresh = [g for g in goals if not applicant & g[0] & self._fixed and g not in seen]
            seen.update(fresh)
            return [
                (
                    (applicant & g[0] & self._plain).bit_count() + len(g[1]),
                    -1.0,
                    next(order),
                    g,
                    None,
                )
                for g in fresh
            ]

        boxes = self._boxes + (self._with_blanks_filled(blanks) if blanks else [])
        queue += entries([(box, frozenset()) for box in boxes])
        heapify(queue)
        patience = PATIENCE
        while queue:
            *_, goal, changes = heappop(queue)
            further: list[Goal] = []
            if changes is None:
                if solved := self._solve(values, applicant, goal):
                    cost = sum([self._movers[n].distance(values[n], v) for n, v in solved.items()])
                    heappush(queue, (len(solved), cost, next(order), goal, solved))
                elif grid.ratios:
                    further = self._with_another_operand(applicant, goal)
            elif not blanks and not grid.ratios:
                yield changes
            else:
                moved = grid.locate(grid.with_ratios({**values, **changes}))
                if self._walker.ending(moved).decision == "approved":
                    yield changes
                elif (patience := patience - 1) > 0:
                    further = [(goal[0] | more, goal[1]) for more in self._ways_past_blanks(moved)]
            for entry in entries(further) if further else ():
                heappush(queue, entry)

    def _solve(self, values: Mapping[str, Value], applicant: int, goal: Goal) -> Changes | None:
        excluded, extra = goal
        changes: Changes = {}
        operands = set(extra)
        for cell in single_cells(applicant & excluded & self._plain):
            name = self._grid.owner(cell).name
            if name in self._operands:
                operands.add(name)
            elif (value := self._movers[name].nearest(values[name], excluded)) is not None:
                changes[name] = value
            else:
                return None
        if not operands:
            return None if applicant & excluded & ~self._plain else changes
        movers = [self._movers[name] for name in sorted(operands)]
        if (moved := move_operands(self._grid, movers, values, excluded)) is None:
            return None
        return changes | {name: value for name, value in moved.items() if value != values[name]}

    def _with_another_operand(self, applicant: int, goal: Goal) -> list[Goal]:
        """One more input may move, of a ratio that is off target or that others are moving."""
        excluded, extra = goal
        outside = applicant & excluded
        moving = extra | {name for name in self._operands if outside & self._grid.axes[name].all}
        helpers = {
            name
            for axis, ratio in self._grid.ratios.items()
            if outside & axis.all or (excluded & axis.all and not moving.isdisjoint(ratio.operands))
            for name in ratio.operands
        }
        return [
            (excluded, extra | {name}) for name in sorted(helpers - moving) if name in self._movers
        ]

    def _with_blanks_filled(self, blanks: int) -> list[int]:
        """Each box without the blanks that it asks about, so that no blank can hold it up."""
        axes = [self._grid.owner(cell) for cell in single_cells(blanks)]
        return [box | sum(axis.blank for axis in axes if box & axis.all) for box in self._boxes]

    def _ways_past_blanks(self, moved: int) -> list[int]:
        """Some value for a blank leads `moved` to another verdict: the ways to rule that out.

        Either a blank on the way to that leaf is filled, or a given value leaves its box.
        """
        given = moved & ~self._grid.unknown
        for box in self._regions.boxes:
            doubt = given & box.doubt
            reached = box.reachable and not given & box.excluded & ~box.doubt
            if reached and (doubt or box.verdict != "approved"):
                return ([box.doubt & ~self._grid.unknown] if doubt else []) + [
                    axis.all & ~box.excluded if given & axis.all else axis.blank
                    for axis in self._grid.axes.values()
                    if box.excluded & axis.all
                ]
        return []


def _goes_past(changes: Changes, earlier: Changes, values: Mapping[str, Value]) -> bool:
    """Whether `changes` makes each change of `earlier`, at least as far."""
    for name, near in earlier.items():
        if name not in changes:
            return False
        old, far = values[name], changes[name]
        if isinstance(old, float) and isinstance(near, float) and isinstance(far, float):
            if not (old < near <= far or far <= near < old):
                return False
        elif isinstance(near, str) and near != far:
            return False
    return True
