"""Approval rates by group, each against a reference group."""

from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct

from loantree.column import Flags
from loantree.errors import DataError
from loantree.evaluation.fairness.groups import YOUNGER, Grouping, is_unstated
from loantree.evaluation.intervals import Estimate, p_of_gap, ratio, share

Status: TypeAlias = Literal["reference", "not judged", "no gap", "gap", "unclear", "adverse"]

FOUR_FIFTHS = 0.8
SIGNIFICANT = 0.05
FEWEST = 30
REFERENCE_SHARE = 0.02
"""A smaller group is too often on top by luck to be the yardstick for the rest."""


class Impact(Struct, frozen=True):
    """`ratio` is the adverse impact ratio. Only the decision `approved` counts as an approval.

    A ratio under 0.8 is `adverse` when significant, else `unclear`. A significant shortfall at 0.8
    or more is a `gap`. Small groups, and those who did not say, are `not judged`.
    """

    group: str
    rows: int
    approved: int
    rate: Estimate
    ratio: Estimate | None
    p_value: float | None
    status: Status


def impacts(grouping: Grouping, approved: Flags) -> list[Impact]:
    """Largest group first."""
    rows = np.bincount(grouping.which, minlength=len(grouping.names)).tolist()
    hits = np.bincount(grouping.which[approved], minlength=len(rows)).tolist()
    counts = {name: (hits[at], rows[at]) for at, name in enumerate(grouping.names) if rows[at]}
    reference = _chosen(grouping, counts) or _reference(counts)
    found = [_impact(name, counts, reference) for name in counts]
    return sorted(found, key=lambda one: -one.rows)


def _chosen(grouping: Grouping, counts: dict[str, tuple[int, int]]) -> str | None:
    if name := grouping.reference:
        hits, rows = counts.get(name, (0, 0))
        if not hits or rows < FEWEST:
            raise DataError(
                f"{name!r} cannot be the reference for {grouping.column}: that takes {FEWEST} "
                f"rows and an approval, and it has {rows:,} with {hits:,} approved"
            )
    return name


def _reference(counts: dict[str, tuple[int, int]]) -> str | None:
    """The group approved most often. For age it is the younger, as the older may be favoured."""
    fewest = max(FEWEST, REFERENCE_SHARE * sum(rows for _, rows in counts.values()))
    rates = {
        name: hits / rows
        for name, (hits, rows) in counts.items()
        if hits and rows >= fewest and not is_unstated(name)
    }
    return YOUNGER if YOUNGER in rates else max(rates, key=rates.__getitem__, default=None)


def _impact(name: str, counts: dict[str, tuple[int, int]], reference: str | None) -> Impact:
    hits, rows = counts[name]
    rate = share(hits, rows)
    if name == reference:
        return Impact(name, rows, hits, rate, Estimate(1.0, 1.0, 1.0), None, "reference")
    if reference is None or rows < FEWEST or is_unstated(name):
        return Impact(name, rows, hits, rate, None, None, "not judged")
    against, p_value = (
        ratio(rate, share(*counts[reference])),
        p_of_gap(hits, rows, *counts[reference]),
    )
    status: Status = "gap" if p_value < SIGNIFICANT and against.value < 1 else "no gap"
    if round(against.value, 12) < FOUR_FIFTHS:
        status = "adverse" if p_value < SIGNIFICANT else "unclear"
    return Impact(name, rows, hits, rate, against, p_value, status)
