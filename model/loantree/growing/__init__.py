"""Grow a tree from typed columns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loantree.column import NUMBER, Column, Flags
from loantree.growing.thresholds import roundest
from loantree.policy.sections import Growth
from loantree.tree import Node, Question, Split


@dataclass
class _Bud:
    rows: Any
    depth: int = 0
    low: float = 0.0
    high: float = 1.0
    best: Any = None
    children: Any = None


def _impurity(rows: Any, good: Any, growth: Growth) -> Any:
    rate = good / np.maximum(rows, 1)
    if growth.criterion == "gini":
        return good * (1 - rate)
    return -sum(rows * p * np.log(np.maximum(p, 1e-300)) for p in (rate, 1 - rate))


def _candidates(
    name: str, column: Column, good: Flags, direction: int, bud: _Bud, growth: Growth
) -> Iterator[tuple[float, Question, Flags]]:
    codes = np.full(len(good), NUMBER) if column.codes is None else column.codes
    numbers = np.full(len(good), np.nan) if column.numbers is None else column.numbers
    values, ranks = np.unique(numbers[codes == NUMBER], return_inverse=True)
    below = np.append(0, np.bincount(ranks).cumsum())[: max(len(values), 1)]
    below_good = np.append(0, np.bincount(ranks, good[codes == NUMBER]).cumsum())[: len(below)]
    held = sorted(set(codes.tolist()) - {NUMBER}, key=lambda code: good[codes == code].mean())
    for chosen in [part for at in range(len(held) + 1) for part in (held[:at], held[at:])]:
        inside = np.isin(codes, chosen)
        rows, goods = below + inside.sum(), below_good + good[inside].sum()
        rest, rest_good = len(good) - rows, good.sum() - goods
        gain = _impurity(len(good), good.sum(), growth) - _impurity(rows, goods, growth)
        gain -= _impurity(rest, rest_good, growth)
        gain[np.minimum(rows, rest) < (growth.min_leaf or 1)] = 0
        gain[1:][(direction * (rest_good * rows - goods * rest) < 0)[1:]] = 0
        at = int(gain.argmax())
        if gain[at] > 1e-9:
            cut = roundest(float(values[at - 1]), float(values[at])) if at else None
            unseen = [c for c in range(len(column.levels)) if c not in held]
            left = sorted(chosen + (unseen if rows[at] > rest[at] else []))
            question = Question(name, cut, tuple(column.levels[code] for code in left))
            yield gain[at], question, inside if cut is None else inside | (numbers < cut)


def grow(
    columns: Mapping[str, Column],
    good: Flags,
    keys: NDArray[np.uint64],
    growth: Growth,
    directions: Mapping[str, int],
    *,
    votes: bool,
    progress: Callable[[str], None],
) -> tuple[Node, dict[str, int]]:
    """The tree, and the non-zero directions that it obeys."""

    def sprout(bud: _Bud) -> _Bud:
        if bud.depth < (growth.max_depth or 32):
            found = (
                candidate
                for name, column in columns.items()
                for candidate in _candidates(
                    name,
                    column.take(bud.rows),
                    good[bud.rows],
                    directions.get(name, 0),
                    bud,
                    growth,
                )
            )
            bud.best = max(found, key=lambda candidate: candidate[0], default=None)
        return bud

    def freeze(bud: _Bud) -> Node:
        split = bud.children and Split(bud.best[1], *map(freeze, bud.children))
        rate = min(max(float(good[bud.rows].mean()), bud.low), bud.high)
        return Node(len(bud.rows), int(good[bud.rows].sum()), rate, split)

    root = sprout(_Bud(np.arange(len(good))))
    leaves = [root]
    while len(leaves) < (growth.max_leaves or (1024 if growth.max_depth else 32)):
        bud = max(leaves, key=lambda leaf: leaf.best[0] if leaf.best else 0)
        if not bud.best:
            break
        _, question, left = bud.best
        bud.children = [
            sprout(_Bud(bud.rows[side], bud.depth + 1, bud.low, bud.high)) for side in (left, ~left)
        ]
        if question.threshold is not None and (direction := directions.get(question.feature)):
            worse, better = bud.children[::direction]
            middle = (freeze(worse).probability + freeze(better).probability) / 2
            worse.high = better.low = middle
        leaves = [leaf for leaf in leaves if leaf is not bud] + bud.children
    return freeze(root), {name: way for name, way in directions.items() if way}
