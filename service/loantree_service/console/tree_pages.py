"""The tree, and trying an applicant on it. Nothing here is recorded."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from flask import g, request
from werkzeug import Response
from wtforms import Field, StringField

from loantree import InvalidApplicantError, Model
from loantree.drawing import Point, plane_inputs
from loantree.values import Feature, Value, plain
from loantree_service.access.keys import ANALYSTS, ANY_KEY
from loantree_service.access.unsent import UnsentForm
from loantree_service.console.forms import ChoiceField, Form, unsent, unsent_fields
from loantree_service.console.letter_pages import previewed
from loantree_service.console.pages import (
    page,
    redirect_to,
    requested_model,
    services,
    show_product,
)
from loantree_service.console.templating import render
from loantree_service.letters.action_taken import ActionTaken

DOTS = 1000
NOBODY = {"recipient": {"name": "[The applicant’s name]", "address": ["[Their address]"]}}
PREFIX = "input."  # keeps the lender's columns apart from the form's own names


class ApplicantForm(Form):
    """It is given a field for each input of a model, and the model checks the values."""

    def applicant(self, model: Model) -> dict[str, str | None]:
        """Numbers are taken as the page writes them, even if training had decimal commas."""
        return {
            name: feature.retyped((self[PREFIX + name].data or "").strip()) or None
            for name, feature in model.all_inputs.items()
        }

    def locate(self, name: str, fault: str) -> tuple[str, str]:
        return PREFIX + name, fault


@page("GET", "", ANY_KEY)
def tree() -> Response:
    lineup, builds = services.registry.lineup(), g.holder.role in ANALYSTS
    if builds and not (lineup.versions or request.args or services.registry.history()):
        return redirect_to(".workbench")
    model = requested_model()
    return render(
        "tree.html",
        model=model,
        live=_live_beside(model),
        first_run=builds and (model.policy.sample or not lineup.versions) and lineup.is_first_run,
        points=list(_dots(model)) if plane_inputs(model) else [],
        approved=sum(rule.rows or 0 for rule in model.rules() if rule.decision == "approved"),
    )


def _live_beside(model: Model) -> str | None:
    return services.registry.live_version(services.registry.product_of(model))


def _dots(model: Model) -> Iterator[Point]:
    """Its product's latest applicants whom the viewer may see, less any that it cannot read."""
    product = services.registry.product_of(model)
    for *_, applicant in services.records.recent_applicants(DOTS, product):
        with suppress(InvalidApplicantError):
            yield Point(model.read_recorded(applicant))


@page("GET", "/try", ANY_KEY)
def try_form() -> Response:
    """`like` names a recorded decision to start from, with the version that made it."""
    if like := request.args.get("like"):
        case = services.records.get(like)
        model, applicant = services.registry.get(case.version), case.application["applicant"]
        show_product(services.registry.product_of(model))
        return _decide(model, as_typed(model, model.read_recorded(applicant)))
    model = requested_model()
    if typed := unsent_fields("try_applicant"):
        return _decide(model, typed.to_dict())
    return _show(model, _form(model, as_typed(model, model.example())))


@page("POST", "/try", ANY_KEY, back=".try_form")
def try_applicant() -> UnsentForm:
    """A POST, so that nobody's details end up in an address, and so in a history or a log."""
    return unsent()


def _decide(model: Model, typed: dict[str, str]) -> Response:
    form = _form(model, typed)
    applicant = form.applicant(model)
    try:
        values = model.read(applicant)
    except InvalidApplicantError as error:
        form.add_errors(error.fields)
        return _show(model, form)
    decision, letter = model.explain(values), None
    if decision.decision in ("declined", "incomplete"):
        letter = previewed(ActionTaken(model, decision, applicant, NOBODY))
    changed = [as_typed(model, values | one.changes) for one in decision.would_approve_if]
    return _show(model, form, decision=decision, values=values, letter=letter, changed=changed)


def _show(model: Model, form: Form, **result: Any) -> Response:
    live = _live_beside(model)
    response = render("try.html", model=model, live=live, form=form, **result)
    response.status_code = 422 if form.errors else 200
    return response


def _form(model: Model, typed: dict[str, str]) -> ApplicantForm:
    return ApplicantForm.with_fields(applicant_fields(model))(data=typed)


def applicant_fields(model: Model) -> dict[str, Field]:
    """They are in the policy's order, which is the lender's own."""
    names = dict.fromkeys([*model.policy.inputs, *model.all_inputs])
    inputs = [model.all_inputs[name] for name in names if name in model.all_inputs]
    return {PREFIX + one.name: _field(one) for one in sorted(inputs, key=lambda one: one.optional)}


def _field(feature: Feature) -> Field:
    levels = sorted(filter(None, feature.input.levels))
    if feature.input.kind == "category":
        choices = {level or "": feature.show(level) for level in [*levels, None]}
        return ChoiceField(feature.label, choices=choices)
    hints = [f"In {feature.unit}."] if feature.unit else []
    if feature.optional:
        hints.insert(0, "Optional.")
    if feature.flag:
        hints.append("Yes or no.")
    elif seen := feature.input.percentiles:
        hints.append(f"Training had {plain(seen[0], ',')} to {plain(seen[-1], ',')}.")
    if feature.spec.bands:
        hints.append(f"Bands: {' | '.join(feature.spec.bands)}.")
    levels = [level for level in levels if level not in feature.spec.bands]
    if codes := dict.fromkeys([*(feature.spec.codes or ()), *levels]):
        hints.append(f"Codes: {', '.join(map(feature.spell, codes))}.")
    if feature.spec.blank and not feature.optional:
        hints.append(f"Empty means {feature.spec.blank}.")
    return StringField(feature.label, description=" ".join(hints))


def as_typed(model: Model, values: Mapping[str, Value]) -> dict[str, str]:
    """An applicant as a person would type them into the form."""
    return {PREFIX + name: _text(values.get(name)) for name in model.all_inputs}


def _text(value: Value) -> str:
    return (value or "") if value is None or isinstance(value, str) else plain(value)
