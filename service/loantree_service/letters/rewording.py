"""Whose words a letter uses: those of the version that decided, unless it lacks some."""

from msgspec.structs import replace

from loantree.decision import Decision
from loantree.model import Model
from loantree_service.letters.readiness import policy_gaps
from loantree_service.store.cases import Case
from loantree_service.store.registry import Registry


def worded(case: Case, registry: Registry) -> tuple[Model, Decision]:
    """A rewording of the same tree stands in, if it went live since and decides alike."""
    own, given = registry.get(case.version), case.standing
    if _suffices(own, given):
        return own, given
    applicant = case.application["applicant"]
    since = [move.version for move in registry.history() if move.at > case.decided_at]
    for version in dict.fromkeys(reversed(since)):
        if (model := registry.get(version)).is_rewording_of(own):
            again = model.decide(applicant, applicant.keys())
            again = again if given.reasons else replace(again, reasons=[])
            if _gist(again) == _gist(given) and _suffices(model, again):
                return model, again
    return own, given


def _suffices(model: Model, decision: Decision) -> bool:
    stated = len(model.policy.lender.given("name", "address", "agency")) == 3
    return stated and not policy_gaps(model, decision.reasons)


def _gist(decision: Decision) -> object:
    reasons = [(one.feature, one.side, one.limit) for one in decision.reasons]
    return decision.decision, reasons, decision.missing, decision.counteroffer
