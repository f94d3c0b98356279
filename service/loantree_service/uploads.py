"""A file of applicants that somebody uploads, to get it back scored and recorded.

These are the use cases of `score --record --as` and then `letters FILE`, run as jobs. An upload
belongs to its holder, and its jobs and its scored file belong to the upload.
"""

import logging
import shutil
import threading
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from hashlib import file_digest
from io import BufferedIOBase
from pathlib import Path
from typing import IO, TYPE_CHECKING, ClassVar, NamedTuple, cast
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
from msgspec.structs import replace

from loantree import Data, DataError, Finding
from loantree_service.access.sessions import Holder
from loantree_service.cases.holders import holder_of
from loantree_service.cases.sheets import Sheet
from loantree_service.errors import ConflictError, NotFoundError, UnavailableError
from loantree_service.jobs.files import Files, StoredFile
from loantree_service.jobs.queue import Job, Queue
from loantree_service.jobs.task import Task, Work
from loantree_service.letters.mail_runs import MOST_LETTERS
from loantree_service.letters.mailing_list import issue_rows
from loantree_service.loan_imports import remove_old_jobs
from loantree_service.store import clock
from loantree_service.store.database import Database

if TYPE_CHECKING:
    from loantree.scoring import RowsToRecord

MAX_UPLOAD_BYTES = 25 * 10**6
ZIPPED_FROM_BYTES = 50 * 10**6  # a serving process holds the whole of a download in memory
MOST_UPLOADS = 20  # of each holder
KEPT = timedelta(days=7)
_SWEEP_SECONDS = 600
_FORMATS = {".xlsx": ".xlsx", ".xlsm": ".xlsx", ".parquet": ".parquet", ".pq": ".parquet"}
log = logging.getLogger("loantree")


class Scored(msgspec.Struct, frozen=True):
    """`file` is the id of the scored one. The rest are as in `ScoreSummary` and `FileRecorder`."""

    file: str
    decisions: dict[str, int]
    bad_rows: int
    first_errors: list[str]
    notes: list[str]
    known: int
    unreferenced: int


class ScoreUpload(Task[Scored], frozen=True):
    """The version is fixed when the file is sent, so a second try finds the first's records."""

    file: str
    sha256: str
    version: str
    by: Holder
    data: Data = msgspec.field(default_factory=Data)

    doing: ClassVar[str] = "Scoring the file"
    changes: ClassVar[bool] = True

    def run(self, work: Work) -> Scored:
        path = work.path(self.file)
        try:
            return self._score(work, path)
        finally:
            shutil.rmtree(path.parent)

    def _score(self, work: Work, path: Path) -> Scored:
        from loantree.scoring import score_file
        from loantree.tables import sheet_titles
        from loantree_service.decisions.scored_rows import FileRecorder

        services, actor = work.services, self.by.actor
        model = services.registry.get(self.version)
        run = FileRecorder(services.database, services.registry, model, actor, holder_of(actor))
        run.claims = self.by.reach.every
        sink = run.sink()

        def telling(parts: Iterator["RowsToRecord"]) -> Iterator["RowsToRecord"]:
            for rows in parts:
                yield rows
                work.progress(f"Decisions on record so far: {run.new + run.known:,}.")

        work.progress("Reading the file.")
        out = path.with_name(f"{path.stem} scored{_FORMATS.get(path.suffix.lower(), '.csv')}")
        try:
            with out.open("wb") as stream:
                told = sink._replace(record=lambda parts: sink.record(telling(parts)))
                found = score_file(model, path, self.data, stream, out.name, told)
        except DataError as error:
            if run.new + run.known:
                raise
            unread = Finding("unread", "", {"sheets": sheet_titles(path)})
            raise DataError(*error.args, unread) from None
        work.files.remove_all(self.file)  # what an earlier try left
        left = work.files.get(self.file).at + KEPT - clock.now()
        with (out := _zipped_if_large(out)).open("rb") as content:
            scored = work.files.add(self.file, out.name, content, left)
        notes = [str(one).replace(str(path), path.name) for one in found.notes]
        counts = dict(found.decisions), found.bad_rows, found.first_errors
        return Scored(scored.id, *counts, notes, run.known, run.unreferenced)


def _zipped_if_large(path: Path) -> Path:
    if path.suffix != ".csv" or path.stat().st_size < ZIPPED_FROM_BYTES:
        return path
    with ZipFile(zipped := path.with_suffix(".zip"), "w", ZIP_DEFLATED) as archive:
        archive.write(path, path.name)
    return zipped


class Mailed(msgspec.Struct, frozen=True):
    """The mail `run`, and the first of the rows that got no letter, each with its cause."""

    run: int
    letters: int
    bad_rows: int
    first_errors: list[str]


class MailUpload(Task[Mailed], frozen=True):
    """The notices that a `scored` file's rows are owed, with the details in its columns."""

    scored: str
    by: Holder
    token: str

    doing: ClassVar[str] = "Issuing the letters"
    changes: ClassVar[bool] = True

    def run(self, work: Work) -> Mailed:
        path, mail = work.path(self.scored), work.services.within(self.by.reach).mail
        try:
            rows = Sheet.read(path, Data(), None)
        finally:
            shutil.rmtree(path.parent)
        run, _, faults = issue_rows(rows, mail, None, self.by.actor, MOST_LETTERS)
        _, *lines = rows.error("", faults).args
        return Mailed(run.number, len(run.letters), len(faults), list(map(str, lines)))


class Upload(NamedTuple):
    """It has no `job` if its sending was cut short, or an earlier release scored it."""

    file: StoredFile
    job: Job | None

    @property
    def task(self) -> ScoreUpload | None:
        return cast(ScoreUpload, self.job.task) if self.job else None

    @property
    def scored(self) -> Scored | None:
        done = self.job and self.job.state == "done"
        return ScoreUpload.read_result(self.job.result) if self.job and done else None

    @property
    def sheets(self) -> list[str] | None:
        """Those of a file that was refused before anything was recorded, and otherwise None."""
        findings = self.job.fault.findings if self.job and self.job.fault else []
        return next((one.fields["sheets"] for one in findings if one.code == "unread"), None)

    @property
    def expires_at(self) -> datetime:
        return self.file.at + KEPT


class Uploads:
    """Those of one holder. Anybody else's is not found, even by an admin."""

    def __init__(self, database: Database, by: Holder) -> None:
        self._files, self._queue, self._by = Files(database), Queue(database), by
        self._owner = f"holder {holder_of(by.actor)}"

    def add(self, name: str, content: IO[bytes], version: str) -> Upload:
        """The same file for the same version, as after a double click, is the same upload."""
        digest = file_digest(cast(BufferedIOBase, content), "sha256").hexdigest()
        earlier = self.all()
        for one in earlier:
            if (task := one.task) and (task.sha256, task.version) == (digest, version):
                return one
        if len(earlier) >= MOST_UPLOADS:
            raise ConflictError(f"you have {MOST_UPLOADS} files here already; delete an old one")
        content.seek(0)
        file = self._files.add(self._owner, name, content, KEPT)
        task = ScoreUpload(file.id, digest, version, self._by)
        return Upload(file, self._queue.ask(file.id, task))

    def all(self) -> list[Upload]:
        """Newest first."""
        found = self._files.of(self._owner)[::-1]
        return list(map(self._with_its_job, found))

    def get(self, upload_id: str) -> Upload:
        if (file := self._files.get(upload_id)).owner != self._owner:
            raise NotFoundError("the file is no longer kept")
        return self._with_its_job(file)

    def mail(self, upload_id: str, token: str) -> None:
        if scored := self.get(upload_id).scored:
            self._queue.ask(upload_id, MailUpload(scored.file, self._by, token))

    def last_mailing(self, upload: Upload) -> Job | None:
        return self._queue.last_change(upload.file.id, MailUpload.kind())

    def read_otherwise(self, upload_id: str, data: Data) -> None:
        """Only if nothing was recorded: a row that is read otherwise would count as new."""
        upload = self.get(upload_id)
        if upload.task and upload.sheets is not None:
            self._queue.remove_all(upload_id)
            self._queue.ask(upload_id, replace(upload.task, data=data))

    def delete(self, upload_id: str) -> None:
        """Its decisions stay on record."""
        self.get(upload_id)
        self._queue.remove_all(upload_id)
        self._files.remove_all(upload_id)
        self._files.remove(upload_id)

    def _with_its_job(self, file: StoredFile) -> Upload:
        return Upload(file, self._queue.last_change(file.id, ScoreUpload.kind()))


def remove_expired(database: Database) -> None:
    """With their jobs, whose results can quote a row."""
    files, queue = Files(database), Queue(database)
    files.remove_expired()
    remove_old_jobs(database)
    for upload_id in queue.owners(ScoreUpload.kind()):
        try:
            files.get(upload_id)
        except NotFoundError:
            queue.remove_all(upload_id)


def keep_removing_expired(database: Database) -> None:
    """Nobody can reach what has expired. This erases it, even if nobody comes back."""

    def sweep() -> None:
        while True:
            time.sleep(_SWEEP_SECONDS)
            try:
                remove_expired(database)
            except UnavailableError as error:
                log.warning("expired uploads could not be removed: %s", error.public)

    threading.Thread(target=sweep, name="sweeper", daemon=True).start()
