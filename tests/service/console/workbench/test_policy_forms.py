"""The policy's forms, with their jobs run in this process."""

import tomllib
from functools import cache

import pandas as pd
import pytest
from msgspec.structs import replace

import loantree
from loantree import FieldsError
from loantree.evaluation import policy_effects
from loantree.outline import to_outline
from loantree.policy import policy_in
from loantree_service.jobs.task import Work
from loantree_service.workbench import fitting
from loantree_service.workbench.policy_fields import Typed
from loantree_service.workbench.policy_parts import PARTS
from loantree_service.workbench.policy_refusals import at_fields
from loantree_service.workbench.policy_tasks import PolicyFigures
from loantree_service.workbench.policy_trial import checked
from tests.service.console.workbench.conftest import DATA
from tests.service.harness import empty_store


@pytest.fixture
def settings(tmp_path):
    with empty_store("sqlite", tmp_path / "home") as settings:
        yield settings


@cache
def small_book():
    return b"".join((DATA / "book.csv").read_bytes().splitlines(keepends=True)[:1500])


class Editor:
    """Sends a form as its page would: with every field, filled in or not."""

    def __init__(self, work, source):
        self.work, self.source = work, source

    @property
    def policy(self):
        return policy_in(self.source.policy)

    def figures(self):
        return PolicyFigures(self.source).run(self.work)

    def part(self, at):
        table, _, name = at.partition(":")
        return PARTS[table](self.source.policy, table, name)

    def save(self, at, fields=None, **more):
        """The faults by field, which are empty if it was saved."""
        part = self.part(at)
        typed = part.shown() | (fields or {}) | more
        try:
            text, _ = part.removed() if "remove" in typed else part.changed(Typed(typed))
            with at_fields(self.source.policy, {} if "remove" in typed else typed):
                self.source = checked(self.work, self.source, text)
        except FieldsError as error:
            return error.fields
        return {}


@pytest.fixture
def editor(services, new_draft, tmp_path):
    def make(*parts):
        return Editor(Work(services, tmp_path, lambda _: None), new_draft(*parts).source)

    return make


@pytest.fixture
def book(editor):
    return editor("book.toml", small_book())


@pytest.fixture
def grown(book):
    outline = to_outline(fitting.model(book.work, book.source))
    book.source = replace(book.source, outline=outline)
    return book


def when(name, test, value="", row="c0"):
    return {f"{row}-input": name, f"{row}-test": test, f"{row}-value": value}


@pytest.mark.parametrize("sample", ["book.toml", "auto.toml"])
def test_a_form_that_is_sent_as_shown_changes_nothing(sample):
    text = (DATA / sample).read_text()
    tables = tomllib.loads(text)
    parts = [(table, "") for table in ("tiers", "pricing", "counteroffer", "cutoff", "text")]
    for table in ("knockouts", "referrals", "adjustments"):
        parts += [(table, rule["name"]) for rule in tables.get(table, [])]
    parts += [(table, name) for table in ("ratios", "totals") for name in tables.get(table, {})]
    parts += [("inputs", name) for name, one in tables["inputs"].items() if "type" in one]
    for table, name in parts:
        part = PARTS[table](text, table, name)
        assert part.changed(Typed(part.shown()))[0] == text, (table, name)


def test_a_product_is_built_from_nothing_and_each_step_is_saved(editor):
    draft = editor(b"")
    number = {"type": "number", "unit": "$"}
    tiers = {"t0-name": "Prime", "t0-rate": "7.5%", "t0-max_amount": "$30,000", "amount": "amount"}
    tiers |= when("income", "at_least", "6,000", "t0-c0")
    tiers |= {"t1-name": "Rest", "t1-rate": "12", "t1-max_amount": "20,000"}
    for at, fields in [
        *(("inputs", {"name": name, **number}) for name in ("amount", "wages", "tips", "debt")),
        ("inputs", {"name": "state", "type": "category", "values": 'OH, KY\r\n"Lee, VA"'}),
        ("inputs", {"name": "repossession", "type": "flag"}),
        ("totals", {"name": "Income", "c0-input": "wages", "c1-input": "tips", "c1-optional": "1"}),
        ("ratios", {"name": "Debt ratio", "c0-input": "debt", "over": "income", "percent": "on"}),
        ("knockouts", {"name": "Too much debt", **when("debt_ratio", "above", "43")}),
        ("knockouts", {"name": "Out of area", **when("state", "none_of", 'OH, "Lee, VA"')}),
        ("referrals", {"name": "Repossessed", **when("repossession", "yes")}),
        ("tiers", tiers),
        ("adjustments", {"name": "Small", "add": "0.5", **when("amount", "below", "5000")}),
        ("pricing", {"approval_days": "30"}),
        ("counteroffer", {"minimum": "1,000", "days": "15"}),
    ]:
        assert draft.save(at, fields) == {}, at
        assert not draft.figures().problem
    model = loantree.build(draft.policy)
    good = {"amount": 4000, "wages": 6500, "debt": 900, "state": "Lee, VA", "repossession": False}
    assert (model.decide(good).terms.tier, model.decide(good).terms.rate) == ("Prime", 8)
    assert model.verdict(good | {"repossession": True}) == "referred"
    declined = model.decide(good | {"debt": 3000, "state": "KY"})
    assert [one.text for one in declined.reasons] == ["Too much debt", "Out of area"]


def test_tiers_are_reordered_removed_and_added_at_once_with_their_comments():
    text = (DATA / "book.toml").read_text()
    text = text.replace('[[tiers]]\nname = "C"', '# thin\n[[tiers]]\nname = "C"')
    part = PARTS["tiers"](text, "tiers")
    edits = {"t1-remove": "on", "t2-name": "Rest", "t3-name": "Top", "t3-place": "1"}
    text, _ = part.changed(
        Typed(part.shown() | edits | {"t3-rate": "5", "t3-min_probability": "99"})
    )
    assert [tier.name for tier in policy_in(text).tiers] == ["Top", "A", "Rest"]
    assert '# thin\n[[tiers]]\nname = "Rest"' in text


def test_rules_are_counted_with_no_tree_and_warned_of_with_one(grown):
    assert not grown.save("referrals", when("bankruptcies", "above", "1"), name="Twice")
    both = when("housing", "one_of", "rent") | when("credit_used", "above", "70", "c1")
    assert not grown.save("referrals", both, name="Stretched")
    assert "is hidden by the knock-out" in grown.figures().warnings["referrals:Twice"]

    grown.source = replace(grown.source, outline="")
    rows = fitting.working_rows(grown.work, grown.source)
    frame = rows.frame.iloc[rows.positions]
    used = pd.to_numeric(frame["credit_used"].astype(str).str.rstrip("%"), errors="coerce")
    met = frame[(frame["housing"] == "rent") & (used > 70)]
    touched = grown.figures().touched["referrals:Stretched"]
    assert touched.rows == len(met) > 0
    assert touched.bad_rate == pytest.approx((met["status"] == "Charged Off").mean())


def test_on_many_rows_the_tiers_are_estimated_and_say_so(grown, monkeypatch):
    exact = grown.figures().touched
    monkeypatch.setattr(policy_effects, "ROWS_WALKED", 700)
    sampled = grown.figures().touched
    assert sampled["knockouts:Bankruptcy"] == exact["knockouts:Bankruptcy"]
    for tier in ("tiers:A", "tiers:B", "tiers:C"):
        assert (exact[tier].estimate, sampled[tier].estimate) == (False, True)
        assert sampled[tier].rows == pytest.approx(exact[tier].rows, rel=0.2, abs=20)


def test_each_point_of_the_chart_gives_its_own_figures_when_chosen(grown):
    assert not grown.save("cutoff", gain="10", loss="50")
    choices = grown.figures().choices
    assert len(choices) > 2
    for choice in choices:
        text, _ = grown.part("cutoff").changed(Typed({"point": str(choice.probability)}))
        source = replace(grown.source, policy=text)
        rows = fitting.working_rows(grown.work, source)
        approved = fitting.model(grown.work, source).score(rows).approved
        earned = rows.columns["loan_amount"].numbers * (rows.good * 0.6 - 0.5)
        assert (choice.approval_rate, choice.bad_rate, choice.profit) == pytest.approx(
            (approved.mean(), 1 - rows.good[approved].mean(), earned[approved].sum() / rows.rows)
        )


def test_an_input_that_the_file_lacks_is_saved_before_its_first_rule(grown):
    assert not grown.save("inputs", name="state", type="category", values="OH, KY")
    figures = grown.figures()
    assert [one.name for one in figures.inputs if one.idle] == ["state"]
    assert figures.choices
    with pytest.raises(loantree.PolicyError, match="add a rule that uses it"):
        fitting.final_model(grown.work, grown.source)
    assert not grown.save("knockouts", when("state", "none_of", "OH"), name="Out of area")
    assert "state" in fitting.model(grown.work, grown.source).inputs
    assert "knockouts:Out of area" not in grown.figures().touched


def test_a_broken_draft_shows_why_and_can_be_mended_by_steps(editor):
    rule = '[[knockouts]]\nname = "{0}"\ninput = "{0}"\nbelow = 1\n'
    draft = editor((rule.format("a") + rule.format("b")).encode())
    assert "no file shows" in draft.figures().problem
    assert not draft.save("inputs:a", type="number")
    assert not draft.save("inputs:b", type="number")
    assert not draft.figures().problem


RULE = {"name": "New"}
RATIO = {"name": "New", "c0-input": "monthly_debt", "c0-value": "1", "over": "monthly_income"}
ON_THE_BOOK = [
    ("knockouts", {"name": "Bankruptcy", **when("term", "above", "1")}, "name", "another knock"),
    ("knockouts", {"name": "Fraud alert", **when("term", "above", "90")}, "name", "referral rule"),
    ("knockouts", RULE | when("term", "above", "many"), "c0-value", "enter a number"),
    ("knockouts", RULE | when("housing", "above", "1"), "c0-test", "is not a number"),
    ("knockouts", RULE | when("housing", "one_of", "rnt"), "c0-value", "did you mean “rent”"),
    ("knockouts", RULE | when("term", "none_of", "36"), "c0-test", "is a number"),
    ("knockouts", RULE | when("term", "one_of", "36"), "c0-value", "no special code “36”"),
    ("knockouts", RULE | when("term", "yes"), "c0-test", "not a yes or no"),
    ("knockouts", RULE | when("age", "above", "70"), "c0-test", "only be tested for a minimum"),
    ("knockouts", RULE | when("age", "below", "25"), "c0-value", "of 25 is not allowed"),
    ("referrals", RULE | when("age", "below", "25"), "c0-input", "holds age"),
    ("knockouts", RULE | when("term", "above", "1"), "c0-value", "decline every row"),
    (
        "knockouts",
        RULE | when("term", "above", "40") | when("credit_score", "above", "800", "c1"),
        "c1-test",
        "against the direction of Credit score",
    ),
    ("adjustments", RULE | when("term", "above", "40") | {"add": "0"}, "add", "points to add"),
    ("adjustments", RULE | when("term", "above", "40") | {"add": "500"}, "add", "100 or less"),
    ("tiers", {"t1-rate1": "8"}, "t1-rate1", "lower than the rate of “A” for a term of 60"),
    ("tiers", {"t2-max_amount": ""}, "t2-max_amount", "no higher than that of “A”"),
    ("tiers", {"t2-max_amount": "0"}, "t2-max_amount", "above zero"),
    ("tiers", {"t2-min_probability": "80"}, "t2-min_probability", "the last tier"),
    ("tiers", {"t1-min_probability": ""}, "t1-min_probability", "who qualifies"),
    ("tiers", {"t1-rate": "9"}, "t1-rate", "not both"),
    ("tiers", {"t1-name": "A"}, "t1-name", "another tier"),
    ("tiers", {"term1": "36"}, "term0", "the same term"),
    ("tiers", {"term": ""}, "term", "choose which input"),
    ("ratios", RATIO | {"name": "Purpose"}, "name", "has that name"),
    ("ratios", RATIO | {"name": "Grade"}, "name", "a column has that name"),
    ("ratios", RATIO | {"c0-value": "0"}, "c0-value", "cannot be zero"),
    ("ratios", RATIO | {"direction": "higher"}, "direction", "the directions disagree"),
    ("ratios", RATIO | {"over": "grade", "positive": ""}, "positive", "turn the ratio around"),
    ("ratios", RATIO | {"over": "age"}, "over", "holds age"),
    ("ratios:debt_to_income", {"remove": "1"}, "", "Change or remove that first"),
    ("pricing", {"approval_days": "1.5"}, "approval_days", "a whole number"),
    ("pricing", {"approval_days": "400"}, "approval_days", "365 or less"),
    ("counteroffer", {"input": "grade"}, "input", "the loan's amount or its term"),
    ("cutoff", {"low": "90"}, "high", "must end above"),
    ("cutoff", {"value": "0"}, "value", "above zero"),
    ("cutoff", {"gain": "10"}, "loss", "both, or neither"),
    ("text", {"text": "[cutoff]\r\nprobability = 70%"}, "text", "write no %"),
    ("text", {"text": "a = " + "[" * 5000}, "text", "too many brackets"),
]
ON_RULES_ALONE = [
    ("knockouts", RULE | when("state", "one_of", "OHH"), "c0-value", "did you mean “OH”"),
    ("knockouts", RULE | when("state", "one_of", "OH, KY"), "c0-value", "nobody could be"),
    ("inputs", {"name": "State", "type": "flag"}, "name", "has that name"),
    ("inputs:loan_amount", {"max": "5"}, "max", "above the lowest"),
    ("inputs:loan_amount", {"direction": "higher"}, "direction", "direction"),
    ("inputs:state", {"values": "OH, TN"}, "values", "“KY” is not among"),
    ("inputs:state", {"remove": "1"}, "", "remove what uses it first"),
    ("pricing", {"max_rate": "18"}, "max_rate", "to have a tier"),
    ("pricing", {"qualifying_rate": "9"}, "term", "choose which input"),
]


@pytest.mark.parametrize(("sample", "cases"), [("book", ON_THE_BOOK), ("auto", ON_RULES_ALONE)])
def test_each_refusal_is_at_its_field_in_the_forms_words(editor, sample, cases):
    draft = editor(f"{sample}.toml", small_book() * (sample == "book"))
    before, wrong = draft.source, []
    for at, fields, field, words in cases:
        faults = draft.save(at, fields)
        said = faults.get(field, "")
        if words not in said or (at != "text" and {*"[`="} & {*said}) or draft.source != before:
            wrong.append((at, fields, faults))
            draft.source = before
    assert not wrong, "\n".join(map(str, wrong))


def test_a_cutoff_that_the_tree_cannot_take_is_refused(grown):
    assert "at or below the cutoff" in grown.save("cutoff", way="probability", value="50")["low"]
    assert "nobody" in grown.save("cutoff", way="probability", value="100")["value"]


def test_a_rule_that_moves_a_cutoff_stated_as_a_rate_says_so(grown):
    def said_of_a_knockout(name):
        before = grown.source
        assert grown.save("knockouts", when(name, "above", "40"), name=f"Too much {name}") == {}
        return fitting.with_side_effects("Added", grown.work, before, grown.source)

    assert "cutoff" not in said_of_a_knockout("term")
    assert grown.save("cutoff", way="approval_rate", value="25", low="", high="") == {}
    assert "To keep your stated approval rate, the cutoff went" in said_of_a_knockout("credit_used")
