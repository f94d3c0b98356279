"""Rewriting a tree's questions, from the columns that the grower saw to the lender's own."""

from collections.abc import Callable

from msgspec.structs import replace

from loantree.tree import Node, Question, Split


def with_questions(node: Node, rewrite: Callable[[Question], Question]) -> Node:
    if not (split := node.split):
        return node
    sides = with_questions(split.left, rewrite), with_questions(split.right, rewrite)
    return replace(node, split=Split(rewrite(split.question), *sides))
