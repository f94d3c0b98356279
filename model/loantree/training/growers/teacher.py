"""Boosted trees and an additive model, whose scores the search imitates. Neither is kept."""

from functools import partial
from math import exp, isqrt, log
from typing import NamedTuple

import numpy as np

from loantree.training.growers.additive import additive_odds
from loantree.training.growers.binned_sample import BinnedSample
from loantree.training.growers.binning import NUMBERS, START, Binned, Layout
from loantree.training.growers.flat_tree import (
    COLUMN,
    MASK,
    SUM,
    FlatTree,
    add_leaf_values,
    grow_flat,
    subtree_end,
)
from loantree.training.growers.histogram import HALF, UNIT, WEIGHT, Rows, Sums, all_rows, histogram
from loantree.training.growers.kernels import kernel, view
from loantree.training.growers.parallel import parallel_map
from loantree.training.growers.splitting import MOST_DEPTH, Criterion
from loantree.values.column import Flags, Floats
from loantree.values.weights import Weights, as_evidence

FOLDS = 5
ROUNDS = 60
PATIENCE = 8
STEP = 0.2
RIDGE = 5
MOST_LEAVES = 20
FEW_LEVELS = 4
PLENTY = 10_000
"""Rows from which two of the folds are enough."""

ADDITIVE = 1 / 3
"""The additive model's share of the log odds. It is steady where boosted trees are noisy."""

COPIES = 12
WANTED_ROWS = 24_000, 60_000
"""A table is filled out to three times its rows, held within this range."""
SWAPPED = 0.3
"""The share of a made-up copy's values that are taken from another row."""


class _Member(NamedTuple):
    """`trees`, each with its nodes' values, and the rows' log `odds` are those of the best round.

    That was picked for fitting the fold, so only the `last` round's odds give a fair test on it.
    """

    trees: list[tuple[FlatTree, Floats]]
    odds: Floats
    last: Floats
    gains: Floats


class Boosted(NamedTuple):
    members: list[_Member]
    out_of_fold: Floats
    """The probability of each of the `tested_rows`, from the member that never saw it.
    It is at the odds of the rows themselves, whatever their weights."""
    gains: Floats
    """What the members' questions about each column gained."""


class TeacherScores(NamedTuple):
    binned: Binned
    """The real rows, then the made-up ones."""
    predicted: Floats
    weights: Floats | None = None
    """How many applicants each row stands for, whichever outcome it happened to have."""


def fit_teacher(
    sample: BinnedSample, boosted: Boosted, unseen: Binned | None = None
) -> TeacherScores:
    """The log odds of the boosted members and of the additive model are averaged.

    They learn from each outcome's rows as the evidence that they are. What the weights add to
    one outcome as a whole only shifts the log odds, and is put in afterwards.
    `unseen` rows are scored in place of made-up ones.
    """
    others = _copies(sample.binned) if unseen is None else unseen
    binned = np.vstack([sample.binned, others])
    good, layout, weights = sample.good, sample.layout, sample.weights
    evidence = as_evidence(good, weights)
    of_bad, of_good = (_stands_for(rows, evidence, weights) for rows in (~good, good))
    shift, average = log(of_good / of_bad), _average_odds(good, evidence)

    def odds_of(member: _Member) -> Floats:
        odds, everyone = np.full(len(others), average), all_rows(len(others))
        for nodes, steps in member.trees:
            add_leaf_values(nodes, steps, others, everyone, odds)
        return np.concatenate([member.odds, odds])

    each = parallel_map(odds_of, boosted.members, others.size * PATIENCE)
    additive = additive_odds(binned, layout, good, evidence, average)
    share = _additive_share(sample, evidence, each) if len(good) >= PLENTY else ADDITIVE
    odds = (1 - share) * np.mean(each, axis=0) + share * additive
    scores = TeacherScores(binned, _sigmoid(odds + shift))
    if weights is None:
        return scores
    expected = of_bad + _sigmoid(odds) * (of_good - of_bad)
    return scores._replace(weights=np.resize(evidence, len(binned)) * expected)


def boost(sample: BinnedSample) -> Boosted:
    """Each member leaves out one fold, which tells it when to stop."""
    good, evidence = sample.good, as_evidence(sample.good, sample.weights)
    member = partial(_member, sample.binned, good, evidence, sample.layout)
    members = parallel_map(member, _folds(len(good)), sample.binned.size * PATIENCE)
    out_of_fold = np.empty(len(good))
    for fold, one in enumerate(members):
        out_of_fold[fold::FOLDS] = _sigmoid(one.last[fold::FOLDS])
    gains = np.sum([one.gains for one in members], axis=0)
    return Boosted(members, out_of_fold[tested_rows(len(good))], gains)


def tested_rows(rows: int) -> Flags:
    """Those that some member leaves out."""
    return np.arange(rows) % FOLDS < len(_folds(rows))


def _folds(rows: int) -> range:
    return range(FOLDS if rows < PLENTY else 2)


def _additive_share(sample: BinnedSample, evidence: Floats, members: list[Floats]) -> float:
    """The share that does best on the folds that the boosted `members` left out."""
    good, shares = sample.good, np.linspace(0, 2 * ADDITIVE, 5)
    losses = np.zeros(len(shares))
    for fold, boosted in enumerate(members):
        seen = evidence * (np.arange(len(good)) % FOLDS != fold)
        odds = additive_odds(sample.binned, sample.layout, good, seen, _average_odds(good, seen))
        blends = ((1 - share) * boosted[: len(good)] + share * odds for share in shares)
        losses += [_loss(blend, good, evidence, fold) for blend in blends]
    return float(shares[losses.argmin()])


def _stands_for(rows: Flags, evidence: Floats, weights: Weights) -> float:
    """The weight of one effective row among `rows`."""
    if weights is None or not rows.any():
        return 1.0
    return float(weights[rows].sum() / evidence[rows].sum())


def _copies(binned: Binned) -> Binned:
    """To fill out a small table. Each takes a few values from another row."""
    wanted = int(np.clip(3 * len(binned), *WANTED_ROWS))
    count = max(min(wanted, COPIES * len(binned)) - len(binned), 0)
    random = np.random.default_rng(0)
    copies = binned[np.arange(count) % len(binned)]
    donors = binned[random.integers(len(binned), size=count)]
    return np.where(random.random(copies.shape) < SWAPPED, donors, copies)


def _member(binned: Binned, good: Flags, evidence: Floats, layout: Layout, fold: int) -> _Member:
    random = np.random.default_rng(fold)
    everyone = all_rows(len(binned))
    training = np.delete(all_rows(len(good)), slice(fold, None, FOLDS))
    leaves = min(max(isqrt(len(good)) // 4, 2), MOST_LEAVES)
    scores = np.full(len(binned), _average_odds(good, evidence))
    # The best set of many levels gains much by chance alone.
    discount = FEW_LEVELS / np.maximum(layout[:, NUMBERS] - layout[:, START], FEW_LEVELS)
    packed = np.zeros(len(good), np.int64)
    best, lowest, best_round, kept = scores.copy(), _loss(scores, good, evidence, fold), 0, 0
    gains, trees = np.zeros(len(layout)), []
    for round_ in range(ROUNDS):
        draws = random.random(len(training))
        rows, curvature = _gradients(training, draws, scores, good, evidence, packed)
        sums = histogram(binned, layout, packed, rows)
        # Weighting columns at random spreads the credit among those that say the same thing.
        gain_scale = discount * random.random(len(layout)) ** 2
        criterion = Criterion(min(UNIT, curvature // (4 * leaves) + 1))
        nodes, _ = grow_flat(
            binned, layout, packed, rows, sums, criterion, leaves, MOST_DEPTH, 0.0, gain_scale
        )
        steps = STEP * (nodes[:, SUM] >> HALF) / ((nodes[:, SUM] & WEIGHT) + RIDGE * UNIT)
        add_leaf_values(nodes, steps, binned, everyone, scores)
        _add_gains(nodes, steps, gains)
        trees.append((nodes, steps))
        if (loss := _loss(scores, good, evidence, fold)) < lowest:
            best, lowest, best_round, kept = scores.copy(), loss, round_, len(trees)
        elif round_ - best_round >= PATIENCE:
            break
    return _Member(trees[:kept], best, scores, gains)


@kernel
def _gradients(
    training: Rows, draws: Floats, scores: Floats, good: Flags, evidence: Floats, packed: Sums
) -> tuple[Rows, int]:
    """Pack the slope and curvature of about half the rows. Returns those, and their curvature."""
    rows, count, total = view(np.empty(len(training), np.uint32)), 0, 0
    for at in range(len(training)):
        rows[count] = training[at]
        count += draws[at] < 0.5
    for row in rows[:count]:
        predicted, units = 1 / (1 + exp(-scores[row])), evidence[row] * UNIT
        curvature = int(predicted * (1 - predicted) * units) + 1
        packed[row] = (round((good[row] - predicted) * units) << HALF) + curvature
        total += curvature
    return rows[:count], total


@kernel
def _add_gains(nodes: FlatTree, steps: Floats, gains: Floats) -> None:
    for node in range(len(nodes)):
        if nodes[node, MASK]:
            for side in (node + 1, subtree_end(nodes, node + 1)):
                moved = steps[side] - steps[node]
                gains[nodes[node, COLUMN]] += moved * moved * (nodes[side, SUM] & WEIGHT)


def _average_odds(good: Flags, evidence: Floats) -> float:
    return log((evidence[good].sum() + 0.5) / (evidence[~good].sum() + 0.5))


def _sigmoid(scores: Floats) -> Floats:
    predicted: Floats = 1 / (1 + np.exp(-scores))
    return predicted


def _loss(scores: Floats, good: Flags, evidence: Floats, fold: int) -> float:
    left_out = scores[fold : len(good) : FOLDS]
    losses = np.log1p(np.exp(np.where(good[fold::FOLDS], -left_out, left_out)))
    return float((losses * evidence[fold::FOLDS]).sum())
