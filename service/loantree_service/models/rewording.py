"""Changing the live model's words or rates, which needs neither its data nor the trainer."""

from collections.abc import Callable
from pathlib import Path

from loantree import Model
from loantree.policy import Policy, load_policy
from loantree_service.cases.products import UNNAMED
from loantree_service.letters import readiness
from loantree_service.models.registry import Registry, refuse
from loantree_service.models.sign_off import SECOND_PERSON, SecondPersonError, Submission


def reword(registry: Registry, policy: Path, by: str, note: str = "") -> Model:
    """Make the live tree, with the policy's wording, sources and lender, a new version.

    It goes live, unless it needs a second person.
    """
    model, note = _register(registry, policy, by, Model.reworded), note or "reworded"
    try:
        registry.promote(model.version, by, note)
    except SecondPersonError:
        registry.submit(model, by, Submission(model.version, note), [SECOND_PERSON])
    return model


def reprice(registry: Registry, policy: Path, by: str) -> Model:
    """Register the live tree with the policy's rate sheet. It is for a person to promote."""
    model = _register(registry, policy, by, Model.repriced)
    if all(one.version != model.version for one in registry.history()):
        why = "new rates wait for a person to promote them"
        registry.submit(model, by, Submission(model.version), [why])
    return model


def _register(
    registry: Registry, policy: Path, by: str, change: Callable[[Model, Policy], Model]
) -> Model:
    """Of the policy's product. A lender's only model takes the first name that it is given."""
    stated = load_policy(policy)
    product = registry.product_for(stated)
    naming = product != UNNAMED and registry.products() == [UNNAMED]
    old = registry.live(product if product and not naming else None).model
    model = change(old, stated)
    refuse(model.version, readiness.objections(model))
    if lost := sorted(readiness.unstated(model).keys() - readiness.unstated(old).keys()):
        fields = ", ".join(field.removeprefix("policy.") for field in lost)
        refuse(model.version, [f"letters need {fields}, which the policy no longer states"])
    provenance = registry.provenance(old.version)
    if recipe := provenance.get("recipe"):  # so that the next training keeps this policy
        recipe["settings"]["policy"] = str(policy.absolute())
    if "policy_text" in provenance:  # and so that the next draft does
        provenance["policy_text"] = policy.read_text(encoding="utf-8-sig")
    if naming:
        registry.rename(UNNAMED, product, by)
    registry.register(model, by, provenance, registry.row_hashes(old.version))
    return model
