import os
import socket
import sqlite3
import stat
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import insert

from loantree.errors import LoantreeError
from loantree_service.errors import UnavailableError
from loantree_service.store import cache, database, migrations, tables
from loantree_service.wiring import Services, Settings
from tests.service.harness import Cluster, free_port
from tests.service.lending import APPROVED, decide


def test_the_migrations_build_the_tables_that_the_code_expects(empty_services):
    with empty_services.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
    assert ScriptDirectory(migrations.__path__[0]).get_current_head() == database.REVISION


def test_replicas_that_start_together_migrate_once(settings):
    def start(_):
        with Services(settings) as services:
            return services.keys.create("admin")

    with ThreadPoolExecutor(4) as pool:
        keys = list(pool.map(start, range(4)))
    with Services(settings) as services:
        assert all(map(services.keys.identify, keys))


def test_a_store_from_a_newer_release_is_refused(empty_services, settings):
    with empty_services.database.writing() as transaction:
        transaction.cursor.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(LoantreeError, match="newer loantree"):
        Services(settings)


@pytest.mark.parametrize("table", ["decisions", "events", "commits"])
def test_records_cannot_be_changed_or_removed(services, settings, table):
    decide(services, APPROVED)
    wipe = f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}"
    for statement in (
        f"UPDATE {table} SET seq = seq + 100",
        f"DELETE FROM {table}",
        f"TRUNCATE {table}" if settings.database_url else wipe,
    ):
        with pytest.raises(UnavailableError, match="append-only"), services.database.writing() as t:
            t.cursor.execute(statement)


def test_a_write_that_fails_leaves_nothing_and_quotes_no_value(empty_services):
    row = ("1", "Ada Private", "admin", b"", "2027-01-01T00:00:00Z", None, False)

    def write_twice():
        with empty_services.database.writing() as transaction:
            transaction.insert(tables.api_keys, [row])
            transaction.connection.execute(insert(tables.api_keys).values(row))

    with pytest.raises(UnavailableError) as caught:
        write_twice()
    assert "Ada" not in "".join(traceback.format_exception(caught.value))
    assert empty_services.keys.list() == []


def test_state_is_private_and_synced(tmp_path):
    home = tmp_path / "home"
    with Services(Settings(home)) as services:
        services.keys.create("admin")
        assert {stat.S_IMODE(path.stat().st_mode) for path in home.iterdir()} == {0o600}
        assert stat.S_IMODE(home.stat().st_mode) == 0o700
        with services.database.writing() as transaction:
            assert transaction.connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
    with closing(sqlite3.connect(home / "loantree.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.parametrize("url", ["mysql://u:hunter2@127.0.0.1/x", "hunter2"])
def test_a_database_url_of_another_kind_is_refused_without_its_password(tmp_path, url):
    with pytest.raises(LoantreeError, match="postgresql://") as caught:
        Services(Settings(tmp_path, url))
    assert "hunter2" not in str(caught.value)


def test_a_database_that_is_down_is_reported_without_its_password(tmp_path):
    with pytest.raises(UnavailableError, match="cannot be used") as caught:
        Services(Settings(tmp_path, f"postgres://u:hunter2@127.0.0.1:{free_port()}/x"))
    assert "hunter2" not in str(caught.value)


def test_a_postgresql_database_that_cannot_hold_every_name_is_refused(tmp_path):
    psycopg = pytest.importorskip("psycopg")
    with Cluster() as cluster:
        with psycopg.connect(cluster.url, autocommit=True) as connection:
            for name in ("latin1", "sql_ascii"):
                connection.execute(
                    f"CREATE DATABASE {name} ENCODING {name} LOCALE 'C' TEMPLATE template0"
                )
        server = cluster.url.rpartition("/")[0]
        with pytest.raises(LoantreeError, match="is in LATIN1"):
            Services(Settings(tmp_path, f"{server}/latin1"))
        with Services(Settings(tmp_path, f"{server}/sql_ascii")) as services:
            assert services.keys.identify(services.keys.create("admin", "Łukasz")).name == "Łukasz"


@pytest.mark.parametrize("settings", ["postgresql"], indirect=True)
def test_a_connection_lost_at_any_statement_of_a_new_worker_is_no_fault(
    services, settings, monkeypatch
):
    def execute(cursor, *arguments, **options):
        if next(statements) == lost_at:
            with socket.socket(fileno=os.dup(cursor.connection.fileno())) as own:
                own.shutdown(socket.SHUT_RDWR)
        return real(cursor, *arguments, **options)

    monkeypatch.setattr(cache, "MAX_AGE", 0)  # or a failure would be remembered for a moment
    real = psycopg.Cursor.execute
    monkeypatch.setattr(psycopg.Cursor, "execute", execute)
    for lost_at in count():
        statements = count()
        with Services(settings, migrate=False) as worker:
            with suppress(UnavailableError):
                decide(worker, APPROVED)
            if next(statements) <= lost_at:
                break
            lost_at = -1
            assert worker.records.get(decide(worker, APPROVED))
    assert lost_at > 5


@pytest.mark.parametrize("settings", ["postgresql"], indirect=True)
def test_a_servers_farewell_at_the_end_of_a_copy_is_no_fault(empty_services, monkeypatch):
    def with_farewell(connection):
        return [*(yield from real(connection)), "FATAL: the server is shutting down"]

    real, rows = psycopg.generators._fetch_many, [(name, "a", "") for name in "xy"]
    with pytest.raises(UnavailableError), empty_services.database.writing() as transaction:  # noqa: PT012
        monkeypatch.setattr(psycopg.generators, "_fetch_many", with_farewell)
        transaction.insert(tables.runners, rows)
