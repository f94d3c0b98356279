"""The one place that reads the settings and puts the parts together."""

import os
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfoNotFoundError

from sqlalchemy import make_url

from loantree import LoantreeError
from loantree.files import remove_leftovers
from loantree_service.access.keys import Keys
from loantree_service.access.sessions import Sessions
from loantree_service.access.unsent import UnsentForms
from loantree_service.cases.holders import Reach
from loantree_service.cases.records import Records
from loantree_service.decisions.casework import Casework
from loantree_service.decisions.deciding import Decider
from loantree_service.decisions.recorder import Recorder
from loantree_service.letters.mail_runs import MailRuns
from loantree_service.letters.notices import Notices
from loantree_service.models.registry import Registry
from loantree_service.monitoring.tallies import update_tallies
from loantree_service.store import clock
from loantree_service.store.backends import PostgreSQL, SQLite
from loantree_service.store.database import Database
from loantree_service.store.waiting import COMMAND, Patience


@dataclass(frozen=True)
class Settings:
    home: Path
    database_url: str | None = None
    prefix: str = ""  # the path under which the service is served

    @property
    def sqlite_file(self) -> Path:
        return self.home / "loantree.db"

    @property
    def store_name(self) -> str:
        """Where the store is, for a person to read. It holds no password."""
        if not self.database_url:
            return str(self.home)
        url = make_url(self.database_url)
        return f"the database {url.database or url.username} on {url.host or 'this machine'}"

    def address(self, origin: str) -> str:
        """The service's address at `origin`. One that has a path is whole already."""
        origin = origin.rstrip("/")
        return origin if urlsplit(origin).path else origin + self.prefix

    @classmethod
    def from_environment(cls) -> Self:
        try:
            clock.zone()
        except ZoneInfoNotFoundError as error:
            raise LoantreeError(
                f"TZ is {error}, which is no time zone: name the lender's, as in TZ=America/Chicago"
            ) from None
        home = Path(os.environ.get("LOANTREE_HOME") or ".loantree")
        database_url = os.environ.get("LOANTREE_DATABASE_URL") or None
        prefix = ("/" + os.environ.get("SCRIPT_NAME", "").strip("/")).rstrip("/")
        return cls(home.expanduser().absolute(), database_url, prefix)


class Services:
    """An open, migrated store and the use cases on it. Use it in a `with` block, or close it."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        migrate: bool = True,
        patience: Patience = COMMAND,
    ) -> None:
        self.settings = settings or Settings.from_environment()
        url = self.settings.database_url
        remove_leftovers(self.settings.home)  # of a restore that was killed
        backend = PostgreSQL(url, patience) if url else SQLite(self.settings.sqlite_file, patience)
        self.database = Database(backend, on_commit=update_tallies)
        self.keys = Keys(self.database)
        self.sessions = Sessions(self.database)
        self.unsent_forms = UnsentForms(self.database)
        self.registry = Registry(self.database)
        self.records = Records(self.database)
        self.recorder = Recorder(self.database)
        self.within = lru_cache(maxsize=1024)(self._within)
        try:
            if migrate:
                self.database.migrate()
        except BaseException:
            self.close()
            raise

    def _within(self, reach: Reach) -> Self:
        """The same, for a caller who may see only these cases. Routes and pages get no other.

        Each use case that reads cases is a property below, so that it takes the caller's `records`.
        """
        limited = copy(self)
        limited.records = Records(self.database, reach)
        return limited

    @property
    def decider(self) -> Decider:
        return Decider(self.registry, self.records, self.recorder)

    @property
    def notices(self) -> Notices:
        return Notices(self.records, self.registry)

    @property
    def casework(self) -> Casework:
        return Casework(self.records, self.registry, self.decider, self.recorder, self.notices)

    @property
    def mail(self) -> MailRuns:
        return MailRuns(self.database, self.notices)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
