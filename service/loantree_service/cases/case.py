"""A recorded decision with all that has happened to it since."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import UNSET, Struct, UnsetType

from loantree import Decision, Offer, Terms, Verdict
from loantree_service.cases import people
from loantree_service.cases.holders import holder_of
from loantree_service.cases.state import State, Status, status_of
from loantree_service.errors import KeyReusedError, StaleError
from loantree_service.parsing import parse_recorded
from loantree_service.store import clock
from loantree_service.store.chain import Event
from loantree_service.text import unnumbered

NOTICE_DAYS = 30  # 12 CFR 1002.9(a)(1)
Day: TypeAlias = date  # for a class that has a field called `date`


class Review(Struct, frozen=True, omit_defaults=True):
    """A person's decision. `reasons` are for the applicant's letter; `note` is internal.

    An `incomplete` one asks the applicant for what is `needed`, and a decline may make an `offer`.
    An approval may have `conditions` to verify, `terms`, and a day after which it `expires`.
    `sheet_tier` is what the rate sheet gave, and `exception` says why the terms depart from it.
    `set_aside` lists the knock-outs and blanks that the reviewer overrode, and `ends_offer` is a
    counteroffer that was open until then. One `carried_from` an earlier decision was made on that.
    """

    decision: Literal["approved", "declined", "incomplete"]
    reasons: list[str]
    note: str = msgspec.field(default_factory=str)  # a factory, so that it is always written
    needed: list[str] = []
    offer: Offer | None = None
    conditions: list[str] = []
    terms: Terms | None = None
    expires: date | None = None
    sheet_tier: str | None = None
    exception: str = ""
    set_aside: list[str] = []
    ends_offer: Offer | None = None
    carried_from: str | None = None

    def after(self, decision: Decision, sentences: Sequence[str]) -> list[str]:
        """The tree's `sentences` for `decision`, then the reviewer's reasons, none twice."""
        own = {_comparable(reason): reason for reason in map(unnumbered, self.reasons) if reason}
        for reason in decision.reasons:
            own.pop(_comparable(reason.text), None)
        ended = (one if one.endswith((".", "!", "?")) else f"{one}." for one in own.values())
        return list(dict.fromkeys([*sentences, *ended]))


def _comparable(reason: str) -> str:
    return reason.strip(" .").casefold()


class Booking(Struct, frozen=True, omit_defaults=True):
    """A loan that was made. Only a servicing file may leave its `amount` out."""

    date: Day
    amount: float | None = None
    loan_number: str | None = None
    term: float | None = None
    rate: float | None = None
    before_disclosure: bool = False


class Repayment(Struct, frozen=True, omit_defaults=True):
    """How a loan ended: the day on which it was paid off or went bad, and what it lost."""

    repaid: bool
    date: Day | None = None
    loss: float | None = None


class Hold(Struct, frozen=True):
    """`hold` is the number of the hold that is lifted. A stored lift with none ended them all."""

    held: bool
    note: str = ""
    hold: int | UnsetType = UNSET


class PlacedHold(Struct, frozen=True):
    """`number` counts the decision's holds from 1."""

    number: int
    note: str
    at: datetime
    by: str


class Withdrawal(Struct, frozen=True):
    note: str = ""


class _Letter(Struct):
    dated: date
    kind: str = ""
    wording: str | None = None


class _Mailed(Struct):
    details: dict[str, Any]
    letters: list[_Letter] = []


class _Promises(Struct):
    """The parts of an answer that last for a time, or that make something due."""

    counteroffer: Offer | None = None
    expires: date | None = None
    discloses_score: bool = False
    disclosed_on: date | None = None


class _Keyed(Struct):
    idempotency_key: str | None = None


def keyed(body: object, token: str | None, asked: object = None) -> object:
    """An event's body with its idempotency key, and what was `asked` if that is not the body."""
    if not token:
        return body
    request = {} if asked is None else {"asked": asked}
    return msgspec.to_builtins(body) | {"idempotency_key": token, **request}


class Case(Struct, frozen=True, dict=True):
    """`request` and `answer` are the JSON as given, and `verdict` is the model's own.

    `started_at` is when the days to give notice began: `completed_at`, else `decided_at`.
    `history` is oldest first. Its kinds are review, notice, withdrawal, booking, outcome, hold and
    superseded. `holder` is whose case it is, whoever sent this decision. `days_to_complete` is
    what its notice of incompleteness allows, once there is one.
    """

    id: str
    decided_at: datetime
    started_at: datetime
    by: str
    holder: str
    reference: str | None
    version: str
    verdict: Verdict
    request: bytes
    answer: bytes
    history: tuple[Event, ...]
    days_to_complete: int = 0

    @property
    def application(self) -> dict[str, Any]:
        """The request, with what was `kept` from the decision that it superseded."""
        application: dict[str, Any] = parse_recorded(self.request)
        if "kept" in application:
            application |= application.pop("kept")
        return application

    @property
    def decision(self) -> Decision:
        return msgspec.json.decode(self.answer, type=Decision)

    @property
    def revision(self) -> int:
        """It grows with every change, so a form can say which state of the case it showed."""
        return len(self.history)

    def require_revision(self, revision: int | None) -> None:
        if revision is not None and revision != self.revision:
            raise StaleError("the decision's history changed meanwhile; read it and retry")

    def latest(self, *kinds: str) -> Event | None:
        for event in self.history[::-1]:
            if event.kind in kinds:
                return event
        return None

    @cached_property
    def review(self) -> Review | None:
        event = self.latest("review")
        return event.read(Review) if event else None

    @property
    def standing(self) -> Decision:
        """The model's answer, less its reasons once a reviewer has overturned them."""
        reviews = (event.read(Review) for event in self.history if event.kind == "review")
        overturned = any(review.decision == "approved" for review in reviews)
        return msgspec.structs.replace(self.decision, reasons=[]) if overturned else self.decision

    @property
    def supersedes(self) -> str | None:
        earlier: str | None = self.application.get("supersedes")
        return earlier and earlier.lower()

    @property
    def superseded_by(self) -> str | None:
        event = self.latest("superseded")
        return event.read(dict)["id"] if event else None

    @property
    def details(self) -> list[dict[str, Any]]:
        """The application, then the details of each mailing."""
        notices = (event for event in self.history if event.kind == "notice")
        return [self.application, *(event.read(_Mailed).details for event in notices)]

    @property
    def people_details(self) -> dict[str, Any]:
        """Everybody's name, address and credit report, as they now stand."""
        return {key: value for key in people.DETAILS if (value := self.details[-1].get(key))}

    @property
    def names(self) -> list[str]:
        return people.names_in(self.details[-1])

    def index_entries(self) -> set[tuple[str, str, str]]:
        return {entry for one in self.details for entry in people.entries(self.id, one)}

    def is_retry(self, kind: str, asked: object, by: str, token: str | None) -> bool:
        """Whether the holder's idempotency key has already added this event, as `keyed` wrote it.

        Raises KeyReusedError if the key added any other.
        """
        uses = [
            event
            for event in (self.history if token else ())
            if holder_of(event.by) == holder_of(by) and event.read(_Keyed).idempotency_key == token
        ]
        if not uses:
            return False
        # Two keys of one name could each use it once, when it belonged to the API key.
        event = next((one for one in uses if one.by == by), uses[-1])
        first = event.read(dict)
        del first["idempotency_key"]
        again = msgspec.json.decode(msgspec.json.encode(asked))
        if event.kind != kind or first.get("asked", first) != again:
            raise KeyReusedError
        return True

    @property
    def final_verdict(self) -> Verdict:
        review = self.review
        return review.decision if review else self.verdict

    @property
    def booking(self) -> Booking | None:
        event = self.latest("booking")
        return event.read(Booking) if event else None

    @property
    def repayment(self) -> Repayment | None:
        event = self.latest("outcome")
        return event.read(Repayment) if event else None

    @property
    def repaid(self) -> bool | None:
        outcome = self.repayment
        return outcome.repaid if outcome else None

    @property
    def is_loan(self) -> bool:
        """Whether it has a booking or an outcome, and its approval was not overturned."""
        return self.latest("booking", "outcome") is not None and self.final_verdict == "approved"

    @property
    def deciding_leaf(self) -> int | None:
        """None after a knock-out, and where a blank or a strange value held the decision up."""
        given = self.decision
        decided = self.verdict in ("approved", "declined") or given.referral in (
            "grey_band",
            "leaf",
        )
        return given.leaf.number if given.leaf and decided else None

    @property
    def placed_holds(self) -> list[PlacedHold]:
        """Every hold that was ever placed, oldest first."""
        changes = ((event, event.read(Hold)) for event in self.history if event.kind == "hold")
        placed = ((event, body) for event, body in changes if body.held)
        return [PlacedHold(n, body.note, one.at, one.by) for n, (one, body) in enumerate(placed, 1)]

    @property
    def holds(self) -> list[PlacedHold]:
        """Those that are still in force."""
        placed, standing = iter(self.placed_holds), []
        for body in (event.read(Hold) for event in self.history if event.kind == "hold"):
            if body.held:
                standing.append(next(placed))
            else:
                standing = [one for one in standing if body.hold not in (UNSET, one.number)]
        return standing

    @property
    def held(self) -> bool:
        return bool(self.holds)

    @property
    def days_left(self) -> int:
        """Whole days to give notice, by the calendar that dates the letters. Negative when late."""
        return (self.notice_due - clock.today()).days

    @property
    def notice_due(self) -> date:
        return clock.day(self.started_at) + timedelta(NOTICE_DAYS)

    @property
    def overdue(self) -> bool:
        """Whether a review or a notice of the decision is still owed after its day."""
        return self.days_left < 0 and self.status.state in ("awaiting_review", "awaiting_notice")

    @property
    def is_open(self) -> bool:
        """Whether someone still owes a review, a notice of the final verdict or a disclosure."""
        return self.status.state in ("awaiting_review", "awaiting_notice") or self.owes_disclosure

    @property
    def calls_for_letter(self) -> bool:
        """Whether the final decision has a letter, issued or not. An approval's is a disclosure."""
        if (verdict := self.final_verdict) == "approved":
            return self._promises.discloses_score
        return verdict == "declined" or (verdict == "incomplete" and not self.withdrawn)

    @property
    def owes_disclosure(self) -> bool:
        """It stays owed whether the approval is then booked or not taken."""
        due = self.final_verdict == "approved" and self.calls_for_letter
        return due and not (self.disclosed_on or self.superseded_by)

    @property
    def disclosed_on(self) -> date | None:
        """When the score was first disclosed, for this decision or for one that it replaced.

        A review that does not approve ends that, so an approval after it owes another.
        """
        day = self._promises.disclosed_on
        for event in self.history:
            if event.kind == "review" and event.read(Review).decision != "approved":
                day = None
            elif event.kind == "notice" and not day:
                letters = event.read(_Mailed).letters
                day = next((one.dated for one in letters if one.kind == "score_disclosure"), None)
        return day

    @cached_property
    def status(self) -> Status:
        return status_of(self)

    @property
    def state(self) -> State:
        """As of the lender's today."""
        return self.status.on(clock.today())

    @property
    def withdrawn(self) -> bool:
        return self.latest("withdrawal") is not None

    @property
    def offer(self) -> Offer | None:
        """The counteroffer that the final decision makes, in time or not. A withdrawal ends it."""
        if self.withdrawn:
            return None
        review = self.review
        return review.offer if review else self._promises.counteroffer

    @property
    def open_offer(self) -> Offer | None:
        """The `offer`, while the applicant may still take it up."""
        return self.offer if self.state in ("awaiting_notice", "awaiting_applicant") else None

    @property
    def terms(self) -> Terms | None:
        """The terms of the approval that stands, whether the rate sheet or a reviewer set them."""
        if self.final_verdict != "approved":
            return None
        review = self.review
        return (review and review.terms) or self.decision.terms

    @property
    def conditions(self) -> list[str]:
        """What must be verified before the approval may be booked."""
        review = self.review
        return review.conditions if review else []

    @property
    def expires(self) -> date | None:
        """The last day of an approval, under a policy that sets `approval_days`."""
        review = self.review
        return review.expires if review else self._promises.expires

    @property
    def notified_on(self) -> date | None:
        """The date of the last letter about the final decision."""
        letter = self._last_letter
        return letter.dated if letter else None

    @property
    def notice_wording(self) -> str:
        """The model version that worded that letter."""
        letter = self._last_letter
        return (letter and letter.wording) or self.version

    @property
    def reply_by(self) -> date | None:
        """The last day that the letter gives, to supply what is needed or take up an offer."""
        if (dated := self.notified_on) is None:
            return None
        if self.final_verdict == "incomplete":
            return dated + timedelta(self.days_to_complete)
        offer = self.offer
        return dated + timedelta(offer.days) if offer else None

    @cached_property
    def _last_letter(self) -> _Letter | None:
        for event in reversed(self.history):
            if event.kind == "review":
                break
            if event.kind == "notice" and (letters := event.read(_Mailed).letters):
                return letters[-1]
        return None

    @cached_property
    def _promises(self) -> _Promises:
        return msgspec.json.decode(self.answer, type=_Promises)
