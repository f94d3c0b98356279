"""Random trees with numbers, categories, blanks, codes, rules and ratios."""

import os
import random
import re

import pandas as pd
import pytest
from msgspec.structs import replace

from tests.loantree.models import (
    evidenced_model,
    no_file_model,
    payment_model,
    priced_model,
    ruled_model,
    totalled_model,
    with_evidence,
    with_tables,
)
from tests.loantree.tree.oracle import Oracle

SEEDS = range(int(os.environ.get("LOANTREE_TEST_WORLDS", "40")))
KINDS = evidenced_model, ruled_model, priced_model, totalled_model, payment_model
WORLDS = [(kind, seed) for kind in KINDS for seed in SEEDS]


@pytest.fixture(scope="module", params=WORLDS, ids=lambda one: f"{one[0].__name__}-{one[1]}")
def world(request):
    kind, seed = request.param
    model = kind(seed)
    oracle = Oracle(model)
    applicants = random.Random(seed).sample(oracle.applicants(), 120)
    return model, oracle, [(applicant, model.decide(applicant)) for applicant in applicants]


def declines(decided):
    return [(applicant, one) for applicant, one in decided if one.decision == "declined"]


def test_the_decision_is_the_oracles(world):
    _, oracle, decided = world
    for applicant, decision in decided:
        assert ("held" if decision.missing else decision.decision) == oracle.decide(applicant)


def test_no_value_for_a_blank_changes_a_final_decision(world):
    model, oracle, decided = world
    model = with_evidence(model)  # which never makes a blank matter
    decided = [(applicant, model.decide(applicant)) for applicant, _ in decided]
    for applicant, decision in decided:
        for name in oracle.unknown(applicant) if not decision.missing else ():
            for value in oracle.values(name):
                filled = model.decide({**applicant, name: value})
                assert filled.decision == decision.decision or filled.missing


def test_a_referral_rule_only_holds_back_an_approval(world):
    model, oracle, decided = world
    without = with_tables(with_evidence(model), referrals=[])
    for applicant, decision in decided:
        plain, whole = without.decide(applicant), oracle.with_ratios(applicant)
        fired = [rule.name for rule in model.policy.referrals if oracle.fires(rule, whole)]
        if not plain.missing:  # a blank that would only set the rate is left to the reviewer
            assert decision.referred_by == (fired if plain.decision == "approved" else [])
        assert decision.reasons == plain.reasons


def test_the_evidence_check_only_turns_approvals_into_referrals(world):
    model, oracle, decided = world
    unchecked = with_evidence(model)
    for applicant, decision in decided:
        plain = unchecked.decide(applicant)
        assert (decision.path, decision.reasons) == (plain.path, plain.reasons)
        assert decision.missing == plain.missing
        beyond = oracle.beyond(oracle.with_ratios(applicant))
        if plain.decision == "approved" and beyond:
            assert (decision.referral, set(decision.referred_on)) == ("beyond_evidence", beyond)
        else:
            assert (decision.decision, decision.referral) == (plain.decision, plain.referral)


def test_each_rule_states_an_input_once_and_holds_just_where_its_leaf_is_reached(world):
    model, oracle, decided = world
    rules = [rule for rule in model.rules() if rule.leaf is not None]
    for applicant, _ in decided:
        whole = oracle.with_ratios(applicant)
        if leaf := oracle.walk(whole):
            (rule,) = [one for one in rules if all(holds(c, whole) for c in one.conditions)]
            assert model.tree.leaves()[rule.leaf] is leaf
    for rule in rules:
        names = [re.search("[a-z]", condition)[0] for condition in rule.conditions]
        assert len(names) == len(set(names))


def holds(condition, whole):
    """Reads the notation as a person would."""
    value = whole[name := re.search("[a-z]", condition)[0]]
    first = condition.partition(" or is ")[0]
    if not isinstance(value, float):
        return bool(re.search(rf"[ {{]({value or 'not provided|blank'})\b", condition))
    if " is " in first:
        return first.endswith(("is provided", "is a number"))
    return eval(first.replace("≤", "<=").replace("≥", ">="), {name: value})


def test_reasons_are_true_and_complete(world):
    model, oracle, decided = world
    for applicant, decision in declines(decided):
        whole, ways = oracle.with_ratios(applicant), oracle.ways(applicant)
        fired = [rule.name for rule in model.policy.knockouts if oracle.fires(rule, whole)]
        assert sorted(reason.text for reason in decision.reasons if reason.knockout) == sorted(
            fired
        )
        assert len(model.sentences(decision)) == len(decision.reasons)
        ruled_out = {name for name, value in whole.items() if oracle.fired(name, value)}
        ways = [way - ruled_out for way in ways]
        given = [reason.feature for reason in decision.reasons if not reason.knockout]
        true = set().union(*ways)
        assert set(given) <= true
        held = [way for way in ways if set(given[:1]) <= way <= set(given)]
        assert held
        assert len(given) == max(min(4 - len(fired), len(true)), min(map(len, held)))


@pytest.mark.parametrize("seed", range(30))
def test_a_missing_file_is_one_reason_and_the_rest_are_still_true_and_complete(seed):
    model = no_file_model(seed)
    oracle = Oracle(model)
    for applicant in random.Random(seed).sample(oracle.applicants(), 120):
        decision, whole = model.decide(applicant), oracle.with_ratios(applicant)
        if decision.decision != "declined":
            continue
        ways = [{oracle.fact(name, whole[name]) for name in way} for way in oracle.ways(applicant)]
        given = [oracle.fact(reason.feature, reason.value) for reason in decision.reasons]
        true = set().union(*ways)
        assert len(set(given)) == len(given) >= min(4, len(true))
        assert not ways or set(given) <= true
        assert not ways or any(way <= set(given) for way in ways)


def test_each_reason_is_worded_for_the_side_that_the_applicant_is_on(world):
    _, oracle, decided = world
    for applicant, decision in declines(decided):
        ways = oracle.ways(applicant)
        for reason in decision.reasons:
            if reason.side == "low" and reason.limit is None:
                assert reason.value == 0
            elif reason.side in ("low", "high") and not reason.knockout:
                assert reason.value == reason.limit or (reason.value < reason.limit) == (
                    reason.side == "low"
                )
                inward = -1e-6 if reason.side == "high" else 1e-6
                inside = reason.limit, reason.limit + inward
                paths = [path for way in ways if reason.feature in way for path in ways[way]]
                assert any(oracle.admits(p, reason.feature, one) for p in paths for one in inside)


def test_suggestions_are_approved_and_none_with_fewer_inputs_exists(world):
    model, oracle, decided = world
    for applicant, decision in declines(decided)[:40]:
        possible = oracle.changes(applicant)
        offered = [suggestion.changes for suggestion in decision.would_approve_if]
        assert (bool(offered), decision.suggestions_complete) == (bool(possible), True)
        assert all(changes in possible for changes in offered)
        assert all(model.decide(applicant | changes).decision == "approved" for changes in offered)
        assert list(map(len, offered)) == sorted(map(len, offered))
        assert len(offered) <= 3
        for changes in offered:
            for name in (name for name in changes if isinstance(applicant[name], str)):
                assert oracle.decide(applicant | changes | {name: applicant[name]}) != "approved"
        if offered:
            best = min(size_and_way(model, applicant, changes) for changes in possible)
            first = size_and_way(model, applicant, offered[0])
            assert first[0] == best[0]
            assert first == best or (
                model.policy.derived and (first[0] > 1 or oracle.unknown(applicant))
            )


def test_the_terms_are_the_oracles(world):
    model, oracle, decided = world
    for applicant, decision in decided:
        assert bool(decision.terms) == bool(model.policy.tiers and decision.decision == "approved")
        offer = decision.counteroffer
        priced = [({}, decision.terms)]
        priced += [({offer.feature: offer.amount}, offer.terms)] if offer else []
        priced += [
            (s.changes, s.terms) for s in decision.would_approve_if + decision.better_terms_if
        ]
        for changes, terms in priced:
            assert not terms or (terms.tier, terms.rate) == oracle.terms(applicant | changes)
            assert terms or not (changes and model.policy.tiers)


def test_a_better_tier_is_suggested_by_the_fewest_inputs_that_earn_one(world):
    _, oracle, decided = world
    for applicant, decision in [(a, one) for a, one in decided if one.terms][:20]:
        tier, rate = oracle.terms(applicant)
        terms = [(one, oracle.terms(applicant | one)) for one in oracle.changes(applicant)]
        possible = [changes for changes, (other, _) in terms if other < tier]
        offered = [suggestion.changes for suggestion in decision.better_terms_if]
        assert all(changes in possible for changes in offered)
        assert all(one.terms.rate <= rate for one in decision.better_terms_if)
        if all(other_rate <= rate for _, (other, other_rate) in terms if other < tier):
            assert min(map(len, offered), default=0) == min(map(len, possible), default=0)


def test_improving_an_input_never_worsens_the_terms_that_the_sheet_gives_a_leaf(world):
    model, _, decided = world
    for applicant, decision in [(a, one) for a, one in decided if one.terms]:
        for name, direction in model.training.directions.items():
            if isinstance(old := applicant.get(name), float) and 0 < old + direction <= 3 and old:
                better = model.decide(applicant | {name: old + direction})
                if better.terms and better.probability >= decision.probability:
                    assert better.terms.tier <= decision.terms.tier
                    assert better.terms.rate <= decision.terms.rate


def size_and_way(model, applicant, changes):
    """Percentiles are even in these worlds: 100 over a range of 3."""
    starts = {n: v if isinstance(v, float) else 1.5 for n, v in applicant.items()}
    ways = [50 if n == "k" else abs(new - starts[n]) * 100 / 3 for n, new in changes.items()]
    return len(changes), round(sum(ways), 3)


def test_the_counteroffer_is_the_largest_smaller_amount_that_is_approved(world):
    _, oracle, decided = world
    for applicant, decision in declines(decided):
        smaller = [amount for amount in (1.0, 2.0) if amount < (applicant["b"] or 0)]
        approved = [b for b in smaller if oracle.decide({**applicant, "b": b}) == "approved"]
        offer = decision.counteroffer
        assert (offer.amount if offer and offer.feature == "b" else None) == max(
            approved, default=None
        )
        own = applicant["d"]
        if oracle.pays and own is not None and not (approved or oracle.policy.spec("d").fixed):
            longest = own if oracle.policy.spec("d").direction == "lower" else 3
            terms = [d for d in (1.0, 2.0, 3.0) if d <= longest]
            terms = [d for d in terms if oracle.decide({**applicant, "d": d}) == "approved"]
            nearest = min(terms, key=lambda term: abs(term - own), default=None)
            assert (offer and (offer.feature, offer.amount)) == (nearest and ("d", nearest))


def test_an_answer_replays_and_has_a_probability_only_where_a_leaf_decided(world):
    model, _, decided = world
    for applicant, decision in decided:
        reworded = replace(decision, reasons=[replace(one, text="") for one in decision.reasons])
        assert model.contradictions(model.read(applicant), reworded) == []
        by_rule = any(reason.knockout for reason in decision.reasons)
        undecided = bool(by_rule or decision.missing or decision.referred_on)
        assert (decision.probability is None, decision.leaf is None) == (undecided, undecided)


def test_a_batch_gives_each_row_its_own_answer(world):
    model, _, decided = world
    frame = pd.DataFrame([applicant for applicant, _ in decided])
    scores, probabilities = model.score(frame), model.probabilities(frame)
    for (_, alone), at, probability in zip(decided, scores.which, probabilities, strict=True):
        together = scores.answers[at]
        assert together.explanation == alone.explanation
        assert [r.code for r in together.reasons] == [r.code for r in alone.reasons]
        assert together.probability == alone.probability
        assert alone.probability in (None, probability)
