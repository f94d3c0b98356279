import os
from datetime import timedelta
from io import BytesIO
from pathlib import Path

import pytest
from sqlalchemy import func, select

from loantree_service.errors import NotFoundError
from loantree_service.jobs import files as files_module
from loantree_service.jobs import queue
from loantree_service.jobs import runners as runners_module
from loantree_service.jobs.files import Files
from loantree_service.jobs.runners import Runners
from loantree_service.store import clock, tables
from tests.service.harness import wait_until
from tests.service.jobs.tasks import Breaks, Copy, Pid, Until

LONG = 120


@pytest.fixture
def replica(empty_services, monkeypatch):
    """Makes the runners of one more serving process."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]), prepend=os.pathsep)
    made = []

    def make():
        made.append(Runners(empty_services))
        return made[-1]

    yield make
    for one in made:
        one.close()


@pytest.fixture
def runners(replica):
    return replica()


@pytest.fixture
def files(empty_services):
    return Files(empty_services.database)


def answer(runners, task, owner="a"):
    job = runners.run(owner, task, LONG)
    assert job.state == "done", job.fault
    return task.read_result(job.result)


def begun(runners, task, owner="a"):
    """The job of an `Until`, and its process."""
    job = runners.run(owner, task, 0)
    wait_until(lambda: runners.queue.get(job.id).progress, "its progress")
    return job, int(runners.queue.get(job.id).progress)


def is_gone(pid):
    return not Path(f"/proc/{pid}").exists()


def test_one_child_serves_an_owner_whichever_replica_asks(replica):
    one, other = replica(), replica()
    pid = answer(one, Pid("first"))
    assert pid != os.getpid()
    assert answer(other, Pid("second")) == pid
    one.close()
    assert is_gone(pid)
    assert answer(other, Pid("first")) == pid, "an equal task is answered from the store"
    assert answer(other, Pid("third")) != pid


def test_a_job_cancelled_elsewhere_loses_its_process_and_can_be_tried_again(replica, tmp_path):
    one, other, task = replica(), replica(), Until(str(tmp_path / "go"))
    job, pid = begun(one, task)
    other.queue.cancel(job.id)
    wait_until(lambda: is_gone(pid), "the process to end")
    assert other.run("a", task, LONG).state == "cancelled"
    (tmp_path / "go").touch()
    other.queue.retry(job.id)
    assert answer(other, task) == "there"


def test_a_killed_job_fails_and_the_next_one_runs(runners):
    job = runners.run("a", Breaks("dies"), LONG)
    assert (job.state, job.fault.message) == ("failed", queue.STOPPED)
    assert answer(runners, Pid())


def test_the_job_of_a_replica_that_fell_silent_fails(runners, monkeypatch):
    job = runners.queue.ask("a", Pid())
    assert runners.queue.claim(runners.queue.enlist("a")).id == job.id
    assert runners.wait(job, 0.1).state == "running"
    later = clock.now() + timedelta(seconds=queue.SILENT_SECONDS + 1)
    monkeypatch.setattr(clock, "now", lambda: later)
    assert runners.wait(job, LONG).state == "failed"


def test_an_earlier_releases_jobs_are_passed_over(runners, monkeypatch):
    monkeypatch.setattr(Pid, "changes", True)
    old = runners.queue.ask("a", Pid())
    assert runners.queue.last_change("a") == old
    monkeypatch.setattr(queue, "_RELEASE", "next")
    assert runners.queue.last_change("a") is None
    assert runners.queue.ask("a", Pid()).id != old.id


def test_a_job_that_runs_too_long_fails(runners, monkeypatch, tmp_path):
    monkeypatch.setattr(runners_module, "LONGEST_SECONDS", 0.5)
    job = runners.run("a", Until(str(tmp_path / "never")), LONG)
    assert "it ran for more than" in job.fault.message


def test_a_refusal_names_the_file_and_a_fault_shows_no_data(runners, files, capfd):
    file = files.add("a", "C:\\Users\\ann\\loans.csv", BytesIO(b"x"))
    refused = runners.run("a", Breaks("refuses", file.id), LONG)
    assert (refused.state, refused.fault.message) == ("refused", "loans.csv: no rows")
    assert refused.fault.findings[0].fields == {"rows": 0}
    failed, log = runners.run("a", Breaks("raises"), LONG), capfd.readouterr().err
    assert failed.state == "failed"
    assert "ValueError" in log
    assert "Ann Lee" not in log + failed.fault.message


def test_with_no_room_for_a_runner_a_job_waits_its_turn(runners, files, monkeypatch, tmp_path):
    monkeypatch.setattr(queue, "MOST_RUNNERS", 1)
    copy, _ = answer(runners, Copy(files.add("a", "loans.csv", BytesIO(b"x")).id))
    _, pid = begun(runners, Until(str(tmp_path / "go")))
    assert runners.run("b", Pid(), 0.3).state == "waiting"
    (tmp_path / "go").touch()
    assert answer(runners, Pid(), "b") == pid
    assert not Path(copy).exists()


def test_an_owners_copies_go_with_its_jobs(runners, files, monkeypatch):
    monkeypatch.setattr(files_module, "PART_BYTES", 7)
    content = bytes(range(100))
    copy, read = answer(runners, Copy(files.add("a", "../../loans.csv", BytesIO(content)).id))
    assert (read, Path(copy).name) == (content, "loans.csv")
    assert Path(copy).parents[2].stat().st_mode & 0o077 == 0
    runners.queue.remove_all("a")
    wait_until(lambda: not Path(copy).exists(), "the copy to go")


def test_a_file_goes_when_it_is_removed_or_expires(empty_services, files, monkeypatch):
    def parts():
        with empty_services.database.reading() as connection:
            return connection.scalar(select(func.count()).select_from(tables.file_parts))

    brief = files.add("a", "brief.csv", BytesIO(b"1"), kept=timedelta(days=1))
    lasting, empty = (files.add("b", "x.csv", BytesIO(one)) for one in (b"2", b""))
    assert (list(files.content(empty)), parts()) == ([], 2)
    later = clock.now() + timedelta(days=2)
    monkeypatch.setattr(clock, "now", lambda: later)
    with pytest.raises(NotFoundError):
        files.get(brief.id)
    files.remove_expired()
    assert (files.get(lasting.id), parts()) == (lasting, 1)
    files.remove_all("b")
    assert (files.of("b"), parts()) == ([], 0)
