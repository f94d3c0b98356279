"""Who built, submitted and approved each version, and whether that must be two people.

All of it is read from events in the chain.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, get_args

import msgspec
from sqlalchemy import Connection, select

from loantree import Finding
from loantree_service.cases.holders import Role
from loantree_service.cases.products import products_by_version
from loantree_service.errors import ConflictError
from loantree_service.store.chain import Event
from loantree_service.store.tables import events

FIRST_RUN = "first run"  # the name on the link that `make run` prints
SECOND_PERSON = "a second person must approve it"
_KINDS = (
    "registration",
    "submission",
    "sending_back",
    "promotion",
    "rollback",
    "second_person",
    "key_issue",
)
_ACTOR = re.compile(r"(?s)(.*?)(?: \((key [0-9a-f]{8}|console link|command line)\))?")


class SecondPersonError(ConflictError):
    """Somebody else could make this version live."""


class Submission(msgspec.Struct, frozen=True, omit_defaults=True):
    """A request that an admin make a version live. The rest is for one from the workbench.

    `builders` each changed the `draft`, and `report` is the id of a stored file.
    """

    version: str
    note: str = ""
    builders: tuple[str, ...] = ()
    draft: str = ""
    revision: int = 0
    report: str = ""
    token: str = ""


class Act(NamedTuple):
    at: datetime
    by: str
    note: str


class RuleChange(NamedTuple):
    at: datetime
    by: str
    note: str
    required: bool


@dataclass
class SignOff:
    """Of one version. It is `guarded` if it waited while a second person was required."""

    version: str
    builders: list[str] = field(default_factory=list)
    submissions: list[tuple[Act, Submission]] = field(default_factory=list)
    approved: Act | None = None
    sent_back: Act | None = None
    awaiting: bool = False
    guarded: bool = False

    @property
    def submitted(self) -> Act | None:
        return self.submissions[-1][0] if self.submissions else None

    @property
    def report(self) -> str:
        return next((one.report for _, one in self.submissions[::-1] if one.report), "")

    @property
    def authors(self) -> list[str]:
        return list(dict.fromkeys([*self.builders, *(act.by for act, _ in self.submissions)]))

    def revision_of(self, draft: str) -> int:
        """The last of that draft's that was submitted as this version."""
        return max((one.revision for _, one in self.submissions if one.draft == draft), default=0)

    def is_author(self, actor: str) -> bool:
        return _person(actor) in map(_person, self.authors)


class SignOffs:
    """`changes` are those to the rule that a second person is `required`, oldest first."""

    def __init__(self, connection: Connection) -> None:
        self.required = False
        self.changes: list[RuleChange] = []
        self._versions: dict[str, SignOff] = {}
        self._latest: dict[tuple[str, str], SignOff] = {}
        self._makers: dict[str | None, list[str]] = {}  # by the way in, as "key 0123abcd"
        query = select(events).where(events.c.kind.in_(_KINDS)).order_by("seq")
        found = list(map(Event.from_row, connection.execute(query)))
        self._products = products_by_version(connection)
        for event in found:
            self._apply(event)

    def of(self, version: str) -> SignOff:
        return self._versions.setdefault(version, SignOff(version, guarded=self.required))

    def of_draft(self, draft: str) -> SignOff | None:
        """The version that it last submitted."""
        return self._latest.get(("draft", draft))

    @property
    def awaiting(self) -> Sequence[SignOff]:
        return [one for one in self._versions.values() if one.awaiting]

    def needs_second_person(self, version: str) -> bool:
        """Turning the rule off frees no version that was waiting under it."""
        own = self.of(version)
        return self.required or (own.guarded and not own.approved)

    def bar(self, version: str, by: str) -> Finding | None:
        """Why `by` may not promote it, if they may not."""
        if not self.needs_second_person(version):
            return None
        if self.of(version).is_author(by):
            why = f"{by} is one of its authors"
        elif maker := self.author_behind(version, by):
            why = f"its author {maker} is behind the key of {by}"
        elif not is_named(by):
            why = f"{by} could be one of its authors, since that is nobody's own name"
        else:
            return None
        return Finding("second_person", f"{SECOND_PERSON}, and {why}", {"version": version})

    def author_behind(self, version: str, by: str) -> str | None:
        """An author who made the key of `by` under the rule, or a key that led to it."""
        return next(filter(self.of(version).is_author, self._makers_of(by)), None)

    def could_second(self, by: str, author: str) -> bool:
        """Whether `by` could approve a version that is the work of `author` alone."""
        return is_named(by) and _person(author) not in map(_person, [by, *self._makers_of(by)])

    def _makers_of(self, actor: str) -> list[str]:
        return self._makers.get(_parts(actor)[1], [])

    def _apply(self, event: Event) -> None:
        body = event.read(dict)
        act = Act(event.at, event.by, body.get("note", ""))
        if event.kind == "second_person":
            self.required = body["required"]
            self.changes.append(RuleChange(*act, self.required))
            for one in self._versions.values():
                one.guarded |= self.required
            return
        if event.kind == "key_issue":
            makers = [event.by] if self.required else []
            self._makers[f"key {body['key']}"] = makers + self._makers_of(event.by)
            return
        own = self.of(body["version"])
        if event.kind == "registration":
            own.builders.append(event.by)
        elif event.kind == "submission":
            self._submit(own, act, event.read(Submission))
        elif event.kind == "sending_back":
            own.sent_back, own.awaiting = act, False
        else:
            own.approved, own.sent_back, own.awaiting = own.approved or act, None, False

    def _submit(self, own: SignOff, act: Act, submission: Submission) -> None:
        """It takes the place of the last from the same draft, or with none of the same product."""
        draft = submission.draft
        origin = ("draft", draft) if draft else ("product", self._products.get(own.version, ""))
        if earlier := self._latest.get(origin):
            earlier.awaiting = False
            own.guarded |= bool(draft) and earlier.guarded and not earlier.approved
        own.builders = list(dict.fromkeys([*submission.builders, *own.builders]))
        own.submissions.append((act, submission))
        own.sent_back, own.awaiting, self._latest[origin] = None, True, own


def _parts(actor: str) -> tuple[str, str | None]:
    """A name, and the way in which its bearer came."""
    found = _ACTOR.fullmatch(actor)
    assert found
    return found[1], found[2]


def _person(actor: str) -> str:
    """One name is one person, by key, link or account, and however it is written: ada.byron."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", _parts(actor)[0]).casefold()))


def is_named(actor: str) -> bool:
    """An account on the server may be shared, and any author may have one under another name."""
    shared = map(_person, ("", FIRST_RUN, *get_args(Role)))
    return _parts(actor)[1] != "command line" and _person(actor) not in shared
