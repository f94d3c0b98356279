"""Checking the record: is it as it was written, and does each model still give its answers?"""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from loantree import LoantreeError
from loantree_service.cases.case import Case
from loantree_service.cases.records import Records
from loantree_service.cases.suggestions import lacks_suggestions, quoted
from loantree_service.errors import UnavailableError
from loantree_service.models.registry import Registry
from loantree_service.store.chain import Head, verify_chain
from loantree_service.store.database import Database


def audit(
    database: Database, records: Records, registry: Registry, head: Head | None, with_replay: bool
) -> tuple[Head, int, list[str]]:
    """The chain's head, how many decisions were replayed, and every fault found."""
    now, faults = verify_chain(database, head)
    replayed = 0
    for decision_id, found in replay(records, registry) if with_replay else ():
        replayed += 1
        if found:
            faults += (f"decision {decision_id} {fault}" for fault in found)
    return now, replayed, faults


def replay(records: Records, registry: Registry) -> Iterator[tuple[str, list[str]]]:
    """Each decision's id, and any faults in its answer or in how it is listed."""
    for case, misfiled in records.checked():
        faults = [fault] if (fault := fault_in(case, registry)) else []
        yield case.id, faults + ["is listed under the wrong state or loan"] * misfiled


def fault_in(case: Case, registry: Registry) -> str | None:
    """What is wrong on deciding it again with the version that first did."""
    try:
        model, applicant = registry.get(case.version), case.application["applicant"]
        given = case.decision
        if case.history and lacks_suggestions(given):
            given = replace(given, would_approve_if=quoted(case))
        changed = model.contradictions(model.read_recorded(applicant), given)
    except UnavailableError:
        raise
    except (LoantreeError, msgspec.DecodeError, LookupError, TypeError) as error:
        return f"cannot be replayed ({type(error).__name__})"  # its text could quote the applicant
    return f"differs on replay in {', '.join(changed)}" if changed else None
