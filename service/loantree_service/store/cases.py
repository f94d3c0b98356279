"""A recorded decision with all that has happened to it since."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Row, delete, select

from loantree.decision import Decision, Verdict
from loantree_service.store import clock
from loantree_service.store.chain import Commit, Event
from loantree_service.store.tables import decisions, events, queue

# The hook reads 1e999 as infinity, so that it is refused under its field's name.
REQUEST = msgspec.json.Decoder(float_hook=float)


class Review(Struct, frozen=True):
    """A person's decision. `reasons` are for the applicant's letter; `note` is internal."""

    decision: Literal["approved", "declined"]
    reasons: list[str]
    note: str = ""

    def after(self, sentences: Sequence[str]) -> list[str]:
        """The tree's `sentences`, then the reviewer's reasons as sentences, none of them twice."""
        given = (reason.strip() for reason in self.reasons)
        own = (reason if reason.endswith((".", "!", "?")) else f"{reason}." for reason in given)
        return list(dict.fromkeys([*sentences, *own]))


class Repayment(Struct, frozen=True):
    repaid: bool


class Hold(Struct, frozen=True):
    held: bool
    note: str = ""


class Case(Struct, frozen=True):
    """`request` and `answer` are the JSON as given, and `outcome` is the model's own verdict.

    `started_at` is when the days to give notice began: `completed_at`, else `decided_at`.
    `history` is oldest first. Its kinds are review, notice, outcome, hold and superseded.
    """

    id: str
    decided_at: datetime
    started_at: datetime
    by: str
    reference: str | None
    version: str
    outcome: Verdict
    request: bytes
    answer: bytes
    history: tuple[Event, ...]

    @property
    def application(self) -> dict[str, Any]:
        application: dict[str, Any] = REQUEST.decode(self.request)
        return application

    @property
    def decision(self) -> Decision:
        return msgspec.json.decode(self.answer, type=Decision)

    def latest(self, *kinds: str) -> Event | None:
        return next((event for event in reversed(self.history) if event.kind in kinds), None)

    @property
    def review(self) -> Review | None:
        event = self.latest("review")
        return event.read(Review) if event else None

    @property
    def final_outcome(self) -> Verdict:
        review = self.review
        return review.decision if review else self.outcome

    @property
    def repaid(self) -> bool | None:
        event = self.latest("outcome")
        return event.read(Repayment).repaid if event else None

    @property
    def held(self) -> bool:
        event = self.latest("hold")
        return event is not None and event.read(Hold).held

    @property
    def is_open(self) -> bool:
        """Whether someone still owes a review, or a notice of the final outcome."""
        if self.final_outcome == "approved" or self.latest("superseded"):
            return False
        last = self.latest("review", "notice")
        return self.final_outcome == "referred" or last is None or last.kind != "notice"


def with_histories(connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]]) -> list[Case]:
    """The case for each row of `decisions`."""
    histories = defaultdict(list)
    theirs = select(events).where(events.c.decision_id.in_([row.id for row in rows]))
    for row in connection.execute(theirs.order_by(events.c.decision_id, events.c.seq)):
        histories[row.decision_id].append(Event.from_row(row))
    return [
        Case(
            row.id,
            datetime.fromisoformat(row.decided_at),
            datetime.fromisoformat(row.started_at),
            row.actor,
            row.reference,
            row.version,
            row.outcome,
            row.request,
            row.answer,
            tuple(histories[row.id]),
        )
        for row in rows
    ]


def read_cases(connection: Connection, ids: Sequence[str]) -> list[Case]:
    """In the order of `ids`, leaving out any that are unknown."""
    rows = connection.execute(select(decisions).where(decisions.c.id.in_(ids)))
    by_id = {row.id: row for row in rows}
    return with_histories(connection, [by_id[one] for one in ids if one in by_id])


def extend(commit: Commit, case: Case, kind: str, body: object, by: str) -> Case:
    """Add an event to a case read in this commit, and keep the queue in step with it."""
    event = commit.add_event(case.id, kind, body, by)
    extended = msgspec.structs.replace(case, history=(*case.history, event))
    dequeue(commit, case)
    if extended.is_open:
        place = (extended.final_outcome, clock.stamp(case.started_at), case.id)
        commit.transaction.insert(queue, [place])
    return extended


def dequeue(commit: Commit, case: Case) -> None:
    if case.is_open:
        place = delete(queue).filter_by(
            outcome=case.final_outcome, started_at=clock.stamp(case.started_at), decision_id=case.id
        )
        commit.connection.execute(place)
