"""Each reason that a model can give, once for each wording that a policy can state."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_
from typing import get_args

import numpy as np

from loantree.batch import ScoredTable
from loantree.decision import Reason, Side
from loantree.evaluation.made_up import Goal, applicant_meeting
from loantree.explaining.code_reasons import CodeReasons
from loantree.explaining.reasons import Reasoner, wording_of
from loantree.model import Model
from loantree.tree.grid import single_cells
from loantree.values.column import Integers, Level, Value

LEAVES_TRIED = 8
"""A made-up applicant is sought beside this many approving leaves, and in as many that decline."""


@dataclass(eq=False)
class PossibleReason:
    """`text` is what a letter would say of the inputs `names`.

    A code or a blank that is one fact in several inputs is one reason, with their `levels`. A
    `knockout` is given by its place in the policy.
    """

    text: str
    side: Side
    names: tuple[str, ...]
    levels: tuple[Level, ...] = ()
    knockout: int | None = None
    cells: int = 0


class ReasonCatalog:
    """The inputs in `also` are listed even if no applicant can be told of them."""

    def __init__(self, model: Model, also: Iterable[str] = ()) -> None:
        self._model, self._grid = model, model.compiled.grid
        self._codes = CodeReasons(self._grid)
        self._listed: dict[Hashable, PossibleReason] = {}
        for at, rule in enumerate(model.policy.knockouts):
            names = tuple(dict.fromkeys(one.input for one in rule.conditions))
            self._listed[rule.name] = PossibleReason(rule.name, "other", names, knockout=at)
        sides = {name: model.reason_sides(name) for name in model.features}
        for cell, reason in Reasoner(model.compiled).possible():
            zero = reason.side == "low" and reason.limit is None
            coded = reason.side in ("code", "blank") and self._can_count_against(cell)
            if zero or coded or reason.side in sides[reason.feature]:
                self._add(cell, reason)
        for name in sorted(also):
            listed = any((name, side) in self._listed for side in get_args(Side))
            for side in sorted(sides[name] or ([] if listed else [self._usual_side(name)])):
                text = wording_of(model.features[name], side)
                self._listed.setdefault((name, side), PossibleReason(text, side, (name,)))

    def __iter__(self) -> Iterator[PossibleReason]:
        return iter(self._listed.values())

    def _can_count_against(self, cell: int) -> bool:
        """Whether anybody with it would fare better for changing that input alone.

        A code such as "never late" misses some approving leaves, and still never does.
        """
        compiled, own = self._model.compiled, self._grid.owner(cell)
        others = [axis.possible for axis in self._grid.axes.values() if axis is not own]
        holding = [one for one in compiled.regions if not cell & one.excluded]
        return any(
            all(cells & ~(here.excluded | there.excluded) for cells in others)
            for there in compiled.approving
            if cell & there.excluded
            for here in holding
            if here.verdict != "approved"
            or (there.tier and (here.score < there.score or cell & there.tier.fails))
        )

    def _usual_side(self, name: str) -> Side:
        if self._model.features[name].input.kind == "category":
            return "category"
        return "high" if self._model.training.directions.get(name, 0) < 0 else "low"

    def _add(self, cell: int, reason: Reason) -> PossibleReason:
        key, axis = self._key(cell, reason), self._grid.axes[reason.feature]
        one = self._listed.setdefault(key, PossibleReason(reason.text, reason.side, (axis.name,)))
        if reason.knockout or cell & one.cells:
            return one
        one.cells |= cell
        if cell in self._codes.same_fact:
            cells = list(single_cells(one.cells))
            owners = [self._grid.owner(each) for each in cells]
            one.text, one.names = self._codes.text(cells), tuple(each.name for each in owners)
            one.levels = tuple(a.levels_in(each)[0] for a, each in zip(owners, cells, strict=True))
        elif reason.limit is not None:  # and not the words for a divisor of zero
            one.text = reason.text
        return one

    def _key(self, cell: int, reason: Reason) -> Hashable:
        if reason.knockout:
            return reason.text
        if fact := self._codes.same_fact.get(cell):
            return fact, self._codes.texts.get(cell)
        return reason.feature, reason.side

    def given(self, applicant: int, reasons: Iterable[Reason]) -> list[PossibleReason]:
        axes = self._grid.axes
        return [self._add(applicant & axes[one.feature].all, one) for one in reasons]

    def rows_given(self, scored: ScoredTable) -> dict[PossibleReason, Integers]:
        """The declined rows that are told each reason."""
        told: dict[PossibleReason, list[int]] = {}
        for at, (cells, answer) in enumerate(zip(scored.applicants, scored.answers, strict=True)):
            for one in self.given(cells, answer.reasons if answer.decision == "declined" else ()):
                told.setdefault(one, []).append(at)
        none: list[int] = []
        return {one: np.flatnonzero(np.isin(scored.which, told.get(one, none))) for one in self}

    def made_up(self, reason: PossibleReason) -> dict[str, Value] | None:
        """Somebody who is declined for it, and for as little else as a short search finds."""
        found: list[tuple[int, int, dict[str, Value]]] = []
        for goals, excluded in self._searches(reason):
            inputs = applicant_meeting(self._model, goals, excluded)
            decision = self._model.explain(inputs, suggest=False)
            given = self.given(self._grid.locate(self._grid.with_derived(inputs)), decision.reasons)
            if decision.decision == "declined" and reason in given:
                if len(given) == 1:
                    return inputs
                found.append((len(given), len(found), inputs))
        return min(found)[2] if found else None

    def approved(self) -> dict[str, Value]:
        """Somebody made up for the commonest approval, if the search gets there."""
        return applicant_meeting(self._model, [], self._approvals[0])

    def _searches(self, reason: PossibleReason) -> Iterator[tuple[list[Goal], int]]:
        """What the applicant must be, and the cells to stay out of where that allows."""
        if reason.knockout is not None:
            rule = list(self._model.compiled.knockouts)[reason.knockout]
            goals = [Goal(one.axis, one.holds) for one in rule.conditions]
            yield from ((goals, excluded) for excluded in self._approvals[:LEAVES_TRIED])
            return
        axis = self._grid.axes[reason.names[0]]
        cells = reason.cells & axis.all
        missed = [one for one in self._approvals if one & cells] or self._approvals
        always = reduce(and_, missed, cells)  # milder cells may be approved by another leaf
        for excluded in missed[:LEAVES_TRIED] if cells else ():
            yield [Goal(axis, always or cells & excluded or cells)], excluded
        declining = (one for one in self._model.compiled.regions if one.verdict == "declined")
        holding = (one.excluded for one in declining if one.reachable and cells & ~one.excluded)
        for excluded in sorted(holding, key=lambda one: not one & axis.all)[:LEAVES_TRIED]:
            yield [Goal(axis, always & ~excluded or cells & ~excluded)], excluded

    @cached_property
    def _approvals(self) -> list[int]:
        """The cells that each excludes, the commonest first."""
        regions = sorted(self._model.compiled.approving, key=lambda one: -one.node.rows)
        return [one.excluded for one in regions]
