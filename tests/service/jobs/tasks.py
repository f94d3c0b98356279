"""Tasks for the tests of jobs. A child process imports them."""

import os
import signal
import time
from pathlib import Path

from loantree import DataError, Finding
from loantree_service.jobs.task import Task, Work


class Pid(Task[int], frozen=True):
    tag: str = ""
    doing = "Looking"

    def run(self, work: Work) -> int:
        return os.getpid()


class Until(Task[str], frozen=True):
    """It says its pid, and ends once there is a file at `path`."""

    path: str
    doing = "Waiting"

    def run(self, work: Work) -> str:
        work.progress(str(os.getpid()))
        while not Path(self.path).exists():
            time.sleep(0.02)
        return "there"


class Copy(Task[tuple[str, bytes]], frozen=True):
    file: str
    doing = "Copying"

    def run(self, work: Work) -> tuple[str, bytes]:
        return str(path := work.path(self.file)), path.read_bytes()


class Breaks(Task[None], frozen=True):
    how: str
    file: str = ""
    doing = "Breaking"

    def run(self, work: Work) -> None:
        if self.how == "refuses":
            raise DataError(Finding("bad_file", f"{work.path(self.file)}: no rows", {"rows": 0}))
        if self.how == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        raise ValueError("Ann Lee earns 4,000")
