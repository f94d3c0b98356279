"""Who has a key: adding a colleague, and revoking a key."""

from typing import Any

from flask import g, request
from werkzeug import Response
from wtforms import StringField

from loantree import FieldsError
from loantree_service.access.keys import ADMINS, holder_name
from loantree_service.access.unsent import UnsentForm
from loantree_service.console.forms import Attempt, ChoiceField, Form, choices, submit, unsent
from loantree_service.console.pages import blueprint, page, redirect_to, services
from loantree_service.console.templating import render
from loantree_service.models.sign_off import is_named

ROLES = {
    "reviewer": "Reviewer: works the queue and issues letters",
    "analyst": "Analyst: builds models, and sees no recorded applicant",
    "submitter": "Submitter: sends applications, and sees their own",
    "admin": "Admin: does everything, and approves versions",
}


class KeyForm(Form):
    name = StringField()
    role = ChoiceField(choices=choices(ROLES))

    def load(self) -> dict[str, Any]:
        values = self.values()
        if not is_named(holder_name(values.get("name", "")) + " (console link)"):
            raise FieldsError({"name": "give the name of the person or system that will hold it"})
        if values.get("role") not in ROLES:
            raise FieldsError({"role": "choose from the list"})
        return values


@page("GET", "/people", ADMINS)
def people() -> Response:
    return _show()


def _show(**made: str) -> Response:
    return render(
        "people.html",
        keys=sorted(services.keys.list(), key=lambda one: bool(one.revoked_at)),
        makers=services.keys.makers(),
        required=services.registry.sign_offs().required,
        form=KeyForm.restored("add_person"),
        made=made,
    )


@page("POST", "/people", ADMINS, back=".people")
def add_person() -> Response | UnsentForm:
    """It answers with the page itself, since a redirect would have to keep the secret."""

    def record(values: dict[str, Any], attempt: Attempt) -> Response:
        secret = services.keys.issue(**values, by=g.holder.actor, token=attempt.token)
        return _show(**values, secret=secret)

    return submit(KeyForm(request.form), record)


@page("POST", "/people/revoke", ADMINS, back=".people")
def revoke_key() -> Response | UnsentForm:
    if (key_id := request.form.get("key", "")) == g.holder.key:
        return unsent(conflict="you are signed in with that key, so another admin must revoke it")
    services.keys.revoke(key_id)
    return redirect_to(".people", done="revocation")


@blueprint.app_template_global()
def second_people(version: str | None = None) -> list[str]:
    """The admins with a key who could approve that version, or else one of the viewer's."""
    sign_offs = services.registry.sign_offs()
    admins = [one for one in services.keys.list() if one.role in ADMINS and not one.revoked_at]
    if version:
        able = [one for one in admins if not sign_offs.bar(version, one.actor)]
    else:
        able = [one for one in admins if sign_offs.could_second(one.actor, g.holder.actor)]
    return list(dict.fromkeys(one.name for one in able))


@blueprint.app_template_global()
def has_own_name() -> bool:
    return is_named(g.holder.actor)
