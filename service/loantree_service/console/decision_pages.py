"""One application's page, and what a person does to it there."""

from typing import Any

import msgspec
from flask import g, request
from werkzeug import Response
from wtforms import BooleanField, IntegerField, SelectMultipleField, StringField, TextAreaField

from loantree import Model
from loantree.compliance import STANDARD_REASONS
from loantree_service.access.keys import ADMINS, ANY_KEY, CASEWORKERS, REVIEWERS
from loantree_service.access.unsent import UnsentForm
from loantree_service.cases import holds, reviewing, story, terms
from loantree_service.cases.case import Case, Hold, Withdrawal
from loantree_service.cases.people import people_in
from loantree_service.cases.state import refusal, require
from loantree_service.cases.suggestions import with_suggestions
from loantree_service.console.forms import Attempt, ChoiceField, Form, submit
from loantree_service.console.pages import page, redirect_to, services
from loantree_service.console.templating import render
from loantree_service.console.tree_pages import PREFIX, ApplicantForm, applicant_fields, as_typed
from loantree_service.decisions.auditing import fault_in
from loantree_service.decisions.casework import AMENDMENT
from loantree_service.letters import notices
from loantree_service.letters.case_file import zip_case

_STALE = (
    "this decision changed while you had it open, so nothing was done. "
    "Read what changed, then try again"
)
# The fields of the review that each choice uses. The style sheet hides the others.
_USES = {
    "approved": ("reasons", "conditions", "tier", "exception", "override"),
    "declined": ("reasons",),
    "offer": ("reasons", "offer", "tier", "exception", "override"),
    "incomplete": ("needed",),
}


def _typed_note(**options: Any) -> TextAreaField:
    return TextAreaField(default="", filters=[lambda text: "\n".join(text.splitlines())], **options)


class ReviewForm(Form):
    schema = reviewing.ReviewSchema()
    stale_message = (
        "this decision changed while you had it open, so your review was not recorded. "
        "Read what changed, then record your review again if it still stands"
    )
    model: Model
    decision = StringField()
    standard = SelectMultipleField(default=())
    reasons = TextAreaField(default="")
    needed = TextAreaField(default="")
    conditions = TextAreaField(default="")
    offer = StringField()
    offered = ChoiceField()
    tier = ChoiceField()
    exception = StringField()
    override = BooleanField()
    note = _typed_note()

    def values(self) -> dict[str, Any]:
        values, choice = super().values(), self["decision"].data
        for name in ("reasons", "needed", "conditions"):
            values[name] = [*filter(None, map(str.strip, self[name].data.splitlines()))]
        values["reasons"][:0] = self._standard()
        if choice == "offer":
            feature, typed = (
                self.model.all_inputs.get(values.get("offered", "")),
                values.get("offer"),
            )
            offer = {feature.name: feature.retyped(typed or "")} if feature else {}
            values |= {"decision": "declined", "offer": offer}
        used = ("decision", "note", *_USES.get(choice, ["reasons"]))
        return {name: value for name, value in values.items() if name in used}

    def locate(self, name: str, fault: str) -> tuple[str, str]:
        plain = {"decision": "Choose what to do.", "reasons": "Give one to six reasons."}
        field, _, position = name.partition(".")
        if not position.isdecimal():
            return field, plain.get(name, fault)
        ticked = len(self._standard()) if field == "reasons" else 0
        return field, f"Line {int(position) + 1 - ticked}: {fault}"

    def _standard(self) -> list[str]:
        return [] if self["decision"].data == "approved" else list(self["standard"].data)


class WithdrawalForm(Form):
    schema = reviewing.WithdrawalSchema()
    stale_message = _STALE
    note = StringField(name="how")  # each form on the page has a note


class HoldForm(Form):
    schema = holds.HoldSchema()
    stale_message = _STALE
    held = BooleanField()
    hold = IntegerField()
    note = StringField(name="matter")


class AmendmentForm(ApplicantForm):
    """`recorded` is what its fields held at first, and only those that differ are sent."""

    schema = AMENDMENT
    stale_message = _STALE
    model: Model
    recorded: dict[str, str]
    note = _typed_note()

    def values(self) -> dict[str, Any]:
        changes = {
            name: value
            for name, value in self.applicant(self.model).items()
            if (self[PREFIX + name].data or "").strip() != self.recorded.get(PREFIX + name)
        }
        return {"applicant": changes, "note": self["note"].data.strip()}

    def locate(self, name: str, fault: str) -> tuple[str, str]:
        return name.replace("applicant.", PREFIX, 1), fault


@page("GET", "/decisions/<id>", ANY_KEY)
def decision(id: str) -> Response:
    hold, review = HoldForm.restored("hold"), ReviewForm.restored("review")
    withdrawal = WithdrawalForm.restored("withdraw")
    cases = services.records.application(id)
    case, last = next(one for one in cases if one.id == id.lower()), cases[-1]
    model, applicant = services.registry.get(case.version), case.application["applicant"]
    values = model.read_recorded(applicant)
    _prepare_review(review, case, model)
    return render(
        "decision.html",
        case=case,
        cases=cases,
        model=model,
        decision=with_suggestions(case.decision, case, model),
        values=values,
        applicant=applicant,
        people=people_in(notices.details_of(case)),
        text=reviewing.final_rule_text(case, model),
        next_steps=list(story.what_next(last, services.registry.get(last.version))),
        events=story.entries(case, model),
        story=[(one, story.entries(one, services.registry.get(one.version))) for one in cases],
        notices=notices.history(case),
        replay_fault=fault_in(case, services.registry),
        allows=lambda action: not refusal(case, action),
        may_hold=g.holder.role in ADMINS,
        may_review=g.holder.role in REVIEWERS,
        form=next((one for one in (hold, withdrawal) if one.sent), review),
        hold=hold,
        review=review,
        withdrawal=withdrawal,
        standard_reasons=STANDARD_REASONS,
        to_override=reviewing.to_override(model, case.decision),
    )


def _prepare_review(form: ReviewForm, case: Case, model: Model) -> None:
    """It starts from what stands, so that an offer or a condition ends only when it is removed."""
    values = model.read_recorded(case.application["applicant"])
    form.offered.choices = {one.name: one.label for one in terms.offerable(model, values)}
    tiers = {one.name: one.name for one in model.policy.tiers}
    if tiers:
        usual = "As it stands" if case.review and case.terms else "As the rate sheet gives"
        tier = case.terms.tier if case.terms else model.sheet_tier(values)
        tiers = {"": usual + (f": {tier}" if tier else "")} | tiers
    form.tier.choices = tiers
    if not form.sent:
        form.conditions.data = "\n".join(case.conditions)
        if offer := case.open_offer:
            form.offered.data = offer.feature
            form.offer.data = as_typed(model, {offer.feature: offer.amount})[PREFIX + offer.feature]


@page("POST", "/decisions/<id>", REVIEWERS, back=".decision")
def review(id: str) -> Response | UnsentForm:
    def record(values: dict[str, Any], attempt: Attempt) -> Response:
        given = reviewing.Ruling(**values)
        case = services.casework.review(id, given, g.holder.actor, *attempt)
        if given.action == "ask" and case.notified_on:
            return redirect_to(".letter", id=id, done="issued")
        return redirect_to(".decision", id=id, done="review")

    form = ReviewForm(request.form)
    form.model = services.registry.get(services.records.get(id).version)
    return submit(form, record)


@page("POST", "/decisions/<id>/withdrawal", CASEWORKERS, back=".decision")
def withdraw(id: str) -> Response | UnsentForm:
    def record(values: dict[str, Any], attempt: Attempt) -> Response:
        reviewing.withdraw(services.records, id, Withdrawal(**values), g.holder.actor, *attempt)
        return redirect_to(".decision", id=id, done="withdrawn")

    return submit(WithdrawalForm(request.form), record)


@page("POST", "/decisions/<id>/hold", ADMINS, back=".decision")
def hold(id: str) -> Response | UnsentForm:
    def record(values: dict[str, Any], attempt: Attempt) -> Response:
        given = Hold(**values)
        holds.change(services.records, id, given, g.holder.actor, *attempt)
        return redirect_to(".decision", id=id, done="held" if given.held else "lifted")

    return submit(HoldForm(request.form), record)


@page("GET", "/decisions/<id>/amendment", CASEWORKERS)
def amendment(id: str) -> Response:
    """With `offer` in the address, the form starts with the open offer taken up."""
    case = services.records.get(id)
    model = services.casework.model_to_amend(case if g.unsent else require(case, "amend")).model
    form = AmendmentForm.with_fields(applicant_fields(model)).restored("amend")
    if not form.sent:
        offer = case.open_offer if "offer" in request.args else None
        form.process(data=_recorded(case, model, {offer.feature: offer.amount} if offer else {}))
    own = services.registry.get(case.version)
    return render(
        "amendment.html",
        case=case,
        model=model,
        form=form,
        prefix=PREFIX,
        next_steps=list(story.what_next(case, own)),
        events=story.entries(case, own),
    )


@page("POST", "/decisions/<id>/amendment", CASEWORKERS, back=".amendment")
def amend(id: str) -> Response | UnsentForm:
    def record(values: dict[str, Any], attempt: Attempt) -> Response:
        changes = msgspec.json.encode(values)
        answers = services.casework.amend(id, changes, g.holder.actor, *attempt)
        return redirect_to(".decision", id=answers.only.id, done="amended")

    case = services.records.get(id)
    shown = services.registry.get(request.args.get("version") or case.version)
    form = AmendmentForm.with_fields(applicant_fields(shown))(request.form)
    form.model, form.recorded = shown, _recorded(case, shown, {})
    return submit(form, record)


def _recorded(case: Case, model: Model, changes: dict[str, float]) -> dict[str, str]:
    """The form's fields, less any that a newer `model` needs and the application never gave."""
    own, sent = services.registry.get(case.version), case.application["applicant"]
    unread = {name: "" if one is None else str(one) for name, one in sent.items()}
    values = {
        **dict.fromkeys(model.optional_inputs),
        **unread,
        **own.read_recorded(sent),
        **changes,
    }
    typed = as_typed(model, values)
    return {name: text for name, text in typed.items() if name.removeprefix(PREFIX) in values}


@page("GET", "/decisions/<id>/file", ANY_KEY)
def case_file(id: str) -> Response:
    packed = zip_case(id.lower(), services.records.application(id), services.registry.get)
    saved = {"Content-Disposition": f'attachment; filename="case-{id.lower()}.zip"'}
    return Response(packed, headers=saved, mimetype="application/zip")
