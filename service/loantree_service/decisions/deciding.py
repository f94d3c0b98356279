"""Deciding applications. No answer leaves here before its record is on disk."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from hashlib import sha256
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from loantree.decision import Decision
from loantree.errors import LoantreeError
from loantree.model import Model
from loantree_service.decisions.applications import load_application
from loantree_service.errors import (
    ConflictError,
    InvalidRequestError,
    KeyReusedError,
    MalformedError,
    NotFoundError,
)
from loantree_service.store import clock
from loantree_service.store.recorder import Claim, Record, Recorder, Submission
from loantree_service.store.records import Records
from loantree_service.store.registry import Live, Registry
from loantree_service.validation import parse

MAX_BATCH = 10_000
MAX_APPLICATION_BYTES = 256 * 1024
_LARGE_BATCH = 100

_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_WHOLE_NUMBERS = msgspec.json.Decoder(  # 1.0 is the same value as 1
    float_hook=lambda text: (
        int(number) if (number := float(text)) % 1 == 0 and abs(number) < 2**53 else number
    )
)


class Refusal(NamedTuple):
    """An application that was not decided, with what is wrong in each field."""

    fields: dict[str, str]


class Answers(NamedTuple):
    """`replayed` says that these are the first answers to an idempotency key seen before."""

    items: Sequence[Record | Refusal]
    replayed: bool = False


class Decider:
    """Each `request` is one application's JSON, and `token` is the caller's idempotency key."""

    def __init__(self, registry: Registry, records: Records, recorder: Recorder) -> None:
        self._registry = registry
        self._records = records
        self._recorder = recorder
        self._large_batch = threading.Lock()

    def what_if(self, request: bytes) -> Decision:
        """The live model's answer, with nothing recorded."""
        decision: Decision = load_application(self._registry.live(), request)["applicant"]
        return decision

    def decide(self, request: bytes, by: str, token: str | None = None) -> tuple[Record, bool]:
        """The recorded decision, and whether it is the replay of an earlier one."""
        try:
            submission = self.draft(request, by, token)
        except InvalidRequestError:
            # A retry is owed its first answer even if a newer model would refuse the request.
            earlier = self._recorder.claimed(by, token) if token else None
            if earlier is None:
                raise
        else:
            self._recorder.record_together([submission])
            if (earlier := submission.earlier) is None:
                return submission.rows[0], False
        (first,) = self._replay(earlier, _fingerprint(b"one", [request]))
        assert isinstance(first, Record)
        return first, True

    def draft(self, request: bytes, by: str, token: str | None) -> Submission:
        """The decision, ready to record. Nobody may see it until it is."""
        now = clock.now()
        at = clock.stamp(now)
        row, earlier_id = self._draft(
            self._registry.live(), request, clock.new_ids(now, 1)[0], at, by
        )
        claim = None
        if token:
            claim = Claim(by, token, at, _fingerprint(b"one", [request]), _encode([row.id]))
        return Submission([row], claim, {row.id: earlier_id} if earlier_id else {})

    def decide_batch(self, requests: Sequence[bytes], by: str, token: str | None = None) -> Answers:
        """A decision or a refusal for each request, by one model version and in one commit."""
        # Large batches take turns. They could not run side by side anyway, and one that is
        # deciding would keep the GIL from one that holds the store's write lock.
        with self._large_batch if len(requests) >= _LARGE_BATCH else nullcontext():
            return self._decide_each(self._registry.live(), requests, by, token)

    def record_applicants(
        self, model: Model, applicants: Iterable[Mapping[str, Any]], by: str
    ) -> list[Record | Refusal]:
        """Decide and record the rows of a file with `model`, which is registered if it is new.

        Values are JSON values. A `reference` column is kept as the reference; other columns that
        the model does not know are left out. Each thousand rows is a commit.
        """
        if objections := model.objections():
            raise ConflictError(f"this model may not decide on record: {' '.join(objections)}")
        self._registry.register(model, by)
        live = Live(model, model.columns)
        requests = (_encode(_application(row, model.columns)) for row in applicants)
        results: list[Record | Refusal] = []
        while some := list(islice(requests, 1000)):
            results += self._decide_each(live, some, by, None).items
        return results

    def _decide_each(
        self, live: Live, requests: Sequence[bytes], by: str, token: str | None
    ) -> Answers:
        now = clock.now()
        at = clock.stamp(now)
        items: list[Record | Refusal] = []
        supersedes = {}
        for request, new_id in zip(requests, clock.new_ids(now, len(requests)), strict=True):
            try:
                row, earlier_id = self._draft(live, request, new_id, at, by)
            except InvalidRequestError as error:
                items.append(Refusal(error.fields))
            except MalformedError as error:
                items.append(Refusal({"body": str(error)}))
            else:
                items.append(row)
                if earlier_id:
                    supersedes[new_id] = earlier_id
        claim = None
        if token:
            results = [item.fields if isinstance(item, Refusal) else item.id for item in items]
            claim = Claim(by, token, at, _fingerprint(b"batch", requests), _encode(results))
        rows = [item for item in items if isinstance(item, Record)]
        submission = Submission(rows, claim, supersedes)
        self._recorder.record_together([submission])
        if submission.earlier and claim:
            return Answers(self._replay(submission.earlier, claim.fingerprint), replayed=True)
        return Answers(items)

    def _draft(
        self, live: Live, request: bytes, new_id: str, at: str, by: str
    ) -> tuple[Record, str | None]:
        """The row to record, and the id of the decision that it supersedes."""
        if len(request) > MAX_APPLICATION_BYTES:
            raise InvalidRequestError({"body": f"Must be at most {MAX_APPLICATION_BYTES} bytes."})
        application = load_application(live, request)
        if earlier_id := application.get("supersedes"):
            self._check_replaceable(earlier_id)
        decision: Decision = application["applicant"]
        completed_at = application.get("completed_at")
        row = Record(
            new_id,
            at,
            clock.stamp(completed_at) if completed_at else at,
            by,
            application.get("reference"),
            decision.model.version,
            decision.decision,
            decision.leaf.number if decision.leaf else -1,
            decision.reasons[0].code if decision.reasons else "",
            request,
            f'{{"id":"{new_id}","decided_at":"{at}",'.encode() + _encode(decision)[1:],
        )
        return row, earlier_id

    def _check_replaceable(self, earlier_id: str) -> None:
        try:
            later = self._records.get(earlier_id).latest("superseded")
        except NotFoundError as error:
            raise InvalidRequestError({"supersedes": str(error)}) from None
        if later:
            fault = f"Decision {later.read(dict)['id']} has replaced that one; name it instead."
            raise InvalidRequestError({"supersedes": fault})

    def _replay(self, earlier: Claim, fingerprint: bytes) -> list[Record | Refusal]:
        if earlier.fingerprint != fingerprint:
            raise KeyReusedError
        results = msgspec.json.decode(earlier.results, type=list[str | dict[str, str]])
        rows = self._recorder.recorded([one for one in results if isinstance(one, str)])
        return [rows[one] if isinstance(one, str) else Refusal(one) for one in results]


def _application(row: Mapping[str, Any], columns: frozenset[str]) -> dict[str, Any]:
    applicant = {name: value for name, value in row.items() if name in columns}
    if row.get("reference") in (None, ""):
        return {"applicant": applicant}
    return {"applicant": applicant, "reference": str(row["reference"])}


def _fingerprint(route: bytes, requests: Sequence[bytes]) -> bytes:
    """The same for the same JSON values, however they are spaced or their keys ordered."""
    return sha256(b"\0".join([route, *map(_canonical, requests)])).digest()


def _canonical(request: bytes) -> bytes:
    try:
        return _encode_sorted(parse(request, _WHOLE_NUMBERS))
    except (LoantreeError, RecursionError):
        return request
