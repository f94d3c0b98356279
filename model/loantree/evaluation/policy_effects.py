"""What each part of a policy does to a file's rows, and what each cutoff would do."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from loantree.dataset.reading import Dataset
from loantree.evaluation.profit import earnings
from loantree.model import Model
from loantree.phrases import COMPARISONS
from loantree.policy.absence import without_tests_of
from loantree.policy.rules import Condition
from loantree.policy.sections import RULE_TABLES, Policy
from loantree.training.cutoffs import cutoff_rows, highest_cutoffs
from loantree.training.fitting import check_counteroffer, past_knockouts
from loantree.training.profiles import profile_inputs
from loantree.tree.grid import Grid
from loantree.tree.located import LocatedRows
from loantree.tree.rules import CompiledRule
from loantree.values.column import Flags
from loantree.values.flags import with_flags_compared
from loantree.values.inputs import Feature, Input
from loantree.values.numbers import NumberFormat
from loantree.values.weights import evenly, in_order, rate, total

USUAL_LOAN = 1000
"""What profit takes each loan to be, where the file gives no amounts."""
ROWS_WALKED, OFFERS_TRIED = 8000, 200
"""Beyond these, the tiers' and the counteroffer's figures are from an even sample."""


class Touched(NamedTuple):
    """Rows, their share of all the weight, and their bad rate. An `estimate` is from a sample."""

    rows: int
    share: float
    bad_rate: float | None
    estimate: bool = False

    def scaled(self, rows: float, share: float) -> "Touched":
        estimate = self.estimate or rows > 1
        return Touched(round(self.rows * rows), self.share * share, self.bad_rate, estimate)


class CutoffChoice(NamedTuple):
    """`probability` is a round number between two leaves, so that a recount seldom crosses it.

    `profit` is for each applicant, approved or not, if the policy has margins.
    """

    probability: float
    approval_rate: float
    bad_rate: float
    profit: float | None
    current: bool


def check_before_growing(dataset: Dataset) -> None:
    """Raises what training would of the rules and the counteroffer, with no tree grown."""
    check_counteroffer(dataset.policy, dataset.all_columns | dataset.absent)
    if dataset.policy.knockouts:
        past_knockouts(dataset)
    list(touched(dataset, None))


def touched(dataset: Dataset, model: Model | None) -> Iterator[tuple[str, str, Touched]]:
    """By table and name: the rows that meet a rule, and those that give a ratio or a total.

    A model adds the approvals in each tier, those at the highest rate, and the counteroffers.
    Whatever needs an input that the file lacks is left out.
    """
    policy = without_tests_of(dataset.policy, dataset.absent.keys())
    inputs = profile_inputs(dataclasses.replace(dataset, policy=policy), [])
    grid = Grid({one.name: Feature(one, policy) for one in inputs}, [], policy.rules)
    located = LocatedRows(grid, dataset.all_columns, dataset.rows)
    for table in ("knockouts", "referrals", "adjustments"):
        for rule in getattr(policy, table):
            yield table, rule.name, _of(dataset, located.firing([CompiledRule(grid, rule)]))
    for name, column in dataset.derived.items():
        assert column.numbers is not None
        yield policy.table_of(name), name, _of(dataset, np.isfinite(column.numbers))
    if model and (policy.tiers or policy.counteroffer):
        walked = dataset.sample(ROWS_WALKED) if dataset.rows > ROWS_WALKED else dataset
        for table, name, found in _by_walking(walked, model):
            yield table, name, found.scaled(dataset.rows / walked.rows, 1)


def _by_walking(dataset: Dataset, model: Model) -> Iterator[tuple[str, str, Touched]]:
    policy, scored = model.policy, model.score(dataset)
    for place, tier in enumerate(policy.tiers):
        yield "tiers", tier.name, _of(dataset, scored.tiers == place)
    if policy.pricing.max_rate is not None:
        yield "pricing", "", _of(dataset, scored.rates >= policy.pricing.max_rate)
    if policy.counteroffer and not scored.lacking:
        ends = np.array([*(end.decision == "declined" for end in scored.endings), False])
        order = in_order(dataset.keys, dataset.weights)
        declined = order[ends[scored.which][order]]
        offered = np.zeros(dataset.rows, np.bool_)
        if len(tried := declined[evenly(len(declined), None, OFFERS_TRIED)]):
            answers = model.explain_rows(model.score(dataset.take(tried)), np.arange(len(tried)))
            offered[tried] = [bool(one.counteroffer) for one in answers]
        scale = len(declined) / len(tried) if len(tried) else 1
        yield "counteroffer", "", _of(dataset, offered).scaled(scale, scale)


def _of(dataset: Dataset, rows: Flags) -> Touched:
    weight = total(rows, dataset.weights)
    bad_rate = total(rows & ~dataset.good, dataset.weights) / weight if weight else None
    return Touched(int(np.count_nonzero(rows)), rate(rows, dataset.weights), bad_rate)


def cutoff_choices(model: Model, dataset: Dataset) -> list[CutoffChoice]:
    """Strictest first. Each approves more than the one before it."""
    policy, highest = model.policy, highest_cutoffs(model.content, dataset)
    table = cutoff_rows(model.content, dataset, highest)
    profits: list[float | None] = [None] * len(table)
    if policy.profit and policy.outcome.repaid:
        column = dataset.all_columns.get(policy.data.amount or "")
        amounts = column.numbers if column else None
        amounts = np.full(dataset.rows, float(USUAL_LOAN)) if amounts is None else amounts
        rows, _, earned = earnings(amounts, dataset.good, dataset.weights, policy.profit)
        profits = [float(earned @ (highest >= one.cutoff)) / max(rows, 1) for one in table]
    floors = [leaf.probability for leaf in model.tree.leaves() if not leaf.decision]
    floors += policy.cutoff.grey_band or ()
    current = min((one.cutoff for one in table if model.passes(one.cutoff)), default=None)
    return [
        CutoffChoice(
            _round_between(max((low for low in floors if low < one.cutoff), default=0), one.cutoff),
            one.approval_rate,
            one.bad_rate,
            profit,
            one.cutoff == current,
        )
        for one, profit in zip(table, profits, strict=True)
    ]


def _round_between(low: float, high: float) -> float:
    """With the fewest decimals that keep it in the middle half."""
    middle = (low + high) / 2
    rounded = (round(middle, places) for places in range(2, 13))
    return next((one for one in rounded if abs(one - middle) < (high - low) / 4), high)


def shown_as(name: str, policy: Policy, formats: Mapping[str, NumberFormat]) -> Feature:
    """Enough of an input to give its label, and its numbers in their unit."""
    return Feature(Input(name, "number", formats.get(name, NumberFormat())), policy)


def rules_in_words(
    policy: Policy, formats: Mapping[str, NumberFormat]
) -> Iterator[tuple[str, str, str]]:
    """By table and name: `Amount is over $900, and Housing is rent`."""

    def words(one: Condition) -> str:
        feature = shown_as(one.input, policy, formats)
        if not one.comparison:
            listed = ", ".join(feature.spell(str(label)) for label in one.labels)
            several = ("none of " if one.none_of else "one of ") * (len(one.labels) > 1)
            return f"{feature.label} is {several or 'not ' * bool(one.none_of)}{listed}"
        sign, limit = one.comparison
        if feature.flag and (sign, limit) in (("<", 1), (">=", 1)):
            return f"{feature.label}: {'no' if sign == '<' else 'yes'}"
        return f"{feature.label} is {COMPARISONS[sign].format(feature.show(limit))}"

    compared = with_flags_compared(policy)
    for table in RULE_TABLES:
        for rule in getattr(compared, table):
            yield table, rule.name, ", and ".join(map(words, rule.conditions))
