"""The table of loans that were made, and the running counts of it that monitoring reads."""

from calendar import monthrange
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, Literal, NamedTuple, Self

from msgspec import DecodeError
from sqlalchemy import Column, Connection, MetaData, Table, delete, select

from loantree_service.cases.case import Booking, Case, Repayment
from loantree_service.errors import ConflictError
from loantree_service.store.database import Transaction, among, from_to
from loantree_service.store.tables import loan_tallies, loans

NONE = -1  # in a tally's key, for no leaf or no month
_STATUS = {None: "running", True: "repaid", False: "bad"}


class Loan(NamedTuple):
    """A row of `loans`. Days are as in 2027-01-31, and `repaid` is None while it runs."""

    decision_id: str
    version: str
    leaf: int | None
    tier: str | None
    undisclosed: bool = False
    number_key: str | None = None
    loan_number: str | None = None
    booked: str | None = None
    amount: float | None = None
    term: float | None = None
    rate: float | None = None
    repaid: bool | None = None
    ended: str | None = None
    loss: float | None = None

    @classmethod
    def approved(cls, case: Case) -> Self:
        """Before any booking or outcome."""
        terms = case.terms
        return cls(case.id, case.version, case.deciding_leaf, terms.tier if terms else None)

    @classmethod
    def of(cls, case: Case) -> Self:
        loan = cls.approved(case)
        if booking := case.booking:
            number = booking.loan_number
            loan = loan._replace(
                undisclosed=booking.before_disclosure,
                number_key=number and number_key(number),
                loan_number=number,
                booked=booking.date.isoformat(),
                amount=booking.amount,
                term=booking.term,
                rate=booking.rate,
            )
        if outcome := case.repayment:
            ended = outcome.date.isoformat() if outcome.date else None
            loan = loan._replace(repaid=outcome.repaid, ended=ended, loss=outcome.loss)
        return loan

    @property
    def booking(self) -> Booking | None:
        if self.booked is None:
            return None
        day = date.fromisoformat(self.booked)
        return Booking(day, self.amount, self.loan_number, self.term, self.rate, self.undisclosed)

    @property
    def repayment(self) -> Repayment | None:
        if self.repaid is None:
            return None
        return Repayment(
            self.repaid, date.fromisoformat(self.ended) if self.ended else None, self.loss
        )

    @property
    def bad_month(self) -> int:
        """The month of its life in which it went bad, counting from 1, if both days are known."""
        if self.repaid is False and self.booked and self.ended:
            return max(months_between(self.booked, self.ended), 1)
        return NONE


def number_key(loan_number: str) -> str:
    """A spreadsheet drops the zeros that a number starts with, and a program may add `.0`."""
    return loan_number.strip().casefold().removesuffix(".0").lstrip("0") or "0"


def months_after(day: date, months: int) -> date:
    """The same day of that month, or its last if it has no such day."""
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


@lru_cache(maxsize=1 << 16)
def months_between(start: str, end: str) -> int:
    """The fewest months after `start` that reach `end`."""
    first, last = date.fromisoformat(start), date.fromisoformat(end)
    return (last.year - first.year) * 12 + last.month - first.month + (last.day > first.day)


def find_loans(
    connection: Connection, column: Literal["decision_id", "number_key"], values: Collection[str]
) -> Iterator[Loan]:
    return map(Loan._make, among(connection, select(loans), loans.c[column], values))


def mislisted(connection: Connection, cases: Sequence[Case]) -> Iterator[str]:
    """Those whose row is not what their records give. The cases are a run, in order."""
    ids = from_to(loans.c.decision_id, cases[0].id, cases[-1].id)
    found = map(Loan._make, connection.execute(select(loans).where(ids)).all())
    listed = {loan.decision_id: loan for loan in found}
    for case in cases:
        if case.id in listed or case.latest("booking", "outcome"):
            with suppress(DecodeError, LookupError):  # the chain names a damaged record
                own = Loan.of(case) if case.is_loan else None
                # A later decision of its application may have taken its place.
                if listed.get(case.id, own if case.superseded_by else None) != own:
                    yield case.id


def relist(transaction: Transaction, ids: Collection[str], loan: Loan | None = None) -> None:
    """Put `loan` in the place of any loans of these decisions."""
    connection = transaction.connection
    if loan and loan.number_key:
        numbered = find_loans(connection, "number_key", [loan.number_key])
        if any(one.decision_id not in ids for one in numbered):
            raise ConflictError(f"another loan has the number {loan.loan_number!r}")
    old = list(find_loans(connection, "decision_id", ids))
    replace_loans(transaction, old, [loan] if loan else [])


def replace_loans(transaction: Transaction, old: Sequence[Loan], new: Sequence[Loan]) -> None:
    """`old` must have been read in this transaction."""
    if old:
        listed = loans.c.decision_id.in_([loan.decision_id for loan in old])
        transaction.connection.execute(delete(loans).where(listed))
    # Binding a null costs SQLite's driver ten times what a number does.
    filled = [at for at, cells in enumerate(zip(*new, strict=True)) if cells.count(None) < len(new)]
    if new:
        transaction.insert(_with_columns(*filled), list(map(itemgetter(*filled), new)))
    changes: dict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0, 0, 0])
    for sign, some in ((-1, old), (1, new)):
        for loan in some:
            _, version, leaf, tier, _, _, _, booked, amount, _, _, repaid, _, loss = loan
            month = loan.bad_month if repaid is False else NONE
            place = NONE if leaf is None else leaf
            sums = changes[booked or "", tier or "", month, version, place, _STATUS[repaid]]
            sums[0] += sign
            sums[1] += sign * round(amount * 100) if amount else 0
            sums[2] += sign * round(loss * 100) if loss else 0
    months: dict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0, 0, 0])
    for (day, *rest), sums in changes.items():
        whole = months[day[:7], *rest]
        whole[:] = whole[0] + sums[0], whole[1] + sums[1], whole[2] + sums[2]
    spans = {"day": changes, "month": months}
    rows = [(span, *key, *sums) for span in spans for key, sums in spans[span].items() if any(sums)]
    transaction.add_up(loan_tallies, rows)


@cache
def _with_columns(*places: int) -> Table:
    return Table(loans.name, MetaData(), *(Column(Loan._fields[at]) for at in places))
