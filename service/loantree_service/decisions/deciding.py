"""Parse, choose the model, decide, record. No answer leaves here before its record is on disk."""

import threading
from collections.abc import Container, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, NoReturn

import msgspec

from loantree import Decision, InvalidApplicantError, Model
from loantree.values import Value
from loantree_service.cases import people
from loantree_service.cases.case import Case, Review
from loantree_service.cases.holders import holder_of
from loantree_service.cases.records import Records
from loantree_service.cases.reviewing import carried_over
from loantree_service.cases.state import refusal
from loantree_service.decisions.applications import APPLICATION, fingerprint, parse_application
from loantree_service.decisions.record_maker import RecordMaker
from loantree_service.decisions.recorder import (
    KeyUse,
    Pending,
    Record,
    Recorder,
    Recording,
    Results,
)
from loantree_service.errors import (
    InvalidRequestError,
    MalformedError,
    NotFoundError,
    UnknownCaseError,
)
from loantree_service.models.products import Lineup, Live
from loantree_service.models.registry import Registry
from loantree_service.parsing import MAX_NAMED_FIELDS, parse

MAX_BATCH = 10_000
_LARGE_BATCH = 100
_LARGE_BATCH_TURN = threading.Lock()

_encode = msgspec.json.Encoder().encode


class Answers(msgspec.Struct, frozen=True):
    """`replayed` says that these are the first answers to an idempotency key seen before."""

    items: Results
    replayed: bool

    @property
    def only(self) -> Record:
        """The decision on a request that was no batch."""
        (record,) = self.items
        assert isinstance(record, Record)
        return record


class Decider:
    """Each `request` is one application's JSON, and `token` is the caller's idempotency key."""

    def __init__(self, registry: Registry, records: Records, recorder: Recorder) -> None:
        self._registry = registry
        self._records = records
        self._recorder = recorder

    def what_if(self, request: bytes) -> Decision:
        """The live model's answer, with nothing recorded."""
        application, faults = parse_application(request)
        earlier = self._replaced(application)
        live = self._choose_model(self._registry.lineup(), application, faults, earlier)
        return _decide(live, application, faults)

    def decide(self, request: bytes, by: str, token: str | None = None) -> tuple[Record, bool]:
        """The recorded decision, and whether it is the replay of an earlier one."""
        answers = self._recorder.run(self.answering([request], by, token))
        return answers.only, answers.replayed

    def decide_batch(
        self,
        requests: Sequence[bytes],
        by: str,
        token: str | None = None,
        product: str | None = None,
    ) -> Answers:
        """A decision or the faults of each request, in one commit and by one version a product.

        `product` is for the requests that name none.
        """
        # Large batches take turns. They could not run side by side anyway, and one that is
        # deciding would keep the GIL from one that holds the store's write lock.
        with _LARGE_BATCH_TURN if len(requests) >= _LARGE_BATCH else nullcontext():
            return self._recorder.run(
                self.answering(requests, by, token, batch=True, product=product)
            )

    def answering(
        self,
        requests: Sequence[bytes],
        by: str,
        token: str | None,
        *,
        batch: bool = False,
        product: str | None = None,
    ) -> Recording[Answers]:
        """Decide, or replay. One that supersedes a case that changed meanwhile is decided again."""
        while True:
            invalid = None
            try:
                pending = self.prepare(requests, by, token, batch=batch, product=product)
            except InvalidRequestError as error:
                invalid = error  # a retry is owed its first answer, whatever a newer model says
            else:
                yield pending
                if pending.recorded:
                    return Answers(pending.results, replayed=False)
            if token and (
                first := self._recorder.replay(by, token, fingerprint(requests, batch, product))
            ):
                return Answers(first, replayed=True)
            if invalid:
                raise invalid

    def prepare(
        self,
        requests: Sequence[bytes],
        by: str,
        token: str | None,
        *,
        batch: bool = False,
        product: str | None = None,
        live: Live | None = None,
        amends: Case | None = None,
    ) -> Pending:
        """Every step but recording. A bad application raises, unless it is one of a `batch`.

        `live` decides in place of whatever is live. A request that `amends` a case is whole.
        """
        lineup = self._registry.lineup()  # once, so that one version of a product decides a batch
        product = product and lineup.product(product)
        maker = RecordMaker(by, len(requests))
        pending = maker.pending
        for request in requests:
            try:
                application, faults = parse_application(request)
                earlier = amends or self._replaced(application, pending.replaces)
                chosen = live or self._choose_model(lineup, application, faults, earlier, product)
                decision = _decide(chosen, application, faults)
            except (InvalidRequestError, MalformedError) as error:
                if not batch:
                    raise
                pending.results.append(getattr(error, "fields", {"body": str(error)}))
                continue
            if earlier and not amends and (kept := _kept(request, earlier)):
                application |= kept
                request = b'%b,"kept":%b}' % (request.rstrip()[:-1], _encode(kept))
            row = maker.add(chosen.model, request, application, decision, earlier)
            if earlier and (carried := self._carried(earlier, chosen.model, row, bool(amends))):
                pending.carried[row.id] = carried
        if token:
            results = [one.id if isinstance(one, Record) else one for one in pending.results]
            asked = fingerprint(requests, batch, product)
            pending.key = KeyUse(holder_of(by), token, maker.at, asked, _encode(results))
        return pending

    def _carried(
        self, replaced: Case, model: Model, later: Record, amending: bool
    ) -> tuple[Review, str] | None:
        """From the application's last review, however many decisions ago, and with its author.

        Conditions outlast any new decision. An offer is taken up only by an amendment, whose
        answer can say so.
        """
        cases = self._records.application(replaced.id) if replaced.supersedes else [replaced]
        for earlier in reversed(cases):
            if event := earlier.latest("review"):
                if not (amending or earlier.conditions):
                    return None
                before = self._registry.get(earlier.version)
                review = carried_over(earlier, before, model, later.as_case())
                return (review, event.by) if review else None
        return None

    def _choose_model(
        self,
        lineup: Lineup,
        application: Mapping[str, Any],
        faults: dict[str, str],
        earlier: Case | None,
        otherwise: str | None = None,
    ) -> Live:
        """The one place that says which model decides a request."""
        if "product" in faults:
            _refuse(faults)
        product = application.get("product") or otherwise
        if earlier and not product:
            product = self._registry.products_by_version().get(earlier.version) or None
        try:
            return lineup.choose(product)
        except InvalidRequestError as error:
            _refuse(faults if "body" in faults else error.fields | faults)

    def _replaced(
        self, application: Mapping[str, Any], in_batch: Container[str] = ()
    ) -> Case | None:
        """The decision that an application supersedes, which must still stand."""
        if not (earlier_id := application.get("supersedes")):
            return None
        try:
            earlier = self._records.get(earlier_id)
        except NotFoundError as error:
            # A caller who sees only its own cases cannot tell another's from a wrong id.
            kind = InvalidRequestError if self._records.reach.every else UnknownCaseError
            raise kind({"supersedes": str(error)}) from None
        if later := earlier.superseded_by:
            fault = f"Decision {later} has replaced that one; name it instead."
            raise InvalidRequestError({"supersedes": fault})
        if why := refusal(earlier, "supersede"):
            raise InvalidRequestError({"supersedes": f"{why.capitalize()}."})
        if earlier.id in in_batch:
            raise InvalidRequestError({"supersedes": "An earlier item replaces it."})
        return earlier


def _kept(request: bytes, earlier: Case) -> dict[str, Any]:
    """It is the same application, so it keeps its reference, its people and their addresses."""
    sent = parse(request)
    kept = people.kept(sent, parse(earlier.request), earlier.people_details)
    if earlier.reference and "reference" not in sent:
        kept["reference"] = earlier.reference
    return kept


def _decide(live: Live, application: Mapping[str, Any], faults: dict[str, str]) -> Decision:
    return live.model.explain(checked_inputs(live, application, faults))


def checked_inputs(
    live: Live, application: Mapping[str, Any], faults: dict[str, str]
) -> dict[str, Value]:
    """Raises InvalidRequestError, with the applicant's faults and those that parsing found."""
    if "applicant" in application:
        try:
            inputs = live.model.read(application["applicant"], live.known)
        except InvalidApplicantError as error:
            faults = faults | {f"applicant.{name}": why for name, why in error.fields.items()}
    if faults:
        _refuse(faults)
    return inputs


def _refuse(faults: dict[str, str]) -> NoReturn:
    # Unknown fields come last, so that no number of them crowds out a fault in a real one.
    names = sorted(faults, key=lambda name: name.split(".")[0] not in APPLICATION.fields)
    raise InvalidRequestError({name: faults[name] for name in names[:MAX_NAMED_FIELDS]}) from None
