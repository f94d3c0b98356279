"""Whether approved loans were repaid: taken in singly or from a file, and given back as rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from marshmallow import Schema

from loantree.errors import DataError, LoantreeError
from loantree.model import Model
from loantree_service.errors import ConflictError, NotFoundError
from loantree_service.store.cases import Case, Repayment
from loantree_service.store.records import Records, Search
from loantree_service.validation import Flag

_PAIRS = [("1", "0"), ("true", "false"), ("yes", "no"), ("y", "n"), ("good", "bad")]
_MEANS_REPAID = {word: word == pair[0] for pair in _PAIRS for word in pair}
_OPPOSITE = {word: other for pair in _PAIRS for word, other in (pair, pair[::-1])}
_A_COMMIT = 200


class OutcomeSchema(Schema):
    repaid = Flag(required=True, metadata={"description": "False for a loan that went bad."})


def report(
    records: Records, decision_id: str, repaid: bool, by: str, token: str | None = None
) -> Case:
    case = _lent(records.get(decision_id))
    return records.append(case.id, "outcome", Repayment(repaid), by, token=token)


def import_rows(
    records: Records, rows: Iterable[Mapping[str, str]], by: str, where: Callable[[int], str]
) -> int:
    """Record each row's `repaid` against its `id` or `reference`, and count those that were news.

    One bad row stops them all. Importing a file again changes nothing. `where` names a row.
    """
    stated: dict[str, bool] = {}
    news, faults = [], []
    for position, row in enumerate(rows):
        try:
            case, repaid = _loan(records, row), _repaid(row)
            if case.id not in stated and case.repaid != repaid:
                news.append((case.id, Repayment(repaid)))
            if stated.setdefault(case.id, repaid) != repaid:
                raise DataError("an earlier row says the opposite of this loan")
        except (DataError, NotFoundError, ConflictError) as error:
            faults.append((position, error))
    if faults:
        listed = "\n".join(f"{where(position)}: {error}" for position, error in faults[:20])
        raise DataError(f"nothing was imported; bad rows: {len(faults)}\n{listed}")
    for start in range(0, len(news), _A_COMMIT):
        records.append_each("outcome", news[start : start + _A_COMMIT], by)
    return len(news)


def _lent(case: Case) -> Case:
    if case.final_outcome != "approved":
        raise ConflictError(
            f"decision {case.id} is {case.final_outcome}, so there is no loan; "
            "if one was made, record the approval as a review first"
        )
    return case


def _loan(records: Records, row: Mapping[str, str]) -> Case:
    if decision_id := (row.get("id") or "").strip():
        return _lent(records.get(decision_id))
    reference = row.get("reference")
    if not reference or not reference.isprintable():
        raise DataError("needs an id or a reference")
    loans = [
        case
        for case in records.search(Search(reference=reference), limit=1000).cases
        if case.final_outcome == "approved" and not case.latest("superseded")
    ]
    if len(loans) != 1:
        hint = "; give the decision's id" if loans else ""
        raise DataError(f"{len(loans)} approvals have the reference {reference!r}{hint}")
    return loans[0]


def _repaid(row: Mapping[str, str]) -> bool:
    repaid = _MEANS_REPAID.get((row.get("repaid") or "").strip().lower())
    if repaid is None:
        raise DataError("needs a column `repaid` that holds 1 or 0, true or false, or yes or no")
    return repaid


class Labels(NamedTuple):
    """The training file's outcome column, and its words for a repaid loan and a bad one."""

    column: str
    repaid: str
    bad: str


def labels_of(model: Model, bad: str | None = None) -> Labels:
    outcome = model.policy.outcome
    if not outcome.repaid:  # that column holds past decisions, which repayment must not mix with
        return Labels("repaid", "1", bad or "0")
    repaid = str(outcome.repaid[0])
    if bad is None and outcome.bad:
        bad = str(outcome.bad[0])
    if bad is None and (opposite := _OPPOSITE.get(repaid.lower())):
        bad = (
            opposite.title()
            if repaid.istitle()
            else opposite.upper()
            if repaid.isupper()
            else opposite
        )
    if bad is None:
        raise LoantreeError(f"{repaid!r} marks a repaid loan; say what marks a bad one with --bad")
    return Labels(outcome.column, repaid, bad)


def training_rows(
    records: Records, model: Model, labels: Labels, search: Search
) -> Iterator[dict[str, Any]]:
    """Each applicant whose outcome is known, oldest first, with the columns that `model` knows."""
    columns = [name for name in model.training.columns if name != labels.column]
    dated = model.policy.data.date
    for case in records.scan(search, having="outcome"):
        applicant = case.application["applicant"]
        row = {name: applicant.get(name) for name in columns}
        if dated and row.get(dated) is None:
            row[dated] = case.decided_at.date().isoformat()
        yield row | {labels.column: labels.repaid if case.repaid else labels.bad}
