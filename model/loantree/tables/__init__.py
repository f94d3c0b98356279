"""Files in and out: CSV and its kin, workbooks and Parquet, as people really save them."""

from loantree.tables.columns import Cells, read_days, read_figures
from loantree.tables.decimal_marks import marks_shown
from loantree.tables.opening import read_batches, read_table, sheet_titles
from loantree.tables.table import Table
from loantree.tables.writing import write_table, write_tables, writer_for
from loantree.values.dates import either_order, possible_days

__all__ = [
    "Cells",
    "Table",
    "either_order",
    "marks_shown",
    "possible_days",
    "read_batches",
    "read_days",
    "read_figures",
    "read_table",
    "sheet_titles",
    "write_table",
    "write_tables",
    "writer_for",
]
