"""A training table under a policy: its columns' types, its outcome and its folds."""

from loantree.dataset.draft import draft_policy
from loantree.dataset.reading import Dataset, read_dataset

__all__ = ["Dataset", "draft_policy", "read_dataset"]
