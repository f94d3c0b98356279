import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import loantree
from loantree.training.growers.plain_rule import _widest_margin
from tests.loantree.training.growers.tables import grown, messy, numeric, probabilities, taken
from tests.public import FILES

RULES = {
    "both": (3, lambda x: (x[0] >= 0.36) & (x[1] >= 0.25)),
    "either": (3, lambda x: (x[0] >= 0.7) | (x[1] < 0.25)),
    "band": (3, lambda x: (x[0] >= 0.3) & (x[0] < 0.6)),
    "switch": (4, lambda x: np.where(x[0] < 0.3, x[1] < 0.4, x[1] > 0.6)),
    "nested": (5, lambda x: (x[0] > 0.8) | ((x[1] > 0.5) & (x[2] > 0.3) & (x[3] < 0.7))),
}


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("name", RULES)
def test_a_clean_rule_gives_that_rule_and_no_larger(name, rows):
    leaves, rule = RULES[name]
    values = np.random.default_rng(0).random((6, rows))
    columns = numeric(*values)
    tree, _ = grown(columns, rule(values), votes=True)
    assert len(tree.leaves()) == leaves
    assert (probabilities(tree, columns) == rule(values)).all()


@pytest.mark.parametrize("name", RULES)
def test_a_few_exceptions_do_not_make_a_rule_larger(name):
    leaves, rule = RULES[name]
    random = np.random.default_rng(0)
    values = random.random((6, 2000)).round(2)
    good = rule(values) ^ (random.random(2000) < 0.04)
    assert len(grown(numeric(*values), good, votes=True)[0].leaves()) == leaves


@pytest.mark.parametrize("seed", range(4))
def test_a_boundary_that_a_rule_asks_in_two_branches_has_no_twin(seed):
    x = np.random.default_rng(seed).random((4, 6000))
    columns, good = numeric(*x), (x[0] > 0.5371) & (x[1] > 0.4123) | (x[2] > 0.6) & (x[3] > 0.3274)
    tree, _ = grown(columns, good, votes=True)
    for name, column in columns.items():
        cuts = sorted({one.threshold for one in tree.questions() if one.feature == name})
        assert (np.diff([np.mean(column.numbers < cut) for cut in cuts]) >= 0.005).all()
    assert (probabilities(tree, columns) == good).all()


def test_a_narrow_band_in_a_rule_keeps_both_its_ends():
    x = np.random.default_rng(0).random((2, 20_000))
    columns, good = numeric(*x), (x[0] > 0.5) & ~((x[1] >= 0.3) & (x[1] < 0.303)) & (x[1] > 0.29)
    assert (probabilities(grown(columns, good, votes=True)[0], columns) == good).all()


def test_a_rule_stays_exact_on_a_table_that_is_sampled():
    values = np.random.default_rng(0).random((3, 300_000))
    columns, good = numeric(*values), RULES["both"][1](values)
    tree, _ = grown(columns, good, votes=True)
    assert len(tree.leaves()) == 3
    assert (probabilities(tree, columns) == good).all()


def test_noise_seldom_gives_more_than_one_leaf():
    random = np.random.default_rng(0)
    tables = ((numeric(*random.random((5, 2000))), random.random(2000) < 0.7) for _ in range(50))
    assert sum(grown(*table)[0].split is not None for table in tables) <= 5


def test_the_worked_example_gives_its_three_leaves(public_data):
    model = loantree.train(public_data / "applicants.csv", **FILES["applicants.csv"])
    asked = [(question.feature, question.threshold) for question in model.tree.questions()]
    assert asked == [("income", 3.6), ("years", 2.5)]


def test_a_direction_is_inferred_only_where_it_is_clear_and_none_is_declared():
    random = np.random.default_rng(0)
    up, down, bent, idle, freed = values = random.normal(size=(5, 6000))
    good = up - down - bent**2 + freed + random.logistic(size=len(idle)) > -1
    assert grown(numeric(*values), good, {"x4": 0})[1] == {"x0": 1, "x1": -1}


def test_no_leaf_rests_on_a_handful_of_rows():
    tree, _ = grown(*messy(0, 3000))
    assert 32 < len(tree.leaves()) <= 64
    assert min(leaf.rows for leaf in tree.leaves()) >= 20


def test_the_search_ranks_new_rows_better_than_a_greedy_tree_of_any_size():
    random = np.random.default_rng(0)
    values = random.normal(size=(8, 21_000))
    good = np.linspace(1, 0, 8) @ values + random.logistic(size=21_000) > -1
    seen, new = np.arange(1000), np.arange(1000, 21_000)
    columns = numeric(*values)
    tree, _ = grown(taken(columns, seen), good[seen])
    ours = roc_auc_score(good[new], probabilities(tree, taken(columns, new)))
    for leaves in (8, 16, 32, 64):
        peer = DecisionTreeClassifier(max_leaf_nodes=leaves, min_samples_leaf=20, random_state=0)
        chances = peer.fit(values.T[seen], good[seen]).predict_proba(values.T[new])[:, 1]
        assert ours > roc_auc_score(good[new], chances) + 0.01


def test_a_rule_is_found_among_many_columns():
    values = np.random.default_rng(0).random((150, 3000))
    leaves, rule = RULES["nested"]
    columns, good = numeric(*values), rule(values[146:])
    tree, _ = grown(columns, good, {"x0": 1}, votes=True)
    assert len(tree.leaves()) == leaves
    assert (probabilities(tree, columns) == good).all()


@pytest.mark.parametrize("seed", range(20))
def test_no_scores_beat_a_rule_by_more_than_the_widest_margin_and_some_reach_it(seed):
    random = np.random.default_rng(seed)
    leaves, evidence = random.integers(3, size=24), random.uniform(0.2, 2, 24)
    good = random.random(24) < np.array([0.15, 0.8, 1])[leaves]

    def within_leaf(values):
        return (
            values
            - (np.bincount(leaves, values * evidence) / np.bincount(leaves, evidence))[leaves]
        )

    outcomes = within_leaf(good)
    # Every agreement that any scores can have is a mix of these, and the best is found by algebra.
    basis = np.array([outcomes * within_leaf(one) * evidence for one in np.eye(24)]).T
    best = basis @ np.linalg.lstsq(basis, np.ones(24), rcond=1e-9)[0]
    margin = best.sum() / max(np.linalg.norm(best), 1e-9)
    assert _widest_margin(outcomes, leaves) == pytest.approx(margin, abs=1e-5)
