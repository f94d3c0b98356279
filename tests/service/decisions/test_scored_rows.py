"""A row of a scored file, beside the same application sent by itself."""

import io
import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import msgspec
import pandas as pd
import pytest
from sqlalchemy import select

from loantree import Data, Model
from loantree.scoring import score_file
from loantree_service.decisions import scored_rows
from loantree_service.decisions.auditing import audit, fault_in
from loantree_service.decisions.scored_rows import FileRecorder
from loantree_service.letters.case_file import zip_case
from loantree_service.letters.notices import history
from loantree_service.store import tables
from tests.conftest import DATA
from tests.service.console.browsing import visit
from tests.service.lending import APPROVED, decide, small_model
from tests.service.letters.lender import ANN, BO
from tests.service.letters.priced import FAIR, OVER_LIMIT, POOR, PRIME, RANKED, priced_model

SUGGESTED = "would_approve_if", "better_terms_if", "suggestions_complete"
DETAILS = {"recipient": ANN, "credit_report": RANKED}


@pytest.fixture
def live_model():
    return priced_model(letters={"would_approve_if": True}, pricing={"approval_days": 30})


@pytest.fixture
def record(empty_services, tmp_path):
    """Scores and records the rows, and gives the file that was written."""
    files = (tmp_path / f"{number}.csv" for number in itertools.count())

    def run(model, rows):
        pd.DataFrame(rows).to_csv(file := next(files), index=False)
        sink = FileRecorder(empty_services.database, empty_services.registry, model, "ann").sink()
        score_file(model, file, Data(), out := io.BytesIO(), sink=sink)
        return pd.read_csv(io.BytesIO(out.getvalue()), dtype=str, keep_default_na=False)

    return run


def faults(services):
    return audit(services, None, with_replay=True)[2]


def everything(services, case):
    """All that the store holds of it, but for its id, its time and its suggestions."""
    answer = json.loads(case.answer)
    found = {"answer": {k: answer[k] for k in answer if k not in ("id", "decided_at", *SUGGESTED)}}
    with services.database.reading() as connection:
        for table in (tables.decisions, tables.states, tables.queue, tables.people):
            key = table.c.get("decision_id", table.c.get("id"))
            own = {key.name, "seq", "decided_at", "started_at", "answer"}
            kept = [one for one in table.c if one.name not in own]
            found[table.name] = sorted(connection.execute(select(*kept).where(key == case.id)))
    return found


def test_a_row_is_recorded_as_its_request_would_be(empty_services, record, book_model):
    services, rows = empty_services, pd.read_csv(DATA / "book.csv", dtype=str).head(300)
    rows["reference"] = rows.loan_id.mask(rows.index % 7 == 0)
    rows["recipient.name"] = pd.Series(" Zoë  Lee", rows.index).mask(rows.index % 3 == 0)
    rows["co_applicants.1.recipient.name"] = pd.Series("Bo", rows.index).mask(rows.index % 5 > 0)
    services.registry.adopt(book_model, "ann")
    cases = [services.records.get(one) for one in record(book_model, rows).decision_id]
    sent = services.decider.decide_batch([case.request for case in cases], "ann").items
    for case, alone in zip(cases, sent, strict=True):
        assert everything(services, case) == everything(services, services.records.get(alone.id))
    assert {case.verdict for case in cases} == {"approved", "declined", "referred", "incomplete"}
    assert any(case.offer for case in cases)
    assert [case.names for case in cases[4:7]] == [["Zoë Lee"], ["Zoë Lee", "Bo"], []]
    assert cases[5].application["co_applicants"] == [{}, {"recipient": {"name": "Bo"}}]
    assert faults(services) == []


@pytest.mark.parametrize(
    ("cells", "error"),
    [
        ({"reference": " "}, "reference: Must not be blank"),
        ({"recipient.name": "A" * 201}, "recipient.name: Length"),
        ({"co_applicants.0.recipient.name": "A\x07"}, "co_applicants.0.recipient.name: Must be"),
        ({"grade": "A" * 10_001}, "applicant.grade: is longer"),
    ],
)
def test_a_row_is_refused_as_its_request_would_be(empty_services, record, book_model, cells, error):
    good = pd.read_csv(DATA / "book.csv", dtype=str).iloc[0].to_dict()
    written = record(book_model, [good | cells, good | {"grade": "A" * 10_000}])
    assert written.error[0].startswith(error)
    assert [case.id for case in empty_services.records.scan()] == [written.decision_id[1]]


@pytest.mark.parametrize("applicant", [POOR, OVER_LIMIT, FAIR, FAIR | {"income": None}])
def test_its_letter_is_that_of_the_same_request(services, record, live_model, applicant):
    def letter(decision_id):
        (notice,), _ = services.notices.issue(decision_id, DETAILS, "clerk")
        case = services.records.get(decision_id)
        return notice.letter.documents["text"].replace(case.id.encode(), b""), case.status

    (scored,) = record(live_model, [applicant]).decision_id
    assert letter(scored) == letter(decide(services, applicant))
    assert faults(services) == []


def test_suggestions_are_recorded_once_by_the_notice_that_first_quotes_them(
    services, record, live_model, client, monkeypatch
):
    (one,) = record(live_model, [POOR]).decision_id
    given = client.get(f"/v1/decisions/{one}").json
    assert [given[key] for key in SUGGESTED] == [[], [], False]
    services.mail.issue_owed("clerk")  # it has no address, so nothing is issued or recorded
    services.notices.issue(one, DETAILS, "clerk")
    monkeypatch.setattr(Model, "explain", None)  # as if a later release would suggest otherwise
    services.notices.issue(one, {"recipient": BO}, "clerk")
    monkeypatch.undo()

    expected = live_model.decide(POOR).to_dict()["would_approve_if"]
    feed = [event["details"] for event in client.get("/v1/events").json["events"]]
    assert [details.get("would_approve_if") for details in feed] == [[], expected, None]
    assert client.get(f"/v1/decisions/{one}").json == given == feed[0]
    for notice in history(services.records.get(one)):
        assert expected[0]["text"].encode() in notice.letter.documents["text"]


def test_replay_checks_the_suggestions_in_a_notice(services, record, live_model):
    (one,) = record(live_model, [POOR]).decision_id
    services.notices.issue(one, DETAILS, "clerk")
    case = services.records.get(one)
    body = case.history[0].read(dict)
    body["would_approve_if"][0]["changes"] = {"income": 1.5}
    forged = msgspec.structs.replace(case.history[0], body=msgspec.json.encode(body))
    fault = fault_in(msgspec.structs.replace(case, history=(forged,)), services.registry)
    assert fault == "differs on replay in would_approve_if"


def test_a_letter_that_quotes_no_suggestion_records_none(services, record):
    (one,) = record(priced_model(), [POOR]).decision_id
    services.notices.issue(one, DETAILS, "clerk")
    assert services.records.get(one).history[0].read(dict).keys() == {"details", "letters"}


def test_its_offer_can_be_taken_up(services, record, live_model):
    (one,) = record(live_model, [OVER_LIMIT]).decision_id
    offer = services.records.get(one).open_offer
    change = json.dumps({"applicant": {offer.feature: offer.amount}}).encode()
    taken = services.casework.amend(one, change, "ann").only.as_case()
    assert (taken.verdict, taken.terms.rate) == ("approved", offer.rate)


def test_the_examiners_file_has_its_suggestions(services, record, live_model):
    (one,) = record(live_model, [POOR]).decision_id
    packed = zip_case(one, [services.records.get(one)], services.registry.get)
    with ZipFile(io.BytesIO(packed)) as z:
        texts = b"".join(z.read(name) for name in z.namelist() if name.endswith(".txt"))
    assert live_model.decide(POOR).would_approve_if[0].text.encode() in texts


def test_the_console_shows_its_suggestions(app, services, record, live_model):
    client = app.test_client()
    link = services.sessions.link("http://localhost", "reviewer", "Ada", "tester")
    action, values = visit(client, link).forms[0]
    client.post(action, data=values)
    (one,) = record(live_model, [POOR]).decision_id
    page = client.get(f"/console/decisions/{one}").text
    assert live_model.decide(POOR).would_approve_if[0].text in page


def test_an_approval_in_the_best_tier_lacks_nothing(services, record, live_model):
    ids = record(live_model, [PRIME, FAIR]).decision_id
    assert [services.records.get(one).decision.suggestions_complete for one in ids] == [True, False]


def test_a_row_that_comes_again_in_the_next_commit_is_recorded_once(
    empty_services, record, monkeypatch
):
    monkeypatch.setattr(scored_rows, "_A_COMMIT", 3)
    references = [number // 2 for number in range(40)]
    ids = record(small_model(), [APPROVED | {"reference": one} for one in references]).decision_id
    cases = {case.id: int(case.reference) for case in empty_services.records.scan()}
    assert ([cases[one] for one in ids], len(cases)) == (references, 20)


def test_runs_that_race_record_each_row_once(empty_services, tmp_path, monkeypatch):
    monkeypatch.setattr(scored_rows, "_A_COMMIT", 10)
    pd.DataFrame([APPROVED] * 100).to_csv(file := tmp_path / "rows.csv", index=False)
    model = small_model()

    def run(_):
        recorder = FileRecorder(empty_services.database, empty_services.registry, model, "ann")
        score_file(model, file, Data(), out := io.BytesIO(), sink=recorder.sink())
        return pd.read_csv(io.BytesIO(out.getvalue())).decision_id.tolist()

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(run, range(4)))
    recorded = [case.id for case in empty_services.records.scan()]
    assert all(sorted(ids) == recorded for ids in answers)
    assert len(recorded) == 100
