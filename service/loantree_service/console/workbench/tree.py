"""The tree step: growing a tree, and working on it one node at a time.

`?at=` names the node by its place, and after a dot the input whose form is shown.
"""

import re
from typing import Any, get_args

from flask import request, url_for
from marshmallow import Schema, fields, validate
from werkzeug import Response
from wtforms import StringField

from loantree import Verdict
from loantree.outline import without_footer
from loantree.policy import policy_in
from loantree_service.access.unsent import UnsentForm
from loantree_service.console import forms
from loantree_service.console.pages import services
from loantree_service.console.workbench.steps import change, drafts, edit, render, result, step
from loantree_service.workbench.data_edits import has_outcome
from loantree_service.workbench.drafts import Draft
from loantree_service.workbench.figures import compared_version
from loantree_service.workbench.policy_text import with_values
from loantree_service.workbench.tree_edits import Ask, Decide, Grow, GrowBelow, Mend, Rewrite
from loantree_service.workbench.tree_view import ShowTree

VERDICTS: dict[str, Verdict] = {one: one for one in get_args(Verdict)}


def _whole(least: int, most: int) -> fields.Integer:
    fault = f"give a whole number from {least:,} to {most:,}, or leave it empty"
    within = validate.Range(least, most, error=fault)
    return fields.Integer(validate=within, error_messages={"invalid": fault})


class GrowthForm(forms.Form):
    schema = Schema.from_dict(
        {"max_leaves": _whole(2, 1024), "max_depth": _whole(1, 32), "min_leaf": _whole(1, 10**7)}
    )()
    max_leaves, max_depth, min_leaf = StringField(), StringField(), StringField()


def _at() -> tuple[str, str]:
    place, _, name = request.args.get("at", "").partition(".")
    return place if re.fullmatch("[LR]{1,32}", place) else "", name


def _to_node(draft: Draft) -> str:
    place = _at()[0]
    return url_for(".draft_tree", id=draft.id, at=place or None, _anchor=f"node-{place}")


@step("GET", "/tree")
def draft_tree(draft: Draft) -> Response:
    source, policy = draft.source, policy_in(draft.source.policy)
    learns, form = has_outcome(source.policy), GrowthForm.restored("draft_grow")
    for field in () if form.sent else form:
        field.data = str(getattr(policy.tree, field.name) or "")
    values: dict[str, Any] = {"learns": learns, "form": form, "repaid": not policy.outcome.approve}
    if (source.file and not learns) or (learns and not source.outline):
        return render("tree_start.html", **values)
    live = compared_version(services.registry, draft) if source.file else None
    view = result(ShowTree(source, drafts().source_before(draft), live, *_at()))
    return render(
        "tree.html", view=view, live=live, typed=forms.unsent_fields("draft_ask"), **values
    )


@step("POST", "/tree/grow", back=".draft_tree")
def draft_grow(draft: Draft) -> Response | UnsentForm:
    given = (form := GrowthForm(request.form)).load()
    settings = {("tree", field.name): given.get(field.name) for field in form}
    task = Grow(edit(), with_values(draft.source.policy, settings))
    return change(task, url_for(".draft_tree", id=draft.id))


@step("POST", "/tree/mend", back=".draft_tree")
def draft_mend(draft: Draft) -> Response | UnsentForm:
    return change(Mend(edit()), url_for(".draft_tree", id=draft.id))


@step("POST", "/tree/question", back=".draft_tree")
def draft_ask(draft: Draft) -> Response | UnsentForm:
    form = request.form
    first = tuple(one for one in form.getlist("first", int) if 0 <= one < 2**16)
    asked = form.get("input", ""), form.get("limit", ""), form.get("side") == "at_most", first
    decisions = tuple(VERDICTS[form[one]] for one in ("yes", "no") if form.get(one) in VERDICTS)
    task = Ask(edit(), _at()[0], *asked, decisions if len(decisions) == 2 else ())
    return change(task, _to_node(draft))


@step("POST", "/tree/leaf", back=".draft_tree")
def draft_decide(draft: Draft) -> Response | UnsentForm:
    decision = VERDICTS.get(request.form.get("decision", ""))
    return change(Decide(edit(), _at()[0], decision), _to_node(draft))


@step("POST", "/tree/branch", back=".draft_tree")
def draft_grow_below(draft: Draft) -> Response | UnsentForm:
    return change(GrowBelow(edit(), _at()[0]), _to_node(draft))


@step("GET", "/tree/outline")
def draft_outline(draft: Draft) -> Response:
    typed = forms.unsent_fields("draft_rewrite")
    text = typed.get("outline", "") if typed else without_footer(draft.source.outline)
    return render("tree_outline.html", text=text.strip("\r\n"))


@step("POST", "/tree/outline", back=".draft_outline")
def draft_rewrite(draft: Draft) -> Response | UnsentForm:
    task = Rewrite(edit(), request.form.get("outline", ""))
    return change(task, url_for(".draft_tree", id=draft.id))
