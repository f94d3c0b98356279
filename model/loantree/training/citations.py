"""The reasons that a model would give, counted on its training rows."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from loantree.books.book import Book
from loantree.model import Model

SAMPLE = 2000


class Citation(NamedTuple):
    """One reason and the `declines` that give it. `values` counts those by the category cited."""

    feature: str
    text: str
    declines: int
    values: dict[str, int]


class Citations(NamedTuple):
    """Of a fixed sample of `rows`. `reasons` has the commonest first."""

    rows: int
    declines: int
    reasons: list[Citation]


def citations(model: Model, book: Book) -> Citations:
    batch = book.sample(SAMPLE).on(model.grid)
    applicants, which = batch.distinct()
    declines = 0
    given = Counter[tuple[str, str]]()
    values: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for applicant, count in zip(applicants, np.bincount(which).tolist(), strict=True):
        found = model.walker.find(applicant)
        if found.decision != "declined":
            continue
        declines += count
        for reason in found.reasons:
            given[key := (reason.feature, reason.text)] += count
            if reason.side == "category":
                values[key][str(model.grid.example(applicant)[reason.feature])] += count
    reasons = [
        Citation(*key, given[key], dict(sorted(values[key].items(), key=_commonest)))
        for key, _ in sorted(given.items(), key=_commonest)
    ]
    return Citations(batch.rows, declines, reasons)


def _commonest(pair: tuple[object, int]) -> tuple[int, str]:
    return -pair[1], str(pair[0])
