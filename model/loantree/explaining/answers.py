"""An applicant's whole answer, and whether an earlier one is true."""

from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Literal, TypeAlias

from msgspec.structs import replace

from loantree.decision import Decision, ModelName, Reason, Step, Terms
from loantree.explaining.advice import Advice, Adviser
from loantree.explaining.explainer import Explainer, Explanation
from loantree.tree.walk import walk
from loantree.values.column import Value

Values: TypeAlias = Mapping[str, Value]
Search: TypeAlias = Literal["all", "offer", "none"]
"""What to look for. Suggestions cost several times what the rest of an answer does."""

_EXACT = "model", "decision", "explanation", "path", "missing", "referral", "referred_by"
_of_the_walk = attrgetter(*_EXACT, "probability", "leaf")


class Answerer:
    """Its methods take an applicant's `values`, ratios included, and the `cells` that hold them."""

    def __init__(self, version: str, explainer: Explainer, adviser: Adviser) -> None:
        self._name, self._explainer, self._adviser = ModelName(version), explainer, adviser
        self._compiled, self._grid = explainer.compiled, explainer.compiled.grid

    def answer(self, values: Values, cells: int, found: Explanation, search: Search) -> Decision:
        """`found` is the explanation of those cells."""
        terms, advice = None, Advice([], None, [], True)
        if found.tier and found.decision == "approved":
            terms = self._explainer.pricer.terms(found.tier.rule, values, cells)
            if search == "all":
                advice = self._adviser.on_approval(values, cells, found.tier, terms)
            elif found.tier is not self._compiled.sheet.tiers[0]:
                advice = Advice([], None, [], False)
        elif found.decision == "declined":
            if search == "all":
                advice = self._adviser.on_decline(values, cells, found)
            else:
                offer = self._adviser.offer(values, cells, found) if search == "offer" else None
                advice = Advice([], offer, [], False)
        return Decision(
            self._name,
            found.decision,
            found.probability,
            found.explanation,
            _path(found, values),
            found.leaf,
            _reasons(found, values),
            advice.would_approve_if,
            advice.counteroffer,
            list(found.missing),
            found.referral,
            list(found.referred_on),
            advice.complete,
            list(found.referred_by),
            terms,
            advice.better_terms_if,
        )

    def contradictions(
        self, inputs: Values, given: Decision, read: Callable[[Values], Values]
    ) -> list[str]:
        """The fields of `given` that are not true of the inputs. `read` checks changed ones."""
        values = self._grid.with_derived(inputs)
        cells = self._grid.locate(values)
        again = self.answer(values, cells, self._explainer.explain(cells), "none")
        wrong = []
        if _of_the_walk(given) != _of_the_walk(again):
            wrong += [one for one in _EXACT if getattr(given, one) != getattr(again, one)]
            ending = walk(self._compiled, cells)  # earlier releases gave these wherever it ended
            for name in ("probability", "leaf"):
                if getattr(given, name) not in (getattr(again, name), getattr(ending, name)):
                    wrong.append(name)
        if given.reasons != again.reasons and not (
            given.reasons
            and again.reasons
            and all(self._explainer.reasoner.is_true(one, values) for one in given.reasons)
        ):
            wrong.append("reasons")
        if (given.terms and replace(given.terms, expires=None)) != again.terms:
            wrong.append("terms")
        for name, changes, terms in _promises(given):
            if name not in wrong and not self._approves(read({**inputs, **changes}), terms):
                wrong.append(name)
        return wrong

    def _approves(self, inputs: Values, terms: Terms | None) -> bool:
        """Under a rate sheet, it must be on these terms."""
        values = self._grid.with_derived(inputs)
        ending = walk(self._compiled, cells := self._grid.locate(values))
        if ending.decision != "approved":
            return False
        tier = ending.tier
        return not tier or self._explainer.pricer.terms(tier.rule, values, cells) == terms


def _promises(given: Decision) -> Iterator[tuple[str, Values, Terms | None]]:
    """Each change that it says would be approved, with its field and its terms."""
    for one in given.would_approve_if:
        yield "would_approve_if", one.changes, one.terms
    if offer := given.counteroffer:
        yield "counteroffer", {offer.feature: offer.amount}, offer.terms
    for one in given.better_terms_if:
        yield "better_terms_if", one.changes, one.terms


def _path(found: Explanation, values: Values) -> list[Step]:
    return [
        Step(name, operator, threshold, values[name], text, knockout, rule)
        for name, operator, threshold, text, knockout, rule in found.path
    ]


def _reasons(found: Explanation, values: Values) -> list[Reason]:
    return [
        Reason(
            r.feature, r.code, r.text, r.side, values[r.feature], r.limit, r.hmda_code, r.knockout
        )
        for r in found.reasons
    ]
