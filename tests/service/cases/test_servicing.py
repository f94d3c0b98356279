"""Importing the servicing system's file."""

from datetime import date, timedelta

import pandas as pd
import pytest
from sqlalchemy import select

from loantree_service.cases import outcomes
from loantree_service.cases.case import Booking, Repayment, Review
from loantree_service.cases.loans import Loan
from loantree_service.cases.search import Search
from loantree_service.store import clock, tables
from tests.service.lending import decide
from tests.service.letters.lender import ANN, REPORT
from tests.service.young_book import AS_OF, approve, book_model, lives, tape

PRIME = {"income": 7}
HEAD = "reference,loan_number,booked,amount,status,ended\n"


@pytest.fixture
def live_model():
    return book_model()


@pytest.fixture
def load(cli, tmp_path):
    def load(text, *options, status=0):
        (file := tmp_path / "tape.csv").write_text(text)
        return cli("outcomes", "import", file, *options, status=status).stderr

    return load


def listed(services):
    """The table of loans, which must be what each case says of itself."""
    with services.database.reading() as connection:
        rows = sorted(map(Loan._make, connection.execute(select(tables.loans))))
    cases = [one for one in services.records.scan() if one.is_loan and not one.superseded_by]
    assert rows == [Loan.of(case) for case in cases]
    booked = services.records.search(Search(state="booked"), 1000).cases
    assert {case.id for case in booked} == {case.id for case in cases}
    return rows


def test_later_files_need_only_the_loan_number_and_none_is_recorded_twice(services, load, cli):
    approve(services, loans := lives(120, seed=1))
    june = date(2026, 6, 30)
    first = tape(loans, june).to_csv(index=False)
    assert f"Bookings recorded: {len(tape(loans, june))}." in load(first, "--as-of", june)
    later = tape(loans)[: len(tape(loans, june))][["Loan Number", "Status", "Closed Date"]]
    later["Loan Number"] = later["Loan Number"].astype(int)  # as a spreadsheet saves it
    assert "Outcomes recorded: 0" not in load(later.to_csv(index=False), "--as-of", AS_OF)
    head, before = cli("audit", "verify").stdout, listed(services)
    assert [one.repaid is None for one in before] == list(later.Status == "Current")
    load(later.to_csv(index=False), "--as-of", AS_OF)
    assert "corrected nothing" in load(first, "--as-of", june)
    assert (cli("audit", "verify").stdout, listed(services)) == (head, before)


def test_a_file_corrects_what_it_states_unless_a_later_one_came_first(services, load):
    one = decide(services, PRIME, reference="A")
    load(HEAD + "A,7,2025-01-06,900,Paid,2025-08-01", "--as-of", "2025-08-31")
    assert "Corrections among them: 2" in load(
        HEAD + "A,7,2025-01-07,,Default,", "--as-of", "2025-09-30"
    )
    load(HEAD + "A,7,2025-01-06,900,Paid,2025-08-01", "--as-of", "2025-08-31")
    case = services.records.get(one)
    assert (case.booking, case.repayment) == (Booking(date(2025, 1, 7), 900, "7"), Repayment(False))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "Loan #,Reference,Date Funded,Amount Financed,Rate (%),Loan Status,Charge-Off Date,"
            'Payoff Date,Net Loss\n7,A,1/6/2025,"$9,000.50",7.5%,CHARGED OFF,8/13/2025,00/00/0000,'
            '" $ 400.00 "\n',
            (),
        ),
        (
            "Nr;Ref;Beginn;Betrag;rate;Stand;Ende;loss\n"
            "7;A;06.01.2025;9.000,50;7,5;weg;2025-08-13T09:30:00-05:00;400\n",
            (
                *("--reference", "Ref", "--bad", "weg", "--column", "loan_number=Nr"),
                *("--column", "booked=Beginn", "--column", "amount=Betrag"),
                *("--column", "status=Stand", "--column", "ended=Ende"),
            ),
        ),
        (
            "reference,loan_no,booked,amount,rate,paid,date,loss\nA,7,20250106,9000.5,7.5,0,20250813,400",
            (),
        ),
    ],
)
def test_a_file_is_read_as_its_system_writes_it(services, load, text, options):
    one = decide(services, PRIME, reference="A")
    load(text, *options)
    case = services.records.get(one)
    assert case.booking == Booking(date(2025, 1, 6), 9000.5, "7", rate=7.5)
    assert case.repayment == Repayment(False, date(2025, 8, 13), 400)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("A,7,01/02/2025,900,Current,", "--date-order"),
        ("A,7,soon,900,Current,", "under 'booked', 'soon' is not a day"),
        ("A,7,45663,900,Current,", "format it as a date"),
        ("A,7,2025-01-06,#REF!,Current,", "is a spreadsheet's error"),
        ("A,4.1E+11,2025-01-06,900,Current,", "cut it short"),
        ("A,7,2025-01-06,900,,2025-08-01", "the status is blank"),
        ("A,7,2025-01-06,-900,Current,", "amount is '-900.0'"),
        ("A,7,2025-01-06,900,Late,", "--running Late"),
        ("A,7,2025-01-06,900,1,", "'1' is not"),
        ("A,7,2025-01-06,900,Paid,2025-01-05", "before it was booked"),
        ("A,7,2025-01-06,900,Paid,2095-01-05", "ended is '2095-01-05'"),
        ("A,7,2025-01-06,900,Paid,\nB,007,2025-01-06,900,Paid,", "another row has the number"),
        ("A,7,2025-01-06,900,Paid,\nA,7,2025-01-06,900,Default,", "an earlier row says otherwise"),
        ("A,9,2025-01-06,900,Paid,", "another loan has the number '9'"),
        ("C,8,2025-01-06,900,Paid,", "this reference is loan '9'"),
        ("D,7,2025-01-06,900,Current,", "is declined, so there is no loan"),
        ("Z,7,2025-01-06,900,Current,", "--skip-unknown"),
        (",7,,,Paid,", "no loan has the number '7'"),
    ],
)
def test_one_bad_row_stops_them_all(services, load, cli, rows, said):
    *_, booked = (decide(services, PRIME, reference=name) for name in "ABC")
    decide(services, {"income": 1}, reference="D")
    outcomes.book(services.records, booked, Booking(date(2025, 1, 6), 900, "9"), "ann")
    head = cli("audit", "verify").stdout
    assert said in load(HEAD + rows, "--as-of", "2025-12-31", status=1)
    assert cli("audit", "verify").stdout == head


def test_what_a_file_cannot_mean_is_refused(services, load):
    decide(services, PRIME, reference="A")
    assert "may mean 7.50%" in load("reference,booked,rate\nA,2025-01-06,0.075", status=1)
    bookings = "reference,date,amount\nA,2025-01-06,900"
    assert "no column of outcomes" in load(bookings, "--as-of", "2025-12-31", status=1)
    tomorrow = clock.today() + timedelta(1)
    assert "future" in load("reference,repaid\nA,1", "--as-of", tomorrow, status=1)
    assert "says nothing of that day" in load("reference,repaid\n", "--as-of", "2025-12-31")
    assert load("reference,status\n" + "A,Late\n" * 30 + "A,Sold", status=1).count("--bad") == 2
    assert "Bookings recorded: 1" in load(bookings)


def test_loans_from_before_loantree_can_be_passed_over(services, load):
    decide(services, PRIME, reference="A")
    rows = " A ,7,2025-01-06,900,Current,\n,3,2019-01-06,n/k,Sold,\nZ,4,2019-01-06,900,Paid,"
    assert "Not decided here: 2" in load(HEAD + rows, "--skip-unknown")
    assert len(listed(services)) == 1


def test_a_loan_is_found_behind_a_review_or_a_later_decision(services, load):
    records, overridden = services.records, decide(services, {"income": 1}, reference="A")
    records.append(overridden, "review", Review("approved", ["Has a guarantor"]), "ann")
    amended = decide(
        services, PRIME, reference="B", supersedes=decide(services, PRIME, reference="B")
    )
    outcomes.report(records, ended := decide(services, PRIME, reference="C"), False, "ann")
    heir = decide(services, PRIME, reference="C", supersedes=ended)
    load(HEAD + "\n".join(f"{name},{name}1,2025-01-06,900,Paid," for name in "ABC"))
    assert [one.decision_id for one in listed(services)] == [overridden, amended, heir]


def test_a_workbook_with_real_dates_gives_what_text_does(services, cli, load, tmp_path):
    approve(services, loans := lives(30, seed=2))
    with pd.ExcelWriter(file := tmp_path / "tape.xlsx", engine="xlsxwriter") as workbook:
        pd.DataFrame({"branch": ["North"], "loans": [30]}).to_excel(workbook, sheet_name="Sums")
        tape(loans).to_excel(workbook, sheet_name="Loans", index=False, startrow=2)
    cli("outcomes", "import", file, "--as-of", AS_OF)
    assert "Known already: 30" in load(tape(loans).to_csv(index=False))


@pytest.mark.parametrize("change", ["UPDATE loans SET repaid = true", "DELETE FROM loans"])
def test_verify_finds_a_loan_that_is_not_as_its_record_says(services, load, cli, change):
    one = decide(services, PRIME, reference="A")
    load(HEAD + "A,7,2025-01-06,900,Default,2025-08-01")
    with services.database.writing() as transaction:
        transaction.cursor.execute(change)
    assert one in cli("audit", "verify", status=1).output


def test_one_loan_is_booked_and_ended_on_the_command_line(services, cli):
    one = decide(services, PRIME)
    assert "date: Must be" in cli("book", one, "--date", "1/6/25", "--amount", 9, status=1).stderr
    cli("book", one, "--date", "2025-01-06", "--amount", 900, "--loan-number", 7)
    cli("outcomes", "record", one, "bad", "--date", "2025-08-13", "--loss", 400)
    assert listed(services)[0][6:] == ("7", "2025-01-06", 900, None, None, False, "2025-08-13", 400)


class TestWithAScoreDisclosure:
    @pytest.fixture
    def live_model(self):
        return book_model(disclosing=True)

    @pytest.mark.parametrize("by_file", [False, True])
    def test_a_booking_before_it_is_flagged(self, services, load, by_file):
        today, details = (
            clock.today(),
            {"recipient": ANN, "credit_report": REPORT | {"score_percentile": 27}},
        )
        owed, late, timely = ids = [decide(services, PRIME, **details) for _ in range(3)]
        days = {owed: today, late: today - timedelta(1), timely: today}
        for one in (late, timely):
            services.notices.issue(one, {}, "ann")
        if by_file:
            rows = "".join(f"{one},{day}\n" for one, day in days.items())
            assert "score disclosure: 2." in load("id,booked\n" + rows)
        for one, day in days.items() if not by_file else ():
            outcomes.book(services.records, one, Booking(day, 900), "ann")
        flags = [services.records.get(one).booking.before_disclosure for one in ids]
        assert flags == [one.undisclosed for one in listed(services)] == [True, True, False]
        if by_file:
            assert "Corrections among them: 1" in load(f"id,booked\n{late},{today}")
            assert [one.undisclosed for one in listed(services)] == [True, False, False]
