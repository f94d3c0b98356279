"""The two steps from a dataset to a model: growing a tree, and assembling a model from any tree."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec import json
from msgspec.structs import replace

from loantree.dataset.folds import FOLDS
from loantree.dataset.reading import Dataset
from loantree.errors import DataError, ModelError, PolicyError
from loantree.model import Model
from loantree.model_file import Content, Training
from loantree.policy.absence import without_tests_of
from loantree.policy.directions import (
    check_prices,
    declared_directions,
    dependable,
    of_evidence,
    reconciled,
    ruled_directions,
)
from loantree.policy.sections import Growth, Policy
from loantree.training.bands import BandEncoding
from loantree.training.categories import CategoryEncoding, inferred_orders, stated_orders
from loantree.training.cutoffs import policy_lines, with_cutoff
from loantree.training.growers import NO_SHORTCUT, grow
from loantree.training.growers.mode import announcing_compilation
from loantree.training.growers.pooling import pool_leaves
from loantree.training.growers.search import Search, Shortcut
from loantree.training.growers.splitting import Limits
from loantree.training.never_against import AsBestValue, FavoredValue, favored_values
from loantree.training.profiles import profile_evidence, profile_inputs
from loantree.training.term_cuts import with_untried_terms_as_longer
from loantree.tree.grid import Grid
from loantree.tree.located import LocatedRows
from loantree.tree.monotone import is_monotone
from loantree.tree.nodes import Node, Weighted
from loantree.tree.rules import RuleSet
from loantree.values.column import Column, Flags
from loantree.values.inputs import Extreme, Feature
from loantree.values.weights import effective_rows, rate, taken

Progress: TypeAlias = Callable[[str], None]


class MonotoneTree(NamedTuple):
    """A tree, with the directions of numbers and the orders of categories that it keeps."""

    root: Node
    directions: Mapping[str, int]
    orders: Mapping[str, tuple[str, ...]]
    unasked: tuple[str, ...] = ()


def quiet(message: str) -> None:
    """Report no progress."""


def fit(dataset: Dataset, progress: Progress = quiet) -> Model:
    check_counteroffer(dataset.policy, dataset.all_columns | dataset.absent)
    return assemble(dataset, grow_tree(dataset, progress))


def grow_tree(dataset: Dataset, progress: Progress = quiet) -> MonotoneTree:
    return TreeGrower(dataset, progress).grow(dataset.policy.tree)


class Fitter:
    """`fit` for many datasets from one table. Those that differ only in [tree] share a teacher."""

    def __init__(self) -> None:
        self._growers: dict[object, TreeGrower] = {}

    def __call__(self, dataset: Dataset, shortcut: Shortcut = NO_SHORTCUT) -> Model:
        policy = dataset.policy
        check_counteroffer(policy, dataset.all_columns | dataset.absent)
        rest = json.encode(replace(policy, tree=Growth(method=policy.tree.method)))
        key = rest, tuple(sorted(dataset.askable)), dataset.positions.tobytes()
        self._growers[key] = grower = self._growers.pop(key, None) or TreeGrower(dataset)
        if len(self._growers) > FOLDS + 1:  # Each holds a copy of its rows.
            del self._growers[next(iter(self._growers))]
        return assemble(dataset, grower.grow(policy.tree, shortcut))


class TreeGrower:
    """Puts a dataset's columns in the form that the growers take, and their trees back from it."""

    def __init__(self, dataset: Dataset, progress: Progress = quiet) -> None:
        self._dataset, self._progress = dataset, progress
        policy, good, keys, weights = dataset.policy, dataset.good, dataset.keys, dataset.weights
        askable = dict(sorted(dataset.askable.items()))
        self._share = 1.0
        if policy.knockouts:
            # The tree is never asked about those whom a rule declines, so does not learn from them.
            passed = past_knockouts(dataset)
            self._share = rate(passed, weights)
            askable = {name: column.take(passed) for name, column in askable.items()}
            good, keys, weights = good[passed], keys[passed], taken(weights, passed)
        self._good, self._keys, self._weights = good, keys, weights
        self._bands = BandEncoding(askable, policy)
        self._spared = spared = AsBestValue(self._bands.columns, good, dataset, weights)
        declared = declared_directions(policy)
        self._required = {name: sign for name, sign in declared.items() if name in askable}
        self._required |= spared.directions
        self._stated, self._inferred = stated_orders(spared.columns, policy), {}
        if policy.tree.method == "search":
            inferred = inferred_orders(spared.columns, good, policy, weights)
            self._inferred = spared.with_best_last(inferred)
        self._unordered = Search(spared.columns, good, keys, self._required, quiet, weights)
        self._searches: dict[bool, tuple[CategoryEncoding, Search]] = {}

    def grow(self, growth: Growth, shortcut: Shortcut = NO_SHORTCUT) -> MonotoneTree:
        """`growth` is in place of the policy's own, and has the same method."""
        policy, spared, columns = self._dataset.policy, self._spared, self._bands.columns
        with announcing_compilation(self._progress):
            seek_rule = self._inferred.items() <= self._stated.items() or (
                self._unordered.follows_clean_rule(Limits.of(growth, len(self._good)))
            )
            orders = self._stated | ({} if seek_rule else self._inferred)
            if seek_rule not in self._searches:
                self._searches[seek_rule] = self._search(orders, seek_rule=seek_rule)
            encoding, search = self._searches[seek_rule]
            root, kept, unasked = grow(search, growth, shortcut, votes=bool(policy.outcome.approve))
        directions = {name: sign for name, sign in kept.items() if name not in orders}
        root = spared.decode(encoding.decode(root))
        if spared.favored:
            # Majorities give way here: undoing the questions between them could undo the tree.
            root = pool_leaves(root, columns, directions, orders, spared.favored, votes=False)
        for name, order in self._inferred.items():  # A clean rule need not keep these, but may.
            if name not in orders and is_monotone(root, columns, {}, {name: order}):
                orders[name] = order
        if (term := policy.data.term or "") in columns and directions.get(term) != 1:
            root = with_untried_terms_as_longer(root, columns[term], policy)
        return MonotoneTree(self._bands.decode(root), directions, orders, unasked)

    def _search(
        self, orders: Mapping[str, tuple[str, ...]], *, seek_rule: bool
    ) -> tuple[CategoryEncoding, Search]:
        policy, encoding = self._dataset.policy, CategoryEncoding(self._spared.columns, orders)
        return encoding, Search(
            encoding.columns,
            self._good,
            self._keys,
            self._required | encoding.directions,
            self._progress,
            self._weights,
            lines=policy_lines(policy, self._share),
            reconcile=partial(reconciled, policy, _possible_cuts(self._dataset.derived)),
            seek_rule=seek_rule,
            favored=self._spared.favored,
        )


def favored_costs(dataset: Dataset) -> list[FavoredValue]:
    """On the rows that the tree learned from."""
    if dataset.policy.knockouts:
        dataset = dataset.take(past_knockouts(dataset))
    columns = BandEncoding(dataset.columns, dataset.policy).columns
    spared = AsBestValue(columns, dataset.good, dataset, dataset.weights)
    return list(spared.costs(columns, dataset.good))


def assemble(
    dataset: Dataset, tree: MonotoneTree, earlier: Mapping[str, Extreme] | None = None
) -> Model:
    """Check the tree against the policy's directions, describe its inputs and set its cutoff."""
    policy, (root, directions, orders, unasked) = dataset.policy, tree
    cuts: dict[str, list[float]] = {}
    for question in root.questions():
        if question.threshold is not None:
            cuts.setdefault(question.feature, []).append(question.threshold)
    check_prices(policy, {**directions, **declared_directions(policy)})
    absent = dataset.untestable
    of_tree = {**ruled_directions(policy, absent), **directions, **declared_directions(policy)}
    directions = dependable(policy, of_tree, {name: [] for name in absent} | cuts)
    checked = of_evidence(policy, of_tree, directions)
    columns = dataset.all_columns | dataset.derived
    if not is_monotone(root, columns, checked, orders, favored_values(dataset)):
        raise ModelError("the finished tree breaks a direction, so it was not saved")
    inputs = profile_inputs(dataset, root.questions())
    orders = {**stated_orders(dataset.absent, policy), **orders}
    extremes, optional = profile_evidence(dataset, inputs, checked, earlier or {})
    training = Training(
        rows=dataset.rows,
        good=int(np.count_nonzero(dataset.good)),
        fingerprint=dataset.fingerprint,
        columns=dataset.names,
        left_out=dict(sorted(dataset.left_out.items())),
        directions={one.name: directions[one.name] for one in inputs if one.name in directions},
        orders={one.name: orders[one.name] for one in inputs if one.name in orders},
        unasked=unasked,
        weighted=Weighted.of(dataset.good, dataset.weights),
        effective_rows=None if dataset.weights is None else round(effective_rows(dataset.weights)),
        extremes=extremes,
        absent=tuple(sorted(absent)),
        uncounted=dataset.uncounted,
    )
    content = Content(policy, inputs, root, 0.0, "provisional", training, optional)
    return Model(with_cutoff(content, dataset))


def _possible_cuts(derived: Mapping[str, Column]) -> dict[str, list[float]]:
    """The least and the greatest threshold that could part the rows of each."""
    cuts = {}
    for name, column in derived.items():
        assert column.numbers is not None
        least, most = (float(end.reduce(column.numbers)) for end in (np.fmin, np.fmax))
        cuts[name] = [float(np.nextafter(least, np.inf)), most]
    return cuts


def past_knockouts(dataset: Dataset) -> Flags:
    policy = without_tests_of(dataset.policy, dataset.absent.keys())
    dataset = dataclasses.replace(dataset, policy=policy)
    features = {input.name: Feature(input, policy) for input in profile_inputs(dataset, [])}
    grid = Grid(features, [], policy.knockouts)
    located = LocatedRows(grid, dataset.all_columns, dataset.rows)
    knockouts = RuleSet(grid, policy.knockouts)
    passed = ~located.firing(knockouts)
    if not passed.any():
        hits = located.firing_counts(knockouts)
        worst = sorted(filter(hits.get, hits), key=lambda name: -hits[name])
        each = ", ".join(f"{name!r} declines {hits[name]:,}" for name in worst)
        raise DataError(
            f"the knock-out rules decline every row of the file: of {dataset.rows:,}, {each}. "
            "A rule states who is declined; check its side and the unit of its limit"
        )
    return passed


def check_counteroffer(policy: Policy, columns: Mapping[str, Column]) -> None:
    if offer := policy.counteroffer:
        amounts = columns.get(offer.input)
        if amounts is None or amounts.numbers is None:
            raise PolicyError(f"counteroffer.input: {offer.input!r} is left out or is not a number")
