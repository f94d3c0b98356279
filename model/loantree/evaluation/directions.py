"""The monotonicity check, run again on the saved tree and told input by input."""

import numpy as np
from msgspec import Struct

from loantree.column import Column
from loantree.model import Model
from loantree.monotone import ordered_pairs


class DirectionCheck(Struct, frozen=True):
    """`direction` is 1 where higher never hurts, -1 where lower never does, and 0 for no promise.

    Of the `pairs` of leaves that improving the input moves between, `broken` lose probability.
    """

    feature: str
    label: str
    direction: int
    pairs: int
    broken: list[tuple[int, int]]


def check_directions(model: Model) -> list[DirectionCheck]:
    """One for each number that the tree asks about."""
    columns = {
        name: Column(np.empty(0) if one.input.kind == "number" else None, None, one.input.levels)
        for name, one in model.features.items()
    }
    chances = [leaf.probability for leaf in model.tree.leaves()]
    checks = []
    for name in sorted(
        {one.feature for one in model.tree.questions() if one.threshold is not None}
    ):
        direction = model.training.directions.get(name, 0)
        pairs = ordered_pairs(model.tree, columns, {name: direction})
        broken = [(worse, better) for worse, better in pairs if chances[worse] > chances[better]]
        checks.append(
            DirectionCheck(name, model.features[name].label, direction, len(pairs), broken)
        )
    return checks
