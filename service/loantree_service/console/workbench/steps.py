"""What every page of a draft shares: its frame, waiting for its jobs, and changing it."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from flask import abort, g, redirect, request, url_for
from msgspec.structs import replace
from werkzeug import Response

from loantree import FieldsError, LoantreeError
from loantree_service.access.keys import ANALYSTS
from loantree_service.access.unsent import UnsentForm
from loantree_service.console import forms, templating
from loantree_service.console.job_pages import (
    WAIT_SECONDS,
    NoResultError,
    cancel_or_retry,
    refreshing,
    result_of,
    runners,
)
from loantree_service.console.pages import View, back_to, page, services
from loantree_service.errors import NotFoundError, UnavailableError
from loantree_service.jobs.queue import Fault, Job
from loantree_service.jobs.task import Task
from loantree_service.workbench.changes import Change
from loantree_service.workbench.drafts import Draft, Drafts, Edit

STEPS = {
    ".draft_data": "Data",
    ".draft_tree": "Tree",
    ".draft_policy": "Policy",
    ".draft_words": "Words",
    ".draft_handover": "Handover",
}
R = TypeVar("R")


def drafts() -> Drafts:
    return Drafts(services.database)


def step(method: str, path: str, back: str = "", **options: Any) -> Callable[[View], View]:
    """A `page` under a draft's address, whose view is given the `Draft`.

    A GET shows progress in its place while the draft is being changed, or until each task that it
    gives to `result` has one. A POST that raises a LoantreeError goes `back`, with what was typed.
    """

    def register(view: View) -> View:
        @wraps(view)
        def of_draft(id: str, **parts: Any) -> Response | UnsentForm:
            g.draft, g.setback = drafts().get(id), None
            return (_shown if method == "GET" else _posted)(view, parts)

        page(method, f"/workbench/<id>{path}", ANALYSTS, back, **options)(of_draft)
        return view

    return register


def result(task: Task[R]) -> R:
    return result_of(g.draft.id, task)


def edit() -> Edit:
    """This post, whose form has `forms.token(draft.last.number)`."""
    token, seen = forms.attempt()
    return Edit(g.draft.id, seen, token, g.holder)


def change(task: Change, then: str) -> Response | UnsentForm:
    """Go to the address `then` once it is made. A slow one is waited for on its form's page."""
    job = runners.run(g.draft.id, task, WAIT_SECONDS)
    if job.state == "done":
        return redirect(then, 303)
    if job.state == "refused":  # its form says so, and no other page need
        runners.queue.forget(job.id)
    return _with_fault(forms.unsent(then=then), job.fault)


def render(template: str, **values: Any) -> Response:
    draft: Draft = g.draft
    seen = forms.revision_seen(draft.last.number)
    unseen = drafts().history(draft.id, after=seen) if seen < draft.last.number else []
    here = next((one for one in STEPS if request.path.startswith(url_for(one, id=draft.id))), "")
    return templating.render(
        f"workbench/{template}", draft=draft, steps=STEPS, here=here, unseen=unseen, **values
    )


def _shown(view: View, parts: dict[str, Any]) -> Response | UnsentForm:
    try:
        return _after_last_change() or view(g.draft, **parts)
    except NoResultError as error:
        job = error.job
        if job.finished:
            response = render("job.html", job=job)
            response.status_code = 422 if job.state == "refused" else 200
            return response
        return refreshing(render("job.html", job=runners.queue.running(job.owner) or job))


def _after_last_change() -> Response | None:
    """Wait for it. If this page's form asked for it, go on, or else show the form its fault."""
    if not (job := runners.queue.last_change(g.draft.id)):
        return None
    if not job.finished:
        if not (job := runners.wait(job, WAIT_SECONDS)).finished:
            raise NoResultError(job)
        g.draft = drafts().get(g.draft.id)
    asked = _edit_of(job)
    if asked and g.unsent and g.unsent.then and ("once", asked.token) in g.unsent.fields:
        if not job.fault:
            return redirect(g.unsent.then, 303)
        g.unsent = _with_fault(g.unsent, job.fault)
    if asked and job.state == "failed" and asked.seen == g.draft.last.number:
        g.setback = job
    elif asked and job.state == "refused" and asked.seen == g.draft.last.number:
        g.setback = None if g.unsent or asked.by != g.holder else job
    return None


def _edit_of(job: Job) -> Edit | None:
    return task.edit if isinstance(task := job.task, Change) else None


def _with_fault(form: UnsentForm, fault: Fault | None) -> UnsentForm:
    if not fault:
        return form
    return replace(form, faults=fault.fields, conflict=None if fault.fields else fault.message)


def _posted(view: View, parts: dict[str, Any]) -> Response | UnsentForm:
    try:
        return view(g.draft, **parts)
    except (NotFoundError, UnavailableError):
        raise
    except FieldsError as error:
        return forms.unsent(faults=error.fields)
    except LoantreeError as error:
        return forms.unsent(conflict=str(error))


def _to_own_page(draft: Draft) -> Response:
    """A button of the frame says which page of the draft it was pressed on."""
    address, first = request.form.get("page", ""), url_for(".draft_data", id=draft.id)
    ours = address.startswith(first.removesuffix("data")) and address.isprintable()
    return redirect(address if ours else first, 303)


@step("POST", "/job", back=".draft_data")
def draft_job(draft: Draft) -> Response:
    cancel_or_retry(draft.id)
    return _to_own_page(draft)


@step("POST", "/undo", back=".draft_history")
def draft_undo(draft: Draft) -> Response:
    if draft.last.token != (asked := edit()).token:  # a double click undoes one step
        (drafts().redo if "redo" in request.form else drafts().undo)(asked)
    return _to_own_page(draft)


@step("GET", "/history")
def draft_history(draft: Draft) -> Response:
    return render("history.html", history=drafts().history(draft.id)[::-1])


@step("POST", "/rename", back=".draft_history")
def draft_rename(draft: Draft) -> Response:
    drafts().rename(draft.id, request.form.get("name", ""))
    return redirect(back_to(".draft_history"), 303)


@step("POST", "/delete", back=".draft_history")
def draft_delete(draft: Draft) -> Response:
    drafts().seen_by(edit())
    drafts().delete(draft.id)
    return redirect(url_for(".workbench"), 303)


@step("GET", "/download/<name>")
def draft_download(draft: Draft, name: str) -> Response:
    texts = {"policy.toml": draft.source.policy, "outline.txt": draft.source.outline}
    if not (text := texts.get(name)):
        abort(404, "The draft has no such file.")
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(text, headers=headers, mimetype="text/plain")
