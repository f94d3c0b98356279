"""Rows that are copies of one loan, as against equal rows of different loans."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from loantree.column import Integers, Keys
from loantree.phrases import counted

ONE_LOAN = 1.1
"""The most different rows for each value, on average, of an id that names loans."""


def repeats_note(frame: pd.DataFrame, ids: Iterable[str], rows: Integers, keys: Keys) -> list[str]:
    """Counts the `rows` that have the id and the key of another. A branch's id shows nothing."""
    for name in sorted(ids):
        which, loans = pd.factorize(frame[name].iloc[rows])
        given = which >= 0
        if len(loans) == np.count_nonzero(given):
            continue
        repeats = pd.DataFrame({"id": which[given], "key": keys[given]}).duplicated()
        if repeats.any() and np.count_nonzero(~repeats) <= ONE_LOAN * len(loans):
            return [
                f"Warning: {counted(int(repeats.sum()), 'row repeats', 'rows repeat')} another "
                f"row's {name} and values. Each counts as one more loan, so the tree is surer "
                "than it should be: remove the copies."
            ]
    return []
