"""What a job does, and what it has to work with."""

import pkgutil
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar, cast, get_type_hints

import msgspec

from loantree_service.jobs.files import Files
from loantree_service.wiring import Services

R = TypeVar("R")


class Work:
    """A child process's store, its private folder, and what it remembers between jobs."""

    def __init__(self, services: Services, folder: Path, progress: Callable[[str], None]) -> None:
        self.services, self.folder, self.progress = services, folder, progress
        self.files = Files(services.database)
        self._remembered: dict[str, dict[Hashable, Any]] = {}

    def path(self, file_id: str) -> Path:
        """A copy of a stored file, under its own name."""
        file = self.files.get(file_id)
        path = self.folder / file.id / file.name
        if not (path.exists() and path.stat().st_size == file.size):
            path.parent.mkdir(exist_ok=True)
            with path.open("wb") as copy:
                copy.writelines(self.files.content(file))
        return path

    def remember(self, kind: str, key: Hashable, make: Callable[[], R], most: int = 1) -> R:
        """What `make` gives for `key`. Of each kind, the `most` that were last used are kept."""
        kept = self._remembered.setdefault(kind, {})
        if key in kept:
            kept[key] = kept.pop(key)
        else:
            while len(kept) >= most:
                del kept[next(iter(kept))]
            kept[key] = make()
        return cast(R, kept[key])


class Task(msgspec.Struct, Generic[R], frozen=True):
    """Its fields are all that its result depends on, so an equal task is answered from the store.

    A serving process imports its module, and must not get pandas or the trainer with that: `run`
    imports them. What `run` returns is anything that msgspec can read by its annotation. It raises
    a LoantreeError to refuse.
    """

    doing: ClassVar[str]  # for whoever waits, as in "Growing the tree"
    changes: ClassVar[bool] = False  # whether it writes to the store

    def run(self, work: Work) -> R:
        raise NotImplementedError

    @classmethod
    def kind(cls) -> str:
        return f"{cls.__module__}:{cls.__qualname__}"

    @classmethod
    def read_result(cls, stored: bytes) -> R:
        return cast(R, msgspec.msgpack.decode(stored, type=get_type_hints(cls.run)["return"]))


def read_task(kind: str, stored: bytes) -> Task[Any]:
    found = pkgutil.resolve_name(kind)
    assert issubclass(found, Task)
    return cast(Task[Any], msgspec.msgpack.decode(stored, type=found))
