"""Where each input may be moved, and how far away that is."""

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice, product

from loantree.column import Value
from loantree.deciding import linear
from loantree.deciding.cells import Grid, just_above

CATEGORY_DISTANCE = 50.0
"""In percentiles. Categories have no order, so any switch counts as half the range."""

TRIES = 2000
"""Steps of one input that are tried, between two ratios' limits, before the gap counts as shut."""


class Mover:
    """One input that may change. Its numbers are whole steps, which are counted in integers."""

    def __init__(self, grid: Grid, name: str, direction: int, lowest: float = -math.inf) -> None:
        self.axis = axis = grid.axes[name]
        self.feature, self.direction = axis.feature, direction
        self._step = Decimal(repr(axis.feature.step))
        divides = any(ratio.over == name for ratio in grid.ratios.values())
        self._lowest = max(lowest, just_above(0)) if divides else lowest  # zero would blank a ratio
        self._codes = {_number(level) for level in axis.levels if level}
        self._percentile = lru_cache(maxsize=1024)(self.feature.percentile)
        self._runs = lru_cache(maxsize=1024)(self._find_runs)

    def nearest(self, value: Value, excluded: int) -> float | str | None:
        """The closest value outside `excluded` that is neither a blank nor a code."""
        if not self.axis.numbers:
            open_cells = self.axis.routed & ~excluded
            return next(filter(None, self.axis.levels_in(open_cells)), None)
        start = self._start(value)
        options = [
            low if start <= low else high if start >= high else next(self.steps(start, low, high))
            for low, high in self.runs(value, excluded)
        ]
        if len(options) == 1:
            return options[0]
        return min(options, key=lambda option: self.distance(value, option), default=None)

    def runs(self, value: Value, excluded: int) -> Sequence[tuple[float, float]]:
        """The first and last value of each run of steps that `value` may move to."""
        runs = self._runs(excluded & self.axis.all)
        if not self.direction or not isinstance(value, float):
            return runs
        if self.direction > 0:
            return [
                (low if value <= low else next(self.steps(value, value, high)), high)
                for low, high in runs
                if value <= high
            ]
        return [
            (low, high if value >= high else next(self.steps(value, low, value)))
            for low, high in runs
            if value >= low
        ]

    def steps(self, start: Value, low: float, high: float) -> Iterator[float]:
        """The steps from `low` to `high`, both included, outward from the one nearest `start`."""
        first, last = self._count_up(low), -self._count_up(-high)
        middle = min(max(round(self._start(start) / self.feature.step), first), last)
        for gap in range(max(middle - first, last - middle) + 1 if first <= last else 0):
            for count in dict.fromkeys((middle + gap, middle - gap)):
                if first <= count <= last and (value := self._at(count)) not in self._codes:
                    yield value

    def distance(self, old: Value, new: float | str) -> float:
        """In training percentiles. A blank or a code starts from the median."""
        if isinstance(new, str):
            return CATEGORY_DISTANCE
        start, percentile = self._start(old), self._percentile
        # Beyond the training range all percentiles are equal, and the nearer value must still win.
        beyond = abs(new - start) / (abs(new) + abs(start) + 1) * 1e-6
        return abs(percentile(new) - percentile(start)) + beyond

    def _start(self, value: Value) -> float:
        return value if isinstance(value, float) else self.feature.median

    def _find_runs(self, excluded: int) -> list[tuple[float, float]]:
        runs = []
        for low, beyond in self.axis.spans(self.axis.possible & ~excluded):
            low, high = max(low, self._lowest), math.nextafter(beyond, -math.inf)
            if (first := next(self.steps(low, low, high), None)) is not None:
                runs.append((first, next(self.steps(high, low, high))))
        return runs

    def _at(self, count: int) -> float:
        return float(count * self._step)

    def _count_up(self, number: float) -> int:
        """The first step at or above `number`."""
        return math.ceil(Decimal(repr(number)) / self._step)


def move_operands(
    grid: Grid, movers: Sequence[Mover], values: Mapping[str, Value], excluded: int
) -> dict[str, float] | None:
    """New values for `movers` that keep themselves and every ratio out of `excluded`."""
    moving = {mover.axis.name for mover in movers}
    still = {n: v for n, v in values.items() if isinstance(v, float) and n not in moving}
    choices: list[list[list[linear.Inequality]]] = []
    for axis, ratio in grid.ratios.items():
        if not excluded & axis.all:
            continue
        if (
            all(name in moving or name in still for name in ratio.operands)
            and still.get(ratio.over) != 0
        ):
            runs = axis.spans(axis.numbers & ~excluded)
            choices.append([linear.ratio_between(ratio, *run) for run in runs])
        elif excluded & axis.blank:
            return None
    for mover in movers:
        name = mover.axis.name
        choices.append([linear.between(name, *run) for run in mover.runs(values[name], excluded)])
    systems = (linear.substitute(chain(*chosen), still) for chosen in product(*choices))
    points = [point for system in systems if (point := _settle(system, movers, values))]
    return min(points, key=lambda point: point[0])[1] if points else None


def _settle(
    system: list[linear.Inequality], movers: Sequence[Mover], values: Mapping[str, Value]
) -> tuple[float, dict[str, float]] | None:
    """A solution in whole steps, with its distance.

    For one input it is the nearest. With more, the first is tried at both ends of its range and
    in the middle, and then at each step until the others fit.
    """
    if not movers:
        return (0.0, {}) if linear.solvable(system) else None
    mover, *rest = movers
    name = mover.axis.name
    if not (span := linear.interval(system, name)):
        return None

    def solve(value: float) -> tuple[float, dict[str, float]] | None:
        others = _settle(linear.substitute(system, {name: value}), rest, values)
        if others is None:
            return None
        return others[0] + mover.distance(values[name], value), {name: value, **others[1]}

    tried = map(solve, islice(mover.steps(values[name], *span), TRIES))
    if not (nearest := next(filter(None, tried), None)) or not rest:
        return nearest
    starts = (span[0], (span[0] + span[1]) / 2, span[1])
    spread = [solve(next(mover.steps(start, *span))) for start in starts]
    return min([nearest, *filter(None, spread)], key=lambda point: point[0])


def _number(code: str) -> float | None:
    try:
        return float(code)
    except ValueError:
        return None
