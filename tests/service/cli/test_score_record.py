import io
import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from loantree_service.decisions import scored_rows
from loantree_service.errors import UnavailableError
from tests.conftest import DATA
from tests.service.lending import small_model


def scored(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


def test_each_written_decision_is_on_record_and_replays(cli, empty_services, book_model, tmp_path):
    book_model.save(tmp_path / "model.json")
    rows = pd.read_csv(DATA / "book.csv", dtype=str).head(200).rename(columns=str.upper)
    rows.assign(reference=rows.LOAN_ID).to_csv(tmp_path / "rows.csv", index=False)
    written = scored(cli("score", tmp_path / "model.json", tmp_path / "rows.csv", "--record"))
    cases = map(empty_services.records.get, written.decision_id)
    assert [(case.reference, case.decision.explanation) for case in cases] == list(
        zip(rows.LOAN_ID, written.explanation, strict=True)
    )
    cli("audit", "verify")


def test_a_row_that_cannot_be_recorded_gets_no_decision(
    cli, empty_services, sample_model, tmp_path
):
    sample_model.save(tmp_path / "model.json")
    (tmp_path / "rows.csv").write_text(
        f"reference,income,years\na,5,3\nb,lots,3\n{'c' * 300},5,3\n"
    )
    written = scored(
        cli("score", tmp_path / "model.json", tmp_path / "rows.csv", "--record", status=1)
    )
    assert written.decision.tolist() == ["approved", "", ""]
    assert [error.partition(":")[0] for error in written.error] == ["", "income", "reference"]
    assert [case.id for case in empty_services.records.scan()] == [written.decision_id[0]]


@pytest.fixture
def score(cli, tmp_path, monkeypatch):
    """Scores and records this text as a file, ten rows to a commit."""
    small_model(6).save(tmp_path / "model.json")
    monkeypatch.setattr(scored_rows, "_A_COMMIT", 10)

    def run(text, *options, status=0):
        (tmp_path / "rows.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        files = tmp_path / "model.json", tmp_path / "rows.csv"
        return cli("score", *files, "--record", *options, status=status)

    return run


def recorded(services):
    return [case.id for case in services.records.scan()]


ALIKE = "income,years\n" + "5,3\n" * 35
REFERENCED = "reference,income,years\n" + "".join(f"r{n},5,3\n" for n in range(35))


def test_a_file_is_recorded_with_its_own_model_and_leaves_the_live_one(score, services, live_model):
    (one,) = scored(score("reference,income,years,comment\n17,5.1,4,x\n")).decision_id
    case = services.records.get(one)
    assert case.application == {"applicant": {"income": 5.1, "years": 4}, "reference": "17"}
    assert (case.version, case.verdict) == (small_model(6).version, "declined")
    assert services.registry.live_version() == live_model.version


@pytest.mark.parametrize(
    "last", [b"5,3,\xff\n", b'5,3,"' + b"x" * 2**21], ids=["not text", "open quote"]
)
def test_a_file_that_cannot_be_read_to_its_end_records_nothing(score, empty_services, last):
    rows = b"5,3," + b"x" * 100_000 + b"\n"  # more than one batch of them
    result = score(b"income,years,comment\n" + rows * 200 + last, status=1)
    assert "Decisions recorded: 0." in result.stderr
    assert (recorded(empty_services), result.stdout) == ([], "")


@pytest.mark.parametrize("text", [ALIKE, REFERENCED], ids=["by place", "by reference"])
def test_a_run_that_fails_says_what_it_recorded_and_the_next_finishes(
    score, empty_services, monkeypatch, text
):
    write, commits = scored_rows.write_decisions, itertools.count()

    def until_full(commit, group):
        if next(commits) == 2:
            raise UnavailableError("the store cannot be used", "database or disk is full")
        write(commit, group)

    monkeypatch.setattr(scored_rows, "write_decisions", until_full)
    failed = score(text, status=1).stderr
    assert ("Decisions recorded: 20." in failed, "no decision" in failed) == (True, False)
    assert len(recorded(empty_services)) == 20
    second = score(text)
    assert "Decisions recorded: 15. On record already: 20." in second.stderr
    assert scored(second).decision_id.tolist() == recorded(empty_services)
    assert score(text).stdout == second.stdout
    assert len(recorded(empty_services)) == 35


def test_a_run_that_cannot_write_its_output_says_what_it_recorded(score, empty_services):
    failed = score(ALIKE, "--out", "/dev/full", status=1).stderr
    assert "Decisions recorded: 35." in failed
    assert scored(score(ALIKE)).decision_id.tolist() == recorded(empty_services)


def test_a_row_with_a_reference_is_known_in_any_file_until_its_inputs_change(score, empty_services):
    a, b = scored(score("reference,income,years,home\na,5,3,own\nb,5,3,own\n")).decision_id
    again = scored(score("Years,income,reference\n3,5.0,b\n3,7,a\n3,5,a\n3,5,a\n")).decision_id
    assert again.tolist() == [b, again[1], a, a]
    assert recorded(empty_services) == [a, b, again[1]]


def test_rows_with_no_reference_are_new_in_another_file(score, empty_services):
    assert "Rows with no reference: 35." in score(ALIKE).stderr
    score(f"{ALIKE}6,3\n")
    assert len(recorded(empty_services)) == 71


def test_a_piped_file_is_checked_and_recorded(cli, empty_services, tmp_path):
    small_model().save(tmp_path / "model.json")
    os.mkfifo(pipe := tmp_path / "rows.csv")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(pipe.write_text, ALIKE)
        written = scored(cli("score", tmp_path / "model.json", pipe, "--record"))
    assert written.decision_id.tolist() == recorded(empty_services)
    assert len(written) == 35


def test_scored_cases_belong_to_the_holder_named_with_as(score, client_as):
    def seen_by(name):
        found = client_as("submitter", name).get("/v1/decisions").json["decisions"]
        return sorted(one["id"] for one in found)

    ids = scored(score(REFERENCED)).decision_id.tolist()
    assert seen_by("dealer") == []
    assert scored(score(REFERENCED, "--as", "dealer")).decision_id.tolist() == ids
    assert seen_by("dealer") == scored(score(REFERENCED)).decision_id.tolist() == ids
    others = score(REFERENCED, "--as", "broker")
    assert "No key has the name 'broker'" in others.stderr
    assert seen_by("broker") == scored(others).decision_id.tolist()
    assert set(seen_by("broker")).isdisjoint(seen_by("dealer"))
    assert "not a role" in score(REFERENCED, "--as", "submitter", status=2).stderr
