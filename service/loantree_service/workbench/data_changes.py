"""Changes to what a draft says about its file."""

from contextlib import suppress
from typing import ClassVar

from msgspec.structs import replace

from loantree import FieldsError, LoantreeError
from loantree.policy import policy_in
from loantree_service.jobs.task import Work
from loantree_service.workbench.changes import Change
from loantree_service.workbench.data_edits import UNDRAFTED, over_draft
from loantree_service.workbench.drafts import Source


class NewReading(Change, frozen=True):
    """Another file, another way to read it, or another outcome.

    It is made even if training then stops, since the data step offers the way on from there.
    """

    policy: str
    file: str
    what: str

    doing: ClassVar[str] = "Reading the file"

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        from loantree_service.workbench.fitting import with_tree_kept

        policy_in(self.policy)
        changed = _drafted(work, Source(self.policy, source.outline, self.file))
        with suppress(LoantreeError):
            changed = with_tree_kept(work, source, changed)
        return changed, self.what


class NewColumns(Change, frozen=True):
    """What the policy says of the columns. It is refused if it stops a file that could be read."""

    policy: str
    what: str

    doing: ClassVar[str] = "Reading the columns"

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        from loantree_service.workbench.fitting import under_policy

        policy_in(self.policy)
        changed = _drafted(work, replace(source, policy=self.policy))
        if not (error := _stop(work, changed)):
            return under_policy(work, source, changed.policy), self.what
        codes = {one.code for one in error.findings}
        if "unstated_weight" in codes or _stop(work, source):
            return changed, self.what
        if "leak" in codes:
            leak = f"{error.findings[0].fields['column']} gives the outcome away"
            raise FieldsError({"keep": f"{leak}. To use it, say how it is known at application"})
        raise error


def _stop(work: Work, source: Source) -> LoantreeError | None:
    from loantree_service.workbench.fitting import dataset

    try:
        if source.file:
            dataset(work, source)
    except LoantreeError as error:
        return error
    return None


def _drafted(work: Work, source: Source) -> Source:
    """With the policy that `loantree init` drafts, if that is still owed and can now be done."""
    from loantree.dataset import draft_policy
    from loantree_service.workbench.fitting import table

    if source.policy.startswith(UNDRAFTED):
        with suppress(LoantreeError):
            policy = policy_in(source.policy)
            drafted = draft_policy(table(work, source.file, policy), policy)
            return replace(source, policy=over_draft(drafted, source.policy))
    return source
