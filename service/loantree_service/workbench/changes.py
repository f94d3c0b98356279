"""Changes to a draft that need its rows. The job saves them, so nobody has to wait for it."""

from typing import ClassVar

from loantree_service.jobs.task import Task, Work
from loantree_service.workbench.drafts import Drafts, Edit, Source


class Change(Task[None], frozen=True):
    edit: Edit

    changes: ClassVar[bool] = True

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        """The draft's next source, and what was done in a few words."""
        raise NotImplementedError

    def run(self, work: Work) -> None:
        drafts = Drafts(work.services.database)
        drafts.save(self.edit, *self.changed(work, drafts.seen_by(self.edit).source))
