import numpy as np
import pandas as pd
import pytest

import loantree
from loantree.errors import BadValueError
from loantree.policy.input_specs import InputSpec
from loantree.values.numbers import NumberFormat
from loantree.values.parsing import value_reader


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


@pytest.mark.parametrize("blank", [np.nan, pd.NA, pd.NaT])
def test_a_pandas_blank_is_a_blank(sample_model, blank):
    applicant = {"income": 5.1, "years": blank, "approved": blank}
    assert sample_model.decide(applicant).missing == ["years"]
    assert sample_model.decide(pd.Series(applicant)).missing == ["years"]
    assert value_reader("category", NumberFormat(), ["own"], InputSpec())(blank) is None


@pytest.mark.parametrize("applicant", [None, 5, "income=5", [5.1, 1]])
def test_an_applicant_must_be_a_mapping(sample_model, applicant):
    with pytest.raises(loantree.InvalidApplicantError, match="must map names to values"):
        sample_model.decide(applicant)


def test_a_value_out_of_bounds_is_told_the_codes():
    read = value_reader("number", NumberFormat(), [], InputSpec(min=300, codes={"-9": "no file"}))
    with pytest.raises(BadValueError, match="at least 300, or one of its codes: -9"):
        read(-8)
