"""A file's rows as requests for letters. No row may address somebody else's decision."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from typing import Any, TypeVar

from loantree import DataError, LoantreeError
from loantree.values import SHEET_ERRORS, fold
from loantree_service.cases.case import Case
from loantree_service.cases.people import name_of, people_in, person_key
from loantree_service.cases.records import Records
from loantree_service.cases.sheets import Faults, Sheet
from loantree_service.letters.addresses import address_columns, address_in
from loantree_service.letters.details import (
    AGENCIES,
    AGENCY,
    MAX_CO_APPLICANTS,
    TEXTS,
    DetailsSchema,
    from_form,
    prefix,
)
from loantree_service.letters.mail_runs import MailRuns, Run
from loantree_service.letters.notices import details_of
from loantree_service.parsing import check

T = TypeVar("T")

_DETAILS = DetailsSchema()
_DATE = "credit_report.score_date"
_PLAIN_NAMES = ("name", "full_name", "applicant_name", "borrower_name")
_ADDRESSED = [
    prefix(person) + owner
    for person in range(1 + MAX_CO_APPLICANTS)
    for owner in ("recipient", *AGENCIES)
]


def issue_rows(
    rows: Sheet, mail: MailRuns, reference: str | None, by: str, most: float
) -> tuple[Run, list[str], Faults]:
    """The run, the decisions whose rows had no fault, and the faults of the other rows."""
    owed, faults = mailing_list(rows, mail.notices.records, reference)
    run, refused = mail.issue(dict(owed.values()), by, most=most)
    faults |= {row: refused[one] for row, (one, _) in owed.items() if one in refused}
    return run, [one for one, _ in owed.values() if one not in refused], faults


def mailing_list(
    rows: Sheet, records: Records, reference: str | None
) -> tuple[dict[int, tuple[str, dict[str, Any]]], Faults]:
    """By row: the decision that is owed a notice, with its details, and what stops other rows."""
    from loantree.tables import possible_days  # a service starts without pandas

    columns = _by_field(rows.columns)
    dated = (cells for name, cells in columns.items() if name.endswith(_DATE))
    days = possible_days(list(chain.from_iterable(dated)), rows.date_order)
    in_parts = {owner: parts for owner in _ADDRESSED if (parts := address_columns(columns, owner))}
    plain = {} if "recipient" in in_parts else address_columns(columns, "")
    owed: dict[int, tuple[str, dict[str, Any]]] = {}
    faults: Faults = {}
    claims: dict[str, list[int]] = defaultdict(list)
    for row, cases in rows.cases(records, range(len(next(iter(rows.columns.values())))), reference):
        try:
            if (case := _only(cases)).calls_for_letter:
                claims[case.id].append(row)
                form = {name: one[row] for name, one in columns.items()}
                form |= _addresses(form, in_parts) | _from_plain_columns(form, plain, case)
                details = _with_recorded(_details(form, days), case)
                if not rows.gives_id(row, case):
                    _refuse_stranger(case, details)
                owed[row] = case.id, details
        except LoantreeError as error:
            faults[row] = error
    for rivals in claims.values():
        if len(rivals) > 1:
            faults |= dict.fromkeys(rivals, DataError(f"{len(rivals)} rows name the same decision"))
    return {row: one for row, one in owed.items() if row not in faults}, faults


def _addresses(row: Mapping[str, str], in_parts: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    found = {f"{owner}.address": address_in(row, parts) for owner, parts in in_parts.items()}
    return {field: address for field, address in found.items() if address}


def _from_plain_columns(
    row: Mapping[str, str], parts: Mapping[str, str], case: Case
) -> dict[str, str]:
    """Columns such as `street` do not say whose they are, so they give way to the application."""
    applied = case.application.get("recipient") or {}
    if not parts or applied.get("address") or row.get("recipient.address", "").strip():
        return {}
    found = {"recipient.address": address_in(row, parts)}
    if not (applied.get("name") or row.get("recipient.name", "").strip()):
        found["recipient.name"] = next((row[one] for one in _PLAIN_NAMES if one in row), "")
    return found


def _with_recorded(details: dict[str, Any], case: Case) -> dict[str, Any]:
    """A row that has only a name, or only an address, takes the other from the record.

    Another person does not get the address.
    """
    for given, known in zip(people_in(details), people_in(details_of(case)), strict=False):
        own, recorded = given.get("recipient"), known.get("recipient")
        if own and recorded:
            names = {person_key(one["name"]) for one in (own, recorded) if "name" in one}
            own |= {key: recorded[key] for key in recorded.keys() - own.keys() if len(names) < 2}
    return details


def _by_field(columns: Mapping[str, T]) -> dict[str, T]:
    """The first agency may have its index or not. No agency is passed over for a slip."""
    named = {name.replace(f"{AGENCY}.0.", f"{AGENCY}."): cells for name, cells in columns.items()}
    if len(named) < len(columns):
        raise DataError(f"{AGENCY} and {AGENCY}.0 are both the first agency; count on from 1")
    for name in named:
        if "credit_report.agenc" in name and name.endswith("name") and not name.endswith(TEXTS):
            raise DataError(
                f"the column {name!r} names no field: agencies are {AGENCY}.name, "
                f"{AGENCIES[1]}.name and so on, up to {AGENCIES[-1]}.name"
            )
    return named


def _only(cases: list[Case] | DataError) -> Case:
    if isinstance(cases, DataError):
        raise cases
    if len(cases) > 1:
        raise DataError(f"{len(cases)} decisions have that reference; give the decision's id")
    return cases[0]


def _details(form: dict[str, str], days: Mapping[str, list[str]]) -> dict[str, Any]:
    """What a row leaves empty stays as the application, or the last notice, had it."""
    from loantree.tables import either_order

    for name, text in form.items():
        if name.startswith(tuple(_DETAILS.fields)) and fold(text) in SHEET_ERRORS:
            raise DataError(f"{name}: {text!r} is a spreadsheet's error; recalculate and save")
        if name.endswith(_DATE) and (meanings := days[text]):
            form[name], *others = meanings
            if others:
                doubt = either_order(text, meanings)
                raise DataError(doubt._replace(text=f"{name}: {doubt}"))
    return check(_DETAILS, {key: value for key, value in from_form(form).items() if value})


def _refuse_stranger(case: Case, details: Mapping[str, Any]) -> None:
    """References may be used again, so only an id can change whom a letter is for.

    Each person keeps their place, since each letter has its own reader's credit report.
    """
    given, known = (map(name_of, people_in(one)) for one in (details, case.details[-1]))
    for name, recorded in zip(given, known, strict=False):
        if name and recorded and person_key(name) != person_key(recorded):
            raise DataError(
                "the decision with that reference is for another name; "
                "to correct the name, give the decision's id"
            )
