import zipfile

import pandas as pd
import pytest

import loantree
from tests.service.lending import decide
from tests.service.letters.lender import ANN, BLANK, GOOD, SHORT_TENURE, lender_model, pdf_pages


@pytest.fixture
def live_model():
    return lender_model()


def test_a_scored_file_gets_its_letters_once_and_a_bad_row_stops_no_other(
    cli, services, live_model, tmp_path
):
    people = {
        "Recipient.Name": ["Ann Lee", "Bo Lee", "Cy Lee", "Di Lee"],
        "recipient.address": ["12 Elm Street\nDayton", "9 Oak Lane", "1 Ash Road", ""],
    }
    rows = pd.DataFrame([SHORT_TENURE, GOOD, BLANK, SHORT_TENURE]).assign(**people)
    model, file, scored, out = (tmp_path / one for one in ("m.json", "a.csv", "b.csv", "letters"))
    live_model.save(model)
    rows.to_csv(file, index=False)
    cli("score", model, file, "--out", scored, "--record")
    for new in (2, 0):
        said = cli("letters", scored, "--out", out, status=1).stderr
        assert f"new notice: {new}" in said
        assert "line 6: The letter cannot be issued. recipient.address" in said
    denial, request = (" ".join(pdf_pages(path.read_bytes())) for path in sorted(out.iterdir()))
    assert ("Dear Ann Lee" in denial, "Dayton" in denial, "Dear Cy Lee" in request) == (True,) * 3
    assert len(services.records.queue()) == 1


def test_a_reference_that_names_two_decisions_gets_no_letter(cli, services, tmp_path):
    for reference in ("A", "A", "B"):
        decide(services, SHORT_TENURE, reference=reference, recipient=ANN)
    (file := tmp_path / "a.csv").write_text("Loan no,note\nA,x\nB,y\n")
    out = tmp_path / "out"
    assert "--reference COLUMN" in cli("letters", file, "--out", out, status=1).stderr
    said = cli("letters", file, "--out", out, "--reference", "loan no", status=1).stderr
    assert "line 2: 2 decisions have that reference" in said
    assert len(list(out.iterdir())) == 1


def test_a_case_file_explains_itself_and_its_model_decides_the_same(cli, services, tmp_path):
    decision_id = decide(services, SHORT_TENURE, recipient=ANN)
    services.notices.issue(decision_id, {}, "tester")
    assert decision_id in cli("records", "search", "--name", "lee, ann").stdout
    cli("records", "file", decision_id, "--out", tmp_path / "case.zip")
    with zipfile.ZipFile(tmp_path / "case.zip") as archive:
        summary, model = archive.read("summary.txt").decode(), archive.read("model.json")
        assert "Dear Ann Lee" in pdf_pages(archive.read("notice-1.pdf"))[0]
    assert loantree.Model.from_json(model).decide(SHORT_TENURE).explanation in summary
    assert "Length of employment" in summary
