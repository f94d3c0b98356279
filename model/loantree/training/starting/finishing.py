"""From a draft to a model, whose fixed decisions keep every direction."""

import dataclasses
from collections.abc import Container, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from loantree.dataset.reading import Dataset
from loantree.decision import Verdict
from loantree.model import Model
from loantree.model_file import Change, Content
from loantree.policy.directions import declared_directions
from loantree.training.fitting import MonotoneTree, assemble
from loantree.training.starting.baseline import Baseline
from loantree.training.starting.cutoff import steady_cutoff
from loantree.training.starting.draft import Book, Draft
from loantree.training.starting.screen import Constraints
from loantree.tree.monotone import FROM_WORST, contrary_decisions
from loantree.values.inputs import Extreme, Input


class Finishing(NamedTuple):
    """With a `baseline`, the model keeps what the start knew of its inputs, and its cutoff."""

    dataset: Dataset
    book: Book
    constraints: Constraints
    unasked: tuple[str, ...] = ()
    baseline: Baseline | None = None

    def model(self, draft: Draft) -> Model:
        root, (directions, orders, *_) = draft.finished(self.book), self.constraints
        orders = {name: order for name, order in orders.items() if order}
        cut = {one.feature for one in root.questions() if one.threshold is not None}
        free = self.book.columns.keys() - cut - declared_directions(self.dataset.policy).keys()
        tree = MonotoneTree(root, directions, orders, tuple(n for n in self.unasked if n in free))
        if not (baseline := self.baseline):
            return assemble(self.dataset, tree)
        start, unusable = baseline.start, baseline.unusable
        seen = {name: one for name, one in start.training.extremes.items() if name not in unusable}
        content = _with_ranges(assemble(self.dataset, tree, seen).content, start.content, unusable)
        training = replace(content.training, inherited_knockouts=baseline.inherited_knockouts)
        model = Model(replace(content, training=training))
        if (
            baseline.afresh
            and not training.inherited_knockouts
            and not any(leaf.inherited for leaf in draft.leaves())
        ):
            return model
        same = baseline.same_rows and model.policy.cutoff == start.policy.cutoff
        if same and _judged(model) == _judged(start):
            cutoff = start.cutoff
        else:
            cutoff = steady_cutoff(model, start, self.dataset, self.book)
        return model if cutoff == model.cutoff else Model(replace(model.content, cutoff=cutoff))

    def settled(self, draft: Draft) -> tuple[Model, Draft]:
        """Where a leaf would get a better decision than one that is better, it takes that one's.

        So a decline that was fixed by hand holds down the leaves below it, and an approval that was
        fixed gives way. Each round lowers a decision, so the rounds end.
        """
        while True:
            model = self.model(draft)
            leaves, verdicts = draft.leaves(), [one.verdict for one in model.compiled.regions]
            if not any(fixed := [leaf.decision for leaf in leaves]):
                return model, draft
            kept = self.constraints._replace(directions=model.training.directions)
            pairs = kept.pairs(model.tree, self.book)
            if not (contrary := contrary_decisions(pairs, fixed, verdicts)):
                return model, draft
            contrary.sort(key=lambda pair: -FROM_WORST.index(verdicts[pair[1]]))
            for worse, better in contrary:
                leaves[worse] = _held_down(draft.leaves()[worse], verdicts[better], better)
            draft = draft.with_leaves(leaves)


def _held_down(leaf: Draft, verdict: Verdict, by: int) -> Draft:
    why = f"{verdict}, as is leaf {by}, which is no worse in any input"
    why += "; what was set by hand here is lost" * leaf.by_hand
    is_news = leaf.by_hand or leaf.source.decision != verdict
    change = Change("decision", leaf.where, why) if is_news else leaf.change
    return dataclasses.replace(leaf, decision=verdict, by_hand=False, change=change)


def _judged(model: Model) -> list[tuple[object, ...]]:
    """All that a cutoff depends on. Leaves that are held down follow from it."""
    rules: list[tuple[object, ...]] = [tuple(one.conditions) for one in model.policy.knockouts]
    return rules + [
        (
            n.split and n.split.question,
            n.weight,
            n.inherited,
            n.probability,
            n.by_hand and n.decision,
        )
        for n in model.tree.nodes()
    ]


def _with_ranges(content: Content, start: Content, unusable: Container[str]) -> Content:
    """With the ranges, steps, terms and evidence that the start had of its inputs."""
    earlier = {one.name: one for one in (*start.inputs, *start.optional_inputs)}
    earlier = {name: one for name, one in earlier.items() if name not in unusable}

    def widened(input: Input) -> Input:
        old = earlier.get(input.name)
        if not (old and old.percentiles and input.kind == "number"):
            return input
        if not (seen := input.percentiles):
            return replace(old, levels=input.levels, counts=input.counts, weights=input.weights)
        seen = min(seen[0], old.percentiles[0]), *seen[1:-1], max(seen[-1], old.percentiles[-1])
        terms = tuple(sorted({*input.terms, *old.terms})) if input.terms else ()
        return replace(input, percentiles=seen, step=min(input.step, old.step), terms=terms)

    def riskiest(name: str, extreme: Extreme) -> Extreme:
        values = [extreme.value, *(earlier[name].percentiles if name in earlier else ())]
        return replace(extreme, value=min(values, key=lambda value: value * extreme.direction))

    extremes = {name: riskiest(name, one) for name, one in content.training.extremes.items()}
    return replace(
        content,
        inputs=tuple(map(widened, content.inputs)),
        optional_inputs=tuple(map(widened, content.optional_inputs)),
        training=replace(content.training, extremes=extremes),
    )


def changes_of(draft: Draft, start: Model, model: Model) -> Iterator[Change]:
    yield from (node.change for node in draft.nodes() if node.change)
    if model.cutoff != start.cutoff and start.has_data:
        same = model.policy.cutoff == start.policy.cutoff
        cause = "the old one no longer meets the policy" if same else "the policy changed"
        yield Change("cutoff", (), f"from {start.cutoff:.4g} to {model.cutoff:.4g}, as {cause}")
    for leaf, region in zip(draft.leaves(), model.compiled.regions, strict=True):
        if leaf.was not in (None, region.verdict) and not leaf.decision:
            why = (
                f"{leaf.was} before and now {region.verdict}, at a probability of "
                f"{leaf.probability:.3f} ({len(leaf.rows):,} of these rows)"
            )
            yield Change("decision", leaf.where, why)
