import csv
import gzip
import io
import itertools
import json
from datetime import timedelta

import msgspec
import pandas as pd
import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace
from python_calamine import CalamineWorkbook

from loantree_service.cases import exporting
from loantree_service.cases.case import Hold
from loantree_service.cases.documents import history
from loantree_service.cases.outcomes import report
from loantree_service.store import clock
from tests.service.lending import APPROVED, DECLINED, INCOMPLETE, decide
from tests.service.letters.priced import FAIR, OVER_LIMIT, POOR, PRIME, priced_model

REFERENCES = ["=1+1", "1042", "007", "2027-01-05"]


@pytest.fixture
def ids(services, cli, monkeypatch):
    """The last case alone has reasons and a `home`, and comes in a later batch."""
    monkeypatch.setattr(exporting, "_ROWS_A_PART", 1)
    monkeypatch.setattr(exporting, "_PARTS_A_BATCH", 3)
    applicants = [APPROVED, APPROVED, INCOMPLETE]
    applicants = [{"income": one["income"], "years": one["years"]} for one in applicants]
    applicants.append(DECLINED | {"home": "@SUM(A1)"})
    ids = [
        decide(services, applicant, reference=reference, recipient={"name": "+Ann Lee"})
        for applicant, reference in zip(applicants, REFERENCES, strict=True)
    ]
    cli("review", ids[1], "declined", "--reason", "Unable to verify income")
    return ids


def test_a_csv_export_is_a_table_in_which_no_cell_runs(cli, ids, tmp_path):
    cli("records", "export", "--out", tmp_path / "a.csv.gz")
    rows = list(
        csv.DictReader(gzip.decompress((tmp_path / "a.csv.gz").read_bytes()).decode().splitlines())
    )
    assert [row["decision_id"] for row in rows] == ids
    assert [row["reference"] for row in rows] == ["'=1+1", *REFERENCES[1:]]
    assert [row["applicant.years"] for row in rows] == ["4", "4", "", "1"]
    assert (rows[3]["applicant.home"], rows[3]["name"]) == ("'@SUM(A1)", "'+Ann Lee")
    assert [bool(row["reason_1"]) for row in rows] == [False, False, False, True]
    reviewed = [rows[1][name] for name in ("decision", "final_decision", "review_reasons")]
    assert reviewed == ["approved", "declined", "Unable to verify income"]


def test_a_workbook_and_parquet_keep_text_as_text_and_numbers_as_numbers(cli, ids, tmp_path):
    for name in ("a.xlsx", "a.parquet"):
        cli("records", "export", "--out", tmp_path / name)
    header, *rows = (
        CalamineWorkbook.from_path(tmp_path / "a.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    for table in (pd.DataFrame(rows, columns=header), pd.read_parquet(tmp_path / "a.parquet")):
        assert table["reference"].tolist() == REFERENCES
        assert table["applicant.income"].tolist() == [5.1] * 4


@pytest.mark.parametrize("rows_a_part", [1, 2, 1000])
def test_a_column_is_the_same_wherever_the_parts_divide(services, monkeypatch, rows_a_part):
    monkeypatch.setattr(exporting, "_ROWS_A_PART", rows_a_part)
    columns = {
        "numbers": (["null", "1e999", "2", "0.5"], [None, None, 2.0, 0.5]),
        "truths": (["null", "null", "true", "false"], [None, None, True, False]),
        "blanks": (["null"] * 4, [None] * 4),
        "either": (["1", "1.5", "true", "null"], ["1", "1.5", "true", None]),
        "mixed": (["-1e999", '"a"', "[1]", "7"], [None, "a", "[1]", "7"]),
        "long": (["3", "4", "5", "12345678901234567"], ["3", "4", "5", "12345678901234567"]),
    }
    case, cases = services.records.get(decide(services, APPROVED)), []
    for row in range(4):
        cells = ",".join(f'"{name}":{sent[row]}' for name, (sent, _) in columns.items())
        cases.append(replace(case, request=f'{{"applicant":{{{cells}}}}}'.encode()))

    exporting.write_rows(cases, out := io.BytesIO(), "a.parquet")
    table = pq.read_table(io.BytesIO(out.getvalue()))
    for name, (_, written) in columns.items():
        assert table[f"applicant.{name}"].to_pylist() == written


def test_an_export_of_nothing_has_its_header_and_replaces_no_table(cli, services, tmp_path):
    cli("records", "export", "--out", out := tmp_path / "a.csv")
    assert out.read_text().startswith("decision_id,decided_at,reference,")
    one = decide(services, APPROVED)
    assert "--force" in cli("records", "export", "--out", out, status=2).stderr
    cli("records", "export", "--out", out, "--force")
    assert one in out.read_text()


def test_any_other_name_gets_json_lines(cli, ids, tmp_path):
    cli("records", "export", "--out", out := tmp_path / "a.txt")
    assert [json.loads(line)["id"] for line in out.read_text().splitlines()] == ids
    assert ".xlsx" in cli("records", "export", "--out", tmp_path / "a.xls", status=1).stderr


def test_cases_that_stand_alike_are_written_as_each_would_be_alone(empty_services, monkeypatch):
    services, start = empty_services, clock.now()
    services.registry.adopt(priced_model(pricing={"approval_days": 30}), "ann")
    applicants = [PRIME, FAIR, POOR, OVER_LIMIT, FAIR | {"alerts": 1}, FAIR | {"income": None}]
    for days_ago, (number, applicant) in itertools.product((45, 1, 0), enumerate(applicants)):
        monkeypatch.setattr(clock, "now", lambda days=days_ago: start - timedelta(days))
        late = {"completed_at": "2024-01-01"}
        for by, more in (("ann", {}), ("bob", {"reference": f"r{number}"}), ("cy", late)):
            sent = {"applicant": applicant | {"term": 24 + len(more)}, **more}
            last = services.decider.decide(json.dumps(sent, indent=1).encode(), by)[0]
        if number == days_ago:
            services.records.append(last.id, "hold", Hold(True), "ann")
        if last.outcome == "approved":
            report(services.records, last.id, repaid=bool(days_ago), by="ann")
    cases = list(services.records.scan())

    exporting.write_lines(cases, out := io.BytesIO())
    alone = [json.loads(msgspec.json.encode(history(case, with_letters=True))) for case in cases]
    assert list(map(json.loads, out.getvalue().splitlines())) == alone
    assert {(one["state"], one["overdue"]) for one in alone} >= {
        ("not_taken", False),
        ("approved", False),
        ("booked", False),
        ("awaiting_notice", True),
        ("awaiting_notice", False),
    }
    exporting.write_rows(cases, out := io.BytesIO(), "a.parquet")
    facts = ["state", "open", "held", "by"]
    table = pd.read_parquet(io.BytesIO(out.getvalue()), columns=facts)
    assert table.to_dict("records") == [{name: one[name] for name in facts} for one in alone]
    repaid = pd.read_parquet(io.BytesIO(out.getvalue())).repaid
    assert repaid.dropna().tolist() == [case.repaid for case in cases if case.is_loan]
