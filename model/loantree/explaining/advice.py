"""All that an answer says beyond its decision and reasons: terms, suggestions and an offer."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property

from msgspec import Struct

from loantree.decision import Offer, Suggestion, Terms
from loantree.explaining.explainer import Explainer, Explanation
from loantree.explaining.moves import AdjustableInput
from loantree.explaining.sentences import change_text
from loantree.explaining.suggestions import Suggester
from loantree.policy.directions import SIGNS
from loantree.policy.sections import Counteroffer, Policy
from loantree.tree.grid import just_above
from loantree.tree.rate_sheet import CompiledTier
from loantree.tree.walk import walk
from loantree.values.column import Value

MOST_SUGGESTIONS = 3
OFFER_DAYS = 30
"""For the offer that follows an amount over a tier's limit, where the policy gives no other."""


class Advice(Struct, frozen=True):
    """`complete` is false when a search ran out of budget."""

    would_approve_if: list[Suggestion]
    counteroffer: Offer | None
    better_terms_if: list[Suggestion]
    complete: bool


class Adviser:
    """Its methods take an applicant's `values`, ratios included, and the `cells` that hold them."""

    def __init__(
        self,
        explainer: Explainer,
        policy: Policy,
        directions: Mapping[str, int],
        orders: Mapping[str, Sequence[str]],
    ) -> None:
        self._compiled, self._grid = explainer.compiled, explainer.compiled.grid
        self._policy, self._directions, self._orders = policy, directions, orders
        self._features = {name: axis.feature for name, axis in self._grid.axes.items()}
        self._term = term = policy.repayment.term if policy.repayment else None
        if term:
            # Only the lender rules out a longer term. The walk weighs what the rows showed of it.
            stated = SIGNS.get(policy.spec(term).direction or "", max(directions.get(term, 0), 0))
            self._directions = {**directions, term: stated}
        self._pricer = explainer.pricer
        self._suggester = cache(self._new_suggester)
        self._offerer = cache(self._new_offerer)

    def on_decline(self, values: Mapping[str, Value], cells: int, found: Explanation) -> Advice:
        changes, complete = self._suggester(None).suggest(values, cells)
        suggestions = [self._worded(values, cells, one) for one in changes]
        return Advice(suggestions, self.offer(values, cells, found), [], complete)

    def offer(self, values: Mapping[str, Value], cells: int, found: Explanation) -> Offer | None:
        for one in self._offers_over_limit if found.over_limit else self._offers:
            if made := self._offer(values, cells, one):
                return made
        return None

    def on_approval(
        self, values: Mapping[str, Value], cells: int, tier: CompiledTier, terms: Terms
    ) -> Advice:
        """A better tier is no advice if the change that earns it also raises the rate."""
        if tier is self._compiled.sheet.tiers[0]:
            return Advice([], None, [], True)
        changes, complete = self._suggester(tier).suggest(values, cells)
        worded = (self._worded(values, cells, one) for one in changes)
        better = [one for one in worded if one.terms and one.terms.rate <= terms.rate]
        return Advice([], None, better, complete)

    def _worded(
        self, values: Mapping[str, Value], cells: int, changes: dict[str, float | str]
    ) -> Suggestion:
        text = change_text(self._features, values, changes)
        return Suggestion(changes, text, self._terms_after(values, cells, changes))

    def _terms_after(
        self, values: Mapping[str, Value], cells: int, changes: Mapping[str, float | str]
    ) -> Terms | None:
        if not self._compiled.sheet:
            return None
        changed = {**values, **changes}
        moved = self._grid.relocate(cells, changed, changes)
        tier = walk(self._compiled, moved).tier
        return self._pricer.terms(tier.rule, changed, moved) if tier else None

    def _offer(self, values: Mapping[str, Value], cells: int, offer: Counteroffer) -> Offer | None:
        if not isinstance(values[offer.input], float):
            return None
        for changes in self._offerer(offer).suggest(values, cells).changes:
            terms, amount = self._terms_after(values, cells, changes), float(changes[offer.input])
            return Offer(offer.input, amount, offer.days, terms.rate if terms else None, terms)
        return None

    def _is_asked(self, name: str | None) -> bool:
        return name in self._features and not self._features[name].optional

    @cached_property
    def _offers(self) -> list[Counteroffer]:
        """Where no smaller amount will do, the payment over another term may."""
        offer = self._policy.counteroffer
        if not (offer and self._is_asked(offer.input)):
            return []
        if self._term and offer.input == self._policy.data.amount:
            term = self._features[self._term]
            if not (term.optional or term.spec.fixed):
                return [offer, Counteroffer(term.name, term.step, offer.days)]
        return [offer]

    @cached_property
    def _offers_over_limit(self) -> list[Counteroffer]:
        """A smaller amount, or else a shorter term, whether or not the policy makes offers."""
        data, stated = self._policy.data, {one.input: one for one in self._offers}
        days = next((one.days for one in self._offers), None) or OFFER_DAYS
        return [
            stated.get(name) or Counteroffer(name, self._features[name].step, days)
            for name in filter(None, (data.amount, data.term))
            if self._is_asked(name)
        ]

    @cached_property
    def _adjustable(self) -> list[AdjustableInput]:
        directions, orders = self._directions, self._orders
        lowest = {self._policy.data.amount: just_above(0)}  # a loan of nothing is no advice
        return [
            AdjustableInput(
                self._grid,
                name,
                directions.get(name, 0),
                lowest.get(name, -math.inf),
                orders.get(name, ()),
            )
            for name, feature in self._features.items()
            if feature.is_adjustable
        ]

    def _new_suggester(self, above: CompiledTier | None) -> Suggester:
        return Suggester(self._compiled, self._adjustable, MOST_SUGGESTIONS, above)

    def _new_offerer(self, offer: Counteroffer) -> Suggester:
        way = min(self._directions[offer.input], 0) if offer.input == self._term else -1
        offered = AdjustableInput(self._grid, offer.input, way, lowest=offer.minimum)
        return Suggester(self._compiled, [offered], 1)
