from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loantree.errors import BadValueError
from loantree.policy.input_specs import InputSpec
from loantree.values.numbers import NumberFormat, parse_number
from loantree.values.parsing import level_of, value_reader
from loantree.values.series import parse_numbers, read_column, without_amounts
from tests.loantree.dataset.datasets import values_of

PLAIN = NumberFormat()


@pytest.mark.parametrize(
    ("text", "decimal", "value", "unit"),
    [
        ("$1,250.50", ".", 1250.5, "$"),
        ("1.250,50 €", ",", 1250.5, "€"),
        ("1\u202f250,5", ",", 1250.5, None),
        ("CHF 1'250.5", ".", 1250.5, "chf"),
        ("12,34,567", ".", 1234567, None),
        ("83.70%", ".", 83.7, "%"),
        ("($300)", ".", -300, "$"),
        ("-$300", ".", -300, "$"),
        ("300-", ".", -300, None),
        ("−4", ".", -4, None),
        ("$ -", ".", 0, "$"),
        ("5e+05", ".", 500000, None),
        ("45k", ".", 45000, None),
        (" 36 Months", ".", 36, "months"),
        ("10+ years", ".", 10, "years"),
        ("< 1 year", ".", 0.5, "years"),
        (">60%", ".", 60.5, "%"),
    ],
)
def test_numbers_are_read_as_people_write_them(text, decimal, value, unit):
    assert parse_number(text, decimal)[:2] == (value, unit)


@pytest.mark.parametrize(
    "text", ["5,1", "1,23.4", "1.2.3", "1_000", "--4", "(4", "0,123", "A1", "0x10", "1 2", "$5%"]
)
def test_a_malformed_number_is_never_guessed_at(text):
    assert parse_number(text, ".") is None


@given(st.integers(-(10**12), 10**12), st.sampled_from(["", "$"]))
def test_either_decimal_mark_gives_the_same_amount(cents, sign):
    text = f"{sign}{Decimal(cents) / 100:,.2f}"
    swapped = text.translate(str.maketrans(".,", ",."))
    assert parse_number(text, ".").value == parse_number(swapped, ",").value == cents / 100


@pytest.mark.parametrize(
    "value",
    [
        *(float("inf"), 10**400, 1e16, Decimal("NaN"), True, [1], {}),
        *("inf", "1e999", "abc", "5,1", "5\x00", "\ud800", "1" * 300, "3 years", "5%", "> 5"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(value):
    with pytest.raises(BadValueError, match=r"^must"):
        value_reader("number", NumberFormat("months"), (), InputSpec())(value)


def test_a_code_is_one_value_however_it_is_sent_and_stands_outside_the_bounds():
    terms = InputSpec(min=0, max=100, codes={"-9": "no record"})
    read = value_reader("number", PLAIN, ("Exempt", "98", None), terms)
    assert {read(value) for value in (-9, -9.0, "-9", " -9.00 ", np.int64(-9))} == {"-9"}
    assert [read(value) for value in (98, " EXEMPT", 97, "n/a", None)] == [
        *("98", "Exempt", 97.0, None, None)
    ]
    with pytest.raises(BadValueError, match="at least 0"):
        read(-8)


def test_a_category_matches_whatever_its_case_spaces_or_quotes():
    read = value_reader("category", PLAIN, ("real estate", "none", "NA", "3"), InputSpec())
    sent = ["'Real  Estate'", "NONE", "NA", 3.0, "", "null", " Boat "]
    assert list(map(read, sent)) == ["real estate", "none", "NA", "3", None, None, "Boat"]


def test_only_a_true_or_false_column_takes_booleans():
    assert value_reader("category", PLAIN, ("false", "true"), InputSpec())(True) == "true"
    with pytest.raises(BadValueError):
        value_reader("category", PLAIN, ("rent", "own"), InputSpec())(True)


def test_labels_have_one_spelling():
    assert {level_of(label) for label in (-9, -9.0, "-9", " -9.0")} == {"-9"}


CELLS = st.one_of(
    st.text("0123456789.,-+e $%", max_size=7),
    st.sampled_from(["", "NA", "nan", "inf", "-9", "-9.0", "exempt", "1e20", "a\x00", "\ud800"]),
    st.floats(allow_nan=False),
    st.integers(-20, 20),
    st.none(),
)


@given(st.lists(CELLS, max_size=12), st.sampled_from(".,"), st.booleans())
def test_a_cell_reads_the_same_alone_and_in_a_column(cells, decimal, as_number):
    kind = "number" if as_number else "category"
    if not as_number:
        cells = [cell for cell in cells if not isinstance(cell, float)]
    form = (kind, NumberFormat("%", decimal), ("-9", "Exempt"), InputSpec(max=5000))
    column, errors = read_column(pd.Series(cells, dtype=object), *form)
    for row, (cell, found) in enumerate(zip(cells, values_of(column), strict=True)):
        try:
            expected = value_reader(*form)(cell)
        except BadValueError:
            assert (row in errors, found) == (True, None)
        else:
            assert (row in errors, found) == (False, expected)


def test_a_clean_column_is_not_copied():
    series = pd.Series(np.arange(5.0))
    column, _ = read_column(series, "number", PLAIN, (), InputSpec())
    assert np.shares_memory(column.numbers, series.to_numpy())


@pytest.mark.parametrize("dtype", ["Int64", "float64", "int64[pyarrow]", "category", "str"])
def test_a_missing_cell_is_a_blank_in_any_type_of_column(dtype):
    series = pd.Series([1, None, 3], dtype="Int64").astype(dtype)
    numbers, _ = read_column(series, "number", PLAIN, (), InputSpec())
    categories, _ = read_column(series, "category", PLAIN, ("3",), InputSpec())
    assert values_of(numbers) == [1, None, 3]
    assert (values_of(categories), categories.levels) == (["1", None, "3"], ("3", "1", None))


AMOUNTS = st.from_regex(
    r" ?-?[$€%]? ?[0-9]{1,4}([.,][0-9]{3}){0,2}([.,][0-9]{1,3})? ?[$€%]?", fullmatch=True
)


@given(
    st.lists(AMOUNTS, min_size=1), st.sampled_from(".,"), st.sampled_from([None, *"$€%", "days"])
)
def test_amounts_read_in_bulk_are_those_that_the_parser_gives(texts, decimal, unit):
    cells = without_amounts(parse_numbers(pd.Series(texts), decimal), decimal, unit)
    read = value_reader("number", NumberFormat(unit, decimal), (), InputSpec())
    for row, text in enumerate(texts):
        if row in cells.rows:
            assert cells.spellings[cells.which[cells.rows.tolist().index(row)]] == text
        else:
            assert cells.numbers[row] == read(text)
