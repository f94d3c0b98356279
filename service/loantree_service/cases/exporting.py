"""Cases as a file: JSON lines that hold everything, or a table with a row for each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from tempfile import TemporaryFile
from types import NoneType
from typing import Any, BinaryIO, NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from loantree import Offer
from loantree.values import plain
from loantree_service.cases.case import Case
from loantree_service.cases.documents import history, whole_events
from loantree_service.cases.people import DETAILS, names_in
from loantree_service.store import clock

T = TypeVar("T")
_AT_ONCE = 10_000
_LINES_AT_ONCE = 50
_MOST_SHARED = 10_000
_QUARTER_HOUR = 900  # seconds; every time zone's day starts on one
# The table's own columns. The model's reasons and the applicant's values follow them.
_COLUMNS = """decision_id decided_at reference name model_version decision final_decision state
probability explanation missing review_reasons reviewed_by notice_at repaid open held supersedes
superseded_by by holder"""
_STANDING: dict[str, Callable[[Case], Any]] = {
    "final_decision": lambda case: case.final_verdict,
    "state": lambda case: case.state,
    "review_reasons": lambda case: (one := case.review) and "; ".join(one.reasons),
    "reviewed_by": lambda case: (one := case.latest("review")) and one.by,
    "notice_at": lambda case: (one := case.latest("notice")) and clock.stamp(one.at),
    "open": lambda case: case.is_open,
    "held": lambda case: case.held,
    "superseded_by": lambda case: case.superseded_by,
}


class _Reason(Struct, gc=False):
    text: str


class _Answer(Struct, gc=False):
    """All that an export reads of one. The path is most of it, and is passed over."""

    explanation: str
    probability: float | None
    missing: list[str]
    reasons: list[_Reason]
    counteroffer: Offer | None = None
    terms: Raw = Raw(b"null")
    expires: str | None = None
    discloses_score: bool = False
    disclosed_on: str | None = None


_read_answer = msgspec.json.Decoder(_Answer).decode


def _sharing(standing: Callable[[Case], T]) -> Callable[[Case, _Answer], T]:
    """Decisions that nobody has acted on stand alike if their verdicts and their days are.

    So do the loans that were made of them.
    """
    known: dict[object, T] = {}

    def shared(case: Case, given: _Answer) -> T:
        for event in case.history:
            if event.kind not in ("booking", "outcome"):
                return standing(case)
        days = case.started_at.timestamp() // _QUARTER_HOUR, given.expires, given.disclosed_on
        facts = given.discloses_score, not given.counteroffer, not case.history
        key = case.version, case.verdict, days, facts
        if key not in known:
            if len(known) == _MOST_SHARED:
                known.clear()
            known[key] = standing(case)
        return known[key]

    return shared


def write_lines(cases: Iterable[Case], out: BinaryIO) -> None:
    document = _sharing(lambda case: history(case, with_letters=True))

    def line(case: Case) -> Any:
        like: Any = document(case, given := _read_answer(case.answer))
        # A request is kept as it was sent, line breaks and all.
        request = Raw(msgspec.json.format(case.request, indent=-1))
        if like.id == case.id:
            return replace(like, request=request)
        return replace(
            like,
            id=case.id,
            decided_at=case.decided_at,
            reference=case.reference,
            explanation=given.explanation,
            by=case.by,
            holder=case.holder,
            terms=given.terms,
            open_offer=like.open_offer and given.counteroffer,
            request=request,
            answer=Raw(case.answer),
            events=whole_events(case) if case.history else [],
        )

    lines, encoder = map(line, cases), msgspec.json.Encoder()
    while some := encoder.encode_lines(islice(lines, _LINES_AT_ONCE)):
        out.write(some)


def write_rows(cases: Iterable[Case], out: BinaryIO, name: str) -> None:
    """In the format that the file's `name` asks for.

    The columns and their types are known only after the last case, so the rows wait in a file
    that has no name, and memory stays flat.
    """
    from loantree.tables import write_tables  # a service starts without pandas

    with TemporaryFile() as waiting:
        write_tables(_batches(cases, waiting), out, name)


def _batches(cases: Iterable[Case], waiting: BinaryIO) -> Iterator[Any]:
    import pyarrow as pa

    seen: dict[str, set[type]] = defaultdict(set)
    standing = _sharing(lambda case: [fact(case) for fact in _STANDING.values()])
    rows, sizes = (_row(case, standing) for case in cases), []
    while some := list(islice(rows, _AT_ONCE)):
        part = _by_column(some)
        for column, values in part.items():
            seen[column].update(map(type, values))
        waiting.write(msgspec.json.encode(part) + b"\n")
        sizes.append(len(some))
    own = [*_COLUMNS.split(), *(column for column in seen if column.startswith("reason_"))]
    columns = [*own, *sorted(seen.keys() - own)]

    def array(column: str, values: list[Any]) -> Any:
        types = seen[column] - {NoneType}
        if types in ({float}, {bool}):
            return pa.array(values, pa.float64() if float in types else pa.bool_())
        return pa.array(values if types <= {str} else map(_text, values), pa.string())

    waiting.seek(0)
    for size in sizes or [0]:
        part, blank = msgspec.json.decode(waiting.readline() or b"{}"), [None] * size
        yield pa.table({one: array(one, part.get(one, blank)) for one in columns})


class _Row(NamedTuple):
    facts: dict[str, Any]
    standing: list[Any]
    reasons: list[str]
    applicant: dict[str, Any]


def _row(case: Case, standing: Callable[[Case, _Answer], list[Any]]) -> _Row:
    given, application = _read_answer(case.answer), case.application
    details = case.details[-1] if case.latest("notice") else application
    names = () if details.keys().isdisjoint(DETAILS) else names_in(details)
    facts = {
        "decision_id": case.id,
        "decided_at": clock.stamp(case.decided_at),
        "reference": case.reference,
        "name": "; ".join(names) or None,
        "model_version": case.version,
        "decision": case.verdict,
        "probability": given.probability,
        "explanation": given.explanation,
        "missing": "; ".join(given.missing) or None,
        "supersedes": case.supersedes if "supersedes" in application else None,
        "repaid": case.repaid if case.history else None,
        "by": case.by,
        "holder": case.holder,
    }
    reasons = [one.text for one in given.reasons]
    return _Row(facts, standing(case, given), reasons, application["applicant"])


def _by_column(rows: Sequence[_Row]) -> dict[str, Sequence[Any]]:
    facts, standings, reasons, applicants = zip(*rows, strict=True)
    columns: dict[str, Sequence[Any]] = {}
    columns.update(zip(facts[0], zip(*map(dict.values, facts), strict=True), strict=True))
    columns.update(zip(_STANDING, zip(*standings, strict=True), strict=True))
    columns.update((f"reason_{n}", texts) for n, texts in enumerate(zip_longest(*reasons), 1))
    for name in set().union(*applicants):
        values = [one.get(name) for one in applicants]
        whole = int in set(map(type, values))
        columns[f"applicant.{name}"] = list(map(_cell, values)) if whole else values
    return columns


def _cell(value: Any) -> Any:
    """A whole number that would lose a digit as a float stays as its digits."""
    if type(value) is int:
        return float(value) if abs(value) < 10**15 else str(value)
    return value


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return plain(value) if isinstance(value, float) else msgspec.json.encode(value).decode()
