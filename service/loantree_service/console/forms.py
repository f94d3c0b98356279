"""The one way in which a page takes a form.

A form says only which fields a page has. Their checks are in the use case's schema, as for the API.

Every post is answered with a redirect, so Back and Reload never send it again. One that records
nothing is kept unsent, and its page shows it as it was typed. One that records hands the use case
an `Attempt`, which is checked inside the commit.
"""

import secrets
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import wtforms
from flask import abort, g, request
from marshmallow import Schema
from werkzeug import Response
from werkzeug.datastructures import MultiDict

from loantree import FieldsError
from loantree_service.access.unsent import UnsentForm
from loantree_service.errors import ConflictError, KeyReusedError, StaleError
from loantree_service.parsing import check

MAX_FORM_BYTES = 256 * 1024
FOREIGN = (
    "This form is out of date or came from another site, so nothing was changed. "
    "Go back, reload the page and try again. The console needs cookies."
)


def check_post(max_bytes: int = MAX_FORM_BYTES) -> None:
    if request.content_length is None:  # Werkzeug could cut such a body short, silently
        abort(411, "A form must state its length.")
    if request.content_length > max_bytes:
        large = f"The file is over {max_bytes // 10**6} MB. Save it with fewer rows, or zip it."
        long = "That is too much text. Go back and shorten it."
        abort(413, long if max_bytes == MAX_FORM_BYTES else large)
    if request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        abort(403, FOREIGN)


def carries(token: str) -> bool:
    """Whether the post has this token, which no other site can know."""
    return secrets.compare_digest(request.form.get("csrf", "").encode(), token.encode())


class ChoiceField(wtforms.SelectField):
    """It also offers the value that it holds, such as a category that the model has not seen."""

    def iter_choices(self) -> Any:
        choices: list[Any] = list(super().iter_choices())
        if self.data and not any(choice.selected for choice in choices):
            choices.append(wtforms.Choice(self.data, self.data, selected=True, render_kw={}))
        return choices


def choices(labels: Mapping[str, str]) -> list[wtforms.SelectChoice]:
    """From the label of each value."""
    return [wtforms.SelectChoice(value, label) for value, label in labels.items()]


class Form(wtforms.Form):
    """`stale_message` is for a post whose subject has changed since its page was shown."""

    schema: ClassVar[Schema]
    stale_message: ClassVar[str]

    def __init__(self, sent: MultiDict[str, str] | None = None, **options: Any) -> None:
        self.sent = MultiDict(sent or ())
        super().__init__(sent, **options)

    @classmethod
    def with_fields(cls, fields: dict[str, Any]) -> type[Self]:
        return type(cls.__name__, (cls,), fields)

    @classmethod
    def restored(cls, view: str, sent: MultiDict[str, str] | None = None) -> Self:
        """The form as it was posted to `view`, if that is the page's unsent form, or else empty.

        `sent` takes the place of its fields.
        """
        form = cls(sent or unsent_fields(view))
        if form.sent:
            form.add_errors(g.unsent.faults)
            form.form_errors += filter(None, [g.unsent.conflict])
        return form

    def values(self) -> dict[str, Any]:
        """What was filled in. A browser sends the empty fields too."""
        trimmed = {name: v.strip() if isinstance(v, str) else v for name, v in self.data.items()}
        return {name: value for name, value in trimmed.items() if value not in ("", None)}

    def load(self) -> dict[str, Any]:
        return check(self.schema, self.values())

    def locate(self, name: str, fault: str) -> tuple[str, str]:
        """The field at which to show one of the use case's faults, and the words to show."""
        return name, fault

    def add_errors(self, faults: Mapping[str, str]) -> None:
        for name, fault in dict(self.locate(*one) for one in faults.items()).items():
            if name in self:
                self[name].errors = [fault]
            else:
                self.form_errors.append(fault)


class Attempt(NamedTuple):
    """`token` is one showing of a form, and `revision` counts the changes that its page showed."""

    token: str
    revision: int


def attempt() -> Attempt:
    once = request.form.get("once", "")
    if not (once.isalnum() and len(once) <= 64):
        abort(403, FOREIGN)
    return Attempt(once, _seen(request.form))


def submit(
    form: Form, record: Callable[[dict[str, Any], Attempt], Response]
) -> Response | UnsentForm:
    """Answer with `record` on the form's checked values, or else go back to the form."""
    try:
        return record(form.load(), attempt())
    except (StaleError, KeyReusedError):  # the second: this very page has recorded something else
        return unsent(conflict=form.stale_message)
    except FieldsError as error:
        return unsent(faults=dict(error.fields))
    except ConflictError as error:
        return unsent(conflict=str(error))


def unsent(**why: Any) -> UnsentForm:
    """The post, for its page to show."""
    fields = [field for field in request.form.items(multi=True) if field[0] != "csrf"]
    return UnsentForm(str(request.endpoint), fields, **why)


def unsent_fields(view: str) -> MultiDict[str, str] | None:
    """The fields of the page's unsent form, if it was posted to `view`."""
    ours = g.unsent and g.unsent.form == f"{request.blueprint}.{view}"
    return MultiDict(g.unsent.fields) if ours else None


def revision_seen(now: int) -> int:
    """The revision at which the form was begun. The page lists the changes since."""
    return min(_seen(MultiDict(g.unsent.fields)), now) if g.unsent else now


def revision_to_send(now: int) -> int:
    """Only a refusal moves it on: a preview or a field error must leave the check as it was."""
    return now if g.unsent and g.unsent.conflict else revision_seen(now)


def _seen(fields: MultiDict[str, str]) -> int:
    return max(fields.get("seen", 0, type=int), 0)
