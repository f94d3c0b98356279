"""The smallest tree that the outcomes support, and whether it is all that they hold."""

from collections.abc import Callable, Mapping
from functools import partial
from math import log, sqrt

import numpy as np

from loantree.training.growers.binned_sample import (
    BinnedSample,
)
from loantree.training.growers.binning import DIRECTION, END
from loantree.training.growers.flat_tree import (
    COLUMN,
    MASK,
    SUM,
    FlatTree,
    add_leaf_values,
    means,
    subtree_end,
)
from loantree.training.growers.histogram import UNIT, all_rows
from loantree.training.growers.lookahead import Lookahead, leaf_pairs
from loantree.training.growers.splitting import REAL, Limits
from loantree.training.growers.teacher import Boosted, boost, tested_rows
from loantree.tree.nodes import Node
from loantree.values.column import Flags, Floats, Integers
from loantree.values.weights import as_evidence

CLEAN = 0.6
"""A rule is clean when it leaves less than this share of the log loss."""
NEARLY_CLEAN = 0.7

STANDARD_ERRORS = 3
ROWS_FOR_AN_ERROR = 200


def find_rule(sample: BinnedSample, limits: Limits, sweeps: int = 2) -> FlatTree:
    """The smallest tree that the outcomes support, by minimum description length.

    Each leaf must save as much log loss as it takes to write down its question and rate.
    """
    curve = -_entropy(np.arange(UNIT + 2) / UNIT)
    rows, evidence = len(sample.good), as_evidence(sample.good, sample.weights)
    targets = sample.good.astype(float)
    search = Lookahead(sample.binned, sample.layout, targets, rows, curve, limits, evidence)
    penalty = log(min(sample.layout[-1, END], rows)) + log(rows) / 2
    return search.best(penalty / float(evidence.mean()), sweeps)


def rule_suffices(rule: FlatTree, sample: BinnedSample, boosted: Callable[[], Boosted]) -> bool:
    """Whether boosting fails to tell good from bad within the rule's leaves, on unseen rows."""
    reached, positions = np.zeros(len(sample.good)), np.arange(float(len(rule)))
    add_leaf_values(rule, positions, sample.binned, all_rows(len(reached)), reached)
    tested = tested_rows(len(reached))
    leaves = reached[tested].astype(np.intp)
    evidence = as_evidence(sample.good, sample.weights)[tested]
    rows = np.bincount(leaves, evidence)[leaves]

    def within_leaf(values: Floats | Flags) -> Floats:
        return np.asarray(values - np.bincount(leaves, values * evidence)[leaves] / rows)

    outcomes, needed = within_leaf(sample.good[tested]), _margin_needed(rule, sample.good)
    if _widest_margin(outcomes, leaves) < needed:
        return True
    scores = within_leaf(boosted().out_of_fold)
    agreement = outcomes * scores * evidence
    return bool(agreement.sum() <= needed * sqrt((agreement**2).sum()))


def _widest_margin(outcomes: Floats, leaves: Integers) -> float:
    """The most standard errors by which any scores could beat a rule: few, if it has few misses.

    Scores add up to nothing in each leaf, so the rows' agreements are at right angles to
    `1 / outcomes` there. Their sum over their length is then at most the length of what is left of
    a vector of ones, once its part along that line is taken out.
    """
    _, mixed = np.unique(leaves[outcomes != 0], return_inverse=True)
    line = 1 / outcomes[outcomes != 0]
    along = np.bincount(mixed, line) ** 2 / np.bincount(mixed, line**2)
    return sqrt(max(len(line) - along.sum(), 0))


def may_be_clean(greedy: Node) -> bool:
    """A quick test, by a greedy tree that has leaves to spare, before any search for a rule."""
    sizes, rates = np.array([(leaf.weight, leaf.good_rate) for leaf in greedy.leaves()]).T
    loss = np.average(_entropy(rates), weights=sizes)
    return bool(loss < NEARLY_CLEAN * _entropy(np.array(greedy.good_rate)))


def clean_rule(sample: BinnedSample, limits: Limits) -> FlatTree | None:
    """The rule, if it explains most of the outcomes and a teacher adds nothing to it."""
    rule = find_rule(sample, limits)
    return rule if _is_clean(rule) and rule_suffices(rule, sample, partial(boost, sample)) else None


def _is_clean(rule: FlatTree) -> bool:
    leaves = rule[rule[:, MASK] == 0]
    loss = np.average(_entropy(means(leaves)), weights=leaves[:, SUM] % (1 << REAL))
    return bool(loss < CLEAN * _entropy(means(rule))[0])


def _margin_needed(rule: FlatTree, good: Flags) -> float:
    """The standard errors by which the teacher must beat the rule.

    Fewer are asked where the rule is not clean and the table is too small to show that many.
    """
    if len(rule) == 1 or _is_clean(rule):
        return STANDARD_ERRORS
    return float(min(min(good.sum(), (~good).sum()) / ROWS_FOR_AN_ERROR, STANDARD_ERRORS))


def kept_by_rule(
    rule: FlatTree, sample: BinnedSample, names: list[str], trends: Mapping[str, int]
) -> dict[str, int]:
    """The trends that no question of the rule, and no pair of its leaves, runs against."""
    layout, rates = sample.layout.copy(), means(rule)
    layout[:, DIRECTION] = [trends.get(name, 0) for name in names]
    for node in np.flatnonzero(rule[:, MASK]).tolist():
        column = rule[node, COLUMN]
        cuts_numbers = sample.sides(column, int(rule[node, MASK]))[0] > -np.inf
        rise = rates[subtree_end(rule, node + 1)] - rates[node + 1]
        if cuts_numbers and rise * layout[column, DIRECTION] < 0:
            layout[column, DIRECTION] = 0
    worse, better, columns = leaf_pairs(rule, layout).T
    rates = rates[rule[:, MASK] == 0]
    layout[columns[rates[worse] > rates[better]], DIRECTION] = 0
    return dict(zip(names, layout[:, DIRECTION].tolist(), strict=True))


def _entropy(rates: Floats) -> Floats:
    both = np.stack([rates, 1 - rates]).clip(1e-300)
    entropy: Floats = -(both * np.log(both)).sum(axis=0)
    return entropy
