"""What both methods promise."""

import numpy as np
import pytest

import loantree
from loantree.training.growers import binned_sample, cart, parallel, search
from loantree.training.growers.questions import roundest
from loantree.tree.monotone import is_monotone
from loantree.values.column import Column
from tests.loantree.training.growers.tables import (
    depth,
    grown,
    messy,
    numeric,
    probabilities,
    taken,
    visits,
)
from tests.public import FILES

pytestmark = pytest.mark.parametrize("method", ["cart", "search"])


@pytest.mark.parametrize("seed", range(3))
def test_counts_thresholds_and_unseen_levels_follow_each_nodes_real_rows(method, seed):
    columns, good = messy(seed, 1500)
    for node, rows in visits(grown(columns, good, method=method)[0], columns):
        assert (node.rows, node.good) == (len(rows), good[rows].sum())
        if not node.split:
            continue
        question = node.split.question
        column = columns[question.feature].take(rows)
        if (cut := question.threshold) is not None and method == "cart":
            numbers = column.numbers
            ends = numbers[numbers < cut].max(), numbers[numbers >= cut].min()
            assert cut == roundest(*map(float, ends))
        for level in set(column.levels) - set(column.level_counts()):
            assert (level in question.left) == (node.split.left.rows > node.split.right.rows)


@pytest.mark.parametrize("sampled", [False, True])
def test_the_order_of_rows_and_the_number_of_cores_change_nothing(method, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(binned_sample, "MOST_ROWS", 1000)
    columns, good = messy(3, 3000)
    monkeypatch.setattr(parallel, "CORES", 1)
    first = grown(columns, good, method=method)
    monkeypatch.setattr(parallel, "CORES", 3)
    monkeypatch.setattr(parallel, "THREADED_FROM", 0)
    order = np.random.default_rng(0).permutation(len(good))
    assert grown(taken(columns, order), good[order], method=method) == first


@pytest.mark.parametrize("votes", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_improving_an_input_never_lowers_the_probability(method, seed, votes):
    columns, good = messy(seed, 800)
    declared = {"x0": 1, "x1": 1, "x2": -1, "x3": 1, "coded": 1}
    tree, obeyed = grown(columns, good, declared, votes=votes, method=method, min_leaf=3)
    assert obeyed == declared
    assert is_monotone(tree, columns, obeyed)
    before = probabilities(tree, columns)
    for name, direction in obeyed.items():
        column = columns[name]
        better = Column(column.numbers + direction * 0.7, column.codes, column.levels)
        assert (probabilities(tree, columns | {name: better}) >= before).all()
    if votes:
        assert all(
            (leaf.probability > 0.5) == (2 * leaf.good > leaf.rows) for leaf in tree.leaves()
        )


@pytest.mark.parametrize(
    "limits", [{"max_depth": 2}, {"max_leaves": 2}, {"max_leaves": 200}, {"min_leaf": 300}]
)
def test_limits_hold(method, limits):
    tree, _ = grown(*messy(1, 2500), method=method, **limits)
    assert 1 <= depth(tree) <= limits.get("max_depth", 32)
    assert len(tree.leaves()) <= limits.get("max_leaves", 64)
    assert min(leaf.rows for leaf in tree.leaves()) >= limits.get("min_leaf", 1)


@pytest.mark.parametrize(
    ("values", "good"),
    [
        ([1], [True]),
        ([1, 2, 3], [False] * 3),
        ([5] * 40, [True, False] * 20),
        ([np.nan] * 40, [True, False] * 20),
    ],
)
def test_a_table_with_nothing_to_learn_gives_one_leaf(method, values, good):
    tree, _ = grown(numeric(values), np.array(good), method=method)
    assert (tree.split, tree.probability) == (None, np.mean(good))


def test_the_largest_and_smallest_numbers_are_told_apart(method):
    values = np.repeat([-1.7e308, 0, 5e-324, 1.7e308], 50)
    good = np.repeat([True, False, True, False], 50)
    columns = numeric(values)
    assert (probabilities(grown(columns, good, method=method)[0], columns) == good).all()


def test_hundreds_of_categories_each_get_a_side(method):
    random = np.random.default_rng(0)
    codes = (random.random(20_000) ** 4 * 400).astype(np.int16)
    good = random.random(len(codes)) < np.where(codes % 2, 0.9, 0.3)
    columns = {"branch": Column(None, codes, tuple(map(str, range(400))))}
    chances = probabilities(grown(columns, good, method=method)[0], columns)
    assert chances[codes == 1][0] > 0.8 > 0.4 > chances[codes == 2][0]


def test_only_a_long_job_reports_progress(method, monkeypatch):
    grown(*messy(0, 300), method=method)
    said = []
    grown(*messy(0, 300), method=method, progress=said.append)
    assert not said
    monkeypatch.setattr(cart, "LONG_JOB", 100)
    monkeypatch.setattr(search, "LONG_JOB", 100)
    grown(*messy(0, 300), method=method, progress=said.append)
    assert "300 rows" in said[0]


def test_a_spreadsheet_gives_the_tree_of_its_csv(method, public_data):
    names = "hmeq.csv", "hmeq.xlsx"
    one, other = (loantree.train(public_data / n, method=method, **FILES[n]) for n in names)
    assert one.tree == other.tree
