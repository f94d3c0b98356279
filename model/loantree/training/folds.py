"""Held-out figures: the same settings, trained without the rows that they are judged on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from loantree.books.book import Book
from loantree.column import Flags, Floats, Integers
from loantree.deciding.batch import Batch
from loantree.evaluation.ranking import auc
from loantree.model import Model
from loantree.model_file import HeldOut
from loantree.training.dealing import FOLDS, deal
from loantree.training.fit import Progress, fit, quiet

LARGE = 20_000
"""From this many rows, one split measures well enough."""


@dataclass(frozen=True)
class OutOfFold:
    """`rows` index the book. A row that a knock-out declines has the score 0.

    `models` are the trees that were grown, one for each fold held out.
    """

    method: str
    rows: Integers
    good: Flags
    scores: Floats
    approved: Flags
    models: list[Model]

    def figures(self) -> HeldOut:
        return HeldOut(
            self.method,
            len(self.rows),
            int(np.count_nonzero(self.good)),
            round(auc(self.scores, self.good), 6),
            round(float(np.mean(self.approved == self.good)), 6),
        )


def judge(model: Model, batch: Batch) -> tuple[Floats, Flags]:
    """Each row's score, and whether that score passes the cutoff."""
    passed = ~batch.knocked_out(model.regions.gates)
    scores = batch.probabilities(model.regions) * passed
    passing = [score for score in pd.unique(scores) if model.passes(score)]
    return scores, np.isin(scores, passing) & passed


def out_of_fold(book: Book, progress: Progress = quiet, folds: Integers | None = None) -> OutOfFold:
    """`folds` are from `deal`, for comparing several books of the same rows."""
    large = len(book.good) >= LARGE
    folds = deal(book) if folds is None else folds
    held = [np.flatnonzero(folds == fold) for fold in range(1 if large else FOLDS)]
    held = [rows for rows in held if 0 < len(rows) < len(folds)]
    judged, models = [], []
    progress("Checking on held-out rows.")
    for rows in held:
        model = fit(book.take(np.flatnonzero(folds != folds[rows[0]])))
        models.append(model)
        judged.append(judge(model, book.take(rows).on(model.grid)))
    rows = np.concatenate(held)
    scores, approved = map(np.concatenate, zip(*judged, strict=True))
    method = "one fifth held out" if large else f"{len(held)}-fold cross-validation"
    return OutOfFold(method, rows, book.good[rows], scores, approved, models)
