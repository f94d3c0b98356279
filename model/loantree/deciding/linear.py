"""Limits on ratios as linear inequalities over their inputs, solved by elimination."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from loantree.policy.sections import RATIO_SCALE, Ratio


class Inequality(NamedTuple):
    """sum(weight × value) ≤ limit"""

    weights: dict[str, float]
    limit: float


def between(name: str, low: float, high: float) -> list[Inequality]:
    return [Inequality({name: -1.0}, -low), Inequality({name: 1.0}, high)]


def ratio_between(ratio: Ratio, low: float, high: float) -> list[Inequality]:
    """low ≤ ratio < high, multiplied out by the divisor, which is positive."""
    found = []
    for sign, end in ((-1.0, low), (1.0, high)):
        if math.isfinite(end):
            weights = {name: sign * weight for name, weight in ratio.sum.items()}
            weights[ratio.over] = weights.get(ratio.over, 0.0) - sign * _before_rounding(end)
            found.append(Inequality(weights, 0.0))
    return found


def substitute(system: Iterable[Inequality], values: Mapping[str, float]) -> list[Inequality]:
    return [
        Inequality(
            {name: weight for name, weight in weights.items() if name not in values},
            limit
            - sum([weight * values[name] for name, weight in weights.items() if name in values]),
        )
        for weights, limit in system
    ]


def solvable(system: list[Inequality]) -> bool:
    return interval(system, "") is not None


def interval(system: list[Inequality], name: str) -> tuple[float, float] | None:
    """The values of `name` for which the other unknowns have a solution."""
    for other in sorted({unknown for weights, _ in system for unknown in weights} - {name}):
        system = _eliminate(system, other)
    low, high = -math.inf, math.inf
    for weights, limit in system:
        weight = weights.get(name, 0.0)
        if weight > 0:
            high = min(high, limit / weight)
        elif weight < 0:
            low = max(low, limit / weight)
        elif limit < 0:
            return None
    return (low, high) if low <= high else None


def _eliminate(system: list[Inequality], name: str) -> list[Inequality]:
    """Fourier–Motzkin: each lower bound on `name` must lie below each upper bound."""
    uppers = [one for one in system if one.weights.get(name, 0.0) > 0]
    lowers = [one for one in system if one.weights.get(name, 0.0) < 0]
    rest = [one for one in system if not one.weights.get(name)]
    for upper in uppers:
        for lower in lowers:
            up, down = upper.weights[name], -lower.weights[name]
            weights = {
                other: upper.weights.get(other, 0.0) / up + lower.weights.get(other, 0.0) / down
                for other in (upper.weights | lower.weights)
                if other != name
            }
            rest.append(Inequality(weights, upper.limit / up + lower.limit / down))
    return rest


@lru_cache(maxsize=4096)
def _before_rounding(cut: float) -> float:
    """Where an exact quotient starts to round to `cut` or more."""
    return (math.ceil(Decimal(repr(cut)) * Decimal(RATIO_SCALE)) - 0.5) / RATIO_SCALE
