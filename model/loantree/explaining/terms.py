"""The terms of an approval, and how its rate was made up."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from loantree.decision import RateChange, Terms
from loantree.policy.pricing import Tier, monthly_payment, months_in
from loantree.policy.sections import Policy
from loantree.tree.compiled import CompiledTree
from loantree.tree.rules import union
from loantree.values.column import Value
from loantree.values.inputs import Feature, plain

RATE_DECIMALS = 6
"""Of a rate. It keeps the sum of 7.99 and 0.75 at 8.74."""


class _Rate(NamedTuple):
    rate: float
    base: float
    changes: list[RateChange]
    capped: bool


class Pricer:
    def __init__(self, compiled: CompiledTree, policy: Policy) -> None:
        adjustments = compiled.sheet.adjustments
        self._adjustments = [
            (one.misses, RateChange(one.rule.name, one.rule.add)) for one in adjustments
        ]
        self._cap, self._amount, self._term = (
            policy.pricing.max_rate,
            policy.data.amount or "",
            policy.data.term or "",
        )
        amount, term = (compiled.grid.axes.get(name) for name in (self._amount, self._term))
        self._term_axis = term
        self._months = months_in(term.feature.unit) if term else 0
        # An amount in thousands has no cents to round a payment to.
        self._in_money = amount is not None and " " not in (amount.feature.unit or "")
        self._adjusting = union(one.axis.all for rule in adjustments for one in rule.conditions)
        self._tiers = {one.rule.name: one.rule for one in compiled.sheet.tiers}
        self._rate = lru_cache(maxsize=4096)(self._made_up)

    def rate(self, tier: Tier, applicant: int) -> float:
        """Unlike the payment, it is the same for all who are in the same cells."""
        axis = self._term_axis
        term = _number(axis.examples[applicant & axis.all]) if axis and tier.rates else None
        return self._rate(tier.name, term, applicant & self._adjusting).rate

    def terms(self, tier: Tier, values: Mapping[str, Value], applicant: int) -> Terms:
        amount, term = _number(values.get(self._amount)), _number(values.get(self._term))
        rate, base, changes, capped = self._rate(tier.name, term, applicant & self._adjusting)
        payment = None
        if amount and term and self._in_money:
            payment = round(monthly_payment(amount, term * self._months, rate), 2)
        return Terms(tier.name, rate, tier.max_amount, base, list(changes), capped, term, payment)

    def _made_up(self, tier: str, term: float | None, cells: int) -> _Rate:
        base = self._tiers[tier].rate_for(term or 0)
        assert base is not None
        changes = [change for misses, change in self._adjustments if not cells & misses]
        full = max(round(base + sum([one.add for one in changes]), RATE_DECIMALS), 0.0)
        rate = full if self._cap is None else min(full, self._cap)
        return _Rate(rate, base, changes, rate < full)


def _number(value: Value) -> float | None:
    return value if isinstance(value, float) and value > 0 else None


def terms_text(features: Mapping[str, Feature], policy: Policy, terms: Terms) -> str:
    """The tier, the rate with its parts, the payment and the limit, in sentences."""
    amount, term = (features.get(name or "") for name in (policy.data.amount, policy.data.term))
    parts = [f"{plain(terms.base_rate)}%"]
    parts += [
        f"{'plus' if one.add > 0 else 'less'} {plain(abs(one.add))} ({one.name})"
        for one in terms.adjustments
    ]
    parts += ["and then capped"] * terms.capped
    made_up = f": {', '.join(parts)}" if len(parts) > 1 else ""
    sentences = [f"Tier {terms.tier} at {plain(terms.rate)}% interest{made_up}."]
    if amount and term and terms.payment:
        months = plain((terms.term or 0) * months_in(term.unit))
        sentences.append(f"{amount.show(terms.payment)} a month for {months} months.")
    if amount and terms.max_amount:
        sentences.append(f"The tier allows up to {amount.show(terms.max_amount)}.")
    return " ".join(sentences)
