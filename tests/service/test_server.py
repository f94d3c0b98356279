"""`loantree serve` under real gunicorn."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from loantree_service.store.backup import back_up
from loantree_service.store.chain import verify_chain
from loantree_service.wiring import Services, Settings
from tests.service.harness import Server, session, wait_until
from tests.service.lending import APPROVED, DECLINED, product_model, request, small_model
from tests.service.load import Load
from tests.service.wire import Client, get


@pytest.fixture
def settings_on_sqlite(tmp_path):
    return Settings(tmp_path / "home")


@pytest.fixture
def served(settings_on_sqlite, tmp_path):
    """A server started on a model file, and a key made while it runs."""
    small_model().save(tmp_path / "model.json")
    with Server(settings_on_sqlite, tmp_path / "model.json") as server:
        with Services(settings_on_sqlite) as services:
            key = services.keys.create("admin")
        yield server, key


def test_promotions_and_rollbacks_under_load_fail_no_request(services, settings, live_model):
    key, stricter = services.keys.create("submitter"), small_model(6)
    services.registry.register(stricter, "ann")
    with Server(settings) as server, Load([server], key) as load:

        def versions_now():
            found = set()
            for _ in range(4):
                with session(key) as client:
                    answer = client.post(f"{server.url}/v1/what-if", json={"applicant": APPROVED})
                found.add(answer.json()["model"]["version"])
            return found

        for _ in range(4):
            services.registry.promote(stricter.version, "ann")
            assert versions_now() == {stricter.version}
            load.wait_for_more()
            services.registry.rollback("ann")
            assert versions_now() == {live_model.version}
            load.wait_for_more()
    assert not load.failures
    assert len({answer["model"]["version"] for answer in load.answers.values()}) == 2
    load.assert_recorded_once_each(services)


def test_changing_one_product_under_load_fails_no_request_of_another(
    empty_services, settings, tmp_path
):
    registry, key = empty_services.registry, empty_services.keys.create("submitter")
    auto, cards = product_model("auto"), [product_model("card", n, "months") for n in (4, 5, 6, 7)]
    auto.save(tmp_path / "auto.json")
    cards[0].save(tmp_path / "card.json")
    with (
        Server(settings, tmp_path / "auto.json", tmp_path / "card.json") as server,
        Load([server], key, product="auto") as load,
    ):

        def card_versions():
            """Each on a new connection, so that both workers are asked."""
            found = set()
            for _ in range(4):
                with session(key) as client:
                    found.add(
                        client.get(f"{server.url}/v1/model?product=card").json().get("version")
                    )
            load.wait_for_more()
            return found

        for card in cards:
            registry.adopt(card, "ann")
            assert card_versions() == {card.version}
        registry.rollback("ann", product="card")
        assert card_versions() == {cards[-2].version}
        registry.retire(cards[-2].version, "ann")
        assert card_versions() == {None}
        assert f"model {auto.version} for auto, model {cards[0].version} for card" in server.log
    assert not load.failures
    assert {answer["model"]["version"] for answer in load.answers.values()} == {auto.version}
    load.assert_recorded_once_each(empty_services)


def test_a_backup_taken_under_load_is_whole(services, settings, tmp_path):
    key = services.keys.create("submitter")
    with Server(settings) as server, Load([server], key) as load:
        load.wait_for_more(100)
        answered = len(load.answers)
        head, faults = back_up(services.database, tmp_path / "backup.db")
        load.wait_for_more()
    assert head.seq > answered
    assert faults == verify_chain(services.database, head).faults == []
    assert not load.failures


def test_the_log_is_json_with_request_ids_and_nothing_private(served):
    server, key = served
    body = {"applicant": {"income": 5.4321, "years": 1}, "reference": "Ada Private"}
    with session(key) as client:
        url = f"{server.url}/v1/decisions"
        given = client.post(url, json=body, headers={"X-Request-Id": "trace-1"})
        found = client.get(url, params={"reference": "Ada Private"})
        client.post(url, json={"applicant": {"Ada": "Private"}})
        client.get(f"{server.url}/Ada/Private")
    with socket.create_connection(("127.0.0.1", server.port)) as careless:
        careless.sendall(b"GET /v1/decisions?reference=Ms Ada Private HTTP/1.1\r\n\r\n")
        assert b" 400 " in careless.recv(100)
    assert server.stop() == 0
    lines = [json.loads(line) for line in server.log.splitlines()]
    statuses = {line.get("request_id"): line.get("status") for line in lines}
    assert given.headers["X-Request-Id"] == "trace-1"
    assert (statuses["trace-1"], statuses[found.headers["X-Request-Id"]]) == (201, 200)
    assert not any(private in server.log for private in ("Ada", "5.4321", key))
    assert f"http://127.0.0.1:{server.port}" in server.log


def test_metrics_cover_every_worker_even_those_that_have_gone_whatever_cleans_up(served):
    server, key = served

    def counted(name):
        with session(key) as client:
            families = text_string_to_metric_families(client.get(f"{server.url}/metrics").text)
        return sum(one.value for family in families for one in family.samples if one.name == name)

    with Load([server], key) as load:
        load.wait_for_more()
        server.clean_temporary_files()
        load.wait_for_more()
        before = set(server.workers)
        server.process.send_signal(signal.SIGHUP)  # replaces the workers
        wait_until(lambda: before.isdisjoint(server.workers), "new workers")
        load.wait_for_more()
    wait_until(lambda: counted("loantree_decisions_total") == len(load.answers), "the counts")
    assert counted("loantree_request_seconds_count") >= len(load.answers) / 3


def test_a_graceful_stop_finishes_the_request_in_progress(served):
    server, key = served
    body = request(DECLINED)
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        connection.request(
            "POST", "/v1/decisions", body[:9], headers | {"Content-Length": len(body)}
        )
        server.process.terminate()
        wait_until(lambda: "term" in server.log.lower(), "the stop to begin")
        connection.send(body[9:])
        assert json.load(connection.getresponse())["decision"] == "declined"
    assert server.process.wait(60) == 0


def test_a_stop_reaches_a_worker_that_is_still_starting(settings_on_sqlite, tmp_path):
    small_model().save(tmp_path / "model.json")
    stopped_meanwhile = """
import gc, os, signal
gc.freeze = lambda: os.path.exists("MARK") and signal.raise_signal(signal.SIGTERM)
""".replace("MARK", str(tmp_path / "mark"))
    model = tmp_path / "model.json"
    with Server(settings_on_sqlite, model, workers=1, first=stopped_meanwhile) as server:
        (tmp_path / "mark").touch()
        os.kill(server.workers[0], signal.SIGKILL)
        wait_until(lambda: "Worker exiting" in server.log, "its successor to stop", seconds=20)


def test_workers_whose_master_is_killed_stop_taking_decisions(served):
    server, key = served
    with session(key) as client:

        def refused():
            try:
                client.post(f"{server.url}/v1/decisions", json={"applicant": APPROVED}, timeout=9)
            except requests.RequestException:
                return True

        assert not refused()
        server.process.kill()
        server.process.wait()
        wait_until(refused, "the orphans to stop", seconds=20)  # their grace is 25


def test_a_fault_in_the_server_is_logged_without_its_message(settings_on_sqlite, tmp_path):
    small_model().save(tmp_path / "model.json")
    faulty = """
from loantree_service.web.connections import Connection
received = Connection.data_received
Connection.data_received = lambda self, data: int(data) if b"Ada" in data else received(self, data)
"""
    with Server(settings_on_sqlite, tmp_path / "model.json", first=faulty) as server:
        with Client(server) as client:
            client.send(get("/Ada"))
            assert client.is_closed()
        assert server.stop() == 0
        assert "ValueError" in server.log
        assert "Ada" not in server.log


def test_a_server_with_no_model_starts_and_opens_at_the_workbench(empty_services, monkeypatch):
    monkeypatch.setattr(Server, "_ready", lambda server: "No model is live" in server.log)
    with Server(empty_services.settings, workers=1) as server, session() as browser:
        link = empty_services.sessions.link(server.url, "analyst", "Ada", "tester")
        csrf = re.search(r'name="csrf" value="(.*?)"', browser.get(link).text)[1]
        page = browser.post(link, {"csrf": csrf})
        assert page.url == f"{server.url}/console/workbench"
        assert "No model is live yet" in page.text
        assert browser.get(f"{server.url}/readyz").status_code == 503


def test_serve_says_what_stops_it_and_promotes_nothing(cli, empty_services, tmp_path):
    small_model().save(tmp_path / "model.json")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port" in cli("serve", tmp_path / "model.json", "--port", port, status=1).stderr
    (tmp_path / "model.json").write_text("{")
    assert "damaged" in cli("serve", tmp_path / "model.json", "--port", port, status=1).stderr
    assert empty_services.registry.list() == []


def test_the_service_starts_without_the_trainer_or_pandas():
    script = (
        "import sys, loantree_service.cli.serve, loantree_service.app as app;print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert {"pandas", "pyarrow", "numba", "loantree.training"}.isdisjoint(loaded.stdout.split())
