"""Recording the rows of a scored file, each once however often the file is scored.

The table scorer decides them. A record holds all of an answer but its suggestions, which the file
does not give either: see `cases/suggestions.py`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import repeat
from typing import Any, NamedTuple

import msgspec
from marshmallow import ValidationError
from sqlalchemy import Connection, bindparam, select

from loantree import InvalidApplicantError, LoantreeError, Model
from loantree.scoring import RecordSink, RowsToRecord
from loantree.values import tidy
from loantree_service.cases.people import names_in
from loantree_service.cases.records import hand_over, linked, read_cases
from loantree_service.decisions.applications import parse_application
from loantree_service.decisions.deciding import checked_inputs
from loantree_service.decisions.record_maker import RecordMaker
from loantree_service.decisions.recorder import Pending, write_decisions
from loantree_service.errors import ConflictError, InvalidRequestError
from loantree_service.letters import readiness
from loantree_service.letters.details import NAME_FIELDS
from loantree_service.models.products import Live
from loantree_service.models.registry import Registry
from loantree_service.parsing import checked_line
from loantree_service.store.chain import Commit, committing
from loantree_service.store.database import Database
from loantree_service.store.tables import holders, scored_rows

_A_COMMIT = 4000  # few enough that decisions wait only a moment for the write lock
_SURELY_SHORT = 10_000  # bytes; no request of this size is too long, nor is any text in it
_encode = msgspec.json.Encoder().encode


class _Part(NamedTuple):
    """Rows that share a commit, with each one's request and what it is known by."""

    rows: RowsToRecord
    applications: list[dict[str, Any]]
    digests: list[bytes]


class _Decided(NamedTuple):
    """By digest: the id and holder of each row that is `known`, and any other's id or refusal."""

    known: dict[bytes, tuple[str, str | None]]
    found: dict[bytes, str | LoantreeError]
    pending: Pending


@dataclass
class FileRecorder:
    """One run over a file. Its cases belong to `holder`, or with none to nobody's key.

    It `claims` for that holder the rows that were recorded for nobody, or else records them anew.
    `new` counts the decisions that it has recorded so far, and `known` the rows that had one.
    `unreferenced` counts the rows that are known only by their place in this very file.
    """

    database: Database
    registry: Registry
    model: Model
    by: str
    holder: str | None = None
    claims: bool = True
    new: int = 0
    known: int = 0
    unreferenced: int = 0

    def sink(self) -> RecordSink:
        if objections := readiness.objections(self.model):
            raise ConflictError("this model may not decide on record:", *objections)
        return RecordSink(self._record, ("reference", *NAME_FIELDS), _A_COMMIT)

    def _record(self, parts: Iterator[RowsToRecord]) -> list[str | LoantreeError]:
        """Each part is decided while the one before it is written, in which Python has no hand."""
        results: list[str | LoantreeError] = []
        with ThreadPoolExecutor(1) as writer:
            writing = None
            for rows in parts:
                if not writing:
                    self.registry.admit(self.model, self.by)
                part = _Part(rows, _applications(rows, self.model.columns), self._digests(rows))
                decided = self._decide(part)
                results += writing.result() if writing else ()
                writing = writer.submit(self._commit, part, decided)
            return results + writing.result() if writing else results

    def _digests(self, rows: RowsToRecord) -> list[bytes]:
        """What a row is known by: the version, its inputs, and its reference or else its place."""
        names, blank = sorted(self.model.all_inputs), [None] * len(rows.places)
        inputs = _by_row({name: rows.columns.get(name, blank) for name in names})
        version = self.model.version
        return [
            sha256(_encode((version, one, reference, None if reference else place))).digest()
            for one, reference, place in zip(inputs, _references(rows), rows.places, strict=True)
        ]

    def _decide(self, part: _Part) -> _Decided:
        """The first of each row that is not on record."""
        with self.database.reading() as connection:
            known = self._on_record(connection, part.digests)
        fresh: dict[bytes, int] = {}
        for at, digest in enumerate(part.digests):
            if digest not in known:
                fresh.setdefault(digest, at)
        maker = RecordMaker(self.by, len(fresh))
        found: dict[bytes, str | LoantreeError] = {}
        decisions = part.rows.decide(list(fresh.values()))
        for (digest, at), decision in zip(fresh.items(), decisions, strict=True):
            request = _encode(application := part.applications[at])
            try:
                self._check(request, application)
            except InvalidRequestError as error:
                found[digest] = InvalidApplicantError(error.fields)
            else:
                found[digest] = maker.add(self.model, request, application, decision).id
        if self.holder:
            maker.pending.give_to(self.holder)
        return _Decided(known, found, maker.pending)

    def _commit(self, part: _Part, decided: _Decided) -> list[str | LoantreeError]:
        """Deciding is too slow to do under the write lock.

        So it starts again if some of these rows were recorded meanwhile, by another run or from
        the part before. That leaves fewer each time.
        """
        while not self._try_to_commit(part, decided):
            decided = self._decide(part)
        found = decided.found | {digest: one for digest, (one, _) in decided.known.items()}
        results, new = [found[digest] for digest in part.digests], len(decided.pending.rows)
        self.new += new
        self.known += sum(isinstance(one, str) for one in results) - new
        self.unreferenced += sum("reference" not in one for one in part.applications)
        return results

    def _try_to_commit(self, part: _Part, decided: _Decided) -> bool:
        known, found, pending = decided
        new = [(one, digest) for digest, one in found.items() if isinstance(one, str)]
        with committing(self.database) as commit:
            if self._on_record(commit.connection, part.digests) != known:
                return False
            write_decisions(commit, [pending])
            commit.transaction.insert(scored_rows, new)
            if self.holder:
                unclaimed = [one for one, holder in known.values() if holder is None]
                _claim(commit, unclaimed, self.holder)
        return True

    def _check(self, request: bytes, application: Mapping[str, Any]) -> None:
        """Refuse what the API would. The scorer has read the inputs, so few rows need all of it."""
        with suppress(ValidationError):
            if "recipient" in application or "co_applicants" in application:
                for name in names_in(application):
                    checked_line(name)
            checked_line(application.get("reference", "none"))
            if len(request) <= _SURELY_SHORT:
                return
        checked_inputs(Live(self.model, self.model.columns), *parse_application(request))

    def _on_record(
        self, connection: Connection, digests: Collection[bytes]
    ) -> dict[bytes, tuple[str, str | None]]:
        """The first decision on each row, and its holder. Two holders never share a case."""
        query = (
            select(scored_rows.c.digest, scored_rows.c.decision_id, holders.c.holder)
            .outerjoin(holders, holders.c.decision_id == scored_rows.c.decision_id)
            .where(scored_rows.c.digest.in_(bindparam("digests")))
            .order_by(scored_rows.c.decision_id.desc())
        )
        return {
            digest: (decision_id, holder)
            for digest, decision_id, holder in connection.execute(query, {"digests": list(digests)})
            if not self.holder or holder == self.holder or (self.claims and holder is None)
        }


def _claim(commit: Commit, ids: list[str], holder: str) -> None:
    """These were recorded by a run that named no holder, and may be superseded since."""
    cases = read_cases(commit.connection, ids)
    hand_over(commit, [one for case in cases for one in linked(commit.connection, case)], holder)


def _by_row(columns: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    return map(dict, map(zip, repeat(list(columns)), zip(*columns.values(), strict=True)))


def _references(rows: RowsToRecord) -> list[str | None]:
    cells = rows.columns.get("reference") or [None] * len(rows.places)
    return [None if one is None else str(one) or None for one in cells]


def _applications(rows: RowsToRecord, own: frozenset[str]) -> list[dict[str, Any]]:
    """The `reference` and the recipients' names are kept, beside the model's `own` columns."""
    applicants = _by_row({name: cells for name, cells in rows.columns.items() if name in own})
    applications: list[dict[str, Any]] = [{"applicant": one} for one in applicants]
    for person, field in enumerate(NAME_FIELDS):
        for application, cell in zip(applications, rows.columns.get(field, ()), strict=False):
            if name := tidy(str(cell or "")):
                about = application
                if person:
                    others = application.setdefault("co_applicants", [])
                    others += ({} for _ in range(len(others), person))
                    about = others[-1]
                about["recipient"] = {"name": name}
    for application, reference in zip(applications, _references(rows), strict=True):
        if reference:
            application["reference"] = reference
    return applications
