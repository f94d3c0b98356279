import pytest

import loantree
from loantree import DataError
from loantree.evaluation.validation import validate
from tests.loantree.evaluation.loans import loans, loans_with_a_stand_in, trained

FRAME = loans_with_a_stand_in()


@pytest.fixture(scope="module")
def searched():
    model = trained(FRAME, inputs={"age": {"keep": "validated on repayment"}})
    return validate(model, FRAME, search=True)


def ratio_for_women(report):
    (sex,) = [audit for audit in report.fair_lending if audit.column == "sex"]
    return next(one.ratio.value for one in sex.groups if one.group == "Female")


def test_a_proxy_with_a_stand_in_is_searched_away(searched):
    report, _, (best, *_) = searched
    again = validate(best, FRAME).figures
    assert "savings" not in best.inputs
    assert ratio_for_women(report) + 0.05 < ratio_for_women(again)
    assert best.held_out.auc >= report.held_out[0].auc.value - 0.01
    assert (again.data.training_file, again.data.altered) == (True, False)


def test_no_candidate_may_ask_about_a_protected_column_even_a_kept_one(searched):
    assert searched.figures.data.kept == {"age": "validated on repayment"}
    assert all({"age", "sex"} <= one.training.left_out.keys() for one in searched.candidates)


def test_training_under_a_candidates_policy_gives_the_candidate(searched):
    best = searched.candidates[0]
    assert loantree.train(FRAME, policy=best.policy).version == best.version


def test_nothing_is_grown_where_there_is_no_gap():
    frame = loans(600).drop(columns=["sex", "age"])
    report, _, candidates = validate(trained(frame), frame, search=True)
    assert (report.alternatives.tried, candidates) == ([], [])


def test_the_search_needs_the_training_file(searched):
    with pytest.raises(DataError, match="needs the file that the model trained on"):
        validate(trained(FRAME), loans(300, 1), search=True)


@pytest.mark.parametrize("method", ["cart", "search"])
def test_a_large_file_is_tried_roughly_but_its_candidates_are_what_training_gives(
    monkeypatch, method
):
    monkeypatch.setattr("loantree.training.cross_validation.LARGE", 1000)
    model = trained(FRAME, tree={"method": method, "max_leaves": 12})
    report, _, candidates = validate(model, FRAME, search=True)
    tried = report.alternatives.tried
    assert sum(not one.rough for one in tried) <= 3 < len(tried)
    assert not any(one.rough and one.candidate for one in tried)
    assert "savings" not in candidates[0].inputs
    for one in candidates:
        assert loantree.train(FRAME, policy=one.policy).version == one.version
        exact = loantree.held_out(FRAME, policy=one.policy)
        assert one.held_out.auc == pytest.approx(exact.auc, abs=0.03)  # whose folds differ
