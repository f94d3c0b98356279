"""Inputs that tell a protected group from the reference group, and so can stand in for it."""

import numpy as np
from msgspec import Struct

from loantree.column import NUMBER, Column, Flags, Integers
from loantree.evaluation.intervals import chance_limit
from loantree.evaluation.ranking import auc

PROXY = 0.65
"""The AUC from which an input is called a proxy. At 0.5 it says nothing about the group."""


class Proxy(Struct, frozen=True):
    """`auc` is how well the input alone tells `group` from the reference group."""

    feature: str
    label: str
    group: str
    auc: float
    flagged: bool


def binned(column: Column) -> Integers:
    """Each level by itself, and numbers by decile, so that a link need not be a straight line."""
    codes = np.full(len(column), NUMBER) if column.codes is None else column.codes.astype(np.intp)
    if column.numbers is not None and (held := codes == NUMBER).any():
        cuts = np.unique(np.quantile(column.numbers[held], np.arange(1, 10) / 10))
        codes[held] = len(column.levels) + np.searchsorted(cuts, column.numbers[held])
    return codes


def separation(bins: Integers, group: Flags, reference: Flags) -> float | None:
    """The AUC, or None when the two differ by no more than chance would give."""
    both = group | reference
    bins, group = bins[both], group[both]
    rows = np.bincount(bins)
    shares = np.bincount(bins, group) / np.maximum(rows, 1)
    overall = group.mean()
    # The likelihood-ratio test, as Pearson's is thrown by one member of a group in a rare bin.
    own = shares[bins]
    evidence = np.log(own[group] / overall).sum() + np.log((1 - own[~group]) / (1 - overall)).sum()
    return auc(own, group) if 2 * evidence > chance_limit(int(np.count_nonzero(rows))) else None
