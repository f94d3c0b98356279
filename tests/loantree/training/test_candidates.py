"""The best questions at a node, against trying every cut."""

import numpy as np
import pandas as pd
import pytest

from loantree.dataset import drawn_rows, kept_aside
from loantree.outline import to_outline
from loantree.training import Surveyor, fit_from, open_dataset, shaping_of
from loantree.training.starting.candidates import ROUNDING

POLICY = {
    "outcome": {"column": "paid", "repaid": [1]},
    "tree": {"method": "cart", "max_leaves": 3, "min_leaf": 20},
    "inputs": {
        "savings": {"direction": "lower"},
        "age": {"keep": "scored from repayment"},
    },
}


def loans(rows, seed):
    draw = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {name: draw.integers(20, 80, rows) for name in ("score", "savings", "age")}
    )
    frame["purpose"] = draw.choice(["car", "home", "boat", "medical"], rows)
    odds = (frame.score + frame.savings - 100) / 15 - 2 * frame.purpose.isin(["boat", "medical"])
    return frame.assign(paid=(draw.random(rows) < 1 / (1 + np.exp(-odds))).astype(int))


def gain(paid, left):
    impurity = sum(len(side) * side.var(ddof=0) for side in (paid[left], paid[~left]))
    return 1 - impurity / (len(paid) * paid.var(ddof=0))


@pytest.mark.parametrize("seed", range(3))
def test_each_is_nearly_the_best_cut_that_the_directions_and_the_law_allow(seed):
    frame = loans(600, seed)
    dataset = open_dataset(frame, policy=POLICY)
    model = fit_from(None, dataset)[0]
    tree, surveyor = shaping_of(to_outline(model), dataset), Surveyor(dataset, model)
    assert "age" in tree.features.keys() - tree.inputs.keys()
    for place in ("", "R"):
        here = frame.iloc[surveyor.rows_at(model.tree, place)]
        best = {one.question.feature: one for one in surveyor.best(model.tree, place, tree.inputs)}
        cuts = (here.score < cut for cut in range(20, 80))
        most = max(gain(here.paid, left) for left in cuts if min(left.sum(), (~left).sum()) >= 20)
        found = best["score"]
        assert found.gain == pytest.approx(gain(here.paid, here.score < found.question.threshold))
        assert ROUNDING * most <= found.gain <= most + 1e-12
        if against := best.get("savings"):
            assert against.sides[0].bad_rate <= against.sides[1].bad_rate
            assert against.may_be_chance
    purpose = next(one for one in surveyor.best(model.tree, "", ["purpose"])).question
    safest = frame[frame.purpose != "medical"].groupby("purpose").paid.mean().idxmax()
    assert (safest in purpose.left) == ("medical" in purpose.left)


def test_a_file_of_few_kinds_of_row_keeps_a_fifth_of_each_aside():
    frame = loans(4000, 0)[["purpose", "paid"]]
    dataset = open_dataset(frame, target="paid", repaid=1)
    shares = frame.assign(aside=kept_aside(dataset)).groupby(["purpose", "paid"]).aside.mean()
    assert shares.to_numpy() == pytest.approx(0.2, abs=0.01)
    small = dataset.take(np.arange(999))
    assert drawn_rows(small).any()
    assert not kept_aside(small).any()
