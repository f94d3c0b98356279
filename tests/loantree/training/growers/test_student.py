import numpy as np
import pytest

from loantree.policy.sections import Cutoff, Growth, Outcome, Policy
from loantree.training.cutoffs import policy_lines
from loantree.training.growers import grow
from loantree.training.growers.additive import additive_odds
from loantree.training.growers.binned_sample import bin_sample
from loantree.training.growers.search import Search
from loantree.training.growers.student import Line
from tests.loantree.training.growers.tables import numeric, probabilities


@pytest.mark.parametrize(
    ("cutoff", "lines"),
    [
        (Cutoff(), []),
        (Cutoff(cost_ratio=4), [("probability", 0.8)]),
        (Cutoff(approval_rate=0.4), [("approval_rate", 0.8)]),
        (Cutoff(max_bad_rate=0.1), [("max_bad_rate", 0.1)]),
        (Cutoff(0.7, grey_band=(0.6, 0.8)), [("probability", 0.6), ("probability", 0.8)]),
    ],
)
def test_each_form_of_cutoff_is_a_line_among_the_half_who_pass_the_knockouts(cutoff, lines):
    assert policy_lines(Policy(Outcome("ok", repaid=(1,)), cutoff=cutoff), 0.5) == lines


def test_the_forms_of_one_line_fall_in_one_place():
    lines = Line("probability", 0.6), Line("approval_rate", 0.4), Line("max_bad_rate", 0.2)
    shares = [line.share_below(np.linspace(0, 1, 1000)) for line in lines]
    assert shares == pytest.approx([0.6] * 3, abs=0.01)


@pytest.mark.parametrize("declined", [0.15, 0.85])
def test_a_tree_that_knows_the_line_decides_better_there(declined):
    draw = np.random.default_rng(0)
    values = draw.normal(size=(4, 20_000))
    truth = 1 / (1 + np.exp(-0.7 * values.sum(axis=0)))
    columns, good = numeric(*values), draw.random(len(truth)) < truth
    cutoff, keys = float(np.quantile(truth, declined)), np.zeros(len(good), np.uint64)

    def profit(*lines):
        growth = Growth(max_leaves=12)
        tree = grow(Search(columns, good, keys, {}, print, lines=lines), growth, votes=False).tree
        return (truth - cutoff)[probabilities(tree, columns) >= cutoff].sum()

    assert profit(Line("probability", cutoff)) > profit()


def test_the_additive_model_finds_additive_odds_and_keeps_a_direction():
    draw = np.random.default_rng(0)
    values = draw.integers(0, 4, (3, 40_000))
    good = values[0] - values[1] / 2 - values[2] + draw.logistic(size=40_000) > 0
    columns = numeric(*values)
    edges = dict.fromkeys(columns, np.array([1.0, 2.0, 3.0]))
    for direction, slopes in ((-1, [1, -0.5, -1]), (1, None)):
        sample = bin_sample(columns, good, edges, {"x0": 1, "x2": direction})
        odds = additive_odds(sample.binned, sample.layout, sample.good, np.ones(len(good)), 0.0)
        found = np.linalg.lstsq(np.column_stack([sample.binned, np.ones(len(good))]), odds)[0]
        if slopes:
            assert found[:3] == pytest.approx(slopes, abs=0.05)
        else:
            assert found[2] == pytest.approx(0, abs=0.01)
