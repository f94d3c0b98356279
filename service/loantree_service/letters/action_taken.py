"""The action that a letter reports: a decision, its model, and what people added later."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from loantree import Decision, Model, Offer, Reason
from loantree.policy import Source
from loantree.values import Feature, Value
from loantree_service.cases.people import people_in
from loantree_service.errors import ConflictError
from loantree_service.letters.letter import Kind
from loantree_service.text import unnumbered

if TYPE_CHECKING:  # `train` checks a policy's letters, and should not wait for the store to load
    from loantree_service.cases.case import Review

BUREAU: frozenset[Source] = frozenset({"credit_report", "credit_score"})


def inputs_used(model: Model, decision: Decision) -> list[str]:
    """Every input, but for those that can have played no part in this decision.

    An optional one does only if the application was referred because of it. One that only referral
    rules and the rate sheet ask about plays none in a decline that did not get as far as them.
    """

    def inputs_of(names: Iterable[str]) -> set[str]:
        return {name for one in names for name in model.all_features[one].sources}

    idle = set(model.optional_inputs)
    if decision.decision == "declined" and not (
        decision.counteroffer or any(step.rule for step in decision.path)
    ):
        knockouts = (one.input for rule in model.policy.knockouts for one in rule.conditions)
        idle |= inputs_of(model.policy.ruled) - inputs_of([*model.asked, *knockouts])
    idle -= inputs_of([*decision.referred_on, *(one.feature for one in decision.reasons)])
    return [name for name in model.all_inputs if name not in idle]


def discloses_score(model: Model, decision: Decision | None = None) -> bool:
    """Whether approval, by the model or on review, makes a score disclosure due.

    With no `decision`, whether it can for anybody.
    """
    policy = model.policy
    if policy.letters.pricing or not policy.tiers:
        return policy.letters.pricing == "score_disclosure"
    # A reviewer who overturns a decline prices it from the whole rate sheet.
    return any(
        not (one.optional and decision) or name in inputs_used(model, decision)
        for name, one in model.all_inputs.items()
        if one.spec.source == "credit_score"
    )


def has_no_report(people: Sequence[Mapping[str, Any]], person: int) -> bool:
    """Only a co-applicant's null says that no report on them was used."""
    return person > 0 and people[person].get("credit_report", {}) is None


@dataclass(frozen=True)
class ActionTaken:
    """`details` has the shape of `DetailsSchema`. Person 0 is the applicant, then co-applicants.

    `offered_before` says that the last notice made an offer.
    """

    model: Model
    decision: Decision
    applicant: Mapping[str, Any]
    details: Mapping[str, Any] = field(default_factory=dict)
    review: "Review | None" = None
    reference: str | None = None
    withdrawn: bool = False
    offered_before: bool = False

    @property
    def people(self) -> list[Mapping[str, Any]]:
        return people_in(self.details)

    @property
    def kind(self) -> Kind:
        """The letter that the final decision calls for."""
        verdict = (self.review or self.decision).decision
        if verdict == "declined":
            return "counteroffer" if self.offer else "denial"
        if verdict == "incomplete":
            return "incomplete"
        if verdict == "referred":
            raise ConflictError("a referral has no notice until a reviewer declines it")
        if discloses_score(self.model, self.decision):
            return "score_disclosure"
        raise ConflictError("an approval has no notice, unless the policy has a score disclosure")

    @property
    def readers(self) -> list[int]:
        """Who gets the letter. A co-applicant whose report was not used has no score to be told."""
        everybody, people = self.kind != "score_disclosure", self.people
        return [one for one in range(len(people)) if everybody or not has_no_report(people, one)]

    @property
    def offer(self) -> Offer | None:
        """After a review, only the reviewer's: the model's need not answer their reasons."""
        if self.withdrawn:
            return None
        return self.review.offer if self.review else self.decision.counteroffer

    @property
    def sources_used(self) -> set[Source | None]:
        return self._sources(*self._inputs_used)

    @property
    def _inputs_used(self) -> list[str]:
        """A reviewer has all that the model asks for in view."""
        seen = self.model.inputs if self.review else ()
        return [*seen, *inputs_used(self.model, self.decision)]

    def _sources(self, *names: str) -> set[Source | None]:
        """Where these inputs and ratios come from. None stands for a source not stated."""
        inputs = (one for name in names for one in self.model.all_features[name].sources)
        return {self.model.policy.spec(name).source for name in inputs}

    def reasons(self) -> list[str]:
        """The tree's, which only a decline or the grey band has, and then the reviewer's."""
        stated = self.model.sentences(self.decision, thresholds=False)
        if self.model.policy.letters.thresholds:
            exact = self.model.sentences(self.decision, thresholds=True)
            stated = [
                plain if self._private(*self._quoted(reason)) else with_figures
                for reason, plain, with_figures in zip(
                    self.decision.reasons, stated, exact, strict=True
                )
            ]
        stated = list(map(unnumbered, stated))
        return self.review.after(self.decision, stated) if self.review else stated

    def _quoted(self, reason: Reason) -> list[str]:
        """A knock-out's sentence gives the figure for each of its conditions."""
        rules = (one for one in self.model.policy.knockouts if one.name == reason.text)
        return [reason.feature, *(one.input for rule in rules for one in rule.conditions)]

    def changes(self) -> list[str]:
        """What would have been approved, where the lender tells and no reviewer has spoken."""
        if self.review or not self.model.policy.letters.would_approve_if:
            return []
        offered = {self.offer.feature} if self.offer else None
        return [
            suggestion.text
            for suggestion in self.decision.would_approve_if
            if set(suggestion.changes) != offered and not self._private(*suggestion.changes)
        ]

    def used_a_score(self) -> bool:
        """Someone with no credit file has none to disclose."""
        return bool(self._scores_used())

    def lacked_a_score(self) -> bool:
        """Whether the model was told, by a blank or a code with a meaning, that there is none."""
        return not self.used_a_score() and any(
            feature.meaning(value)
            for feature, value in self._score_inputs().items()
            if not isinstance(value, float)
        )

    def scores_disagree(self) -> bool:
        """Whether the model used a score that no report states, or the lack of one that all do."""
        if used := self._scores_used():
            stated = [score for score in self._scores() if score is not None]
            return not any(low <= score <= high for low, high in used for score in stated)
        return self.lacked_a_score() and None not in self._scores()

    def review_reveals_score_to(self, person: int) -> bool:
        """Whether the reviewer's reasons quote a score that belongs to somebody else."""
        scores = self._scores()
        others = {str(score) for score in scores if score not in (None, scores[person])}
        quoted = re.findall(
            r"\d+(?:[.,]\d+)*", " ".join(self.review.reasons if self.review else ())
        )
        return not others.isdisjoint(quoted)

    def _scores_used(self) -> list[tuple[float, float]]:
        """The least and the greatest that each can be, since a score may come as a band."""
        spans = []
        for feature, value in self._score_inputs().items():
            if isinstance(value, float):
                spans.append((value, value))
            elif band := feature.band(value):
                spans.append(band.span)
        return spans

    def _score_inputs(self) -> dict[Feature, Value]:
        values = self.model.read_recorded(self.applicant)
        used = (self.model.all_inputs[name] for name in self._inputs_used)
        return {one: values.get(one.name) for one in used if one.spec.source == "credit_score"}

    def _scores(self) -> list[Any]:
        return [(each.get("credit_report") or {}).get("score") for each in self.people]

    def _private(self, *names: str) -> bool:
        """On a joint application, nothing says whose report a bureau's figure came from."""
        return len(self.people) > 1 and not BUREAU.isdisjoint(self._sources(*names))
