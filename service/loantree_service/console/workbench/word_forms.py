"""The forms of the words step. Each saves only the fields that somebody altered.

A form carries a digest of every value that it showed. So when it is sent again after a colleague's
change, the fields that were left alone do not undo that change.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from flask import g
from msgspec import to_builtins
from werkzeug.datastructures import MultiDict
from wtforms import BooleanField, StringField, TextAreaField

from loantree import FieldsError
from loantree.policy import Agency, Policy
from loantree_service.console.forms import ChoiceField, Form, unsent_fields
from loantree_service.letters.lender import AGENCIES
from loantree_service.letters.wording import built_in
from loantree_service.workbench.words import short_id

LONGEST_LINE, MOST_LINES, LONGEST_PASSAGE, MOST_AGENCIES = 200, 6, 10_000, 4
PASSAGES = {
    f"letters.{table}.{name}": text.strip()
    for table, texts in built_in().items()
    for name, text in texts.items()
}
_PRICING = {
    "": "When there is a rate sheet and a credit score",
    "score_disclosure": "Always",
    "none": "Never: we send our own pricing notice, or owe none",
}
_AGENCY_FIELDS = [f"agency.{key}" for key in (*AGENCIES, "name", "address")]
_LETTER_TICKS = ("letters.thresholds", "letters.would_approve_if", "letters.home_secured")
_TICKS = ("likely", "sample", *_LETTER_TICKS, *(f"agency.{key}" for key in AGENCIES))
_PROSE = ("lender.address", "lender.state_notice", "agency.address", *PASSAGES)


def altered(sent: MultiDict[str, str]) -> dict[str, str]:
    """A box that is not ticked is not sent, so those that were ticked are looked for."""
    shown = set(sent.get("shown", "").split())
    values = {name: "" for name in _TICKS if short_id(name, "y") in shown}
    values |= {name: _plain(value) for name, value in sent.items()}
    return {name: value for name, value in values.items() if short_id(name, value) not in shown}


def form_of(view: str, stated: Mapping[str, str], choices: Mapping[str, Any] = {}) -> Form:
    """With the `stated` values, and over them what was altered in a post to `view` that failed."""

    def field(name: str) -> Any:
        if name in choices:
            return ChoiceField(choices=choices[name])
        kind = BooleanField if name in _TICKS else TextAreaField if name in _PROSE else StringField
        return kind()

    stated = {
        name: _plain(text) if name in _PROSE else " ".join(text.split())
        for name, text in stated.items()
    }
    sent = unsent_fields(view)
    fields = {name: field(name) for name in [*stated, "shown"]}
    shown = " ".join(short_id(*one) for one in stated.items())
    form = Form.with_fields(fields)(
        data=stated | (altered(sent) if sent else {}) | {"shown": shown}
    )
    form.add_errors(g.unsent.faults if sent else {})
    return form


def lender_form(view: str, policy: Policy) -> Form:
    lender, agencies = policy.lender, _agencies(policy)
    own = next((one for one in agencies if isinstance(one, Agency)), None)
    stated = {
        f"lender.{key}": getattr(lender, key) or ""
        for key in ("name", "phone", "signer", "state_notice")
    }
    stated |= {f"agency.{key}": "y" * (key in agencies) for key in AGENCIES}
    stated |= {"lender.address": "\n".join(lender.address), "sample": "y" * policy.sample}
    stated["agency.name"] = own.name if own else ""
    stated["agency.address"] = "\n".join(own.address) if own else ""
    return form_of(view, stated)


def lender_values(policy: Policy, sent: MultiDict[str, str]) -> dict[str, Any]:
    """By the policy's field. Raises FieldsError."""
    typed = altered(sent)
    _check_lengths(typed)
    values: dict[str, Any] = {
        field: _lines(text) if field == "lender.address" else text
        for field, text in typed.items()
        if field in (f"lender.{key}" for key in policy.lender.__struct_fields__)
    }
    if typed.get("sample") == "":
        values["sample"] = None
    if not typed.keys().isdisjoint(_AGENCY_FIELDS):
        values["lender.agency"] = _agency(policy, sent)
    return {field: value or None for field, value in values.items()}


def letters_form(view: str, policy: Policy) -> Form:
    letters = policy.letters
    stated = {field: "y" * getattr(letters, field.split(".")[1]) for field in _LETTER_TICKS}
    stated["letters.days_to_complete"] = str(letters.days_to_complete)
    stated["letters.pricing"] = letters.pricing or ""
    for field, usual in PASSAGES.items():
        _, table, name = field.split(".")
        stated[field] = getattr(getattr(letters, table), name) or usual
    return form_of(view, stated, {"letters.pricing": _PRICING})


def letters_values(sent: MultiDict[str, str]) -> dict[str, Any]:
    """By the policy's field. A passage that is cleared, or is the built-in one, is not stated."""
    typed = altered(sent)
    _check_lengths(typed)
    values: dict[str, Any] = {name: bool(typed[name]) for name in _LETTER_TICKS if name in typed}
    values |= {n: typed[n] != PASSAGES[n] and typed[n] for n in PASSAGES if n in typed}
    if "letters.pricing" in typed:
        values["letters.pricing"] = typed["letters.pricing"]
    if (days := typed.get(field := "letters.days_to_complete")) is not None:
        if not (days.isdecimal() and len(days) <= 3 and 1 <= int(days) <= 365):
            raise FieldsError({field: "Give a whole number from 1 to 365."})
        values[field] = int(days)
    return {field: value or None for field, value in values.items()}


def _agencies(policy: Policy) -> Iterable[str | Agency]:
    agency = policy.lender.agency
    return agency if isinstance(agency, tuple) else (agency,) if agency else ()


def _agency(policy: Policy, sent: MultiDict[str, str]) -> Any:
    """The form has room for one agency of the lender's own. Any further ones are kept."""
    chosen: list[Any] = [key for key in AGENCIES if sent.get(f"agency.{key}")]
    name, address = _plain(sent.get("agency.name", "")), _lines(sent.get("agency.address", ""))
    if bool(name) != bool(address):
        raise FieldsError({f"agency.{'address' if name else 'name'}": "The letter needs this too."})
    chosen += [{"name": name, "address": address}] * bool(name)
    chosen += [to_builtins(one) for one in _agencies(policy) if isinstance(one, Agency)][1:]
    if len(chosen) > MOST_AGENCIES:
        raise FieldsError({"agency": f"A letter names at most {MOST_AGENCIES} agencies."})
    return chosen[0] if len(chosen) == 1 else chosen


def _check_lengths(typed: Mapping[str, str]) -> None:
    faults = {}
    for field, text in typed.items():
        if field in _PROSE and not field.endswith(".address"):
            if len(text) > LONGEST_PASSAGE:
                faults[field] = f"Keep it within {LONGEST_PASSAGE:,} characters."
        elif field.startswith(("lender.", "agency.")):
            if len(lines := _lines(text)) > MOST_LINES:
                faults[field] = f"Keep it within {MOST_LINES} lines."
            elif any(len(line) > LONGEST_LINE for line in lines):
                faults[field] = f"Keep each line within {LONGEST_LINE} characters."
    if faults:
        raise FieldsError(faults)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").strip()
