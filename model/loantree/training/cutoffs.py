"""The approval rate, what each cutoff would do, and the cutoff that the policy asks for."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from loantree.batch import Applicants, ScoredTable
from loantree.dataset.reading import Dataset
from loantree.errors import PolicyError
from loantree.model import Model
from loantree.model_file import Basis, Content
from loantree.policy.sections import Policy
from loantree.training.growers.student import Line
from loantree.tree.compiled import CompiledNode, CompiledTree, LeafRegion
from loantree.tree.rules import union
from loantree.values.column import Flags, Floats
from loantree.values.weights import Weights, rate, total


def approval_rate(approved: Flags, weights: Weights = None) -> float:
    """The share of all applicants, knocked-out ones included, whose decision is `approved`.

    One who is referred or incomplete is not approved, whatever their probability.
    """
    return rate(approved, weights)


def highest_cutoffs(content: Content, applicants: Applicants) -> Floats:
    """For each row, the highest cutoff at which its decision is `approved`, or minus infinity."""
    lenient = Model(replace(content, cutoff=0.0, cutoff_basis="probability"))
    return _highest_if_approved(lenient.score(applicants))


def approved_rows(model: Model, applicants: Applicants) -> Flags:
    return _highest_if_approved(model.score(applicants)) > -math.inf


def _highest_if_approved(scored: ScoredTable) -> Floats:
    """Most rows take their leaf's verdict.

    Only those in an approving leaf with a blank, or a value that may call for a person, need a
    walk, which would cost more than growing the tree if every row took one.
    """
    compiled = scored.compiled
    found = np.where(scored.knocked_out, -math.inf, scored.at_ends(_highest_cutoff))
    found[list(scored.errors)] = -math.inf
    unusual = union(one.refer_mask for one in compiled.regions) | compiled.grid.unknown
    unusual |= compiled.knockouts.any_doubt | compiled.referrals.any_doubt
    unusual |= compiled.sheet.any_doubt | compiled.sheet.limits
    unusual |= union(one.conditions[0].holds for one in compiled.referrals)
    unusual &= ~union(compiled.grid.axes[name].all for name in scored.lacking)
    rows, walked = scored.touching(unusual | compiled.held_back, among=found > -math.inf)
    found[rows] = _highest_by_walk(compiled, walked)
    return found


def _highest_cutoff(at: CompiledNode) -> float:
    """Of a leaf that approves as it stands. No cutoff changes a decision that is fixed."""
    if not isinstance(at, LeafRegion) or at.verdict != "approved":
        return -math.inf
    return math.inf if at.node.decision else at.node.probability


def _highest_by_walk(compiled: CompiledTree, scored: ScoredTable) -> Floats:
    """A blank never decides, so a row with one needs every leaf that it might reach to approve."""
    worst_first = sorted(compiled.approving, key=_highest_cutoff)
    found = np.full(len(scored.applicants), -math.inf)
    for at, (cells, ending) in enumerate(zip(scored.applicants, scored.endings, strict=True)):
        if ending.decision == "approved" and ending.at:
            known = cells & ~compiled.grid.unknown
            leaves = (_highest_cutoff(one) for one in worst_first if not known & one.excluded)
            found[at] = min(_highest_cutoff(ending.at), next(leaves, math.inf))
    return found[scored.which]


def possible_cutoffs(content: Content) -> list[float]:
    """Each leaf's probability, strictest first. The policy may set none below its grey band."""
    lowest, _ = content.policy.cutoff.grey_band or (0.0, 0.0)
    probabilities = {leaf.probability for leaf in content.tree.leaves() if not leaf.decision}
    return sorted((one for one in probabilities if one >= lowest), reverse=True)


class CutoffRow(NamedTuple):
    """What one cutoff does to the training rows. `bad_rate` is among those that it approves."""

    cutoff: float
    approval_rate: float
    bad_rate: float
    good_lost: float


def cutoff_table(content: Content, dataset: Dataset) -> list[CutoffRow]:
    """Strictest first. Each row approves more than the one before it."""
    return cutoff_rows(content, dataset, highest_cutoffs(content, dataset))


def cutoff_rows(content: Content, dataset: Dataset, highest: Floats) -> list[CutoffRow]:
    weights = dataset.weights
    all_good = max(total(dataset.good, weights), 1)
    found, before = [], 0
    for cutoff in possible_cutoffs(content):
        approved = highest >= cutoff
        if (rows := total(approved, weights)) > before:
            good, before = total(approved & dataset.good, weights), rows
            rates = approval_rate(approved, weights), 1 - good / rows, 1 - good / all_good
            found.append(CutoffRow(cutoff, *rates))
    return found


def policy_lines(policy: Policy, passed: float) -> list[Line]:
    """Where the policy's answer changes, for the share of rows that `passed` the knock-outs."""
    asked = policy.cutoff
    lines = [Line("probability", end) for end in asked.grey_band or ()]
    lines += [Line("probability", low) for tier in policy.tiers if (low := tier.min_probability)]
    if asked.approval_rate is not None:
        lines.append(Line("approval_rate", asked.approval_rate / passed))
    elif asked.max_bad_rate is not None:
        lines.append(Line("max_bad_rate", asked.max_bad_rate))
    elif stated := _stated_cutoff(policy):
        low, high = asked.grey_band or (1, 0)
        # Within the grey band all are referred, on either side of the cutoff.
        lines += [] if low <= stated[0] <= high else [Line("probability", stated[0])]
    return lines


def _stated_cutoff(policy: Policy) -> tuple[float, Basis] | None:
    """The cutoff that holds whatever the rows, unless the policy asks for a rate."""
    asked = policy.cutoff
    if asked.probability is not None:
        return asked.probability, "probability"
    if asked.cost_ratio is not None:
        return asked.cost_ratio / (1 + asked.cost_ratio), "cost_ratio"
    return (0.5, "vote") if policy.outcome.approve else None


def with_cutoff(content: Content, dataset: Dataset) -> Content:
    """`content` with the cutoff that its policy asks for, in place of its own."""
    cutoff, basis = _cutoff(content, dataset)
    band = content.policy.cutoff.grey_band
    if band and band[0] > cutoff:
        raise PolicyError(
            f"cutoff.grey_band starts above the cutoff ({cutoff:.3f}), so a better applicant "
            "could be referred where a worse one is approved; start it at or below the cutoff"
        )
    return replace(content, cutoff=cutoff, cutoff_basis=basis)


def _cutoff(content: Content, dataset: Dataset) -> tuple[float, Basis]:
    asked = content.policy.cutoff
    if (share := asked.approval_rate) is not None:
        misses = {
            row.cutoff: abs(row.approval_rate - share) for row in cutoff_table(content, dataset)
        }
        return min(misses, key=misses.__getitem__, default=1.0), "approval_rate"
    if (most := asked.max_bad_rate) is not None:
        table = cutoff_table(content, dataset)
        within = [row.cutoff for row in table if row.bad_rate <= most + 1e-12]
        return min(within, default=1.0), "max_bad_rate"
    return _stated_cutoff(content.policy) or (content.training.good_rate, "provisional")
