"""Whom each of several models approves in one table, whose columns are typed only once."""

import numpy as np

from loantree.column import Column, Flags
from loantree.deciding.batch import Batch
from loantree.deciding.cells import Grid
from loantree.deciding.frames import read_rows
from loantree.model import Model
from loantree.reading.numbers import Mark
from loantree.tables.table import Table


class Approvals:
    """The models must read each input alike, as those grown on one file's columns do."""

    def __init__(self, table: Table, decimal: Mark | None) -> None:
        self._table, self._decimal = table, decimal
        self._columns: dict[str, Column] = {}
        self._unreadable: dict[str, list[int]] = {}

    def __call__(self, model: Model) -> Flags:
        """A row that the model cannot read is not approved."""
        for name in model.inputs.keys() - self._columns.keys():
            read = read_rows(Grid({name: model.inputs[name]}, [], []), self._table, self._decimal)
            self._columns[name], self._unreadable[name] = read.columns[name], list(read.errors)
        applicants, which = Batch(model.grid, self._columns, len(self._table.frame)).distinct()
        endings = map(model.walker.ending, applicants)
        approved: Flags = np.array([end.decision == "approved" for end in endings])[which]
        for name in model.inputs:
            approved[self._unreadable[name]] = False
        return approved
