import csv
import gzip
import io
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

import loantree
from loantree.errors import DataError
from loantree.policy.sections import Data
from loantree.scoring import score_file, score_frame
from loantree.tables import delimited
from tests.conftest import DATA


@pytest.fixture
def score(tmp_path, sample_model):
    def run(text, model=sample_model, name="", **data):
        (tmp_path / "in.csv").write_text(text, encoding="utf-8", newline="")
        out = io.BytesIO()
        score_file(model, tmp_path / "in.csv", Data(**data), out, name)
        if name:
            return out.getvalue()
        return list(csv.DictReader(io.StringIO(out.getvalue().decode(), newline="")))

    return run


def test_a_row_gets_the_same_answer_in_a_file_as_alone(score, book_model):
    lines = (DATA / "book.csv").read_text().splitlines()[:400]
    for given, row in zip(csv.DictReader(lines), score("\n".join(lines), book_model), strict=True):
        alone = book_model.decide(given)
        reasons = [text for name, text in row.items() if name.startswith("reason_") and text]
        assert given.items() <= row.items()
        assert (row["decision"], row["explanation"]) == (alone.decision, alone.explanation)
        assert (float(row["probability"]) if row["probability"] else None) == alone.probability
        assert reasons == [reason.text for reason in alone.reasons]
        assert (row["missing"], row["model_version"]) == (
            "; ".join(alone.missing),
            book_model.version,
        )


def test_a_bad_row_keeps_its_place_and_gets_its_own_error(score):
    rows = score("id,income,years\n00501,5.1,4\n2,lots,4\n3,5,100,4\n4,5.1\n5,5.1,\n6,2,1\n")
    assert [row["id"] for row in rows] == ["00501", "2", "3", "4", "5", "6"]
    assert [row["decision"] for row in rows] == ["approved", "", "", "", "incomplete", "declined"]
    assert rows[1]["error"].startswith("income: must be a number")
    assert "4 cells" in rows[2]["error"]
    assert rows[4]["missing"] == "years"


def test_a_long_file_is_scored_in_batches_with_one_header(score, monkeypatch):
    monkeypatch.setattr(delimited, "LONGEST_ROW", 128)
    rows = score("n;income;years\n0;4,5;4\n" + "".join(f"{n};4,500;4\n" for n in range(1, 2000)))
    assert [(row["n"], row["decision"]) for row in rows] == [
        (str(n), "approved") for n in range(2000)
    ]


FORMULAS = ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =cmd", "\t=1", "-inf"]


def test_no_cell_or_header_runs_as_a_formula_but_a_negative_number_stays_one(score):
    safe = ["-9", "-1.5e3", "-$5", "a=b", 'say "hi",\nthen;=1']
    text = pd.DataFrame({"=note": FORMULAS + safe, "income": 5, "years": 4}).to_csv(index=False)
    assert [row["'=note"] for row in score(text)] == [f"'{cell}" for cell in FORMULAS] + safe
    sheet = openpyxl.load_workbook(io.BytesIO(score(text, name="out.xlsx"))).active
    assert {cell.data_type for cell in sheet["A"]} == {"s", "n"}
    assert (sheet["A2"].value, sheet["A9"].value) == ("=1+1", -9)


def test_the_output_follows_its_extension(score):
    text = "id,income,years\n00501,5.1,4\n"
    assert score(text, name="out.tsv").split(b"\n")[1].startswith(b"00501\t5.1\t4\tapproved\t")
    assert gzip.decompress(score(text, name="out.csv.gz")) == score(text, name="out.csv")
    frame = pd.read_parquet(io.BytesIO(score(text, name="out.parquet")))
    assert frame[["id", "decision"]].to_numpy().tolist() == [["00501", "approved"]]
    with pytest.raises(DataError, match="end the name with"):
        score(text, name="out.json")


def test_headers_match_as_in_training_and_none_is_lost(score):
    (row,) = score("YEARS, Income ,decision\n4,5.1,earlier\n")
    assert (row["input_decision"], row["decision"], row[" Income "]) == (
        "earlier",
        "approved",
        "5.1",
    )
    with pytest.raises(DataError, match="'income'; did you mean 'incme'"):
        score("incme,years\n5,4\n")


def test_a_file_with_no_rows_gives_a_header(score):
    assert score("income,years\n", name="out.csv").startswith(b"income,years,decision,probability")


def test_another_decimal_mark_is_read_right_or_refused(score, tmp_path):
    french = (DATA / "applicants.csv").read_text().replace(",", ";").replace(".", ",")
    (tmp_path / "fr.csv").write_text(french)
    model = loantree.train(
        tmp_path / "fr.csv", target="approved", approve=1, method="cart", max_depth=2
    )
    assert score("income;years\n2,500;4,5\n")[0]["decision"] == "declined"
    assert score("income,years\n2.500,4.5\n", model)[0]["decision"] == "declined"
    assert score("income;years\n2,500;4\n", model)[0]["decision"] == "declined"
    assert score("income;years\n2,500;4\n", decimal=",")[0]["decision"] == "declined"
    with pytest.raises(DataError, match="line 2, column 'income': '2,500' is ambiguous"):
        score("income;years\n2,500;4\n")
    with pytest.raises(DataError, match="ambiguous"):
        score("income,years\n2.500,4\n", model)


def test_a_frame_keeps_its_index_and_gets_the_same_columns_even_when_empty(sample_model):
    frame = pd.DataFrame({"income": [5.1, 2.0], "years": [4, 1]}, index=[7, 7])
    scored = score_frame(sample_model, frame)
    assert scored[list(frame)].equals(frame)
    assert scored["decision"].tolist() == ["approved", "declined"]
    assert score_frame(sample_model, frame[:0]).dtypes.equals(scored.dtypes)


@pytest.mark.parametrize(
    ("text", "start", "separator", "mark"),
    [
        ("income,years\n5.1,1\n", "income,", ",", "."),
        ("income|years\n5.1|1\n", "income,", ",", "."),
        ("\ufeffincome,years\n5.1,1\n", "\ufeffincome,", ",", "."),
        ("\ufeffincome;years\n5,1;1\n", "\ufeffincome;", ";", ","),
        ("income;years\n5;1\n", "income;", ";", ","),
        ("income;years\n5.1;1\n", "income;", ";", "."),
        ('income,years\n"5,1",1\n', "income,", ",", ","),
    ],
)
def test_a_csv_file_comes_back_as_its_spreadsheet_wrote_it(score, text, start, separator, mark):
    (plain,) = score(text)
    scored = score(text, name="out.csv").decode()
    (row,) = csv.DictReader(io.StringIO(scored), delimiter=separator)
    assert scored.startswith(start)
    assert "income" in plain
    assert "." in plain["probability"]
    assert row["probability"] == plain["probability"].replace(".", mark)


def test_scoring_is_reached_from_the_package_and_only_then_loads_pandas():
    script = (
        "import sys, loantree\n"
        "assert not {'pandas', 'pyarrow'} & set(sys.modules)\n"
        "loantree.scoring.score_frame, loantree.cluster.score_folder, loantree.Data()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_what_a_workbook_held_as_text_comes_back_as_text(sample_model, tmp_path):
    rows = {"income": [5.1, 2], "years": [1, 4], "note": ["1.50", "2024-02-29"]}
    pd.DataFrame(rows).to_excel(tmp_path / "in.xlsx", index=False)
    score_file(sample_model, tmp_path / "in.xlsx", Data(), out := io.BytesIO(), "out.xlsx")
    _, *scored = openpyxl.load_workbook(out).active.values
    assert [row[:3] for row in scored] == list(zip(*rows.values(), strict=True))
