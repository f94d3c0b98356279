import csv
from datetime import timedelta
from io import BytesIO, StringIO
from zipfile import ZipFile

import pandas as pd
import pytest
from sqlalchemy import func, select

from loantree_service import uploads
from loantree_service.access.sessions import Holder
from loantree_service.decisions import scored_rows
from loantree_service.jobs.task import Work
from loantree_service.store import clock, tables
from loantree_service.uploads import Uploads
from tests.service.console.browsing import settled
from tests.service.lending import small_model
from tests.service.letters.lender import lender_model

ROWS = "reference,income,years\nA1,5,3\nA2,1,1\n<b>,<i>lots</i>,3\n"
DEALER = Holder("Dealer", "submitter", "Dealer (console link)")
on_sqlite = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


@pytest.fixture
def live_model():
    return small_model()


def send(look, content, name="new.csv"):
    page = look("/console/files")
    action, values = page.forms[1]
    sent = values | {"file": (BytesIO(content), name)}
    return settled(page.client, page.client.post(action, data=sent, follow_redirects=True))


def kept(services):
    """How many files, parts of them, and jobs the store has."""
    with services.database.reading() as connection:
        counts = (
            select(func.count()).select_from(one)
            for one in (tables.files, tables.file_parts, tables.jobs)
        )
        return tuple(map(connection.scalar, counts))


def added(services, by=DEALER):
    upload = Uploads(services.database, by).add(
        "a.csv", BytesIO(ROWS.encode()), small_model().version
    )
    return upload.task


@on_sqlite
def test_a_file_comes_back_scored_and_recorded_for_its_holder_alone(signed_in, client_as, services):
    dealer = signed_in("submitter", "Dealer")
    page = send(dealer, ROWS.encode(), '<u>"née".csv')
    assert send(dealer, ROWS.encode()).path == page.path  # a double click
    assert "1 row could not be scored" in page.text
    assert "Line 4: income" in page.text
    assert not {"u", "i"} & page.tags
    saved = page.client.get(page.links["Download the scored file"])
    rows = list(csv.DictReader(StringIO(saved.text)))
    assert [row["decision"] for row in rows] == ["approved", "declined", ""]
    own = client_as("submitter", "Dealer").get("/v1/decisions").json["decisions"]
    assert sorted(one["id"] for one in own) == sorted(row["decision_id"] for row in rows[:2])

    for other in (signed_in("submitter", "Broker"), signed_in("admin")):
        assert [other(page.path + end).status for end in ("", "/scored")] == [404, 404]
        listing = other("/console/files")
        assert "née" not in listing.text
        deleting = listing.forms[0][1] | {"delete": "1"}
        assert listing.client.post(page.path, data=deleting).status_code == 404
    page.submit({"delete": "1"}, form=-1)
    assert (kept(services), len(list(services.records.scan()))) == ((0, 0, 0), 2)


@on_sqlite
def test_an_unreadable_file_gets_its_cause_and_a_way_on(look, services):
    assert "is empty" in send(look, b"").text
    page = send(look, ROWS.replace("A1", "Zoë").encode("cp1252"))
    assert "nothing was recorded" in page.text
    assert "--encoding" not in page.text
    assert list(services.records.scan()) == []
    assert "2 decisions on record" in page.submit({"encoding": "cp1252"}).text
    page.submit({"encoding": "mac-roman"})  # from the old page, which would make Zoë somebody else
    assert "Zoë" in [case.reference for case in services.records.scan()]
    assert len(list(services.records.scan())) == 2


def test_a_job_cut_short_gives_no_file_and_a_second_try_records_the_rest(
    services, tmp_path, monkeypatch
):
    def die(progress):
        if "on record" in progress:
            raise KeyboardInterrupt

    monkeypatch.setattr(scored_rows, "_A_COMMIT", 1)
    task, work = added(services), Work(services, tmp_path, die)
    with pytest.raises(KeyboardInterrupt):
        task.run(work)
    assert (work.files.of(task.file), len(list(services.records.scan()))) == ([], 1)
    services.registry.adopt(small_model(6), "tester")
    work.progress = print
    monkeypatch.setattr(uploads, "ZIPPED_FROM_BYTES", 0)
    assert [task.run(work).known for _ in range(2)] == [1, 2]
    (scored,) = work.files.of(task.file)
    with ZipFile(BytesIO(b"".join(work.files.content(scored)))) as archive:
        ids = pd.read_csv(archive.open("a scored.csv")).decision_id.dropna()
    assert sorted(ids) == sorted(case.id for case in services.records.scan())
    assert not list(tmp_path.glob("*/*.csv"))


@on_sqlite
def test_a_submitters_file_takes_over_no_case_of_the_command_lines(services, cli, tmp_path):
    (tmp_path / "a.csv").write_text(ROWS)
    small_model().save(tmp_path / "m.json")
    cli("score", tmp_path / "m.json", tmp_path / "a.csv", "--record", status=1)
    work = Work(services, tmp_path, print)
    assert added(services).run(work).known == 0
    assert added(services, Holder("Bo", "admin", "Bo (console link)")).run(work).known == 2


def test_everything_of_an_upload_is_erased_when_its_time_is_up(services, tmp_path, monkeypatch):
    added(services).run(Work(services, tmp_path, print))
    uploads.remove_expired(services.database)
    assert kept(services) == (2, 2, 1)
    then = clock.now() + uploads.KEPT + timedelta(minutes=1)
    monkeypatch.setattr(clock, "now", lambda: then)
    assert Uploads(services.database, DEALER).all() == []
    uploads.remove_expired(services.database)
    assert kept(services) == (0, 0, 0)


@on_sqlite
@pytest.mark.parametrize("live_model", [lender_model()])
def test_a_files_letters_take_their_addresses_from_it(signed_in, services):
    def rows(second_street):
        return (
            "Reference,Name,Street,City,State,ZIP,income,years,amount,score,bankruptcies\n"
            "A1,Ann Lee,12 Elm Street,Dayton,OH,45402,6,0,3000,750,0\n"
            f"A2,Bo Lee,{second_street},Akron,OH,44301,6,0,3000,750,0\n"
            "A3,Cy Lee,1 Ash Road,Akron,OH,44301,6,5,3000,750,0\n"
        ).encode()

    dealer = signed_in("submitter", "Dealer")
    page = send(dealer, rows("")).submit({"mail": "1"})
    assert "1 letter was issued" in page.text
    assert "1 row got no letter. Line 3:" in page.text
    assert "Ann Lee" in page.follow(next(one for one in page.links if "mail run" in one)).text
    page = send(dealer, rows("9 Oak Lane")).submit({"mail": "1"})
    assert "1 letter was issued" in page.text
    assert "got no letter" not in page.text
    assert [len(case.history) for case in services.records.scan()] == [1, 1, 0]
