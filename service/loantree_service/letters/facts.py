"""Gathers the values that a letter states, and notes each one that nobody has given."""

import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from msgspec.structs import replace

from loantree import Model, Terms
from loantree_service.errors import ConflictError, NotFoundError
from loantree_service.letters.action_taken import BUREAU, ActionTaken, has_no_report
from loantree_service.letters.details import MAX_KEY_FACTORS, prefix
from loantree_service.letters.lender import Missing, lender_values, policy_gaps, stated
from loantree_service.letters.letter import Party
from loantree_service.letters.wording import UNSTATED
from loantree_service.text import unnumbered

SEND = "Missing. Send with the decision or with the request for the letter."
# An older date is a slip, such as an unset date or a year of two digits in the wrong century.
OLDEST_SCORE_YEARS = 5
_INQUIRIES = re.compile(
    r"\b([ie]nquir|inqs?\b|credit (checks|pulls|applications|requests)|hard pulls|seeking credit"
    r"|(applications?|requests?) for (new )?credit)",
    re.IGNORECASE,
)


def spelled(day: date) -> str:
    return f"{day:%B} {day.day}, {day.year}"


def _price(model: Model, terms: Terms) -> dict[str, str | None]:
    """What the applicant is told of an offer's terms. The tier's name is for the lender."""
    data = model.policy.data
    amount, term = (model.all_inputs.get(name or "") for name in (data.amount, data.term))
    payment = length = None
    if amount and terms.payment:
        payment = amount.show(terms.payment) if amount.unit else f"{terms.payment:,.2f}"
    if term and terms.term:
        length = term.show(terms.term) + " months" * (not term.unit)
    rate = f"{terms.rate:f}".rstrip("0").removesuffix(".")
    return {"rate": f"{rate}%", "payment": payment, "term": length}


class Facts:
    """The `values` of one person's letter, and what is `missing` from them."""

    def __init__(
        self, action: ActionTaken, person: int, today: date, replaces: date | None
    ) -> None:
        if not 0 <= person < len(action.people):
            raise NotFoundError(f"this application has no co-applicant {person}")
        if person not in action.readers:
            raise ConflictError(f"co-applicant {person} gets no disclosure: no report was used")
        self.missing = Missing()
        self.prefix = prefix(person)
        self._action, self._person, self._today = action, person, today
        self._sources = action.sources_used
        self._report: Mapping[str, Any] = action.people[person].get("credit_report") or {}
        recipient = action.people[person].get("recipient")
        adverse = action.kind != "score_disclosure"
        own = {"incomplete": self._request, "score_disclosure": self._disclosure}
        self.values: dict[str, Any] = {
            **lender_values(action.model.policy, self.missing, agency=adverse),
            "recipient": self.missing.party(recipient, f"{self.prefix}recipient", SEND),
            "joint": len(action.people) > 1,
            "reference": stated(action.reference),
            "date": spelled(today),
            "replaces": replaces and spelled(replaces),
            **UNSTATED,
            "offer_ended": action.offered_before and not action.offer,
            **own.get(action.kind, self._denial)(),
        }
        if adverse:
            self.missing.update(policy_gaps(action.model, action.decision))

    def _after(self, days: int) -> str:
        return spelled(self._today + timedelta(days))

    def _request(self) -> dict[str, Any]:
        model = self._action.model
        blanks = model.missing_labels(self._action.decision)
        labels = self._action.review.needed if self._action.review else blanks
        needed = [label[:1].upper() + label[1:] for label in labels]
        return {"needed": needed, "reply_by": self._after(model.policy.letters.days_to_complete)}

    def _denial(self) -> dict[str, Any]:
        action = self._action
        values: dict[str, Any] = {
            "reasons": action.reasons(),
            "changes": action.changes(),
            "outside_source": "third_party" in self._sources,
            **self._credit_report(),
        }
        if not values["reasons"]:
            self.missing["review.reasons"] = "Review the decision again and state a reason."
        elif not all(re.search(r"[^\W_]", reason) for reason in values["reasons"]):
            self.missing["policy.reasons"] = "A reason's wording, or a knock-out's name, is blank."
        if action.review_reveals_score_to(self._person):
            self.missing["review.reasons"] = (
                "A reason quotes one applicant's credit score, which the others would read. "
                "Review the decision again without it."
            )
        if offer := action.offer:
            offered = action.model.all_inputs[offer.feature]
            asked = action.model.read_recorded(action.applicant).get(offer.feature)
            longer = isinstance(asked, float) and offer.amount > asked
            values["offer"], values["longer_term"] = offered.show(offer.amount), longer
            values["shorter_term"] = offered.is_term and not longer
            values["terms"] = offer.terms and _price(action.model, offer.terms)
            if offered.is_term and not offered.unit:  # a bare 36 means little by itself
                values["offer"] += f" instead of {offered.show(asked)}"
            values["reply_by"] = self._after(offer.days)
        return values

    def _credit_report(self) -> dict[str, Any]:
        """A co-applicant's null report, like anybody's null score, says that none was used."""
        action, needed = self._action, self._report or not BUREAU.isdisjoint(self._sources)
        if has_no_report(action.people, self._person) or not needed:
            return {}
        bureaus = self._bureaus()
        if not self._is_scored(presumed=action.used_a_score()):
            return {"bureaus": bureaus}
        return {"bureaus": bureaus, "score": self._score() | {"key_factors": self._key_factors()}}

    def _disclosure(self) -> dict[str, Any]:
        """12 CFR 1022.74(d), (e) or (f). Each asks for other details, and no more are demanded."""
        if not self._is_scored(presumed=not self._action.lacked_a_score()):
            return {"bureaus": self._bureaus(contact=False)}
        score = self._score() | {"percentile": self._percentile(), "key_factors": ()}
        if not self._action.model.policy.letters.home_secured:
            return {"score": score}
        score["key_factors"] = self._key_factors()
        return {"score": score, "bureaus": self._bureaus(), "home_secured": True}

    def _is_scored(self, *, presumed: bool) -> bool:
        """Whether there is a score to tell. `presumed` holds if the report is silent."""
        report = self._report
        if "score" in report and not self._person and self._action.scores_disagree():
            self.missing[self._field("score")] = (
                "It is not the score that this decision was made on."
            )
        if "score" in report:
            return report["score"] is not None
        return presumed or bool(report.keys() - {"agency"})

    def _field(self, key: str) -> str:
        return f"{self.prefix}credit_report.{key}"

    def _need(self, key: str) -> Any:
        return self.missing.need(self._report.get(key), self._field(key), SEND)

    def _bureaus(self, *, contact: bool = True) -> list[Party]:
        """Without `contact`, a name is enough."""
        given, field = self._report.get("agency"), self._field("agency")
        several = isinstance(given, list)
        bureaus = []
        for index, agency in enumerate(given if isinstance(given, list) else [given]):
            place = f"{field}.{index}" if several else field
            if contact:
                party = self.missing.party(agency, place, SEND)
                party = replace(party, phone=self.missing.need(party.phone, f"{place}.phone", SEND))
            else:
                name = stated((agency or {}).get("name"))
                party = Party(self.missing.need(name, f"{place}.name", SEND), ())
            bureaus.append(party)
        return list(dict.fromkeys(bureaus))

    def _score(self) -> dict[str, Any]:
        value, span = self._need("score"), self._need("score_range")
        low, high = self._report.get("score_range") or (span, span)
        if not (provider := stated(self._report.get("score_provider"))):
            first, *others = self._bureaus(contact=False)
            provider = self.missing.need(
                None if others else first.name,
                self._field("score_provider"),
                "With more than one agency, say who supplied the score.",
            )
        made = self._score_date(self._report.get("score_date"), self._field("score_date"))
        return {"value": value, "low": low, "high": high, "date": made, "provider": provider}

    def _percentile(self) -> Any:
        if 0 < self._report.get("score_percentile", 0) < 1:
            self.missing[self._field("score_percentile")] = "Give it in percent: 45, not 0.45."
        return self._need("score_percentile")

    def _score_date(self, given: str | None, field: str) -> str:
        if given is None:
            return self.missing.need(None, field, SEND)
        made = date.fromisoformat(str(given))
        if made > self._today + timedelta(1):  # the bureau's day may be ahead of ours
            self.missing[field] = "It is in the future."
        if self._today - made > timedelta(OLDEST_SCORE_YEARS * 365.25):
            self.missing[field] = f"It is over {OLDEST_SCORE_YEARS} years ago: check the year."
        return spelled(made)

    def _key_factors(self) -> list[str]:
        """15 U.S.C. 1681g(f): up to four, and a fifth only to make room for inquiries."""
        given, field = self._report.get("key_factors", []), self._field("key_factors")
        factors = list(dict.fromkeys(filter(None, map(unnumbered, given))))
        if len(factors) == MAX_KEY_FACTORS and not any(map(_INQUIRIES.search, factors)):
            self.missing[field] = "Give the first four. There may be five only if one is inquiries."
        return factors or [self.missing.need(None, field, SEND)]
