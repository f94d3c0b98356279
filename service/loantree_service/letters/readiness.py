"""Whether a version's wording can make its letters, found by writing some to made-up people."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

from loantree import Message, Model
from loantree_service.letters.action_taken import BUREAU, discloses_score
from loantree_service.letters.lender import Missing, citable, lender_values, policy_gaps
from loantree_service.letters.letter import Block, Kind, Letter, Party
from loantree_service.letters.printing import print_faults_apart
from loantree_service.letters.wording import UNSTATED, body_of

_RECIPIENT = Party("Ann Example", ("1 Example Street", "Anytown, OH 00000"))
_SCORE = {"value": 612, "low": 300, "high": 850, "date": "May 4, 2020", "provider": "[provider]"}


def objections(model: Model) -> list[Message]:
    """Why a version may not go live: the model's own objections, then those to its wording."""
    return [*model.findings(), *wording_objections(model)]


def wording_objections(model: Model) -> list[str]:
    return [
        f"its letters would be refused. {field.removeprefix('policy.')}: {fault.removesuffix('.')}"
        for field, fault in wording_faults(model).items()
    ]


def unstated(model: Model) -> dict[str, str]:
    """What the policy has yet to state. A version may decide without it, and be reworded later."""
    missing = Missing()
    lender_values(model.policy, missing)
    return missing | policy_gaps(model)


@lru_cache(maxsize=32)
def wording_faults(model: Model) -> dict[str, str]:
    policy = model.policy
    faults: dict[str, str] = {}
    blocks = {Block("paragraph", (words,)): None for words in _reason_wordings(model)}
    lender = lender_values(policy, Missing())
    for kind, values in _trials(model):
        body, found = body_of(policy, kind, lender | values)
        faults = found | faults
        blocks |= dict.fromkeys(body)
    if faults or not policy.lender.name:  # with no lender, nothing is ever printed
        return faults
    everything = Letter("denial", "", None, lender["lender"], _RECIPIENT, "", tuple(blocks), {}, {})
    return print_faults_apart(everything)


def _reason_wordings(model: Model) -> Iterator[str]:
    yield from (rule.name for rule in model.policy.knockouts)
    for name in sorted(citable(model)):
        spec = model.policy.spec(name)
        yield from filter(None, [spec.reason, spec.reason_low, spec.reason_high])
        yield from filter(None, [spec.reason_blank, *spec.reason_for.values()])


def _trials(model: Model) -> Iterator[tuple[Kind, dict[str, Any]]]:
    """Each kind of letter, alone and joint, with the fewest parts and with the most."""
    policy = model.policy
    for joint, full in product([False, True], repeat=2):
        common = UNSTATED | {
            "recipient": _RECIPIENT,
            "joint": joint,
            "reference": "[reference]" if full else None,
            "date": "June 1, 2020",
            "replaces": "May 18, 2020" if full else None,
        }
        reply = {"reply_by": "[the date to reply by]"}
        denial = common | _outside_sources(model, full)
        denial["reasons"] = _made_up("reason", 12 if full else 1)
        denial["changes"] = _made_up("change", 3 * (full and policy.letters.would_approve_if))
        yield "denial", denial
        yield "incomplete", common | reply | {"needed": _made_up("item", 12 if full else 1)}
        for offer in _offers(model, full):
            yield "counteroffer", denial | reply | offer
        if discloses_score(model):
            for form in _score_forms(policy.letters.home_secured, full):
                yield "score_disclosure", common | form


def _offers(model: Model, full: bool) -> Iterator[dict[str, Any]]:
    """The policy's own, and those that a tier's largest amount or longest term leads to."""
    policy = model.policy
    names = [policy.counteroffer and policy.counteroffer.input]
    names += [policy.data.amount for tier in policy.tiers if tier.max_amount]
    names += [policy.data.term for tier in policy.tiers if tier.rates]
    known = full and policy.data.amount and policy.data.term
    terms = {"rate": "[the rate]", "payment": None, "term": None}
    terms |= {"payment": "[the payment]", "term": "[the term]"} if known else {}
    priced = terms if policy.tiers else None
    if policy.repayment and policy.counteroffer:
        names.append(policy.data.term)
        yield {"offer": "[the offer]", "longer_term": True, "terms": priced}
    for is_term in sorted({one.is_term for name, one in model.inputs.items() if name in names}):
        yield {"offer": "[the offer]", "shorter_term": is_term, "terms": priced}


def _score_forms(home_secured: bool, full: bool) -> Iterator[dict[str, Any]]:
    yield {"bureaus": [Party(one.name, ()) for one in _bureaus(full)]}
    score = _SCORE | {"percentile": 27, "key_factors": ()}
    if home_secured:
        score["key_factors"] = _made_up("key factor", 5 if full else 1)
        yield {"score": score, "bureaus": _bureaus(full), "home_secured": True}
    else:
        yield {"score": score}


def _bureaus(full: bool) -> list[Party]:
    return [
        Party(f"[name of bureau {n}]", (f"[street {n}]", f"[city {n}]"), f"[phone {n}]")
        for n in range(1, 4 if full else 2)
    ]


def _outside_sources(model: Model, full: bool) -> dict[str, Any]:
    """Those that the inputs' sources call for, and any other that the lender has words for."""
    sources = {model.policy.spec(name).source for name in model.all_inputs}
    worded = model.policy.letters.wording
    scored = "credit_score" in sources or worded.credit_score
    values: dict[str, Any] = {
        "outside_source": "third_party" in sources or bool(worded.third_party)
    }
    if scored or sources & BUREAU or worded.credit_report:
        values["bureaus"] = _bureaus(full)
    if scored and full:
        values["score"] = _SCORE | {"key_factors": _made_up("key factor", 5)}
    return values


def _made_up(what: str, count: int) -> list[str]:
    return [f"[{what} {number}]" for number in range(1, count + 1)]
