"""A search for trees of about the same accuracy with smaller gaps.

Each tree is what `train` grows under a changed policy: inputs left out, or other tree settings.
The protected columns only judge finished trees, and are never offered to the grower.

On a large file that would take long. There, each change is first tried roughly, with one binning
and one teacher for all, and only the most promising are grown as `train` would.
"""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from loantree.compliance.columns import protected_by_name
from loantree.dataset.folds import assign_folds
from loantree.dataset.reading import Dataset, read_dataset
from loantree.errors import DataError, LoantreeError
from loantree.evaluation.fair_lending import Audit
from loantree.evaluation.groups import Grouping
from loantree.evaluation.sample import Sample, training_columns
from loantree.model import Model
from loantree.policy.sections import Policy
from loantree.training import cross_validation
from loantree.training.cross_validation import OutOfFold, out_of_fold
from loantree.training.cutoffs import approval_rate, approved_rows
from loantree.training.fitting import Fitter, Progress
from loantree.training.growers.search import Shortcut
from loantree.training.summary import with_summary
from loantree.tree.nodes import Node
from loantree.values.column import Flags
from loantree.values.weights import taken

AUC_LOSS = 0.01
APPROVAL_RISE, APPROVAL_FALL = 0.05, 0.10
"""Approving more narrows any gap, so less of a rise is allowed. A fall may be one large leaf."""
NARROWER = 0.95
MOST_INPUTS = 8
MOST_CANDIDATES = 3


class Tree(Struct, frozen=True):
    """One tree of the search. `auc` is on the same held-out rows for all of them.

    `gap` is the mean of 1 - ratio over the groups with a significant shortfall today, weighted by
    their rows. `lowest_ratio` is over every judged group, against today's reference groups.
    A `rough` tree is a quick estimate of what the change gives, and is never a candidate.
    """

    change: str
    version: str
    leaves: int
    auc: float
    approval_rate: float
    gap: float
    lowest_ratio: float
    candidate: bool = False
    rough: bool = False


class Alternatives(Struct, frozen=True):
    """`tried` has the smallest gap first, and is empty when there was no gap to close."""

    current: Tree
    tried: list[Tree]


class _Change(NamedTuple):
    """`growth` holds settings of the policy's [tree]."""

    without: tuple[str, ...] = ()
    growth: tuple[tuple[str, int], ...] = ()

    def __str__(self) -> str:
        parts = [f"without {', '.join(self.without)}"] * bool(self.without)
        return "; ".join([*parts, *(f"{name} = {value}" for name, value in self.growth)])


class _Trial(NamedTuple):
    tree: Tree
    model: Model


class AlternativeSearch:
    """`auc` is that of the current settings, from `out_of_fold`. `fit` may have grown those."""

    def __init__(
        self,
        sample: Sample,
        dataset: Dataset,
        groupings: list[Grouping],
        audits: list[Audit],
        auc: float,
        fit: Fitter,
        progress: Progress,
    ) -> None:
        self.sample, self.dataset, self.groupings, self.audits = sample, dataset, groupings, audits
        self.fit, self.progress = fit, progress
        self._table, self._folds = training_columns(sample), assign_folds(dataset)
        self._large = dataset.rows >= cross_validation.LARGE
        # Not the sample's reader: an older model may read a column otherwise than new trees do.
        self._reader = sample.reader.afresh()
        self._compared = {one.column for one in groupings}
        self._protected = tuple(
            name for name in dataset.columns if name in self._compared or protected_by_name(name)
        )
        self._datasets: dict[tuple[str, ...], Dataset] = {}
        self._current = self._measure(
            "the model as it is", sample.model, sample.scored.approved, auc
        )

    def run(self) -> tuple[Alternatives, list[Model]]:
        """What was tried, and the candidates' models."""
        own, current, protected = self.sample.model, self._current, self._protected
        if not current.gap:
            return Alternatives(current, []), []
        suspects = [name for name in _suspects(own, self.audits) if name not in protected]
        first = [_Change((*protected, name)) for name in suspects]
        first += [_Change(protected)] if protected else []
        first += [_Change(protected, (setting,)) for setting in _settings(own)]
        trials = self._try_all(first, rough=self._large)
        if best := self._close(trials):
            more = (name for name in suspects if name not in best[0].without)
            second = [best[0]._replace(without=(*best[0].without, name)) for name in more]
            trials |= self._try_all(second, rough=self._large)
        if self._large:
            promising = [one for one in self._close(trials) if trials[one].tree.gap < current.gap]
            trials |= self._try_all(promising[:MOST_CANDIDATES], rough=False)
        chosen = self._candidates(trials)
        tried = [replace(tree, candidate=change in chosen) for change, (tree, _) in trials.items()]
        tried.sort(key=lambda tree: tree.gap)
        return Alternatives(current, tried), [trials[change].model for change in chosen]

    def _close(self, trials: Mapping[_Change, _Trial]) -> list[_Change]:
        """The changes that lose little accuracy and approve about as many, smallest gap first."""
        close = [change for change, (tree, _) in trials.items() if _as_good(tree, self._current)]
        return sorted(close, key=lambda change: trials[change].tree.gap)

    def _candidates(self, trials: Mapping[_Change, _Trial]) -> list[_Change]:
        by_tree: dict[Node, _Change] = {}
        for change in self._close(trials):
            tree, model = trials[change]
            narrower = tree.gap <= NARROWER * self._current.gap
            if narrower and tree.lowest_ratio >= self._current.lowest_ratio and not tree.rough:
                by_tree.setdefault(model.tree, change)
        return list(by_tree.values())[:MOST_CANDIDATES]

    def _try_all(self, changes: list[_Change], *, rough: bool) -> dict[_Change, _Trial]:
        trials = {}
        for change in changes:
            self.progress(f"Trying a {'rough ' * rough}tree: {change}.")
            try:
                model, auc = self._grow_roughly(change) if rough else self._grow(change)
            except LoantreeError as error:
                self.progress(f"  Skipped: {error}")
                continue
            tree = self._measure(str(change), model, approved_rows(model, self._reader), auc)
            trials[change] = _Trial(replace(tree, rough=rough), model)
        return trials

    def _measure(self, change: str, model: Model, approved: Flags, auc: float) -> Tree:
        approved = approved[self.sample.scored.readable]
        heavy = taken(self.sample.weights, self.sample.scored.readable)
        ratios, weights = [], []
        for grouping, audit in zip(self.groupings, self.audits, strict=True):
            rates = {
                one.group: approval_rate(approved[rows], taken(heavy, rows))
                for one in audit.groups
                if one.ratio
                for rows in [grouping.which == grouping.names.index(one.group)]
            }
            top = sum(rates[one.group] for one in audit.groups if one.status == "reference")
            for one in (one for one in audit.groups if one.ratio):
                ratios.append(rates[one.group] / top if top else 1.0)
                weights.append(one.rows * (one.group in audit.drivers))
        gap = np.maximum(1 - np.array(ratios), 0) @ weights / max(sum(weights), 1)
        rate = approval_rate(approved, heavy)
        lowest = min(ratios, default=1.0)
        return Tree(change, model.version, model.n_leaves, auc, rate, float(gap), lowest)

    def _grow_roughly(self, change: _Change) -> tuple[Model, float]:
        """The tree of the one fold stands for the tree of all the rows."""
        unseen = self._by_one_teacher(change, rough=True)
        return unseen.models[0].refuse_if_useless(), unseen.figures().auc

    def _grow(self, change: _Change) -> tuple[Model, float]:
        own = self._read(change)
        if self._large:
            unseen = self._by_one_teacher(change, rough=False)
        else:
            unseen = out_of_fold(self._alike(own), folds=self._folds, make=self.fit)
        held_out = unseen.figures()
        return with_summary(self.fit(own).refuse_if_useless(), own, held_out), held_out.auc

    def _by_one_teacher(self, change: _Change, *, rough: bool) -> OutOfFold:
        """The teacher has not seen the held-out rows, nor any protected column."""
        dataset = self._alike(self._read(change._replace(without=self._protected)))
        if dataset.askable.keys() <= set(change.without):
            raise DataError("no column is left to learn from")
        make = partial(self.fit, shortcut=Shortcut(frozenset(change.without), rough))
        return out_of_fold(dataset, folds=self._folds, make=make)

    def _read(self, change: _Change) -> Dataset:
        """As `train` would read the file under the changed policy."""
        if (without := change.without) not in self._datasets:
            self._datasets[without] = read_dataset(
                self._table,
                _without(self.dataset.policy, without, self._compared),
                check_leaks=False,
                remembered=self.sample.screened,
                start=self.sample.model.content,
            )
        policy = self._datasets[without].policy
        policy = replace(policy, tree=replace(policy.tree, **dict(change.growth)))
        return dataclasses.replace(self._datasets[without], policy=policy)

    def _alike(self, own: Dataset) -> Dataset:
        """With the same rows and keys for all, so that AUCs differ by the change alone."""
        read = self.dataset.all_columns
        columns, rule_columns = (
            {name: read[name] for name in part} for part in (own.columns, own.rule_columns)
        )
        return dataclasses.replace(
            self.dataset, policy=own.policy, columns=columns, rule_columns=rule_columns
        )


def _as_good(tree: Tree, current: Tree) -> bool:
    moved = tree.approval_rate - current.approval_rate
    return tree.auc >= current.auc - AUC_LOSS and -APPROVAL_FALL <= moved <= APPROVAL_RISE


def _settings(model: Model) -> list[tuple[str, int]]:
    """Other ways to grow, none of which loosens a limit that the policy sets."""
    leaves = model.n_leaves
    depth = model.tree.depth()
    sizes = sorted({model.tree.rows // parts for parts in (200, 100, 50)})
    smallest = min(leaf.rows for leaf in model.tree.leaves())
    return [
        *(("max_leaves", most) for most in sorted({leaves * 3 // 4, leaves // 2}) if most > 1),
        *(("max_depth", most) for most in (depth - 1, depth - 2) if most > 1),
        *(("min_leaf", fewest) for fewest in sizes if fewest > smallest),
    ]


def _suspects(model: Model, audits: list[Audit]) -> list[str]:
    """What the tree asks about, by its part in the gaps. A total or a rule's ratio has to stay."""
    parts = Counter[str]()
    for drivers in (drivers for audit in audits for drivers in audit.drivers.values()):
        for driver in drivers:
            parts[driver.feature or ""] += round(driver.gap * 1e9)
    policy = model.policy
    asked = model.asked - policy.totals.keys() - (policy.ratios.keys() & policy.ruled)
    return sorted(asked, key=lambda name: (-parts[name], name))[:MOST_INPUTS]


def _without(policy: Policy, names: tuple[str, ...], protected: set[str]) -> Policy:
    """A ratio goes with a protected input, which it would otherwise still ask about."""
    dropped = set(names) - policy.ratios.keys()
    behind = {name for name, ratio in policy.ratios.items() if protected & set(ratio.operands)}
    gone = {*names, *behind}
    return replace(
        policy,
        data=replace(policy.data, drop=tuple(sorted({*policy.data.drop, *dropped}))),
        inputs={
            name: replace(spec, keep=None) if name in dropped else spec
            for name, spec in policy.inputs.items()
        },
        ratios={name: ratio for name, ratio in policy.ratios.items() if name not in gone},
    )
