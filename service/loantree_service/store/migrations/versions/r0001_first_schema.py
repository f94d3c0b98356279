"""The first schema.

A later migration must not use Alembic's batch mode on a guarded table: it drops the triggers.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SEQ = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
WORD = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
BYTES = sa.LargeBinary()
GUARDED = ("decisions", "events", "commits", "tombstones")
PURGEABLE = ("decisions", "events")


def upgrade() -> None:
    create_record_tables()
    create_working_tables()
    guard = guard_sqlite if op.get_bind().dialect.name == "sqlite" else guard_postgresql
    guard()


def key(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, primary_key=True, autoincrement=False) for name in names]


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def create_record_tables() -> None:
    op.create_table(
        "decisions",
        *key(SEQ, "seq"),
        *required(WORD, "id", "decided_at", "started_at", "actor"),
        sa.Column("reference", WORD),
        *required(WORD, "version", "outcome"),
        *required(sa.Integer, "leaf"),
        *required(WORD, "reason"),
        *required(BYTES, "request", "answer"),
    )
    op.create_index("decisions_by_id", "decisions", ["id"], unique=True)
    op.create_index("decisions_by_kind", "decisions", ["version", "outcome", "id"])
    given = sa.text("reference IS NOT NULL")
    op.create_index(
        "decisions_by_reference",
        "decisions",
        ["reference", "id"],
        sqlite_where=given,
        postgresql_where=given,
    )
    op.create_table(
        "events",
        *key(SEQ, "seq"),
        sa.Column("decision_id", WORD),
        *required(WORD, "kind", "at", "actor"),
        *required(BYTES, "body"),
    )
    op.create_index("events_by_decision", "events", ["decision_id", "seq"])
    op.create_index("events_by_kind", "events", ["kind", "seq"])
    op.create_table("commits", *key(SEQ, "seq"), *required(BYTES, "hash"))
    op.create_table(
        "tombstones", *key(SEQ, "seq"), *required(BYTES, "digest"), *required(SEQ, "purge")
    )


def create_working_tables() -> None:
    op.create_table(
        "idempotency",
        *key(WORD, "actor", "token"),
        *required(WORD, "at"),
        *required(BYTES, "fingerprint", "results"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "queue", *key(WORD, "outcome", "started_at", "decision_id"), sqlite_with_rowid=False
    )
    op.create_table(
        "tallies",
        *key(WORD, "day", "version", "outcome"),
        *key(sa.Integer, "leaf"),
        *key(WORD, "reason"),
        *required(sa.BigInteger, "decisions"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "models",
        *key(WORD, "version"),
        *required(WORD, "registered_at", "actor"),
        *required(BYTES, "names", "provenance", "body", "row_hashes"),
    )
    op.create_table(
        "api_keys",
        *key(WORD, "id"),
        *required(WORD, "name", "role"),
        *required(BYTES, "digest"),
        *required(WORD, "created_at"),
        sa.Column("revoked_at", WORD),
    )


def guard_sqlite() -> None:
    for table in GUARDED:
        taken = "seq = NEW.seq OR id = NEW.id" if table == "decisions" else "seq = NEW.seq"
        unpurged = "NOT EXISTS (SELECT 1 FROM tombstones WHERE seq = OLD.seq)"
        refused_when = {
            "update": "1",
            "delete": unpurged if table in PURGEABLE else "1",
            # INSERT OR REPLACE fires neither of the other two.
            "insert": f"EXISTS (SELECT 1 FROM {table} WHERE {taken})",
        }
        for action, condition in refused_when.items():
            op.execute(
                f"CREATE TRIGGER {table}_guard_{action} BEFORE {action} ON {table} "
                f"WHEN {condition} BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
            )


def guard_postgresql() -> None:
    op.execute(
        f"""
        CREATE FUNCTION append_only() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF TG_OP = 'DELETE' AND TG_TABLE_NAME IN {PURGEABLE} THEN
                IF EXISTS (SELECT 1 FROM tombstones WHERE seq = OLD.seq) THEN RETURN OLD; END IF;
            END IF;
            RAISE EXCEPTION USING MESSAGE = TG_TABLE_NAME || ' is append-only';
        END $$
        """
    )
    for table in GUARDED:
        for unit, actions in (("row", "UPDATE OR DELETE"), ("statement", "TRUNCATE")):
            op.execute(
                f"CREATE TRIGGER {table}_guard_{unit} BEFORE {actions} ON {table} "
                f"FOR EACH {unit} EXECUTE FUNCTION append_only()"
            )
