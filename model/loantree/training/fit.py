"""From a typed book to a model: ratios, knock-outs, the tree, its cutoff, and the final checks."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import numpy as np

from loantree.books.book import Book
from loantree.column import Column, Flags
from loantree.deciding.batch import ratio_column
from loantree.deciding.cells import Grid
from loantree.deciding.regions import gates
from loantree.errors import DataError, ModelError, PolicyError
from loantree.growing import grow
from loantree.inputs import Feature, Input
from loantree.model import Model
from loantree.model_file import Content, Training
from loantree.monotone import is_monotone
from loantree.policy.directions import declared_directions, dependable
from loantree.policy.sections import Policy
from loantree.training import orders, shields
from loantree.training.cutoffs import choose_cutoff
from loantree.training.describe import describe
from loantree.tree import Question

Progress: TypeAlias = Callable[[str], None]


def quiet(message: str) -> None:
    """Report no progress."""


def fit(book: Book, progress: Progress = quiet) -> Model:
    policy = book.policy
    read = book.all_columns
    _check_counteroffer(policy, read)
    ratios = {name: ratio_column(ratio, read) for name, ratio in policy.ratios.items()}
    read |= ratios
    askable = dict(sorted({**book.columns, **ratios}.items()))
    good, keys = book.good, book.keys
    if policy.knockouts:
        # The tree is never asked about those whom a rule declines, so it does not learn from them.
        passed = _past_knockouts(book, read)
        askable = {name: column.take(passed) for name, column in askable.items()}
        good, keys = good[passed], keys[passed]

    ties = shields.ties(book.columns, book.shielded)
    declared = declared_directions(policy)
    askable = shields.merged(askable, ties)
    stated = orders.declared(askable, policy)
    ranks = stated | orders.inferable(askable, policy)
    signs = {name: sign for name, sign in declared.items() if name in askable}
    tree, directions = grow(
        orders.ranked(askable, ranks),
        good,
        keys,
        policy.tree,
        signs | dict.fromkeys(stated, 1),
        votes=bool(policy.outcome.approve),
        progress=progress,
    )
    tree = shields.restored(orders.restored(tree, ranks), ties)
    obeyed = orders.obeyed(ranks, directions)
    directions = {name: sign for name, sign in directions.items() if name not in ranks}
    directions = dependable(policy, directions | declared)
    if not is_monotone(tree, read, directions, obeyed):
        raise ModelError("the finished tree breaks a direction, so it was not saved")

    inputs = _inputs(book, read, tree.questions())
    training = Training(
        rows=len(book.good),
        good=int(np.count_nonzero(book.good)),
        fingerprint=book.fingerprint,
        columns=tuple(book.names),
        left_out=dict(sorted(book.left_out.items())),
        directions={one.name: directions[one.name] for one in inputs if one.name in directions},
        orders={one.name: obeyed[one.name] for one in inputs if one.name in obeyed},
    )
    return Model(Content(policy, inputs, tree, *choose_cutoff(policy, tree, training), training))


def _past_knockouts(book: Book, columns: Mapping[str, Column]) -> Flags:
    policy = book.policy
    features = {input.name: Feature(input, policy) for input in _inputs(book, columns, [])}
    grid = Grid(features, [], policy.knockouts)
    batch, rules = book.on(grid), gates(grid, policy.knockouts)
    passed = ~batch.knocked_out(rules)
    if not passed.any():
        hits = {gate.rule.name: int(batch.knocked_out([gate]).sum()) for gate in rules}
        worst = sorted(filter(hits.get, hits), key=lambda name: -hits[name])
        each = ", ".join(f"{name!r} declines {hits[name]:,}" for name in worst)
        raise DataError(
            f"the knock-out rules decline every row of the file: of {batch.rows:,}, {each}. "
            "A rule states who is declined; check its side and the unit of its limit"
        )
    return passed


def _inputs(book: Book, columns: Mapping[str, Column], asked: list[Question]) -> tuple[Input, ...]:
    """What the questions and the knock-outs ask about, and the inputs behind their ratios."""
    policy = book.policy
    names = {question.feature for question in asked} | {rule.input for rule in policy.knockouts}
    names |= _operands(policy, names)
    return describe(book, {name: columns[name] for name in sorted(names)}, asked)


def _operands(policy: Policy, names: Iterable[str]) -> set[str]:
    return {one for name in names if name in policy.ratios for one in policy.ratios[name].operands}


def _check_counteroffer(policy: Policy, columns: Mapping[str, Column]) -> None:
    if offer := policy.counteroffer:
        amounts = columns.get(offer.input)
        if amounts is None or amounts.numbers is None:
            raise PolicyError(f"counteroffer.input: {offer.input!r} is left out or is not a number")
