"""What a letter takes from the policy, and what the policy fails to state."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from msgspec.structs import asdict

from loantree import Decision, Model, Reason
from loantree.policy import Agency, AgencyKey, Policy, Source
from loantree_service.letters.action_taken import inputs_used
from loantree_service.letters.letter import Party
from loantree_service.letters.notation import tidy
from loantree_service.text import is_blank

T = TypeVar("T")

STATE = "Missing from the policy."
_SIDED = {"low": "reason_low", "high": "reason_high"}


class Missing(dict[str, str]):
    """What to do about each thing that a letter lacks, by the field that should hold it.

    A missing value reads as that field's name in brackets, which only a preview ever shows.
    """

    def need(self, value: T | None, field: str, advice: str) -> T | str:
        if value is None or value == [] or (isinstance(value, str) and is_blank(value)):
            self[field] = advice
            return f"[{field}]"
        return value

    def party(self, given: Mapping[str, Any] | None, field: str, advice: str) -> Party:
        given = given or {}
        name = self.need(given.get("name"), f"{field}.name", advice)
        lines = [tidy(line) for line in given.get("address", ()) if not is_blank(line)]
        address = lines or [self.need(None, f"{field}.address", advice)]
        return Party(tidy(name), tuple(address), stated(given.get("phone")))


def stated(text: str | None) -> str | None:
    """An optional line as it prints, if anything of it does."""
    return None if text is None or is_blank(text) else tidy(text)


def lender_values(policy: Policy, missing: Missing, *, agency: bool = True) -> dict[str, Any]:
    """`agency` is false for a letter that does not name the lender's overseer."""
    lender, field = policy.lender, "policy.lender.agency"
    party = missing.party(asdict(lender), "policy.lender", STATE)
    missing = missing if agency else Missing()
    named = lender.agency if isinstance(lender.agency, tuple) else filter(None, [lender.agency])
    known = dict.fromkeys(AGENCIES[one] if isinstance(one, str) else one for one in named)
    advice = f"Name the federal agency that oversees the lender: {', '.join(AGENCIES)}."
    agencies = [missing.party(asdict(one), field, STATE) for one in known]
    return {
        "lender": party,
        "signer": stated(lender.signer),
        "agencies": agencies or [Party(missing.need(None, field, advice), ())],
    }


def citable(model: Model) -> set[str]:
    """The inputs and ratios that can be reasons in their own words.

    What a tier asks can be one only where a better tier allows a larger or a longer loan.
    """
    policy = model.policy
    tiers, loan = policy.limited_tiers, {policy.data.amount, policy.data.term}
    limits = {(one.max_amount, one.rates and one.rates[-1].max_term) for one in tiers}
    asked = {one.input for tier in tiers for one in tier.conditions}
    return {*model.asked, *(asked if len(limits) > 1 else asked & loan)}


def policy_gaps(model: Model, decision: Decision | None = None) -> dict[str, str]:
    """By field: each input with no source, and each with no wording that can be a reason.

    Each reason of `decision` also needs wording for its own side. With no decision, these are the
    gaps for any that the model can make. A knock-out's wording is its name, and a code's or a
    blank's is its meaning.
    """
    policy = model.policy
    sourced = f"State where it comes from: {', '.join(get_args(Source))}."
    gaps = {
        f"policy.inputs.{name}.source": sourced
        for name in (inputs_used(model, decision) if decision else model.all_inputs)
        if not policy.spec(name).source
    }

    def has_words(name: str, *keys: str) -> bool:
        return any(stated(getattr(policy.spec(name), key)) for key in keys)

    asked = model.asked if decision else citable(model)
    worded = {name for name in asked if has_words(name, "reason", *_SIDED.values())}
    if decision is None:
        cited = [(name, side) for name in worded for side in model.reason_sides(name)]
    else:
        cited = [(one.feature, one.side) for one in decision.reasons if not _worded(one)]
    unworded = {(name, "reason") for name in asked - worded}
    for name, side in cited:
        key = _SIDED.get(side, "reason")
        if side not in ("code", "blank") and not has_words(name, "reason", key):
            unworded.add((name, key if decision is None else "reason"))
    for name, key in sorted(unworded):
        gaps[f"policy.{policy.table_of(name)}.{name}.{key}"] = "State the wording of this reason."
    return gaps


AGENCIES: dict[AgencyKey, Agency] = {
    "cfpb": Agency(
        "Bureau of Consumer Financial Protection", ("1700 G Street NW", "Washington, DC 20552")
    ),
    "occ": Agency(
        "Office of the Comptroller of the Currency",
        ("Customer Assistance Group", "P.O. Box 53570", "Houston, TX 77052"),
    ),
    "federal_reserve": Agency(
        "Federal Reserve Consumer Help Center", ("P.O. Box 1200", "Minneapolis, MN 55480")
    ),
    "fdic": Agency(
        "Division of Depositor and Consumer Protection",
        (
            "National Center for Consumer and Depositor Assistance",
            "Federal Deposit Insurance Corporation",
            "1100 Walnut Street, Box #11",
            "Kansas City, MO 64106",
        ),
    ),
    "ncua": Agency(
        "National Credit Union Administration",
        ("Office of Consumer Financial Protection", "1775 Duke Street", "Alexandria, VA 22314"),
    ),
    "fca": Agency(
        "Farm Credit Administration", ("1501 Farm Credit Drive", "McLean, VA 22102-5090")
    ),
    "ftc": Agency(
        "Federal Trade Commission",
        ("Consumer Response Center", "600 Pennsylvania Avenue NW", "Washington, DC 20580"),
    ),
}


def _worded(reason: Reason) -> bool:
    """A knock-out has its name, and a divisor of zero, which has no limit, needs no more words."""
    return reason.knockout or (reason.side == "low" and reason.limit is None)
