"""A serving process's runners. Each is a child process that works, and a thread that minds it.

The thread does all the bookkeeping, so a child that is deep in a long calculation still counts as
alive, holds no lock on the store, and can be killed at any moment.
"""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from time import monotonic
from typing import Any

import msgspec

from loantree.files import scratch_folder
from loantree_service.errors import UnavailableError
from loantree_service.jobs.queue import STOPPED, Job, Queue
from loantree_service.jobs.task import Task
from loantree_service.wiring import Services, Settings

IDLE_SECONDS = 600
LONGEST_SECONDS = 3600
BEAT_SECONDS = 2
_LOOK_SECONDS = 0.02  # how soon one process sees what another has put in the store
_CANCEL_SECONDS = 0.2
log = logging.getLogger("loantree")


class Runners:
    def __init__(self, services: Services) -> None:
        self.queue, self._settings = Queue(services.database), services.settings
        self._threads: list[threading.Thread] = []
        self._news = threading.Condition()
        self._closed = False

    def run(self, owner: str, task: Task[Any], seconds: float) -> Job:
        """The task's job, once it has finished or `seconds` have passed. It goes on regardless."""
        return self.wait(self.queue.ask(owner, task), seconds)

    def wait(self, job: Job, seconds: float) -> Job:
        """The same, for a job that has been asked for. Its owner gets a runner if it lacks one."""
        if job.finished:
            return job
        deadline = monotonic() + seconds
        self._staff(job.owner)
        self._announce()
        while not job.finished and monotonic() < deadline:
            self._pause()
            job = self.queue.get(job.id) or job
            if job.state == "waiting":  # its owner's runner may have been on its way out
                self._staff(job.owner)
        return job

    def close(self) -> None:
        """The jobs that are running here fail, and can be tried again."""
        self._closed = True
        for thread in self._threads:
            thread.join(timeout=10)

    def _staff(self, owner: str) -> None:
        if not self._closed and (runner := self.queue.enlist(owner)):
            thread = threading.Thread(target=self._mind, args=[runner], name="runner", daemon=True)
            thread.start()
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def _announce(self) -> None:
        with self._news:
            self._news.notify_all()

    def _pause(self) -> None:
        with self._news:
            self._news.wait(_LOOK_SECONDS)

    def _mind(self, runner: str) -> None:
        why = STOPPED
        try:
            with _child(self._settings) as child:
                self._serve(runner, child)
        except TimeoutError:
            why = f"it ran for more than {LONGEST_SECONDS // 60} minutes"
        except UnavailableError as error:
            why = error.public
        except (EOFError, ConnectionError):
            log.warning("a job's process was stopped")
        except OSError as error:
            log.error("a job's process could not start", exc_info=error)
            self.queue.claim(runner)  # so that the job fails, and does not wait for good
        finally:
            with suppress(UnavailableError):  # others will then find it silent
                self.queue.release(runner, why)

    def _serve(self, runner: str, child: Connection) -> None:
        worked_at = beat_at = monotonic()
        while not self._closed and monotonic() - worked_at < IDLE_SECONDS:
            if monotonic() - beat_at > BEAT_SECONDS:
                if child.poll() or not self.queue.beat(runner):  # an idle child says only goodbye
                    return
                beat_at = monotonic()
            if job := self.queue.claim(runner):
                if not self._see_through(runner, child, job):
                    return
                worked_at = monotonic()
                self._announce()
            else:
                self._pause()

    def _see_through(self, runner: str, child: Connection, job: Job) -> bool:
        """False if the job is no longer wanted."""
        child.send_bytes(msgspec.msgpack.encode([job.owner, job.kind, job.stored_task]))
        began = beat_at = monotonic()
        progress = ""
        while monotonic() - began < LONGEST_SECONDS:
            if child.poll(_CANCEL_SECONDS):
                state, said = msgspec.msgpack.decode(child.recv_bytes())
                if state != "running":
                    self.queue.finish(runner, state, said)
                    return True
                progress = said
            if self._closed or not self.queue.is_running(runner):
                return False
            if monotonic() - beat_at > BEAT_SECONDS / 4:
                self.queue.beat(runner, progress)
                beat_at = monotonic()
        raise TimeoutError


@contextmanager
def _child(settings: Settings) -> Iterator[Connection]:
    """When the block ends it is killed, and its folder is removed."""
    ours, theirs = Pipe()
    store = {
        "LOANTREE_HOME": str(settings.home),
        "LOANTREE_DATABASE_URL": settings.database_url or "",
    }
    with ours, scratch_folder() as folder:
        arguments = ["-P", "-m", "loantree_service.jobs.child", str(theirs.fileno()), str(folder)]
        with theirs:
            process = subprocess.Popen(
                [sys.executable, *arguments],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | store,
                process_group=0,  # Ctrl-C is the server's to handle
            )
        with process:
            try:
                yield ours
            finally:
                process.kill()
