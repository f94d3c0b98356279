"""A walk with its path and reasons, worked out once for each set of cells."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from loantree.decision import Leaf, Reason, Referral, Verdict
from loantree.explaining.paths import (
    Answer,
    condition_answer,
    explanation,
    split_answer,
)
from loantree.explaining.reasons import Reasoner
from loantree.explaining.terms import Pricer
from loantree.policy.rules import PolicyRule
from loantree.policy.sections import Policy
from loantree.tree.compiled import CompiledTree, LeafRegion, SplitNode
from loantree.tree.rate_sheet import CompiledTier
from loantree.tree.routes import Routes
from loantree.tree.rules import CompiledRule, union
from loantree.tree.walk import Ending, walk

_text = attrgetter("text")
REMEMBERED = 20_000
"""Sets of cells whose answers are kept."""

_SHARING = 5
"""So many times as many are kept where they share their answers, and so take little room."""


class Explanation(NamedTuple):
    """All of a decision that is the same for every applicant in the same cells."""

    decision: Verdict
    probability: float | None
    explanation: str
    path: Sequence[Answer]
    leaf: Leaf | None
    reasons: Sequence[Reason]
    missing: Sequence[str]
    referral: Referral | None
    referred_on: Sequence[str]
    referred_by: Sequence[str]
    tier: CompiledTier | None
    over_limit: bool


class _RulePaths:
    """The steps that some rules add to a path.

    Most rules end at their first condition, so those are answered an input at a time.
    """

    def __init__(self, rules: Iterable[CompiledRule[PolicyRule]]) -> None:
        self._rules = list(rules)
        self._places: dict[int, list[int]] = {}
        for at, rule in enumerate(self._rules):
            if rule.conditions:
                self._places.setdefault(rule.axes[0].all, []).append(at)
        self._doubted = union(rule.refer_mask for rule in self._rules)
        self._first = lru_cache(maxsize=REMEMBERED)(self._first_answers)
        self._answer = lru_cache(maxsize=REMEMBERED)(condition_answer)
        places = [at for some in self._places.values() for at in some]
        self._order = sorted(range(len(places)), key=places.__getitem__)

    def answers(self, applicant: int) -> list[Answer]:
        if applicant & self._doubted:
            return [one for at in range(len(self._rules)) for one in self._whole(at, applicant)]
        firsts: list[Answer] = []
        longer: list[int] = []
        for axis in self._places:
            answers, unsettled = self._first(axis, applicant & axis)
            firsts += answers
            longer += unsettled
        path = list(map(firsts.__getitem__, self._order))
        for at in sorted(longer, reverse=True):
            path[at : at + 1] = self._whole(at, applicant)
        return path

    def _whole(self, at: int, applicant: int) -> list[Answer]:
        """A rule's conditions, up to the first that clears the applicant."""
        rule, answers = self._rules[at], []
        for one in rule.conditions:
            answers.append(self._answer(rule, one, applicant & one.axis.all))
            if one.clears(applicant):
                break
        return answers

    def _first_answers(self, axis: int, cell: int) -> tuple[list[Answer], list[int]]:
        """For the rules that start with this input. Also the places of those that go on."""
        rules = {at: self._rules[at] for at in self._places[axis]}
        return (
            [condition_answer(rule, rule.conditions[0], cell) for rule in rules.values()],
            [
                at
                for at, rule in rules.items()
                if rule.conditions[1:] and not rule.conditions[0].clears(cell)
            ],
        )


class Explainer:
    def __init__(self, compiled: CompiledTree, policy: Policy) -> None:
        self.compiled = compiled
        self.pricer = Pricer(compiled, policy)
        self.reasoner = Reasoner(compiled)
        self.routes = Routes(compiled)
        self.explain = lru_cache(maxsize=_SHARING * REMEMBERED)(self._explain)
        self._route = lru_cache(maxsize=REMEMBERED)(self._walked)
        self._reasoned = lru_cache(maxsize=REMEMBERED)(self._with_reasons)
        self._split_answer = lru_cache(maxsize=REMEMBERED)(split_answer)
        self._knockouts = _RulePaths(compiled.knockouts)
        self._referrals = _RulePaths(compiled.referrals)
        self._tiers = {tier: _RulePaths([tier]) for tier in compiled.sheet.tiers}

    def _explain(self, applicant: int) -> Explanation:
        found = self._route(stand_in := self.routes.stand_in(applicant))
        if found.decision == "declined" or found.referral in ("grey_band", "leaf"):
            reasons = self.reasoner.reasons(applicant, over_limit=found.over_limit)
            return self._reasoned(stand_in, *reasons)
        return found

    def _with_reasons(self, stand_in: int, *reasons: Reason) -> Explanation:
        return self._route(stand_in)._replace(reasons=reasons)

    def _walked(self, applicant: int) -> Explanation:
        """All but the reasons, which depend on the ways to other leaves too."""
        asked: list[SplitNode] = []
        ending = walk(self.compiled, applicant, asked)
        path = self._knockouts.answers(applicant)
        path += [self._split_answer(split, applicant & split.axis.all) for split in asked]
        if isinstance(ending.at, LeafRegion) and ending.at.verdict == "approved":
            path += self._after_approval(applicant, ending, ending.at)
        has_data = ending.at is not None and ending.at.node.applicants > 0
        return Explanation(
            ending.decision,
            ending.probability if ending.leaf_decided and has_data else None,
            explanation(list(map(_text, path)), ending.decision),
            path,
            ending.leaf if ending.leaf_decided else None,
            (),
            ending.missing,
            ending.referral,
            ending.referred_on,
            ending.referred_by,
            ending.tier,
            ending.over_limit,
        )

    def _after_approval(self, applicant: int, ending: Ending, leaf: LeafRegion) -> list[Answer]:
        """The tiers down to the one that is met, and then the referral rules."""
        answers: dict[str, Answer] = {}  # tiers often ask alike
        for tier in self.compiled.sheet.open_to(leaf.node.probability):
            answers |= {one.text: one for one in self._tiers[tier].answers(applicant)}
            if tier.fires(applicant):
                break
        path = list(answers.values())
        return path if ending.over_limit else path + self._referrals.answers(applicant)
