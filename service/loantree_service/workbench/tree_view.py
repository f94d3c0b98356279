"""What the tree step shows: the tree, its figures, and one node with the questions it could ask."""

from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

import msgspec

from loantree import LoantreeError, Model, OutlineError, Verdict
from loantree.drawing import Row, tree_rows
from loantree.outline import Question, Shaping, level_words, path_to, spared_levels
from loantree.standing import Standing
from loantree_service.jobs.task import Task, Work
from loantree_service.workbench.drafts import Source
from loantree_service.workbench.figures import Figures, working_figures

if TYPE_CHECKING:
    from loantree.training import Candidate, Surveyor

MOST_OTHERS = 6


class Side(msgspec.Struct, frozen=True):
    """Some applicants, in words. With no file they have no `rows`."""

    words: str
    rows: int | None = None
    bad_rate: float | None = None


class Option(msgspec.Struct, frozen=True):
    """A question in the fields of `Ask`, and what it does to a node's rows."""

    input: str
    label: str
    limit: str
    inclusive: bool
    first: list[int]
    sides: list[Side]
    gain: float | None = None
    may_be_chance: bool = False

    def is_like(self, other: "Option") -> bool:
        """In its words, or in its rows."""
        pairs = zip(self.sides, other.sides, strict=True)
        return self.input == other.input and all(
            ours.words == theirs.words or ours.rows == theirs.rows for ours, theirs in pairs
        )


class Asking(msgspec.Struct, frozen=True):
    """The form for a question. `choices` are by their places among the input's levels.

    The `spared` ones may not count against anyone, so they are no choice.
    """

    option: Option
    kind: str
    unit: str | None
    choices: dict[int, Side]
    spared: list[str]


class Selected(msgspec.Struct, frozen=True):
    """`decision` is a leaf's, if that is fixed. `inputs` gives the label of each name."""

    place: str
    conditions: list[str]
    who: Side
    leaves: int
    decision: Verdict | None
    asked: Option | None
    others: list[Option]
    asking: Asking | None
    inputs: dict[str, str]


class TreeView(msgspec.Struct, frozen=True):
    """`before` are the figures of the step before. With a `fault`, the tree cannot be fitted."""

    sections: list[Row] = []
    leaves: int = 0
    selected: Selected | None = None
    figures: Figures | None = None
    before: Standing | None = None
    aside: int = 0
    provisional: bool = False
    fault: str = ""
    can_mend: bool = False


class ShowTree(Task[TreeView], frozen=True):
    """`input` is the one whose form to show at `place`, if not the one that is asked there."""

    source: Source
    before: Source | None
    live: str | None
    place: str
    input: str

    doing: ClassVar[str] = "Working out the tree"

    def run(self, work: Work) -> TreeView:
        from loantree_service.workbench import fitting

        try:
            if fitting.needs_file(self.source):
                origin = fitting.origin_of(self.source)
                return TreeView(tree_rows(origin), origin.n_leaves) if origin else TreeView()
            return self._fitted(work) if self.source.file else self._written(work)
        except OutlineError as error:
            with suppress(LoantreeError):
                can_mend = bool(self.source.file and fitting.origin_of(self.source))
                return TreeView(fault=str(error), can_mend=can_mend)
            return TreeView(fault=str(error))
        except LoantreeError as error:
            return TreeView(fault=str(error))

    def _written(self, work: Work) -> TreeView:
        from loantree_service.workbench import fitting

        model = fitting.model(work, self.source) if self.source.outline else None
        if not model:
            with suppress(LoantreeError):  # there may be no rule yet
                model = fitting.model(work, self.source)
        selected = _Node(fitting.shaping(work, self.source), self.place, None).selected(self.input)
        return TreeView(tree_rows(model) if model else [], model.n_leaves if model else 1, selected)

    def _fitted(self, work: Work) -> TreeView:
        from loantree_service.workbench import fitting

        source, before = fitting.with_growth_done(work, self.source), None
        model, aside = fitting.model(work, source), fitting.aside_rows(work, source)
        node = _Node(
            fitting.shaping(work, source), self.place, fitting.surveyor(work, source), model
        )
        selected, figures = node.selected(self.input), working_figures(work, source, self.live)
        if self.before and self.before.outline and self.before.file == source.file:
            with suppress(LoantreeError):
                before = working_figures(work, self.before, self.live).standing
        rows = aside.rows if aside else 0
        return TreeView(
            tree_rows(model),
            model.n_leaves,
            selected,
            figures,
            before,
            rows,
            model.cutoff_basis == "provisional",
        )


class _Node:
    """A place that the tree no longer has stands for the leaf above it."""

    def __init__(
        self, tree: Shaping, place: str, surveyor: "Surveyor | None", model: Model | None = None
    ) -> None:
        self._tree, self._surveyor = tree, surveyor
        self._counted = model.tree if model else tree.tree
        *above, self._node = path_to(self._counted, place)
        self._place = place[: len(above)]
        if surveyor:
            self._rows = surveyor.rows_at(self._counted, self._place)

    def selected(self, name: str) -> Selected:
        tree, place, split, surveyor = self._tree, self._place, self._node.split, self._surveyor
        asked = self._option(split.question) if split else None
        best = surveyor.best(self._counted, place, tree.inputs) if surveyor else []
        options = [self._option(one.question, one) for one in best]
        others = [one for one in options if not (asked and one.is_like(asked))]
        known = {one.input: one for one in [*options, *filter(None, [asked])]}
        name = name or next(iter([asked.input] if asked else known), "")
        labels = {name: one.label for name, one in tree.inputs.items()}
        return Selected(
            place,
            tree.conditions(place),
            Side("", *surveyor.group(self._rows)) if surveyor else Side(""),
            len(self._node.leaves()),
            self._node.decision,
            asked,
            others[:MOST_OTHERS],
            self._asking(name, known.get(name)) if name in tree.inputs else None,
            dict(sorted(labels.items(), key=lambda pair: pair[1].casefold())),
        )

    def _option(self, question: Question, measured: "Candidate | None" = None) -> Option:
        feature = self._tree.features[question.feature]
        first = [at for at, level in enumerate(feature.input.levels) if level in question.left]
        fields = feature.name, feature.label, *self._tree.limit_of(question), first
        words = self._tree.answers(self._place, question)
        if not self._surveyor:
            return Option(*fields, [Side(one) for one in words])
        found = measured or self._surveyor.measured(question, self._rows)
        sides = [Side(one, *group) for one, group in zip(words, found.sides, strict=True)]
        return Option(*fields, sides, found.gain, found.may_be_chance)

    def _asking(self, name: str, option: Option | None) -> Asking:
        feature, levels = self._tree.inputs[name], self._tree.choices(self._place, name)
        sides = [Side(level_words(feature, level)) for level in levels]
        if self._surveyor:
            groups = self._surveyor.by_level(name, levels, self._rows)
            sides = [Side(one.words, *group) for one, group in zip(sides, groups, strict=True)]
        return Asking(
            option or Option(name, feature.label, "1" * feature.flag, False, [], []),
            "flag" if feature.flag else feature.input.kind,
            feature.unit,
            dict(zip(map(feature.input.levels.index, levels), sides, strict=True)),
            sorted(map(feature.show, spared_levels(feature))),
        )
