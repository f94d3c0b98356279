"""Verifying, purging, backing up and restoring, as an operator does them."""

import stat
from concurrent.futures import Future
from datetime import timedelta
from functools import partial

import pandas as pd
import pytest

import loantree
from loantree.values import parsing
from loantree_service.cases.case import Review
from loantree_service.decisions import auditing, sharing_out
from loantree_service.decisions.auditing import replay
from loantree_service.errors import NotFoundError
from loantree_service.store import backup, clock, tables
from loantree_service.store.chain import digest, verify_chain
from loantree_service.wiring import Services, Settings
from tests.service.harness import empty_store
from tests.service.lending import (
    APPROVED,
    DECLINED,
    EVERY_VERDICT,
    MAILED,
    decide,
    request,
    small_model,
)


@pytest.fixture
def ids(services):
    batch = services.decider.decide_batch([request(one) for one in EVERY_VERDICT], "ann", "key")
    services.records.append(batch.items[2].id, "review", Review("declined", ["Fraud"]), "bob")
    return [*(item.id for item in batch.items), decide(services, DECLINED)]


def as_owner(services, *statements):
    """Run SQL with the guards off, as whoever owns the database could."""
    with services.database.writing() as transaction:
        for table in ("decisions", "events", "commits"):
            if services.settings.database_url:
                transaction.cursor.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
            else:
                for action in ("update", "delete"):
                    transaction.cursor.execute(f"DROP TRIGGER IF EXISTS {table}_guard_{action}")
        for statement in statements:
            transaction.cursor.execute(statement)


def test_an_untouched_record_verifies_across_model_versions(cli, services, ids):
    head = cli("audit", "verify").stdout
    services.registry.adopt(small_model(6, "tenure"), "ann")
    decide(services, {"income": 7, "tenure": 4, "years": 1})
    result = cli("audit", "verify", "--head", head)
    assert "6 decisions replayed" in result.stderr
    assert result.stdout != head


@pytest.mark.parametrize(
    ("statement", "finding"),
    [
        ("UPDATE decisions SET outcome = 'approved' WHERE id = '{1}'", "do not match"),
        ("UPDATE decisions SET answer = request WHERE id = '{4}'", "decision {4}"),
        ("UPDATE decisions SET request = answer WHERE id = '{1}'", "{1} cannot be replayed"),
        (
            "UPDATE decisions SET answer = (SELECT answer FROM decisions WHERE id = '{0}') "
            "WHERE id = '{1}'",
            "{1} differs on replay in decision",
        ),
        ("DELETE FROM decisions WHERE id = '{1}'", "1 of records 3 to 6 removed"),
        ("DELETE FROM decisions WHERE id = '{4}'", "1 of records 8 to 8 removed"),
        ("DELETE FROM events WHERE kind = 'review'", "removed"),
        ("UPDATE events SET actor = 'eve' WHERE kind = 'promotion'", "promotion"),
        ("DELETE FROM commits WHERE seq = 8", "in no commit: decision {4}"),
        ("UPDATE models SET body = names", "was changed or removed"),
    ],
)
def test_verify_finds_a_changed_or_removed_record(cli, services, ids, statement, finding):
    as_owner(services, statement.format(*ids))
    result = cli("audit", "verify", status=1)
    assert finding.format(*ids) in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("others_fail", [False, True])
def test_a_replay_that_is_shared_out_finds_the_same(services, ids, monkeypatch, others_fail):
    as_owner(
        services,
        f"UPDATE decisions SET request = answer WHERE id = '{ids[0]}'",
        f"DELETE FROM states WHERE decision_id IN ('{ids[1]}', '{ids[4]}')",
    )
    alone = auditing.audit(services, None, True)
    assert (alone[1], len(alone[2])) == (5, 4)
    monkeypatch.setattr(auditing, "_A_SPAN", 1)
    monkeypatch.setattr(sharing_out, "JOBS_A_PROCESS", 1)
    monkeypatch.setattr(sharing_out, "CORES", 2)
    own = []
    monkeypatch.setattr(auditing, "replay", lambda *given: own.append(1) or replay(*given))
    monkeypatch.setattr(Future, "cancel", lambda _: False)  # as if the others were quicker
    reopen = partial(int, "no store") if others_fail else partial(Services, services.settings)
    assert auditing.audit(services, None, True, reopen) == alone
    assert len(own) == 5 * others_fail


def test_an_error_that_was_once_decided_as_a_blank_still_replays(cli, services, monkeypatch):
    loans = pd.DataFrame({"score": [None, 550, 650, 750] * 20, "approved": [0, 0, 1, 1] * 20})
    policy = {"inputs": {"score": {"blank": "no credit file"}}}
    model = loantree.train(loans, policy=policy, target="approved", approve=1, method="cart")
    services.registry.adopt(model, "ann")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(parsing, "_check_blank", lambda *_: None)
        decide(services, {"score": "#REF!"})
    assert "1 decision" in cli("audit", "verify").stderr


def test_only_an_earlier_head_shows_that_the_newest_commit_was_cut_off(cli, services, ids):
    head = cli("audit", "verify").stdout
    as_owner(services, "DELETE FROM decisions WHERE seq = 8", "DELETE FROM commits WHERE seq = 8")
    cli("audit", "verify")
    assert "cut or rewritten" in cli("audit", "verify", "--head", head, status=1).stderr


def test_a_removal_cannot_pass_for_a_purge(cli, services, ids):
    with services.database.writing() as transaction:
        row = transaction.connection.exec_driver_sql("SELECT * FROM decisions WHERE seq = 4").one()
        transaction.insert(tables.tombstones, [(4, digest(row[1:]), 7)])
        transaction.cursor.execute("DELETE FROM decisions WHERE seq = 4")
    assert "never happened" in cli("audit", "verify", status=1).stderr


def test_a_purge_keeps_25_months_from_the_last_notice_and_all_on_hold(
    cli, services, ids, monkeypatch
):
    today = clock.now()

    def after(days):
        monkeypatch.setattr(clock, "now", lambda: today + timedelta(days=days))

    head = cli("audit", "verify").stdout
    cli("records", "hold", ids[0], ids[3], "--note", "Complaint")
    cli("records", "hold", ids[3], "--lift")
    after(20)
    services.records.append(ids[1], "notice", MAILED, "ann")
    after(755)
    assert "Removed 0 " in cli("records", "purge", "--yes").stdout
    after(770)
    assert "Would remove 3 " in cli("records", "purge").stdout
    assert len(list(services.records.scan())) == 5
    assert "1 more are on hold" in cli("records", "purge", "--yes").stdout
    assert [case.id for case in services.records.scan()] == ids[:2]
    assert services.records.queue() == []
    with pytest.raises(NotFoundError):
        services.records.get(ids[2])
    assert not services.decider.decide(request(APPROVED), "ann", "key")[1]
    cli("audit", "verify", "--head", head)
    cli("records", "purge", "--keep-months", 24, "--yes", status=2)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_backup_restores_everything_to_either_database(cli, services, ids, tmp_path, database):
    key, file = services.keys.create("reviewer"), tmp_path / "backups" / "one.db"
    head = cli("backup", file).stdout.strip()
    assert [stat.S_IMODE(path.stat().st_mode) for path in file.parent.iterdir()] == [0o600]
    with empty_store(database, tmp_path / "new") as settings, Services(settings) as restored:
        assert str(backup.restore(restored.database, file, settings.home)) == head
        assert list(restored.records.scan()) == list(services.records.scan())
        assert restored.records.queue() == services.records.queue()
        assert restored.keys.identify(key).role == "reviewer"
        again = restored.decider.decide_batch([request(one) for one in EVERY_VERDICT], "ann", "key")
        assert [item.id for item in again.items] == ids[:4]
        decide(restored, APPROVED)
        assert verify_chain(restored.database).faults == []


def test_neither_backup_nor_restore_overwrites_anything(cli, services, ids, tmp_path):
    cli("backup", tmp_path / "one.db")
    assert "exists" in cli("backup", tmp_path / "one.db", status=1).stderr
    assert "not empty" in cli("restore", tmp_path / "one.db", status=1).stderr


def test_a_bad_backup_is_restored_only_on_request(cli, tmp_path):
    file = tmp_path / "one.db"
    with Services(Settings(tmp_path / "old")) as old:
        old.registry.adopt(small_model(), "ann")
        decide(old, APPROVED)
        as_owner(old, "UPDATE decisions SET actor = 'eve'")
        assert backup.back_up(old.database, file).faults
    for content in (b"", b"name,income\n" * 99, file.read_bytes()[:9000]):
        (tmp_path / "other").write_bytes(content)
        assert "loantree" in cli("restore", tmp_path / "other", status=1).stderr
    said = cli("restore", file, status=1).stderr
    assert "fails its check" in said
    assert "--damaged restores it" in said
    cli("restore", file, "--damaged")
    cli("audit", "verify", status=1)
