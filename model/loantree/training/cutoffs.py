"""What each cutoff would do to the training rows, and the one that the policy asks for."""

from itertools import groupby
from typing import NamedTuple

from loantree.errors import PolicyError
from loantree.model_file import Basis, Training
from loantree.policy.sections import Policy
from loantree.tree import Node


class Trade(NamedTuple):
    """Approving every leaf at or above `cutoff`. Knocked-out rows count as declined."""

    cutoff: float
    approval_rate: float
    bad_rate: float
    good_lost: float


def trades(tree: Node, training: Training) -> list[Trade]:
    """One for each distinct probability, strictest first."""
    found = []
    rows = good = 0
    best_first = sorted(tree.leaves(), key=lambda leaf: -leaf.probability)
    for probability, leaves in groupby(best_first, key=lambda leaf: leaf.probability):
        for leaf in leaves:
            rows, good = rows + leaf.rows, good + leaf.good
        lost = 1 - good / max(training.good, 1)
        found.append(Trade(probability, rows / training.rows, 1 - good / rows, lost))
    return found


def choose_cutoff(policy: Policy, tree: Node, training: Training) -> tuple[float, Basis]:
    cutoff, basis = _cutoff(policy, tree, training)
    band = policy.cutoff.grey_band
    if band and band[0] > cutoff:
        raise PolicyError(
            f"cutoff.grey_band starts above the cutoff ({cutoff:.3f}), so a better applicant "
            "could be referred where a worse one is approved; start it at or below the cutoff"
        )
    return cutoff, basis


def _cutoff(policy: Policy, tree: Node, training: Training) -> tuple[float, Basis]:
    asked = policy.cutoff
    if asked.probability is not None:
        return asked.probability, "probability"
    if asked.cost_ratio is not None:
        return asked.cost_ratio / (1 + asked.cost_ratio), "cost_ratio"
    if (share := asked.approval_rate) is not None:
        nearest = min(trades(tree, training), key=lambda trade: abs(trade.approval_rate - share))
        return nearest.cutoff, "approval_rate"
    if (rate := asked.max_bad_rate) is not None:
        within = [
            trade.cutoff for trade in trades(tree, training) if trade.bad_rate <= rate + 1e-12
        ]
        return min(within, default=1.0), "max_bad_rate"
    if policy.outcome.approve:
        return 0.5, "vote"
    return training.good / training.rows, "provisional"
