"""Explainable loan decisions from one decision tree."""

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

if TYPE_CHECKING:
    from loantree.training import held_out, train

__all__ = [
    "DataError",
    "Decision",
    "InvalidApplicantError",
    "LoantreeError",
    "Model",
    "ModelError",
    "PolicyError",
    "held_out",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    """The trainer is imported on first use, so that a service starts without it."""
    if name not in ("train", "held_out"):
        raise AttributeError(f"module 'loantree' has no attribute {name!r}")
    from loantree import training

    return getattr(training, name)
