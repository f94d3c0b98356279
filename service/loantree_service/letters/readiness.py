"""What a model's policy must state about its inputs before a letter can be issued."""

from collections.abc import Iterable
from typing import get_args

from loantree.decision import Reason
from loantree.model import Model
from loantree.policy.sections import Source


def policy_gaps(model: Model, reasons: Iterable[Reason] = ()) -> dict[str, str]:
    """By field: each input with no source, and each with no wording that the tree asks about.

    Each of `reasons` also needs wording for its own side. A knock-out's wording is its name, and a
    code's or a blank's is its meaning.
    """
    policy = model.policy
    sourced = f"State where it comes from: {', '.join(get_args(Source))}."
    gaps = {
        f"policy.inputs.{name}.source": sourced
        for name in model.inputs
        if not policy.terms(name).source
    }
    unworded = {
        question.feature
        for question in model.tree.questions()
        if not policy.terms(question.feature).given("reason", "reason_low", "reason_high")
    }
    for reason in reasons:
        sided = [f"reason_{reason.side}"] if reason.side in ("low", "high") else []
        named = reason.knockout or reason.side in ("code", "blank")
        if not named and not policy.terms(reason.feature).given("reason", *sided):
            unworded.add(reason.feature)
    for name in sorted(unworded):
        table = "ratios" if name in policy.ratios else "inputs"
        gaps[f"policy.{table}.{name}.reason"] = "State the wording of this reason."
    return gaps
