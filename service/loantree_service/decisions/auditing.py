"""Checking the record: is it as it was written, and does each model still give its answers?"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

import msgspec
from msgspec.structs import replace

from loantree import LoantreeError
from loantree_service.cases.case import Case
from loantree_service.cases.records import Records, Span
from loantree_service.cases.suggestions import lacks_suggestions, quoted
from loantree_service.decisions.sharing_out import SharedOut
from loantree_service.errors import UnavailableError
from loantree_service.models.registry import Registry
from loantree_service.store.chain import Head, verify_chain
from loantree_service.store.database import Database

_A_SPAN = 1000


class Store(Protocol):
    database: Database
    records: Records
    registry: Registry


def audit(
    store: Store, head: Head | None, with_replay: bool, reopen: Callable[[], Store] | None = None
) -> tuple[Head, int, list[str]]:
    """The chain's head, how many decisions were replayed, and every fault found.

    With `reopen`, which opens the same store in another process, a long replay uses every core.
    """
    spans = store.records.spans(_A_SPAN) if with_replay else []
    with SharedOut(spans, reopen and partial(_replay_elsewhere, reopen)) as shared:
        now, faults = verify_chain(store.database, head)
        found = shared.results(partial(_replay_span, store))
    faults += (fault for _, some in found for fault in some)
    return now, sum(count for count, _ in found), faults


_opened: list[Store] = []  # by another process, once


def _replay_elsewhere(reopen: Callable[[], Store], span: Span) -> tuple[int, list[str]]:
    if not _opened:
        _opened.append(reopen())
    return _replay_span(_opened[0], span)


def _replay_span(store: Store, span: Span) -> tuple[int, list[str]]:
    found = list(replay(store.records, store.registry, span))
    return len(found), [f"decision {one} {fault}" for one, faults in found for fault in faults]


def replay(
    records: Records, registry: Registry, span: Span = (None, None)
) -> Iterator[tuple[str, list[str]]]:
    """Each decision's id, and any faults in its answer or in how it is listed."""
    for case, misfiled in records.checked(span):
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
