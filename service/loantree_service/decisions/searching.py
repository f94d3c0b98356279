"""The filters of a search, the same over HTTP and on the command line."""

from marshmallow import Schema, fields, validate

from loantree_service.store.records import OUTCOMES
from loantree_service.validation import Moment, line


class SearchSchema(Schema):
    """Loads as the fields of `Search`."""

    reference = line("Exactly as it was sent.")
    name = line("The first and last name of anyone to whom a letter is addressed.")
    outcome = fields.String(
        validate=validate.OneOf(OUTCOMES),
        metadata={"description": "The model's own decision, before any review."},
    )
    version = line("The model version that decided.")
    since = Moment("Decided on or after this day (UTC) or time.")
    until = Moment("Decided on or before this day (UTC), or before this time.", day_ends=True)
