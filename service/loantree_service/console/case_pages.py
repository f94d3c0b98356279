"""Finding decisions, and working the queue."""

from flask import request
from marshmallow import Schema, fields, validate
from werkzeug import Response
from wtforms import (
    HiddenField,
    SearchField,
    StringField,
)

from loantree_service.access.keys import ANY_KEY
from loantree_service.access.unsent import UnsentForm
from loantree_service.cases.case import NOTICE_DAYS
from loantree_service.cases.records import OPEN_VERDICTS, Page
from loantree_service.cases.search import VERDICTS, Search, SearchSchema
from loantree_service.cases.state import STATES, WORDS
from loantree_service.console.forms import ChoiceField, Form, unsent, unsent_fields
from loantree_service.console.pages import page, redirect_to, services
from loantree_service.console.templating import render
from loantree_service.errors import InvalidRequestError
from loantree_service.parsing import check, line

PAGE_SIZE = 50
LAST_QUEUE_PAGE = 100  # a later one would cost more, and the queue is worked from its front


class _PagedSearchSchema(SearchSchema):
    cursor = line("The last id of the page before.")


class SearchForm(Form):
    schema = _PagedSearchSchema()
    reference = SearchField()
    name = SearchField()
    outcome = ChoiceField(choices={"": "Any"} | {one: one.capitalize() for one in VERDICTS})
    state = ChoiceField(choices={"": "Any"} | {one: WORDS[one].capitalize() for one in STATES})
    product = ChoiceField()
    version = ChoiceField()
    since = StringField()
    until = StringField()
    cursor = HiddenField()


class _QueueSchema(Schema):
    outcome = fields.String(load_default=None, validate=validate.OneOf(OPEN_VERDICTS))
    waiting = fields.String(load_default=None, validate=validate.OneOf(["applicant"]))
    page = fields.Integer(load_default=1, validate=validate.Range(1, LAST_QUEUE_PAGE))


@page("GET", "/decisions", ANY_KEY)
def search() -> Response:
    form = SearchForm(unsent_fields("search_by_name") or request.args)
    try:
        filters = form.load()
    except InvalidRequestError as error:
        form.add_errors(error.fields)
        return _show_search(form, Page([], None))
    cursor = filters.pop("cursor", None)
    printed = filters.pop("reference", None)  # the one box takes any identifier
    found = services.records.search(Search(**filters, identifier=printed), PAGE_SIZE, cursor)
    if printed and len(found.cases) == 1 and found.cases[0].reference != printed.strip():
        return redirect_to(".decision", id=found.cases[0].id)
    return _show_search(form, found)


@page("POST", "/decisions", ANY_KEY, back=".search")
def search_by_name() -> UnsentForm:
    """A POST, so that nobody's name ends up in an address, and so in a history or a log."""
    return unsent()


def _show_search(form: SearchForm, found: Page) -> Response:
    versions = {one.version: one.version for one in reversed(services.registry.list())}
    form.version.choices = {"": "Any"} | versions
    products = services.registry.products()
    form.product.choices = {"": "Any"} | {one: one for one in products if one}
    filters = {name: value for name, value in form.values().items() if name != "cursor"}
    model = services.registry.lineup().least_made_up()
    response = render(
        "decisions.html",
        model=model,
        found=found,
        form=form,
        filters=filters,
        has_products=len(products) > 1,
    )
    response.status_code = 422 if form.errors else 200
    return response


@page("GET", "/queue", ANY_KEY)
def queue() -> Response:
    """The lender's own work, or with `waiting` the cases in which it is the applicant's turn."""
    given = {name: text for name, text in request.args.items() if text}
    asked, records = check(_QueueSchema(unknown="exclude"), given), services.records
    outcome, waiting, number = asked["outcome"], asked["waiting"], asked["page"]
    sizes, replies = records.queue_sizes(), records.state_counts(["awaiting_applicant"]).total()
    outcomes, start = [outcome] if outcome else OPEN_VERDICTS, (number - 1) * PAGE_SIZE
    if waiting:
        cases, total = records.awaiting_applicant(PAGE_SIZE, start), replies
    else:
        cases, total = (
            records.queue(outcomes, PAGE_SIZE, start),
            sum(map(sizes.__getitem__, outcomes)),
        )
    return render(
        "queue.html",
        cases=cases,
        model=services.registry.lineup().least_made_up(),
        notice_days=NOTICE_DAYS,
        sizes=sizes,
        replies=replies,
        outcome=None if waiting else outcome,
        waiting=waiting,
        number=number,
        more=number < LAST_QUEUE_PAGE and number * PAGE_SIZE < total,
    )
