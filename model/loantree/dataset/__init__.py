"""A training table under a policy: its columns' types, its outcome and its folds."""

from loantree.dataset.aside import drawn_rows, kept_aside, without
from loantree.dataset.draft import draft_policy, likely_source
from loantree.dataset.reading import Dataset, read_dataset
from loantree.dataset.target import outcome_values

__all__ = [
    "Dataset",
    "draft_policy",
    "drawn_rows",
    "kept_aside",
    "likely_source",
    "outcome_values",
    "read_dataset",
    "without",
]
