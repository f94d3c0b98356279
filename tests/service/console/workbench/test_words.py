import tomllib
from datetime import date

import pytest
from msgspec.structs import replace

import loantree
from loantree import FieldsError
from loantree.outline import to_outline
from loantree.policy import policy_in
from loantree_service.jobs.task import Work
from loantree_service.letters import readiness
from loantree_service.letters.letter import as_text
from loantree_service.workbench.drafts import Edit
from loantree_service.workbench.policy_text import with_values
from loantree_service.workbench.previews import ReadPreview
from loantree_service.workbench.rewording import DescribeInputs, WordLetters, WordReasons
from loantree_service.workbench.starting import start_from
from loantree_service.workbench.words import ReadWords, model_of
from tests.service.console.workbench.conftest import ADA, DATA

pytestmark = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)

POLICY = b"""# Written by hand.
[outcome]
column = "ok"
approve = [1]

[inputs."<B>Debt</B>"]  # spelt otherwise than in the file
direction = "lower"

[inputs.monthly_income]
codes = { "-9" = "" }
"""
LENDER = {"lender.name": "Oak", "lender.address": ["1 Oak St"], "lender.agency": "ncua"}


def loans():
    rows = ["name,loan_id,monthly_income,<b>debt</b>,ok"]
    for n in range(200):
        income, debt = -9 if n % 10 == 0 else 1000 + n * 37 % 60 * 100, n * 13 % 80
        rows.append(f"Pat Doe{n},LN{n:05},{income},{debt},{int(income >= 3000 and debt < 50)}")
    return "\n".join(rows).encode()


def defaults(draft):
    return {row.id: row.text for row in draft.words.reasons if row.needed}


class Bench:
    """A draft whose tasks run in this process."""

    def __init__(self, draft, drafts, work):
        self.id, self._drafts, self._work = draft.id, drafts, work
        self.base = draft.about.base

    @property
    def source(self):
        return self._drafts.get(self.id).source

    @property
    def model(self):
        return model_of(self._work, self.source, self.base)

    @property
    def words(self):
        return ReadWords(self.source, self.base).run(self._work)

    def reason(self, start):
        return next(row for row in self.words.reasons if row.text.startswith(start))

    def do(self, task, *values, **more):
        seen = self._drafts.get(self.id).last.number
        task(Edit(self.id, seen, "token", ADA), self.base, *values, **more).run(self._work)

    def preview(self, pick, number=1):
        return ReadPreview(self.source, self.base, pick, number, date(2027, 1, 4)).run(self._work)


@pytest.fixture
def bench(new_draft, drafts, services, tmp_path):
    return lambda *texts: Bench(new_draft(*texts), drafts, Work(services, tmp_path, len))


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grown")
    (folder / "loans.csv").write_bytes(loans())
    (folder / "policy.toml").write_bytes(POLICY)
    model = loantree.train(folder / "loans.csv", policy=folder / "policy.toml")
    return POLICY, loans(), to_outline(model).encode()


def test_each_reason_is_counted_and_its_rows_get_letters_that_give_it(bench, grown):
    draft = bench(*grown)
    counts = {row.text: row.rows for row in draft.words.reasons}
    cells = [line.split(",") for line in loans().decode().splitlines()[1:]]
    assert counts == {
        "<b>debt</b> is too high": sum(int(one[3]) >= 50 for one in cells),
        "Monthly income is too low": sum(0 < int(one[2]) < 3000 for one in cells),
        "Monthly income: reported as code -9": 20,
    }
    for row in draft.words.reasons:
        previews = [draft.preview(row.id, number) for number in (1, 2, row.rows + 1)]
        assert previews[0] == previews[2]
        assert previews[0].count == row.rows
        assert all(f"{row.text}." in as_text(one.letter).decode() for one in previews)
        assert not any(word in repr(previews) for word in ("Pat Doe", "LN00", "[policy."))
    assert draft.reason("Monthly income:").doubt


def test_three_changes_complete_the_letters_and_leave_the_tree_alone(bench, grown):
    draft = bench(*grown)
    tree, income = draft.model.tree, draft.reason("Monthly income is")
    assert income.needed
    assert income.suggestion == "Income insufficient for amount of credit requested"
    typed = {income.id: income.suggestion, draft.reason("Monthly income:").id: "1. No income found"}
    draft.do(WordReasons, defaults(draft) | typed)
    draft.do(DescribeInputs, {}, rest="own_records", likely=True)
    draft.do(WordLetters, LENDER, "Named the lender", has_model=True)
    assert readiness.unstated(draft.model) == {}
    assert not any(row.needed or row.doubt for row in draft.words.reasons)
    assert draft.model.tree == tree
    assert "# spelt otherwise" in draft.source.policy
    assert tomllib.loads(draft.source.policy)["inputs"] == {
        "<B>Debt</B>": {
            "direction": "lower",
            "reason_high": "<b>debt</b> is too high",
            "source": "own_records",
        },
        "monthly_income": {
            "codes": {"-9": ""},
            "reason_low": income.suggestion,
            "reason_for": {"-9": "No income found"},
            "hmda_code": 1,
            "source": "applicant",
        },
    }


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("You are divorced", "marital status"),
        ("Does not meet our standards", "Name the factor"),
        ("", "reason of its own"),
        ("Repossession", "reason of its own"),
        ("long " * 101, "500 characters"),
    ],
)
def test_a_wording_that_cannot_be_a_reason_is_refused(bench, text, fault):
    draft = bench("auto.toml")
    before = draft.source
    with pytest.raises(FieldsError, match=fault):
        draft.do(WordReasons, {draft.reason("We do not lend").id: text})
    assert draft.source == before


def test_a_passage_that_loses_a_required_statement_is_refused(bench):
    with pytest.raises(FieldsError, match="It must say"):
        bench("auto.toml").do(WordLetters, {"letters.wording.ecoa": "We are fair."}, "", True)


def test_rules_alone_preview_somebody_made_up_for_each_rule_and_each_kind_of_letter(bench):
    draft = bench("auto.toml")
    rules = [row for row in draft.words.reasons if row.is_rule]
    assert len(rules) == 5
    for row in rules:
        preview = draft.preview(row.id)
        (reasons,) = (one.lines for one in preview.letter.blocks if one.style == "numbers")
        assert (preview.made_up, reasons) == (True, (f"{row.text}.",))
    assert draft.preview("offer").letter.kind == "counteroffer"
    assert draft.preview("incomplete").letter.kind == "incomplete"
    assert draft.preview("approved").letter is None


def test_a_live_model_with_no_file_takes_new_words_and_nothing_more(services, drafts, tmp_path):
    (live,) = services.registry.list()
    work = Work(services, tmp_path, len)
    draft = Bench(start_from(services, ADA, live, with_file=False), drafts, work)
    row = next(one for one in draft.words.reasons if not one.is_rule)
    draft.do(WordReasons, {row.id: "Debts are too high"})
    assert b"Debts are too high." in as_text(draft.preview(row.id).letter)
    assert draft.model.is_rewording_of(services.registry.get(live.version))
    policy = with_values(draft.source.policy, {("cutoff",): {"probability": 0.123}})
    assert ReadWords(replace(draft.source, policy=policy), draft.base).run(work) is None


def field(page, start, value=None):
    sent = page.forms[-1][1]
    return next(name for name in sent if name.startswith(start) and value in (None, sent[name]))


def test_the_pages_take_a_draft_from_gaps_to_a_complete_letter(new_draft, grown, look, drafts):
    draft = new_draft(*grown)
    page = look(f"/console/workbench/{draft.id}/words")
    assert "Word 2 reasons" in page.text
    assert "<b>debt</b> is too high" in page.text
    assert "b" not in page.tags
    for words in ("<b>debt</b> is too high", "Monthly income", "Your name", "Your federal agency"):
        anchor = page.links[words].partition("#")[2]
        assert f'id="{anchor}"' in look(page.links[words].partition("#")[0]).response.text

    refused = page.submit({field(page, "reason."): "Applicant is pregnant"}, "/words")
    assert refused.status == 422
    assert "may not be a ground" in refused.text
    assert field(refused, "reason.", "Applicant is pregnant")
    picks = [name for name in page.forms[-1][1] if name.startswith("pick.")]
    chosen = dict.fromkeys(picks, "Excessive obligations in relation to income")
    page = refused.submit(chosen, "/words").follow("Inputs and sources")
    page = page.submit({"rest": "credit_report"}, "/inputs").follow("Your details")
    lender = {"lender.name": "<i>Oak</i>", "lender.address": "1 Oak St\r\nTown", "agency.ftc": "y"}
    refused = page.submit(lender | {"agency.name": "State office"}, "/lender")
    assert (refused.status, refused.forms[-1][1]["lender.name"]) == (422, "<i>Oak</i>")
    page = refused.submit({"agency.address": "2 Main St"}, "/lender").follow("Letter settings")
    assert page.submit({"letters.days_to_complete": "0"}, "/letters").status == 422
    page = page.submit({"letters.thresholds": "y"}, "/letters")
    assert "The letters are complete" in page.text
    assert tomllib.loads(drafts.get(draft.id).source.policy)["letters"] == {"thresholds": True}

    page = page.follow("Read a letter").follow("Next")
    assert "Applicant 2 of" in page.text
    assert "Federal Trade Commission" in page.text
    assert "State office, 2 Main St" in page.text
    assert "[Credit bureau]" in page.text
    assert not {"b", "i"} & page.tags
    assert "No applicant was found" in look(f"{page.path}?at=%00&n={10**30}").text


def test_sending_a_form_again_keeps_a_colleagues_change(new_draft, look, drafts):
    draft = new_draft("auto.toml")
    mine, theirs = (look(f"/console/workbench/{draft.id}/words/lender") for _ in range(2))
    theirs.submit({"lender.phone": "555-0199", "agency.cfpb": "y"}, "/lender")
    del mine.forms[-1][1]["sample"]
    refused = mine.submit({"lender.signer": "Ada"}, "/lender")
    assert refused.status == 409
    assert refused.submit(form="/lender").status == 200
    policy = policy_in(drafts.get(draft.id).source.policy)
    assert (policy.lender.phone, policy.lender.signer) == ("555-0199", "Ada")
    assert (policy.lender.agency, policy.sample) == (("cfpb", "ftc"), False)


@pytest.mark.parametrize(
    ("texts", "action"),
    [
        ((b"",), "Add a rule"),
        ((b"", "applicants.csv"), "Choose the outcome"),
        (("policy.toml", "applicants.csv"), "Grow the tree"),
    ],
)
def test_a_draft_with_no_reasons_yet_says_what_comes_first(new_draft, look, texts, action):
    path = f"/console/workbench/{new_draft(*texts).id}/words"
    assert all(action in look(path + tab).links for tab in ("", "/inputs", "/preview"))
    assert all(look(path + tab).status == 200 for tab in ("/lender", "/letters"))


TIERED = b"""
[data]
amount = "amount"
term = "term"
[inputs.amount]
type = "number"
min = 0
[inputs.term]
type = "number"
[inputs.score]
type = "number"
[pricing]
qualifying_rate = 10
[[knockouts]]
name = "Low"
input = "score"
below = 500
[[tiers]]
name = "A"
all = [{input = "payment", below = 500}, {input = "score", at_least = 700}]
rate = 5
max_amount = 40000
[[tiers]]
name = "B"
rate = 9
max_amount = 10000
"""


def test_what_only_a_rate_sheet_asks_can_be_worded_and_previewed(bench):
    draft = bench(TIERED)
    assert [row.subject for row in draft.words.reasons if row.is_fixed] == ["Monthly payment"]
    draft.do(WordReasons, defaults(draft))
    draft.do(DescribeInputs, {}, rest="applicant")
    draft.do(WordLetters, LENDER, "Named the lender", has_model=True)
    assert readiness.unstated(draft.model) == {}
    for row in draft.words.reasons:
        assert f"{row.text}." in as_text(draft.preview(row.id).letter).decode()


def test_wording_that_came_with_the_policy_is_flagged_in_each_step(new_draft, look):
    policy = (DATA / "auto.toml").read_bytes().replace(b'"Repossession"', b'"You are divorced"')
    policy = policy.replace(b"Credit history is too short", b"You are pregnant")
    path = f"/console/workbench/{new_draft(policy).id}"
    assert "You are divorced" in look(f"{path}/words").links
    for step in ("words", "policy", "handover"):
        assert "This refers to marital status" in look(f"{path}/{step}").text
