"""The decision as one formula: `deciding.walk` and `deciding.blanks` for all applicants at once.

Each test below holds a subtree once, so that size follows the leaves and not the patterns of
blanks. The larger side of a fork carries on its parent's list of cases, so that nesting follows
the logarithm of the leaves and not the depth: SQLite's parser has a small stack.
"""

from collections.abc import Callable, Set
from functools import lru_cache
from typing import TypeAlias

from loantree.deciding.blanks import blanking, suppliable
from loantree.deciding.cells import Axis, just_above
from loantree.deciding.regions import Box, Fork, Regions
from loantree.decision import Verdict
from loantree.exporting.logic import Formula, all_of, among, any_of, choice, simplified

Side: TypeAlias = tuple[int, Fork | Box]


def decision_formula(regions: Regions) -> Formula:
    """It gives None for a value that `decide` refuses, which is in its number's `unseen` cell."""
    grid, root = regions.grid, regions.root
    numbers = [axis for axis in grid.inputs if axis.numbers]
    tests = _Tests(regions)
    doubted = tests.walk(root, lambda _: False, doubted=True, stopped=False)
    whom = choice((doubted, "referred"), (tests.stranded(), "referred"), otherwise="incomplete")
    formula = choice(
        *((among(axis, axis.unseen), None) for axis in numbers),
        *((among(gate.axis, gate.fires), "declined") for gate in regions.gates),
        (tests.touches(regions.gate_doubt), "referred"),
        (tests.held(), whom),
        otherwise=tests.walk(root, lambda box: box.verdict, doubted="referred"),
    )
    empty = sum(map(out_of_bounds, numbers)) + sum(axis.unseen for axis in grid.ratios)
    return simplified(formula, ~empty)


def out_of_bounds(axis: Axis) -> int:
    """The cells of the numbers that the policy rules out."""
    low, high = axis.feature.terms.min, axis.feature.terms.max
    below = 0 if low is None else axis.below(low)
    return below | (0 if high is None else axis.numbers & ~axis.below(just_above(high)))


class _Tests:
    def __init__(self, regions: Regions) -> None:
        self._grid, self._root = regions.grid, regions.root
        self._axes = list(regions.grid.axes.values())
        self._gated = {gate.axis for gate in regions.gates if gate.fires & gate.axis.possible}

    def touches(self, cells: int) -> Formula:
        return any_of(*(among(axis, cells) for axis in self._axes if axis.all & cells))

    def walk(
        self,
        at: Fork | Box,
        ended: Callable[[Box], Formula],
        doubted: Formula,
        stopped: bool | None = None,
    ) -> Formula:
        """Follow the applicant's path. `stopped` is for a blank with no route, if one can come."""
        if isinstance(at, Box):
            return ended(at)
        (cells, smaller), (_, larger) = _sides(at)
        unrouted = 0 if stopped is None else at.axis.unknown & ~at.axis.routed
        return choice(
            (self.touches(at.doubt), doubted),
            (among(at.axis, unrouted), stopped),
            (among(at.axis, cells), self.walk(smaller, ended, doubted, stopped)),
            otherwise=self.walk(larger, ended, doubted, stopped),
        )

    def held(self) -> Formula:
        """Whether a blank holds the decision up."""
        gated = sum(axis.unknown for axis in self._gated)
        return all_of(
            self.touches(self._grid.unknown),
            any_of(
                self.walk(self._root, lambda _: False, doubted=False, stopped=True),
                all_of(self.touches(gated), self._may_give(self._root, {"approved", "referred"})),
                self._in_doubt(self._root),
            ),
        )

    def stranded(self) -> Formula:
        """For a decision that is held up: whether it waits for what the applicant cannot supply."""
        not_declined = any_of(
            self._may_give(self._root, {"approved", "referred"}),
            choice((self._may_give(self._root, {"declined"}), False), otherwise=True),
        )
        return any_of(
            *(
                all_of(
                    among(axis, axis.unknown),
                    self.touches(cells),
                    any_of(axis in self._gated and not_declined, self._waits_for(axis, self._root)),
                )
                for axis in self._axes
                if (cells := self._unsupplied(axis))
            )
        )

    def _unsupplied(self, axis: Axis) -> int:
        """The cells that leave `axis` blank, and that the applicant cannot fill in."""
        cells = sum(blanking(axis, one) & ~suppliable(one) for one in self._grid.behind(axis))
        return cells if axis.feature.ratio else cells & axis.unknown

    def _waits_for(self, axis: Axis, at: Fork | Box) -> Formula:
        """Whether a blank `axis` matters. If it does to a question, it does to any above that."""
        if isinstance(at, Box):
            return False
        if at.axis is not axis:
            return self._either_side(at, False, lambda below: self._waits_for(axis, below))
        matters = self._in_doubt(at) if axis.blank & axis.routed else True
        return choice((self.touches(at.doubt), False), otherwise=matters)

    def _in_doubt(self, at: Fork | Box) -> Formula:
        """Whether values for the blanks could lead from `at` to different verdicts."""
        return any_of(
            all_of(self._may_give(at, {"approved"}), self._may_give(at, {"declined", "referred"})),
            all_of(self._may_give(at, {"referred"}), self._may_give(at, {"declined"})),
        )

    def _may_give(self, at: Fork | Box, verdicts: Set[Verdict]) -> Formula:
        if isinstance(at, Fork):
            return self._either_side(
                at, "referred" in verdicts, lambda below: self._may_give(below, verdicts)
            )
        if at.verdict not in verdicts:
            return False
        # A leaf that no valid applicant reaches counts only where the walk itself ends there.
        return at.reachable or all_of(*(among(axis, ~at.excluded) for axis in self._axes))

    def _either_side(
        self, at: Fork, doubted: bool, holds: Callable[[Fork | Box], Formula]
    ) -> Formula:
        """Whether something holds on the applicant's side of a fork. A blank is on both sides."""
        axis = at.axis
        (cells, smaller), (others, larger) = _sides(at)
        return choice(
            (self.touches(at.doubt), doubted),
            (all_of(among(axis, cells | axis.unknown), holds(smaller)), True),
            (among(axis, ~(others | axis.unknown)), False),
            otherwise=holds(larger),
        )


def _sides(fork: Fork) -> list[Side]:
    """Each side with its cells, the one with fewer leaves first."""
    sides = [(fork.left_cells, fork.left), (fork.right_cells, fork.right)]
    return sorted(sides, key=lambda side: _leaves(side[1]))


@lru_cache(maxsize=4096)
def _leaves(at: Fork | Box) -> int:
    return 1 if isinstance(at, Box) else _leaves(at.left) + _leaves(at.right)
