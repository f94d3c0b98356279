"""Made-up tables for the grower, and a plain walk to check its trees by."""

import numpy as np

from loantree.policy.sections import Growth
from loantree.training.growers import grow
from loantree.training.growers.search import Search
from loantree.values.column import NUMBER, Column


def grown(columns, good, directions=None, *, votes=False, progress=lambda _: None, **growth):
    keys = np.zeros(len(good), np.uint64)
    for name in sorted(columns):
        for part in (columns[name].numbers, columns[name].codes):
            if part is not None:
                keys = (keys ^ part.astype(float).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
                keys ^= keys >> np.uint64(29)
    columns = dict(sorted(columns.items()))
    search = Search(columns, good, keys, directions or {}, progress)
    return grow(search, Growth(**growth), votes=votes)[:2]


def numeric(*arrays):
    return {f"x{at}": Column.of_numbers(np.asarray(a, float)) for at, a in enumerate(arrays)}


def messy(seed, rows):
    """Continuous, tied, skewed, blank, coded and category columns, each with some signal."""
    random = np.random.default_rng(seed)
    smooth, skewed = random.normal(size=rows), random.lognormal(0, 3, rows)
    skewed[random.random(rows) < 0.4] = 0
    tied = random.integers(-2, 4, rows).astype(float)
    gappy = np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows).round(2))
    codes = random.choice([NUMBER, 0, 1, 2], rows, p=[0.7, 0.15, 0.12, 0.03]).astype(np.int16)
    coded = np.where(codes == NUMBER, random.random(rows), np.nan)
    kinds = random.choice(5, rows, p=[0.4, 0.3, 0.2, 0.08, 0.02]).astype(np.int16)
    parts = [smooth, np.log1p(skewed) / 2, tied / 2, np.nan_to_num(gappy, nan=-1)]
    parts += [np.where(codes < 0, coded * 2, random.normal(size=3)[codes])]
    parts += [random.normal(size=5)[kinds]]
    score = random.uniform(0.3, 1, len(parts)) @ parts
    columns = numeric(smooth, skewed, tied, gappy) | {
        "coded": Column(coded, codes, ("-7", "-8", None)),
        "kind": Column(None, kinds, tuple("abcde")),
    }
    return columns, score - score.mean() + random.logistic(size=rows) > 0


def taken(columns, rows):
    return {name: column.take(rows) for name, column in columns.items()}


def goes_left(question, column):
    left = np.zeros(len(column), bool)
    if question.threshold is not None:
        left |= column.numbers < question.threshold
    for level in question.left:
        left |= column.codes == column.levels.index(level)
    return left


def visits(node, columns, rows=None):
    """Each node, with the rows that reach it."""
    rows = np.arange(len(next(iter(columns.values())))) if rows is None else rows
    yield node, rows
    if node.split:
        left = goes_left(node.split.question, columns[node.split.question.feature].take(rows))
        yield from visits(node.split.left, columns, rows[left])
        yield from visits(node.split.right, columns, rows[~left])


def probabilities(tree, columns):
    found = np.empty(len(next(iter(columns.values()))))
    for node, rows in visits(tree, columns):
        found[rows] = node.probability
    return found


def depth(node):
    return 1 + max(depth(node.split.left), depth(node.split.right)) if node.split else 0
