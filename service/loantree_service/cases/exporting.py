"""Cases as a file: JSON lines that hold everything, or a table with a row for each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, repeat, zip_longest
from math import isfinite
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
_ROWS_A_PART = 1000  # few enough to stay in the processor's cache until they are columns
_PARTS_A_BATCH = 10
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

    seen: dict[str, set[pa.DataType]] = defaultdict(set)
    standing = _sharing(lambda case: [fact(case) for fact in _STANDING.values()])
    rows, parts = (_row(case, standing) for case in cases), 0
    while some := list(islice(rows, _ROWS_A_PART)):
        part = pa.table({column: _array(values) for column, values in _by_column(some).items()})
        for field in part.schema:
            seen[field.name] |= {field.type} - {pa.null()}
        with pa.ipc.new_stream(waiting, part.schema) as stream:
            stream.write(part)
        parts += 1
    own = [*_COLUMNS.split(), *(column for column in seen if column.startswith("reason_"))]
    schema = pa.schema(
        (column, *seen[column]) if len(seen[column]) == 1 else (column, pa.string())
        for column in [*own, *sorted(seen.keys() - own)]
    )
    waiting.seek(0)
    whole = (_widened(pa.ipc.open_stream(waiting).read_all(), schema) for _ in range(parts))
    for _ in range(0, parts or 1, _PARTS_A_BATCH):
        yield pa.concat_tables(list(islice(whole, _PARTS_A_BATCH)) or [schema.empty_table()])


def _array(values: Sequence[Any]) -> Any:
    """Numbers, truth values or blanks if that is all there are, and otherwise text."""
    import pyarrow as pa
    import pyarrow.compute as pc

    types = set(map(type, values)) - {NoneType}
    if int in types:
        return _array(list(map(_cell, values)))
    if types == {float}:
        numbers = pa.array(values, pa.float64())
        return pc.if_else(pc.is_finite(numbers), numbers, None)
    if types <= {bool}:
        return pa.array(values, pa.bool_() if types else pa.null())
    return pa.array(values if types == {str} else map(_text, values), pa.string())


def _widened(part: Any, schema: Any) -> Any:
    """With every column of the whole table, as text where other parts have another type."""
    import pyarrow as pa

    columns = dict(zip(part.column_names, part.columns, strict=True))

    def column(field: Any) -> Any:
        if (cells := columns.get(field.name)) is None or cells.type == pa.null():
            return pa.nulls(len(part), field.type)
        if cells.type == field.type:
            return cells
        return pa.array(map(_text, cells.to_pylist()), pa.string())

    return pa.table(list(map(column, schema)), schema=schema)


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
        columns[f"applicant.{name}"] = list(map(dict.get, applicants, repeat(name)))
    return columns


def _cell(value: Any) -> Any:
    """A whole number that would lose a digit as a float stays as its digits."""
    if type(value) is int:
        return float(value) if abs(value) < 10**15 else str(value)
    return value


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return plain(value) if isfinite(value) else None
    return msgspec.json.encode(value).decode()
