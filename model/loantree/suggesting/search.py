"""What would be approved: a best-first search of the approving leaves."""

from collections.abc import Mapping
from functools import lru_cache
from heapq import heappop, heappush
from typing import TypeAlias

from loantree.column import Value
from loantree.deciding.cells import single_cells
from loantree.deciding.walk import REMEMBERED, Walker
from loantree.suggesting.moves import Mover, move_operands

Changes: TypeAlias = dict[str, float | str]
Goal: TypeAlias = tuple[int, frozenset[str]]
"""The cells to stay out of, and the ratios' inputs that move although they need not themselves."""

PATIENCE = 300
"""Tries at leaving blanks unfilled, after which only the changes that fill them are offered."""

_NONE: frozenset[str] = frozenset()


class _Queue(list[tuple[int, float, int, Goal, Changes | None]]):
    """A heap. A goal waits under the least that it can cost, and again once it is solved."""

    def __init__(self, inputs: int, fixed: int) -> None:
        self._inputs, self._fixed = inputs, inputs & fixed
        self._turns: dict[Goal, int] = {}

    def add(self, goals: list[Goal]) -> None:
        turns = self._turns
        for goal in goals:
            excluded, extra = goal
            if not (excluded & self._fixed or goal in turns):
                turns[goal] = turn = len(turns)
                least = (excluded & self._inputs).bit_count() + len(extra)
                heappush(self, (least, -1.0, turn, goal, None))

    def add_solved(self, goal: Goal, changes: Changes, distance: float) -> None:
        heappush(self, (len(changes), distance, self._turns[goal], goal, changes))


class Search:
    """Finds up to `most` approved changes: fewest inputs first, then nearest."""

    def __init__(self, walker: Walker, movers: list[Mover], most: int) -> None:
        self._walker, self._regions, self._most = walker, walker.regions, most
        self._grid = grid = walker.regions.grid
        self._movers = {mover.axis.name: mover for mover in movers}
        self._operands = {name for ratio in grid.ratios.values() for name in ratio.operands}
        self._plain = sum(axis.all for axis in grid.inputs)
        self._fixed = sum(axis.all for axis in grid.inputs if axis.name not in self._movers)
        gate_blanks = sum(
            {gate.axis.unknown for gate in self._regions.gates if gate.fires & gate.axis.possible}
        )
        self._boxes = [box.excluded | box.doubt | gate_blanks for box in self._regions.approving]
        self._shortlist = lru_cache(maxsize=REMEMBERED)(
            lambda applicant: self._search(grid.example(applicant), applicant, ties=True)
        )

    def changes(self, values: Mapping[str, Value], applicant: int) -> list[Changes]:
        if self._grid.ratios or applicant & self._grid.unknown:
            return self._search(values, applicant, ties=False)
        # Each change is then to the edge of a cell, so only their order depends on the values.
        found: list[Changes] = self._shortlist(applicant)
        if len(found) > 1:
            found = sorted(found, key=lambda one: (len(one), self._distance(values, one)))
        return [dict(changes) for changes in found[: self._most]]

    def _search(self, values: Mapping[str, Value], applicant: int, *, ties: bool) -> list[Changes]:
        """With `ties`, also the further changes with as few inputs as the last."""
        blanks = applicant & self._grid.unknown
        queue = _Queue(applicant & self._plain, self._fixed)
        boxes = self._boxes + self._with_blanks_filled(blanks) if blanks else self._boxes
        queue.add([(box, _NONE) for box in boxes])
        found: list[Changes] = []
        patience = PATIENCE
        while queue and (len(found) < self._most or (ties and queue[0][0] == len(found[-1]))):
            _, _, _, goal, changes = heappop(queue)
            if changes is None:
                if solved := self._solve(values, applicant, goal):
                    queue.add_solved(goal, solved, self._distance(values, solved))
                elif self._operands:
                    queue.add(self._with_another_operand(applicant, goal))
            elif any(_goes_past(changes, earlier, values) for earlier in found):
                continue
            elif not (blanks or self._operands) or (moved := self._held(values, changes)) is None:
                found.append(changes)
            elif (patience := patience - 1) > 0:
                queue.add([(goal[0] | more, goal[1]) for more in self._ways_past_blanks(moved)])
        return found

    def _held(self, values: Mapping[str, Value], changes: Changes) -> int | None:
        """The changed applicant's cells, if the walk does not approve them after all."""
        moved = self._grid.locate(self._grid.with_ratios({**values, **changes}))
        return None if self._walker.ending(moved).decision == "approved" else moved

    def _distance(self, values: Mapping[str, Value], changes: Changes) -> float:
        return sum([self._movers[name].distance(values[name], changes[name]) for name in changes])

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
