"""What a person does to a draft's tree. Each edit is a new outline, which must fit to be saved."""

from typing import ClassVar

from msgspec.structs import replace

from loantree import FieldsError, Verdict
from loantree.outline import (
    Shaping,
    asking,
    footer,
    leaf,
    path_to,
    with_comments_of,
    without_footer,
)
from loantree.phrases import counted
from loantree_service.errors import ConflictError
from loantree_service.jobs.task import Work
from loantree_service.workbench.changes import Change
from loantree_service.workbench.drafts import Source


class Grow(Change, frozen=True):
    """A new tree in place of any other, under a `policy` that has the settings for it."""

    policy: str

    doing: ClassVar[str] = "Growing the tree"

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        from loantree_service.workbench import fitting

        bare = Source(self.policy, "", source.file)
        grown = fitting.model(work, bare)
        outline = with_comments_of(source.outline, fitting.with_origin(work, bare, grown).outline)
        return replace(bare, outline=outline), f"Grew a tree of {_leaves(grown.n_leaves)}"


class Mend(Change, frozen=True):
    """For a tree that its policy or its file does not allow."""

    doing: ClassVar[str] = "Refitting the tree"

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        from loantree_service.workbench import fitting

        mended = fitting.mended(work, source, fitting.origin_of(source))
        return mended, "Refitted the tree to the policy and the file"


class Rewrite(Change, frozen=True):
    """The outline as `text`, less the last lines that say what it is compared with."""

    text: str

    doing: ClassVar[str] = "Reading the outline"

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        from loantree_service.workbench import fitting

        if not (text := self.text.replace("\r\n", "\n").rstrip()):
            return replace(source, outline=""), "Removed the tree"
        if f"{text}\n" == without_footer(source.outline):
            return source, ""
        changed = replace(source, outline=f"{text}\n")
        typed, old = fitting.outline_of(changed), fitting.outline_of(source)
        if typed and old and not typed.origin:
            aside = bool(source.file and fitting.aside_rows(work, source))
            lines = [without_footer(text), *footer(old._replace(aside=aside))]
            changed = replace(source, outline="\n".join(lines))
        fitting.model(work, changed)
        return fitting.with_growth_done(work, changed), "Edited the outline as text"


class NodeEdit(Change, frozen=True):
    place: str

    doing: ClassVar[str] = "Changing the tree"

    def edited(self, work: Work, source: Source, tree: Shaping) -> tuple[str, str]:
        """The next outline, and what was done."""
        raise NotImplementedError

    def changed(self, work: Work, source: Source) -> tuple[Source, str]:
        from loantree_service.workbench import fitting

        source = fitting.with_growth_done(work, source)
        with fitting.plain_refusals(work, source):
            tree = fitting.shaping(work, source)
        outline, what = self.edited(work, source, tree)
        fitting.model(work, changed := replace(source, outline=outline))
        where = "; ".join(tree.conditions(self.place))
        return fitting.with_growth_done(work, changed), f"{what} ({where})" if where else what


class Ask(NodeEdit, frozen=True):
    """A question, as `Shaping.question` takes it. `first` are places among the input's levels.

    The branches below it stay. A leaf gets two, with the `decisions` that are given or its own.
    """

    input: str
    limit: str
    inclusive: bool
    first: tuple[int, ...]
    decisions: tuple[Verdict, ...] = ()

    def edited(self, work: Work, source: Source, tree: Shaping) -> tuple[str, str]:
        from loantree_service.workbench import fitting

        if not (feature := tree.inputs.get(self.input)):
            raise FieldsError({"input": "choose one of the inputs in the list"})
        first = [one for at, one in enumerate(feature.input.levels) if at in self.first]
        question = tree.question(self.place, self.input, self.limit, self.inclusive, first)
        node = tree.at(self.place)
        if not node.split:
            new = asking(question, *map(leaf, self.decisions or (node.decision,) * 2))
        elif node.split.question.feature == self.input or not source.file:
            new = asking(question, node.split.left, node.split.right)
        else:
            surveyor = fitting.surveyor(work, source)
            new = surveyor.moved_under(question, node, surveyor.rows_at(tree.tree, self.place))
        done = "Changed a question to" if node.split else "Added the question"
        answer = tree.answers(self.place, question)[0]
        return tree.with_node(self.place, new), f"{done} “{feature.label}: {answer}”"


class Decide(NodeEdit, frozen=True):
    """One leaf takes the node's place. With no `decision`, the cutoff decides there."""

    decision: Verdict | None

    def edited(self, work: Work, source: Source, tree: Shaping) -> tuple[str, str]:
        what = f"Fixed a leaf as {self.decision}" if self.decision else "Left a leaf to the cutoff"
        if (node := tree.at(self.place)).split:
            what = f"Pruned {_leaves(len(node.leaves()))} to one"
        return tree.with_node(self.place, leaf(self.decision)), what


class GrowBelow(NodeEdit, frozen=True):
    doing: ClassVar[str] = "Growing the branch"

    def edited(self, work: Work, source: Source, tree: Shaping) -> tuple[str, str]:
        from loantree_service.workbench import fitting

        outline = tree.with_node(self.place, tree.to_grow(self.place))
        model = fitting.model(work, replace(source, outline=outline))
        if (leaves := len(path_to(model.tree, self.place)[-1].leaves())) == 1:
            most = model.policy.tree.max_leaves
            raise ConflictError(
                f"the tree already has its most leaves, {most:,}. Prune another branch first, or "
                "add a question here by hand"
                if most and model.n_leaves >= most
                else "nothing grew here: the rows are too few, or no question tells them apart"
            )
        return outline, f"Grew a branch of {_leaves(leaves)}"


def _leaves(count: int) -> str:
    return counted(count, "leaf", "leaves")
