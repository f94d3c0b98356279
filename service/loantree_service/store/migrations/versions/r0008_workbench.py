"""The workbench's drafts, their files and their jobs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

WORD = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.drop_table("drafts")  # it held unsent forms, which last only a day
    op.create_table(
        "unsent_forms",
        _key("id"),
        *_required(session=sa.BigInteger, at=WORD, body=sa.LargeBinary),
    )
    op.create_table("drafts", _key("id"), *_required(revision=sa.Integer, body=sa.LargeBinary))
    op.create_table(
        "draft_revisions",
        _key("draft"),
        _key("number", sa.Integer),
        *_required(change=sa.LargeBinary, source=sa.LargeBinary),
    )
    op.create_table(
        "files",
        _key("id"),
        *_required(owner=WORD, name=WORD, size=sa.BigInteger, at=WORD),
        sa.Column("expires_at", WORD),
    )
    op.create_table(
        "file_parts", _key("file"), _key("number", sa.Integer), *_required(content=sa.LargeBinary)
    )
    op.create_table(
        "jobs",
        _key("id"),
        *_required(owner=WORD, kind=WORD, changes=sa.Boolean, asked_at=WORD, state=WORD),
        *_required(runner=WORD, progress=WORD, task=sa.LargeBinary, result=sa.LargeBinary),
    )
    op.create_index("jobs_by_state", "jobs", ["state", "asked_at"])
    op.create_index("jobs_by_owner", "jobs", ["owner", "asked_at"])
    op.create_table("runners", _key("id"), *_required(owner=WORD, seen_at=WORD))


def _key(name: str, kind: Any = WORD) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]
