"""Limits on derived inputs as linear inequalities, and the solver for them."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from loantree.policy.derived import Derived, least_unrounded
from loantree.values.column import Floats

Inequality: TypeAlias = dict[str, float]
"""Weights by input. It holds where the weighted sum of the inputs is at most zero."""

ONE = ""
"""Stands for an input that is always 1, so that its weight is a constant."""

_OPTIONS = {
    "output_flag": False,
    "threads": 1,  # so that a process that has solved may still fork
    "presolve": "off",
    "primal_feasibility_tolerance": 1e-9,
    # Limits on work and not on time, so that answers repeat.
    "simplex_iteration_limit": 500,
    "mip_max_nodes": 50,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
_MAGNIFIED, _TOLERANCE = 1e4, 1e-9
"""Ratios have nine decimals. At this scale the last is well clear of the solver's tolerance."""


class UnsolvedError(Exception):
    """The solver reached a limit with neither a solution nor a proof that there is none."""


def between(derived: Derived, low: float, high: float, term: float = 1.0) -> list[Inequality]:
    """low ≤ value < high, over its operands. A ratio is multiplied out by its positive divisor."""
    found, over = [], derived.over or ONE
    for sign, end in ((-1.0, low), (1.0, high)):
        if math.isfinite(end):
            edge = least_unrounded(end)
            if over == ONE and sign > 0:  # a large sum has no ninth decimal to keep it clear
                edge -= 4 * math.ulp(edge)
            weights = {name: sign * weight for name, weight in derived.numerator(term).items()}
            weights[over] = weights.get(over, 0.0) - sign * edge
            found.append({name: weight for name, weight in weights.items() if weight})
    return found


def solvable(
    system: Sequence[Inequality],
    bounds: Mapping[str, tuple[float, float]],
    sizes: Mapping[str, float],
    positive: set[str],
) -> bool:
    """Whether some inputs within `bounds` meet the system. `sizes` are their usual magnitudes.

    Near zero every such system is met within a tolerance. So all the inputs and their bounds are
    multiplied by one more unknown, which lets the `positive` ones be held far from zero.
    """
    names = list(bounds)
    rows = [[*(one.get(name, 0.0) * sizes[name] for name in names), 0.0] for one in system]
    for name, (low, high) in bounds.items():
        own = [sizes[name] * (other == name) for other in names]
        rows += [[*own, -high]] if math.isfinite(high) else []
        rows += [[*(-size for size in own), low]] if math.isfinite(low) else []
    return _solvable(tuple(map(tuple, rows)), tuple(name in positive for name in names))


@lru_cache(maxsize=4096)
def _solvable(rows: tuple[tuple[float, ...], ...], positive: tuple[bool, ...]) -> bool:
    """Remembered, since a tree is compiled many times as it is trained or edited."""
    matrix = np.array(rows)
    matrix /= np.abs(matrix).max(axis=1, keepdims=True).clip(1e-300)
    # The last unknown is the most by which a row is missed, so there is always a solution.
    matrix = np.column_stack([matrix, np.full(len(rows), -1.0)])
    lower = np.array([*(_MAGNIFIED if one else -np.inf for one in positive), _MAGNIFIED, 0])
    costs, upper = np.eye(len(lower))[-1], np.full(len(lower), np.inf)
    with suppress(UnsolvedError):
        found = minimise(costs, lower, upper, matrix, np.zeros(len(rows)))
        return found is not None and bool(found[-1] <= _TOLERANCE)
    return True


def minimise(
    costs: Floats, lower: Floats, upper: Floats, matrix: Floats, limits: Floats, whole: bool = False
) -> Floats | None:
    """The cheapest `x` within the bounds with `matrix @ x ≤ limits`, or None if there is none."""
    import highspy  # only a model with ratios needs it

    solver: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in _OPTIONS.items():
        solver.setOptionValue(option, value)
    rows, columns = matrix.shape
    places = np.arange(matrix.size, dtype=np.int32)
    solver.passModel(
        *(columns, rows, matrix.size, highspy.MatrixFormat.kRowwise, highspy.ObjSense.kMinimize),
        *(0.0, costs, lower, upper, np.full(rows, -np.inf), limits),
        *(places[::columns], places % columns, matrix.ravel(), np.full(columns, whole, np.int32)),
    )
    solver.run()
    if solver.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible:
        return np.array(solver.getSolution().col_value)
    if solver.getModelStatus() != highspy.HighsModelStatus.kInfeasible:
        raise UnsolvedError
    return None
