"""What would be approved: a best-first search of the approving leaves."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple, TypeAlias

from loantree.explaining.explainer import REMEMBERED
from loantree.explaining.moves import AdjustableInput
from loantree.explaining.ratio_moves import Budget, Move, RatioInputs, RatioProblem
from loantree.tree.compiled import CompiledTree, LeafRegion
from loantree.tree.grid import single_cells
from loantree.tree.rate_sheet import CompiledTier
from loantree.tree.walk import walk
from loantree.values.column import Value

Changes: TypeAlias = dict[str, float | str]
Goal: TypeAlias = tuple[int, int]
"""The cells to stay out of, and the applicant's cells on the inputs that are to move."""

BUDGET = 1000
"""Beyond a look at each approving leaf, a search may try about this many sets of inputs."""

_UNTRIED, _NEEDS_SOLVER = -1.0, math.inf
"""In place of a distance, these put a goal before, or after, the changes of as many inputs."""


class Suggested(NamedTuple):
    """`complete` is false when the budget ended the search, so that a change may be missing."""

    changes: list[Changes]
    complete: bool = True


class Suggester:
    """Finds up to `most` approved changes: fewest inputs first, then nearest.

    Given `above`, each must earn a better tier than that.
    """

    def __init__(
        self,
        compiled: CompiledTree,
        inputs: list[AdjustableInput],
        most: int,
        above: CompiledTier | None = None,
    ) -> None:
        self.compiled, self.most = compiled, most
        self.grid = grid = compiled.grid
        self.by_name = {input.name: input for input in inputs}
        self.ratio_inputs = RatioInputs(grid, self.by_name)
        self.inputs = sum(axis.all for axis in grid.inputs)
        self.fixed = self.inputs - sum(input.axis.all for input in inputs)
        knockouts, referrals = compiled.knockouts, compiled.referrals
        ruled_out = knockouts.doubt | referrals.doubt | referrals.fires
        tiers = compiled.sheet.tiers
        wanted = [None, *tiers[: tiers.index(above) if above else None]]
        self.regions = [
            one.excluded | one.refer_mask | ruled_out | (one.tier.blanks if one.tier else 0)
            for one in compiled.approving
            if one.tier in wanted
        ]
        self.within_evidence = [one | compiled.held_back for one in self.regions]
        self.regions_suffice = not (grid.derived or knockouts.joint or referrals.joint or tiers)
        self._wanted = set(wanted)
        self.inputs_in = lru_cache(maxsize=REMEMBERED)(self._find_inputs)
        self._shortlist = lru_cache(maxsize=REMEMBERED)(self._search_cells)

    def suggest(self, values: Mapping[str, Value], applicant: int) -> Suggested:
        if not (applicant & self.grid.unknown or self._in_reach(applicant & self.fixed)):
            return Suggested([])
        if not self.regions_suffice or applicant & self.grid.unknown:
            return _CounterfactualSearch(self, values, applicant).run(ties=False)
        # Each change is then to the edge of a cell, so only their order depends on the values.
        found: list[Changes] = self._shortlist(applicant)
        if len(found) > 1:
            found = sorted(found, key=lambda one: (len(one), self.distance(values, one)))
        return Suggested([dict(changes) for changes in found[: self.most]])

    def accepts(self, applicant: int) -> bool:
        ending = walk(self.compiled, applicant)
        return ending.decision == "approved" and ending.tier in self._wanted

    def distance(self, values: Mapping[str, Value], changes: Mapping[str, float | str]) -> float:
        total = 0.0
        for name, new in changes.items():
            total += self.by_name[name].distance(values[name], new)
        return total

    def _in_reach(self, fixed: int) -> bool:
        """Whether some approval asks no change of the inputs that cannot move."""
        return not all(map(fixed.__and__, self.within_evidence))

    def _find_inputs(self, cells: int) -> list[AdjustableInput]:
        return [self.by_name[self.grid.owner(cell).name] for cell in single_cells(cells)]

    def _search_cells(self, applicant: int) -> list[Changes]:
        search = _CounterfactualSearch(self, self.grid.example(applicant), applicant)
        return search.run(ties=True).changes


class _CounterfactualSearch:
    """One applicant's search. A goal waits in a heap under the least that it can cost."""

    def __init__(self, suggester: Suggester, values: Mapping[str, Value], applicant: int) -> None:
        self._suggester, self._grid = suggester, suggester.grid
        self._values, self._applicant = suggester.grid.with_zeros(values), applicant
        self._blanks = applicant & suggester.grid.unknown
        self._budget = Budget(BUDGET)
        self._heap: list[tuple[int, float, int, Goal, Changes]] = []
        self._found: list[Changes] = []
        self._turns = count()
        self._tried: set[Goal] = set()
        self._nearest: dict[int, tuple[float | str, float] | None] = {}
        self._moves: dict[Goal, Move] = {}

    def run(self, *, ties: bool) -> Suggested:
        """With `ties`, also the further changes with as few inputs as the last."""
        heap, found, most = self._heap, self._found, self._suggester.most
        self._add(self._regions())
        solving = False
        while heap and (len(found) < most or (ties and heap[0][0] == len(found[-1]))):
            size, distance, turn, goal, changes = heappop(heap)
            if distance == _UNTRIED:
                self._try(goal, turn)
            elif distance == _NEEDS_SOLVER:
                # The solver is dear, so it is asked only where nothing simpler would be approved.
                if solving := not found or (solving and len(found[-1]) == size):
                    self._solve(goal, turn, changes)
            elif not any(_goes_past(changes, earlier, self._values) for earlier in found):
                if (moved := self._if_not_approved(changes)) is None:
                    found += [] if self._switches_needlessly(changes) else [changes]
                else:
                    self._add_more([goal[0] | more for more in self._ways_past(moved)], goal[1])
        return Suggested(found, not self._budget.cut_short)

    def _regions(self) -> list[int]:
        """With blanks, also each leaf's region with the blanks that it asks about filled in."""
        if not self._blanks:
            return self._suggester.within_evidence
        regions, held_back = self._suggester.regions, self._suggester.compiled.held_back
        axes = [self._grid.owner(cell) for cell in single_cells(self._blanks)]
        filled = (one | sum([axis.blank for axis in axes if one & axis.all]) for one in regions)
        return [one | held_back for one in (*regions, *filled)]

    def _add(self, regions: Iterable[int], moving: int = 0) -> None:
        inputs, fixed = self._applicant & self._suggester.inputs, self._suggester.fixed
        heap, turns = self._heap, self._turns
        for excluded in regions:
            if not (moved := inputs & excluded | moving) & fixed:
                heappush(heap, (moved.bit_count(), _UNTRIED, next(turns), (excluded, moved), {}))

    def _add_more(self, regions: list[int], moving: int) -> None:
        if self._budget.spend(len(regions)):
            self._add(regions, moving)

    def _try(self, goal: Goal, turn: int) -> None:
        if goal in self._tried:
            return None
        self._tried.add(goal)
        excluded, moving = goal
        coupled = self._suggester.ratio_inputs.cells
        changes: Changes = {}
        distance = 0.0
        for input in self._suggester.inputs_in(moving & ~coupled):
            if (limits := excluded & input.axis.all) not in self._nearest:
                old = self._values[input.name]
                new = input.nearest(old, limits)
                self._nearest[limits] = None if new is None else (new, input.distance(old, new))
            if not (move := self._nearest[limits]):
                return None
            changes[input.name] = move[0]
            distance += move[1]
        if not (coupled and (moving | self._applicant & excluded) & coupled):
            return heappush(self._heap, (len(changes), distance, turn, goal, changes))
        if (part := (excluded & coupled, moving & coupled)) not in self._moves:
            self._moves[part] = self._suggester.ratio_inputs.move(
                self._values, self._applicant, *part
            )
        return self._follow(goal, turn, changes, self._moves[part])

    def _solve(self, goal: Goal, turn: int, changes: Changes) -> None:
        coupled = self._suggester.ratio_inputs.cells
        part = goal[0] & coupled, goal[1] & coupled
        if isinstance(problem := self._moves[part], RatioProblem):
            self._moves[part] = problem.together(self._budget) or problem.operands
        self._follow(goal, turn, changes, self._moves[part])

    def _follow(self, goal: Goal, turn: int, changes: Changes, move: Move) -> None:
        """Queue what comes of moving the ratios' inputs, beside the `changes` to the others."""
        (excluded, moving), values = goal, self._values
        if isinstance(move, dict):
            changes = changes | {name: new for name, new in move.items() if new != values[name]}
            distance = self._suggester.distance(values, changes)
            heappush(self._heap, (len(changes), distance, turn, goal, changes))
        elif isinstance(move, RatioProblem):
            heappush(self._heap, (moving.bit_count(), _NEEDS_SOLVER, turn, goal, changes))
        elif not self._found or moving.bit_count() <= len(self._found[0]):
            # Another input of the ratio joins in, but never to pass the simplest change by two.
            for cell in single_cells(self._applicant & move & ~moving & ~self._suggester.fixed):
                self._add_more([excluded], moving | cell)

    def _if_not_approved(self, changes: Changes) -> int | None:
        """The changed applicant's cells, if the walk does not approve them after all."""
        if self._suggester.regions_suffice and not self._blanks:
            return None
        moved = self._moved(changes)
        return None if self._suggester.accepts(moved) else moved

    def _moved(self, changes: Changes) -> int:
        return self._grid.relocate(self._applicant, {**self._values, **changes}, changes)

    def _switches_needlessly(self, changes: Changes) -> bool:
        """Whether the rest is approved with the applicant's own category or code left as it is."""
        for name in changes if self._found and len(changes) > 1 else ():
            if self._values[name] in self._grid.axes[name].levels:
                rest = {other: new for other, new in changes.items() if other != name}
                if self._suggester.accepts(self._moved(rest)):
                    return True
        return False

    def _ways_past(self, moved: int) -> list[int]:
        """`moved` is in an approving leaf but is not approved: the ways to rule out the cause."""
        compiled = self._suggester.compiled
        rule = compiled.knockouts.in_the_way(moved) or compiled.referrals.in_the_way(moved)
        if rule:
            return rule.ways_to_clear()
        return self._past_blanks(moved) or self._to_one_price(moved)

    def _to_one_price(self, moved: int) -> list[int]:
        """The tier or an adjustment is in doubt: each way to settle a rule, or to leave a leaf."""
        compiled, given = self._suggester.compiled, moved & ~self._grid.unknown
        ways = []
        for rule in (*compiled.sheet.tiers, *compiled.sheet.adjustments):
            ways += [*rule.ways_to_clear(), rule.misses | rule.refer_mask]
        for region in compiled.regions if compiled.sheet and given != moved else ():
            if region.reachable and not given & region.excluded:
                ways += self._out_of(region, given)
        return [way for way in dict.fromkeys(ways) if way & moved]

    def _past_blanks(self, moved: int) -> list[int]:
        """Some value for a blank leads `moved` to another verdict: the ways to rule that out."""
        given = moved & ~self._grid.unknown
        for region in self._suggester.compiled.regions:
            referred = given & region.refer_mask
            reached = region.reachable and not given & region.excluded & ~region.refer_mask
            if reached and (referred or region.verdict != "approved"):
                decidable = [region.refer_mask & ~self._grid.unknown] if referred else []
                return [*decidable, *self._out_of(region, given)]
        return []

    def _out_of(self, region: LeafRegion, given: int) -> Iterator[int]:
        """Either a blank on the way to the leaf is filled, or a given value leaves its region."""
        for axis in self._grid.axes.values():
            if not region.excluded & axis.all:
                continue
            inside = axis.all & ~region.excluded
            if not given & axis.all:
                yield axis.blank
            elif numbers := inside & axis.numbers:
                below = axis.numbers & (numbers & -numbers) - 1
                yield from (inside | below, inside | axis.numbers & ~below)
            else:
                yield inside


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
