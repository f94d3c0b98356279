import numpy as np
import pytest

import loantree


@pytest.mark.parametrize(
    ("applicant", "field", "message"),
    [
        ({"income": 5}, "years", "required"),
        ({"income": 5, "years": 1, "Yeras": 1}, "Yeras", "did you mean 'years'"),
        ({"income": True, "years": 1}, "income", "a number"),
        ({"income": [5], "years": 1}, "income", "a number"),
        ({"income": 10**400, "years": 1}, "income", "finite"),
        ({"income": float("inf"), "years": 1}, "income", "finite"),
        ({"income": "NaN", "years": 1}, "income", "NaN"),
        ({"income": "lots", "years": 1}, "income", "a number"),
        ({"income": 5, "years": 81}, "years", "at most 80"),
        ({"income": 5, "years": 1, "approved": {}}, "approved", "single value"),
    ],
)
def test_each_bad_field_is_named(sample_model, applicant, field, message):
    with pytest.raises(loantree.InvalidApplicantError) as refusal:
        sample_model.decide(applicant)
    assert list(refusal.value.fields) == [field]
    assert message in refusal.value.fields[field]


def test_known_columns_and_numpy_numbers_are_accepted(sample_model):
    applicant = {"income": np.float64(5.1), "years": np.int64(3), "approved": 1, "branch": "north"}
    assert sample_model.decide(applicant, known={"branch"}).decision == "approved"


def test_a_pandas_blank_is_a_blank(sample_model):
    assert sample_model.decide({"income": 5.1, "years": np.nan}).missing == ["years"]
