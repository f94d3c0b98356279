import pytest

from loantree.tables.opening import read_table

HEADER = "id,name,branch,income,debt,years"
NORTH = [f'{n},Ann {n},North,"${n},000",{n}0.5,{n % 3}' for n in range(1, 4)]
SOUTH = [f'{n},Bob {n},South,"${n},000",{n}0.5,{n % 3}' for n in range(4, 8)]


@pytest.fixture
def ids(tmp_path):
    def read(*lines):
        (tmp_path / "book.csv").write_text("\n".join(lines))
        return read_table(tmp_path / "book.csv").frame.iloc[:, 0].tolist()

    return read


@pytest.mark.parametrize(
    ("middle", "end"),
    [
        ([], [',,,"$28,000",283.5,']),
        ([], [",,,28000,,", "", "Source: our own records"]),
        (["Branch 1 Total,,,123,456,"], [",,,28000,,"]),
        ([",,North Total,123,,"], [",,South Total,456,,", ",,Grand Total,579,,"]),
        ([",Subtotal,,6000,,"], [",Subtotal,,22000,,"]),
        ([",TOTAL first branch,,6000,61.5,3"], []),
    ],
)
def test_totals_are_not_applicants(ids, middle, end):
    assert ids(HEADER, *NORTH, *middle, *SOUTH, *end) == list("1234567")


@pytest.mark.parametrize(
    "row",
    [
        "8,Acme Total,North,6000,61.5,3",
        "8,Acme Total,,6000,5,1",
        "8,Acme Total,,5000,,",
        "8,,,28000,,",
        "8,,,28000,5,1",
        ",,,90000,,",
        "8,,,,,",
    ],
)
def test_an_applicant_who_resembles_a_total_is_kept(ids, row):
    assert len(ids(HEADER, *NORTH, row, *SOUTH)) == 8
    assert len(ids(HEADER, *NORTH, *SOUTH, row)) == 8


def test_sums_of_every_column_end_a_table_of_numbers(ids):
    rows = [f"{n},5;2" for n in range(1, 7)]
    assert len(ids("income;years", *rows, "24;12")) == 6
    assert len(ids("income;years", *rows, "24;2")) == 7
