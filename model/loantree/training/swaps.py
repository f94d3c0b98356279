"""What changes for the same rows between two models, such as a tree before and after an edit."""

from typing import NamedTuple, Self

import numpy as np

from loantree.batch import ScoredTable
from loantree.dataset.reading import Dataset
from loantree.errors import DataError
from loantree.model import Model
from loantree.standing import Effect, Standing, Swap
from loantree.training.auc import auc
from loantree.values.column import Flags, Integers
from loantree.values.weights import rate, taken


class Answers(NamedTuple):
    """What a model decides on a dataset: row `i` gets `names[which[i]]`."""

    version: str
    names: list[str]
    which: Integers
    standing: Standing

    @classmethod
    def of(cls, model: Model, dataset: Dataset) -> Self:
        """For a model that was trained on the dataset, or on other rows that were read with it."""
        return cls._of(model, model.score(dataset), dataset)

    @classmethod
    def of_earlier(cls, model: Model, dataset: Dataset) -> Self | None:
        """For any model, which reads the cells in its own way. None if it lacks a column."""
        try:
            return cls._of(
                model, model.score_history(dataset.frame.iloc[dataset.positions]), dataset
            )
        except DataError:
            return None

    @classmethod
    def _of(cls, model: Model, scored: ScoredTable, dataset: Dataset) -> Self:
        names, which = np.unique(_answers(scored), return_inverse=True)
        return cls(model.version, names.tolist(), which[scored.which], _standing(scored, dataset))

    def since(self, before: "Answers", dataset: Dataset) -> Effect:
        pairs, swaps = before.which * len(self.names) + self.which, []
        for pair in np.flatnonzero(np.bincount(pairs)).tolist():
            was, now = before.names[pair // len(self.names)], self.names[pair % len(self.names)]
            if was != now:
                rows = pairs == pair
                swaps.append(Swap(was, now, int(rows.sum()), _bad_rate(rows, dataset)))
        swaps.sort(key=lambda one: -one.rows)
        return Effect(before.version, before.standing, self.standing, swaps)


def effect_of(old: Model, new: Model, dataset: Dataset) -> Effect | None:
    """None if the file lacks what the old model reads."""
    before = Answers.of_earlier(old, dataset)
    return before and Answers.of(new, dataset).since(before, dataset)


def _answers(scored: ScoredTable) -> list[str]:
    """For each of its `applicants`, and last for a row that it cannot read."""
    found = [
        f"approved in tier {end.tier.rule.name}"
        if end.tier and end.decision == "approved"
        else end.decision
        for end in scored.endings
    ]
    return [*found, "refused as invalid"]


def _bad_rate(rows: Flags, dataset: Dataset) -> float:
    return rate(~dataset.good[rows], taken(dataset.weights, rows))


def _standing(scored: ScoredTable, dataset: Dataset) -> Standing:
    approved = scored.approved
    return Standing(
        rate(approved, dataset.weights),
        _bad_rate(approved, dataset) if approved.any() else None,
        auc(scored.scores, dataset.good, dataset.weights),
    )
