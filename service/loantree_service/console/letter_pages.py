"""Completing, issuing and downloading a decision's letters."""

from contextlib import suppress
from datetime import date
from typing import Any

from flask import g, request
from msgspec.structs import replace
from werkzeug import Response
from werkzeug.datastructures import MultiDict
from wtforms import BooleanField, StringField, TextAreaField

from loantree_service.access.keys import ANY_KEY
from loantree_service.access.unsent import UnsentForm
from loantree_service.cases import story
from loantree_service.cases.case import Case
from loantree_service.cases.people import people_in
from loantree_service.cases.state import require
from loantree_service.console.forms import (
    Attempt,
    Form,
    revision_seen,
    submit,
    unsent,
    unsent_fields,
)
from loantree_service.console.pages import page, redirect_to, services
from loantree_service.console.templating import Embedded, render
from loantree_service.errors import InvalidRequestError
from loantree_service.letters import details
from loantree_service.letters.action_taken import BUREAU, ActionTaken
from loantree_service.letters.facts import SEND
from loantree_service.letters.letter import FORMATS, FormatName, Letter, as_html
from loantree_service.letters.notices import details_of, history, preview
from loantree_service.web import LETTER_HEADERS

_PREFIXES = [details.prefix(person) for person in range(1 + details.MAX_CO_APPLICANTS)]
_KINDS = {
    StringField: details.TEXTS + details.RANGE,
    TextAreaField: details.LISTS,
    BooleanField: details.NULLS,
}
_POLICY_GAP = (
    "The policy of the version that decided lacks something that this letter needs: see the "
    "letter below. Put the policy right, make it live with “loantree models reword”, and open this "
    "page again."
)


class _DetailsForm(Form):
    schema = details.DetailsSchema()
    stale_message = (
        "this decision changed while you had it open, so nothing was issued. "
        "Read the letter as it now stands, then issue it"
    )

    def values(self) -> dict[str, Any]:
        return details.from_form(self.sent)

    def locate(self, name: str, fault: str) -> tuple[str, str]:
        if name.startswith("policy."):
            return "policy", _POLICY_GAP
        field = details.field_of(name, self.sent)
        return field, "The letter needs this." if fault == SEND else fault


DetailsForm = _DetailsForm.with_fields(
    {start + name: kind() for start in _PREFIXES for kind in _KINDS for name in _KINDS[kind]}
)


@page("GET", "/decisions/<id>/letter", ANY_KEY)
def letter(id: str) -> Response:
    case = services.records.get(id)
    if typed := unsent_fields("issue"):
        return _show_unsent(case, typed)
    action = services.notices.action_taken(require(case, "notice"))
    sent = [one.letter for one in history(case) if one.current and one.person == 0]
    issued = Embedded(sent[0].documents["html"].decode()) if sent else None
    return _show(case, action, DetailsForm(data=details.to_form(action.people)), issued)


@page("POST", "/decisions/<id>/letter", ANY_KEY, back=".letter")
def issue(id: str) -> Response | UnsentForm:
    """The form's other buttons each preview one person's letter, and record nothing."""

    def record(values: dict[str, Any], attempt: Attempt) -> Response:
        services.notices.issue(id, values, g.holder.actor, *attempt)
        # Not asked of `issue`, which finds nothing new in the second half of a double click.
        case = services.records.get(id)
        new = len(history(case)) > len(history(_as_at(case, attempt.revision)))
        return redirect_to(".letter", id=id, done="issued" if new else "unchanged")

    form = DetailsForm(request.form)
    if "preview" not in request.form:
        return submit(form, record)
    try:
        form.load()
    except InvalidRequestError as error:
        return unsent(faults=dict(error.fields))
    return unsent()


@page("GET", "/decisions/<id>/notices/<int:number>/<any(pdf,html,text):form>", ANY_KEY)
def download(id: str, number: int, form: FormatName) -> Response:
    content, notice = services.notices.numbered(id, form, number)
    status = "issued" if notice.current else "replaced"
    name = f"{status}-{id}-{number}.{FORMATS[form].suffix}"
    headers = LETTER_HEADERS | {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, mimetype=FORMATS[form].media_type)


def previewed(action: ActionTaken, person: int = 0, replaces: date | None = None) -> Embedded:
    """It lists only what the policy lacks: the advice on the rest is for callers of the API."""
    letter = preview(action, person, replaces)
    lacks = {name: advice for name, advice in letter.missing.items() if advice != SEND}
    return embedded(replace(letter, missing=lacks))


def embedded(letter: Letter) -> Embedded:
    return Embedded(as_html(letter).decode())


def _show_unsent(case: Case, typed: MultiDict[str, str]) -> Response:
    """The letter has the form's details if they are valid, and otherwise the recorded ones.

    A detail that a colleague has changed since the form was opened takes their value, unless it
    was typed over here too. Either way, its field says so.
    """
    before, now = _recorded(_as_at(case, revision_seen(case.revision))), _recorded(case)
    theirs = {
        name: now.get(name, "")
        for name in before | now
        if before.get(name, "") != now.get(name, "")
    }
    mine = details.to_form(people_in(details.from_form(typed)))
    for name, text in theirs.items():
        if mine.get(name, "") == before.get(name, ""):
            typed[name] = text
    form, values = DetailsForm.restored("issue", typed), None
    for name, text in theirs.items():
        form[name].theirs = text  # type: ignore[attr-defined]
    with suppress(InvalidRequestError):
        values = form.load()
    return _show(case, services.notices.action_taken(case, values), form)


def _as_at(case: Case, revision: int) -> Case:
    return replace(case, history=case.history[:revision])


def _recorded(case: Case) -> dict[str, str]:
    return details.to_form(people_in(details_of(case)))


def _show(case: Case, action: ActionTaken, form: Form, issued: Embedded | None = None) -> Response:
    asked = form.sent.get("preview", 0, type=int)
    person = asked if asked in action.readers else 0
    people = max(len(form.values()["co_applicants"]) + 1, len(action.people))
    replaces = services.notices.replaces(case, action.people, person)
    uses_bureau = action.kind == "score_disclosure" or not BUREAU.isdisjoint(action.sources_used)
    return render(
        "letter.html",
        case=case,
        model=action.model,
        kind=action.kind,
        events=story.entries(case, services.registry.get(case.version)),
        notices=history(case),
        letter=issued or previewed(action, person, replaces),
        person=person,
        people=people,
        readers=[*action.readers, *range(len(action.people), people)],
        prefixes=_PREFIXES[: people + 1],
        agencies=details.AGENCIES,
        needs_report=action.kind != "incomplete" and uses_bureau,
        form=form,
    )
