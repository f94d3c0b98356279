"""Uploading the servicing system's file."""

from datetime import date
from typing import cast

from flask import abort, g, request
from werkzeug import Response
from werkzeug.datastructures import MultiDict
from wtforms import BooleanField, FileField, StringField

from loantree import Data, FieldsError
from loantree_service.access.keys import SUBMITTERS
from loantree_service.access.unsent import UnsentForm
from loantree_service.cases.statuses import Words
from loantree_service.cases.window import check_day
from loantree_service.console import forms
from loantree_service.console.job_pages import WAIT_SECONDS, refreshing, runners
from loantree_service.console.pages import page, redirect_to, services
from loantree_service.console.templating import render
from loantree_service.console.workbench.data import ENCODINGS, MARKS
from loantree_service.console.workbench.start import uploaded_file
from loantree_service.errors import ConflictError
from loantree_service.loan_imports import ImportUpload, LoanUploads, Request
from loantree_service.uploads import MAX_UPLOAD_BYTES
from loantree_service.workbench.policy_fields import Typed, labels_text

ORDERS = {"": "Tell from the file", "month-first": "Month first", "day-first": "Day first"}
_CHOICES = {"date_order": ORDERS, "encoding": ENCODINGS, "decimal": MARKS}
_COLUMNS = ("loan_number", "booked", "status")


class ServicingForm(forms.Form):
    file = FileField()
    as_of = StringField()
    skip_unknown = BooleanField()
    repaid = StringField()
    bad = StringField()
    running = StringField()
    reference = StringField()
    loan_number = StringField()
    booked = StringField()
    status = StringField()
    sheet = StringField()
    date_order = forms.ChoiceField(choices=forms.choices(ORDERS))
    encoding = forms.ChoiceField(choices=forms.choices(ENCODINGS))
    decimal = forms.ChoiceField(choices=forms.choices(MARKS))


def _requested() -> Request:
    typed, day = Typed(request.form), None
    if any(request.form.get(name, "") not in among for name, among in _CHOICES.items()):
        abort(400, "Choose from the lists.")
    if written := typed.text("as_of"):
        try:
            day = date.fromisoformat(written)
        except ValueError:
            typed.faults["as_of"] = "enter a day, such as 2026-12-31"
    words = Words(*map(typed.labels, Words._fields))
    columns = {field: name for field in _COLUMNS if (name := typed.name(field))}
    reading = ServicingForm(request.form).values()
    data = Data(**{key: reading[key] for key in ("sheet", *_CHOICES) if key in reading})
    reference, skip = typed.name("reference"), "skip_unknown" in request.form
    typed.check()
    if day:
        check_day(day)
    return Request(day, reference, columns, words, skip, data=data, servicing=True)


def _as_typed(asked: Request) -> MultiDict[str, str]:
    typed = {"as_of": asked.as_of, "reference": asked.reference, "skip_unknown": asked.skip_unknown}
    typed |= {name: labels_text(words) for name, words in asked.words._asdict().items()}
    typed |= {key: getattr(asked.data, key) for key in ("sheet", *_CHOICES)}
    return MultiDict({name: str(one) for name, one in {**typed, **asked.columns}.items() if one})


@page("GET", "/monitoring/servicing", SUBMITTERS)
def servicing() -> Response:
    form, told = ServicingForm.restored("send_servicing"), None
    if job := LoanUploads(services.database, g.holder).last():
        job = runners.wait(job, WAIT_SECONDS)
        if job.state == "done":
            told = ImportUpload.read_result(job.result)
        elif not form.sent:
            form = ServicingForm(_as_typed(cast(ImportUpload, job.task).request))
    response = render("servicing.html", form=form, job=job, told=told, most=MAX_UPLOAD_BYTES)
    return refreshing(response) if job and not job.finished else response


@page("POST", "/monitoring/servicing", SUBMITTERS, ".servicing", MAX_UPLOAD_BYTES)
def send_servicing() -> Response | UnsentForm:
    own = LoanUploads(services.database, g.holder)
    try:
        if "cancel" in request.form:
            own.cancel()
        else:
            runners.wait(own.add(*uploaded_file(), _requested()), 0)
    except FieldsError as error:
        return forms.unsent(faults=error.fields)
    except ConflictError as error:
        return forms.unsent(conflict=str(error))
    return redirect_to(".servicing")
