"""Scoring an uploaded file of applicants."""

from typing import Any
from urllib.parse import quote

from flask import abort, g, request
from werkzeug import Response
from wtforms import FileField, SelectChoice

from loantree import Data, FieldsError
from loantree_service import uploads
from loantree_service.access.keys import SUBMITTERS
from loantree_service.access.unsent import UnsentForm
from loantree_service.console import forms
from loantree_service.console.job_pages import WAIT_SECONDS, cancel_or_retry, refreshing, runners
from loantree_service.console.pages import page, redirect_to, services
from loantree_service.console.templating import render
from loantree_service.console.workbench.data import ENCODINGS, MARKS
from loantree_service.console.workbench.start import uploaded_file
from loantree_service.errors import ConflictError
from loantree_service.jobs.files import Files
from loantree_service.uploads import MailUpload, Uploads


class UploadForm(forms.Form):
    file = FileField()
    product = forms.ChoiceField(choices=[])


class ReadingForm(forms.Form):
    sheet = forms.ChoiceField(choices=[])
    encoding = forms.ChoiceField(choices=forms.choices(ENCODINGS))
    decimal = forms.ChoiceField(choices=forms.choices(MARKS))


def own() -> Uploads:
    return Uploads(services.database, g.holder)


@page("GET", "/files", SUBMITTERS)
def files() -> Response:
    lineup, form = services.registry.lineup(), UploadForm.restored("send_file")
    live = sorted(lineup.all(), key=lambda one: one.model.policy.sample)
    form.product.choices = [
        SelectChoice(
            one.product, (one.product or "Default") + " (sample)" * one.model.policy.sample
        )
        for one in live
    ]
    listed, model = own().all(), lineup.least_made_up()
    return render("files.html", form=form, live=live, model=model, listed=listed, limits=uploads)


@page("POST", "/files", SUBMITTERS, ".files", uploads.MAX_UPLOAD_BYTES)
def send_file() -> Response | UnsentForm:
    try:
        version = services.registry.live(request.form.get("product")).model.version
        upload = own().add(*uploaded_file(), version)
    except FieldsError as error:
        return forms.unsent(faults=error.fields)
    except ConflictError as error:
        return forms.unsent(conflict=str(error))
    assert upload.job
    runners.wait(upload.job, 0)
    return redirect_to(".file", id=upload.file.id)


@page("GET", "/files/<id>", SUBMITTERS)
def file(id: str) -> Response:
    upload = own().get(id)
    if not (upload.job and upload.task):
        return render("file.html", upload=upload, job=None)
    upload = upload._replace(job=(job := runners.wait(upload.job, WAIT_SECONDS)))
    task, findings = upload.task, job.fault.findings if job.fault else []
    assert task
    form = ReadingForm(obj=task.data)
    form.sheet.choices = [SelectChoice(one, one) for one in upload.sheets or ()]
    if mailing := own().last_mailing(upload):
        mailing = runners.wait(mailing, WAIT_SECONDS)
    done = mailing and mailing.state == "done"
    response = render(
        "file.html",
        upload=upload,
        job=job,
        model=services.registry.get(task.version),
        is_live=task.version in services.registry.lineup().versions.values(),
        codes=[one.code for one in findings],
        form=form,
        mailing=mailing,
        mailed=MailUpload.read_result(mailing.result) if mailing and done else None,
    )
    return response if (mailing or job).finished else refreshing(response)


@page("POST", "/files/<id>", SUBMITTERS, ".file")
def change_file(id: str) -> Response:
    """Each button of its page."""
    own().get(id)
    if "delete" in request.form:
        own().delete(id)
        return redirect_to(".files", done="deletion")
    if "job" in request.form:
        cancel_or_retry(id)
    elif "mail" in request.form:
        own().mail(id, forms.attempt().token)
    else:
        chosen: dict[str, Any] = ReadingForm(request.form).values()
        if chosen.get("encoding", "") not in ENCODINGS or chosen.get("decimal", "") not in MARKS:
            abort(400, "Choose from the lists.")
        own().read_otherwise(id, Data(**chosen))
    return redirect_to(".file", id=id)


@page("GET", "/files/<id>/scored", SUBMITTERS)
def scored_file(id: str) -> Response:
    if not (scored := own().get(id).scored):
        return redirect_to(".file", id=id)
    stored = Files(services.database)
    found = stored.get(scored.file)
    saved = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(found.name, safe='')}"}
    content = b"".join(stored.content(found))
    return Response(content, headers=saved, mimetype="application/octet-stream")
