"""Drafts, with each one's latest revisions. Every analyst and admin may work on any of them."""

import secrets
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, delete, select, update

from loantree_service.access.sessions import Holder
from loantree_service.errors import ConflictError, NotFoundError, StaleError
from loantree_service.jobs.files import Files
from loantree_service.jobs.queue import Queue
from loantree_service.store import clock
from loantree_service.store.database import Database, Transaction
from loantree_service.store.tables import draft_revisions, drafts

MOST_DRAFTS = 100
KEPT_REVISIONS = 200
LONGEST_NAME = 80


class Source(msgspec.Struct, frozen=True):
    """What a version is made from: the texts of a policy and an outline, and a stored file's id.

    Each is empty until there is one.
    """

    policy: str = ""
    outline: str = ""
    file: str = ""


class Edit(msgspec.Struct, frozen=True):
    """One post by somebody who was looking at the revision `seen`. `token` tells it from others."""

    draft: str
    seen: int
    token: str
    by: Holder


class Revision(msgspec.Struct, frozen=True):
    """`what` was done, as in "Dropped zip_code". `undo` and `redo` number the revisions that those
    would bring back, or are 0.
    """

    number: int
    at: datetime
    by: str
    what: str
    token: str = ""
    undo: int = 0
    redo: int = 0


class About(msgspec.Struct, frozen=True):
    """`base` is the version that it began from. `authors` have each changed it."""

    name: str
    authors: tuple[Holder, ...]
    base: str | None = None


class Draft(NamedTuple):
    id: str
    about: About
    last: Revision
    source: Source


class Drafts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self, name: str, source: Source, what: str, by: Holder, base: str | None = None
    ) -> Draft:
        about, first = About(_tidy(name), (by,), base), Revision(1, clock.now(), by.name, what)
        draft = Draft(secrets.token_hex(8), about, first, source)
        with self._database.writing() as transaction:
            if len(transaction.connection.execute(select(drafts.c.id)).all()) >= MOST_DRAFTS:
                raise ConflictError(f"there are {MOST_DRAFTS} drafts already; delete an old one")
            transaction.insert(drafts, [(draft.id, 0, b"")])
            return _keep(transaction, draft)

    def get(self, draft_id: str) -> Draft:
        with self._database.reading() as connection:
            return _read(connection, draft_id)

    def all(self) -> list[Draft]:
        """The last to be changed is first."""
        with self._database.reading() as connection:
            found = [
                _read(connection, one) for one in connection.scalars(select(drafts.c.id)).all()
            ]
        return sorted(found, key=lambda draft: draft.last.at, reverse=True)

    def history(self, draft_id: str, after: int = 0) -> list[Revision]:
        """Oldest first."""
        query = select(draft_revisions.c.change).filter_by(draft=draft_id)
        query = query.where(draft_revisions.c.number > after).order_by(draft_revisions.c.number)
        with self._database.reading() as connection:
            return [msgspec.json.decode(one, type=Revision) for one in connection.scalars(query)]

    def source_before(self, draft: Draft) -> Source | None:
        """As it was before its last change, if that revision is still kept."""
        with self._database.reading() as connection, suppress(ConflictError):
            return _revision(connection, draft.id, draft.last.number - 1)[1]
        return None

    def seen_by(self, edit: Edit) -> Draft:
        """Raises StaleError if it has changed since."""
        with self._database.reading() as connection:
            return _unchanged(connection, edit)

    def save(self, edit: Edit, source: Source, what: str) -> Draft:
        with self._database.writing() as transaction:
            draft = _unchanged(transaction.connection, edit)
            if source == draft.source:
                return draft
            undo = 0 if draft.source == Source() else edit.seen
            return _revise(transaction, draft, edit, source, what, undo)

    def undo(self, edit: Edit) -> Draft:
        with self._database.writing() as transaction:
            draft = _unchanged(transaction.connection, edit)
            earlier, source = _revision(transaction.connection, draft.id, draft.last.undo)
            what = f"Undid a change, back to: {_first_wording(earlier)}"
            return _revise(transaction, draft, edit, source, what, earlier.undo, redo=edit.seen)

    def redo(self, edit: Edit) -> Draft:
        with self._database.writing() as transaction:
            draft = _unchanged(transaction.connection, edit)
            later, source = _revision(transaction.connection, draft.id, draft.last.redo)
            what = f"Redid a change, on to: {_first_wording(later)}"
            return _revise(transaction, draft, edit, source, what, edit.seen, later.redo)

    def rename(self, draft_id: str, name: str) -> None:
        with self._database.writing() as transaction:
            about = replace(_read(transaction.connection, draft_id).about, name=_tidy(name))
            renamed = update(drafts).filter_by(id=draft_id).values(body=msgspec.json.encode(about))
            transaction.connection.execute(renamed)

    def delete(self, draft_id: str) -> None:
        """With its files and all that was worked out from them. A version that it made stays."""
        queue = Queue(self._database)
        queue.remove_all(draft_id)
        Files(self._database).remove_all(draft_id)
        with self._database.writing() as transaction:
            transaction.connection.execute(delete(draft_revisions).filter_by(draft=draft_id))
            transaction.connection.execute(delete(drafts).filter_by(id=draft_id))
        queue.remove_all(draft_id)  # those that an open page asked for meanwhile


def _tidy(name: str) -> str:
    return " ".join(name.split())[:LONGEST_NAME] or "Untitled draft"


def _first_wording(revision: Revision) -> str:
    again = revision.what.startswith(("Undid a change, ", "Redid a change, "))
    return revision.what.partition(": ")[2] if again else revision.what


def _read(connection: Connection, draft_id: str) -> Draft:
    query = select(drafts).filter_by(id=draft_id)
    if not (row := draft_id.isalnum() and connection.execute(query).first()):
        raise NotFoundError("there is no such draft; somebody may have deleted it")
    about = msgspec.json.decode(row.body, type=About)
    return Draft(draft_id, about, *_revision(connection, draft_id, row.revision))


def _revision(connection: Connection, draft_id: str, number: int) -> tuple[Revision, Source]:
    query = select(draft_revisions).filter_by(draft=draft_id, number=number)
    if not (row := connection.execute(query).first()):
        raise ConflictError(f"there is no such step to take; a draft keeps {KEPT_REVISIONS}")
    decode = msgspec.json.decode
    return decode(row.change, type=Revision), decode(row.source, type=Source)


def _unchanged(connection: Connection, edit: Edit) -> Draft:
    draft = _read(connection, edit.draft)
    if draft.last.number != edit.seen:
        raise StaleError(
            f"{draft.last.by} changed this draft while you had the page open, so your change was "
            "not made. Look at it as it is now, and send yours again if you still want it"
        )
    return draft


def _revise(
    transaction: Transaction,
    draft: Draft,
    edit: Edit,
    source: Source,
    what: str,
    undo: int,
    redo: int = 0,
) -> Draft:
    revision = Revision(edit.seen + 1, clock.now(), edit.by.name, what, edit.token, undo, redo)
    about = replace(draft.about, authors=tuple(dict.fromkeys([*draft.about.authors, edit.by])))
    return _keep(transaction, Draft(draft.id, about, revision, source))


def _keep(transaction: Transaction, draft: Draft) -> Draft:
    number, encode = draft.last.number, msgspec.json.encode
    transaction.insert(
        draft_revisions, [(draft.id, number, encode(draft.last), encode(draft.source))]
    )
    execute, old = (
        transaction.connection.execute,
        draft_revisions.c.number <= number - KEPT_REVISIONS,
    )
    execute(update(drafts).filter_by(id=draft.id).values(revision=number, body=encode(draft.about)))
    execute(delete(draft_revisions).filter_by(draft=draft.id).where(old))
    return draft
