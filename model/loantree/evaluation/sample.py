"""A file of applicants with their outcomes, read and decided as `score` would."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from loantree.books.outcomes import read_outcomes
from loantree.column import Column, Flags, Floats, Integers, Value
from loantree.deciding.frames import read_rows
from loantree.deciding.regions import Box
from loantree.deciding.walk import Ending
from loantree.errors import DataError, did_you_mean
from loantree.evaluation.stability import Held, Stability, stability_of
from loantree.model import Model
from loantree.phrases import counted
from loantree.reading.names import match_names, tidy_names
from loantree.reading.numbers import Mark
from loantree.tables.table import Table


@dataclass(frozen=True)
class Sample:
    """Arrays cover every row of `table`. Row `i` is `applicants[which[i]]`, as a set of cells.

    `columns` are the model's inputs and ratios. `readable` rows have a decision. `known` rows are
    readable and have an outcome.
    """

    model: Model
    table: Table
    columns: dict[str, Column]
    applicants: list[int]
    endings: list[Ending]
    which: Integers
    readable: Flags
    known: Flags
    good: Flags
    notes: list[str]

    @cached_property
    def scores(self) -> Floats:
        """A row that a knock-out declines has the score 0."""
        return np.array([end.at.node.probability if end.at else 0.0 for end in self.endings])[
            self.which
        ]

    @cached_property
    def leaves(self) -> Integers:
        """-1 for a row that reaches no leaf."""
        numbers = [end.at.leaf.number if isinstance(end.at, Box) else -1 for end in self.endings]
        return np.array(numbers)[self.which]

    @cached_property
    def knocked_out(self) -> Flags:
        return np.array([end.at is None for end in self.endings])[self.which]

    @cached_property
    def approved(self) -> Flags:
        return np.array([end.decision == "approved" for end in self.endings])[self.which]

    @cached_property
    def counts(self) -> list[int]:
        """The readable rows of each of `applicants`."""
        counts = np.bincount(self.which[self.readable], minlength=len(self.endings))
        return list(counts.tolist())

    def stability(self) -> Stability:
        """Of the readable rows."""
        held = {name: _held(column.take(self.readable)) for name, column in self.columns.items()}
        return stability_of(self.model, list(zip(self.endings, self.counts, strict=True)), held)

    def decisions(self) -> dict[str, int]:
        verdicts = Counter[str]()
        for end, count in zip(self.endings, self.counts, strict=True):
            verdicts[end.decision] += count
        return dict(sorted((+verdicts).items()))

    def values(self, rows: Integers) -> list[dict[str, Value]]:
        """Some rows, as `Model.read` would give them."""
        lists = {name: self.columns[name].take(rows).values() for name in self.model.inputs}
        return [{name: lists[name][at] for name in lists} for at in range(len(rows))]


def _held(column: Column) -> Held:
    numbers = np.empty(0) if column.numbers is None else column.numbers
    return numbers[~np.isnan(numbers)], column.level_counts()


def read_sample(model: Model, table: Table | pd.DataFrame, decimal: Mark | None = None) -> Sample:
    """Columns take the model's spelling of their names."""
    table = Table(table) if isinstance(table, pd.DataFrame) else table
    names = tidy_names(table.frame.columns)
    for name, place in match_names(model.columns, names).items():
        names[place] = name
    table = dataclasses.replace(table, frame=table.frame.set_axis(names, axis=1))
    frame, outcome = table.frame, model.policy.outcome
    if frame.empty:
        raise DataError("the table has no rows below its header")
    if outcome.column not in names:
        raise DataError(
            f"a report needs outcomes, but the column {outcome.column!r} is missing"
            f"{did_you_mean(outcome.column, names)}"
        )
    batch = read_rows(model.grid, table, decimal or model.policy.data.decimal)
    errors = batch.errors
    _, good, known, outcome_notes = read_outcomes(table, frame[outcome.column], outcome)
    notes = [f"Read {counted(len(frame), 'row')}.", *table.notes, *outcome_notes]
    readable = np.ones(len(frame), dtype=np.bool_)
    if errors:
        readable[list(errors)] = False
        notes.append(
            f"Dropped {counted(len(errors), 'row')} that the model cannot read. The first is "
            f"{table.where(min(errors))}: {errors[min(errors)]}."
        )
    known = known & readable
    if len(np.unique(good[known])) < 2:
        raise DataError(" ".join([*notes, "A report needs both good and bad outcomes."]))
    applicants, which = batch.distinct()
    endings = [model.walker.ending(applicant) for applicant in applicants]
    return Sample(
        model, table, batch.columns, applicants, endings, which, readable, known, good, notes
    )
