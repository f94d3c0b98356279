"""The process that runs jobs. Its runner sends it each task, and hears what became of it."""

import logging
import os
import re
import shutil
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
import numpy as np

from loantree import LoantreeError
from loantree_service.errors import UnavailableError
from loantree_service.jobs.queue import Fault, State
from loantree_service.jobs.task import Work, read_task
from loantree_service.web.telemetry import JsonFormatter
from loantree_service.wiring import Services

NICENESS = 10  # decisions come first
log = logging.getLogger("loantree")


def serve(runner: Connection, folder: Path) -> None:
    copies = re.compile(re.escape(f"{folder}/") + r"\w+/")

    def progress(message: object) -> None:
        runner.send_bytes(_encode(["running", copies.sub("", str(message))]))

    with Services(migrate=False) as services:
        work, served = Work(services, folder, progress), None
        while True:
            owner, kind, task = msgspec.msgpack.decode(runner.recv_bytes())
            if served not in (None, owner):  # nothing of one owner outlives its turn
                for copy in folder.iterdir():
                    shutil.rmtree(copy)
                work = Work(services, folder, progress)
            served = owner
            state, result = _run(work, kind, task)
            if isinstance(result, Fault):
                result = msgspec.structs.replace(result, message=copies.sub("", result.message))
            runner.send_bytes(_encode([state, _encode(result)]))


def _run(work: Work, kind: str, task: bytes) -> tuple[State, object]:
    try:
        return "done", msgspec.Raw(_encode(read_task(kind, task).run(work)))
    except UnavailableError as error:
        return "failed", Fault(error.public)
    except LoantreeError as error:
        return "refused", Fault.of(error)
    except MemoryError:
        return "failed", Fault("the server has too little memory for it")
    except Exception as error:
        log.error("unexpected error in a job", exc_info=error)
        return "failed", Fault("this is a fault in loantree, and the server's log has it")


def _encode(value: object) -> bytes:
    return msgspec.msgpack.encode(
        value, enc_hook=lambda one: one.item() if isinstance(one, np.generic) else str(one)
    )


def _end_with_the_server(folder: Path) -> None:
    """Nothing is written to standard input, which ends when the server does."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    os.nice(NICENESS)
    (handler := logging.StreamHandler()).setFormatter(JsonFormatter())
    log.addHandler(handler)
    watcher = threading.Thread(target=_end_with_the_server, args=[Path(sys.argv[2])], daemon=True)
    watcher.start()
    try:
        serve(Connection(int(sys.argv[1])), Path(sys.argv[2]))
    except (EOFError, ConnectionError):
        watcher.join(timeout=5)
