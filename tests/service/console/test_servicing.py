from datetime import timedelta
from io import BytesIO

import pytest

from loantree_service import uploads
from loantree_service.store import clock
from tests.service.console.test_uploads import kept
from tests.service.lending import decide
from tests.service.letters.lender import GOOD

HEAD = "Loan Number,Reference,Origination Date,Original Amount,Status\n"
ROWS = '001,A,2025-01-06,"$8,000.00",Paid Off\n002,B,2025-01-07,900,<b>Late\n'
on_sqlite = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def send(page, rows, **more):
    return page.submit({"file": (BytesIO((HEAD + rows).encode()), "loans.csv"), **more})


def test_a_file_is_imported_whole_or_not_at_all_and_is_erased(look, services, monkeypatch):
    one, other = (decide(services, GOOD, reference=name) for name in "AB")
    page = look("/console/monitoring").follow("Upload the servicing file")
    rows = ROWS + "003,Z,2025-01-07,900,Current\n"
    for day in ("2999-01-01", "soon"):
        assert send(page, rows, as_of=day).status == 422
    refused = send(page, rows, as_of="2026-06-30")
    assert "'<b>Late' is not" in refused.text
    assert "no decision has the reference 'Z'" in refused.text
    assert "--" not in refused.text
    assert (services.records.get(one).booking, kept(services)) == (None, (0, 0, 1))
    assert refused.forms[1][1]["as_of"] == "2026-06-30"
    done = send(refused, rows, bad="<b>Late", skip_unknown="y")
    assert "Bookings recorded: 2. Outcomes recorded: 2." in done.text
    assert [services.records.get(case).repaid for case in (one, other)] == [True, False]
    assert kept(services) == (0, 0, 1)
    later = clock.now() + timedelta(days=2)
    monkeypatch.setattr(clock, "now", lambda: later)
    uploads.remove_expired(services.database)
    assert kept(services) == (0, 0, 0)


@on_sqlite
def test_a_submitter_reports_only_on_their_own_loans(signed_in, look, services):
    theirs = decide(services, GOOD, reference="B")
    send(look("/console/monitoring/servicing"), "002,B,2025-01-07,900,Current\n")
    dealer = signed_in("submitter", "Dealer")
    applicants = f"reference,{','.join(GOOD)}\nA,{','.join(map(str, GOOD.values()))}\n"
    dealer("/console/files").submit({"file": (BytesIO(applicants.encode()), "a.csv")})
    page, own = dealer("/console/monitoring/servicing"), "001,A,2025-01-06,800,Paid Off\n"
    refused = send(page, own + ",B,,,Paid Off\n2,,,,Paid Off\n,Z,,,Paid Off\n", skip_unknown="y")
    assert refused.text.count("does not name a decision that is yours") == 3
    assert "Outcomes recorded: 1." in send(page, own).text
    assert services.records.get(theirs).repaid is None
    assert signed_in("reviewer")("/console/monitoring/servicing").status == 403
