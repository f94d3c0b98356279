"""A new model with its figures, for the person who has to judge it."""

import dataclasses
import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from loantree.dataset.reading import Dataset
from loantree.model import Model
from loantree.outline import Outline
from loantree.standing import Effect
from loantree.training.cross_validation import OutOfFold, out_of_fold
from loantree.training.cutoffs import CutoffRow, cutoff_table
from loantree.training.fitting import Progress, favored_costs, quiet
from loantree.training.never_against import FavoredValue
from loantree.training.starting import fit_from
from loantree.training.starting.held_out import held_out_like
from loantree.training.summary import with_summary
from loantree.training.swaps import effect_of
from loantree.values.weights import rate

SAMPLE = 2000
FEWEST_TO_COMPARE = 100
"""On fewer rows, the gap between two held-out AUCs is mostly chance."""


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


class Overview(NamedTuple):
    """`right` counts the rows whose outcome is on their side of the cutoff. Shares are weighted.

    `undirected` are the numbers that the tree cuts with no direction. `knockouts` count the rows
    that each rule declines, and `waiting` is the share of rows held up by each input's blanks.
    `auc_if_freed` is the held-out AUC of a tree that may cut the unasked inputs any way it likes.
    `effect` is that of an edit to the tree.
    """

    right: int
    accuracy: float
    undirected: list[str]
    knockouts: dict[str, int]
    knockout_shares: dict[str, float]
    referrals: dict[str, int]
    cutoffs: list[CutoffRow]
    cited: Citations
    favored: list[FavoredValue]
    waiting: dict[str, float]
    auc_if_freed: float | None
    effect: Effect | None = None


def train_and_measure(
    dataset: Dataset,
    progress: Progress = quiet,
    start: Model | None = None,
    outline: Outline | None = None,
) -> tuple[Model, OutOfFold, Overview]:
    """A model with its held-out figures, the scores behind them, and what it does in training.

    The folds are grown without `start`, which may have learned from the rows that they hold out.
    They keep only what a person set.
    """
    grown, started = fit_from(start, dataset, progress, outline)
    unseen = held_out_like(grown, dataset, progress, aside=bool(outline and outline.aside))
    if (started or outline) and not grown.tree.pinned:
        unseen = dataclasses.replace(unseen, method=f"{unseen.method}, same policy grown fresh")
    model = with_summary(grown, dataset, unseen.figures(), started)
    effect = effect_of(start, model, dataset) if start and outline else None
    return model, unseen, overview(model, dataset)._replace(effect=effect)


def overview(model: Model, dataset: Dataset) -> Overview:
    scored, cited = model.score(dataset), citations(model, dataset)
    cut = {one.feature for one in model.tree.questions() if one.threshold is not None}
    # Under a payment, a shorter term can hurt though the tree keeps its direction.
    directed = set(model.training.directions)
    directed |= {name for name in cut if model.features[name].evidence[1] < math.inf}
    return Overview(
        right=int((scored.passes == dataset.good).sum()),
        accuracy=rate(scored.passes == dataset.good, dataset.weights),
        undirected=sorted(cut - directed),
        knockouts=scored.knockout_counts(),
        knockout_shares=scored.knockout_shares(dataset.weights),
        referrals=scored.referral_counts(),
        cutoffs=cutoff_table(model.content, dataset) if model.policy.outcome.repaid else [],
        cited=cited,
        favored=favored_costs(dataset),
        waiting=scored.waiting_on(dataset.weights),
        auc_if_freed=None if model.tree.pinned else _auc_if_freed(model.training.unasked, dataset),
    )


def _auc_if_freed(names: tuple[str, ...], dataset: Dataset) -> float | None:
    if not names or dataset.rows < FEWEST_TO_COMPARE:
        return None
    freed = dataset.policy.with_directions(dict.fromkeys(names, "none"))
    return out_of_fold(dataclasses.replace(dataset, policy=freed)).figures().auc


def citations(model: Model, dataset: Dataset) -> Citations:
    scored = model.score(dataset.sample(SAMPLE))
    given = Counter[tuple[str, str]]()
    values: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for which, row in zip(scored.which, scored.values(np.arange(scored.rows)), strict=True):
        answer = scored.answers[which]
        for reason in answer.reasons if answer.decision == "declined" else ():
            given[key := (reason.feature, reason.text)] += 1
            if reason.side == "category":
                values[key][str(row[reason.feature])] += 1
    reasons = [
        Citation(*key, given[key], dict(sorted(values[key].items(), key=_commonest)))
        for key, _ in sorted(given.items(), key=_commonest)
    ]
    return Citations(scored.rows, scored.decisions()["declined"], reasons)


def _commonest(pair: tuple[object, int]) -> tuple[int, str]:
    return -pair[1], str(pair[0])
