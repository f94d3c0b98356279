"""The handover step: the final figures, what blocks going live, the report, and submitting."""

from flask import request, url_for
from marshmallow import Schema
from werkzeug import Response
from wtforms import TextAreaField

from loantree_service import parsing
from loantree_service.access.unsent import UnsentForm
from loantree_service.console.forms import Form
from loantree_service.console.job_pages import runners
from loantree_service.console.model_pages import report_response
from loantree_service.console.pages import redirect_to, services
from loantree_service.console.workbench.steps import change, edit, render, result, step
from loantree_service.workbench.drafts import Draft
from loantree_service.workbench.figures import MeasureAside, compared_version
from loantree_service.workbench.handover import Check, Report, Submit


class SubmissionForm(Form):
    schema = Schema.from_dict({"note": parsing.note("What changed, and why.")})()
    note = TextAreaField()


@step("GET", "/handover")
def draft_handover(draft: Draft) -> Response:
    checked, sign_offs = result(Check(draft.source)), services.registry.sign_offs()
    last, report = sign_offs.of_draft(draft.id), runners.queue.find(draft.id, Report(draft.source))
    final = None
    if checked.has_model and draft.source.file:
        final = result(MeasureAside(draft.source, compared_version(services.registry, draft)))
    return render(
        "handover.html",
        checked=checked,
        final=final,
        reported=report and report.state == "done",
        last=last,
        unchanged=last and last.revision_of(draft.id) == draft.last.number,
        second_person=sign_offs.required,
        awaits_second=last and last.awaiting and sign_offs.needs_second_person(last.version),
        form=SubmissionForm.restored("draft_submit"),
    )


@step("GET", "/handover/report")
def draft_report(draft: Draft) -> Response:
    if not (draft.source.file and result(Check(draft.source)).has_model):
        return redirect_to(".draft_handover", id=draft.id)
    page = result(Report(draft.source))
    return report_response(page, "report.html", saved="download" in request.args)


@step("POST", "/handover", back=".draft_handover")
def draft_submit(draft: Draft) -> Response | UnsentForm:
    note = SubmissionForm(request.form).load().get("note", "")
    return change(Submit(edit(), note), url_for(".draft_submitted", id=draft.id))


@step("GET", "/handover/submitted")
def draft_submitted(draft: Draft) -> Response:
    """Which version it is cannot be known until the job has run."""
    if last := services.registry.sign_offs().of_draft(draft.id):
        return redirect_to(".version", version=last.version, done="submission")
    return redirect_to(".draft_handover", id=draft.id)
