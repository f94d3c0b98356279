"""Spreading work over the cores. Compiled kernels release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADED_FROM = 400_000
"""The fewest values that a batch of jobs must read to repay starting threads."""


def parallel_map(
    work: Callable[[Job], Result], jobs: Sequence[Job], values_read: int
) -> list[Result]:
    """The result of each job, in order. No thread outlives the call, so forking stays safe."""
    if values_read < THREADED_FROM or min(CORES, len(jobs)) < 2:
        return [work(job) for job in jobs]
    results: dict[int, Result] = {}
    waiting = enumerate(jobs)

    def take_jobs() -> None:
        for place, job in waiting:
            results[place] = work(job)

    # This thread takes jobs too: waking another can cost as much as a small job.
    with ThreadPoolExecutor(CORES - 1) as pool:
        others = [pool.submit(take_jobs) for _ in range(min(CORES, len(jobs)) - 1)]
        take_jobs()
    for other in others:
        other.result()
    return [results[place] for place in range(len(jobs))]


def row_chunks(rows: int) -> list[slice]:
    """One run of rows for each core."""
    return [slice(rows * core // CORES, rows * (core + 1) // CORES) for core in range(CORES)]
