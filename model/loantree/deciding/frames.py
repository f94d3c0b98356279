"""Reading a table as a model expects it, whatever its names' case and its decimal marks."""

import pandas as pd

from loantree.column import Floats
from loantree.deciding.batch import Batch
from loantree.deciding.cells import Grid
from loantree.errors import DataError
from loantree.inputs import Feature
from loantree.reading.cells import Series
from loantree.reading.columns import read_column
from loantree.reading.names import find_columns
from loantree.reading.numbers import Mark, spell, unit_of
from loantree.reading.percents import AMBIGUOUS, shares_among, signed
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
        if unit_of(feature.unit) == "%" and (numbers := columns[name].numbers) is not None:
            faults[name] |= _lost_percents(table, feature, cells, numbers)
    return Batch(grid, columns, len(frame), faults)


def _lost_percents(
    table: Table, feature: Feature, cells: Series, numbers: Floats
) -> dict[int, str]:
    """Shares of 1 beside percentages are their rows' faults. A column of them is the table's."""
    signs = signed(cells)
    rows = shares_among(numbers, signs, feature.input.percentiles).tolist()
    if rows and not signs.any():
        raise table.error(
            rows[0],
            feature.name,
            f"{spell(numbers[rows[0]])} and the rest of the column look like shares of 1, but the "
            f"model reads percentages, which ran up to {spell(feature.input.percentiles[-1])}% in "
            "training. Format the column as %, or multiply it by 100. If they are such small "
            "percentages, write them with %",
        )
    return dict.fromkeys(rows, AMBIGUOUS)
