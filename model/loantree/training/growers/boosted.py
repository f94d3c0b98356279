"""The teacher by itself, free of directions and of any limit on its size, as a yardstick."""

from collections.abc import Mapping

import numpy as np

from loantree.training.growers.binned_sample import BinnedSample, bin_sample, fine_edges, sampled
from loantree.training.growers.binning import Binned
from loantree.training.growers.teacher import boost, fit_teacher
from loantree.tree.nodes import Node
from loantree.values.column import NUMBER, Column, Flags, Floats, Keys
from loantree.values.weights import Weights


def boosted_probabilities(
    columns: Mapping[str, Column],
    good: Flags,
    keys: Keys,
    weights: Weights,
    unseen: Mapping[str, Column],
) -> Floats:
    """Learn from `columns`, and give the chance of a good outcome for each row of `unseen`."""
    columns, good, weights = sampled(columns, good, keys, weights)
    sample = bin_sample(columns, good, fine_edges(columns, Node.of(good, weights)), {}, weights)
    binned = _in_bins_of(sample, [unseen[name] for name in columns])
    return fit_teacher(sample, boost(sample), binned).predicted[len(good) :]


def _in_bins_of(sample: BinnedSample, columns: list[Column]) -> Binned:
    binned = np.zeros((len(columns[0]), len(columns)), np.uint16)
    for at, column in enumerate(columns):
        start, first, end, _ = sample.layout[at].tolist()
        if column.numbers is not None:
            below = np.searchsorted(sample.floors[first + 1 : end], column.numbers, "right")
            binned[:, at] = first - start + below
        if column.codes is not None:
            held = column.codes != NUMBER
            binned[held, at] = sample.level_bins[at][column.codes[held]]
    return binned
