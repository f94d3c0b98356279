"""Explainable loan decisions from one decision tree."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loantree.decision import Decision
from loantree.errors import (
    DataError,
    InvalidApplicantError,
    LoantreeError,
    ModelError,
    PolicyError,
)
from loantree.model import Model, load
from loantree.policy.sections import Data

if TYPE_CHECKING:
    from loantree import cluster, scoring
    from loantree.training import held_out, train

__all__ = [
    "Data",
    "DataError",
    "Decision",
    "InvalidApplicantError",
    "LoantreeError",
    "Model",
    "ModelError",
    "PolicyError",
    "cluster",
    "held_out",
    "load",
    "scoring",
    "train",
]


def __getattr__(name: str) -> Any:
    """What needs pandas is imported on first use, so that a service starts without it."""
    if name in ("cluster", "scoring"):
        return import_module(f"loantree.{name}")
    if name not in ("train", "held_out"):
        raise AttributeError(f"module 'loantree' has no attribute {name!r}")
    from loantree import training

    return getattr(training, name)
