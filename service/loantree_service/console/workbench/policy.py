"""The policy step: an overview with figures, and a form for each part. `at` is `table:name`."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from flask import abort, g, redirect, request, url_for
from werkzeug import Response

from loantree.policy import policy_in
from loantree_service.access.unsent import UnsentForm
from loantree_service.console import forms
from loantree_service.console.workbench.cutoff_chart import chart_of
from loantree_service.console.workbench.steps import change, edit, render, result, step
from loantree_service.workbench.drafts import Draft
from loantree_service.workbench.policy_fields import Typed, number_text
from loantree_service.workbench.policy_parts import NOUNS, PARTS, Cutoff, Part, Rule, Whole
from loantree_service.workbench.policy_refusals import at_fields, in_words
from loantree_service.workbench.policy_tasks import (
    EditPolicy,
    Figures,
    PolicyFigures,
    learns,
)


class Shown(NamedTuple):
    """A form's text, and its faults. That of the whole form is under ""."""

    typed: Mapping[str, str]
    errors: Mapping[str, str]

    def rows(self, pattern: str, most: int) -> int:
        """How many rows it takes to show each field, such as `c{}-input`, that is filled in."""
        fields = (pattern.format(row) for row in range(most))
        used = [bool(self.typed.get(field)) or field in self.errors for field in fields]
        return max((row + 1 for row in range(most) if used[row]), default=0)


@step("GET", "/policy")
def draft_policy(draft: Draft) -> Response:
    figures, part = _figures(draft), Cutoff(draft.source.policy, "cutoff")
    return _render(
        "policy.html",
        draft,
        part,
        figures,
        form=_shown(part, "draft_cutoff"),
        chart=chart_of(figures.choices) if figures.choices else None,
        problem=in_words(figures.problem, draft.source.policy),
    )


@step("POST", "/policy/cutoff", back=".draft_policy")
def draft_cutoff(draft: Draft) -> Response | UnsentForm:
    text, what = Cutoff(draft.source.policy, "cutoff").changed(Typed(request.form))
    return _change(draft, text, what, "cutoff")


@step("POST", "/policy/move", back=".draft_policy")
def draft_policy_move(draft: Draft) -> Response | UnsentForm:
    if not isinstance(part := _part(draft), Rule):
        abort(404, "That has no order.")
    text, what = part.moved(-1 if "up" in request.form else 1)
    return _change(draft, text, what, anchor(request.args["at"]))


@step("GET", "/policy/edit")
def draft_policy_part(draft: Draft) -> Response:
    if isinstance(part := _part(draft), Cutoff):
        return redirect(url_for(".draft_policy", id=draft.id), 303)
    figures = Figures() if isinstance(part, Whole) else _figures(draft)
    form = _shown(part, "draft_policy_save")
    return _render(f"policy_{part.template}.html", draft, part, figures, form=form)


@step("POST", "/policy/edit", back=".draft_policy_part")
def draft_policy_save(draft: Draft) -> Response | UnsentForm:
    part = _part(draft)
    text, what = part.removed() if "remove" in request.form else part.changed(Typed(request.form))
    return _change(draft, text, what, part.table)


def anchor(at: str) -> str:
    return "p-" + sha256(at.encode()).hexdigest()[:8]


def _part(draft: Draft) -> Part:
    table, _, name = request.args.get("at", "").partition(":")
    if table not in PARTS:
        abort(404, "The policy has no such part.")
    return PARTS[table](draft.source.policy, table, name)


def _figures(draft: Draft) -> Figures:
    return result(PolicyFigures(draft.source))


def _change(draft: Draft, text: str, what: str, place: str) -> Response | UnsentForm:
    """What needs no rows is refused at once, unless the form was begun on another revision."""
    typed = {} if "remove" in request.form else dict(forms.unsent().fields)
    if edit().seen == draft.last.number:
        with at_fields(draft.source.policy, typed):
            policy_in(text)
    then = url_for(".draft_policy", id=draft.id, _anchor=place)
    return change(EditPolicy(edit(), text, what, typed), then)


def _shown(part: Part, view: str) -> Shown:
    if (sent := forms.unsent_fields(view)) is None:
        return Shown(part.shown(), {})
    is_chart = isinstance(part, Cutoff) and "way" not in sent
    return Shown((part.shown() if is_chart else {}) | sent.to_dict(), g.unsent.faults)


def _render(template: str, draft: Draft, part: Part, figures: Figures, **values: Any) -> Response:
    return render(
        template,
        part=part,
        policy=policy_in(draft.source.policy),
        figures=figures,
        learns=learns(draft.source),
        labels={one.name: one.label for one in figures.inputs},
        nouns=NOUNS,
        anchor=anchor,
        number=number_text,
        **values,
    )
