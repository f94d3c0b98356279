"""Under `search`, no reason runs against the training rows, and an input has a few round cuts."""

from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import loantree
from loantree.training import open_dataset, train_and_measure
from loantree.training.bands import BandEncoding
from loantree.training.fitting import fit
from tests.public import CREDIT_SETS, FILES

OUTCOME = {"target": "ok", "repaid": 1}


def book(seed=0, rows=8000):
    """Made up. Given the loan, a higher income is worse; across the book it is better."""
    draw = np.random.default_rng(seed)
    wealth, score, accounts, luck = draw.normal(size=(4, rows))
    frame = pd.DataFrame(
        {
            "income": np.exp(10.8 + 0.4 * wealth).round(),
            "savings": np.exp(8 + wealth + 0.5 * draw.normal(size=rows)).round(2),
            "debt": draw.gamma(4, 3000, rows).round(2),
            "score": (680 + 50 * score).round(1),
            "accounts": accounts.round(3),
            "noise": luck.round(3),
        }
    )
    odds = 2 + 0.8 * score - 0.6 * accounts**2 - frame.debt / 12_000
    odds += np.log(frame.savings) - 7.5 - 0.5 * wealth
    return frame.assign(ok=(odds + draw.logistic(size=rows) > 0).astype(int))


def cuts_of(model):
    cuts = defaultdict(set)
    for question in model.tree.questions():
        if question.threshold is not None:
            cuts[question.feature].add(question.threshold)
    return {name: sorted(held) for name, held in cuts.items()}


def assert_sensible(dataset):
    model = fit(dataset)
    columns = BandEncoding(dataset.askable, dataset.policy).columns
    assert cuts_of(model)
    for name, cuts in cuts_of(model).items():
        given = ~np.isnan(columns[name].numbers)
        numbers, good = columns[name].numbers[given], dataset.good[given]
        direction = model.training.directions[name]
        assert direction * np.corrcoef(pd.Series(numbers).rank(), good)[0, 1] > 0, name
        for cut in cuts:
            assert direction * (good[numbers >= cut].mean() - good[numbers < cut].mean()) > 0
        assert len(cuts) <= 8
        between = np.diff([np.count_nonzero(numbers < cut) for cut in cuts])
        assert (between >= 0.005 * dataset.rows).all(), (name, cuts)
    scored = model.score(dataset.sample(2000))
    for answer in scored.answers:
        for reason in answer.reasons:
            if reason.side in ("low", "high"):
                worse = "low" if model.training.directions[reason.feature] > 0 else "high"
                assert reason.side == worse
    return model


@pytest.mark.parametrize("name", [*CREDIT_SETS, "lendingclub.csv", "auto_loans.csv"])
def test_on_public_files_no_reason_runs_against_the_data_and_no_cuts_are_twins(public_data, name):
    settings = dict(FILES[name])
    if weight := settings.pop("weight", None):
        settings["drop"] = [weight]
    assert_sensible(open_dataset(public_data / name, **settings))


@pytest.mark.parametrize("cutoff", [None, 0.7])
@pytest.mark.parametrize("seed", range(3))
def test_on_made_up_books_no_reason_runs_against_the_data_and_cuts_are_round(seed, cutoff):
    model = assert_sensible(open_dataset(book(seed), cutoff=cutoff, **OUTCOME))
    for cuts in cuts_of(model).values():
        assert all(len(Decimal(repr(cut)).normalize().as_tuple().digits) <= 3 for cut in cuts)


def test_an_input_with_no_direction_is_left_unasked_and_its_cost_is_measured():
    model, _, found = train_and_measure(open_dataset(book(rows=3000), **OUTCOME))
    assert "accounts" in model.training.unasked
    assert not set(model.training.unasked) & set(model.inputs)
    assert found.auc_if_freed > model.held_out.auc + 0.02


def trained_under(tmp_path, frame, policy):
    path = tmp_path / "policy.toml"
    divisors = "".join(f"[inputs.{name}]\nmin = 0\n" for name in ("income", "savings", "score"))
    path.write_text(f'[outcome]\ncolumn = "ok"\nrepaid = [1]\n{divisors}{policy}')
    return open_dataset(frame, policy=path)


def test_the_policy_may_free_an_input(tmp_path):
    model = fit(trained_under(tmp_path, book(), '[inputs.accounts]\ndirection = "none"'))
    cuts = cuts_of(model)["accounts"]
    assert cuts[0] < 0 < cuts[-1]
    assert "accounts" not in {*model.training.unasked, *model.training.directions}


def test_the_codes_of_an_input_with_no_direction_still_count(tmp_path):
    frame = book()
    frame.loc[frame.index[frame.ok == 0][::4], "accounts"] = -99
    frame.loc[::50, "accounts"] = -99
    model = fit(trained_under(tmp_path, frame, '[inputs.accounts]\ncodes = { "-99" = "no file" }'))
    assert "accounts" in model.training.unasked
    assert "accounts" in model.inputs
    assert "accounts" not in cuts_of(model)


@pytest.mark.parametrize(
    "ratio",
    [
        'sum = { debt = 1 }\nover = "savings"',
        'sum = { debt = 1, savings = -1 }\nover = "income"',
        'sum = { income = 1 }\nover = "savings"',
        'sum = { noise = 1 }\nover = "score"',
    ],
)
def test_a_ratio_and_its_inputs_agree(tmp_path, ratio):
    assert_sensible(trained_under(tmp_path, book(), f"[ratios.burden]\n{ratio}"))


def test_a_divisor_keeps_its_direction_where_the_ratio_is_only_cut_above_zero(tmp_path):
    ratio = '[ratios.burden]\nsum = { debt = 1 }\nover = "savings"'
    directions = fit(trained_under(tmp_path, book(), ratio)).training.directions
    assert (directions["burden"], directions["savings"]) == (-1, 1)


@pytest.mark.parametrize("boundary", [623.5, 701.3])
def test_a_sharp_boundary_among_smooth_effects_stays_exact(boundary):
    frame = book(rows=20_000)
    frame.loc[frame.score < boundary, "ok"] = 0
    frame.loc[frame.score.between(boundary, boundary + 1), "ok"] = 1
    model = loantree.train(frame, **OUTCOME)
    assert boundary in cuts_of(model)["score"]
    assert len(model.tree.leaves()) > 8


def test_too_few_rows_put_no_figure_on_what_an_unasked_input_costs():
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({"income": draw.normal(size=60).round(2), "noise": np.arange(60) % 7})
    frame["paid"] = (frame.income + draw.logistic(size=60) > 0) * 1
    model, _, found = train_and_measure(open_dataset(frame, target="paid", repaid=1))
    assert (model.training.unasked, found.auc_if_freed) == (("noise",), None)
