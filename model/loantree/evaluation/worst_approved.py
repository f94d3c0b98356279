"""The worst applicant whom a model approves: in its worst approving leaf, at every limit.

Each value is tried by the whole walk, so knock-outs, referrals and ratios all have their say.
"""

import math
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
from msgspec import Struct

from loantree.evaluation.sample import Sample
from loantree.training.auc import auc
from loantree.tree.compiled import LeafRegion
from loantree.tree.grid import Axis
from loantree.values.column import Value
from loantree.values.parsing import bounds_of
from loantree.values.weights import rate, taken

PASSES = 3
"""Moving one input may free another, through a ratio or a neighbouring leaf."""


class WorstValue(Struct, frozen=True):
    """`unseen` marks a number that lies beyond all of training's."""

    feature: str
    label: str
    text: str
    unseen: bool


class WorstApproved(Struct, frozen=True):
    """`applicant` is made up, and can be sent as it stands. `values` include the ratios."""

    applicant: dict[str, Value]
    probability: float
    leaf: int
    explanation: str
    values: list[WorstValue]


def worst_approved(sample: Sample) -> WorstApproved | None:
    """None if no approved applicant is found to start from."""
    search, model = _Descent(sample), sample.model
    regions = sorted(
        model.compiled.approving, key=lambda one: (one.node.probability, one.leaf.number)
    )
    for region in regions:
        for start in search.starts(region):
            if search.approves(start, region.node.probability):
                return _described(sample, search.worst(start, region.node.probability))
    return None


def _described(sample: Sample, applicant: dict[str, Value]) -> WorstApproved:
    model = sample.model
    decision, values = model.explain(applicant), []
    for name, value in sorted(model.with_derived(applicant).items()):
        feature = model.compiled.grid.axes[name].feature
        seen = feature.input.percentiles
        unseen = isinstance(value, float) and bool(seen) and not seen[0] <= value <= seen[-1]
        if feature.derived and isinstance(value, float):
            text = feature.show_about(value)
        else:
            text = feature.show(value)
        values.append(WorstValue(name, feature.label, text, unseen))
    assert decision.leaf
    assert decision.probability is not None
    number = decision.leaf.number
    return WorstApproved(applicant, decision.probability, number, decision.explanation, values)


class _Descent:
    def __init__(self, sample: Sample) -> None:
        self._sample, self._model = sample, sample.model
        self._axes = sample.model.compiled.grid.inputs
        self._options = {axis: self._worst_first(axis) for axis in self._axes}

    def approves(self, applicant: dict[str, Value], most: float) -> bool:
        """Whether the applicant is approved, at no higher a probability than `most`."""
        ending = self._model.walk(applicant)
        return ending.decision == "approved" and (ending.probability or 0) <= most

    def starts(self, region: LeafRegion) -> Iterator[dict[str, Value]]:
        """Applicants who may be approved there. A ratio's limits can rule out the made-up ones."""
        fitting = {
            axis: [
                value
                for value in (axis.feature.usual, *reversed(options), *axis.levels)
                if axis.cell(value) & axis.possible & ~region.excluded
            ]
            for axis, options in self._options.items()
        }
        if all(fitting.values()):
            usual = {axis.name: values[0] for axis, values in fitting.items()}
            yield usual
            grid = self._model.compiled.grid
            for axis in (one for one in grid.inputs if one.feature.is_operand):
                numbers = dict.fromkeys(axis.feature.input.percentiles)
                yield from (usual | {axis.name: number} for number in numbers)
        scored = self._sample.scored
        rows = np.flatnonzero(scored.approved & (scored.leaves == region.leaf.number))
        for values in sorted(scored.values(rows), key=repr)[:1]:
            yield {axis.name: values[axis.name] for axis in self._axes}

    def worst(self, applicant: dict[str, Value], most: float) -> dict[str, Value]:
        for _ in range(PASSES):
            for axis in self._axes:
                applicant = applicant | {axis.name: self._worst_value(axis, applicant, most)}
        return applicant

    def _worst_value(self, axis: Axis, applicant: dict[str, Value], most: float) -> Value:
        def holds(value: Value) -> bool:
            return self.approves(applicant | {axis.name: value}, most)

        options, own = self._options[axis], applicant[axis.name]
        if isinstance(own, float) and len(options) > 1:
            options = sorted(
                {*options, own}, key=_number, reverse=options[0] != min(options, key=_number)
            )
        at = next((at for at, value in enumerate(options) if holds(value)), None)
        if at is None or not at or not isinstance(options[at], float) or axis.feature.input.terms:
            return own if at is None else options[at]
        # A ratio's limit lies between two of its input's own, and is found by halving.
        inside, outside, step = _number(options[at]), _number(options[at - 1]), axis.feature.step
        while (
            min(inside, outside)
            < (middle := _in_steps((inside + outside) / 2, step))
            < max(inside, outside)
        ):
            inside, outside = (middle, outside) if holds(middle) else (inside, middle)
        return inside

    def _worst_first(self, axis: Axis) -> list[Value]:
        """The values worth trying: categories, or the numbers on each side of every cut."""
        feature, training = axis.feature, self._model.training
        if feature.input.kind == "category":
            return [*(training.orders.get(axis.name) or self._by_bad_rate(axis))]
        seen, step = feature.input.percentiles, feature.step
        numbers = {*seen[:1], *seen[-1:]}
        for cut in axis.cuts:
            near = _in_steps(cut, step)
            numbers |= {_in_steps(near + way * step, step) for way in (-1, 0, 1)}
            numbers |= {one for one in (cut, math.nextafter(cut, -math.inf)) if _is_short(one)}
        low, high = bounds_of(feature.spec)
        valid = (0.0, 1.0) if feature.flag else feature.input.terms or numbers
        rising = sorted(one + 0.0 for one in valid if low <= one <= high)
        return [*rising[:: training.directions.get(axis.name) or self._leaning(axis)]]

    def _by_bad_rate(self, axis: Axis) -> list[str]:
        sample = self._sample
        column = sample.scored.columns[axis.name]

        def good_rate(level: str) -> float:
            rows = sample.known & column.holds([level])
            return rate(sample.good[rows], taken(sample.weights, rows)) if rows.any() else 1.0

        return sorted(filter(None, axis.feature.input.levels), key=good_rate)

    def _leaning(self, axis: Axis) -> int:
        """For a number with no direction: away from a rule, or else as the file leans."""
        for rule, condition in self._model.policy.conditions_on(axis.name):
            if condition.side:
                return condition.side if rule.favors else -condition.side
        sample = self._sample
        numbers = sample.scored.columns[axis.name].numbers
        assert numbers is not None
        rows = sample.known & ~np.isnan(numbers)
        good = sample.good[rows]
        mixed = good.any() and not good.all()
        return -1 if mixed and auc(numbers[rows], good, taken(sample.weights, rows)) < 0.5 else 1


def _number(value: Value) -> float:
    assert isinstance(value, float)
    return value


def _in_steps(number: float, step: float) -> float:
    return float(round(number / step) * Decimal(repr(step)))


def _is_short(number: float) -> bool:
    """Whether a person could have written it, unlike a cut that lies just above a limit."""
    return number == float(f"{number:.12g}") and (not number or abs(number) > 1e-300)
