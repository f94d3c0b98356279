"""A model's figures on some rows, and how they differ from another's. This needs no trainer."""

from typing import NamedTuple


class Standing(NamedTuple):
    """`bad_rate` is among those who are approved."""

    approval_rate: float
    bad_rate: float | None
    auc: float


class Swap(NamedTuple):
    """The `rows` that go from one decision, or tier, to another."""

    before: str
    after: str
    rows: int
    bad_rate: float


class Effect(NamedTuple):
    """On the training rows, against the earlier `version`. Rates are weighted."""

    version: str
    before: Standing
    after: Standing
    swaps: list[Swap]
