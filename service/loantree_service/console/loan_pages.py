"""A case's loan: its booking and its outcome."""

from typing import Any

from flask import g, request
from werkzeug import Response
from wtforms import StringField

from loantree.values import parse_number
from loantree_service.access.keys import ANY_KEY, SUBMITTERS
from loantree_service.access.unsent import UnsentForm
from loantree_service.cases import outcomes, story
from loantree_service.cases.case import Booking
from loantree_service.cases.state import refusal
from loantree_service.console.forms import Attempt, Form, submit
from loantree_service.console.pages import page, redirect_to, services
from loantree_service.console.templating import render

_UNITS = {"amount": "$", "loss": "$", "term": "months", "rate": "%"}


class _LoanForm(Form):
    stale_message = (
        "this case changed while you had it open, so nothing was recorded. "
        "Read what changed, then try again"
    )

    def values(self) -> dict[str, Any]:
        """Numbers may be typed as people write them. Any other text is left for the schema."""
        values = super().values()
        for name in values.keys() & _UNITS:
            written = parse_number(values[name], ".")
            if written and written.unit in (None, _UNITS[name]) and not written.open_end:
                values[name] = written.value
        return values


class BookingForm(_LoanForm):
    schema = outcomes.BookingSchema()
    date = StringField(name="booked")  # the outcome, on the same page, has a date too
    amount = StringField()
    loan_number = StringField()
    term = StringField()
    rate = StringField()


class OutcomeForm(_LoanForm):
    schema = outcomes.OutcomeSchema()
    repaid = StringField()
    date = StringField(name="ended")
    loss = StringField()

    def values(self) -> dict[str, Any]:
        values = super().values()
        return values | {"repaid": {"true": True, "false": False}.get(values.get("repaid", ""))}

    def locate(self, name: str, fault: str) -> tuple[str, str]:
        return name, "Say whether it was repaid or went bad." if name == "repaid" else fault


@page("POST", "/decisions/<id>/booking", SUBMITTERS, back=".loan")
def book(id: str) -> Response | UnsentForm:
    def record(values: dict[str, Any], attempt: Attempt) -> Response:
        outcomes.book(services.records, id, Booking(**values), g.holder.actor, *attempt)
        return redirect_to(".loan", id=id, done="booking")

    return submit(BookingForm(request.form), record)


@page("POST", "/decisions/<id>/outcome", SUBMITTERS, back=".loan")
def outcome(id: str) -> Response | UnsentForm:
    def record(values: dict[str, Any], attempt: Attempt) -> Response:
        repaid = values.pop("repaid")
        outcomes.report(services.records, id, repaid, g.holder.actor, *attempt, **values)
        return redirect_to(".loan", id=id, done="outcome")

    return submit(OutcomeForm(request.form), record)


@page("GET", "/decisions/<id>/loan", ANY_KEY)
def loan(id: str) -> Response:
    booking, ending = BookingForm.restored("book"), OutcomeForm.restored("outcome")
    case = services.records.get(id)
    model = services.registry.get(case.version)
    return render(
        "loan.html",
        case=case,
        model=model,
        events=story.entries(case, model),
        booking=booking,
        ending=ending,
        form=ending if ending.sent else booking,
        no_loan=refusal(case, "outcome"),
        may_record=g.holder.role in SUBMITTERS,
    )
