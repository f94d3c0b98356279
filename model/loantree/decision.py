"""The answer for one applicant. Its JSON form is what the service returns and records."""

from datetime import date
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import Struct

from loantree.values.column import Level, Value

Verdict: TypeAlias = Literal["approved", "declined", "referred", "incomplete"]
Referral: TypeAlias = Literal[
    "unseen_category",
    "out_of_range",
    "spans_limit",
    "missing",
    "grey_band",
    "leaf",
    "beyond_evidence",
    "rule",
]
Side: TypeAlias = Literal["low", "high", "category", "code", "blank", "other"]


class Step(Struct, frozen=True, omit_defaults=True, gc=False):
    """One question as this applicant answered it.

    `threshold` is a number for a comparison, the categories for `in` and `none of`, and the code
    for `is` (None for a blank). A band that is on neither side `spans` it. `knockout` names the
    knock-out that asks the question, and `rule` any other rule, which comes after the tree.
    """

    feature: str
    operator: str
    threshold: float | Level | tuple[str, ...]
    value: Value
    text: str
    knockout: str | None = None
    rule: str | None = None


class Reason(Struct, frozen=True, omit_defaults=True):
    """`side` says how the applicant misses an approval, and `limit` where that approval starts."""

    feature: str
    code: str
    text: str
    side: Side
    value: Value = None
    limit: float | None = None
    hmda_code: int | None = None
    knockout: bool = False


class RateChange(Struct, frozen=True):
    """An adjustment that applied, in points of rate."""

    name: str
    add: float


class Terms(Struct, frozen=True, omit_defaults=True):
    """The price of an approval. `rate` is the yearly interest rate in percent, and is no APR.

    It is the tier's `base_rate` with the `adjustments`, unless it was `capped`. `payment` is
    monthly. `expires` is the last day of the approval, which only a service can know.
    """

    tier: str
    rate: float
    max_amount: float | None
    base_rate: float
    adjustments: list[RateChange]
    capped: bool = False
    term: float | None = None
    payment: float | None = None
    expires: date | None = None


class Suggestion(Struct, frozen=True, omit_defaults=True):
    """Changes that are approved when sent back as they stand, under a rate sheet on `terms`."""

    changes: dict[str, float | str]
    text: str
    terms: Terms | None = None


class Offer(Struct, frozen=True, omit_defaults=True):
    """The largest smaller amount that would be approved, the days to accept it, and its price."""

    feature: str
    amount: float
    days: int
    rate: float | None = None
    terms: Terms | None = None


class Leaf(Struct, frozen=True):
    """The leaf that decided, with the real training rows behind its probability."""

    number: int
    rows: int
    good: int


class ModelName(Struct, frozen=True):
    version: str


class Decision(Struct, frozen=True):
    """`missing` lists the blanks that held the decision up; `referral` says why it was referred.

    `reasons` are given for a decline, and for a referral from the grey band, where a reviewer's
    denial must cite them. `referred_on` lists the inputs that caused any other referral, and
    `referred_by` the referral rules that fired.
    `suggestions_complete` is false when the search for either kind of suggestion ran out of budget,
    or was not made, as for a row of a scored file.
    Only an approval under a rate sheet has `terms`, and `better_terms_if` for a better tier.
    """

    model: ModelName
    decision: Verdict
    probability: float | None
    explanation: str
    path: list[Step]
    leaf: Leaf | None
    reasons: list[Reason]
    would_approve_if: list[Suggestion]
    counteroffer: Offer | None
    missing: list[str]
    referral: Referral | None
    referred_on: list[str] = []
    suggestions_complete: bool = True
    referred_by: list[str] = []
    terms: Terms | None = None
    better_terms_if: list[Suggestion] = []

    def to_dict(self) -> dict[str, Any]:
        """The answer as plain JSON values."""
        answer: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return answer
