"""From a table and a policy to a model."""

import os
from typing import Unpack

import pandas as pd

from loantree.books.book import Book, read_book
from loantree.model import Model
from loantree.model_file import HeldOut
from loantree.policy.settings import Settings, policy_from
from loantree.tables.opening import read_table
from loantree.training.fit import Progress, fit, quiet
from loantree.training.folds import out_of_fold


def open_book(table: pd.DataFrame | str | os.PathLike[str], **settings: Unpack[Settings]) -> Book:
    """A frame or file as training sees it: typed, screened, and with its outcome read."""
    policy = policy_from(**settings)
    return read_book(
        table if isinstance(table, pd.DataFrame) else read_table(table, policy.data), policy
    )


def train(
    table: pd.DataFrame | str | os.PathLike[str],
    *,
    progress: Progress = quiet,
    **settings: Unpack[Settings],
) -> Model:
    """Grow a model on all rows of a frame or file.

    Say what to learn with `policy=`, or with `target=` and either `approve=` (past decisions) or
    `repaid=` (repayment). `Settings` lists the other keywords.
    """
    return fit(open_book(table, **settings), progress).refuse_if_useless()


def held_out(
    table: pd.DataFrame | str | os.PathLike[str],
    *,
    progress: Progress = quiet,
    **settings: Unpack[Settings],
) -> HeldOut:
    """Cross-validate what `train` does with the same arguments."""
    return out_of_fold(open_book(table, **settings), progress).figures()
