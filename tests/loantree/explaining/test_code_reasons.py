import pandas as pd
import pytest
from msgspec.structs import replace

from loantree import PolicyError
from loantree.policy.loading import parse_policy
from tests.loantree.models import NO_FILE, bureau_model


def texts(model, level="-9", pay=80):
    applicant = {"score": level, "months": level, "pay": pay}
    decision = model.decide(applicant)
    assert model.contradictions(model.read(applicant), decision) == []
    (scored,) = model.score(pd.DataFrame([applicant])).answers
    assert [one.text for one in scored.reasons] == [one.text for one in decision.reasons]
    return sorted(model.sentences(decision, thresholds=False))


def test_one_missing_file_is_one_reason_and_hides_no_other():
    assert texts(bureau_model(NO_FILE)) == ["No bureau record."]
    assert texts(bureau_model(NO_FILE), pay=10) == ["No bureau record.", "Pay is too low."]


def test_blanks_that_share_a_meaning_are_one_reason():
    model = bureau_model({"blank": "no credit file"}, {"blank": "No credit file"}, None)
    assert texts(model, None) == ["No credit file."]


@pytest.mark.parametrize(
    ("meaning", "text"),
    [("not kept", "Months, Score: not kept."), ("", "Months, Score: reported as code -9.")],
)
def test_a_meaning_that_says_nothing_alone_names_each_input(meaning, text):
    assert texts(bureau_model({"codes": {"-9": meaning}})) == [text]


def test_one_code_with_two_meanings_or_sources_is_two_reasons():
    model = bureau_model(NO_FILE, {"codes": {"-9": "no accounts"}})
    assert texts(model) == ["Months: no accounts.", "Score: no bureau record."]
    unknown = {"codes": {"-9": "unknown"}}
    model = bureau_model(unknown | {"source": "credit_score"}, unknown | {"source": "applicant"})
    assert texts(model) == ["Months: unknown.", "Score: unknown."]


def test_a_policy_words_a_code_or_a_blank():
    worded = NO_FILE | {"reason_for": {"-9": "No credit file"}}
    assert texts(bureau_model(worded, NO_FILE)) == ["No credit file."]
    blanks = [{"blank": "none", "reason_blank": f"No {what}"} for what in ("score", "history")]
    assert texts(bureau_model(*blanks, None), None) == ["No history.", "No score."]


def test_a_knock_out_on_a_missing_file_is_its_only_reason():
    rule = {"name": "No credit file", "input": "score", "one_of": [-9]}
    assert texts(bureau_model(NO_FILE, knockouts=[rule])) == ["No credit file."]


def test_a_record_that_gave_a_missing_file_once_for_each_input_still_replays():
    model, applicant = bureau_model(NO_FILE), {"score": "-9", "months": "-9", "pay": 80}
    each = [model.decide(applicant | {name: 80}).reasons[0] for name in ("score", "months")]
    recorded = replace(model.decide(applicant), reasons=each)
    assert {one.feature for one in each} == {"score", "months"}
    assert model.contradictions(model.read(applicant), recorded) == []


def test_a_code_is_worded_without_training_again_and_a_misspelt_one_is_refused():
    def reworded(**spec):
        policy = {"outcome": {"column": "paid", "repaid": [1]}, "inputs": {"score": spec}}
        return bureau_model(NO_FILE).reworded(parse_policy(policy))

    assert texts(reworded(reason_for={"-9": "No credit file"})) == ["No credit file."]
    with pytest.raises(PolicyError, match="'-8' is not one of the input's codes"):
        reworded(reason_for={"-8": "No credit file"})
    with pytest.raises(PolicyError, match="reason_blank needs blank"):
        reworded(reason_blank="No credit file")
