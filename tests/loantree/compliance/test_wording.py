import pytest

import loantree
from loantree.compliance import is_perverse, objection_to_wording, suggested_reason
from loantree.phrases import label_of
from loantree.policy import policy_in

RULES = """
[inputs.income]
type = "number"
reason_low = "{}"

[[knockouts]]
name = "{}"
input = "income"
below = 1000
"""


@pytest.mark.parametrize(
    ("texts", "warned"),
    [
        (("Income is too low", "Income is under our minimum"), []),
        (("You receive public assistance", "You are not married"), [1, 0]),
    ],
)
def test_a_model_warns_of_its_own_wording_that_a_reviewer_could_not_give(texts, warned):
    model = loantree.build(policy_in(RULES.format(*texts)))
    assert [one.fields["text"] for one in model.warnings()] == [texts[at] for at in warned]
    assert model.objections() == []


def test_age_may_be_named_only_by_the_input_that_lawfully_scores_it():
    policy = policy_in('[inputs.age]\nkeep = "validated on repayment"')
    assert objection_to_wording(policy, "Your age", ["age"]) is None
    assert objection_to_wording(policy, "Your age", ["income"])
    assert objection_to_wording(policy, "Your religion", ["age"])


@pytest.mark.parametrize(
    ("name", "adverse", "start"),
    [
        ("annual_inc", "low", "Income insufficient"),
        ("debt_to_income", "high", "Excessive obligations"),
        ("NumberOfTimes90DaysLate", "high", "Delinquent"),
        ("months_since_late", "low", "Delinquent"),
        ("inq_last_6mths", "high", "Number of recent inquiries"),
    ],
)
def test_a_standard_reason_is_suggested_only_for_the_side_of_which_it_is_true(name, adverse, start):
    other = "high" if adverse == "low" else "low"
    assert suggested_reason(name, adverse).startswith(start)
    assert suggested_reason(name, other) is None
    assert (is_perverse(name, adverse), is_perverse(name, other)) == (False, True)


def test_debt_that_is_not_set_against_income_is_not_said_to_be():
    assert suggested_reason("Monthly Debt", "high") is None
    assert is_perverse("Monthly Debt", "low")


@pytest.mark.parametrize("name", ["loan_percent_income", "PAY_0", "purpose"])
def test_a_name_that_hints_at_nothing_gets_no_suggestion(name):
    assert not any(suggested_reason(name, s) or is_perverse(name, s) for s in ("low", "high"))


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("NumberOfTimes90DaysLate", "Number of times 90 days late"),
        ("NumberOfTime30-59DaysPastDue", "Number of time 30-59 days past due"),
        ("inq_last_6mths", "Inq last 6mths"),
        ("W2Income", "W2 income"),
    ],
)
def test_a_number_inside_a_name_is_a_word_of_its_label(name, label):
    assert label_of(name) == label
