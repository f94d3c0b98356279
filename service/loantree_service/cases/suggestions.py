"""Suggestions for a decision that was recorded without them, as a row of a scored file is.

They are worked out when somebody looks, and recorded with the first notice that quotes them.
"""

from msgspec import Struct
from msgspec.structs import replace

from loantree import Decision, Model, Suggestion
from loantree_service.cases.case import Case


class _Notice(Struct):
    would_approve_if: list[Suggestion] = []


def quoted(case: Case) -> list[Suggestion]:
    """Those that a notice has put on record."""
    notices = (event.read(_Notice) for event in case.history if event.kind == "notice")
    return next((one.would_approve_if for one in notices if one.would_approve_if), [])


def lacks_suggestions(given: Decision) -> bool:
    return not (given.suggestions_complete or given.would_approve_if or given.better_terms_if)


def with_suggestions(given: Decision, case: Case, model: Model) -> Decision:
    """`given` is the case's decision, and `model` its own version."""
    if not lacks_suggestions(given):
        return given
    if on_record := quoted(case):
        return replace(given, would_approve_if=on_record)
    found = model.explain(model.read_recorded(case.application["applicant"]))
    return replace(
        given,
        would_approve_if=found.would_approve_if,
        better_terms_if=found.better_terms_if,
        suggestions_complete=found.suggestions_complete,
    )
