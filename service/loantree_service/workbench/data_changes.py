"""Changes to what a draft says about its file."""

from contextlib import suppress
from typing import ClassVar

from msgspec.structs import replace

from loantree import DataError, FieldsError, LoantreeError, PolicyError
from loantree.policy import policy_in
from loantree_service.jobs.task import Work
from loantree_service.workbench.changes import Change
from loantree_service.workbench.data_edits import UNDRAFTED, over_draft
from loantree_service.workbench.drafts import Source
from loantree_service.workbench.policy_refusals import in_words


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
        return _told(source, changed, self.what)


class NewColumns(Change, frozen=True):
    """What the policy says of the columns. It is refused if it stops a file that could be read."""

    policy: str
    what: str

    doing: ClassVar[str] = "Reading the columns"

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        try:
            return _told(source, self._checked(work, source), self.what)
        except (DataError, PolicyError) as error:
            raise PolicyError(in_words(str(error))) from None

    def _checked(self, work: Work, source: Source) -> Source:
        from loantree_service.workbench.fitting import dataset, under_policy

        policy_in(self.policy)
        changed = _drafted(work, replace(source, policy=self.policy))
        try:
            if changed.file:
                dataset(work, changed)
        except LoantreeError as error:
            if _is_for_the_page(work, source, error):
                return changed
            if leaks := [one.fields["column"] for one in error.findings if one.code == "leak"]:
                fault = "gives the outcome away. To use it, say how it is known at application"
                raise FieldsError({"keep": f"{leaks[0]} {fault}"}) from None
            raise
        return under_policy(work, source, changed.policy)


def _told(source: Source, changed: Source, what: str) -> tuple[Source, str]:
    return changed, what + ", and updated the tree to suit" * (changed.outline != source.outline)


def _is_for_the_page(work: Work, before: Source, error: LoantreeError) -> bool:
    """Whether training was stopped already, or the change only raises a question about the file."""
    from loantree_service.workbench.fitting import dataset

    try:
        unread = dataset(work, before).left_out
    except LoantreeError:
        return True
    return any(
        one.code in ("unstated_weight", "ambiguous_decimal")
        or (one.code == "bad_cell" and one.fields["column"] in unread)
        for one in error.findings
    )


def _drafted(work: Work, source: Source) -> Source:
    """With the policy that `loantree init` drafts, if that is still owed and can now be done."""
    from loantree.dataset import draft_policy
    from loantree_service.workbench.fitting import table

    if UNDRAFTED in source.policy:  # a key or table may have been put above it
        with suppress(LoantreeError):
            policy = policy_in(source.policy)
            drafted = draft_policy(table(work, source.file, policy), policy)
            return replace(source, policy=over_draft(drafted, source.policy))
    return source
