"""Keeping a fifth of the rows aside while a person edits a tree on the rest."""

import dataclasses

import numpy as np
import pandas as pd

from loantree.dataset.folds import FOLDS
from loantree.dataset.reading import Dataset
from loantree.dataset.row_keys import hash_rows, with_weights
from loantree.values.column import Flags

FEWEST_ROWS = 1000
FEWEST_OF_EACH = 20
"""With fewer good or bad rows than this aside, their figures would say nothing."""
MOST_COPIES = 5
"""More equal rows than this are a kind of applicant, and are shared out."""


def drawn_rows(dataset: Dataset) -> Flags:
    """A fifth of the table's rows, by their cells alone, so under any policy and in any order."""
    own = (name for name in map(str, dataset.frame) if not dataset.policy.spec(name).dummies)
    keys = pd.util.hash_pandas_object(dataset.frame[sorted(own)], index=False)
    equal = keys.groupby(keys.to_numpy(), sort=False)
    turns = equal.cumcount().to_numpy() * (equal.transform("size").to_numpy() > MOST_COPIES)
    drawn: Flags = ((keys.to_numpy() >> np.uint64(32)).astype(np.int64) + turns) % FOLDS == 0
    return drawn


def kept_aside(dataset: Dataset, drawn: Flags | None = None) -> Flags:
    """Which of the dataset's rows are among the `drawn_rows`. None are, if it is too small."""
    aside = (drawn_rows(dataset) if drawn is None else drawn)[dataset.positions]
    good = dataset.good[aside]
    enough = dataset.rows >= FEWEST_ROWS and min(good.sum(), (~good).sum()) >= FEWEST_OF_EACH
    return aside & enough


def without(dataset: Dataset, aside: Flags) -> Dataset:
    """The other rows, under a fingerprint of their own."""
    if not aside.any():
        return dataset
    rest = dataset.take(np.flatnonzero(~aside))
    keys, fingerprint = hash_rows(rest.all_columns, rest.good)
    return dataclasses.replace(rest, fingerprint=with_weights(fingerprint, keys, rest.weights))
