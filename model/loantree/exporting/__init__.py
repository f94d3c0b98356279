"""A model in the formats that other systems run."""

from loantree.exporting.pmml import to_pmml
from loantree.exporting.sql import to_sql

__all__ = ["to_pmml", "to_sql"]
