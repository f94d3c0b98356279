"""How well our ranking of reasons agrees with the two methods that Regulation B describes.

Both are written for points systems: rank the factors by how far the applicant falls short of the
average, of applicants just over the cutoff or of all applicants. A tree has no points, so a
factor's points are its Shapley share of the probability, which in a points system is the same.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import factorial
from typing import NamedTuple

import numpy as np

from loantree.deciding.cells import single_cells
from loantree.deciding.regions import Box, Fork
from loantree.evaluation.sample import Sample
from loantree.model import Model

DECLINES = 300
REFERENCES = 200
JUST_OVER = 0.2
"""The share of approved applicants, lowest probability first, who are just over the cutoff."""


class Agreement(NamedTuple):
    """Over `declines` that the tree made.

    `same_first` is the share whose first reason is the one, of ours, that the method ranks highest;
    it counts only those with several reasons (`ranked`). `first_listed` is the share where the
    method's own first factor, of all that the tree asks about, is among our reasons.
    """

    method: str
    declines: int
    ranked: int
    same_first: float | None
    first_listed: float | None


def agreement(sample: Sample) -> list[Agreement]:
    """Measured on a fixed draw of the rows, which does not depend on their order."""
    model = sample.model
    counts = sample.counts
    chances = {
        applicant: (end.decision, end.at.node.probability, count)
        for applicant, end, count in zip(sample.applicants, sample.endings, counts, strict=True)
        if count and isinstance(end.at, Box)
    }
    rows = {applicant: count for applicant, (_, _, count) in sorted(chances.items())}
    declined = {one: count for one, count in rows.items() if chances[one][0] == "declined"}
    approved = {one: count for one, count in rows.items() if chances[one][0] == "approved"}
    odds = np.repeat([chances[one][1] for one in approved], list(approved.values()))
    edge = np.quantile(odds, JUST_OVER) if approved else 0
    just_over = {one: count for one, count in approved.items() if chances[one][1] <= edge}
    drawn = _draw(declined, DECLINES)
    return [
        _agreement(model, "applicants just over the cutoff", drawn, _draw(just_over, REFERENCES)),
        _agreement(model, "all applicants", drawn, _draw(rows, REFERENCES)),
    ]


def shortfalls(model: Model, applicant: int, references: Sequence[int]) -> dict[str, float]:
    """Each feature's exact Shapley share of the mean gap in probability up to the references."""
    shares: dict[int, float] = defaultdict(float)

    def descend(at: Fork | Box, others: list[int], own: int, taken: int) -> None:
        # To get here, the features in `own` keep the applicant's values, and those in `taken`
        # have the reference's. Both are sets of the applicant's cells.
        if isinstance(at, Box):
            return _share(shares, at.node.probability * len(others) / len(references), own, taken)
        cell = applicant & at.axis.all
        for side, below in ((at.left_cells, at.left), (at.right_cells, at.right)):
            alike = [other for other in others if bool(other & side) == bool(cell & side)]
            unlike = [other for other in others if bool(other & side) != bool(cell & side)]
            if cell & side:
                ways = [(alike, own, taken), (unlike, own | cell, taken)]
            else:
                ways = [(unlike, own, taken | cell)]
            for some, kept, swapped in ways:
                if some and not kept & swapped:
                    descend(below, some, kept, swapped)
        return None

    descend(model.regions.root, list(references), 0, 0)
    return {model.grid.owner(cell).name: share for cell, share in shares.items()}


def _share(shares: dict[int, float], worth: float, own: int, taken: int) -> None:
    kept, swapped = own.bit_count(), taken.bit_count()
    worth *= factorial(kept) * factorial(swapped) / factorial(kept + swapped)
    for cell in single_cells(taken):
        shares[cell] += worth / swapped
    for cell in single_cells(own):
        shares[cell] -= worth / kept


def _agreement(model: Model, method: str, declines: list[int], references: list[int]) -> Agreement:
    same, listed = [], []
    for applicant in declines if references else ():
        ours = [reason.feature for reason in model.walker.find(applicant).reasons]
        theirs = defaultdict(float, shortfalls(model, applicant, references))
        listed.append(max(theirs[name] for name in ours) >= max(theirs.values()) - 1e-12)
        if len(ours) > 1:
            same.append(theirs[ours[0]] >= max(theirs[name] for name in ours) - 1e-12)
    shares = (sum(hits) / len(hits) if hits else None for hits in (same, listed))
    return Agreement(method, len(listed), len(same), *shares)


def _draw(rows: dict[int, int], most: int) -> list[int]:
    every = np.repeat(np.arange(len(rows)), list(rows.values()))
    kinds = list(rows)
    return [kinds[at] for at in np.random.default_rng(0).permutation(every)[:most]]
