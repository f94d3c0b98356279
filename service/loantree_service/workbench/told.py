"""Which rows of a draft's file are told each reason. Only a child process imports this."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loantree import Model
from loantree.dataset import Dataset
from loantree.evaluation.reason_catalog import PossibleReason, ReasonCatalog
from loantree.values import Value
from loantree_service.jobs.task import Work
from loantree_service.letters.lender import citable
from loantree_service.workbench import fitting
from loantree_service.workbench.drafts import Source

Rows = NDArray[np.integer[Any]]
OFFERS_SOUGHT = 500
"""The declined rows that are searched for a counteroffer."""


def told(work: Work, source: Source, model: Model) -> "Told":
    def count() -> Told:
        return Told(model, fitting.dataset(work, source) if source.file else None)

    return work.remember("told", (source, model.version), count)


class Told:
    def __init__(self, model: Model, rows: Dataset | None) -> None:
        self.model, self.catalog = model, ReasonCatalog(model, citable(model))
        self.size, self._weights = (rows.rows, rows.weights) if rows else (0, None)
        self._scored = model.score(rows) if rows else None
        self._given = self.catalog.rows_given(self._scored) if self._scored else {}
        self.lacking = self._scored.lacking if self._scored else frozenset[str]()
        self._declines = self._weight(self.rows_that_are("declined"))

    def rows_that_are(self, verdict: str) -> Rows:
        if not (scored := self._scored):
            return np.zeros(0, int)
        ends = [*(one.decision == verdict for one in scored.endings), False]
        return np.flatnonzero(np.array(ends)[scored.which])

    def rows_told(self, reason: PossibleReason) -> Rows | None:
        """None where the rows cannot say."""
        return self._given.get(reason) if self.lacking.isdisjoint(reason.names) else None

    def share_of_declines(self, rows: Rows | None) -> float:
        return self._weight(rows) / self._declines if rows is not None and len(rows) else 0.0

    def _weight(self, rows: Rows) -> float:
        return len(rows) if self._weights is None else float(self._weights[rows].sum())

    def inputs(self, rows: Rows) -> list[dict[str, Value]]:
        """Only what the model reads. An input that the file lacks has its usual value."""
        assert self._scored
        usual = {name: one for name, one in self.model.example().items() if name in self.lacking}
        names = self.model.all_inputs
        return [{n: row[n] for n in names if n in row} | usual for row in self._scored.values(rows)]

    @cached_property
    def offered(self) -> Rows:
        policy, rows = self.model.policy, self.rows_that_are("declined")[:OFFERS_SOUGHT]
        if not (len(rows) and (policy.counteroffer or policy.tiers)):
            return rows[:0]
        return rows[[bool(self.model.explain(one).counteroffer) for one in self.inputs(rows)]]
