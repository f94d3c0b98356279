"""Reading a table as a model expects it, whatever its names' case and its decimal marks."""

import pandas as pd

from loantree.deciding.batch import Batch
from loantree.deciding.cells import Grid
from loantree.errors import DataError
from loantree.reading.columns import read_column
from loantree.reading.names import find_columns
from loantree.reading.numbers import Mark
from loantree.tables.marks import Marks, with_marks_swapped
from loantree.tables.table import CellError, Table


def read_frame(grid: Grid, frame: pd.DataFrame) -> Batch:
    if not isinstance(frame, pd.DataFrame):
        raise DataError("give a pandas DataFrame: inputs are bound by name")
    return read_rows(grid, Table(frame))


def read_rows(
    grid: Grid, table: Table, decimal: Mark | None = None, settled: dict[str, Mark] | None = None
) -> Batch:
    """`settled` carries what earlier batches of one file have shown of each column's mark."""
    settled = {} if settled is None else settled
    frame, marks = table.frame, Marks(table, decimal)
    columns, faults = {}, {}
    for name, place in find_columns([axis.name for axis in grid.inputs], frame.columns).items():
        feature, cells = grid.axes[name].feature, frame[frame.columns[place]]
        input = feature.input
        if input.kind == "number" and marks.applies_to(place):
            if name not in settled and (shown := marks.shown(place)):
                settled[name] = shown
            try:
                mark = settled.get(name) or marks.of(place, expected=input.format.decimal)
            except CellError as error:
                raise table.error(error.position, str(cells.name), str(error)) from None
            if mark != input.format.decimal:
                cells = with_marks_swapped(cells)
        columns[name], faults[name] = read_column(
            cells, input.kind, input.format, input.levels, feature.terms
        )
    return Batch(grid, columns, len(frame), faults)
