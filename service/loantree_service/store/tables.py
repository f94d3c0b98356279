"""The tables. Decisions and events share one numbering, `seq`, which the chain covers."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

# On SQLite only INTEGER makes the key the row's own address.
SEQ = BigInteger().with_variant(Integer(), "sqlite")
# Ids and times must sort by byte, whatever the database's locale.
WORD = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData()


def _seq() -> Column[int]:
    return Column("seq", SEQ, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = WORD) -> Column[Any]:
    return Column(name, kind, nullable=False)


decisions = Table(
    "decisions",
    metadata,
    _seq(),
    _required("id"),
    _required("decided_at"),
    _required("started_at"),  # when the days to give notice began: completed_at, else decided_at
    _required("actor"),
    Column("reference", WORD),
    _required("version"),
    _required("outcome"),
    _required("leaf", Integer),  # -1 when the walk reached none
    _required("reason"),  # the first reason's code, or ""
    _required("request", LargeBinary),
    _required("answer", LargeBinary),
    Index("decisions_by_id", "id", unique=True),
    Index("decisions_by_kind", "version", "outcome", "id"),
    Index("decisions_by_actor", "actor", "id"),
    Index(
        "decisions_by_reference",
        "reference",
        "id",
        sqlite_where=text("reference IS NOT NULL"),
        postgresql_where=text("reference IS NOT NULL"),
    ),
)

events = Table(
    "events",
    metadata,
    _seq(),
    Column("decision_id", WORD),  # null for what happens to the whole store, such as a promotion
    _required("kind"),
    _required("at"),
    _required("actor"),
    _required("body", LargeBinary),
    Index("events_by_decision", "decision_id", "seq"),
    Index("events_by_kind", "kind", "seq"),
)

# `seq` is that of the commit's last row.
commits = Table("commits", metadata, _seq(), _required("hash", LargeBinary))

# The digest of each purged row, which keeps its commit verifiable, and the event that purged it.
tombstones = Table(
    "tombstones", metadata, _seq(), _required("digest", LargeBinary), _required("purge", SEQ)
)

idempotency = Table(
    "idempotency",
    metadata,
    Column("actor", WORD, primary_key=True),
    Column("token", WORD, primary_key=True),
    _required("at"),
    _required("fingerprint", LargeBinary),
    _required("results", LargeBinary),  # JSON: for each item, a decision's id or its errors
    sqlite_with_rowid=False,
)

queue = Table(
    "queue",
    metadata,
    Column("outcome", WORD, primary_key=True),
    Column("started_at", WORD, primary_key=True),
    Column("decision_id", WORD, primary_key=True),
    _required("holder"),
    sqlite_with_rowid=False,
)

# The state of each decision, which after `last_day` is `lapses_to`. The other columns let a count
# or a search read this narrow table alone.
states = Table(
    "states",
    metadata,
    Column("state", WORD, primary_key=True),
    Column("decision_id", WORD, primary_key=True),
    Column("lapses_to", WORD),
    Column("last_day", WORD),
    *map(_required, ("version", "outcome", "holder")),
    Index(
        "states_by_last_day",
        *("state", "last_day", "decision_id", "lapses_to", "holder"),
        sqlite_where=text("last_day IS NOT NULL"),
        postgresql_where=text("last_day IS NOT NULL"),
    ),
    sqlite_with_rowid=False,
)

# Each word of each name. `person` keeps the words of two applicants apart.
people = Table(
    "people",
    metadata,
    Column("word", WORD, primary_key=True),
    Column("decision_id", WORD, primary_key=True),
    Column("person", WORD, primary_key=True),
    sqlite_with_rowid=False,
)

# Only the decisions that belong to somebody other than their `actor`, so that most cost no row.
holders = Table(
    "holders",
    metadata,
    Column("decision_id", WORD, primary_key=True),
    _required("holder"),
    Index("holders_by_name", "holder", "decision_id"),
    sqlite_with_rowid=False,
)

# What each recorded row of a scored file is known by, so that none is recorded twice.
scored_rows = Table(
    "scored_rows",
    metadata,
    Column("decision_id", WORD, primary_key=True),
    _required("digest", LargeBinary),
    Index("scored_rows_by_digest", "digest"),
    sqlite_with_rowid=False,
)

# `quarter` is the start of a quarter hour in UTC, as in 2027-01-02T09:45.
tallies = Table(
    "tallies",
    metadata,
    Column("quarter", WORD, primary_key=True),
    Column("version", WORD, primary_key=True),
    Column("outcome", WORD, primary_key=True),
    _required("decisions", BigInteger),
    sqlite_with_rowid=False,
)

reason_tallies = Table(
    "reason_tallies",
    metadata,
    Column("version", WORD, primary_key=True),
    Column("quarter", WORD, primary_key=True),
    Column("reason", LargeBinary, primary_key=True),  # its words, which may hold any character
    _required("decisions", BigInteger),
    sqlite_with_rowid=False,
)

tier_tallies = Table(
    "tier_tallies",
    metadata,
    Column("version", WORD, primary_key=True),
    Column("quarter", WORD, primary_key=True),
    Column("tier", WORD, primary_key=True),
    _required("decisions", BigInteger),
    sqlite_with_rowid=False,
)

# The last review of each decision: the model's `outcome`, and the reviewer's `decision`.
# `actor` is "" for one carried over to an amendment, since whoever amended did not make it.
reviews = Table(
    "reviews",
    metadata,
    Column("decision_id", WORD, primary_key=True),
    *map(_required, ("at", "version", "actor", "outcome", "decision")),
    _required("tier"),  # "" for none
    _required("departs", Boolean),  # from the rate sheet
    Index("reviews_by_kind", "version", "actor", "outcome", "decision", "tier", "departs", "at"),
    sqlite_with_rowid=False,
)

# Each loan with a booking or an outcome, under the decision of its application that stands for it.
loans = Table(
    "loans",
    metadata,
    Column("decision_id", WORD, primary_key=True),
    _required("version"),
    Column("leaf", Integer),  # null where no leaf decided
    Column("tier", WORD),
    _required("undisclosed", Boolean),  # booked before its score disclosure
    *(Column(name, WORD) for name in ("number_key", "loan_number", "booked")),
    *(Column(name, Double) for name in ("amount", "term", "rate")),
    Column("repaid", Boolean),
    Column("ended", WORD),
    Column("loss", Double),
    Index(
        "loans_by_number",
        "number_key",
        unique=True,
        sqlite_where=text("number_key IS NOT NULL"),
        postgresql_where=text("number_key IS NOT NULL"),
    ),
    Index(
        "loans_undisclosed",
        *("version", "booked"),
        sqlite_where=text("undisclosed"),
        postgresql_where=text("undisclosed"),
    ),
    sqlite_with_rowid=False,
)

# Every loan is counted twice: under the `span` "day" and under "month". `booked` is that day or
# month, or "" for none. Sums of money are in cents.
loan_tallies = Table(
    "loan_tallies",
    metadata,
    *(Column(name, WORD, primary_key=True) for name in ("span", "booked", "tier")),
    Column("bad_month", Integer, primary_key=True),  # the key so far is in a vintage curve's order
    Column("version", WORD, primary_key=True),
    Column("leaf", Integer, primary_key=True),
    Column("status", WORD, primary_key=True),
    *(_required(name, BigInteger) for name in ("loans", "amount", "loss")),
    sqlite_with_rowid=False,
)

models = Table(
    "models",
    metadata,
    Column("version", WORD, primary_key=True),
    _required("registered_at"),
    _required("actor"),
    _required("names", LargeBinary),  # JSON: every column name that the version knows
    _required("provenance", LargeBinary),
    _required("body", LargeBinary),
    _required("row_hashes", LargeBinary),
    _required("product"),  # as its policy names it, or "", unless the product was renamed since
)

# Encrypted, short-lived and outside the chain. `session` is the `seq` of the one that typed it.
unsent_forms = Table(
    "unsent_forms",
    metadata,
    Column("id", WORD, primary_key=True),
    _required("session", BigInteger),
    _required("at"),
    _required("body", LargeBinary),
)

# The workbench's tables are outside the chain too: only a submitted model is a record.
drafts = Table(
    "drafts",
    metadata,
    Column("id", WORD, primary_key=True),
    _required("revision", Integer),
    _required("body", LargeBinary),
)
draft_revisions = Table(
    "draft_revisions",
    metadata,
    Column("draft", WORD, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    _required("change", LargeBinary),
    _required("source", LargeBinary),
)

# Files, jobs and runners each have an `owner`, such as a draft, and go when it does.
files = Table(
    "files",
    metadata,
    Column("id", WORD, primary_key=True),
    _required("owner"),
    _required("name"),
    _required("size", BigInteger),
    _required("at"),
    Column("expires_at", WORD),
)
file_parts = Table(
    "file_parts",
    metadata,
    Column("file", WORD, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    _required("content", LargeBinary),
)
jobs = Table(
    "jobs",
    metadata,
    Column("id", WORD, primary_key=True),
    _required("owner"),
    _required("kind"),
    _required("changes", Boolean),
    _required("asked_at"),
    _required("state"),
    _required("runner"),
    _required("progress"),
    _required("task", LargeBinary),
    _required("result", LargeBinary),
    Index("jobs_by_state", "state", "asked_at"),
    Index("jobs_by_owner", "owner", "asked_at"),
)
runners = Table(
    "runners",
    metadata,
    Column("id", WORD, primary_key=True),
    _required("owner"),
    _required("seen_at"),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", WORD, primary_key=True),
    _required("name"),
    _required("role"),
    _required("digest", LargeBinary),
    _required("created_at"),
    Column("revoked_at", WORD),
    _required("read_all", Boolean),
)
