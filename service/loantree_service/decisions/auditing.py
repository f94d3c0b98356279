"""Checking the record: is it as it was written, and does each model still give its answers?"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from loantree.errors import LoantreeError
from loantree_service.errors import UnavailableError
from loantree_service.store.cases import Case
from loantree_service.store.records import Records
from loantree_service.store.registry import Registry


class Replay(NamedTuple):
    decision_id: str
    fault: str | None


def replay(records: Records, registry: Registry) -> Iterator[Replay]:
    """Decide each recorded request again, with the model version that first did."""
    for case in records.scan():
        try:
            yield Replay(case.id, _difference(case, registry))
        except UnavailableError:
            raise
        except (LoantreeError, msgspec.DecodeError, LookupError, TypeError) as error:
            # The error's own text could quote the applicant.
            yield Replay(case.id, f"cannot be replayed ({type(error).__name__})")


def _difference(case: Case, registry: Registry) -> str | None:
    applicant = case.application["applicant"]
    again = registry.get(case.version).decide(applicant, frozenset(applicant)).to_dict()
    given = msgspec.json.decode(case.answer)
    # A field that a later release adds to answers is no fault in an earlier one.
    changed = [name for name, value in again.items() if given.get(name, value) != value]
    return f"differs on replay in {', '.join(changed)}" if changed else None
