"""A made-up applicant who lies in chosen cells, to show a letter that no row at hand would get."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loantree.model import Model
from loantree.tree.grid import Axis
from loantree.tree.walk import walk
from loantree.values.column import Value

MOST_CHANGES = 16
_ROUND = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)


class Goal(NamedTuple):
    axis: Axis
    cells: int


def applicant_meeting(model: Model, goals: Sequence[Goal], excluded: int) -> dict[str, Value]:
    """The model's example, changed an input at a time to meet `goals` and to avoid `excluded`.

    With goals, it would rather be declined, if only for an amount over its tier's limit. Ratios
    make this a search, which may stop short: check what it gives.
    """
    compiled, grid = model.compiled, model.compiled.grid
    inputs = model.example()
    excluded |= sum(axis.far for axis in grid.axes.values())

    def located(values: dict[str, Value]) -> int:
        return grid.locate(grid.with_derived(values))

    def misses(values: dict[str, Value]) -> tuple[int, ...]:
        cells = located(values)
        unmet = sum(not cells & goal.cells for goal in goals)
        passes = bool(goals) and walk(compiled, cells).decision != "declined"
        return unmet, len(compiled.knockouts.fired(cells)), (cells & excluded).bit_count(), passes

    for _ in range(MOST_CHANGES):
        cells = located(inputs)
        wrong = [goal.axis for goal in goals if not cells & goal.cells]
        wrong += [
            axis
            for axis in grid.axes.values()
            if axis.all & (cells & excluded | compiled.sheet.limits)
        ]
        wrong += [axis for rule in compiled.knockouts.fired(cells) for axis in rule.axes]
        names = sorted({name for axis in wrong for name in axis.feature.sources} & inputs.keys())
        options = [inputs | {name: one} for name in names for one in _values(grid.axes[name])]
        if (best := min([inputs, *options], key=misses)) is inputs:
            break
        inputs = best
    return inputs


def _values(axis: Axis) -> Iterator[Value]:
    """Round numbers, the nearest to the usual first, then those at a cut, and then the levels."""
    feature = axis.feature
    if axis.numbers:
        low, high = feature.trusted
        step, usual = feature.step, feature.median
        ladder = [0, *(one * 10**power for power in range(-3, 9) for one in _ROUND)]
        near = [cut + side * step for cut in axis.cuts for side in (-1, 0, 1)]
        for numbers in (feature.terms or [*ladder, *(-one for one in ladder)], near):
            stepped = {round(round(one / step) * step, 9) + 0.0 for one in numbers}
            inside = (one for one in stepped if low <= one <= high)
            yield from sorted(inside, key=lambda one: (abs(one - usual), one))
    yield from axis.levels_in(axis.possible & ~axis.unknown)
