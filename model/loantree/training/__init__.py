"""From a table and a policy to a model."""

import os
from typing import Unpack

import pandas as pd

from loantree.dataset.reading import Dataset, read_dataset
from loantree.model import Model
from loantree.model_file import HeldOut
from loantree.outline import Outline, read_outline
from loantree.policy.loading import Settings, policy_from
from loantree.standing import Effect
from loantree.tables.opening import read_table
from loantree.training.building import build
from loantree.training.cross_validation import (
    AucComparison,
    OutOfFold,
    TrainingRows,
    compare_on_new_rows,
    out_of_fold,
    own_scores,
)
from loantree.training.cutoffs import CutoffRow
from loantree.training.diagnostics import Citations, Overview, train_and_measure
from loantree.training.fitting import Progress, quiet
from loantree.training.starting import fit_from, has_only_new_rules, has_outcome_of
from loantree.training.starting.candidates import Candidate, Surveyor
from loantree.training.starting.editing import baseline_of
from loantree.training.starting.reshaping import needs_retraining, retrained, shaping_of
from loantree.training.summary import with_summary
from loantree.training.swaps import Answers

__all__ = [
    "Answers",
    "AucComparison",
    "Candidate",
    "Citations",
    "CutoffRow",
    "Effect",
    "OutOfFold",
    "Overview",
    "Surveyor",
    "TrainingRows",
    "baseline_of",
    "build",
    "compare_on_new_rows",
    "fit_from",
    "has_only_new_rules",
    "has_outcome_of",
    "held_out",
    "held_out_scores",
    "needs_retraining",
    "open_dataset",
    "own_scores",
    "retrained",
    "shaping_of",
    "train",
    "train_and_measure",
]


def open_dataset(
    table: pd.DataFrame | str | os.PathLike[str],
    *,
    start: Model | None = None,
    **settings: Unpack[Settings],
) -> Dataset:
    """A frame or file as training sees it: typed, screened, and with its outcome read.

    `start` supplies the categories and codes that the rows lack, and the policy if none is given.
    """
    if start and not (settings.get("policy") or settings.get("target")):
        settings["policy"] = start.policy
    policy, earlier = policy_from(**settings), start.content if start else None
    if isinstance(table, pd.DataFrame):
        return read_dataset(table, policy, start=earlier)
    read = read_table(table, policy.data, [policy.outcome.column])
    return read_dataset(read, policy, start=earlier)


def train(
    table: pd.DataFrame | str | os.PathLike[str],
    *,
    start: Model | None = None,
    tree: str | bytes | None = None,
    progress: Progress = quiet,
    **settings: Unpack[Settings],
) -> Model:
    """Grow a model on all rows of a frame or file.

    Say what to learn with `policy=`, or with `target=` and either `approve=` (past decisions) or
    `repaid=` (repayment). `Settings` lists the other keywords. With `start`, that model is kept
    except where the rows call for a change; `training_summary.start` lists the changes.

    `tree` is the text of an outline, whose questions stand as written. `start` is then the model
    that it is compared with, by default the one that it was exported from.
    """
    start, outline = _start_and_outline(start, tree)
    dataset = open_dataset(table, start=start, **settings)
    model, started = fit_from(start, dataset, progress, outline)
    return with_summary(model, dataset, start=started)


def _start_and_outline(
    start: Model | None, tree: str | bytes | None
) -> tuple[Model | None, Outline | None]:
    outline = None if tree is None else read_outline(tree)
    return start or (outline.origin if outline else None), outline


def held_out(
    table: pd.DataFrame | str | os.PathLike[str],
    *,
    start: Model | None = None,
    tree: str | bytes | None = None,
    progress: Progress = quiet,
    **settings: Unpack[Settings],
) -> HeldOut:
    """How `train` does, with the same arguments, on rows that it did not learn from.

    That is by five-fold cross-validation, or from 20,000 rows on one fifth held out. Of `start`
    and `tree`, the folds keep only what a person set.
    """
    return _held_out(table, start, tree, progress, settings)[1].figures()


def held_out_scores(
    table: pd.DataFrame | str | os.PathLike[str],
    *,
    start: Model | None = None,
    tree: str | bytes | None = None,
    progress: Progress = quiet,
    **settings: Unpack[Settings],
) -> pd.DataFrame:
    """The rows behind `held_out`, with `held_out_row`, `held_out_good` and `held_out_score`."""
    dataset, unseen = _held_out(table, start, tree, progress, settings)
    return unseen.table(dataset)


def _held_out(
    table: pd.DataFrame | str | os.PathLike[str],
    start: Model | None,
    tree: str | bytes | None,
    progress: Progress,
    settings: Settings,
) -> tuple[Dataset, OutOfFold]:
    start, outline = _start_and_outline(start, tree)
    dataset = open_dataset(table, start=start, **settings)
    if not (start or outline):
        return dataset, out_of_fold(dataset, progress)
    return dataset, train_and_measure(dataset, progress, start, outline)[1]
