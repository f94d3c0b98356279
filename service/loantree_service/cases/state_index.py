"""The table `states`, by which applications are counted and found.

It holds each decision's `Status`, so a state that lapses needs no write: the day is part of
every question.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import get_args

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, or_, select, update

from loantree_service.cases.case import Case
from loantree_service.cases.state import State, Status
from loantree_service.store import clock
from loantree_service.store.database import from_to
from loantree_service.store.tables import models, states

# Each state that can lapse, and what it may become.
LAPSES: dict[State, tuple[State, ...]] = {
    "awaiting_applicant": ("expired", "declined", "not_taken"),
    "approved": ("not_taken",),
}
LISTED: tuple[State, ...] = get_args(State)
USUAL_DAYS_TO_COMPLETE = 30
_days_by_version: dict[str, int] = {}  # a version is a hash of its model, so this is never stale


def row_of(
    decision_id: str, status: Status, version: str, verdict: str, holder: str
) -> tuple[str | None, ...]:
    return status.state, decision_id, status.lapses_to, _last_day(status), version, verdict, holder


def _last_day(status: Status) -> str | None:
    """Whoever waits for the applicant has a last day, by which the queue is ordered."""
    last_day = status.last_day or (date.max if status.state == "awaiting_applicant" else None)
    return str(last_day) if last_day else None


def move(connection: Connection, decision_id: str, status: Status) -> None:
    now = {"state": status.state, "lapses_to": status.lapses_to, "last_day": _last_day(status)}
    connection.execute(update(states).where(*_of([decision_id])).values(now))


def hand_over(connection: Connection, ids: Collection[str], holder: str) -> None:
    connection.execute(update(states).where(*_of(ids)).values(holder=holder))


def remove(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(delete(states).where(*_of(ids)))


def _of(ids: Collection[str]) -> tuple[ColumnElement[bool], ...]:
    """The key starts with the state, so naming every state lets it be used."""
    return states.c.state.in_(LISTED), states.c.decision_id.in_(ids)


def runs(state: State) -> list[ColumnElement[bool]]:
    """Conditions that share out the rows in this state today. Each is one run of an index."""
    today, column = clock.today().isoformat(), states.c
    own = column.state == state
    if state == "awaiting_applicant":
        own &= column.last_day >= today
    elif state in LAPSES:
        own &= or_(column.last_day.is_(None), column.last_day >= today)
    lapsed = (column.last_day < today) & (column.lapses_to == state)
    return [own, *((column.state == one) & lapsed for one in LAPSES if state in LAPSES[one])]


def misfiled(connection: Connection, cases: Sequence[Case]) -> Iterator[str]:
    """Those whose rows are not what their records give. The cases are a run, in order."""
    ids = from_to(states.c.decision_id, cases[0].id, cases[-1].id)
    listed = defaultdict(list)
    for row in connection.execute(select(states).where(states.c.state.in_(LISTED), ids)).all():
        listed[row[1]].append(tuple(row))
    for case in cases:
        try:
            due = row_of(case.id, case.status, case.version, case.verdict, case.holder)
        except (msgspec.DecodeError, LookupError):  # the chain names a damaged record
            continue
        if listed[case.id] != [due]:
            yield case.id


def days_to_complete(connection: Connection, version: str) -> int:
    """What a notice of incompleteness in this version's wording allows."""
    if version not in _days_by_version:
        body = connection.scalar(select(models.c.body).filter_by(version=version))
        with suppress(msgspec.DecodeError, LookupError, TypeError):  # `audit verify` is to name it
            letters = msgspec.json.decode(body or b"")["model"]["policy"].get("letters", {})
            _days_by_version[version] = letters.get("days_to_complete", USUAL_DAYS_TO_COMPLETE)
    return _days_by_version.get(version, USUAL_DAYS_TO_COMPLETE)
