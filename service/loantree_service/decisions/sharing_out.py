"""Sharing a long list of jobs between this process and one more for each other core."""

import atexit
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from typing import Generic, Self, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MOST_OTHERS = 7
JOBS_A_PROCESS = 20
"""Fewer do not repay starting one."""


class SharedOut(Generic[Job, Result]):
    """Other processes start on the `jobs` at once, with `work`, which must pickle.

    They only save time: whatever they fail at is done here, where any error is raised.
    """

    def __init__(self, jobs: Sequence[Job], work: Callable[[Job], Result] | None) -> None:
        self._jobs, self._pool = jobs, None
        self._futures: list[Future[Result]] = []
        others = min(CORES - 1, MOST_OTHERS, len(jobs) // JOBS_A_PROCESS)
        if work and others:
            with suppress(OSError, RuntimeError):  # as where there is no shared memory
                # Not forked, since the store's connections do not survive that.
                context = multiprocessing.get_context("spawn")
                self._pool = ProcessPoolExecutor(
                    others, context, _follow_parent, gc.get_threshold()
                )
                self._futures = [self._pool.submit(work, job) for job in jobs]

    def results(self, work: Callable[[Job], Result]) -> list[Result]:
        """In order. This process does its share with its own `work`, from the far end."""
        if not self._futures:
            return list(map(work, self._jobs))
        pairs = zip(self._jobs[::-1], self._futures[::-1], strict=True)
        found = [work(job) if it.cancel() or it.exception() else it.result() for job, it in pairs]
        return found[::-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _follow_parent(*thresholds: int) -> None:
    """Collect as seldom as the parent, leave Ctrl-C to it, and end with it even if it is killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(*thresholds)
    atexit.register(gc.freeze)  # the parent waits for this process to end
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
