"""A case as JSON, for search results, histories and exports."""

from datetime import date, datetime
from typing import Any

import msgspec
from msgspec import Struct

from loantree import Decision, ModelName, Offer, Terms, Verdict
from loantree_service.cases.case import Case, PlacedHold
from loantree_service.cases.state import State
from loantree_service.store.chain import Event


class Summary(Struct):
    """`decision` is the model's own and `final_decision` follows any review.

    `open` says that a review or a notice is still owed. `state` is where the application stands
    today, and it will lapse if nothing happens by `last_day`.
    """

    id: str
    decided_at: datetime
    reference: str | None
    model: ModelName
    decision: Verdict
    final_decision: Verdict
    explanation: str
    open: bool
    held: bool
    superseded_by: str | None
    state: State
    last_day: date | None
    overdue: bool


class HistoryEvent(Struct):
    kind: str
    at: datetime
    by: str
    details: dict[str, Any]


class History(Summary):
    """The request and the answer as they were given, and all that followed, oldest first.

    `holder` is whose case it is, and `holds` are those in force. `terms`, `conditions` and
    `open_offer` are those that stand, whether the model or a reviewer set them.
    """

    by: str
    holder: str
    holds: list[PlacedHold]
    terms: Terms | None
    conditions: list[str]
    open_offer: Offer | None
    request: dict[str, Any]
    answer: Decision
    events: list[HistoryEvent]


class _Explained(Struct):
    explanation: str


_EXPLAINED = msgspec.json.Decoder(_Explained)


def summary(case: Case) -> Summary:
    return Summary(
        case.id,
        case.decided_at,
        case.reference,
        ModelName(case.version),
        case.verdict,
        case.final_verdict,
        _EXPLAINED.decode(case.answer).explanation,
        case.is_open,
        case.held,
        case.superseded_by,
        case.state,
        case.status.last_day,
        case.overdue,
    )


def details_of(event: Event) -> dict[str, Any]:
    """Without the documents of any letters."""
    body: dict[str, Any] = event.read(dict)
    for letter in body.get("letters", ()):
        letter.pop("documents", None)
    return body


def whole_events(case: Case) -> list[HistoryEvent]:
    """With the documents of any letters."""
    whole: Any = msgspec.Raw
    return [HistoryEvent(one.kind, one.at, one.by, whole(one.body)) for one in case.history]


def history(case: Case, *, with_letters: bool = False) -> History:
    """The documents of its notices are large, so are left out unless asked for."""
    if with_letters:
        events = whole_events(case)
    else:
        events = [HistoryEvent(one.kind, one.at, one.by, details_of(one)) for one in case.history]
    # Raw keeps each value as it was written.
    given: list[Any] = [msgspec.Raw(case.request), msgspec.Raw(case.answer)]
    request, answer = given
    return History(
        **msgspec.structs.asdict(summary(case)),
        by=case.by,
        holder=case.holder,
        holds=case.holds,
        terms=case.terms,
        conditions=case.conditions,
        open_offer=case.open_offer,
        request=request,
        answer=answer,
        events=events,
    )
