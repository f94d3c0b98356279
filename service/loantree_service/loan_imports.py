"""Importing the servicing system's file: for `outcomes import`, and as a job for an upload.

An upload is erased as soon as it has been read. Its job, which can quote a row, goes a day later.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, ClassVar

import msgspec
from msgspec.structs import replace

from loantree import Data, DataError, Finding, Message
from loantree.policy import Policy
from loantree_service.access.sessions import Holder
from loantree_service.cases.loans import find_loans, number_key
from loantree_service.cases.products import known_product
from loantree_service.cases.sheets import Faults
from loantree_service.cases.statuses import Words
from loantree_service.errors import ConflictError
from loantree_service.jobs.files import Files
from loantree_service.jobs.queue import Job, Queue
from loantree_service.jobs.task import Task, Work
from loantree_service.models.registry import Registry
from loantree_service.store.database import Database
from loantree_service.wiring import Services

if TYPE_CHECKING:
    from loantree_service.cases.servicing import Imported
    from loantree_service.cases.servicing_file import LoanFile

KEPT = timedelta(days=1)


class Request(msgspec.Struct, frozen=True):
    """How to read a file of loans, and the day up to which it has every outcome."""

    as_of: date | None = None
    reference: str | None = None
    columns: dict[str, str] = {}
    words: Words = msgspec.field(default_factory=Words)
    skip_unknown: bool = False
    product: str | None = None
    data: Data = msgspec.field(default_factory=Data)
    servicing: bool = False

    def read(self, registry: Registry, file: Path) -> "LoanFile":
        from loantree_service.cases.servicing_file import Layout, read_loans

        policy = _policy_for_words(registry, self.product)
        outcome, applied = (policy.outcome, policy.data.date) if policy else (None, None)
        servicing = self.servicing or bool(self.as_of)
        layout = Layout(outcome, applied, self.reference, self.columns, self.words, servicing)
        return read_loans(file, self.data, layout)

    def record(self, database: Database, loans: "LoanFile", by: str) -> list[Message]:
        """Returns what was done, in sentences."""
        from loantree_service.cases.servicing import import_loans

        done = import_loans(database, loans, by, self.as_of, skip_unknown=self.skip_unknown)
        return list(_told(done, loans.columns, self.as_of))


def columns_read(loans: "LoanFile") -> str:
    return f"Read {', '.join(f'{one} from {name!r}' for one, name in loans.columns.items())}."


def _policy_for_words(registry: Registry, product: str | None) -> Policy | None:
    """The live one, or else the newest, as a model that only scored files was never live.

    None where products learned from different outcomes, since one's word may mislead for another.
    """
    named = None if product is None else known_product(product, registry.products())
    listed = sorted(registry.list(), key=lambda one: (one.live, one.registered_at))
    latest = {one.product: one.version for one in listed if named in (None, one.product)}
    policies = [registry.get(version).policy for version in latest.values()]
    words = {replace(one.outcome, window_months=None) for one in policies}
    return policies[0] if len(words) == 1 else None


def _told(done: "Imported", columns: dict[str, str], as_of: date | None) -> Iterator[Message]:
    counts = [
        ("Bookings recorded", done.bookings, "booked" in columns),
        ("Outcomes recorded", done.outcomes, "status" in columns),
        ("Corrections among them", done.corrections, False),
        ("Known already", done.known, True),
        ("Not ended yet", done.running, False),
        ("Not decided here", done.unknown, False),
    ]
    yield " ".join(f"{what}: {count:,}." for what, count, always in counts if count or always)
    if done.undisclosed:
        yield f"Flagged as booked before their score disclosure: {done.undisclosed:,}."
    if done.stale:
        yield f"A later file than that of {as_of} was imported, so this one corrected nothing."
    if as_of and not done.stated:
        yield "The file has no loan that was decided here, so it says nothing of that day."
    if not as_of and "status" in columns and columns.keys() & {"booked", "loan_number"}:
        yield Finding("no_as_of", "If the file has every outcome up to some day, say which.")


class ImportUpload(Task[list[str]], frozen=True):
    file: str
    name: str
    by: Holder
    request: Request

    doing: ClassVar[str] = "Importing the file"
    changes: ClassVar[bool] = True

    def run(self, work: Work) -> list[str]:
        services, path = work.services, work.path(self.file)
        try:
            loans = self.request.read(services.registry, path)
        finally:
            shutil.rmtree(path.parent)
            work.files.remove(self.file)
        if not self.by.reach.every and (faults := _beyond_reach(services, self.by, loans)):
            raise loans.sheet.error("nothing was imported; bad rows", faults)
        work.progress("Checking and recording the rows.")
        told = self.request.record(services.database, loans, self.by.actor)
        return [*map(str, told), columns_read(loans)]


def _beyond_reach(services: Services, by: Holder, loans: "LoanFile") -> Faults:
    """Rows that may name another holder's case. One that names nothing is told the same."""
    asked = [
        {
            ("id", row.decision_id),
            ("reference", row.reference),
            ("reference", row.reference.strip()),
        }
        | {("number", number_key(row.loan_number) if row.loan_number else "")}
        for row in loans.rows
    ]
    values: dict[str, set[str]] = defaultdict(set)
    named: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for kind, value in set().union(*asked):
        values[kind] |= {value} - {""}
    for column in ("id", "reference"):
        for case in services.records.matching(column, list(values[column])):
            named[column, getattr(case, column)].add(case.id)
    with services.database.reading() as connection:
        for loan in find_loans(connection, "number_key", values["number"]):
            named["number", loan.number_key].add(loan.decision_id)
    found = list(set().union(*named.values()))
    own = {case.id for case in services.within(by.reach).records.matching("id", found)}
    ids = (set().union(*(named[key] for key in keys)) for keys in asked)
    fault = "does not name a decision that is yours alone; an admin can import any loan"
    return {at: DataError(fault) for at, some in enumerate(ids) if not (some and some <= own)}


class LoanUploads:
    """Those of whoever is signed in. Only the last is remembered."""

    def __init__(self, database: Database, by: Holder) -> None:
        self._files, self._queue, self._by = Files(database), Queue(database), by
        self._owner = f"loans of {by.actor}"

    def add(self, name: str, content: IO[bytes], request: Request) -> Job:
        if not self._by.reach.every:  # these two speak of other holders' loans too
            request = replace(request, as_of=None, skip_unknown=False)
        if last := self.last():
            if not last.finished:
                raise ConflictError("your last file is still being imported")
            self._queue.forget(last.id)
        self._files.remove_all(self._owner)
        file = self._files.add(self._owner, name, content, KEPT)
        return self._queue.ask(self._owner, ImportUpload(file.id, file.name, self._by, request))

    def last(self) -> Job | None:
        return self._queue.last_change(self._owner)

    def cancel(self) -> None:
        if last := self.last():
            self._queue.cancel(last.id)
        self._files.remove_all(self._owner)


def remove_old_jobs(database: Database) -> None:
    queue = Queue(database)
    for owner in queue.owners(ImportUpload.kind()):
        if not (job := queue.last_change(owner)) or job.seconds > KEPT.total_seconds():
            queue.remove_all(owner)
