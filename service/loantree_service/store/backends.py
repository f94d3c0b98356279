"""All that differs between SQLite and PostgreSQL: connecting, locking and bulk work."""

import math
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import ArgumentError, DBAPIError

from loantree_service.errors import StoreError
from loantree_service.store.tables import metadata
from loantree_service.store.waiting import (
    COMMAND,
    MOMENT,
    FileLock,
    Patience,
    Watchdog,
    unavailable,
)

Values: TypeAlias = tuple[Any, ...]
POOL_SIZE = 4
_SILENT = "PostgreSQL does not answer"
_ROOM = 1 << 16  # bytes: about what the commit of one decision writes


def _engine(url: URL, **options: Any) -> Engine:
    # `Database` begins its own transactions. Bound values are applicants' data, so are kept out
    # of exception text.
    return create_engine(url, isolation_level="AUTOCOMMIT", hide_parameters=True, **options)


@cache
def _insert_sql(table: Table, mark: str, rows: int) -> str:
    names = table.columns.keys()
    row = f"({', '.join([mark] * len(names))})"
    return f"INSERT INTO {table.name} ({', '.join(names)}) VALUES {', '.join([row] * rows)}"


@cache
def _adding_sql(table: Table, mark: str, rows: int) -> str:
    key = table.primary_key.columns.keys()
    sums = (name for name in table.columns.keys() if name not in key)  # noqa: SIM118
    added = ", ".join(f"{name} = {table.name}.{name} + excluded.{name}" for name in sums)
    return f"{_insert_sql(table, mark, rows)} ON CONFLICT ({', '.join(key)}) DO UPDATE SET {added}"


def _in_parts(
    cursor: DBAPICursor, sql: Callable[[int], str], rows: Sequence[Values], size: int
) -> None:
    for start in range(0, len(rows), size):
        some = rows[start : start + size]
        cursor.execute(sql(len(some)), list(chain.from_iterable(some)))


class SQLite:
    ROWS_A_STATEMENT = 64

    def __init__(self, path: Path, patience: Patience = COMMAND) -> None:
        self.patience, self._path = patience, path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives its WAL files the mode of the database. Closing a descriptor of a file that
        # SQLite has open would drop its locks, so an existing one is left alone.
        if not path.exists():
            path.touch(mode=0o600)
        self._lock = FileLock(path.with_suffix(".lock"))
        self.engine = _engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": patience.wait, "cached_statements": 256},
            max_overflow=-1,
        )
        event.listen(self.engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: Any, _: object) -> None:
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON;"
            "PRAGMA secure_delete=ON; PRAGMA temp_store=MEMORY;"
            "PRAGMA journal_size_limit=67108864; PRAGMA wal_autocheckpoint=3000;"
            # A large commit keeps up to this many pages in memory, and so writes each only once.
            "PRAGMA cache_spill=8000"
        )

    @property
    def blank(self) -> bool:
        """The first connection to a blank file writes to it, and so must have the turn."""
        return self._path.stat().st_size == 0

    def within(self, seconds: float) -> AbstractContextManager[None]:
        """A call into a local file cannot be cut short. Only its locks have deadlines."""
        return nullcontext()

    @contextmanager
    def turn(self, seconds: float) -> Iterator[None]:
        """One writer at a time across processes.

        Before SQLite 3.51.3 a write that races another connection's checkpoint can lose commits.
        The kernel also wakes the next writer at once, where SQLite's own lock is polled.
        """
        try:
            if not self._lock.acquire(seconds):
                raise unavailable(
                    f"another process holds {self._path.with_suffix('.lock')}: a long import, "
                    "or a command that was suspended, as by Ctrl-Z"
                )
            yield
        finally:
            self._lock.release()

    def begin_reading(self, connection: Connection, seconds: float) -> None:
        connection.exec_driver_sql("BEGIN")

    def begin_writing(self, connection: Connection, cursor: DBAPICursor, seconds: float) -> None:
        """Only another program can hold SQLite's own lock while we have the turn."""
        timeout = math.ceil(seconds / MOMENT) * MOMENT  # rounded, so that it seldom changes
        if connection.info.get("timeout") != timeout:
            cursor.execute(f"PRAGMA busy_timeout = {timeout * 1000:.0f}")
            connection.info["timeout"] = timeout
        cursor.execute("BEGIN IMMEDIATE")

    def is_lost(self, connection: Connection) -> bool:
        return False

    def insert(self, cursor: DBAPICursor, table: Table, rows: Sequence[Values]) -> None:
        # executemany gives up the GIL for every row, and must win it back with the lock held.
        _in_parts(cursor, partial(_insert_sql, table, "?"), rows, self.ROWS_A_STATEMENT)

    def add_up(self, cursor: DBAPICursor, table: Table, rows: Sequence[Values]) -> None:
        _in_parts(cursor, partial(_adding_sql, table, "?"), rows, self.ROWS_A_STATEMENT)

    def check(self, connection: Connection) -> None:
        """Any SQLite file will do."""

    def check_room(self, cursor: DBAPICursor) -> None:
        """Write to a file with no name, at the offset where the log would grow.

        A commit that ran out of room leaves the log as long as it can be, so every process agrees.
        """
        try:
            end = Path(f"{self._path}-wal").stat().st_size
            with tempfile.TemporaryFile(dir=self._path.parent) as trial:
                trial.seek(end)
                trial.write(os.urandom(_ROOM))  # zeros may be stored as nothing
        except OSError as error:
            raise unavailable(f"{self._path.parent}: {error.strerror}") from error

    def snapshot(self, path: Path) -> bool:
        with self.engine.connect() as connection, closing(sqlite3.connect(path)) as copy:
            copy.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
            # Python handles signals only between steps. Outside a transaction, each commit by
            # another process would send the steps back to the start.
            connection.exec_driver_sql("BEGIN")
            connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
            connection.connection.backup(copy, pages=4096, progress=lambda *_: None)
        return True

    def close(self) -> None:
        self.engine.dispose()
        self._lock.close()


class PostgreSQL:
    """No state outlives a transaction, so a pooler may give each to a different session."""

    blank = False

    def __init__(self, address: str, patience: Patience = COMMAND) -> None:
        try:
            url = make_url(address)
        except (ArgumentError, ValueError):
            url = URL.create("unreadable")
        if url.get_backend_name() not in ("postgres", "postgresql"):
            raise StoreError(
                "LOANTREE_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE; "
                "leave it unset for SQLite"
            )
        self.patience = patience
        # Short enough that a second host in the URL is tried before the watchdog gives up.
        connecting = {"connect_timeout": f"{min(5, patience.wait - 1):.0f}"}
        network = {"tcp_user_timeout": "15000", "keepalives_idle": "10"}
        options = {**connecting, **network, **url.query, "client_encoding": "utf8"}
        url = url.set(drivername="postgresql+psycopg", query=options)
        try:
            self.engine = _engine(
                url, pool_size=POOL_SIZE, max_overflow=4, pool_timeout=patience.wait
            )
        except ImportError as error:
            raise StoreError("PostgreSQL needs a driver: install loantree[postgres]") from error
        self._driver = self.engine.dialect.loaded_dbapi
        self._watchdog = Watchdog(patience.wait, self._ping)
        event.listen(self.engine, "do_connect", self._connect_for_pool)

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        try:
            with self._watchdog.within(seconds):
                yield
        except (DBAPIError, self._driver.Error):
            if self._watchdog.answering():
                raise
            raise unavailable(_SILENT) from None

    def turn(self, seconds: float) -> AbstractContextManager[None]:
        return nullcontext()

    def begin_reading(self, connection: Connection, seconds: float) -> None:
        connection.exec_driver_sql(_begin("REPEATABLE READ READ ONLY", seconds))

    def begin_writing(self, connection: Connection, cursor: DBAPICursor, seconds: float) -> None:
        """The chain has one head, so writers take turns. One that hangs loses its turn."""
        idle = max(15, seconds / 4)  # longer only for a migration, which holds up no service
        cursor.execute(
            f"{_begin('READ COMMITTED', seconds)};"
            f"SET LOCAL idle_in_transaction_session_timeout = '{idle:.0f}s';"
            f"SELECT pg_advisory_xact_lock({int.from_bytes(b'loantree')})"
        )

    def is_lost(self, connection: Connection) -> bool:
        return connection.invalidated or connection.connection.closed

    def insert(self, cursor: DBAPICursor, table: Table, rows: Sequence[Values]) -> None:
        if len(rows) == 1:  # in one round trip, where COPY takes two
            cursor.execute(_insert_sql(table, "%s", 1), rows[0])
        elif rows:  # with no prepared statement, INSERT would be parsed again for each
            names = ", ".join(table.columns.keys())
            with ExitStack() as copying:
                copy = copying.enter_context(cursor.copy(f"COPY {table.name} ({names}) FROM STDIN"))
                for row in rows:
                    copy.write_row(row)
                try:
                    copying.close()
                except ValueError:  # psycopg expects one result, and a stopping server adds one
                    raise unavailable("the database ended the connection") from None

    def add_up(self, cursor: DBAPICursor, table: Table, rows: Sequence[Values]) -> None:
        _in_parts(cursor, partial(_adding_sql, table, "%s"), rows, 64)

    def check(self, connection: Connection) -> None:
        """SQL_ASCII stores whatever bytes it is given."""
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(
                f"the database is in {encoding}, which cannot hold every name; "
                "use one made with `createdb --encoding UTF8 --template template0`"
            )

    def check_room(self, cursor: DBAPICursor) -> None:
        """Change nothing, yet fail if writes are refused, a table is locked or the disk is full.

        The series outgrows `work_mem`, and so goes to a temporary file on the server's disk.
        """
        cursor.execute(
            "DELETE FROM alembic_version WHERE false;"
            f"LOCK TABLE {', '.join(metadata.tables)} IN ROW EXCLUSIVE MODE;"
            "SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 5000)"
        )

    def snapshot(self, path: Path) -> bool:
        return False

    def close(self) -> None:
        self.engine.dispose()
        self._watchdog.close()

    def _connect(self) -> Any:
        _, options = self.engine.dialect.create_connect_args(self.engine.url)
        # A pooler in transaction mode would lose prepared statements.
        connection = self._driver.connect(**{**options, "prepare_threshold": None}, autocommit=True)
        self._watchdog.track(connection)
        return connection

    def _connect_for_pool(self, *_: object) -> Any:
        """Once the server is known to be silent, nobody waits to find it out again."""
        if not self._watchdog.answering(MOMENT):
            raise unavailable(_SILENT)
        try:
            return self._connect()
        except self._driver.errors.ConnectionTimeout:
            self._watchdog.give_up()
            raise

    def _ping(self) -> bool:
        try:
            connection = self._connect()
        except self._driver.Error as error:  # a refusal, as for too many clients, is a sign of life
            return not isinstance(error, self._driver.errors.ConnectionTimeout)
        # A pooler accepts connections by itself, so the server must be asked something.
        with (
            closing(connection),
            suppress(self._driver.Error),
            self._watchdog.within(self.patience.wait),
        ):
            connection.execute("SELECT 1")
            return True
        return False


def _begin(isolation: str, seconds: float) -> str:
    return f"BEGIN ISOLATION LEVEL {isolation}; SET LOCAL lock_timeout = {seconds * 1000:.0f}"
