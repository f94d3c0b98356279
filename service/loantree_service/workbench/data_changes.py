"""Changes to what a draft says about its file."""

from contextlib import suppress
from typing import ClassVar

from msgspec.structs import replace

from loantree import FieldsError, LoantreeError
from loantree.outline import read_outline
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
        from loantree.training import has_outcome_of

        policy = policy_in(self.policy)
        changed = _drafted(work, Source(self.policy, source.outline, self.file))
        origin = read_outline(source.outline).origin if source.outline else None
        if not (origin and origin.has_data) or has_outcome_of(origin, policy):
            return changed, self.what
        if kept := _with_questions_kept(work, source, changed):
            return kept, f"{self.what}. The tree keeps its questions, and is counted again"
        return replace(changed, outline=""), f"{self.what}. The tree must be grown again"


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


def _with_questions_kept(work: Work, source: Source, changed: Source) -> Source | None:
    """A tree that somebody has shaped is kept as a written one, if the new outcome allows it."""
    from loantree_service.workbench.fitting import model

    with suppress(LoantreeError):
        if model(work, source).tree.pinned:
            model(
                work,
                kept := replace(changed, outline=source.outline.rpartition("\nexported from")[0]),
            )
            return kept
    return None
