"""Recomputing the chain from the rows, to find any that were changed, added or removed."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Row, Table, select

from loantree_service.store.chain import Head, digest
from loantree_service.store.database import Database, stream
from loantree_service.store.tables import commits, decisions, events, models, tombstones


class Purge(msgspec.Struct, frozen=True):
    """The body of a purge event. `sha256` covers its tombstones, so none can be forged later."""

    decisions: int
    before: str
    sha256: str


class Verified(NamedTuple):
    head: Head
    faults: list[str]


def tombstone_bytes(seq: int, row_digest: bytes) -> bytes:
    return seq.to_bytes(8) + row_digest


def verify_chain(database: Database, earlier: Head | None = None) -> Verified:
    """Check every commit, and that the chain still passes through `earlier`."""
    with database.reading() as connection, ExitStack() as results:
        walk = _Walk(connection)
        # A commit shares the number of its last row, and must come after it.
        ordered = [
            _tagged(table, results.enter_context(stream(connection, select(table).order_by("seq"))))
            for table in (decisions, events, tombstones, commits)
        ]
        passed = earlier in (None, Head())
        for table, row in heapq.merge(*ordered, key=lambda pair: pair[1].seq):
            walk.visit(table, row)
            passed = passed or walk.head == earlier
        walk.finish()
    if not passed:
        walk.faults.append(f"the chain no longer passes through {earlier}: it was cut or rewritten")
    return Verified(walk.head, walk.faults)


def _tagged(table: Table, rows: Iterable[Any]) -> Iterator[tuple[Table, Any]]:
    return ((table, row) for row in rows)


class _Walk:
    def __init__(self, connection: Connection) -> None:
        self.head = Head()
        self.faults: list[str] = []
        self._connection = connection
        self._pending: list[
            tuple[bytes, str]
        ] = []  # the digest and name of each row since a commit
        self._purged: dict[int, Any] = defaultdict(sha256)

    def visit(self, table: Table, row: Row[*tuple[Any, ...]]) -> None:
        if table is commits:
            self._close(Head(*row))
        elif table is tombstones:
            self._pending.append((row.digest, "a purged record"))
            self._purged[row.purge].update(tombstone_bytes(row.seq, row.digest))
        elif table is decisions:
            self._pending.append((digest(row[1:]), f"decision {row.id}"))
        else:
            name = f"{row.kind} of {row.decision_id}" if row.decision_id else row.kind
            self._pending.append((digest(row[1:]), name))
            try:
                self._check_event(row)
            except (msgspec.DecodeError, LookupError, TypeError):
                self.faults.append(f"record {row.seq} ({name}) is unreadable")

    def finish(self) -> None:
        if self._pending:
            self.faults.append(f"in no commit: {self._names()}")
        self.faults += [
            f"records were removed in the name of purge {seq}, which never happened"
            for seq in self._purged
        ]

    def _close(self, stored: Head) -> None:
        span = f"records {self.head.seq + 1} to {stored.seq}"
        absent = stored.seq - self.head.seq - len(self._pending)
        if absent > 0:
            self.faults.append(f"{absent} of {span} removed")
        elif self.head.after([one for one, _ in self._pending]) != stored:
            self.faults.append(f"{span} do not match their commit's hash: {self._names()}")
        # Going on from the stored hash keeps one fault from hiding the next.
        self.head, self._pending = stored, []

    def _check_event(self, row: Row[*tuple[Any, ...]]) -> None:
        if row.kind == "purge":
            found = self._purged.pop(row.seq, sha256()).hexdigest()
            if found != msgspec.json.decode(row.body, type=Purge).sha256:
                self.faults.append(f"purge {row.seq} did not remove the records now missing")
        elif row.kind == "registration":
            noted = msgspec.json.decode(row.body)
            body = self._connection.scalar(
                select(models.c.body).filter_by(version=noted["version"])
            )
            if not isinstance(body, bytes) or sha256(body).hexdigest() != noted["sha256"]:
                self.faults.append(f"model {noted['version']} was changed or removed")

    def _names(self) -> str:
        names = [name for _, name in self._pending]
        return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
