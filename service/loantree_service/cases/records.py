"""Finding recorded decisions, and adding to their histories.

Every route and page reaches a case through `Records`, which shows only those within its reach.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    bindparam,
    delete,
    func,
    select,
    true,
    update,
)

from loantree import Verdict
from loantree_service.cases import state_index
from loantree_service.cases.case import Case, Review, keyed
from loantree_service.cases.holders import EVERY_CASE, Reach, holder_of
from loantree_service.cases.loans import Loan, mislisted, relist
from loantree_service.cases.search import EVERYTHING, Search, newest, without_kind_index
from loantree_service.cases.state import STATES, State
from loantree_service.errors import NotFoundError
from loantree_service.parsing import REQUEST
from loantree_service.store import clock
from loantree_service.store.chain import Commit, Event, committing
from loantree_service.store.database import Database, from_to, stream
from loantree_service.store.tables import (
    decisions,
    events,
    holders,
    people,
    queue,
    reviews,
    states,
)

OPEN_VERDICTS: tuple[Verdict, ...] = ("referred", "incomplete", "declined", "approved")
_AT_ONCE = 1000
_ROWS = select(decisions, holders.c.holder).outerjoin_from(
    decisions, holders, holders.c.decision_id == decisions.c.id
)
_DECISIONS = _ROWS.where(decisions.c.id.in_(bindparam("ids")))
_EVENTS = select(events).order_by(events.c.decision_id, events.c.seq)
_EVENTS_OF = _EVENTS.where(events.c.decision_id.in_(bindparam("ids")))

# The ids from the first up to, but without, the second. None is for no limit.
Span: TypeAlias = tuple[str | None, str | None]
Body = TypeVar("Body")
# Gets a case as it stands inside the commit, and the body that was asked for. It gives the body to
# record, or None for no event, or raises to refuse it.
Settle: TypeAlias = Callable[[Case, Body], Body | None]


class Page(NamedTuple):
    cases: list[Case]
    next_cursor: str | None


class Records:
    """A case beyond `reach` is as one that was never recorded."""

    def __init__(self, database: Database, reach: Reach = EVERY_CASE) -> None:
        self._database = database
        self.reach = reach

    def get(self, decision_id: str) -> Case:
        with self._database.reading() as connection:
            return self._one(connection, decision_id)

    def application(self, decision_id: str) -> list[Case]:
        """Every decision on the same application, oldest first."""
        with self._database.reading() as connection:
            return sorted(
                linked(connection, self._one(connection, decision_id)), key=_superseded_at
            )

    def append(
        self,
        decision_id: str,
        kind: str,
        body: Body,
        by: str,
        *,
        token: str | None = None,
        revision: int | None = None,
        settle: Settle[Body] = lambda _, body: body,
    ) -> Case:
        """Add an event, whose body is anything that msgspec writes as JSON (bytes too).

        Raises StaleError if the case is no longer at `revision`.
        A retry under the same idempotency `token` adds nothing, so it cannot undo a later event.
        """
        with committing(self._database) as commit:
            case = self._one(commit.connection, decision_id)
            if case.is_retry(kind, body, by, token):
                return case
            case.require_revision(revision)
            if (settled := settle(case, body)) is None:
                return case
            asked = None if msgspec.to_builtins(settled) == msgspec.to_builtins(body) else body
            return extend(commit, case, kind, keyed(settled, token, asked), by)

    def append_each(
        self,
        kind: str,
        bodies: Iterable[tuple[str, Body]],
        by: str,
        settle: Settle[Body] = lambda _, body: body,
    ) -> list[Case]:
        """Add an event to each (decision id, body), all or none, and give the changed cases."""
        pairs = [(decision_id.lower(), body) for decision_id, body in bodies]
        changed = {}
        with committing(self._database) as commit:
            found = self._matching(commit.connection, "id", [one for one, _ in pairs])
            cases = {case.id: case for case in found}
            for decision_id, body in pairs:
                case = cases.get(decision_id) or self._one(commit.connection, decision_id)
                if (settled := settle(case, body)) is not None:
                    cases[case.id] = changed[case.id] = extend(commit, case, kind, settled, by)
        return list(changed.values())

    def matching(self, column: Literal["id", "reference"], values: Sequence[str]) -> list[Case]:
        """Every case with one of these ids or references."""
        with self._database.reading() as connection:
            return list(self._matching(connection, column, values))

    def search(
        self, search: Search = EVERYTHING, limit: int = 50, cursor: str | None = None
    ) -> Page:
        """Newest first."""
        with self._database.reading() as connection:
            ids = newest(connection, search, self.reach, limit + 1, cursor)
            more = len(ids) > limit
            return Page(read_cases(connection, ids[:limit]), ids[limit - 1] if more else None)

    def scan(self, search: Search = EVERYTHING, having: str | None = None) -> Iterator[Case]:
        """Every match, oldest first; with `having`, only those with an event of that kind."""
        among = select(events.c.decision_id).filter_by(kind=having)
        period = search._replace(since=None, until=None) == EVERYTHING
        with self._database.reading() as connection:
            query = _ROWS.where(
                decisions.c.id.in_(among) if having else true(),
                self.reach.condition(connection),
                *without_kind_index(connection, search),
            )
            for cases in _in_parts(connection, query, period and self.reach.every and not having):
                yield from cases

    def recent_applicants(
        self, limit: int, product: str | None = None
    ) -> list[tuple[str, str | None, dict[str, Any]]]:
        """The id, reference and `applicant` of each of the latest requests, newest first."""
        query = select(decisions.c.id, decisions.c.reference, decisions.c.request)
        with self._database.reading() as connection:
            ids = newest(connection, Search(product=product), self.reach, limit)
            rows = connection.execute(query.where(decisions.c.id.in_(ids))).all()
        latest = sorted(rows, key=lambda row: row.id, reverse=True)
        return [(row.id, row.reference, REQUEST.decode(row.request)["applicant"]) for row in latest]

    def for_figures(
        self, limit: int, product: str | None = None
    ) -> list[tuple[str | None, str | None, dict[str, Any]]]:
        """The `recent_applicants` of every holder, whose values may be counted but never shown.

        One beyond reach has neither id nor reference.
        """
        recent = Records(self._database).recent_applicants(limit, product)
        seen = recent if self.reach.every else self.recent_applicants(limit, product)
        own = {one for one, _, _ in seen}
        return [one if one[0] in own else (None, None, one[2]) for one in recent]

    def queue(
        self, verdicts: Sequence[Verdict] = OPEN_VERDICTS, limit: int = 50, offset: int = 0
    ) -> list[Case]:
        """Open cases with these final verdicts, the longest waiting first."""
        place = queue.c.started_at, queue.c.decision_id
        with self._database.reading() as connection:
            oldest = (
                select(*place).where(self.reach.rows(queue)).order_by(*place).limit(offset + limit)
            )
            places = sorted(
                tuple(row)
                for verdict in verdicts
                for row in connection.execute(oldest.where(queue.c.outcome == verdict))
            )
            return read_cases(connection, [one for _, one in places[offset : offset + limit]])

    def owed_letters(self) -> list[str]:
        """The ids of the queue's cases that wait for no reviewer, the longest waiting first."""
        with self._database.reading() as connection:
            ids = select(queue.c.decision_id).where(self.reach.rows(queue))
            owed = ids.where(queue.c.outcome != "referred")
            return list(connection.scalars(owed.order_by(queue.c.started_at, queue.c.decision_id)))

    def queue_sizes(self) -> dict[Verdict, int]:
        with self._database.reading() as connection:
            count = select(func.count()).where(self.reach.rows(queue))
            return {
                verdict: connection.execute(count.where(queue.c.outcome == verdict)).scalar_one()
                for verdict in OPEN_VERDICTS
            }

    def awaiting_applicant(self, limit: int = 50, offset: int = 0) -> list[Case]:
        """Cases that wait for the applicant's reply, the nearest last day first."""
        (waiting,) = state_index.runs("awaiting_applicant")
        with self._database.reading() as connection:
            ids = select(states.c.decision_id).where(waiting, self.reach.rows(states))
            page = ids.order_by(states.c.last_day, states.c.decision_id).limit(limit).offset(offset)
            return read_cases(connection, connection.scalars(page).all())

    def state_counts(self, wanted: Iterable[State] = STATES) -> Counter[State]:
        """How many applications are in each of these states today."""
        found: Counter[State] = Counter()
        with self._database.reading() as connection:
            count = select(func.count()).where(self.reach.rows(states))
            for state in wanted:
                for run in state_index.runs(state):
                    found[state] += connection.execute(count.where(run)).scalar_one()
        return found

    def spans(self, size: int) -> list[Span]:
        """Spans of about `size` decisions, which leave out none, whatever is recorded later."""
        ids = select(decisions.c.id).order_by(decisions.c.id)
        with self._database.reading() as connection:
            starts: list[str] = []
            while start := connection.scalar(
                ids.where(*_within((starts[-1] if starts else None, None))).offset(size).limit(1)
            ):
                starts.append(start)
        return list(pairwise([None, *starts, None]))

    def checked(self, span: Span = (None, None)) -> Iterator[tuple[Case, bool]]:
        """Each case, and whether its listed state, or loan, is not what its record gives."""
        with self._database.reading() as connection:
            for cases in _in_parts(connection, _ROWS.where(*_within(span)), unbroken=True):
                wrong = {*state_index.misfiled(connection, cases), *mislisted(connection, cases)}
                yield from ((case, case.id in wrong) for case in cases)

    def _matching(
        self, connection: Connection, column: str, values: Sequence[str]
    ) -> Iterator[Case]:
        # PostgreSQL cannot be asked about text with a NUL in it.
        asked = [value for value in dict.fromkeys(values) if "\0" not in value]
        for start in range(0, len(asked), _AT_ONCE):
            query = _ROWS.where(decisions.c[column].in_(asked[start : start + _AT_ONCE]))
            for rows in connection.execute(query).partitions(_AT_ONCE):
                cases = _with_histories(connection, rows)
                yield from (case for case in cases if self.reach.covers(case.holder))

    def _one(self, connection: Connection, decision_id: str) -> Case:
        found = read_cases(connection, [decision_id.lower()]) if decision_id.isprintable() else []
        if not (found and self.reach.covers(found[0].holder)):
            raise NotFoundError(f"no decision has the id {decision_id[:50]!r}")
        return found[0]


def _within(span: Span) -> Iterator[ColumnElement[bool]]:
    start, end = span
    if start is not None:
        yield decisions.c.id >= start
    if end is not None:
        yield decisions.c.id < end


def _in_parts(
    connection: Connection, query: Select[*tuple[Any, ...]], unbroken: bool
) -> Iterator[list[Case]]:
    """Oldest first. An `unbroken` query finds every decision from its first to its last."""
    with stream(connection, query.order_by(decisions.c.id)) as result:
        for rows in result.partitions():
            yield _with_histories(connection, rows, unbroken)


def _with_histories(
    connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]], unbroken: bool = False
) -> list[Case]:
    """The case for each row of `decisions`, which has its holder from `holders` added."""
    if unbroken:  # one run of the index is much quicker than a look for each
        ids = from_to(events.c.decision_id, rows[0][1], rows[-1][1])
        found = connection.execute(_EVENTS.where(ids))
    else:
        found = connection.execute(_EVENTS_OF, {"ids": [row[1] for row in rows]})
    histories = defaultdict(list)
    for event in map(Event.from_row, found.all()):
        histories[event.decision_id].append(event)
    return [
        _with_days(connection, case_of(row, history))
        if (history := histories.get(row[1]))
        else case_of(row, [])
        for row in rows
    ]


def _with_days(connection: Connection, case: Case) -> Case:
    """The days to reply are in the policy, and in no record."""
    if not case.latest("notice"):
        return case
    with suppress(msgspec.DecodeError):  # `audit verify` is to name a damaged record
        if case.final_verdict == "incomplete":
            days = state_index.days_to_complete(connection, case.notice_wording)
            return msgspec.structs.replace(case, days_to_complete=days)
    return case


def case_of(row: Sequence[Any], history: list[Event]) -> Case:
    _, id, at, started, by, ref, version, verdict, _, _, request, answer, holder = row
    at, started = datetime.fromisoformat(at), datetime.fromisoformat(started)
    holder = holder or holder_of(by)
    return Case(id, at, started, by, holder, ref, version, verdict, request, answer, (*history,))


def read_cases(connection: Connection, ids: Sequence[str]) -> list[Case]:
    """In the order of `ids`, leaving out any that are unknown."""
    by_id = {row[1]: row for row in connection.execute(_DECISIONS, {"ids": ids}).all()}
    return _with_histories(connection, [by_id[one] for one in ids if one in by_id])


def linked(connection: Connection, case: Case) -> list[Case]:
    """The case, then every other decision on its application, by way of `supersedes`."""
    cases = [case]
    for link in (attrgetter("supersedes"), attrgetter("superseded_by")):
        end = [case]
        while end and (other := link(end[0])):
            cases += (end := read_cases(connection, [other]))
    return cases


def extend(commit: Commit, case: Case, kind: str, body: object, by: str) -> Case:
    """Add an event to a case read in this commit, and keep the working tables in step with it."""
    event = commit.add_event(case.id, kind, body, by)
    extended = msgspec.structs.replace(case, history=(*case.history, event))
    extended = _with_days(commit.connection, extended)
    if (status := extended.status) != case.status:
        state_index.move(commit.connection, case.id, status)
    dequeue(commit, case)
    if extended.is_open:
        commit.transaction.insert(queue, [(*_place(extended).values(), case.holder)])
    if kind == "notice":
        commit.transaction.insert(people, [*extended.index_entries() - case.index_entries()])
    if kind == "review":
        if case.latest("review"):
            commit.connection.execute(delete(reviews).filter_by(decision_id=case.id))
        commit.transaction.insert(reviews, [_last_review(extended, event)])
    if kind in ("review", "booking", "outcome") and (case.is_loan or extended.is_loan):
        _list_loan(commit, extended)
    return extended


def _last_review(case: Case, event: Event) -> tuple[Any, ...]:
    review, terms = event.read(Review), case.terms
    whose = case.id, clock.stamp(event.at), case.version, "" if review.carried_from else event.by
    return (
        *whose,
        case.verdict,
        review.decision,
        terms.tier if terms else "",
        bool(review.exception),
    )


def _list_loan(commit: Commit, case: Case) -> None:
    """An application makes one loan: the last of its decisions that `is_loan`."""
    cases = linked(commit.connection, case)
    last = max((one for one in cases if one.is_loan), key=_superseded_at, default=None)
    relist(commit.transaction, [one.id for one in cases], Loan.of(last) if last else None)


def _superseded_at(case: Case) -> float:
    """Its place in the chain, which orders an application's decisions whatever the clocks said."""
    event = case.latest("superseded")
    return event.seq if event else math.inf


def dequeue(commit: Commit, case: Case) -> None:
    if case.is_open:
        commit.connection.execute(delete(queue).filter_by(**_place(case)))


def hand_over(commit: Commit, cases: Sequence[Case], holder: str) -> None:
    """Make these cases, read in this commit, belong to `holder`."""
    ids = [case.id for case in cases]
    commit.connection.execute(delete(holders).where(holders.c.decision_id.in_(ids)))
    commit.transaction.insert(holders, [(one, holder) for one in ids])
    state_index.hand_over(commit.connection, ids, holder)
    for case in cases:
        if case.is_open:
            commit.connection.execute(update(queue).filter_by(**_place(case)).values(holder=holder))


def _place(case: Case) -> dict[str, str]:
    """Its key in `queue`."""
    started_at = clock.stamp(case.started_at)
    return {"outcome": case.final_verdict, "started_at": started_at, "decision_id": case.id}
