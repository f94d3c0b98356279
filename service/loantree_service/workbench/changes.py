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


class NewPolicy(Change, frozen=True):
    """The policy's new text. The tree is kept as far as the new policy allows."""

    policy: str
    what: str

    doing: ClassVar[str] = "Applying the policy"

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        from loantree_service.workbench.fitting import under_policy, with_side_effects

        changed = under_policy(work, source, self.policy)
        return changed, with_side_effects(self.what, work, source, changed)
