import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import loantree
from loantree.policy.reading import load_policy
from loantree_service.cli import main
from tests.conftest import DATA

BOOK = (DATA / "book.csv", "--target", "status", "--repaid", "Fully Paid", "--ignore", "Current")


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def folder(tmp_path, sample_model, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample_model.save("model.json")
    return tmp_path


def test_the_exit_status_says_whether_every_row_was_scored(folder):
    (folder / "in.csv").write_text("income,years\n5.1,4\nlots,4\n")
    bad, good = (run("score", "model.json", file) for file in ("in.csv", DATA / "applicants.csv"))
    assert (bad.exit_code, len(bad.stdout.splitlines())) == (1, 3)
    assert "line 3: income: must be a number" in bad.stderr
    assert (good.exit_code, len(good.stdout.splitlines())) == (0, 51)


@pytest.mark.parametrize("out", ["old.csv", "in.csv"])
def test_a_refused_run_leaves_the_file_at_out_as_it_was(folder, out):
    for name in ("old.csv", "in.csv"):
        (folder / name).write_text("income\n5\n")
    assert run("score", "model.json", "in.csv", "--out", out).exit_code
    assert (folder / out).read_text() == "income\n5\n"


def test_a_draft_trains_as_written_without_what_underwriting_set(folder):
    assert run("init", *BOOK, "--out", "policy.toml").exit_code == 0
    model = loantree.train(BOOK[0], policy="policy.toml", method="cart", max_depth=3)
    assert model.policy.data.drop == ("grade",)
    assert {terms.source for terms in model.policy.inputs.values()} == {None}


def test_the_commented_lines_of_each_input_are_valid_too(folder):
    keys = "source|unit|direction|min|max|codes|blank|reason|fixed|date|probability|agency"
    (folder / "policy.toml").write_text(
        re.sub(rf"(?m)^# (?=({keys}) =)", "", run("init", *BOOK).stdout)
    )
    inputs = load_policy("policy.toml").inputs
    assert inputs["credit_score"].direction == "higher"
    assert set(inputs["months_since_late"].codes) == {"-7", "-9"}


def test_a_draft_drops_a_leak_and_quotes_awkward_names(folder):
    rng = np.random.default_rng(0)
    income = rng.normal(5, 1, 500)
    paid = (income + rng.normal(0, 1, 500) > 5).astype(int)
    pd.DataFrame({'net "in.come"': income, "fee\\": paid * 9, "paid": paid}).to_csv(
        "in.csv", index=False
    )
    run("init", "in.csv", "--target", "paid", "--repaid", 1, "--out", "policy.toml")
    model = loantree.train("in.csv", policy="policy.toml", method="cart", max_depth=2)
    assert list(model.inputs) == ['net "in.come"']


def test_a_draft_never_replaces_an_edited_policy_unasked(folder):
    (folder / "policy.toml").write_text("# mine")
    assert "--force" in run("init", *BOOK, "--out", "policy.toml").stderr
    assert (folder / "policy.toml").read_text() == "# mine"
