"""What a letter needs beyond the decision: who gets it, and which credit report was used.

Every field is optional, since details may follow the decision. The letter says what it lacks.
"""

from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from loantree_service.validation import line

MAX_ADDRESS_LINES = 6
MAX_CO_APPLICANTS = 5
MAX_KEY_FACTORS = 5


class Address(fields.Field[list[str]]):
    """A list of lines, or one string with line breaks. Loads as a list without empty lines."""

    _lines = fields.List(line("One line."), validate=validate.Length(1, MAX_ADDRESS_LINES))

    def __init__(self) -> None:
        text = {"type": "string", "minLength": 1}
        lines = {"type": "array", "items": {"type": "string"}, "minItems": 1}
        description = f"Up to {MAX_ADDRESS_LINES} lines: a list, or a string with line breaks."
        super().__init__(metadata={"description": description, "oneOf": [text, lines]})

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> list[str]:
        lines = value.splitlines() if isinstance(value, str) else value
        if not isinstance(lines, list):
            raise ValidationError("Must be a string or a list of lines.")
        filled = [each for each in lines if not isinstance(each, str) or each.strip()]
        self._lines.deserialize(filled[: MAX_ADDRESS_LINES + 1])
        return filled


def _score(**options: Any) -> fields.Integer:
    return fields.Integer(strict=True, validate=validate.Range(0, 9999), **options)


class RecipientSchema(Schema):
    name = line("The name as it goes on the envelope.")
    address = Address()


class ReportingAgencySchema(Schema):
    name = line("The consumer reporting agency.")
    address = Address()
    phone = line("Its telephone number: toll-free, for a nationwide agency.")


class CreditReportSchema(Schema):
    agency = fields.Nested(ReportingAgencySchema)
    score = _score(
        allow_none=True,
        metadata={"description": "The credit score, or null when the agency had none."},
    )
    score_range = fields.List(
        _score(),
        validate=validate.Length(equal=2),
        metadata={"description": "The lowest and highest possible scores."},
    )
    score_date = fields.Date(
        error_messages={"invalid": "Must be a date such as 2024-01-31."},
        metadata={"description": "The day the score was made."},
    )
    score_provider = line("Who supplied the score, when that is not the agency.")
    key_factors = fields.List(
        line("A factor that lowered the score."),
        validate=validate.Length(max=MAX_KEY_FACTORS),
        metadata={"description": "In order of importance: four, or five when one is inquiries."},
    )

    @validates_schema
    def score_is_in_its_range(self, report: dict[str, Any], **_: Any) -> None:
        if "score_range" not in report:
            return
        low, high = report["score_range"]
        if low >= high:
            raise ValidationError("Must be [lowest, highest].", "score_range")
        if report.get("score") is not None and not low <= report["score"] <= high:
            raise ValidationError(f"Must be within score_range, {low} to {high}.", "score")


class PersonSchema(Schema):
    recipient = fields.Nested(RecipientSchema, allow_none=True)
    credit_report = fields.Nested(CreditReportSchema, allow_none=True)


class DetailsSchema(PersonSchema):
    co_applicants = fields.List(
        fields.Nested(PersonSchema),
        allow_none=True,
        validate=validate.Length(max=MAX_CO_APPLICANTS),
        metadata={"description": "Each gets a letter of their own, with only their own score."},
    )


def prefix(person: int) -> str:
    """What the names of one person's fields start with. Person 0 is the applicant."""
    return f"co_applicants.{person - 1}." if person else ""
