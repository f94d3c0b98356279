"""The list of drafts, and starting one."""

from collections.abc import Callable

from flask import abort, g, request
from werkzeug import Response
from wtforms import FileField, StringField

from loantree import FieldsError
from loantree_service.access.keys import ANALYSTS
from loantree_service.access.unsent import UnsentForm
from loantree_service.console import forms
from loantree_service.console.pages import page, redirect_to, services
from loantree_service.console.templating import render
from loantree_service.console.workbench.steps import drafts
from loantree_service.errors import ConflictError
from loantree_service.jobs.files import MAX_FILE_BYTES, Files
from loantree_service.workbench import starting
from loantree_service.workbench.drafts import Draft
from loantree_service.workbench.starting import Upload


class FileForm(forms.Form):
    name = StringField()
    file = FileField()
    policy = FileField()
    outline = FileField()


class RulesForm(forms.Form):
    product = StringField()


@page("GET", "/workbench", ANALYSTS)
def workbench() -> Response:
    files, listed = Files(services.database), drafts().all()
    live = [one for one in services.registry.list() if one.live]
    return render(
        "workbench/start.html",
        drafts=listed,
        file_names={one.id: one.name for draft in listed for one in files.of(draft.id)},
        live=[(one, starting.file_behind(services, one)) for one in live],
        samples=[one.version for one in live if services.registry.get(one.version).policy.sample],
        has_sample=bool(starting.sample()),
        most_bytes=MAX_FILE_BYTES,
        from_file=FileForm.restored("start_from_file"),
        from_rules=RulesForm.restored("start_from_rules"),
    )


def uploaded(field: str) -> Upload | None:
    sent = request.files.get(field)
    return Upload(sent.filename, sent.stream) if sent and sent.filename else None


def uploaded_file() -> Upload:
    if not (file := uploaded("file")):
        raise FieldsError({"file": "choose a file"})
    if not file.content.read(1):
        raise FieldsError({"file": f"{file.name[-60:]} is empty. Save it again, or choose another"})
    file.content.seek(0)
    return file


@page("POST", "/workbench/from-file", ANALYSTS, ".workbench", MAX_FILE_BYTES)
def start_from_file() -> Response | UnsentForm:
    def start() -> Draft:
        file, source = uploaded_file(), starting.written(uploaded("policy"), uploaded("outline"))
        name = request.form.get("name", "").strip()
        return starting.start(services, g.holder, name, source, "Started from a file", file)

    return _opened(start)


@page("POST", "/workbench/from-sample", ANALYSTS, ".workbench")
def start_from_sample() -> Response | UnsentForm:
    return _opened(lambda: starting.start_sample(services, g.holder))


@page("POST", "/workbench/from-model", ANALYSTS, ".workbench")
def start_from_model() -> Response | UnsentForm:
    asked, with_file = request.form.get("version"), "with_file" in request.form
    version = next((one for one in services.registry.list() if one.version == asked), None)
    if not version:
        abort(404, "There is no such version.")
    first = ".draft_data" if services.registry.get(version.version).has_data else ".draft_policy"
    return _opened(lambda: starting.start_from(services, g.holder, version, with_file), first)


@page("POST", "/workbench/from-rules", ANALYSTS, ".workbench")
def start_from_rules() -> Response | UnsentForm:
    def start() -> Draft:
        source = starting.of_rules(product := request.form.get("product", "").strip())
        name = product or "Rules only"
        return starting.start(services, g.holder, name, source, "Started with rules only")

    return _opened(start, ".draft_policy")


def _opened(start: Callable[[], Draft], first: str = ".draft_data") -> Response | UnsentForm:
    try:
        return redirect_to(first, id=start().id)
    except FieldsError as error:
        return forms.unsent(faults=error.fields)
    except ConflictError as error:
        return forms.unsent(conflict=str(error))
