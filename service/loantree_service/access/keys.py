"""API keys. Only a hash is kept; a key is 256 random bits, so a fast hash is enough."""

import secrets
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TypeAlias, get_args

import msgspec
from sqlalchemy import Connection, select, update

from loantree.files import replacing
from loantree_service.cases.holders import Reach, key_actor
from loantree_service.cases.holders import Role as Role
from loantree_service.errors import ConflictError, InvalidRequestError, NotFoundError
from loantree_service.store import clock
from loantree_service.store.cache import Cached, wait_for_readers
from loantree_service.store.chain import Event, committing
from loantree_service.store.database import Database, Transaction
from loantree_service.store.tables import api_keys, events

Roles: TypeAlias = tuple[Role, ...]
ROLES: Roles = get_args(Role)

# Who may call a route or see a page.
PUBLIC: Roles = ()
ANY_KEY: Roles = ROLES
SUBMITTERS: Roles = ("submitter", "admin")
REVIEWERS: Roles = ("reviewer", "admin")
CASEWORKERS: Roles = ("submitter", "reviewer", "admin")
ANALYSTS: Roles = ("analyst", "admin")
ADMINS: Roles = ("admin",)


class Key(msgspec.Struct, frozen=True, dict=True):
    id: str
    name: str
    role: Role
    digest: bytes
    created_at: datetime
    revoked_at: datetime | None
    read_all: bool

    @cached_property
    def actor(self) -> str:
        return key_actor(self.name, self.id)

    @cached_property
    def reach(self) -> Reach:
        return Reach.of(self.role, self.actor, self.read_all)


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._active = Cached(self._read_active)

    def create(self, role: Role, name: str | None = None, *, read_all: bool = False) -> str:
        """Make a key and return its secret, which cannot be had again."""
        if read_all and role == "analyst":
            raise InvalidRequestError({"read_all": "an analyst sees no recorded applicant"})
        name = role if name is None else holder_name(name)
        with self._database.writing() as transaction:
            return _insert(transaction, name, role, read_all)[1]

    def issue(self, role: Role, name: str, by: str, token: str) -> str:
        """`create` a key, and record who did. A retry under the same `token` makes no other."""
        name = holder_name(name)
        with committing(self._database) as commit:
            if any(one.read(dict)["token"] == token for one in _issues(commit.connection)):
                raise ConflictError(
                    "this form has made its key already, and a key is shown only once. "
                    "If you did not copy it, revoke it and make another"
                )
            key_id, secret = _insert(commit.transaction, name, role, read_all=False)
            about = {"key": key_id, "name": name, "role": role, "token": token}
            commit.add_event(None, "key_issue", about, by)
        return secret

    def makers(self) -> dict[str, str]:
        """Who issued each key, by its id. One from the command line has no known maker."""
        with self._database.reading() as connection:
            return {one.read(dict)["key"]: one.by for one in _issues(connection)}

    def kept_in(self, file: Path, role: Role, name: str) -> str:
        """The secret in `file` if it still works, or else a new one, which is saved there."""
        if file.exists() and self.identify(secret := file.read_text().strip()):
            return secret
        secret = self.create(role, name)
        with replacing(file) as stream:
            stream.write(f"{secret}\n".encode())
        return secret

    def identify(self, secret: str) -> Key | None:
        """The key with this secret, unless there is none or it is revoked."""
        digest = _digest(secret)
        # The second look lets a key work the moment it is made.
        return self._active.get().get(digest) or self._read_active().get(digest)

    def revoke(self, key_id: str) -> None:
        """Once this returns, no worker accepts the key."""
        if all(key.id != key_id for key in self.list()):
            raise NotFoundError(f"no key has the id {key_id!r}; see `loantree keys list`")
        active = update(api_keys).where(api_keys.c.id == key_id, api_keys.c.revoked_at.is_(None))
        with self._database.writing() as transaction:
            transaction.connection.execute(active.values(revoked_at=clock.stamp(clock.now())))
        wait_for_readers()

    def _read_active(self) -> dict[bytes, Key]:
        return {key.digest: key for key in self.list() if key.revoked_at is None}

    def list(self) -> list[Key]:
        with self._database.reading() as connection:
            rows = connection.execute(_ALL).all()
        return msgspec.convert(rows, list[Key], from_attributes=True)


_ALL = select(api_keys).order_by(api_keys.c.created_at)


def _insert(transaction: Transaction, name: str, role: Role, read_all: bool) -> tuple[str, str]:
    """The new key's id and secret."""
    key_id = secrets.token_hex(4)
    secret = f"lt_{key_id}_{secrets.token_urlsafe(32)}"
    row = (key_id, name, role, _digest(secret), clock.stamp(clock.now()), None, read_all)
    transaction.insert(api_keys, [row])
    return key_id, secret


def _issues(connection: Connection) -> list[Event]:
    return list(map(Event.from_row, connection.execute(select(events).filter_by(kind="key_issue"))))


def holder_name(given: str) -> str:
    name = given.strip()
    if not (0 < len(name) <= 100 and name.isprintable()):
        raise InvalidRequestError({"name": "must be 1 to 100 printable characters"})
    return name


def _digest(secret: str) -> bytes:
    return sha256(secret.encode()).digest()
