"""What a model's policy must state about its inputs before a letter can be issued."""

from collections.abc import Iterable, Iterator
from typing import get_args

from loantree.decision import Reason, Side
from loantree.model import Model
from loantree.policy.sections import Source

_SIDED = {"low": "reason_low", "high": "reason_high"}


def policy_gaps(model: Model, reasons: Iterable[Reason] | None = None) -> dict[str, str]:
    """By field: each input with no source, and each with no wording that the tree asks about.

    Each of `reasons` also needs wording for its own side; with none given, so does every reason
    that the model can give. A knock-out's wording is its name, and a code's or a blank's is its
    meaning.
    """
    policy = model.policy
    sourced = f"State where it comes from: {', '.join(get_args(Source))}."
    gaps = {
        f"policy.inputs.{name}.source": sourced
        for name in model.inputs
        if not policy.terms(name).source
    }
    asked = {question.feature for question in model.tree.questions()}
    worded = {name for name in asked if policy.terms(name).given("reason", *_SIDED.values())}
    if reasons is None:
        cited = [(name, side) for name in worded for side in _sides(model, name)]
    else:
        cited = [(one.feature, one.side) for one in reasons if not one.knockout]
    unworded = {(name, "reason") for name in asked - worded}
    for name, side in cited:
        key = _SIDED.get(side, "reason")
        if side not in ("code", "blank") and not policy.terms(name).given("reason", key):
            unworded.add((name, key if reasons is None else "reason"))
    for name, key in sorted(unworded):
        table = "ratios" if name in policy.ratios else "inputs"
        gaps[f"policy.{table}.{name}.{key}"] = "State the wording of this reason."
    return gaps


def _sides(model: Model, name: str) -> Iterator[Side]:
    """How a number or category that passes the knock-outs can miss an approving leaf."""
    axis, regions = model.grid.axes[name], model.regions
    if not axis.numbers:
        yield "category"
        return
    numbers = axis.numbers & axis.possible & ~regions.fires
    direction = model.training.directions.get(name, 0)
    for box in regions.approving:
        room, missed = numbers & ~box.excluded, numbers & box.excluded
        if not room:
            if not box.needs & axis.blank:  # nobody is told to blank a value
                yield "other"
            continue
        if direction >= 0 and missed % (room & -room):
            yield "low"
        if direction <= 0 and missed > room:
            yield "high"
