"""Shaping a draft's tree, with each task run in this process."""

from io import BytesIO

import numpy as np
import pytest
from msgspec.structs import replace

import loantree
from loantree import FieldsError, LoantreeError
from loantree.outline import path_to, to_outline, without_footer
from loantree.training import Answers
from loantree_service.jobs.files import Files
from loantree_service.jobs.task import Work
from loantree_service.wiring import Services
from loantree_service.workbench import fitting
from loantree_service.workbench.drafts import Edit, Source
from loantree_service.workbench.figures import final_figures, working_figures
from loantree_service.workbench.policy_text import with_values
from loantree_service.workbench.tree_edits import Ask, Decide, Grow, GrowBelow, Mend, Rewrite
from tests.service.console.workbench.conftest import ADA, DATA
from tests.service.harness import empty_store

BOOK = DATA / "book.csv"
POLICY = with_values((DATA / "book.toml").read_text(), {("tree", "max_leaves"): 12})
EDIT = Edit("draft", 1, "once", ADA)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    with empty_store("sqlite", folder / "home") as settings, Services(settings) as services:
        yield Work(services, folder, lambda _: None)


def stored(work, content):
    return Files(work.services.database).add("draft", "loans.csv", BytesIO(content)).id


def after(work, source, kind, *fields):
    return kind(EDIT, *fields).changed(work, source)[0]


@pytest.fixture(scope="module")
def grown(work):
    return after(work, Source(file=stored(work, BOOK.read_bytes())), Grow, POLICY)


@pytest.fixture(scope="module")
def edited(work, grown):
    """With a new question at the top, and its worst leaf declined for good."""
    source = after(work, grown, Ask, "", "credit_score", "655", False, ())
    tree = fitting.model(work, source).tree
    worst = min(leaves_of(tree), key=lambda place: path_to(tree, place)[-1].probability)
    return after(work, source, Decide, worst, "declined")


def places(node, place=""):
    yield place
    if node.split:
        yield from places(node.split.left, f"{place}L")
        yield from places(node.split.right, f"{place}R")


def leaves_of(tree):
    return [place for place in places(tree) if not path_to(tree, place)[-1].split]


def changed(work, source, values):
    return fitting.under_policy(work, source, with_values(source.policy, values))


def test_a_grown_tree_saw_only_the_working_rows_and_is_not_set_by_hand(work, grown):
    model, everyone = fitting.model(work, grown), fitting.dataset(work, grown)
    working, aside = fitting.working_rows(work, grown), fitting.aside_rows(work, grown)
    assert not model.tree.pinned
    assert model.tree == fitting.origin_of(grown).tree
    assert model.training.rows == working.rows == everyone.rows - aside.rows
    assert aside.rows == pytest.approx(everyone.rows / 5, rel=0.1)
    assert not np.isin(aside.positions, working.positions).any()
    figures = final_figures(work, grown, None)
    assert (figures.working.rows, figures.aside.rows) == (working.rows, aside.rows)
    assert figures.aside.standing != figures.working.standing


def test_the_same_loans_are_aside_under_another_policy_and_in_another_order(work, grown):
    def loans(source):
        rows = fitting.aside_rows(work, source)
        return set(rows.frame["loan_id"].iloc[rows.positions])

    header, *lines = BOOK.read_bytes().splitlines()
    other = with_values(POLICY, {("data", "drop"): ["grade", "housing"]})
    assert loans(Source(other, "", stored(work, b"\n".join([header, *lines[::-1]])))) == loans(
        grown
    )


def test_a_small_file_keeps_no_rows_aside(work):
    file = stored(work, (DATA / "applicants.csv").read_bytes())
    source = after(work, Source(file=file), Grow, (DATA / "policy.toml").read_text())
    assert final_figures(work, source, None).aside is None
    plain = loantree.train(DATA / "applicants.csv", policy=DATA / "policy.toml")
    assert fitting.final_model(work, source).version == plain.version


def test_the_command_line_makes_the_final_model_which_counts_every_row(work, edited, tmp_path):
    from click.testing import CliRunner

    from loantree_service.cli import main

    (policy := tmp_path / "policy.toml").write_text(edited.policy)
    (outline := tmp_path / "outline.txt").write_text(edited.outline)
    words = ["train", BOOK, "--policy", policy, "--tree", outline, "--out", tmp_path / "m.json"]
    assert CliRunner().invoke(main, list(map(str, words))).exit_code == 0
    final, shaped = fitting.final_model(work, edited), fitting.model(work, edited)
    assert loantree.load(tmp_path / "m.json").to_json() == final.to_json()
    assert final.training.rows == fitting.dataset(work, edited).rows
    assert final.tree.questions() == shaped.tree.questions()
    assert not final.tree.inherited
    for new, old in zip(final.tree.leaves(), shaped.tree.leaves(), strict=True):
        assert new.rows > old.rows
        assert new.probability != old.probability
    assert final.held_out.rows == fitting.aside_rows(work, edited).rows


def test_the_cutoff_is_chosen_again_on_every_row(work, grown):
    source = changed(work, grown, {("cutoff",): {"approval_rate": 0.5}})
    final = fitting.final_model(work, source)
    assert final.cutoff in {leaf.probability for leaf in final.tree.leaves()}
    assert final.cutoff != fitting.model(work, source).cutoff


def test_a_draft_of_a_live_model_decides_as_it_does(work, grown, tmp_path):
    (policy := tmp_path / "policy.toml").write_text(POLICY)
    live = loantree.train(BOOK, policy=policy)
    work.services.registry.register(live, "tester")
    source = replace(grown, outline=to_outline(live))
    assert working_figures(work, source, live.version).live.swaps == []
    assert fitting.final_model(work, source).version == live.version
    place = max(leaves_of(live.tree), key=len)[:-1]
    final = fitting.final_model(work, after(work, source, Decide, place, None))
    assert final.training_summary.start.version == live.version
    assert [one.kind for one in final.training_summary.start.changes].count("edited") == 1
    with pytest.raises(LoantreeError, match="no file yet"):
        fitting.model(work, replace(source, file=""))


def test_printing_an_edit_changes_no_other_node(work, edited):
    tree = fitting.shaping(work, edited)
    again = replace(edited, outline=tree.with_node("", tree.tree))
    assert fitting.model(work, again).version == fitting.model(work, edited).version


def test_every_suggested_question_keeps_the_directions_and_can_be_asked(work, grown):
    tree, surveyor = fitting.shaping(work, grown), fitting.surveyor(work, grown)
    directions = fitting.model(work, grown).training.directions
    for place in ("", "L", leaves_of(tree.tree)[-1]):
        best = surveyor.best(tree.tree, place, tree.inputs)
        assert [one.gain for one in best] == sorted((one.gain for one in best), reverse=True)
        assert {"sex", "age", "grade", "zip_code"}.isdisjoint(one.question.feature for one in best)
        for question, (left, right), _ in best:
            name, cut = question.feature, question.threshold
            if cut is not None and not question.left:
                assert (left.bad_rate - right.bad_rate) * directions.get(name, 0) >= 0
            levels = tree.inputs[name].input.levels
            first = tuple(levels.index(one) for one in question.left)
            source = after(work, grown, Ask, place, name, str(cut or ""), False, first)
            node = path_to(fitting.model(work, source).tree, place)[-1]
            assert node.by_hand
            assert (node.split.left.rows, node.split.right.rows) == (left.rows, right.rows)


def test_what_grows_below_a_pruned_branch_is_not_set_by_hand(work, grown):
    pruned = after(work, grown, Decide, "R", None)
    assert path_to(fitting.model(work, pruned).tree, "R")[-1].by_hand
    model = fitting.model(work, source := after(work, pruned, GrowBelow, "R"))
    assert model.tree.split.right.split
    assert not model.tree.pinned
    assert (
        model.tree.split.left.questions() == fitting.model(work, grown).tree.split.left.questions()
    )
    assert "→ grow" not in source.outline


def test_a_freed_decision_is_as_it_was_grown(work, grown):
    place = leaves_of(fitting.model(work, grown).tree)[0]
    fixed = after(work, grown, Decide, place, "declined")
    assert fitting.model(work, fixed).tree.leaves()[0].decision == "declined"
    freed = after(work, fixed, Decide, place, None)
    assert fitting.model(work, freed).version == fitting.model(work, grown).version


def test_a_refusal_names_branches_and_no_line(work, grown):
    tree = fitting.model(work, grown).tree
    best = max(leaves_of(tree), key=lambda place: path_to(tree, place)[-1].probability)
    with pytest.raises(LoantreeError, match=r"Declined, though better: “.*Credit score") as refusal:
        after(work, grown, Decide, best, "declined")
    assert "line" not in str(refusal.value).split()
    with pytest.raises(LoantreeError, match=r"at “sex in {Male} -> cutoff”: the tree may not ask"):
        after(work, grown, Rewrite, "sex in {Male} -> cutoff\notherwise -> cutoff")
    for limit, words in (("lots", "not a number"), ("", "give the number"), ("40%", "limit on")):
        with pytest.raises(FieldsError, match=words):
            after(work, grown, Ask, "", "monthly_income", limit, False, ())


def test_comments_outlast_edits_growth_and_retraining(work, grown):
    lines = without_footer(grown.outline).splitlines()
    at = next(at for at, line in enumerate(lines) if line.startswith("otherwise"))
    lines[at] += " # minute 12"
    typed = "\r\n".join(["# Our tree", "", *lines[:at], "# the better half", *lines[at:], "# end"])
    source = after(work, grown, Rewrite, typed)
    assert fitting.model(work, source).version == fitting.model(work, grown).version
    source = after(work, after(work, source, Decide, "R", None), GrowBelow, "R")
    assert "# the better half\notherwise  # minute 12" in source.outline
    source = changed(work, source, {("data", "drop"): ["grade", "credit_score"]})
    for comment in ("# Our tree\n", "# the better half", "# minute 12", "# end"):
        assert source.outline.count(comment) == 1


def test_new_words_neither_read_the_file_nor_move_the_tree(work, edited, monkeypatch):
    before = fitting.model(work, edited), fitting.dataset(work, edited)
    monkeypatch.setattr(fitting, "read_table", None)
    words = {("inputs", "credit_score", "label"): "Score", ("knockouts", 1, "name"): "Bankrupt"}
    source = changed(work, edited, words)
    assert source.outline == edited.outline
    assert fitting.model(work, source).is_rewording_of(before[0])


@pytest.mark.parametrize(
    "values",
    [
        {("cutoff", "cost_ratio"): 4.5},
        {("knockouts", 3): {"name": "Score is too low", "input": "credit_score", "below": 560}},
        {("ratios", "share"): {"sum": {"loan_amount": 1}, "over": "monthly_income"}},
    ],
)
def test_a_policy_that_allows_the_tree_leaves_it_alone(work, edited, values):
    assert changed(work, edited, values).outline == edited.outline


def test_a_dropped_column_is_regrown_and_the_rest_stays(work, edited):
    model = fitting.model(work, edited)
    name = model.tree.questions()[-1].feature
    name = "credit_used" if name == "credit_score" or name in model.policy.derived else name
    now = fitting.model(work, changed(work, edited, {("data", "drop"): ["grade", name]}))
    assert name in model.asked - now.asked
    assert now.tree.split.question == model.tree.split.question
    assert now.tree.by_hand


def test_a_new_direction_or_outcome_is_followed(work, edited):
    turned = changed(
        work, edited, {("inputs", "credit_used", "direction"): "higher", ("adjustments",): None}
    )
    assert fitting.model(work, turned).training.directions.get("credit_used", 1) == 1
    outcome = {"column": "status", "repaid": ["Fully Paid", "Current"], "bad": ["Charged Off"]}
    model = fitting.model(work, changed(work, edited, {("outcome",): outcome}))
    assert model.training.rows > fitting.model(work, edited).training.rows
    assert model.tree.split.question.threshold == 655


def test_a_tree_that_its_policy_bars_can_be_mended(work, grown):
    policy = with_values(POLICY, {("data", "drop"): ["grade", "credit_score"]})
    with pytest.raises(LoantreeError, match="may not ask about credit_score"):
        fitting.model(work, broken := replace(grown, policy=policy))
    mended = after(work, broken, Mend)
    assert (
        Answers.of(fitting.model(work, mended), fitting.aside_rows(work, mended)).standing.auc > 0.6
    )


def test_rules_alone_take_a_written_tree(work):
    source = Source((DATA / "auto.toml").read_text())
    source = after(work, source, Ask, "", "years_on_file", "3", True, (), ("referred", "approved"))
    model = fitting.final_model(work, source)
    assert [leaf.decision for leaf in model.tree.leaves()] == ["referred", "approved"]
    assert model.tree.split.question.limit == 3
    assert model.version == loantree.build(DATA / "auto.toml", source.outline).version
