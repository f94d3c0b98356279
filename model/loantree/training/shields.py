"""A category that may not be held against anyone goes with its column's commonest other value."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from loantree.column import NUMBER, Column, Level
from loantree.screening.shields import leader_of
from loantree.training.questions import with_questions
from loantree.tree import Node, Question

Ties: TypeAlias = dict[str, dict[Level, Level]]
"""For each column, the level that each shielded category follows."""


def ties(columns: Mapping[str, Column], shielded: Mapping[str, tuple[str, ...]]) -> Ties:
    found: Ties = {}
    for name in shielded.keys() & columns.keys():
        leader = leader_of(columns[name], shielded[name])
        found[name] = {level: leader for level in shielded[name] if level != leader}
    return found


def merged(columns: Mapping[str, Column], tied: Ties) -> dict[str, Column]:
    """The columns as the grower sees them, with no way to tell tied categories apart."""
    return {
        name: _merge(column, tied[name]) if name in tied else column
        for name, column in columns.items()
    }


def restored(tree: Node, tied: Ties) -> Node:
    """The tree with each shielded category on the side of the one that it follows."""

    def with_followers(question: Question) -> Question:
        leaders = tied.get(question.feature, {})
        followers = (one for one, leader in leaders.items() if leader in question.left)
        return replace(question, left=(*question.left, *followers))

    return with_questions(tree, with_followers)


def _merge(column: Column, leaders: Mapping[Level, Level]) -> Column:
    assert column.codes is not None
    levels = tuple(level for level in column.levels if level not in leaders)
    codes = [levels.index(leaders.get(level, level)) for level in column.levels]
    return Column(column.numbers, np.array([*codes, NUMBER], dtype=np.int16)[column.codes], levels)
