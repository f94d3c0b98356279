"""Categories in an order reach the grower as ranks, which can have a direction like any number."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from loantree.column import NUMBER, Column, Level
from loantree.policy.sections import Policy
from loantree.training.questions import with_questions
from loantree.tree import Node, Question

Orders: TypeAlias = dict[str, tuple[str, ...]]
"""For each column, its categories from the lowest rank up."""


def declared(columns: Mapping[str, Column], policy: Policy) -> Orders:
    """A listed category that training never saw has no rank: it is referred."""
    return {
        name: tuple(str(label) for label in order if label in column.levels)
        for name, column in columns.items()
        if (order := policy.terms(name).order)
    }


def inferable(columns: Mapping[str, Column], policy: Policy) -> Orders:
    """Two categories are in order either way round, so `search` can infer which."""
    found: Orders = {}
    for name, column in columns.items():
        free = not policy.terms(name).given("order", "direction")
        if policy.tree.method == "search" and column.numbers is None and free:
            held = sorted(filter(None, column.level_counts()))
            if len(held) == 2:
                found[name] = tuple(held)
    return found


def ranked(columns: Mapping[str, Column], ranks: Orders) -> dict[str, Column]:
    """The columns as the grower sees them. Other categories and blanks stay levels."""
    return {
        name: _rank(column, ranks[name]) if name in ranks else column
        for name, column in columns.items()
    }


def restored(tree: Node, ranks: Orders) -> Node:
    """The tree with each threshold on ranks as the categories below it."""

    def by_name(question: Question) -> Question:
        if question.feature not in ranks or (cut := question.threshold) is None:
            return question
        below = (one for rank, one in enumerate(ranks[question.feature]) if rank < cut)
        return replace(question, threshold=None, left=(*below, *question.left))

    return with_questions(tree, by_name)


def obeyed(ranks: Orders, directions: Mapping[str, int]) -> Orders:
    """The ranks that have a direction, each from the worst category to the best."""
    return {name: ranks[name][::sign] for name, sign in directions.items() if name in ranks}


def _rank(column: Column, order: tuple[Level, ...]) -> Column:
    assert column.codes is not None
    others = tuple(level for level in column.levels if level not in order)
    ranks = [order.index(level) if level in order else np.nan for level in column.levels]
    codes = [others.index(level) if level in others else NUMBER for level in column.levels]
    numbers = np.array(ranks, np.float64)[column.codes]
    return Column(numbers, np.array(codes, np.int16)[column.codes] if others else None, others)
