import pytest

import loantree
from loantree.outline import to_outline
from loantree.policy import policy_in
from loantree_service.workbench.drafts import Edit, Source
from tests.service.console.workbench.conftest import ADA, DATA

pytestmark = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def address(draft, at=""):
    return f"/console/workbench/{draft.id}/policy" + f"/edit?at={at}" * bool(at)


def test_the_cutoff_is_chosen_on_the_chart_and_rules_move(new_draft, drafts, look):
    model = loantree.train(DATA / "book.csv", policy=DATA / "book.toml", max_leaves=6)
    policy = (DATA / "book.toml").read_text().replace("cost_ratio = 4", "")
    policy = policy.replace("grey_band = [0.76, 0.82]", "")
    draft = new_draft(policy.encode(), "book.csv", to_outline(model).encode())
    page = look(address(draft))
    assert "Not chosen yet" in page.text
    assert "Age is under 18 years" in page.text
    page = page.submit(form="/cutoff")
    assert "Not chosen yet" not in page.text
    assert "Your present choice is ringed" in page.text
    page.submit(form="/move")
    saved = policy_in(drafts.get(draft.id).source.policy)
    assert saved.cutoff.probability
    assert saved.knockouts[0].name == "Bankruptcy"
    for at in ("tiers", "pricing", "counteroffer", "totals", "ratios:debt_to_income", "text"):
        assert look(address(draft, at)).submit(form="/edit").status in (200, 422)


def test_a_refused_or_stale_form_keeps_its_typing_and_markup_stays_text(new_draft, drafts, look):
    draft, name = new_draft(b""), "<b>state</b>"
    page = look(address(draft))
    assert "incomplete until it has a rule" in page.text
    described = {"name": name, "type": "category", "values": "<i>OH</i>, KY"}
    page = page.follow("Describe an input").submit(described, form="/edit")
    rule = {"name": "<u>Area</u>", "c0-input": name, "c0-test": "none_of", "c0-value": "<i>OH"}
    refused = page.follow("Add a knock-out").submit(rule, form="/edit")
    assert refused.status == 422
    assert "“<i>OH” is not among the values" in refused.text
    assert rule.items() <= refused.forms[-1][1].items()

    now = drafts.get(draft.id)
    drafts.save(
        Edit(now.id, now.last.number, "t", ADA), Source("# Hers\n" + now.source.policy), "x"
    )
    stale = refused.submit({"c0-value": "<i>OH</i>"}, form="/edit")
    assert stale.status == 409
    saved = stale.submit(form="/edit")
    assert "<u>Area</u> <b>state</b> is not <i>OH</i>" in saved.text
    assert not {"b", "i", "u"} & (saved.tags | refused.tags)
    assert drafts.get(draft.id).source.policy.startswith("# Hers\n")


@pytest.mark.parametrize(
    ("policy", "words"), [(b"", "Choose the outcome"), ("policy.toml", "Go to the tree")]
)
def test_a_draft_that_is_not_ready_says_where_to_go(new_draft, look, policy, words):
    assert words in look(address(new_draft(policy, "applicants.csv"))).links
