"""Transactions, and the schema's migration."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, Connection, Result, Select, Table, bindparam, inspect, text
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from loantree_service.errors import StoreError, UnavailableError
from loantree_service.store.backends import POOL_SIZE, PostgreSQL, SQLite, Values
from loantree_service.store.cache import Cached
from loantree_service.store.waiting import MOMENT, unavailable

REVISION = "0008"  # the newest migration; naming it here spares most starts importing Alembic
_AT_ONCE = 5000
_MIGRATION_WAIT = 3600  # seconds, for another replica that is migrating a large store


class Transaction(NamedTuple):
    """One write. `cursor` is the driver's own, for the few statements that every decision runs."""

    connection: Connection
    cursor: DBAPICursor
    backend: SQLite | PostgreSQL

    def insert(self, table: Table, rows: Sequence[Values]) -> None:
        """Add rows, each with a value for every column in order."""
        self.backend.insert(self.cursor, table, rows)

    def add_up(self, table: Table, rows: Sequence[Values]) -> None:
        """The same, but where a row's key is there already, its other columns are added on."""
        self.backend.add_up(self.cursor, table, rows)


# Runs last in each commit that extends the chain, with the chain's length before and after it.
OnCommit: TypeAlias = Callable[[Transaction, int, int], None]


class Database:
    """Safe to share between threads, but not across a fork: open it in the process that uses it.

    Every wait is bounded by the backend's `patience`, and then raises UnavailableError.
    """

    def __init__(self, backend: SQLite | PostgreSQL, on_commit: OnCommit | None = None) -> None:
        self.on_commit = on_commit
        self._backend, self._patience = backend, backend.patience
        self._failures = (DBAPIError, PoolTimeoutError, backend.engine.dialect.loaded_dbapi.Error)
        self._turn = threading.Lock()
        self._writer: Transaction | None = None
        self._failed = False
        self._timed_out_at = self._released_at = self._paused_at = -math.inf
        self._writable = Cached(self._try_writing, max_age=0)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection that sees one moment's state and holds up no writer."""
        seconds = self._seconds_to_wait()
        with (
            self._attempt(seconds),
            self._backend.within(self._patience.longest),
            self._begin_reading(seconds) as connection,  # closing it ends the transaction
        ):
            yield connection

    def writing(self) -> AbstractContextManager[Transaction]:
        """The only write in progress in any process. It is on disk when the block ends.

        After an UnavailableError it may be there or not, as the answer to a commit can be lost.
        """
        return self._writing(self._seconds_to_wait())

    def migrate(self) -> None:
        """Bring the schema up to date. Alembic takes no lock, so it runs inside ours."""
        if not self._backend.blank:
            with self.reading() as connection:  # so that a command that reads waits for no writer
                if self._is_current(connection):
                    return
        with self._writing(_MIGRATION_WAIT) as transaction:
            if not self._is_current(transaction.connection):
                _upgrade(transaction.connection)

    def snapshot(self, path: Path) -> bool:
        """Write one moment's state as a new SQLite file, if the database itself can."""
        with self._attempt(self._patience.wait):
            return self._backend.snapshot(path)

    def check_writable(self) -> None:
        """Raise UnavailableError while the store is down, locked or full.

        Those who ask together share one check, so that a flood of them takes only one turn.
        """
        self._writable.get()

    def close(self) -> None:
        with self._turn:
            self._drop_writer()
        self._backend.close()

    def _is_current(self, connection: Connection) -> bool:
        self._backend.check(connection)
        found = _revision(connection)
        if found is not None and found > REVISION:
            raise StoreError(
                f"the store has schema {found}, from a newer loantree; upgrade this one"
            )
        return found == REVISION

    def _try_writing(self) -> None:
        with self.writing() as transaction:
            self._backend.check_room(transaction.cursor)
            if self._failed:  # whatever the cause, only a real write shows that it has passed
                for revision in ("", REVISION):  # a write that changes nothing would be skipped
                    transaction.cursor.execute(
                        f"UPDATE alembic_version SET version_num = '{revision}'"
                    )

    def _seconds_to_wait(self) -> float:
        """Requests that queued for a thread behind a wait in vain do not each wait as long."""
        return MOMENT if time.monotonic() - self._timed_out_at < 1 else self._patience.wait

    @contextmanager
    def _attempt(self, seconds: float) -> Iterator[None]:
        """Give the driver's errors as UnavailableError, and note a wait that ran out."""
        began = time.monotonic()
        try:
            yield
        except (UnavailableError, *self._failures) as error:
            if (now := time.monotonic()) - began >= 0.9 * seconds:  # timers round
                self._timed_out_at = now
            if isinstance(error, UnavailableError):
                raise
            # PostgreSQL may quote a row after the first line.
            raise unavailable(str(getattr(error, "orig", error)).partition("\n")[0]) from None

    @contextmanager
    def _writing(self, seconds: float) -> Iterator[Transaction]:
        self._let_others_in()
        deadline = time.monotonic() + seconds
        with (
            self._attempt(seconds),
            self._own_turn(seconds),
            self._backend.turn(_until(deadline)),
            self._backend.within(self._patience.longest),
        ):
            try:
                transaction = self._begin_writing(_until(deadline))
                yield transaction
                with self._promptly():
                    transaction.cursor.execute("COMMIT")
                self._failed, self._timed_out_at = False, -math.inf
            except BaseException as error:
                self._failed |= isinstance(error, (UnavailableError, *self._failures))
                self._drop_writer()
                raise

    def _let_others_in(self) -> None:
        """A purge would retake a lock before the writer that it woke could, time after time."""
        now = time.monotonic()
        if now - self._released_at > 0.001:
            self._paused_at = now
        elif now - self._paused_at > 0.05:
            time.sleep(0.001)
            self._paused_at = now

    @contextmanager
    def _own_turn(self, seconds: float) -> Iterator[None]:
        if not self._turn.acquire(timeout=seconds):
            raise unavailable("an earlier write has not finished")
        try:
            yield
        finally:
            self._released_at = time.monotonic()
            self._turn.release()

    def _promptly(self, for_lock: float = 0) -> AbstractContextManager[None]:
        """For a statement that is never slow. The extra second lets a lock time out by itself."""
        return self._backend.within(max(for_lock, self._patience.wait) + 1)

    def _begin_reading(self, seconds: float, retries: int = POOL_SIZE) -> Connection:
        """After a restart of the server, each connection in the pool is lost."""
        connection = self._backend.engine.connect()
        try:
            with self._promptly():
                self._backend.begin_reading(connection, seconds)
        except BaseException as error:
            lost = isinstance(error, self._failures) and self._backend.is_lost(connection)
            connection.close()
            if not (retries and lost):
                raise
            return self._begin_reading(seconds, retries - 1)
        return connection

    def _begin_writing(self, seconds: float, retries: int = POOL_SIZE + 1) -> Transaction:
        if self._writer is None:
            connection = self._backend.engine.connect()
            self._writer = Transaction(connection, connection.connection.cursor(), self._backend)
        writer = self._writer
        try:
            with self._promptly(seconds):
                self._backend.begin_writing(writer.connection, writer.cursor, seconds)
        except self._failures:
            if not (retries and self._backend.is_lost(writer.connection)):
                raise
            self._drop_writer()
            return self._begin_writing(seconds, retries - 1)
        return writer

    def _drop_writer(self) -> None:
        """Roll back, and start afresh next time, whatever state a failure left behind."""
        writer, self._writer = self._writer, None
        if writer is not None:
            # Closing is not enough: SQLite keeps its lock while a traceback holds any cursor.
            with suppress(UnavailableError, *self._failures), self._promptly():
                writer.cursor.execute("ROLLBACK")
            writer.connection.invalidate()
            writer.connection.close()


def stream(connection: Connection, query: Select[*tuple[Any, ...]]) -> Result[*tuple[Any, ...]]:
    """The rows of `query`, fetched a few hundred at a time so that memory stays flat."""
    return connection.execute(query, execution_options={"yield_per": 500}).yield_per(500)


def from_to(column: ColumnElement[str], first: str, last: str) -> ColumnElement[bool]:
    """PostgreSQL's BETWEEN does not take a value with a collation."""
    return (column >= first) & (column <= last)


def among(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    column: ColumnElement[Any],
    values: Collection[str],
) -> Iterator[Any]:
    """The rows of `query` whose `column` has one of the `values`, however many those are."""
    asked = sorted(one for one in values if "\0" not in one)  # PostgreSQL's text holds no NUL
    query = query.where(column.in_(bindparam("values")))
    for start in range(0, len(asked), _AT_ONCE):
        yield from connection.execute(query, {"values": asked[start : start + _AT_ONCE]}).all()


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _upgrade(connection: Connection) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "loantree_service.store:migrations")
    command.upgrade(settings, "head")


def _until(deadline: float) -> float:
    return max(deadline - time.monotonic(), MOMENT)
