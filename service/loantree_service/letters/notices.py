"""Issuing a decision's notices, and reading them back. What was issued is never made again."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from loantree import Decision, Model, Suggestion
from loantree_service.cases.case import Case, Review, keyed
from loantree_service.cases.people import People, people_in, places
from loantree_service.cases.records import Records
from loantree_service.cases.state import refusal, require
from loantree_service.cases.suggestions import lacks_suggestions, quoted, with_suggestions
from loantree_service.errors import ConflictError, NotFoundError
from loantree_service.letters.action_taken import ActionTaken, discloses_score, has_no_report
from loantree_service.letters.compose import compose
from loantree_service.letters.details import DetailsSchema
from loantree_service.letters.lender import Missing, lender_values, policy_gaps
from loantree_service.letters.letter import FORMATS, FormatName, IncompleteLetterError, Kind, Letter
from loantree_service.letters.printing import print_faults
from loantree_service.letters.readiness import wording_objections
from loantree_service.store import clock

ATTEMPTS = 3
_DETAILS = DetailsSchema(unknown="exclude")


class Issued(Struct, frozen=True):
    """One person's letter in every format. `number` counts the decision's notices from 1.

    `about` (the person's details) and `review` (the event's seq) are what it was made from, and
    `wording` is the model version that worded it.
    """

    number: int
    person: int
    kind: Kind
    dated: date
    replaces: int | None
    about: dict[str, Any]
    review: int | None
    documents: dict[FormatName, bytes]
    wording: str | None = None


class Mailing(Struct, frozen=True, omit_defaults=True):
    """The body of a notice event: all the details as they now stand, and the new letters.

    `would_approve_if` are the suggestions behind those letters, if no record had them yet.
    """

    details: dict[str, Any]
    letters: list[Issued]
    would_approve_if: list[Suggestion] = []


class Notice(NamedTuple):
    """A notice stops being `current` when a review, a correction or a later decision follows it.

    `person` is its reader's place now, or None if they have left the application. `joint` says
    whether it was written for a joint application.
    """

    letter: Issued
    issued_at: datetime
    by: str
    current: bool
    person: int | None
    joint: bool


class Versions(Protocol):
    """What letters need of the registry."""

    def get(self, version: str) -> Model: ...

    def live_since(self, moment: datetime, model: Model) -> list[str]: ...


def history(case: Case) -> list[Notice]:
    """Every notice issued for this decision, oldest first."""
    notices: list[Notice] = []
    people: list[Mapping[str, Any]] = []
    for event in (one for one in case.history if one.kind == "notice"):
        mailing = event.read(Mailing)
        before, people = people, people_in(mailing.details)
        moved = places(before, people)
        notices = [
            n if n.person is None else n._replace(person=moved.get(n.person)) for n in notices
        ]
        joint = len(people) > 1
        notices += (
            Notice(one, event.at, event.by, False, one.person, joint) for one in mailing.letters
        )
    last = {one.person: one for one in notices}
    return [
        one._replace(current=one is last[one.person] and _stands(one, case, people))
        for one in notices
    ]


def _stands(notice: Notice, case: Case, people: People) -> bool:
    letter = notice.letter
    if notice.person is None:
        return False
    if letter.kind != "score_disclosure":
        return letter.review == _review_seq(case) and not refusal(case, "notice")
    # It says nothing of the decision, so it outlasts a review that only changes the terms.
    reviews = (one for one in case.history if one.kind == "review")
    later = (one.read(Review) for one in reviews if one.seq > (letter.review or 0))
    unscored = has_no_report(people, notice.person)
    return not unscored and all(one.decision == "approved" for one in later)


def current_notices(records: Records, ids: Iterable[str]) -> Iterator[tuple[str, Notice]]:
    """Each with its decision's id."""
    return ((one, notice) for one in ids for notice in _current(records.get(one)))


def details_of(case: Case) -> dict[str, Any]:
    """The details of the last mailing, or else those that came with the application."""
    event = case.latest("notice")
    return event.read(Mailing).details if event else details_in(_DETAILS.load(case.application))


def details_in(application: Mapping[str, Any]) -> dict[str, Any]:
    """Of an application as its schema loads it."""
    return _plain({key: application.get(key) for key in _DETAILS.fields})


def preview(action: ActionTaken, person: int = 0, replaces: date | None = None) -> Letter:
    """A letter marked as a preview, for any decision, recorded or not. It lists what it lacks."""
    letter = compose(action, clock.today(), person=person, replaces=replaces)
    return letter if letter.missing else replace(letter, missing=print_faults(letter))


@dataclass(frozen=True)
class Notices:
    records: Records
    registry: Versions

    def issue(
        self,
        decision_id: str,
        details: Mapping[str, Any],
        by: str,
        token: str | None = None,
        revision: int | None = None,
    ) -> tuple[list[Notice], bool]:
        """Everybody's current notice, and whether any is new. All are issued, or none.

        Each key of `details`, as `DetailsSchema` loads them, replaces the earlier one whole.
        A retry under the same idempotency `token` issues nothing, so it undoes no correction.
        Raises StaleError if the case is no longer at `revision`.
        """
        asked = _plain(details)
        for _ in range(ATTEMPTS):
            case = self.records.get(decision_id)
            if case.is_retry("notice", asked, by, token):
                return _current(case), False
            case.require_revision(revision)
            if mailing := self.mailing(case, details):
                body = keyed(mailing, token, asked)
                try:
                    case = self.records.append(case.id, "notice", body, by, revision=case.revision)
                except ConflictError:  # A review or another request came first: start from it.
                    continue
            return _current(case), bool(mailing and mailing.letters)
        raise ConflictError("the decision keeps changing; try again")

    def latest(
        self, decision_id: str, form: FormatName, person: int = 0
    ) -> tuple[bytes, Notice | None]:
        """This person's current notice, or else None with a preview of the one that is due.

        A superseded decision has only what was issued.
        """
        case = self.records.get(decision_id)
        last = next((one for one in reversed(history(case)) if one.person == person), None)
        if last and (last.current or case.superseded_by):
            return last.letter.documents[form], last
        action = self.action_taken(require(case, "notice"))
        letter = preview(action, person, self.replaces(case, action.people, person))
        return FORMATS[form].render(letter), None

    def numbered(self, decision_id: str, form: FormatName, number: int) -> tuple[bytes, Notice]:
        """Any notice as it was issued, current or not."""
        for notice in history(self.records.get(decision_id)):
            if notice.letter.number == number:
                return notice.letter.documents[form], notice
        raise NotFoundError(f"this decision has no notice {number}")

    def action_taken(self, case: Case, late: Mapping[str, Any] | None = None) -> ActionTaken:
        details = _plain(details_of(case) | dict(late or {}))
        model, decision = _worded(case, self.registry)
        applicant = case.application["applicant"]
        told = self._replaced(case, people_in(details), 0)
        return ActionTaken(
            model,
            decision,
            applicant,
            details,
            case.review,
            case.reference,
            withdrawn=case.withdrawn,
            offered_before=told is not None and told.letter.kind == "counteroffer",
        )

    def replaces(self, case: Case, people: People, person: int) -> date | None:
        """The date of the notice that a new one to this one of `people` would replace."""
        last = self._replaced(case, people, person)
        return last.letter.dated if last else None

    def _replaced(self, case: Case, people: People, person: int) -> Notice | None:
        """This person's last notice, or a denial that this decision superseded."""
        if (last := _last_to(case, people, person)) or case.final_verdict == "approved":
            return last
        with suppress(NotFoundError):  # it may have been purged
            while case.supersedes and not last:
                case = self.records.get(case.supersedes)
                last = _last_to(case, people, person, disclosure=False)
        return last if last and last.letter.kind != "incomplete" else None

    def mailing(self, case: Case, late: Mapping[str, Any]) -> Mailing | None:
        """A letter for each person who has no current one made from these details.

        It is not yet recorded, and is None if there would be nothing to record.
        """
        require(case, "notice")
        action, earlier = self.action_taken(case, late), history(case)
        letters: list[Issued] = []
        missing: dict[str, str] = {}
        for person in action.readers:
            last = _last_to(case, action.people, person)
            if last and _still_true(last, action, person):
                continue
            number = len(earlier) + len(letters) + 1
            try:
                letters.append(self._issued(case, action, person, number, last))
            except IncompleteLetterError as error:
                missing |= error.fields
        if missing:
            raise IncompleteLetterError(missing)
        if not (letters or action.details != details_of(case)):
            return None
        suggested = self._unrecorded_suggestions(case) if letters and action.changes() else []
        return Mailing(dict(action.details), letters, suggested)

    def _unrecorded_suggestions(self, case: Case) -> list[Suggestion]:
        if not lacks_suggestions(given := case.decision) or quoted(case):
            return []
        return with_suggestions(given, case, self.registry.get(case.version)).would_approve_if

    def _issued(
        self, case: Case, action: ActionTaken, person: int, number: int, last: Notice | None
    ) -> Issued:
        today, replaces = clock.today(), self.replaces(case, action.people, person)
        letter = compose(
            action, today, person=person, number=f"{case.id}/{number}", replaces=replaces
        )
        if letter.missing:
            raise IncompleteLetterError(letter.missing)
        return Issued(
            number=number,
            person=person,
            kind=letter.kind,
            dated=today,
            replaces=last.letter.number if last else None,
            about=dict(action.people[person]),
            review=_review_seq(case),
            documents={name: form.render(letter) for name, form in FORMATS.items()},
            wording=action.model.version,
        )


def _worded(case: Case, registry: Versions) -> tuple[Model, Decision]:
    """A rewording of the same tree stands in, if it went live since and decides alike."""
    own, given = registry.get(case.version), case.standing
    if own.policy.letters.would_approve_if and case.verdict == "declined":
        given = with_suggestions(given, case, own)
    if _suffices(own, given):
        return own, given
    applicant = case.application["applicant"]
    for version in registry.live_since(case.decided_at, own):
        if (model := registry.get(version)).is_rewording_of(own):
            again = model.explain(model.read_recorded(applicant))
            again = again if given.reasons else replace(again, reasons=[])
            still_due = discloses_score(model, again) or not discloses_score(own, given)
            if _same_grounds(again, given) and _suffices(model, again) and still_due:
                return model, again
    return own, given


def _suffices(model: Model, decision: Decision) -> bool:
    missing = Missing(policy_gaps(model, decision))
    lender_values(model.policy, missing)
    return not missing and not wording_objections(model)


def _same_grounds(one: Decision, other: Decision) -> bool:
    """Wording decides which codes are one reason, and so how many others are listed."""
    ours, theirs = (
        [(r.feature, r.side, r.limit) for r in each.reasons if r.side not in ("code", "blank")]
        for each in (one, other)
    )
    return all(a == b for a, b in zip(ours, theirs, strict=False)) and all(
        getattr(one, key) == getattr(other, key) for key in ("decision", "missing", "counteroffer")
    )


def _current(case: Case) -> list[Notice]:
    current = (notice for notice in history(case) if notice.current)
    return sorted(current, key=lambda each: each.person or 0)


def _last_to(
    case: Case, people: People, person: int, *, disclosure: bool | None = None
) -> Notice | None:
    """A disclosure never replaces a notice of the decision, nor is it replaced by one."""
    disclosure = case.final_verdict == "approved" if disclosure is None else disclosure
    if not (notices := history(case)):
        return None
    moved = places(people_in(details_of(case)), people)
    theirs = (one for one in notices[::-1] if one.person in moved and moved[one.person] == person)
    return next((n for n in theirs if (n.letter.kind == "score_disclosure") == disclosure), None)


def _still_true(notice: Notice, action: ActionTaken, person: int) -> bool:
    """A joint application's reasons say that it is one, and leave out a bureau's figures."""
    has_reasons = notice.letter.kind in ("denial", "counteroffer")
    same_words = notice.joint == (len(action.people) > 1) or not has_reasons
    return notice.current and notice.letter.about == action.people[person] and same_words


def _review_seq(case: Case) -> int | None:
    event = case.latest("review")
    return event.seq if event else None


def _plain(details: Mapping[str, Any]) -> dict[str, Any]:
    """As they will read after a trip through the store, so that equal details compare equal."""
    given = {key: value for key, value in details.items() if value}
    return msgspec.json.decode(msgspec.json.encode(given), type=dict[str, Any])
