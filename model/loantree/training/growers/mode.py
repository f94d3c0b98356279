"""Whether kernels run compiled. That changes how long training takes, and never what it gives.

A process starts uncompiled, and turns to Numba for good once a table is large enough to repay it,
or once it has spent longer uncompiled than the change will take.
"""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple


class BreakEven(NamedTuple):
    size: int
    """Rows times three more than the columns. Uncompiled, `loantree train` takes 2 to 3 ms each."""
    seconds: float


LOADING = BreakEven(400, 1.2)
"""Loading machine code that was kept takes about 0.6 s, in each process."""
COMPILING = BreakEven(1500, 15.0)
"""Compiling takes about 15 s, once: as long as four uncompiled trainings of this size."""

compiled = False
_seconds_uncompiled = 0.0
_to_tell: list[Callable[[str], None]] = []


def expect(rows: int, columns: int) -> None:
    """Such a table is about to be worked on."""
    global compiled
    compiled = compiled or rows * (columns + 3) > _break_even().size


def spent(seconds: float) -> None:
    """A kernel has run uncompiled for this long."""
    global compiled, _seconds_uncompiled
    _seconds_uncompiled += seconds
    compiled = compiled or _seconds_uncompiled > _break_even().seconds


@cache
def edition() -> str:
    """Numba's cache notices a change to a kernel's own file, but not to a kernel that it calls."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return f"{zlib.crc32(b''.join(source for source in sources if b'kernels' in source)):08x}"


@cache
def _break_even() -> BreakEven:
    """Looks where Numba keeps machine code, as asking it would mean importing it."""
    here, index = Path(__file__).parent, f"*_{edition()}-*.nbi"
    with suppress(OSError, RuntimeError):  # There may be no home, or none that can be read.
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            return LOADING if any(Path(chosen).glob(f"{here.name}_*/{index}")) else COMPILING
        if any(here.glob(f"__pycache__/{index}")):
            return LOADING
        users = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        if any(users.glob(f"numba/{here.name}_*/{index}")):
            return LOADING
    return COMPILING


@contextmanager
def announcing_compilation(progress: Callable[[str], None]) -> Iterator[None]:
    """Say so, once, if a kernel has to be compiled."""
    _to_tell.append(progress)
    try:
        yield
    finally:
        with suppress(ValueError):
            _to_tell.remove(progress)


def announce_compilation() -> None:
    while _to_tell:
        _to_tell.pop()("Compiling the trainer. This is done once, and kept for later runs.")
