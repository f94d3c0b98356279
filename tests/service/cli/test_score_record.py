import io

import pandas as pd

from tests.conftest import DATA


def scored(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


def test_each_written_decision_is_on_record_and_replays(cli, empty_services, book_model, tmp_path):
    book_model.save(tmp_path / "model.json")
    rows = pd.read_csv(DATA / "book.csv", dtype=str).head(200).rename(columns=str.upper)
    rows.assign(reference=rows.LOAN_ID).to_csv(tmp_path / "rows.csv", index=False)
    written = scored(cli("score", tmp_path / "model.json", tmp_path / "rows.csv", "--record"))
    cases = map(empty_services.records.get, written.decision_id)
    assert [(case.reference, case.decision.explanation) for case in cases] == list(
        zip(rows.LOAN_ID, written.explanation, strict=True)
    )
    cli("audit", "verify")


def test_a_row_that_cannot_be_recorded_gets_no_decision(
    cli, empty_services, sample_model, tmp_path
):
    sample_model.save(tmp_path / "model.json")
    (tmp_path / "rows.csv").write_text(
        f"reference,income,years\na,5,3\nb,lots,3\n{'c' * 300},5,3\n"
    )
    written = scored(
        cli("score", tmp_path / "model.json", tmp_path / "rows.csv", "--record", status=1)
    )
    assert written.decision.tolist() == ["approved", "", ""]
    assert [error.partition(":")[0] for error in written.error] == ["", "income", "reference"]
    assert [case.id for case in empty_services.records.scan()] == [written.decision_id[0]]
