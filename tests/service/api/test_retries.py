"""What a caller's retries, defaults and mistakes must not do."""

import http.client

import pytest
from click.testing import CliRunner

from loantree_service.cli import main
from tests.service.harness import Server, empty_store
from tests.service.lending import APPROVED, small_model


def decide(client, **fields):
    return client.post("/v1/decisions", json={"applicant": APPROVED, **fields})


def test_a_retried_review_does_not_overturn_a_later_one(client):
    url = f"/v1/decisions/{decide(client).json['id']}/reviews"
    first, keyed = {"decision": "approved", "reasons": ["Fine"]}, {"Idempotency-Key": "r"}
    client.post(url, json=first, headers=keyed)
    client.post(url, json={"decision": "declined", "reasons": ["Forged payslip"]})
    retry = client.post(url, json=first, headers=keyed).json
    assert (retry["final_decision"], len(retry["events"])) == ("declined", 2)
    assert client.post(url, json=first | {"note": "x"}, headers=keyed).status_code == 422


def test_a_whole_number_with_a_decimal_point_is_the_same_request(client):
    ids = {
        client.post(
            "/v1/decisions",
            json={"applicant": APPROVED | {"income": kind(6)}},
            headers={"Idempotency-Key": "k"},
        ).json["id"]
        for kind in (int, float)
    }
    assert len(ids) == 1


def test_a_decision_is_superseded_only_once(client):
    first = decide(client).json["id"]
    second = decide(client, supersedes=first).json["id"]
    assert second in decide(client, supersedes=first).json["detail"]


def test_null_is_an_absent_option_but_an_unset_date_is_refused(client):
    assert decide(client, reference=None, supersedes=None, completed_at=None).status_code == 201
    assert decide(client, completed_at="0001-01-01").status_code == 422


@pytest.mark.parametrize("cursor", ["zz", "0"])
def test_a_made_up_cursor_is_refused(client, cursor):
    assert client.get(f"/v1/decisions?cursor={cursor}").status_code == 422


@pytest.mark.parametrize("command", ["audit verify", "backup copy.db", "records export"])
def test_a_command_in_the_wrong_folder_does_not_succeed_on_an_empty_store(
    command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    unset = {"LOANTREE_HOME": None, "LOANTREE_DATABASE_URL": None}
    result = CliRunner().invoke(main, command.split(), env=unset)
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "no store" in result.stderr


def test_a_client_that_sends_everything_before_it_reads_still_gets_the_413(tmp_path):
    small_model().save(tmp_path / "model.json")
    with (
        empty_store("sqlite", tmp_path) as settings,
        Server(settings, tmp_path / "model.json") as server,
    ):
        command = ["keys", "create", "--role", "admin"]
        key = CliRunner().invoke(main, command, env={"LOANTREE_HOME": str(tmp_path)}).stdout.strip()
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        connection.request("POST", "/v1/decisions/batch", b"x" * 17_000_000, headers)
        assert connection.getresponse().status == 413
        connection.close()
