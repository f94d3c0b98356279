"""Assigning a dataset's rows to folds, with the copies of a row kept together."""

import numpy as np
import pandas as pd

from loantree.dataset.reading import Dataset
from loantree.dataset.row_keys import hash_rows
from loantree.values.column import Column, Flags, Floats, Integers
from loantree.values.weights import in_order, taken

FOLDS = 5
SAMPLE = 10_000
BY_CHANCE = 0.05
"""Equal rows are copies when chance would give less than this share of them."""
LARGEST = 0.05
"""The most of a dataset that the copies of one row can be. More is a kind of applicant."""


def assign_folds(dataset: Dataset) -> Integers:
    """Each outcome's rows go to each fold in turn, in the order of their hashes."""
    folds = np.empty(len(dataset.good), dtype=np.int8)
    for alike in (np.flatnonzero(dataset.good), np.flatnonzero(~dataset.good)):
        rows = alike[in_order(dataset.keys[alike], taken(dataset.weights, alike))]
        keys = dataset.keys[rows]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        sizes = np.diff(starts, append=len(rows))
        copied = sizes > 1
        if copied.any():
            copied[copied] = _are_copies(dataset, rows[starts[copied]], sizes[copied])
        turns = np.repeat(~copied, sizes)
        turns[starts[sizes > 0]] = True
        folds[rows] = (turns.cumsum() - 1) % FOLDS
    return folds


def _are_copies(dataset: Dataset, rows: Integers, sizes: Integers) -> Flags:
    """Whether the `sizes` rows equal to each of `rows` are one loan.

    Different loans are often equal where columns have few values, or where a bureau had no record.
    A fold that took all such good rows would leave only the bad ones to learn from.
    """
    total = len(dataset.good)
    repeated, sample = dataset.take(rows), dataset.sample(SAMPLE).all_columns
    expected = np.full(len(rows), float(total))
    for name, column in sorted(repeated.all_columns.items()):
        expected *= _shares(column, sample[name])
    copies = (expected < BY_CHANCE * sizes) & (sizes <= LARGEST * total)
    if copies.any():
        with_other_outcome, _ = hash_rows(repeated.all_columns, ~repeated.good)
        copies &= ~pd.Index(with_other_outcome).isin(dataset.keys)  # NumPy's is far slower
    return copies


def _shares(column: Column, sample: Column) -> Floats:
    """How common each row's value is in the sample, which is taken to hold it at least once."""
    counts = np.zeros(len(column))
    if column.numbers is not None and sample.numbers is not None:
        seen = np.sort(sample.numbers)
        counts += seen.searchsorted(column.numbers, "right") - seen.searchsorted(column.numbers)
    if column.codes is not None:
        held = sample.level_counts()
        for code, level in enumerate(column.levels):
            counts[column.codes == code] = held.get(level, 0)
    return np.maximum(counts, 1) / len(sample)
