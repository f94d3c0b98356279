"""Puts the passages of a letter together, and checks that the lender's wording lost nothing."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from loantree.policy import Policy
from loantree_service.letters.letter import TEMPLATES, Block, Kind, Party
from loantree_service.letters.notation import Passage, fill, fill_for_each

OPTIONAL = frozenset({"greeting", "would_approve_if", "closing"})
ECOA_TERMS = (
    "Equal Credit Opportunity Act",
    *("race", "color", "religion", "national origin", "sex", "marital status", "age"),
    "public assistance",
    "Consumer Credit Protection Act",
)
# What only some letters state.
UNSTATED: dict[str, Any] = {
    **dict.fromkeys(["offer", "offer_ended", "shorter_term", "longer_term", "terms", "reply_by"]),
    **dict.fromkeys(["score", "outside_source", "home_secured"]),
    **dict.fromkeys(["reasons", "changes", "needed", "bureaus"], ()),
}
# The passages that name agencies, with their names for one and for the list.
_AGENCIES = {
    "ecoa": ("agency", "agencies"),
    **dict.fromkeys(["credit_report", "no_score", "home_loan"], ("bureau", "bureaus")),
}


@cache
def built_in() -> dict[str, dict[str, str]]:
    return tomllib.loads((TEMPLATES / "wording.toml").read_text("utf-8"))


def body_of(
    policy: Policy, kind: Kind, values: Mapping[str, Any]
) -> tuple[tuple[Block, ...], dict[str, str]]:
    """The letter's text, and what is wrong with it by the name of the policy's field."""
    faults: dict[str, str] = {}
    values = dict(values) | {
        one: next(iter(values[many]), None) for one, many in _AGENCIES.values()
    }
    parts = dict.fromkeys([*built_in()["wording"], "state_notice"], Passage())
    discloses = kind == "score_disclosure"  # 12 CFR 1022.74 keeps it apart from all else
    called_for = [*(_in_disclosure if discloses else _in_notice)(values)]
    for name, must_say in called_for + [("correction", ())] * bool(values["replaces"]):
        source = getattr(policy.letters.wording, name) or built_in()["wording"][name]
        parts[name] = _filled(source, values, f"policy.letters.wording.{name}", faults, must_say)
    if not discloses and (notice := policy.lender.state_notice):
        parts["state_notice"] = _filled(notice, values, "policy.lender.state_notice", faults)

    source = getattr(policy.letters.templates, kind) or built_in()["templates"][kind]
    field = f"policy.letters.templates.{kind}"
    body = _filled(source, {**values, **parts}, field, faults)
    if dropped := [name for name, part in parts.items() if _dropped(name, part, body)]:
        faults.setdefault(field, f"Include {' '.join(f'{{{{ {name} }}}}' for name in dropped)}.")
    return body.blocks, faults


def _in_notice(values: Mapping[str, Any]) -> Iterator[tuple[str, Iterable[object]]]:
    """The passages of this letter, each with what any wording of it must say."""
    yield "greeting", ()
    yield "closing", ()
    named = (part for one in values["agencies"] for part in (one.name, *one.address))
    yield "ecoa", (*ECOA_TERMS, *named)
    if values["needed"]:
        yield "incomplete", (*values["needed"], values["reply_by"])
        return
    yield "denial", ()
    yield "reasons", values["reasons"]
    if values["offer"]:
        price = filter(None, (values["terms"] or {}).values())
        yield "counteroffer", (values["offer"], values["reply_by"], *price)
    if values["changes"]:
        yield "would_approve_if", ()
    if bureaus := values["bureaus"]:
        yield "credit_report", (*_contacts(bureaus), "free", "60 days", "dispute")
    if score := values["score"]:
        figures = (score[key] for key in ("value", "low", "high", "date", "provider"))
        yield "credit_score", (*figures, *score["key_factors"])
    if values["outside_source"]:
        yield "third_party", ("60 days",)


def _in_disclosure(values: Mapping[str, Any]) -> Iterator[tuple[str, Iterable[object]]]:
    yield "checking_report", ("dispute", "free", "annualcreditreport.com", "consumerfinance.gov")
    if not (score := values["score"]):
        yield "no_score", [one.name for one in values["bureaus"]]
        return
    yield "your_score", (score["value"], score["provider"], score["date"])
    yield "about_scores", (score["low"], score["high"], score["percentile"])
    if values["home_secured"]:
        yield "key_factors", score["key_factors"]
        yield "home_loan", ("home loan", *_contacts(values["bureaus"]))


def _contacts(bureaus: Iterable[Party]) -> list[object]:
    return [part for one in bureaus for part in (one.name, *one.address, one.phone)]


def _filled(
    source: str,
    values: Mapping[str, Any],
    field: str,
    faults: dict[str, str],
    must_say: Iterable[object] = (),
) -> Passage:
    name = field.rpartition(".")[2]
    try:
        if name in _AGENCIES:
            passage = fill_for_each(source, values, *_AGENCIES[name])
        else:
            passage = fill(source, values)
    except Exception as error:  # A template is the lender's program, and may fail in any way.
        faults[field] = f"Correct the template: {error}."
        return Passage()
    if unsaid := [f"“{fact}”" for fact in must_say if not passage.says(str(fact))]:
        faults[field] = f"It must say {', '.join(unsaid)}."
    elif not passage and name not in OPTIONAL:
        faults[field] = "It must not be empty."
    return passage


def _dropped(name: str, part: Passage, body: Passage) -> bool:
    return name not in OPTIONAL and not set(part.blocks) <= set(body.blocks)
