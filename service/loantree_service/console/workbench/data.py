"""The data step: the file, how it is read, its outcome, and what became of its columns."""

from contextlib import suppress
from typing import Any

from flask import request, url_for
from werkzeug import Response
from wtforms import FileField, StringField

from loantree import FieldsError
from loantree.policy import policy_in
from loantree.values import fold, level_of, name_key
from loantree_service.access.unsent import UnsentForm
from loantree_service.console import forms
from loantree_service.console.forms import ChoiceField, choices
from loantree_service.console.pages import services
from loantree_service.console.workbench.start import uploaded_file
from loantree_service.console.workbench.steps import change, drafts, edit, render, result, step
from loantree_service.errors import NotFoundError
from loantree_service.jobs.files import MAX_FILE_BYTES, Files, StoredFile
from loantree_service.workbench import data_edits
from loantree_service.workbench.data_changes import NewColumns, NewReading
from loantree_service.workbench.data_edits import READING, ROLES, has_outcome
from loantree_service.workbench.drafts import Draft
from loantree_service.workbench.policy_text import with_values
from loantree_service.workbench.starting import checked_product
from loantree_service.workbench.survey import (
    Contents,
    ReadFile,
    Survey,
    SurveyColumns,
    as_stated,
    likely_outcomes,
)

ENCODINGS = {
    "": "UTF-8, the usual one",
    "cp1252": "Western European, as Excel saves CSV on Windows",
    "utf-16": "UTF-16, as Excel saves Unicode text",
    "mac-roman": "Western European, from an older Mac",
    "cp1250": "Central European",
}
MARKS = {"": "As the file shows", ".": "A point: 1,234.5", ",": "A comma: 1.234,5"}
DATE_ORDERS = {
    "": "As the file shows",
    "month-first": "Month first: 01/02 is January 2",
    "day-first": "Day first: 01/02 is February 1",
}


class UploadForm(forms.Form):
    file = FileField()


class ReadingForm(forms.Form):
    sheet = ChoiceField(choices=[])
    encoding = ChoiceField(choices=choices(ENCODINGS))
    decimal = ChoiceField(choices=choices(MARKS))
    date_order = ChoiceField(choices=choices(DATE_ORDERS))


class LoanForm(forms.Form):
    product = StringField()
    amount = ChoiceField(choices=[])
    term = ChoiceField(choices=[])
    weight = ChoiceField(choices=[])
    date = ChoiceField(choices=[])


def filled(form: type[forms.Form], view: str, **values: Any) -> Any:
    """As it was posted to `view`, or else with these values."""
    return form.restored(view) if forms.unsent_fields(view) else form(data=values)


def surveyed(draft: Draft) -> Survey | None:
    """None until it has a file that can be read and an outcome. With no file, only the policy."""
    if not draft.source.file:
        policy = policy_in(draft.source.policy)
        return Survey([as_stated(name, policy) for name in policy.inputs])
    return result(SurveyColumns(draft.source)) if _is_ready(draft, _contents(draft)) else None


def _contents(draft: Draft) -> Contents:
    if not _stored(draft):  # it may have gone since it was read
        return Contents([])
    return result(ReadFile(draft.source.file, data_edits.reading_of(draft.source.policy)))


def _stored(draft: Draft) -> StoredFile | None:
    with suppress(NotFoundError):
        return Files(services.database).get(draft.source.file)
    return None


def _is_ready(draft: Draft, contents: Contents) -> bool:
    column = name_key(policy_in(draft.source.policy).outcome.column)
    held = any(name_key(name) == column for name, _ in contents.values)
    return held and has_outcome(draft.source.policy)


def _render(template: str, draft: Draft, contents: Contents, **values: Any) -> Response:
    policy = policy_in(draft.source.policy)
    stated = {key: getattr(policy.data, key) or "" for key in READING}
    stated["sheet"] = contents.sheet or ""
    code = next((one.code for one in contents.fault.findings), "") if contents.fault else ""
    if code == "in_utf8" or (code == "not_in_encoding" and not policy.data.encoding):
        stated["encoding"] = "" if policy.data.encoding else "cp1252"  # the likeliest way on
    reading = filled(ReadingForm, "draft_reading", **stated)
    reading.sheet.choices = choices({title: title for title in contents.sheets})
    return render(
        template,
        policy=policy,
        has_outcome=has_outcome(draft.source.policy),
        file=_stored(draft),
        contents=contents,
        code=code,
        reading=reading,
        upload=UploadForm.restored("draft_upload"),
        most_bytes=MAX_FILE_BYTES,
        products=services.registry.lineup().versions,
        **values,
    )


def _first_page(draft: Draft, anchor: str | None = None) -> str:
    return url_for(".draft_data", id=draft.id, _anchor=anchor)


@step("GET", "/data")
def draft_data(draft: Draft) -> Response | UnsentForm:
    if not (survey := surveyed(draft)):
        return draft_outcome(draft)
    policy = policy_in(draft.source.policy)
    names = {name_key(one.name): one.name for one in survey.columns}
    roles = {role: getattr(policy.data, role) or "" for role in ROLES}
    roles = {role: names.get(name_key(name), name) for role, name in roles.items()}
    loan = filled(LoanForm, "draft_loan", product=policy.product, **roles)
    for role in ROLES:
        fitting = [one.name for one in survey.columns if survey.fault or one.may_be(role)]
        loan[role].choices = choices({"": "None"} | {name: name for name in fitting})
    why_dropped = data_edits.why_dropped(draft.source.policy)
    return _render(
        "data.html", draft, _contents(draft), survey=survey, loan=loan, why_dropped=why_dropped
    )


@step("POST", "/data/loan", back=".draft_data")
def draft_loan(draft: Draft) -> Response | UnsentForm:
    sent, before = request.form, policy_in(draft.source.policy)
    roles = {role: sent[role] for role in ROLES if role in sent}
    for role, name in roles.items():
        if name and [*roles.values()].count(name) > 1:
            raise FieldsError({role: "a column can be only one of these"})
    text = data_edits.with_data(draft.source.policy, roles)
    said = [
        f"the {role} column to {name or 'none'}"
        for role, name in roles.items()
        if name != (getattr(before.data, role) or "")
    ]
    if "product" in sent and (product := checked_product(sent["product"])) != before.product:
        text = with_values(text, {("product",): product})
        said.insert(0, f"the product to {product or 'the default one'}")
    anchor = "loan" if "product" in sent else None
    return change(NewColumns(edit(), text, f"Set {', '.join(said)}"), _first_page(draft, anchor))


@step("GET", "/data/file")
def draft_file(draft: Draft) -> Response:
    return _render("data_file.html", draft, _contents(draft))


@step("POST", "/data/upload", back=".draft_file", max_bytes=MAX_FILE_BYTES)
def draft_upload(draft: Draft) -> Response | UnsentForm:
    upload, files = uploaded_file(), Files(services.database)
    drafts().seen_by(edit())
    for earlier in files.of(draft.id):
        if earlier.id != draft.source.file:  # which stays, for Undo
            files.remove(earlier.id)
    file, text = files.add(draft.id, *upload), draft.source.policy
    if draft.source.file:
        text = data_edits.with_data(text, dict.fromkeys(READING))
    what = f"{'Replaced the file with' if draft.source.file else 'Added the file'} {file.name}"
    return change(NewReading(edit(), text, file.id, what), _first_page(draft))


@step("POST", "/data/reading", back=".draft_file")
def draft_reading(draft: Draft) -> Response | UnsentForm:
    said = {key: request.form[key] for key in READING if key in request.form}
    text, what = data_edits.with_data(draft.source.policy, said), "Changed how the file is read"
    return change(NewReading(edit(), text, draft.source.file, what), _first_page(draft))


@step("GET", "/data/outcome")
def draft_outcome(draft: Draft) -> Response | UnsentForm:
    if not (contents := _contents(draft)).values:
        return draft_file(draft)
    candidates, text = likely_outcomes(contents), draft.source.policy
    lost = has_outcome(text) and not _is_ready(draft, contents)
    if (at := request.args.get("at")) not in candidates:
        return _render("data_outcomes.html", draft, contents, candidates=candidates, lost=lost)
    policy, values = policy_in(text), candidates[at]
    now, shown = policy.outcome, {"product": policy.product or ""}
    shown["window"] = str(now.window_months or "")
    if has_outcome(text) and not lost and name_key(now.column) != name_key(at):
        shown["earlier"] = now.column
    elif has_outcome(text) and not lost:
        groups = {"good": now.good, "bad": now.bad, "ignore": now.ignore}
        known = {fold(level_of(one)): group for group, held in groups.items() for one in held}
        other = "bad" if len(values) == 2 and not now.bad else ""
        shown |= {f"is-{n}": known.get(fold(value), other) for n, (value, _) in enumerate(values)}
        shown["way"] = "repaid" if now.repaid else "approve"
    sent = forms.unsent_fields("draft_set_outcome") or shown
    return _render("data_outcome.html", draft, contents, column=at, values=values, sent=sent)


@step("POST", "/data/outcome", back=".draft_outcome")
def draft_set_outcome(draft: Draft) -> Response | UnsentForm:
    sent, column = request.form, request.args.get("at", "")
    sorting: dict[str, list[str]] = {"good": [], "bad": [], "ignore": []}
    for number, value in enumerate(sent.getlist("value")):
        if (group := sent.get(f"is-{number}", "")) not in sorting:
            raise FieldsError({"values": "say of each value whether it is good, bad or left out"})
        sorting[group].append(value)
    if not (sorting["good"] and sorting["bad"]):
        raise FieldsError({"values": "at least one value must be good, and one bad"})
    if (way := sent.get("way", "")) not in ("repaid", "approve"):
        raise FieldsError({"way": "say what this column records"})
    window = sent.get("window", "").strip()
    if window and not (window.isdecimal() and len(window) < 4 and 1 <= int(window) <= 480):
        raise FieldsError({"window": "the window is a whole number of months, 1 to 480"})
    text = data_edits.with_outcome(draft.source.policy, column, way, sorting)
    text = with_values(text, {("outcome", "window_months"): int(window) if window else None})
    if earlier := sent.get("earlier"):  # an outcome is not known when someone applies
        text = data_edits.with_dropped(text, [earlier])
    if "sheet" in sent:  # or the outcome's name would choose among the sheets
        text = data_edits.with_data(text, {"sheet": sent["sheet"]})
    text = with_values(text, {("product",): checked_product(sent.get("product", ""))})
    task = NewReading(edit(), text, draft.source.file, f"Chose {column} as the outcome")
    return change(task, _first_page(draft))
