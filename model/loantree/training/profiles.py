"""What a model stores about each column that it reads."""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Literal

import numpy as np

from loantree.compliance.permits import as_rules_read
from loantree.dataset.reading import Dataset
from loantree.policy.input_specs import Band
from loantree.training.scales import declared_inputs
from loantree.tree.nodes import Question
from loantree.values.column import Column, Floats, Integers
from loantree.values.inputs import Extreme, Input, written_limit
from loantree.values.loan_term import is_term
from loantree.values.numbers import NumberFormat
from loantree.values.weights import Weights

SAMPLE = 10_000
"""Percentiles of a larger dataset come from about this many rows, chosen by their content."""
FEW_VALUES = 12
MOST_TERMS = 480


def profile_inputs(dataset: Dataset, questions: Sequence[Question]) -> tuple[Input, ...]:
    """Of what the questions and the rules ask about, and the inputs behind those."""
    names = [*(one.feature for one in questions), *dataset.policy.ruled]
    return _profiles(dataset, dataset.policy.with_operands(names), questions)


def profile_evidence(
    dataset: Dataset,
    inputs: Sequence[Input],
    directions: Mapping[str, int],
    earlier: Mapping[str, Extreme],
) -> tuple[dict[str, Extreme], tuple[Input, ...]]:
    """The risky end of each number that has a direction, and the inputs that nothing asks about.

    What a starting model saw `earlier` counts as seen, even where these rows hold no number.
    """
    asked, columns = {one.name for one in inputs}, dataset.all_columns | dataset.derived
    # A column that is dropped or left out counts only if a rule or ratio uses it.
    usable = dataset.policy.with_operands([*asked, *dataset.columns, *dataset.derived])
    usable &= columns.keys()
    extremes = {}
    for name in sorted(usable & directions.keys()):
        sign: Literal[-1, 1] = 1 if directions[name] > 0 else -1
        before = earlier[name].value if name in earlier else math.nan
        riskiest = _riskiest(columns[name], dataset.policy.spec(name).bands, sign, before)
        if math.isfinite(riskiest):
            extremes[name] = Extreme(riskiest + 0.0, sign)
    data, optional = dataset.policy.data, dataset.policy.with_operands(extremes)
    if dataset.policy.tiers:  # for the payment
        optional |= (columns | dataset.absent).keys() & {data.amount, data.term}
    return extremes, _profiles(dataset, optional - asked, ())


def _riskiest(column: Column, bands: Mapping[str, Band], direction: int, before: float) -> float:
    """A band counts as its risky end. Infinite if that end is open, or there is no number."""
    if column.numbers is None:
        return math.inf
    ends = [before, *(float(end.reduce(column.numbers)) for end in (np.fmin, np.fmax))]
    held = column.level_counts() if bands else {}
    ends += [end for name, band in bands.items() if name in held for end in band.span]
    seen = [end for end in ends if not math.isnan(end)]
    return min(seen, key=lambda end: end * direction, default=math.inf)


def _profiles(
    dataset: Dataset, names: set[str], questions: Sequence[Question]
) -> tuple[Input, ...]:
    seen = _of_columns(dataset, names - dataset.untestable, questions)
    medians = {one.name: one.percentiles[50] for one in seen if one.percentiles}
    absent = names & dataset.untestable
    declared = declared_inputs(dataset.policy, absent, dataset.absent, medians=medians)
    return tuple(sorted([*seen, *declared], key=lambda one: one.name))


def _of_columns(
    dataset: Dataset, names: Iterable[str], questions: Sequence[Question]
) -> tuple[Input, ...]:
    policy, columns = dataset.policy, dataset.all_columns | dataset.derived
    share = min(SAMPLE / len(dataset.keys), 1)
    sample = np.flatnonzero(dataset.keys <= np.uint64(min(int(share * 2**64), 2**64 - 1)))
    inputs = []
    for name in sorted(names):
        column = columns[name]
        # Suggestions take the first category that works, and should not offer a protected one.
        rows = column.level_counts()
        heavy = rows if dataset.weights is None else column.level_counts(dataset.weights)
        spared = policy.spec(name).never_against or ()
        protected = (*dataset.protected_categories.get(name, ()), *spared)
        levels = tuple(
            sorted(dict.fromkeys([*heavy, *column.levels]), key=lambda level: level in protected)
        )
        counts = tuple(rows.get(level, 0) for level in levels)
        weights = () if dataset.weights is None else tuple(heavy.get(one, 0) for one in levels)
        if column.numbers is None:
            found = Input(name, "category", levels=levels, counts=counts, weights=weights)
            inputs.append(as_rules_read(found, policy))
            continue
        numbers = _sorted_sample(column.numbers, sample)
        cuts = [q.limit for q in questions if q.feature == name and q.limit is not None]
        percentiles = _percentiles(numbers, column.numbers, dataset.weights)
        format = dataset.formats.get(name, NumberFormat())
        if bands := policy.spec(name).bands.values():
            limits = [limit for band in bands for limit in band.limits]
            written = [written_limit(cut, policy.spec(name)) for cut in cuts]
            step = min(_step(np.sort(np.append(numbers, limits)), written), 1.0)
        else:
            step = max(_step(numbers, cuts), _common_divisor(numbers, column.numbers))
        of_term = is_term(name, policy.spec(name).unit or format.unit, policy)
        terms = _terms(column.numbers) if of_term and name not in policy.derived else ()
        found = Input(name, "number", format, levels, counts, step, percentiles, terms, weights)
        inputs.append(as_rules_read(found, policy))
    return tuple(inputs)


def _terms(numbers: Floats) -> tuple[float, ...]:
    """Empty where there are so many that the lender must offer any."""
    terms = np.unique(numbers[numbers > 0])
    return tuple(terms.tolist()) if len(terms) <= MOST_TERMS else ()


def _sorted_sample(numbers: Floats, sample: Integers) -> Floats:
    chosen = numbers[sample]
    chosen = chosen[~np.isnan(chosen)]
    return np.sort(chosen if len(chosen) >= SAMPLE // 10 else numbers[~np.isnan(numbers)])


def _percentiles(sample: Floats, numbers: Floats, weights: Weights) -> tuple[float, ...]:
    if not len(sample):
        return ()
    if weights is None:
        found = sample[np.arange(101) * (len(sample) - 1) // 100]
    else:  # from all the rows, as a sample might miss the few that carry much of the weight
        order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
        ends = weights[order].cumsum()
        found = numbers[
            order[np.searchsorted(ends, np.arange(101) * (ends[-1] - 1) // 100, "right")]
        ]
    found[0], found[-1] = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    return tuple((found + 0.0).tolist())


def _common_divisor(sample: Floats, numbers: Floats) -> float:
    """What a few repeated values are all multiples of, as 12 for terms of 36 and 60; else 0.

    `sample` is sorted. Each leaf holds a training row, and so can be reached in these steps.
    """
    if not 0 < np.count_nonzero(sample[1:] != sample[:-1]) < min(FEW_VALUES, len(sample) // 5):
        return 0
    values = np.unique(numbers[~np.isnan(numbers)])
    if len(values) > FEW_VALUES:
        return 0
    exact = [Fraction(repr(value)) for value in values.tolist()]
    parts = math.lcm(*(value.denominator for value in exact))
    return math.gcd(*(int(value * parts) for value in exact)) / parts


def _step(sample: Floats, cuts: Sequence[float]) -> float:
    """The power of ten that the values are written in, but no finer than is useful.

    It divides every threshold, so that each leaf can be reached in whole steps.
    """
    spread = sample[len(sample) * 9 // 10] - sample[len(sample) // 10] if len(sample) else 0
    power = math.floor(math.log10(spread)) - 3 if spread else -2
    few = sample[:: len(sample) // 500 + 1]
    while few.any() and abs((steps := few / 10.0 ** (power + 1)) - steps.round()).max() <= 1e-6:
        power += 1
    exponents = [int(Decimal(repr(cut)).normalize().as_tuple().exponent) for cut in cuts if cut]
    return float(Decimal(1).scaleb(min([power, *exponents])))
