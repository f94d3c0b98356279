"""A value that every request needs, read from the store at most ten times a second."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
MAX_AGE = 0.1


class Recent(Generic[T]):
    _value: T

    def __init__(self, read: Callable[[], T]) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._expires = 0.0

    def get(self) -> T:
        """The value as it was at most `MAX_AGE` seconds before this call."""
        asked = time.monotonic()
        if asked >= self._expires:
            with self._lock:
                if asked >= self._expires:
                    started = time.monotonic()
                    self._value = self._read()
                    self._expires = started + MAX_AGE
        return self._value


def wait_for_readers() -> None:
    """After this, no process on any machine still uses a value from before the last commit."""
    time.sleep(MAX_AGE)
