"""The knock-outs and the tree, compiled onto a grid of cells."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, product

from loantree.deciding import linear
from loantree.deciding.cells import Axis, Grid, just_above
from loantree.decision import Leaf, Verdict
from loantree.policy.sections import Knockout
from loantree.tree import Node


@dataclass(frozen=True, slots=True, eq=False)
class Gate:
    """A knock-out rule, with the cells on which it fires."""

    rule: Knockout
    axis: Axis
    fires: int


@dataclass(frozen=True, slots=True, eq=False)
class Box:
    """A leaf, as the applicants who pass the knock-outs and reach it.

    `excluded` are the cells that go elsewhere, and `doubt` those that are referred on the way.
    `needs` are the blanks without which nobody gets here.
    """

    node: Node
    leaf: Leaf
    verdict: Verdict
    excluded: int
    doubt: int
    needs: int
    reachable: bool


@dataclass(frozen=True, slots=True, eq=False)
class Fork:
    """A question. A cell of its axis that is on neither side ends the walk here.

    `arriving` are the cells of the axis that the questions above let through.
    """

    node: Node
    axis: Axis
    threshold: float | None
    left_cells: int
    right_cells: int
    arriving: int
    doubt: int
    left: "Fork | Box"
    right: "Fork | Box"


def gates(grid: Grid, knockouts: tuple[Knockout, ...]) -> list[Gate]:
    return [Gate(rule, grid.axes[rule.input], grid.fires(rule)) for rule in knockouts]


class Regions:
    def __init__(
        self,
        grid: Grid,
        tree: Node,
        knockouts: tuple[Knockout, ...],
        verdict_of: Callable[[float], Verdict],
    ) -> None:
        self.grid = grid
        self._verdict_of = verdict_of
        self.gates = gates(grid, knockouts)
        self.fires = self.gate_doubt = 0
        for gate in self.gates:
            self.fires |= gate.fires
            self.gate_doubt |= grid.doubt(gate.axis)
        self.boxes: list[Box] = []
        self.root = self._compile(tree, 0, self.gate_doubt)
        self.approving = [box for box in self.boxes if box.verdict == "approved" and box.reachable]

    def _compile(self, node: Node, excluded: int, doubt: int) -> Fork | Box:
        if not node.split:
            return self._box(node, excluded | self.fires, doubt)
        question = node.split.question
        axis = self.grid.axes[question.feature]
        left = axis.of_levels(question.left)
        if question.threshold is not None:
            left |= axis.below(question.threshold)
        right = (axis.numbers | axis.routed) & ~left
        unrouted = axis.all & ~left & ~right
        here = self.grid.doubt(axis) | unrouted & ~axis.unknown
        return Fork(
            node,
            axis,
            question.threshold,
            left,
            right,
            axis.all & ~excluded,
            here,
            self._compile(node.split.left, excluded | right | unrouted, doubt | here),
            self._compile(node.split.right, excluded | left | unrouted, doubt | here),
        )

    def _box(self, node: Node, excluded: int, doubt: int) -> Box:
        room = {axis: axis.possible & ~excluded for axis in self.grid.axes.values()}
        reachable = all(room.values())
        if reachable and not self._ratios_fit(room):
            room |= {axis: axis.blank for axis in self.grid.ratios if room[axis] & axis.blank}
            reachable = self._ratios_fit(room)
        needs = sum(axis.blank for axis, cells in room.items() if cells == axis.blank)
        leaf = Leaf(len(self.boxes), node.rows, node.good)
        box = Box(node, leaf, self._verdict_of(node.probability), excluded, doubt, needs, reachable)
        self.boxes.append(box)
        return box

    def _ratios_fit(self, room: dict[Axis, int]) -> bool:
        """Whether some inputs within `room` give ratios that are also within it."""
        system: list[linear.Inequality] = []
        choices = []
        for axis, ratio in self.grid.ratios.items():
            spans = {source.name: source.spans(room[source]) for source in self.grid.behind(axis)}
            defined = all(spans.values()) and spans[ratio.over][-1][1] > just_above(0)
            if not (defined and room[axis] & axis.numbers):
                if not room[axis] & axis.blank:
                    return False
                continue
            for name, runs in spans.items():
                high = math.nextafter(runs[-1][1], -math.inf)
                low = max(runs[0][0], high * 1e-12) if name == ratio.over else runs[0][0]
                system += linear.between(name, low, high)
            choices.append([linear.ratio_between(ratio, *run) for run in axis.spans(room[axis])])
        return any(linear.solvable([*system, *chain(*chosen)]) for chosen in product(*choices))
