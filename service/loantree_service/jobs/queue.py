"""The jobs in the store, and who runs them.

A runner serves one owner's jobs in turn, since it remembers that owner's rows. It says every few
seconds that it is alive. Any replica may ask for a job, read its result or cancel it.
"""

import secrets
from datetime import datetime, timedelta
from hashlib import sha256
from importlib.metadata import version
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, select, update

from loantree import FieldsError, Finding, LoantreeError
from loantree_service.jobs.task import Task, read_task
from loantree_service.store import clock
from loantree_service.store.database import Database, Transaction
from loantree_service.store.tables import jobs, runners

MOST_RUNNERS = 3  # for the whole store: each may hold a large table in memory
KEPT_JOBS = 100  # of each owner
SILENT_SECONDS = 30
STOPPED = "its process was stopped, perhaps by a restart or for want of memory"

State: TypeAlias = Literal["waiting", "running", "done", "refused", "failed", "cancelled"]
_UNFINISHED = jobs.c.state.in_(["waiting", "running"])
# Each id starts with this. Another release's tasks and results may have other fields.
_RELEASE = sha256(version("loantree").encode()).hexdigest()[:4]


class Fault(msgspec.Struct, frozen=True):
    """Why a job gave no result. `fields` says what is wrong with each field of a form."""

    message: str
    findings: list[Finding] = []
    fields: dict[str, str] = {}

    @classmethod
    def of(cls, error: LoantreeError) -> "Fault":
        return cls(
            str(error), error.findings, error.fields if isinstance(error, FieldsError) else {}
        )


class Job(NamedTuple):
    """One that is `refused` would be so again. One that `failed` may work if it is tried again."""

    id: str
    owner: str
    kind: str
    changes: bool
    asked_at: str
    state: State
    runner: str
    progress: str
    stored_task: bytes
    result: bytes

    @property
    def finished(self) -> bool:
        return self.state not in ("waiting", "running")

    @property
    def task(self) -> Task[Any]:
        return read_task(self.kind, self.stored_task)

    @property
    def fault(self) -> Fault | None:
        ended_badly = self.finished and self.state != "done"
        return msgspec.msgpack.decode(self.result, type=Fault) if ended_badly else None

    @property
    def seconds(self) -> int:
        """Since it was asked for."""
        return max(int((clock.now() - datetime.fromisoformat(self.asked_at)).total_seconds()), 0)


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def ask(self, owner: str, task: Task[Any]) -> Job:
        """The job for this task, which is a new one unless it was asked for before."""
        if job := self.find(owner, task):
            return job
        job_id, kind, stored = _identified(owner, task)
        job = Job(job_id, owner, kind, task.changes, _now(), "waiting", "", "", stored, b"")
        newest = select(jobs.c.id).filter_by(owner=owner).order_by(jobs.c.asked_at.desc())
        with self._database.writing() as transaction:
            if known := _first(transaction.connection, jobs.c.id == job_id):
                return known
            surplus = jobs.c.id.in_(newest.offset(KEPT_JOBS - 1))
            transaction.connection.execute(delete(jobs).where(surplus, ~_UNFINISHED))
            transaction.insert(jobs, [tuple(job)])
        return job

    def find(self, owner: str, task: Task[Any]) -> Job | None:
        return self.get(_identified(owner, task)[0])

    def get(self, job_id: str) -> Job | None:
        with self._database.reading() as connection:
            return _first(connection, jobs.c.id == job_id) if job_id.isalnum() else None

    def running(self, owner: str) -> Job | None:
        with self._database.reading() as connection:
            return _first(connection, *_of(owner), jobs.c.state == "running")

    def last_change(self, owner: str, kind: str | None = None) -> Job | None:
        which = jobs.c.kind == kind if kind else jobs.c.changes
        query = select(jobs).where(*_of(owner), which).order_by(jobs.c.asked_at.desc())
        with self._database.reading() as connection:
            row = connection.execute(query.limit(1)).first()
        return Job(*row) if row else None

    def owners(self, kind: str) -> list[str]:
        """Of the jobs of that kind, even an earlier release's."""
        with self._database.reading() as connection:
            return list(connection.scalars(select(jobs.c.owner).filter_by(kind=kind).distinct()))

    def cancel(self, job_id: str) -> None:
        """Its runner sees this, and ends its process."""
        with self._database.writing() as transaction:
            _end(transaction, "cancelled", "it was cancelled", jobs.c.id == job_id)

    def retry(self, job_id: str) -> None:
        again = update(jobs).where(jobs.c.id == job_id, jobs.c.state.in_(["failed", "cancelled"]))
        with self._database.writing() as transaction:
            transaction.connection.execute(
                again.values(state="waiting", asked_at=_now(), runner="", progress="", result=b"")
            )

    def forget(self, job_id: str) -> None:
        with self._database.writing() as transaction:
            transaction.connection.execute(delete(jobs).where(jobs.c.id == job_id, ~_UNFINISHED))

    def remove_all(self, owner: str) -> None:
        """Its runner ends too, and with that go the rows that it remembers."""
        with self._database.writing() as transaction:
            for table in (jobs, runners):
                transaction.connection.execute(delete(table).filter_by(owner=owner))

    def enlist(self, owner: str) -> str | None:
        """The id of a runner that the caller must start, if `owner` needs one and there is room."""
        with self._database.reading() as connection:
            if not _needs_runner(connection, owner):
                return None
        with self._database.writing() as transaction:
            _release(transaction, runners.c.seen_at < _now(-SILENT_SECONDS))
            if not _needs_runner(transaction.connection, owner):
                return None
            transaction.insert(runners, [(runner := secrets.token_hex(12), owner, _now())])
        return runner

    def claim(self, runner: str) -> Job | None:
        """Its owner's next job, or else that of an owner for whom there was no room."""
        with self._database.reading() as connection:
            if not _next(connection, runner):
                return None
        with self._database.writing() as transaction:
            if job := _next(connection := transaction.connection, runner):
                taken = update(jobs).filter_by(id=job.id).values(state="running", runner=runner)
                connection.execute(taken)
                connection.execute(update(runners).filter_by(id=runner).values(owner=job.owner))
        return job

    def beat(self, runner: str, progress: str = "") -> bool:
        """Say that it is alive. False if it has been released."""
        with self._database.writing() as transaction:
            execute = transaction.connection.execute
            execute(update(jobs).where(*_run_by(runner)).values(progress=progress))
            return bool(
                execute(update(runners).filter_by(id=runner).values(seen_at=_now())).rowcount
            )

    def is_running(self, runner: str) -> bool:
        with self._database.reading() as connection:
            return connection.scalar(select(jobs.c.id).where(*_run_by(runner))) is not None

    def finish(self, runner: str, state: State, result: bytes) -> None:
        with self._database.writing() as transaction:
            ended = update(jobs).where(*_run_by(runner)).values(state=state, result=result)
            transaction.connection.execute(ended)

    def release(self, runner: str, why: str = STOPPED) -> None:
        """The job that it has, if any, fails."""
        with self._database.writing() as transaction:
            _release(transaction, runners.c.id == runner, why)


def _identified(owner: str, task: Task[Any]) -> tuple[str, str, bytes]:
    """Its job's id, its kind, and its fields as they are stored."""
    kind, stored = task.kind(), msgspec.msgpack.encode(task, order="deterministic")
    return _RELEASE + sha256(f"{owner} {kind} ".encode() + stored).hexdigest()[:32], kind, stored


def _now(plus_seconds: float = 0) -> str:
    return clock.stamp(clock.now() + timedelta(seconds=plus_seconds))


def _of(owner: str) -> list[ColumnElement[bool]]:
    return [jobs.c.owner == owner, jobs.c.id.startswith(_RELEASE)]


def _run_by(runner: str) -> list[ColumnElement[bool]]:
    return [jobs.c.state == "running", jobs.c.runner == runner]


def _first(connection: Connection, *which: ColumnElement[bool]) -> Job | None:
    row = connection.execute(select(jobs).where(*which).order_by(jobs.c.asked_at).limit(1)).first()
    return Job(*row) if row else None


def _needs_runner(connection: Connection, owner: str) -> bool:
    alive = select(runners.c.owner).where(runners.c.seen_at >= _now(-SILENT_SECONDS))
    served = connection.scalars(alive).all()
    return owner not in served and len(served) < MOST_RUNNERS


def _next(connection: Connection, runner: str) -> Job | None:
    waiting = select(jobs.c.id, jobs.c.owner).filter_by(state="waiting").order_by(jobs.c.asked_at)
    if not (found := connection.execute(waiting).all()):
        return None
    owners = {row.id: row.owner for row in connection.execute(select(runners))}
    if runner not in owners:
        return None
    ours = [one for one in found if one.owner == owners[runner]]
    if len(owners) >= MOST_RUNNERS:
        ours += [one for one in found if one.owner not in owners.values()]
    return _first(connection, jobs.c.id == ours[0].id) if ours else None


def _end(transaction: Transaction, state: State, why: str, which: ColumnElement[bool]) -> None:
    ended = {"state": state, "result": msgspec.msgpack.encode(Fault(why))}
    transaction.connection.execute(update(jobs).where(which, _UNFINISHED).values(ended))


def _release(transaction: Transaction, which: ColumnElement[bool], why: str = STOPPED) -> None:
    _end(transaction, "failed", why, jobs.c.runner.in_(select(runners.c.id).where(which)))
    transaction.connection.execute(delete(runners).where(which))
