import csv
import io

import pytest

from loantree.policy.loading import parse_policy
from loantree.tables import read_table
from loantree_service.models.comparing import _settings
from tests.service.console.browsing import visit
from tests.service.lending import decide
from tests.service.letters.lender import GOOD, GREY, lender_model

FORMULA = "=HYPERLINK(1)"


@pytest.fixture
def live_model():
    return lender_model(cutoff={"probability": 0.7})


@pytest.fixture
def banded(services):
    """The version of a candidate that refers those in the middle, whom the live one declines."""
    model = lender_model(cutoff={"probability": 0.7, "grey_band": [0.4, 0.7]})
    services.registry.register(model, "tester")
    return model.version


def settings_between(old, new):
    outcome = {"outcome": {"column": "paid", "repaid": [1]}}
    policies = [parse_policy(outcome | tables) for tables in (old, new)]
    return list(_settings(*policies))


def test_a_change_that_swaps_no_approval_is_shown_and_exported(cli, services, banded, tmp_path):
    ids = [decide(services, GREY, reference=reference) for reference in (FORMULA, "007")]
    decide(services, GOOD)
    shown = cli("models", "compare", banded).stdout
    assert "declined to referred: 2 (66.7%)" in shown
    assert "cutoff.grey_band: not set before, [0.4, 0.7] now." in shown
    out = tmp_path / "changes.csv"
    cli("models", "compare", banded, "--out", out)
    assert [row[:4] for row in csv.reader(out.read_text().splitlines())][1:] == [
        [ids[1], "007", "declined", "referred"],
        [ids[0], f"'{FORMULA}", "declined", "referred"],
    ]
    assert "--force" in cli("models", "compare", banded, "--out", out, status=2).stderr


def test_with_no_change_the_table_has_only_its_header(cli, banded, tmp_path):
    cli("models", "compare", banded, "--out", tmp_path / "none.csv")
    assert (tmp_path / "none.csv").read_text().count("\n") == 1


@pytest.mark.parametrize(
    ("role", "rows"),
    [("admin", ["theirs", "own"]), ("submitter", ["own"]), ("analyst", None)],
)
def test_everybody_sees_the_counts_but_only_their_own_rows(
    app, services, client_as, banded, tmp_path, role, rows
):
    application = {"applicant": GREY, "reference": "own"}
    client_as("submitter", "dealer").post("/v1/decisions", json=application)
    decide(services, GREY, reference="theirs")
    client = app.test_client()
    visit(client, "/console").submit({"key": services.keys.create(role, "dealer")}, form=0)
    page = visit(client, f"/console/models/{banded}")
    assert "Declined to Referred 2 100.0%" in page.text
    assert "Cutoff: probabilities that are referred not set 0.4 to 0.7" in page.text
    assert ("Download for Excel" in page.links) == bool(rows)
    table = client.get(f"/console/models/{banded}/changes")
    if rows:
        assert [row["reference"] for row in csv.DictReader(io.StringIO(table.text))] == rows
        (tmp_path / "got.xlsx").write_bytes(client.get(page.links["Download for Excel"]).data)
        assert list(read_table(tmp_path / "got.xlsx").frame.reference) == rows
    else:
        assert table.status_code == 403


def test_each_changed_setting_has_its_value_before_and_after():
    old = {"tree": {"method": "cart"}, "inputs": {"net pay": {"min": 0, "codes": {}}}}
    new = {"inputs": {"net pay": {"fixed": True}, "debt": {"label": "Debt"}}}
    assert settings_between(old, new) == [
        ("tree.method", '"cart"', '"search"'),
        ('inputs."net pay".min', "0.0", "not set"),
        ('inputs."net pay".codes', "{}", "not set"),
        ('inputs."net pay".fixed', "false", "true"),
        ("inputs.debt.label", "not set", '"Debt"'),
    ]


def test_a_knockout_is_compared_with_the_one_of_its_name():
    pay, debt = ({"name": name, "input": name.lower(), "below": 1} for name in ("Pay", "Debt"))
    changed = settings_between({"knockouts": [pay]}, {"knockouts": [debt, pay | {"below": 2}]})
    assert [one for one in changed if "Debt" not in one.name] == [
        ("knockouts.Pay.below", "1.0", "2.0")
    ]
    (order,) = settings_between({"knockouts": [pay, debt]}, {"knockouts": [debt, pay]})
    assert order.after == '["Debt", "Pay"]'
