"""The steps that turn a starting model's tree into the new one.

1. A question that fails today's screen, directions or `min_leaf` goes (`screen`).
2. A leaf keeps its probability unless the rows contradict it (`rates`).
3. Failed branches, and those that a fresh tree clearly beats, are regrown (`regrowing`).
4. The cutoff stays until it misses its aim (`cutoff`).

A book of approved loans lacks the declined, whose number each node keeps as `inherited`. Such a
book may not reverse a direction, nor regrow a leaf that it cannot judge.
"""

from functools import cache, cached_property, partial
from math import sqrt

import numpy as np

from loantree.dataset.screening import rule_inputs
from loantree.errors import Finding, ModelError
from loantree.model import Model
from loantree.model_file import Change
from loantree.training.fitting import MonotoneTree, Progress, grow_tree
from loantree.training.growers.splitting import Limits
from loantree.training.never_against import favored_values
from loantree.training.starting import regrowing, screen
from loantree.training.starting.baseline import Baseline, is_selected, not_approved
from loantree.training.starting.counting import guided
from loantree.training.starting.draft import Book, Draft
from loantree.training.starting.finishing import Finishing
from loantree.training.starting.rates import checked, in_order
from loantree.training.starting.regrowing import Regrower
from loantree.training.starting.screen import Constraints


class Revision:
    """`changes` are those that screening made. The draft's nodes hold the rest."""

    def __init__(self, baseline: Baseline, progress: Progress) -> None:
        self.baseline, self.start, self.dataset = baseline, baseline.start, baseline.dataset
        self.policy, self.book, self.same_rows = baseline.policy, baseline.book, baseline.same_rows
        self._progress = progress
        self.changes: list[Change] = []
        self.limits = Limits.of(self.policy.tree, len(baseline.rows))
        if (
            self.policy.tree == self.start.policy.tree
        ):  # A default may depend on the file or release.
            self.limits = self.limits._replace(leaves=max(self.limits.leaves, self.start.n_leaves))
            depth = max(self.limits.depth, self.start.tree.depth())  # as an outline may have set
            self.limits = self.limits._replace(depth=depth)

    @cached_property
    def fresh(self) -> MonotoneTree:
        return grow_tree(self.dataset, self._progress)

    def revised(self) -> tuple[Model, Draft, list[Change]]:
        baseline = self.baseline
        draft = baseline.usable(self.changes)
        counted = baseline.counted(draft)
        selected = is_selected(counted, self.book)
        # The rows that a new rule leaves may suggest other directions, which would undo the tree.
        constraints = screen.constraints_of(
            self.start,
            self.dataset,
            self.book,
            baseline.own_tree if baseline.only_new_rules else self.fresh,
            may_reverse=not (selected or self.same_rows),
        )
        draft = screen.with_levels_placed(draft, self.start, self.book, constraints, self.changes)
        if selected and not baseline.only_new_rules:
            constraints = screen.with_own_directions(draft, self.book, constraints)
        while faults := self._faults(draft, constraints):
            draft = screen.without_failures(draft, faults.get, self.changes)
        self._refuse_to_forget(counted, selected)
        draft = regrowing.within_limits(baseline.counted(draft), self.limits, self.start.verdict_of)
        draft = in_order(baseline.rated(draft), self.book, constraints)
        draft, constraints = self._regrown(draft, constraints, selected)
        if selected and (checked := self.start.training.extremes):
            # A new direction would bring an evidence check that knew only these rows' range.
            needed = {
                *checked,
                *self.policy.derived,
                *(one.feature for one in draft.shape().questions()),
            }
            needed |= self.start.training.directions.keys() | rule_inputs(self.policy)
            directions = {
                name: sign for name, sign in constraints.directions.items() if name in needed
            }
            constraints = constraints._replace(directions=directions)
        unasked = self.start.training.unasked
        if not self.same_rows:
            unasked = tuple(one for one in self.fresh.unasked if one not in constraints.directions)
        finishing = Finishing(self.dataset, self.book, constraints, unasked, baseline)
        return *finishing.settled(draft), self.changes

    def _refuse_to_forget(self, counted: Draft, selected: bool) -> None:
        """Those declined behind a failed question are known only from rows of their own."""
        start = self.start
        nodes = screen.draft_of(start.compiled.root).nodes()
        declining = {node.where for node in nodes if not_approved(node)}
        causes = dict.fromkeys(
            one.why for one in self.changes if one.kind == "regrown" and one.where in declining
        )
        others = not_approved(counted)
        emptied = sum(one.inherited for one in others) > 4 * sum(one.weight for one in others)
        if causes and ((selected and emptied) or _repays_like_approved(counted, start, self.book)):
            text = (
                f"some questions of the starting model must go ({'; '.join(causes)}), and this "
                "file seems to lack the applicants whom they declined, so those would be approved "
                "untested. First train from that model on a file that holds them, such as the "
                "book that its tree was grown on, and then on this one"
            )
            raise ModelError(Finding("forgets_declines", text))

    def _regrown(
        self, draft: Draft, constraints: Constraints, selected: bool
    ) -> tuple[Draft, Constraints]:
        """As little as will do: what failed, then the weakest branches, then all that can be."""
        book, failed = self.book, regrowing.marked_branches(draft)
        guide = cache(partial(self._guided, constraints))

        def regrow(old: Draft, branches: list[Draft], why: str | None) -> tuple[Draft, Constraints]:
            grower = self._unguided if branches == [old] and not selected else guide()
            new = grower.regrown(old, branches, why)
            new = new.with_leaves(checked(one, book) if one.grown else one for one in new.leaves())
            return in_order(new, book, grower.constraints), grower.constraints

        if failed:
            draft, constraints = regrow(draft, failed, None)
        if useful := self._useful_new_inputs(draft):
            why = f"the new input {' and '.join(useful)} tells good from bad within its leaves"
            tried = regrow(draft, regrowing.widest_branches(draft), why)
            if regrowing.ranks_better(tried[0], draft, book):
                return tried
        if self.same_rows and not failed and self.policy.tree == self.start.policy.tree:
            return draft, constraints
        why = "new questions fit these rows clearly better"
        best, challenger = (draft, constraints), self._unguided.whole(draft)
        for widest in (False, True):
            if regrowing.is_clearly_better(challenger, best[0], book):
                branches = (regrowing.widest_branches if widest else guide().weak_branches)(draft)
                tried = regrow(draft, branches, why)
                if regrowing.is_clearly_better(tried[0], draft, book):
                    best = max(best, tried, key=lambda one: regrowing.saving(one[0], draft, book))
        return best

    @cached_property
    def _unguided(self) -> Regrower:
        root, directions, orders, _ = self.fresh
        own = Constraints(dict(directions), dict(orders), favored_values(self.dataset))
        return Regrower(root, self.book, self.limits, own, self.start.verdict_of)

    def _guided(self, constraints: Constraints) -> Regrower:
        root, both = guided(self.dataset, constraints)
        return Regrower(root, self.book, self.limits, both, self.start.verdict_of)

    def _faults(self, draft: Draft, constraints: Constraints) -> dict[Draft, str]:
        faults = screen.faulty_questions(draft, self.book, constraints)
        fewest = self.policy.tree.min_leaf or 0
        if fewest <= (self.start.policy.tree.min_leaf or 0):
            return faults
        for node, counted in zip(draft.nodes(), self.baseline.counted(draft).nodes(), strict=True):
            small = (
                side for side in counted.sides if len(side.rows) < fewest and not side.protected
            )
            if any(small) and not node.pinned:
                faults[node] = f"a side of its question has under {fewest:,} rows (min_leaf)"
        return faults

    def _useful_new_inputs(self, draft: Draft) -> list[str]:
        """An input that came with a new rule is there for the rule's sake, and does not count."""
        start = self.start
        known = (start.columns - start.training.left_out.keys()) | start.policy.derived.keys()
        known = known.difference(start.training.absent)
        added = (rule for rule in self.policy.rules if rule not in start.policy.rules)
        ruled = self.policy.with_operands(one.input for rule in added for one in rule.conditions)
        if not (new := self.book.columns.keys() - known - ruled):
            return []
        asked = {question.feature for question in self.fresh.root.questions()}
        return [
            name
            for name in sorted(asked & new)
            if regrowing.explains_errors(self.book.columns[name], draft, self.book)
        ]


def _repays_like_approved(draft: Draft, start: Model, book: Book) -> bool:
    """Whether the rows do clearly better than the start's applicants, and more like its approved.

    This tells a book of approved loans even when the question that chose them cannot be asked.
    """
    leaves = start.tree.leaves()
    sizes = np.array([leaf.applicants for leaf in leaves])
    good = np.array(
        [one.good_rate * one.weight + one.probability * one.inherited for one in leaves]
    )
    lent = np.array([one.verdict == "approved" for one in start.compiled.regions])
    if not sizes[lent].any():
        return False
    everyone, approved = good.sum() / sizes.sum(), good[lent].sum() / sizes[lent].sum()
    by_chance = 3 * sqrt(everyone * (1 - everyone) / len(draft.rows))
    return bool(book.rate(draft.rows) - everyone > max((approved - everyone) / 2, by_chance))
