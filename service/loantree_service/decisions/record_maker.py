"""From decisions to their records, whether they came as requests or as the rows of a file."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import msgspec
from msgspec.structs import replace

from loantree import Decision, Model
from loantree_service.cases import people
from loantree_service.cases.case import Case
from loantree_service.cases.terms import dated, last_day_of_approval
from loantree_service.decisions.recorder import Pending, Record
from loantree_service.letters.action_taken import discloses_score
from loantree_service.letters.score_disclosure import disclosed_before
from loantree_service.store import clock

_encode = msgspec.json.Encoder().encode


class RecordMaker:
    """Gathers in `pending` up to `most` decisions, all made for `by` at the one moment `at`."""

    def __init__(self, by: str, most: int) -> None:
        self._by, self._now = by, clock.now()
        self._ids = iter(clock.new_ids(self._now, most))
        self._last_days: dict[Model, date | None] = {}
        self.at, self.pending = clock.stamp(self._now), Pending()

    def add(
        self,
        model: Model,
        request: bytes,
        application: Mapping[str, Any],
        decision: Decision,
        earlier: Case | None = None,
    ) -> Record:
        """`application` is the `request` as it was parsed, and `earlier` is what it replaces."""
        new_id, at, started = next(self._ids), self.at, application.get("completed_at")
        if earlier and earlier.is_open and earlier.final_verdict in ("referred", "declined"):
            started = started or earlier.started_at  # sending it again does not stop the clock
        head = f'{{"id":"{new_id}","decided_at":"{at}",'
        approved = decision.decision == "approved"
        if expires := self._last_day(model) if approved else None:
            head += f'"expires":"{expires}",'
            decision = replace(decision, terms=dated(decision.terms, expires))
        due, owed = _disclosure(model, decision, application, earlier)
        row = Record(
            new_id,
            at,
            clock.stamp(started) if started else at,
            self._by,
            application.get("reference"),
            decision.model.version,
            decision.decision,
            decision.leaf.number if decision.leaf else -1,
            decision.reasons[0].code if decision.reasons else "",
            request,
            (head + due).encode() + _encode(decision)[1:],
        )
        names = people.entries(new_id, application)
        self.pending.add(row, names, earlier, expires, owed or not approved)
        return row

    def _last_day(self, model: Model) -> date | None:
        if model not in self._last_days:
            self._last_days[model] = last_day_of_approval(model, self._now)
        return self._last_days[model]


def _disclosure(
    model: Model, decision: Decision, application: Mapping[str, Any], earlier: Case | None
) -> tuple[str, bool]:
    """What the answer says of the score disclosure, and whether an approval is yet to get one."""
    if not discloses_score(model, decision):
        return "", False
    if earlier and (day := disclosed_before(earlier, model, application)):
        return f'"discloses_score":true,"disclosed_on":"{day}",', False
    return '"discloses_score":true,', True
