import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import loantree
from loantree_service.cli import main
from tests.conftest import DATA
from tests.loantree.evaluation.loans import MARKUP, loans, loans_with_a_stand_in, trained
from tests.public import FILES


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(model, file, *flags):
    model.save("model.json")
    return CliRunner().invoke(main, ["report", "model.json", str(file), *flags])


def written(result):
    assert result.exit_code == 0, result.output
    return Path("report.html").read_text("utf-8"), json.loads(Path("report.json").read_bytes())


def test_the_page_and_the_json_hold_the_same_figures_and_every_rule(book_model):
    result = report(book_model, DATA / "book.csv")
    page, figures = written(result)
    first = figures["held_out"][0]
    assert first["method"].startswith("out of time")
    assert f"AUC {first['auc']['value']:.3f}" in result.stdout
    assert all(
        f"{value:.3f}" in page for name in ("auc", "gini", "ks") for value in first[name].values()
    )
    assert len(figures["rules"]) == book_model.n_leaves + 3
    assert len(set(re.findall(r'data-leaf="\d+"', page))) == book_model.n_leaves
    assert [audit["column"] for audit in figures["fair_lending"]] == ["age", "sex"]
    assert "This is the file that the model was trained on" in page
    assert "The lender and the data are made up" in page


def test_the_page_fetches_nothing_and_says_what_to_do_with_no_protected_column(sample_model):
    page, _ = written(report(sample_model, DATA / "applicants.csv"))
    assert not re.search(r'<script|<link|src=|@import|href="[^#]|url\([^#]', page)
    assert "add columns such as sex, race or age" in page
    assert "50 applicants drawn over these regions" in page


def test_a_new_file_warns_of_overlap_and_of_drift():
    loans(500, 1).eval("savings = savings - 15").to_csv("new.csv", index=False)
    result = report(trained(loans()), "new.csv")
    page, figures = written(result)
    assert "it cannot tell whether <em>some</em> of these rows" in page
    assert figures["stability"]["alarm"]
    assert "have shifted from the training rows" in result.stdout


def test_markup_in_names_categories_and_reasons_stays_text():
    frame = (
        loans().rename(columns={"savings": "<img src=x>"}).replace({"Female": f"Female {MARKUP}"})
    )
    frame.to_csv("<i>.csv", index=False)
    rules = [{"name": MARKUP, "input": "purpose", "one_of": [MARKUP]}]
    model = trained(frame, knockouts=rules, inputs={"income": {"label": MARKUP, "keep": MARKUP}})
    page, _ = written(report(model, "<i>.csv"))
    assert "Female &lt;script&gt;" in page
    assert not re.search("<script|<img|<i>", page)


def test_the_search_saves_candidates_that_load():
    frame = loans_with_a_stand_in()
    frame.to_csv("loans.csv", index=False)
    page, figures = written(report(trained(frame), "loans.csv", "--search", "--protected", "sex"))
    versions = [one["version"] for one in figures["alternatives"]["tried"] if one["candidate"]]
    assert versions
    for version in versions:
        assert loantree.load(f"candidate-{version}.json").version == version
        assert f"candidate-{version}.json" in page


@pytest.mark.parametrize(
    "flags",
    [
        ["--out", "model.html"],
        ["--out", "model.json"],
        ["--json", "model.json"],
        ["--out", "a.json"],
    ],
)
def test_a_report_never_overwrites_the_model_or_itself(sample_model, flags):
    assert report(sample_model, DATA / "applicants.csv", *flags).exit_code == 2
    assert [path.name for path in Path().iterdir()] == ["model.json"]
    assert loantree.load("model.json").version == sample_model.version


def test_a_tree_of_one_leaf_is_reported_with_its_objection():
    frame = loans(200)
    frame.to_csv("loans.csv", index=False)
    model = trained(frame, tree={"method": "cart", "min_leaf": 150})
    page, figures = written(report(model, "loans.csv", "--search"))
    assert figures["model"]["leaves"] == 1
    assert "approves everybody" in page
    assert "could not be checked" in page


def test_running_again_replaces_the_report_with_the_same_one(sample_model):
    first = written(report(sample_model, DATA / "applicants.csv"))
    assert written(report(sample_model, DATA / "applicants.csv")) == first


@pytest.mark.parametrize("name", FILES)
def test_every_public_file_is_known_for_its_models_own(public_data, name):
    model = loantree.train(public_data / name, method="cart", max_leaves=8, **FILES[name])
    _, figures = written(report(model, public_data / name))
    assert (figures["data"]["training_file"], figures["data"]["altered"]) == (True, False)
    assert sum(leaf["rows"] for leaf in figures["leaves"]) == model.tree.rows
