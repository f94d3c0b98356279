"""Held-out figures: the same settings, trained without the rows that they are scored on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from loantree.dataset.folds import FOLDS, assign_folds
from loantree.dataset.reading import Dataset
from loantree.dataset.row_keys import hash_rows
from loantree.errors import DataError
from loantree.model import Model
from loantree.model_file import HeldOut
from loantree.training.auc import auc, auc_error, placements
from loantree.training.fitting import Progress, fit, quiet
from loantree.values.column import Flags, Floats, Integers
from loantree.values.weights import Weights, effective_rows, rate, taken

LARGE = 20_000
"""From this many rows, one split measures well enough."""
FEWEST_OF_EACH_OUTCOME = 10


class TrainingRows(NamedTuple):
    """Enough to know a model's training rows again: their hashes over `columns`."""

    columns: list[str]
    keys: bytes

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(sorted(dataset.all_columns), np.unique(dataset.keys).astype("<u8").tobytes())


@dataclass(frozen=True)
class OutOfFold:
    """`rows` index the dataset. A row that a knock-out declines has the score 0.

    `models` are the trees that were grown, one for each fold held out.
    """

    method: str
    rows: Integers
    good: Flags
    scores: Floats
    passes: Flags
    models: list[Model]
    weights: Weights = None

    def figures(self) -> HeldOut:
        effective = None
        if self.weights is not None:
            good, bad = (effective_rows(self.weights[side]) for side in (self.good, ~self.good))
            effective = round(good), round(bad)
        return HeldOut(
            self.method,
            len(self.rows),
            int(np.count_nonzero(self.good)),
            round(auc(self.scores, self.good, self.weights), 6),
            round(rate(self.passes == self.good, self.weights), 6),
            effective,
        )

    def table(self, dataset: Dataset) -> pd.DataFrame:
        return with_scores(dataset.frame, dataset.positions[self.rows], self.good, self.scores)


def with_scores(frame: pd.DataFrame, rows: Integers, good: Flags, scores: Floats) -> pd.DataFrame:
    """Some `rows` of a file, in its order, with all that it takes to work their AUC out again."""
    order = np.argsort(rows)
    return frame.iloc[rows[order]].assign(
        held_out_row=rows[order] + 1,
        held_out_good=good[order].astype(int),
        held_out_score=scores[order],
    )


def out_of_fold(
    dataset: Dataset,
    progress: Progress = quiet,
    folds: Integers | None = None,
    make: Callable[[Dataset], Model] = fit,
) -> OutOfFold:
    """`folds` are from `assign_folds`, for comparing several datasets of the same rows."""
    large = len(dataset.good) >= LARGE
    folds = assign_folds(dataset) if folds is None else folds
    held = [np.flatnonzero(folds == fold) for fold in range(1 if large else FOLDS)]
    held = [rows for rows in held if 0 < len(rows) < len(folds)]
    method = "one fifth held out" if large else f"{len(held)}-fold cross-validation"
    return _measured(method, dataset, held, progress, make)


def held_out_on(
    dataset: Dataset,
    aside: Flags,
    progress: Progress = quiet,
    make: Callable[[Dataset], Model] = fit,
) -> OutOfFold:
    return _measured("one fifth kept aside", dataset, [np.flatnonzero(aside)], progress, make)


def _measured(
    method: str,
    dataset: Dataset,
    held: Sequence[Integers],
    progress: Progress,
    make: Callable[[Dataset], Model],
) -> OutOfFold:
    results, models = [], []
    progress("Checking on held-out rows.")
    for rows in held:
        model = make(dataset.take(np.delete(np.arange(dataset.rows), rows)))
        models.append(model)
        scored = model.score(dataset.take(rows))
        results.append((scored.scores, scored.passes))
    rows = np.concatenate(held)
    scores, passes = map(np.concatenate, zip(*results, strict=True))
    return OutOfFold(
        method, rows, dataset.good[rows], scores, passes, models, taken(dataset.weights, rows)
    )


def own_scores(model: Model, dataset: Dataset) -> OutOfFold:
    """In the same form, a model's scores on its own training rows."""
    scored, rows = model.score(dataset), np.arange(dataset.rows)
    return OutOfFold(
        "training rows", rows, dataset.good, scored.scores, scored.passes, [model], dataset.weights
    )


class AucComparison(NamedTuple):
    """Two models on `rows` that are new to the old one. `error` is the gap's standard error."""

    rows: int
    old: float
    new: float
    error: float


def compare_on_new_rows(
    old: Model, old_rows: TrainingRows, dataset: Dataset, unseen: OutOfFold
) -> AucComparison | None:
    """`old` beside the held-out scores of `dataset`. None if too few rows can be told to be new."""
    columns = dataset.all_columns
    alike = bool(old.policy.outcome.approve) == bool(dataset.policy.outcome.approve)
    if not (alike and old_rows.columns and columns.keys() >= set(old_rows.columns)):
        return None
    keys, _ = hash_rows({name: columns[name] for name in old_rows.columns}, dataset.good)
    new = ~np.isin(keys[unseen.rows], np.frombuffer(old_rows.keys, "<u8"))
    try:
        scored = old.score_history(dataset.frame.iloc[dataset.positions[unseen.rows[new]]])
    except DataError:
        return None
    good = unseen.good[new][scored.readable]
    if min(good.sum(), (~good).sum()) < FEWEST_OF_EACH_OUTCOME:
        return None
    weights = taken(taken(unseen.weights, new), scored.readable)
    theirs, ours = scored.scores[scored.readable], unseen.scores[new][scored.readable]
    return compare_scores(theirs, ours, good, weights)


def compare_scores(old: Floats, new: Floats, good: Flags, weights: Weights) -> AucComparison:
    gaps = placements(old, good, weights) - placements(new, good, weights)
    aucs = auc(old, good, weights), auc(new, good, weights)
    return AucComparison(len(good), *aucs, auc_error(gaps, good, weights))
