"""A starting model beside today's rows and policy."""

import dataclasses
from functools import cached_property
from math import sqrt

import numpy as np
from msgspec.structs import replace

from loantree.dataset.reading import Dataset
from loantree.dataset.row_keys import hash_rows, with_weights
from loantree.dataset.screening import rule_inputs
from loantree.model import Model
from loantree.model_file import Change
from loantree.policy.rules import KnockoutRule
from loantree.policy.sections import RULE_TABLES, Policy
from loantree.training.categories import stated_orders
from loantree.training.fitting import MonotoneTree, past_knockouts
from loantree.training.starting import screen
from loantree.training.starting.draft import Book, Draft
from loantree.training.starting.rates import missing_applicants, rerated, reweighed
from loantree.values.column import Integers


class Baseline:
    """`rows` are those that pass the knock-outs. `unusable` says why an input may not be asked.

    Counting `afresh`, the start knows only of applicants whom the file clearly lacks.
    """

    def __init__(self, start: Model, dataset: Dataset, *, afresh: bool = False) -> None:
        learned = start.training.rows, start.training.good
        self.afresh = afresh and learned != (dataset.rows, int(dataset.good.sum()))
        self.start, self.dataset, self.policy = start, dataset, dataset.policy
        self.book, self.rows = Book.of(dataset), rows_past(dataset, dataset.policy)
        self.unusable = screen.unusable_inputs(start, dataset, self.book)
        self.inherited_knockouts = 0

    @cached_property
    def same_rows(self) -> bool:
        """Whether the start learned from all of these rows, whatever rules were added since."""
        start, columns = self.start, self.dataset.all_columns
        names = (start.columns - start.training.left_out.keys()) | rule_inputs(start.policy)
        known = {
            name: columns[name]
            for name in (names & columns.keys()).difference(start.training.absent)
        }
        keys, fingerprint = hash_rows(known, self.dataset.good)
        fingerprint = with_weights(fingerprint, keys, self.dataset.weights)
        same = fingerprint == start.training.fingerprint or self._same_counts()
        return same and len(self.rows) <= start.tree.rows

    def _same_counts(self) -> bool:
        """For a start that recorded no guesses, whose unasked columns may now be read otherwise."""
        start, dataset = self.start, self.dataset
        if start.policy.guessed or self.unusable or dataset.weights is not None:
            return False
        tree = screen.draft_of(start.compiled.root).with_rows(self.book, self._past_old_knockouts())
        return dataset.rows == start.training.rows and all(
            (len(leaf.rows), dataset.good[leaf.rows].sum()) == (leaf.source.rows, leaf.source.good)
            for leaf in tree.leaves()
        )

    @property
    def _old_knockouts(self) -> tuple[KnockoutRule, ...]:
        """Under whatever names."""
        old = [rule.conditions for rule in self.start.policy.knockouts]
        return tuple(rule for rule in self.policy.knockouts if rule.conditions in old)

    def _past_old_knockouts(self) -> Integers:
        return rows_past(self.dataset, replace(self.policy, knockouts=self._old_knockouts))

    @property
    def only_new_rules(self) -> bool:
        """Whether the rules have changed, and neither the rows nor how a tree is grown."""
        old, new = self.start.policy, self.policy
        differ = any(getattr(old, table) != getattr(new, table) for table in RULE_TABLES)
        return differ and old.tree == new.tree and self.start.has_data and self.same_rows

    @property
    def own_tree(self) -> MonotoneTree:
        """To stand for a fresh tree, where nothing is to be inferred from the rows again."""
        return MonotoneTree(self.start.tree, {}, stated_orders(self.book.columns, self.policy))

    @cached_property
    def as_it_stands(self) -> Draft:
        """The start's usable tree on these rows, for an edited one to be compared with."""
        return self.rated(self.counted(self.usable([])))

    def usable(self, changes: list[Change]) -> Draft:
        """The start's tree, less its questions about inputs that are unusable."""
        return screen.without_failures(
            screen.draft_of(self.start.compiled.root),
            lambda node: self.unusable.get(node.question.feature) if node.question else None,
            changes,
        )

    def counted(self, draft: Draft) -> Draft:
        """With its rows, and each leaf's estimate of the applicants whom the file lacks."""
        start, leaves = self.start, draft.leaves()
        if self.same_rows:
            self.inherited_knockouts = start.training.inherited_knockouts
            return draft.with_rows(self.book, self.rows)
        # Those whom a new rule declines are in the file, so they must not be counted as missing.
        rows = self._past_old_knockouts()
        reached = [leaf.rows for leaf in draft.with_rows(self.book, rows).leaves()]
        groups = [*reached, np.delete(np.arange(self.dataset.rows), rows)]
        before = np.array([leaf.source.applicants for leaf in leaves], float)
        # Where a question was dropped, the kept leaves stand for only a part of the start's tree.
        share = before.sum() / start.tree.applicants if self._old_knockouts else 0
        before = np.append(before, start.content.knocked_out * share)
        now = np.array([self.book.weight(group) for group in groups])
        if self.policy.data.weight != start.policy.data.weight:  # The mixes cannot be compared.
            before = np.where(now > 0, now, before * now.sum() / before.sum())
        approved = [leaf.was == "approved" for leaf in leaves]
        missing = [int(one) for one in missing_applicants(before, now, [*approved, False])]
        self.inherited_knockouts = missing.pop()
        counted = (
            dataclasses.replace(leaf, inherited=count)
            for leaf, count in zip(leaves, missing, strict=True)
        )
        draft = draft.with_leaves(counted).with_rows(self.book, self.rows)
        if self.afresh and not _beyond_chance(self.inherited_knockouts, before[-1], self.book):
            self.inherited_knockouts = 0
        if self.afresh and not is_selected(draft, self.book):
            return draft.with_leaves(
                dataclasses.replace(one, inherited=0) for one in draft.leaves()
            )
        return draft

    def rated(self, counted: Draft) -> Draft:
        """With new probabilities where these rows, or their weights, call for them."""
        if self.afresh:
            return counted
        if self.policy.data.weight not in (None, self.start.policy.data.weight):
            counted = reweighed(counted, self.book)
        return counted if self.same_rows else rerated(counted, self.book, self.start.verdict_of)


def rows_past(dataset: Dataset, policy: Policy) -> Integers:
    if not policy.knockouts:
        return np.arange(dataset.rows)
    return np.flatnonzero(past_knockouts(dataclasses.replace(dataset, policy=policy)))


def not_approved(draft: Draft) -> list[Draft]:
    return [leaf for leaf in draft.leaves() if leaf.was != "approved"]


def is_selected(draft: Draft, book: Book) -> bool:
    """Whether the file clearly lacks applicants whom the start does not approve."""
    others = not_approved(draft)
    missing = sum(leaf.inherited for leaf in others)
    return _beyond_chance(missing, sum(leaf.applicants for leaf in others), book)


def _beyond_chance(missing: float, expected: float, book: Book) -> bool:
    return missing > 4 * sqrt(expected * book.weights.mean())
