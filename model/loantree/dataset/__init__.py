"""A training table under a policy: its columns' types, its outcome and its folds."""

from loantree.dataset.aside import drawn_rows, kept_aside, without
from loantree.dataset.declared import needed_inputs
from loantree.dataset.draft import draft_policy, likely_source
from loantree.dataset.reading import Dataset, read_dataset, read_declared
from loantree.dataset.target import outcome_values

__all__ = [
    "Dataset",
    "draft_policy",
    "drawn_rows",
    "kept_aside",
    "likely_source",
    "needed_inputs",
    "outcome_values",
    "read_dataset",
    "read_declared",
    "without",
]
