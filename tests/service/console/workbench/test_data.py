"""Starting a draft and settling its data, through the pages. Jobs run in this process."""

import tomllib
import zipfile
from io import BytesIO
from urllib.parse import urlencode

import msgspec
import numpy as np
import pandas as pd
import pytest

import loantree
from loantree.dataset import draft_policy
from loantree.policy import load_policy, policy_from, policy_in
from loantree.tables import read_table
from loantree_service.jobs import child
from loantree_service.jobs.files import MAX_FILE_BYTES, Files
from loantree_service.jobs.runners import Runners
from loantree_service.jobs.task import Work
from loantree_service.workbench import fitting
from loantree_service.workbench.drafts import Edit
from loantree_service.workbench.handover import Submit
from loantree_service.workbench.policy_text import with_values
from loantree_service.workbench.tree_edits import Grow
from tests.service.console.browsing import Page
from tests.service.console.workbench.conftest import ADA, DATA
from tests.service.letters.lender import lender_model

pytestmark = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)

HOME = "/console/workbench"
SORTED = {"Paid": "good", "Lost": "bad", "Open": "ignore", "1": "good", "0": "bad"}


def loans(rows=400, **more):
    """Made up. Each of `more` is a further column, as a function of whether the loan was paid."""
    rng = np.random.default_rng(0)
    score = rng.integers(500, 800, rows)
    paid = score + rng.normal(0, 60, rows) > 610
    columns = {
        "loan_id": [f"L{number}" for number in range(rows)],
        "score": np.where(np.arange(rows) % 20 == 0, -9, score),
        "income": rng.integers(20, 90, rows) * 100,
        "home": rng.choice(["own", "rent", "<b>boat</b>"], rows),
        "sex": rng.choice(["Male", "Female"], rows),
        "age": rng.integers(20, 80, rows),
        "status": np.where(np.arange(rows) % 40 == 1, "Open", np.where(paid, "Paid", "Lost")),
    }
    return pd.DataFrame(columns | {name: make(paid) for name, make in more.items()})


def csv(frame, **options):
    frame.to_csv(saved := BytesIO(), index=False, **options)
    return saved.getvalue()


@pytest.fixture
def work(services, tmp_path):
    return Work(services, tmp_path, print)


@pytest.fixture(autouse=True)
def jobs_run_here(work, monkeypatch):
    def wait(runners, job, seconds):
        if not job.finished:
            queue = runners.queue
            queue.claim(runner := queue.enlist(job.owner))
            state, result = child._run(work, job.kind, job.stored_task)
            assert state != "failed"
            queue.finish(runner, state, child._encode(result))
            queue.release(runner)
        return runners.queue.get(job.id)

    monkeypatch.setattr(Runners, "wait", wait)


class Desk:
    """Somebody at the workbench, who works on the draft that was last changed."""

    def __init__(self, look, drafts):
        self.look, self._drafts = look, drafts

    @property
    def draft(self):
        return self._drafts.all()[0]

    @property
    def policy(self):
        return tomllib.loads(self.draft.source.policy)

    def open(self, path="", at=None):
        query = f"?{urlencode({'at': at})}" if at else ""
        return self.look(f"{HOME}/{self.draft.id}/data{path}{query}")

    def start(self, content, name="loans.csv", **texts):
        files = {key: (BytesIO(text), f"{key}.txt") for key, text in texts.items()}
        return self.look(HOME).submit({"file": (BytesIO(content), name), **files}, "/from-file")

    def upload(self, content, name="loans.csv"):
        return self.open("/file").submit({"file": (BytesIO(content), name)}, "/upload")

    def choose(self, column="status", values=("Paid", "Lost", "Open"), **more):
        sorting = {f"is-{place}": SORTED[value] for place, value in enumerate(values)}
        said = {"value": list(values), "way": "repaid", **sorting, **more}
        return self.open("/outcome", column).submit(said, "/outcome")

    def ready(self, frame):
        self.start(csv(frame))
        return self.choose()

    def set(self, column, **said):
        return self.open("/column", column).submit(said, "/column")

    def settle(self, page, do, **more):
        return page.submit({"do": do, **more}, "/columns")


@pytest.fixture
def desk(look, drafts):
    return Desk(look, drafts)


def test_the_chosen_outcome_gets_the_policy_that_init_drafts(desk, work):
    page = desk.start(csv(frame := loans()), "<i>Loans.csv")
    counts = frame.status.value_counts()
    assert f"status Paid ({counts.Paid}) Lost ({counts.Lost}) Open (10)" in page.text
    assert page.text.index("status Paid") < page.text.index("sex ")
    page = desk.choose()
    stated = policy_from(target="status", repaid="Paid", bad="Lost", ignore="Open")
    table = read_table(work.path(desk.draft.source.file))
    lender = {("lender",): desk.policy["lender"]}  # the live model's
    assert desk.draft.source.policy == with_values(draft_policy(table, stated), lender)
    assert "may ask about 3 columns, and 3 are left out" in page.text
    assert "Its name says that it holds sex" in page.text
    assert "Dropped 10 rows whose outcome is to be ignored" in page.text
    assert "i" not in page.tags | desk.look(HOME).tags
    assert desk.look(HOME).follow("<i>Loans").text == page.text


def test_a_columns_bins_are_those_of_its_rows(desk):
    desk.ready(frame := loans())
    page, known = desk.open("/column", "home"), frame[frame.status != "Open"]
    for home, rows in known.groupby("home"):
        assert f"{home} {len(rows)} {(rows.status == 'Lost').mean():.1%}" in page.text
    assert "svg" in page.tags
    assert "b" not in page.tags


@pytest.mark.parametrize(
    ("said", "fault"),
    [
        ({"is-1": "good"}, "one bad"),
        ({"is-2": ""}, "Say of each value"),
        ({"way": ""}, "what this column records"),
        ({"product": "<auto>"}, "letters and digits"),
    ],
)
def test_a_faulty_outcome_is_shown_again_as_typed(desk, said, fault):
    desk.start(csv(loans()))
    page = desk.choose(**said)
    assert (page.status, fault in page.text, page.forms[-1][1]["is-0"]) == (422, True, "good")
    assert desk.policy.keys() == {"lender"}


def test_another_outcome_keeps_the_lenders_work_and_drops_the_old_column(desk, work):
    rng = np.random.default_rng(1)
    desk.ready(loans(ok=lambda paid: (paid ^ (rng.random(400) < 0.1)).astype(int)))
    desk.set("score", direction="higher", min="300")
    desk.set("ok", drop="1")
    Grow(Edit(desk.draft.id, desk.draft.last.number, "t", ADA), desk.draft.source.policy).run(work)
    page = desk.choose("ok", ["1", "0"], way="approve", product="auto")
    assert "ok: past decisions" in page.text
    policy = fitting.model(work, desk.draft.source).policy
    assert (policy.outcome.approve, policy.outcome.ignore) == (("1",), ())
    assert (policy.data.drop, policy.inputs["score"].min, policy.product) == (
        ("status",),
        300,
        "auto",
    )


def test_each_setting_of_a_column_reaches_the_policy_and_comes_back(desk):
    desk.ready(loans())
    codes = {"codes-0-meaning": "no file", "codes-0-use": "spared"}
    page = desk.set("score", direction="higher", min="300", max="1,000", blank="none", **codes)
    stated = desk.policy["inputs"]["score"]
    assert stated == {
        "label": "Score",
        "type": "number",
        "direction": "higher",
        "min": 300,
        "max": 1000,
        "blank": "none",
        "codes": {"-9": "no file"},
        "never_against": ["-9"],
    }
    revision = desk.draft.last.number
    page.submit(form="/column")
    assert desk.draft.last.number == revision
    desk.set("score", **{"codes-0-use": "number", "min": ""})
    stated = desk.policy["inputs"]["score"]
    assert (stated["not_codes"], stated.keys() & {"codes", "never_against"}) == ([-9], set())

    shown = desk.open("/column", "home").forms[-1][1]
    homes = [shown[f"ranks-{place}-category"] for place in range(3)]
    desk.set("home", **{"ranks-0-rank": "10", "ranks-2-rank": "9"})
    assert desk.policy["inputs"]["home"]["order"] == [homes[2], homes[0]]
    desk.set("income", direction="higher")
    assert "Order of the categories" not in desk.open("/column", "income").text
    desk.set("income", type="category")
    assert desk.policy["inputs"]["income"] == {"label": "Income", "type": "category"}


@pytest.mark.parametrize(
    ("column", "said", "fault"),
    [
        ("score", {"min": "low"}, "'low' is not a number"),
        ("score", {"min": "5", "max": "5"}, "above the lowest"),
        ("income", {"min": "50000"}, "check the bounds"),
        ("score", {"type": "flag"}, "is not 0 or 1"),
        ("home", {"ranks-0-rank": "1"}, "at least two categories"),
        ("age", {}, "Say why it may be used"),
    ],
)
def test_a_setting_that_cannot_stand_is_refused_and_kept_as_typed(desk, column, said, fault):
    desk.ready(loans())
    before, page = desk.draft.source, desk.set(column, **said)
    assert fault in page.text
    assert " = " not in page.text
    assert said.items() <= page.forms[-1][1].items()
    assert desk.draft.source == before


def test_a_codes_meaning_can_be_given_to_every_column_that_lacks_one(desk):
    coded = {
        name: lambda paid: np.where(np.arange(400) % 9, np.arange(400) % 70, -9) for name in "ab"
    }
    desk.ready(loans(**coded))
    desk.set("a", **{"codes-0-meaning": "never late"})
    desk.set("score", everywhere="y", **{"codes-0-meaning": "no file"})
    meanings = [desk.policy["inputs"][name]["codes"]["-9"] for name in ("score", "a", "b")]
    assert meanings == ["no file", "never late", "no file"]


def test_with_no_file_a_columns_form_keeps_what_it_does_not_show(desk, new_draft):
    inputs = '[inputs.job]\nnever_against = ["none"]\n[inputs.home]\norder = ["rent", "own"]\n'
    new_draft(f'[outcome]\ncolumn = "ok"\nrepaid = [1]\n{inputs}'.encode())
    before = desk.policy
    desk.set("job")
    desk.set("home")
    assert desk.policy == before


def test_the_tree_stops_asking_about_a_column_that_is_left_out(desk, work):
    desk.ready(loans(debt=lambda paid: np.arange(400) % 50 - 20 * paid + 20))
    Grow(Edit(desk.draft.id, desk.draft.last.number, "t", ADA), desk.draft.source.policy).run(work)
    assert "score" in fitting.model(work, desk.draft.source).asked
    assert "Left out score, and updated the tree" in desk.set("score", drop="1").text
    assert "score" not in fitting.model(work, desk.draft.source).asked


def test_bounds_that_leave_one_value_can_be_widened_again(desk):
    desk.ready(loans())
    assert "Dropped 370 rows with score below 5000" in desk.set("score", min="5000").text
    assert "Bad rate" in desk.set("score", min="").text


def test_only_a_lawful_column_can_be_brought_back(desk):
    desk.ready(loans())
    assert "cannot be overruled" in desk.open("/column", "sex").text
    action, fields = (page := desk.open("/column", "age")).forms[-1]
    page.forms[-1] = action.replace("age", "sex"), fields
    assert "may not be scored" in page.submit({"keep": "It predicts"}, "/column").text
    assert "kept (Validated in 2026)" in desk.set("age", keep="Validated in 2026").text
    page = desk.settle(desk.open(), "drop", column=["age", "home"])
    assert (desk.policy["data"]["drop"], desk.policy["inputs"]["age"]) == (["age", "home"], {})
    assert "may ask about 2 columns" in page.text


def test_a_leak_is_left_out_until_the_lender_says_how_it_is_known(desk):
    page = desk.ready(loans(**{'x "y"': lambda paid: paid * 7}))
    assert 'x "y" Alone, it gives the outcome away' in page.text
    assert "say how it is known" in desk.set('x "y"').text
    assert "kept (From the bureau)" in desk.set('x "y"', keep="From the bureau").text


def test_each_thing_that_stops_training_has_its_way_on(desk):
    desk.ready(loans())
    later = loans(
        tell=lambda paid: paid * 7,
        sample_weight=lambda paid: paid * 4 + 1,
        pension_income=lambda paid: np.arange(400) * 3,
        opened=lambda paid: ["01/02/2024", "03/04/2024"] * 200,
    )
    later = later.drop(columns="home").astype({"income": str}).replace({"status": {"Open": "Due"}})
    later.loc[7, "income"] = "12o0"
    page = desk.upload(csv(later))
    assert "lacks 1 column of the policy home" in page.text
    assert "need sorting" in desk.settle(page, "forget").text
    page = desk.choose(value=["Paid", "Lost", "Due"])
    assert "Is sample_weight a sampling weight?" in page.text
    page = page.submit(form="/loan")
    assert "Line 9, column 'income': '12o0' is not a number" in page.text
    page = desk.settle(page, "code")
    assert "tell gives the outcome away" in page.text
    page = desk.settle(page, "drop")
    assert "Is pension_income counted as income?" in page.text
    page = desk.settle(page, "drop").submit({"date": "opened", "amount": "income"}, "/loan")
    assert "Is the month or the day first?" in page.text
    page = page.submit({"date_order": "day-first"}, "/reading")
    assert "?" not in page.text
    assert desk.policy["data"] == {
        "drop": ["tell", "pension_income"],
        "weight": "sample_weight",
        "date": "opened",
        "amount": "income",
        "date_order": "day-first",
    }


def test_the_policy_is_drafted_once_a_doubtful_decimal_mark_is_settled(desk):
    desk.start(csv(loans(used=lambda paid: [f"1.{n + 100}" for n in range(400)]), sep=";"))
    page = desk.choose(product="auto")
    assert "Which is the decimal mark?" in page.text
    assert "Next: the tree" in page.submit({"decimal": ","}, "/reading").text
    assert (desk.policy["product"], desk.policy["data"]["decimal"]) == ("auto", ",")
    assert desk.policy["inputs"]["score"]["label"] == "Score"


def test_an_encoding_is_asked_for_and_forgotten_with_its_file(desk):
    frame = loans().replace("own", "café")
    page = desk.start(csv(frame, encoding="cp1252"))
    assert "loans.csv could not be read. Line" in page.text
    assert "café" in page.submit(form="/reading").text
    assert "café" in desk.upload(csv(frame)).text


def test_a_workbooks_sheet_is_chosen_and_then_stated(desk):
    with pd.ExcelWriter(saved := BytesIO()) as workbook:
        loans(9)[["status", "sex"]].to_excel(workbook, sheet_name="Notes", index=False)
        loans().to_excel(workbook, sheet_name="<b>Loans", index=False)
    page = desk.start(saved.getvalue(), "book.xlsx")
    assert "9 rows, 2 columns" in page.text
    assert "400 rows" in page.submit({"sheet": "<b>Loans"}, "/reading").text
    assert "Next: the tree" in desk.choose().text


def test_a_file_that_cannot_be_read_says_why_and_another_takes_its_place(desk, services):
    assert "loans.csv is empty" in desk.start(b"").text
    assert "no rows below its header" in desk.start(b"a,b\n").text
    assert "It is damaged" in desk.upload(b"PAR1", "loans.parquet").text
    with zipfile.ZipFile(saved := BytesIO(), "w") as archive:
        archive.writestr("loans.csv", csv(loans()))
    assert "400 rows" in desk.upload(saved.getvalue(), "loans.zip").text
    assert "400 rows" in desk.upload(loans().to_parquet(), "loans.parquet").text
    kept = Files(services.database).of(desk.draft.id)
    assert [one.name for one in kept] == ["loans.zip", "loans.parquet"]
    page = desk.open().submit(form="/undo").submit(form="/undo")
    assert "no longer kept" in page.text


def test_a_file_without_the_outcome_asks_for_another(desk):
    desk.ready(loans())
    assert (
        "has no column status" in desk.upload(csv(loans().rename(columns={"status": "end"}))).text
    )
    assert "Next: the tree" in desk.choose("end").text


def test_a_file_over_the_limit_leads_back_to_its_form(desk, drafts):
    client, too_long = desk.look(HOME).client, {"CONTENT_LENGTH": str(MAX_FILE_BYTES + 1)}
    page = Page(client, client.post(f"{HOME}/from-file", environ_overrides=too_long))
    assert (page.status, page.links["Choose another file"], drafts.all()) == (413, HOME, [])
    assert "over 200 MB" in page.text


def test_a_policy_and_an_outline_come_with_the_file(desk, drafts):
    rows, policy = (DATA / "applicants.csv").read_bytes(), (DATA / "policy.toml").read_bytes()
    outline = b"income < 3 -> declined  # ours\notherwise -> cutoff\n"
    assert "not valid TOML" in desk.start(rows, policy=b"a =").text
    assert "the outline, line 1" in desk.start(rows, policy=policy, outline=b"what").text.lower()
    assert "needs the policy" in desk.start(rows, outline=outline).text
    assert drafts.all() == []
    assert "Next: the tree" in desk.start(rows, policy=policy, outline=outline).text
    source = desk.draft.source
    assert (source.policy, source.outline) == (policy.decode(), outline.decode())
    assert not desk.draft.last.undo


def test_the_sample_is_a_made_up_product_of_its_own(desk):
    assert "8,000 rows" in desk.look(HOME).submit(form="/from-sample").text
    assert (desk.policy["sample"], desk.policy["product"]) == (True, "sample")


def test_a_draft_of_rules_takes_a_file_later_and_keeps_its_rules(desk, drafts):
    assert desk.look(HOME).submit({"product": "a/<"}, "/from-rules").status == 422
    desk.look(HOME).submit({"product": "auto"}, "/from-rules")
    assert "needs no file" in desk.open().text
    rule = '[[knockouts]]  # the board’s\nname = "Low"\ninput = "income"\nbelow = 2100\n'
    draft = desk.draft
    source = msgspec.structs.replace(draft.source, policy=draft.source.policy + rule)
    drafts.save(Edit(draft.id, 1, "t", ADA), source, "Added a rule")
    desk.upload(csv(loans()))
    assert "Next: the tree" in desk.choose().text
    assert (rule in desk.draft.source.policy, desk.policy["product"]) == (True, "auto")


def from_live(desk, services):
    version = {"version": services.registry.live_version()}
    return desk.look(HOME).submit(version, "/from-model")


def test_a_live_models_draft_has_its_policy_in_its_own_commented_file(desk, services, tmp_path):
    (path := tmp_path / "policy.toml").write_text((DATA / "policy.toml").read_text())
    settings = {"policy": str(path), "max_depth": 3}
    model = loantree.train(DATA / "applicants.csv", **settings)
    services.registry.register(model, "ann", {"recipe": {"data": "", "settings": settings}})
    services.registry.promote(model.version, "ann")
    path.write_text(path.read_text().replace("max = 80", "max = 9") + "[profit]\ngain=1\nloss=1\n")
    assert "Add a file of past loans" in from_live(desk, services).text
    source = desk.draft.source
    assert source.policy.startswith("# The policy for applicants.csv")
    again = loantree.train(DATA / "applicants.csv", policy=policy_in(source.policy))
    assert (again.version, desk.draft.about.base) == (model.version, model.version)
    assert f"exported from {model.version}" in source.outline


@pytest.mark.parametrize("live_model", [loantree.build(DATA / "auto.toml")])
def test_a_live_model_of_rules_is_made_again_by_its_draft(desk, services, work, live_model):
    from_live(desk, services)
    assert fitting.final_model(work, desk.draft.source).version == live_model.version


def test_the_next_draft_gets_the_texts_and_a_copy_of_the_file(desk, services, drafts, work):
    desk.start((DATA / "applicants.csv").read_bytes(), policy=(DATA / "policy.toml").read_bytes())
    Grow(Edit(desk.draft.id, 2, "t", ADA), desk.draft.source.policy).run(work)
    first = desk.draft
    Submit(Edit(first.id, first.last.number, "s", ADA), "").run(work)
    services.registry.promote(version := fitting.final_model(work, first.source).version, "ann")
    from_live(desk, services)
    drafts.delete(first.id)
    source = desk.draft.source
    assert (source.policy, f"exported from {version}" in source.outline) == (
        first.source.policy,
        True,
    )
    assert fitting.final_model(work, source).version == version
    assert "With its file" not in desk.look(HOME).text


def test_only_a_first_run_points_to_the_workbench(signed_in, services, sample_model, cli):
    def pointers():
        said = cli("welcome", DATA / "applicants.csv", DATA / "policy.toml").stdout
        return "Workbench" in said, "Open the workbench" in signed_in("analyst")("/console").links

    services.registry.adopt(sample_model, "ann")
    assert pointers() == (True, True)
    assert "Open the workbench" not in signed_in("reviewer")("/console").links
    real = loantree.build(msgspec.structs.replace(load_policy(DATA / "auto.toml"), sample=False))
    services.registry.adopt(real, "ann")
    assert pointers() == (False, False)


def test_the_outcomes_form_sets_and_clears_the_performance_window(desk):
    desk.start(csv(loans()))
    for window in ("0", "481", "1.5", "²"):
        assert "whole number of months" in desk.choose(window=window).text
    desk.choose(window=" 24")
    assert desk.policy["outcome"]["window_months"] == 24
    assert desk.open("/outcome", "status").forms[-1][1]["window"] == "24"
    desk.choose(window="")
    assert "window_months" not in desk.policy["outcome"]


def test_a_new_draft_has_the_lender_of_a_live_model_that_is_no_sample(desk, services):
    services.registry.adopt(lender_model(sample=True), "tester")
    desk.look(HOME).submit({"product": "card"}, "/from-rules")
    assert "lender" not in desk.policy
    services.registry.adopt(real := lender_model(sample=False, product="auto"), "tester")
    desk.look(HOME).submit({"product": "card"}, "/from-rules")
    assert policy_in(desk.draft.source.policy).lender == real.policy.lender
    desk.ready(loans())
    assert policy_in(desk.draft.source.policy).lender == real.policy.lender
    assert "score" in desk.policy["inputs"]
    desk.start(csv(loans()), policy=b'[lender]\nname = "Other"\n')
    assert desk.policy["lender"] == {"name": "Other"}
