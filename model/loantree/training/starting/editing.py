"""Training a tree that a person wrote or edited. Its questions stand as they are written."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from loantree.dataset.reading import Dataset
from loantree.errors import OutlineError
from loantree.model import Model
from loantree.model_file import Change
from loantree.outline import Outline, Written, check_directions, parse_tree, with_spared_placed
from loantree.policy.directions import declared_directions
from loantree.training.bands import BandEncoding
from loantree.training.fitting import MonotoneTree, Progress, grow_tree
from loantree.training.never_against import AsBestValue
from loantree.training.starting import screen
from loantree.training.starting.baseline import Baseline, rows_past
from loantree.training.starting.counting import Counting, with_growth
from loantree.training.starting.draft import Book, Draft
from loantree.training.starting.finishing import Finishing
from loantree.training.starting.rates import in_order
from loantree.training.starting.screen import Constraints
from loantree.tree.nodes import Node
from loantree.values.inputs import Feature, Input
from loantree.values.numbers import NumberFormat


class Editing:
    """Raises OutlineError at the line of whatever the policy or the rows do not allow."""

    def __init__(
        self,
        outline: Outline,
        dataset: Dataset,
        progress: Progress,
        baseline: Baseline | None = None,
    ) -> None:
        self._dataset, self._progress = dataset, progress
        self._baseline = baseline or baseline_of(outline, dataset)
        self._origin = baseline.start if baseline else outline.origin
        outline = outline._replace(origin=self._origin)  # its nodes are known by identity
        self._afresh = bool(self._baseline and self._baseline.afresh)
        self._book = self._baseline.book if self._baseline else Book.of(dataset)
        self._features = askable_features(dataset)
        self._written = parse_tree(outline, self._features, barred_names(dataset))

    def edited(self) -> tuple[Model, Draft, list[Change]]:
        dataset, book, baseline = self._dataset, self._book, self._baseline
        changes: list[Change] = []
        grown = baseline.own_tree if baseline else grow_tree(dataset, self._progress)
        unasked = baseline.start.training.unasked if baseline else grown.unasked
        constraints = self._constraints(grown)
        numbers = BandEncoding(dataset.columns, dataset.policy).columns
        best = AsBestValue(numbers, dataset.good, dataset, dataset.weights).best
        written = with_spared_placed(self._written, self._features, *constraints[:2], best)
        draft, earlier = _draft_of(written, self._origin), None
        if baseline:
            draft = screen.with_levels_placed(draft, baseline.start, book, constraints, changes)
            earlier = baseline.as_it_stands
        rows = baseline.rows if baseline else rows_past(dataset, dataset.policy)
        draft = Counting(dataset, book, earlier, afresh=self._afresh).counted(draft, rows)
        _refuse_unjudged(written, draft)
        try:
            own = screen.with_own_directions(draft, book, constraints)
            model, draft = self._finished(written, draft, own, unasked)
        except OutlineError:
            if not constraints.unclear:
                raise
            # Nobody stated those directions, so they are no cause to refuse.
            model, draft = self._finished(written, draft, constraints, unasked)
        draft = _with_paths(draft, screen.draft_of(model.compiled.root))
        most = dataset.policy.tree.max_leaves
        full = most if most and model.n_leaves >= most else None
        return model, draft, [*_edits(written, draft, full), *changes]

    def _constraints(self, grown: MonotoneTree) -> Constraints:
        """What the rows suggest of an input counts only if a tree grown on them asks about it.

        Of another input it may be noise. That is left free, and under `search` a number is
        `unclear`, to be given the direction of the outline's own questions.
        """
        dataset, policy = self._dataset, self._dataset.policy
        found = screen.constraints_of(self._origin, dataset, self._book, grown, may_reverse=False)
        known = policy.with_operands(one.feature for one in grown.root.questions())
        known |= declared_directions(policy).keys()
        known |= self._origin.training.directions.keys() if self._origin else set()
        new = {one.feature for one in self._written.tree().questions()} - known
        numbers = {name for name in new if self._book.columns[name].numbers is not None}
        unordered = {name: () for name in new - numbers if not policy.spec(name).order}
        return Constraints(
            found.directions | dict.fromkeys(numbers, 0),
            found.orders | unordered,
            found.favored,
            frozenset(numbers if policy.tree.method == "search" else ()),
        )

    def _finished(
        self, written: Written, draft: Draft, constraints: Constraints, unasked: tuple[str, ...]
    ) -> tuple[Model, Draft]:
        dataset, book = self._dataset, self._book
        draft, constraints = with_growth(draft, dataset, book, constraints)
        draft = in_order(draft, book, constraints)
        finishing = Finishing(dataset, book, constraints, unasked, self._baseline)
        if self._afresh:
            # The person could not see these counts, so what they bring to light is no refusal.
            check_directions(written, self._features, *constraints[:2])
            return finishing.settled(draft)
        model = finishing.model(draft)
        check_directions(
            _as_finished(written, model.tree),
            self._features,
            model.training.directions,
            model.training.orders,
            [region.verdict for region in model.compiled.regions],
        )
        return model, draft


def baseline_of(outline: Outline, dataset: Dataset) -> Baseline | None:
    """It serves every edit of the outline on these rows."""
    origin = outline.origin
    return Baseline(origin, dataset, afresh=outline.afresh) if origin and origin.has_data else None


def askable_features(dataset: Dataset) -> dict[str, Feature]:
    """As much of each column as it takes to read an outline."""
    return {
        name: Feature(
            Input(
                name,
                "category" if column.numbers is None else "number",
                dataset.formats.get(name, NumberFormat()),
                column.levels,
            ),
            dataset.policy,
        )
        for name, column in dataset.askable.items()
    }


def barred_names(dataset: Dataset) -> dict[str, str]:
    policy = dataset.policy
    barred = dict.fromkeys(dataset.names, "it is not an input of its own")
    barred |= dict.fromkeys(dataset.untestable, "the file lacks it, so only a rule can use it")
    barred[policy.outcome.column] = "it is the outcome"
    barred |= {name: cause.why for name, cause in dataset.left_out.items()}
    return barred | policy.never_asked


def _draft_of(node: Written, origin: Model | None) -> Draft:
    """With no rows yet."""
    source, was = node.source or Node(0, 0, 0.0), node.decision
    if origin and not (node.edited or node.sides):
        was = was or origin.verdict_of(source.probability)
    return Draft(
        source,
        source.probability,
        np.arange(0),
        question=node.question,
        sides=tuple(_draft_of(side, origin) for side in node.sides),
        regrow=node.ending == "grow",
        was=was,
        decision=node.decision,
        by_hand=node.by_hand,
        written=node.ending != "grow",
    )


def _refuse_unjudged(written: Written, counted: Draft) -> None:
    for leaf, draft in zip(written.leaves(), counted.leaves(), strict=True):
        was_leaf = leaf.source and leaf.source.applicants and not leaf.source.split
        if not (leaf.decision or len(draft.rows) or draft.inherited or was_leaf):
            raise OutlineError.at(
                leaf.line,
                f"no row of the file gets here, so `{leaf.ending}` has nothing to go by; "
                "write approved, declined or referred, or delete the question",
                kind="no_rows",
            )


def _as_finished(written: Written, node: Node) -> Written:
    """With the tree's final questions. Those that were grown take the line that asked for them."""
    if not (split := node.split):
        return written
    sides = written.sides or (dataclasses.replace(written, edited=False),) * 2
    finished = map(_as_finished, sides, (split.left, split.right))
    return dataclasses.replace(written, question=split.question, sides=tuple(finished))


def _with_paths(draft: Draft, paths: Draft) -> Draft:
    draft = dataclasses.replace(draft, where=paths.where)
    return draft.with_sides(map(_with_paths, draft.sides, paths.sides))


def _edits(node: Written, draft: Draft, full: int | None) -> Iterator[Change]:
    """`full` is the policy's `max_leaves`, if the tree has reached it."""
    for line in node.passed_over:
        yield Change("pruned", draft.where, f"the lines above line {line} now settle its question")
    if node.ending == "grow":
        leaves = len(draft.leaves())
        found = f"{leaves} leaves" if leaves > 1 else "one leaf"
        if full:
            found += f"; for more, raise `max_leaves` from {full:,}"
        elif leaves == 1:
            found += ", for want of rows, of depth or of a question that helps"
        yield Change("regrown", draft.where, f"line {node.line} asks for it, which gave {found}")
    elif node.edited and node.question:
        yield Change("edited", draft.where, f"line {node.line} asks `{draft.sides[0].where[-1]}`")
    elif node.edited:
        ending = f"is {node.decision}" if node.decision else "is left to the cutoff"
        yield Change("edited", draft.where, f"line {node.line} {ending}")
    for side, below in zip(node.sides, draft.sides, strict=False):
        yield from _edits(side, below, full)


def first_counted(baseline: Baseline, progress: Progress) -> tuple[Model, Draft, list[Change]]:
    """A tree that was written with no data, screened, and with its first rows."""
    start, dataset, book = baseline.start, baseline.dataset, baseline.book
    changes: list[Change] = []
    fresh = grow_tree(dataset, progress)
    constraints = screen.constraints_of(start, dataset, book, fresh, may_reverse=False)
    draft = screen.with_levels_placed(baseline.usable(changes), start, book, constraints, changes)
    while faults := screen.faulty_questions(draft, book, constraints):
        draft = screen.without_failures(draft, faults.get, changes)
    return *recounted(_as_leaves_to_grow(draft), dataset, constraints), changes


def _as_leaves_to_grow(draft: Draft) -> Draft:
    if draft.regrow:
        return dataclasses.replace(draft, question=None, sides=(), decision=None, was=None)
    return draft.with_sides(map(_as_leaves_to_grow, draft.sides))


def recounted(
    draft: Draft, dataset: Dataset, constraints: Constraints, most: int | None = None
) -> tuple[Model, Draft]:
    """The same questions and fixed decisions, with probabilities from these rows alone."""
    book = Book.of(dataset)
    draft = Counting(dataset, book).counted(draft, rows_past(dataset, dataset.policy))
    draft, constraints = with_growth(draft, dataset, book, constraints, most)
    return Finishing(dataset, book, constraints).settled(in_order(draft, book, constraints))
