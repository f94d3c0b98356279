"""Files kept in the store, so that every replica has them and no folder needs guarding."""

import secrets
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import PureWindowsPath
from typing import IO, NamedTuple

from sqlalchemy import ColumnElement, delete, select, update

from loantree_service.errors import NotFoundError
from loantree_service.store import clock
from loantree_service.store.database import Database
from loantree_service.store.tables import file_parts, files

MAX_FILE_BYTES = 200 * 10**6
PART_BYTES = 1 << 19  # each part is a commit, so a decision never waits for more than one
_LONGEST_NAME = 60
_UNFINISHED = timedelta(hours=1)


class StoredFile(NamedTuple):
    id: str
    owner: str
    name: str
    size: int
    at: datetime


class Files:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self, owner: str, name: str, content: IO[bytes], kept: timedelta | None = None
    ) -> StoredFile:
        """It stays until it is removed, or for as long as `kept`."""
        self.remove_expired()
        file_id, name, now, size = secrets.token_hex(12), _plain_name(name), clock.now(), 0
        with self._database.writing() as transaction:
            row = (file_id, owner, name, 0, clock.stamp(now), clock.stamp(now + _UNFINISHED))
            transaction.insert(files, [row])
        for number, part in enumerate(iter(lambda: content.read(PART_BYTES), b"")):
            with self._database.writing() as transaction:
                transaction.insert(file_parts, [(file_id, number, part)])
            size += len(part)
        with self._database.writing() as transaction:
            whole = {"size": size, "expires_at": clock.stamp(now + kept) if kept else None}
            done = transaction.connection.execute(update(files).filter_by(id=file_id).values(whole))
        if not done.rowcount:  # its owner went meanwhile
            self._remove_parts(file_id)
        return self.get(file_id)

    def get(self, file_id: str) -> StoredFile:
        if not (found := self._find(files.c.id == file_id) if file_id.isalnum() else []):
            raise NotFoundError("the file is no longer kept")
        return found[0]

    def of(self, owner: str) -> list[StoredFile]:
        """Oldest first."""
        return self._find(files.c.owner == owner)

    def content(self, file: StoredFile) -> Iterator[bytes]:
        left, part_of_it = file.size, select(file_parts.c.content).filter_by(file=file.id)
        for number in range(file.size):
            with self._database.reading() as connection:
                part = connection.scalar(part_of_it.filter_by(number=number))
            if part is None:
                raise NotFoundError("the file is no longer kept")
            yield part
            if not (left := left - len(part)):
                return

    def remove(self, file_id: str) -> None:
        self._remove(files.c.id == file_id)

    def remove_all(self, owner: str) -> None:
        self._remove(files.c.owner == owner)

    def remove_expired(self) -> None:
        self._remove(files.c.expires_at <= clock.stamp(clock.now()))

    def _find(self, which: ColumnElement[bool]) -> list[StoredFile]:
        expiry = files.c.expires_at
        query = select(files).where(which, expiry.is_(None) | (expiry > clock.stamp(clock.now())))
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(files.c.at)).all()
        return [
            StoredFile(one.id, one.owner, one.name, one.size, datetime.fromisoformat(one.at))
            for one in rows
        ]

    def _remove(self, which: ColumnElement[bool]) -> None:
        """It expires first, so that a removal which is cut short is finished by a later one."""
        with self._database.reading() as connection:
            found = connection.scalars(select(files.c.id).where(which)).all()
        for file_id in found:
            with self._database.writing() as transaction:
                expire = update(files).filter_by(id=file_id).values(expires_at="")
                transaction.connection.execute(expire)
            self._remove_parts(file_id)
            with self._database.writing() as transaction:
                transaction.connection.execute(delete(files).filter_by(id=file_id))

    def _remove_parts(self, file_id: str) -> None:
        with self._database.reading() as connection:
            numbers = connection.scalars(select(file_parts.c.number).filter_by(file=file_id)).all()
        for number in numbers:
            with self._database.writing() as transaction:
                part = delete(file_parts).filter_by(file=file_id, number=number)
                transaction.connection.execute(part)


def _plain_name(name: str) -> str:
    """Fit to name a file on disk. Its end is kept, since that says its format."""
    printable = "".join(filter(str.isprintable, PureWindowsPath(name).name))
    return printable[-_LONGEST_NAME:].lstrip(". ") or "file"
