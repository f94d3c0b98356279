"""Explainable loan decisions from one decision tree."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loantree.decision import Decision, ModelName, Offer, Reason, Step, Suggestion, Terms, Verdict
from loantree.errors import (
    DataError,
    FieldsError,
    Finding,
    InvalidApplicantError,
    LoantreeError,
    Message,
    ModelError,
    OutlineError,
    PolicyError,
)
from loantree.explaining.account import Account, gist
from loantree.explaining.paths import Rule
from loantree.model import Model, load
from loantree.model_file import HeldOut
from loantree.policy.sections import Data

if TYPE_CHECKING:
    from loantree import cluster, scoring
    from loantree.training import build, held_out, held_out_scores, train

__all__ = [
    "Account",
    "Data",
    "DataError",
    "Decision",
    "FieldsError",
    "Finding",
    "HeldOut",
    "InvalidApplicantError",
    "LoantreeError",
    "Message",
    "Model",
    "ModelError",
    "ModelName",
    "Offer",
    "OutlineError",
    "PolicyError",
    "Reason",
    "Rule",
    "Step",
    "Suggestion",
    "Terms",
    "Verdict",
    "build",
    "cluster",
    "gist",
    "held_out",
    "held_out_scores",
    "load",
    "scoring",
    "train",
]


def __getattr__(name: str) -> Any:
    """What needs pandas is imported on first use, so that a service starts without it."""
    if name in ("cluster", "scoring"):
        return import_module(f"loantree.{name}")
    if name in ("build", "held_out", "held_out_scores", "train"):
        return getattr(import_module("loantree.training"), name)
    raise AttributeError(f"module 'loantree' has no attribute {name!r}")
