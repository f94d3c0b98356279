"""Fair lending, by protected column: approval rates by group, what drives a gap, and proxies."""

from collections import defaultdict
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from loantree.errors import DataError
from loantree.evaluation.groups import YOUNGER, Grouping
from loantree.evaluation.intervals import (
    FEWEST,
    SIGNIFICANT,
    Estimate,
    as_counts,
    chance_limit,
    p_of_gap,
    ratio,
    share,
)
from loantree.evaluation.prices import GroupRate, group_rates
from loantree.evaluation.sample import Sample
from loantree.explaining.paths import Branch, rule_words
from loantree.policy.rules import KnockoutRule
from loantree.training.auc import auc
from loantree.tree.compiled import CompiledNode, SplitNode
from loantree.tree.rules import CompiledRule
from loantree.values.column import NUMBER, Column, Flags, Floats, Integers
from loantree.values.weights import Weights, as_evidence, taken, total

Status: TypeAlias = Literal["reference", "not judged", "no gap", "gap", "unclear", "adverse"]

FOUR_FIFTHS = 0.8
REFERENCE_SHARE = 0.02
"""A smaller group is too often on top by luck to be the yardstick for the rest."""
PROXY = 0.65
"""The AUC from which an input is called a proxy. At 0.5 it says nothing about the group."""

HELD_UP = "Blanks and values that call for a person"

_Endpoint: TypeAlias = tuple[CompiledRule[KnockoutRule] | CompiledNode, bool]
"""Where a walk ended, and whether in an approval."""


class Impact(Struct, frozen=True):
    """`ratio` is the adverse impact ratio. Only the decision `approved` counts as an approval.

    A ratio under 0.8 is `adverse` when significant, else `unclear`. A significant shortfall at 0.8
    or more is a `gap`. Small groups, those who did not say and joint applications are `not judged`.
    `label` is the group with its meaning, where it is a code.
    """

    group: str
    label: str
    rows: int
    approved: int
    rate: Estimate
    ratio: Estimate | None
    p_value: float | None
    status: Status


class _Approvals(NamedTuple):
    """A group's real rows, and the `effective` approvals and rows that its rate goes by."""

    approved: int
    rows: int
    effective: tuple[float, float]


def impacts(grouping: Grouping, approved: Flags, weights: Weights = None) -> list[Impact]:
    """Largest group first."""
    counts = {}
    for at, name in enumerate(grouping.names):
        if total(rows := grouping.which == at, weights):
            effective = as_counts(own := approved[rows], taken(weights, rows))
            counts[name] = _Approvals(total(own, None), len(own), effective)
    reference = _reference(grouping, counts)
    found = [_impact(grouping, name, counts, reference) for name in counts]
    return sorted(found, key=lambda one: -one.rows)


def _reference(grouping: Grouping, counts: dict[str, _Approvals]) -> str | None:
    """Unless chosen, the most approved. For age it is the younger, as the older may be favoured."""
    if chosen := grouping.reference:
        hits, rows, _ = counts.get(chosen, (0, 0, None))
        if not hits or rows < FEWEST:
            raise DataError(
                f"{chosen!r} cannot be the reference for {grouping.column}: that takes {FEWEST} "
                f"rows and an approval, and it has {rows:,} with {hits:,} approved"
            )
        return chosen
    fewest = max(FEWEST, REFERENCE_SHARE * sum(one.rows for one in counts.values()))
    rates = {
        name: hits / size
        for name, (_, rows, (hits, size)) in counts.items()
        if hits and rows >= fewest and grouping.is_comparable(name)
    }
    return YOUNGER if YOUNGER in rates else max(rates, key=rates.__getitem__, default=None)


def _impact(
    grouping: Grouping, name: str, counts: dict[str, _Approvals], reference: str | None
) -> Impact:
    hits, rows, effective = counts[name]
    rate, label = share(*effective), grouping.label(name)
    if name == reference:
        return Impact(name, label, rows, hits, rate, Estimate(1.0, 1.0, 1.0), None, "reference")
    if reference is None or rows < FEWEST or not grouping.is_comparable(name):
        return Impact(name, label, rows, hits, rate, None, None, "not judged")
    against = ratio(rate, share(*counts[reference].effective))
    p_value = p_of_gap(*effective, *counts[reference].effective)
    status: Status = "gap" if p_value < SIGNIFICANT and against.value < 1 else "no gap"
    if round(against.value, 12) < FOUR_FIFTHS:
        status = "adverse" if p_value < SIGNIFICANT else "unclear"
    return Impact(name, label, rows, hits, rate, against, p_value, status)


class Driver(Struct, frozen=True):
    """`gap` is this question's part of the reference's approval rate less the group's."""

    feature: str | None
    question: str
    gap: float


class GapAttribution:
    """Splits a gap in approvals between two groups among the questions that open it.

    Each answer moves an applicant from one node's approval rate to the next one's, and those moves
    add up to the decision. So the groups' average moves at each question add up to the gap exactly.
    Applicants whose walks end alike move alike, so arrays have one entry for each endpoint.
    """

    def __init__(self, sample: Sample) -> None:
        knockouts = sample.model.compiled.knockouts
        endpoints: dict[_Endpoint, int] = {}
        places = []
        for applicant, end in zip(sample.scored.applicants, sample.scored.endings, strict=True):
            at = end.at or knockouts.fired(applicant)[0]
            places.append(endpoints.setdefault((at, end.decision == "approved"), len(endpoints)))
        self._endpoints = list(endpoints)
        self._which = np.array(places)[sample.scored.which[sample.scored.readable]]
        self._weights = taken(sample.weights, sample.scored.readable)
        self._rows = np.bincount(self._which, self._weights, len(endpoints))
        self._approved = np.array([approved for _, approved in endpoints])
        self._moves = defaultdict[tuple[str | None, str], Floats](lambda: np.zeros(len(endpoints)))
        here = np.ones(len(endpoints), dtype=np.bool_)
        for knockout in knockouts:
            fired = self._at(knockout)
            text = f"{': '.join(rule_words(knockout))} (knock-out)"
            self._split((knockout.axes[0].name, text), here, [fired, here := here & ~fired])
        self._descend(sample.model.compiled.root)

    def drivers(self, group: Flags, reference: Flags) -> list[Driver]:
        """Largest first. A negative part is a question that favours the group."""
        theirs, others = (
            np.bincount(self._which[rows], taken(self._weights, rows), len(self._endpoints))
            / total(rows, self._weights)
            for rows in (group, reference)
        )
        found = [
            Driver(*key, float(moves @ (others - theirs))) for key, moves in self._moves.items()
        ]
        return sorted(found, key=lambda driver: (-round(driver.gap, 12), driver.question))

    def _descend(self, at: CompiledNode) -> Flags:
        """Record the moves from `at` down. Returns the endpoints that lie there."""
        here = ended = self._at(at)
        if isinstance(at, SplitNode):
            left, right = self._descend(at.left), self._descend(at.right)
            here = left | right | ended
            text = f"{at.axis.feature.label}: {Branch.of_split(at, left=True).words()}"
            self._split((at.axis.name, text), here, [left, right, ended])
        self._split((None, HELD_UP), ended, [ended & self._approved, ended & ~self._approved])
        return here

    def _split(self, key: tuple[str | None, str], whole: Flags, parts: list[Flags]) -> None:
        for part in parts:
            self._moves[key][part] += self._rate(part) - self._rate(whole)

    def _rate(self, endpoints: Flags) -> float:
        rows = self._rows * endpoints
        return float(rows[self._approved].sum() / max(rows.sum(), 1))

    def _at(self, place: CompiledRule[KnockoutRule] | CompiledNode) -> Flags:
        return np.array([at is place for at, _ in self._endpoints])


class Proxy(Struct, frozen=True):
    """`auc` is how well the input alone tells `group` from the reference group."""

    feature: str
    label: str
    group: str
    auc: float
    flagged: bool


def binned(column: Column) -> Integers:
    """Each level by itself, and numbers by decile, so that a link need not be a straight line."""
    codes = np.full(len(column), NUMBER) if column.codes is None else column.codes.astype(np.intp)
    if column.numbers is not None and (numeric := codes == NUMBER).any():
        cuts = np.unique(np.quantile(column.numbers[numeric], np.arange(1, 10) / 10))
        codes[numeric] = len(column.levels) + np.searchsorted(cuts, column.numbers[numeric])
    return codes


def separation(
    bins: Integers, group: Flags, reference: Flags, weights: Weights = None
) -> float | None:
    """The AUC, or None when the two differ by no more than chance would give."""
    both = np.flatnonzero((group | reference) & (True if weights is None else weights > 0))
    group, weights = group[both], taken(weights, both)
    # From here on, a cell stands for all the rows of one bin on one side.
    cells, size = 2 * bins[both] + group, 2 * int(bins.max()) + 2
    each = np.bincount(cells, as_evidence(group, weights), size)
    rows = each[::2] + each[1::2]
    held = np.flatnonzero(each)
    inside, own = held % 2 == 1, each[held | 1] / rows[held // 2]
    overall = each[1::2].sum() / each.sum()
    # The likelihood-ratio test, as Pearson's is thrown by one member of a group in a rare bin.
    evidence = each[held] @ np.log(np.where(inside, own / overall, (1 - own) / (1 - overall)))
    if 2 * evidence <= chance_limit(int(np.count_nonzero(rows))):
        return None
    return auc(own, inside, np.bincount(cells, weights)[held].astype(np.int64))


class Audit(Struct, frozen=True):
    """`drivers` are for each group with a significant shortfall. `proxies` are strongest first.

    `reference` is the group that the others are compared with, if any could be.
    `rates` are the interest rates of approvals, under a rate sheet.
    """

    column: str
    basis: str
    reference: str | None
    groups: list[Impact]
    drivers: dict[str, list[Driver]]
    proxies: list[Proxy]
    rates: list[GroupRate] = []


def audit(sample: Sample, groupings: list[Grouping]) -> list[Audit]:
    if not groupings:
        return []
    attribution = GapAttribution(sample)
    bins = {
        name: binned(column.take(sample.scored.readable))
        for name, column in sample.scored.columns.items()
        if name in sample.model.features and name not in sample.scored.lacking
    }
    return [_audit(sample, grouping, attribution, bins) for grouping in groupings]


def _audit(
    sample: Sample, grouping: Grouping, attribution: GapAttribution, bins: dict[str, Integers]
) -> Audit:
    weights = taken(sample.weights, sample.scored.readable)
    groups = impacts(grouping, sample.scored.approved[sample.scored.readable], weights)
    judged = {one.group: one for one in groups if one.ratio}
    rows = {name: grouping.which == grouping.names.index(name) for name in judged}
    against = next((name for name in judged if judged[name].status == "reference"), None)
    rates = group_rates(grouping, sample.scored.rates[sample.scored.readable], weights, against)
    if against is None:
        return Audit(grouping.column, grouping.basis, None, groups, {}, [], rates)
    reference = rows[against]
    drivers = {
        name: [one for one in attribution.drivers(rows[name], reference) if abs(one.gap) > 1e-12]
        for name, impact in judged.items()
        if impact.status in ("gap", "adverse")
    }
    proxies = []
    for feature in sorted(bins.keys() - {grouping.column}):
        links = [
            (strength, name)
            for name, group in rows.items()
            if group is not reference
            and (strength := separation(bins[feature], group, reference, weights))
        ]
        if links:
            strength, name = max(links)
            label = sample.model.features[feature].label
            proxies.append(Proxy(feature, label, name, strength, strength >= PROXY))
    proxies.sort(key=lambda proxy: -proxy.auc)
    return Audit(grouping.column, grouping.basis, against, groups, drivers, proxies, rates)
