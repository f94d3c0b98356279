"""From JSON to checked values, with every bad field named."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from typing import Any

import msgspec
from marshmallow import Schema, ValidationError, fields, validate

from loantree.phrases import did_you_mean
from loantree_service.errors import InvalidRequestError, MalformedError
from loantree_service.store import clock
from loantree_service.text import unnumbered

MAX_NAMED_FIELDS = 100
MAX_LINE = 200
# Programs send year 1 or 9999 for "no limit", and a time zone would push those out of range.
_FIRST_DAY, _LAST_DAY = date(1970, 1, 2), date(9000, 1, 1)

# The hook reads 1e999 as infinity, so that it is refused under its field's name.
REQUEST = msgspec.json.Decoder(float_hook=float)

_HINTS = {
    rb"^\xef\xbb\xbf": "leave out the byte order mark",
    rb"NaN|Infinity": "JSON has no NaN or Infinity",
    rb"(?i)\\ud[89ab]..(?!\\ud[c-f])": "a string holds half of a character, such as a cut emoji",
}
# Control characters, lone surrogates, and the marks that reverse the text that follows them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def parse(text: bytes, decoder: msgspec.json.Decoder[Any] = REQUEST) -> Any:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        raise InvalidRequestError({"body": str(error)[:300]}) from error
    except msgspec.DecodeError as error:
        hint = next((f"; {hint}" for sign, hint in _HINTS.items() if re.search(sign, text)), "")
        raise MalformedError(f"the body is not valid JSON: {error}{hint}") from error
    except UnicodeDecodeError as error:
        raise MalformedError("the body is not valid JSON: it must be UTF-8") from error
    except RecursionError as error:
        raise MalformedError("the body's JSON is nested too deeply") from error


def parse_recorded(text: bytes) -> Any:
    """As `REQUEST` reads it. Its hook doubles the time, and few records need it."""
    try:
        return msgspec.json.decode(text)
    except msgspec.ValidationError:
        return REQUEST.decode(text)


def load(schema: Schema, values: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """The fields of `values` that `schema` accepts, and the faults of the others by dotted name."""
    try:
        return schema.load(values), {}
    except ValidationError as error:
        named = islice(_flatten(error.messages), MAX_NAMED_FIELDS)
        faults = {name: _with_hint(name, fault, schema) for name, fault in named}
        return dict(error.valid_data or {}), faults


def check(schema: Schema, values: Any) -> dict[str, Any]:
    """`values` as loaded by `schema`. Raises InvalidRequestError, which names each bad field."""
    loaded, faults = load(schema, values)
    if faults:
        raise InvalidRequestError(faults)
    return loaded


def _flatten(messages: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if not isinstance(messages, dict):
        yield ".".join(path) or "body", " ".join(messages)
        return
    for name, inner in messages.items():
        yield from _flatten(inner, path if name == "_schema" else (*path, str(name)[:200]))


def _with_hint(name: str, fault: str, schema: Schema) -> str:
    if fault != schema.error_messages["unknown"] or "." in name:
        return fault
    return fault.removesuffix(".") + (did_you_mean(name, schema.fields) or ".")


def _one_line(text: str) -> None:
    if not text.strip():
        raise ValidationError("Must not be blank.")
    if _UNPRINTABLE.search(text):
        raise ValidationError("Must be one line, with no control character or lone surrogate.")


def checked_line(value: object) -> str:
    """As the field `line` loads it, at a fifth of the cost."""
    if not (isinstance(value, str) and len(value) <= MAX_LINE):
        raise ValidationError(f"Must be text of at most {MAX_LINE} characters.")
    _one_line(value)
    return value


def line(description: str, *, allow_none: bool = False) -> fields.String:
    """It may be `is_blank` to the eye: that stops a letter, and must not stop a decision."""
    return fields.String(
        allow_none=allow_none,
        validate=[validate.Length(min=1, max=MAX_LINE), _one_line],
        metadata={"description": description},
    )


class Item(fields.String):
    """A line of a list in a letter. It loads `unnumbered`."""

    def __init__(self, description: str) -> None:
        super().__init__(validate=line(description).validate, metadata={"description": description})

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> str:
        words = unnumbered(super()._deserialize(value, attr, data, **kwargs))
        if not any(map(str.isalnum, words)):
            raise ValidationError("Must not be blank.")
        return words


def note(description: str) -> fields.String:
    return fields.String(validate=validate.Length(max=2000), metadata={"description": description})


class Flag(fields.Boolean):
    """True or false, and neither "yes" nor 1."""

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> bool:
        if not isinstance(value, bool):
            raise self.make_error("invalid")
        return value


class Figure(fields.Float):
    """A JSON number, and not text that spells one."""

    def __init__(self, description: str, **options: Any) -> None:
        super().__init__(metadata={"description": description}, **options)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> float:
        if isinstance(value, str):
            raise self.make_error("invalid")
        return super()._deserialize(value, attr, data, **kwargs)


class Day(fields.Date):
    def __init__(self, description: str, **options: Any) -> None:
        super().__init__(metadata={"description": description}, **options)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> date:
        try:
            return msgspec.convert(value, date)
        except msgspec.ValidationError:
            raise ValidationError("Must be a day, such as 2027-01-31.") from None


class Moment(fields.Field[datetime]):
    """A time with its offset, or the lender's day: the day's start, or with `day_ends` its end."""

    def __init__(self, description: str, *, day_ends: bool = False, **options: Any) -> None:
        shapes = [{"format": "date-time"}, {"format": "date"}]
        metadata = {"type": "string", "anyOf": shapes, "description": description}
        super().__init__(metadata=metadata, **options)
        self._into_day = timedelta(days=day_ends)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> datetime:
        try:
            if isinstance(value, str) and len(value) == len("2027-01-31"):
                day = min(max(msgspec.convert(value, date), _FIRST_DAY), _LAST_DAY)
                return clock.start_of(day + self._into_day)
            moment = msgspec.convert(value, datetime)
            if moment.tzinfo is not None:
                return moment.astimezone(UTC)
        except (msgspec.ValidationError, OverflowError):
            pass
        raise ValidationError("Must be a day (2027-01-31) or a time with its offset (…T09:30:00Z).")
