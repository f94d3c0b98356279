"""The tree step's pages."""

import pytest

from loantree.outline import to_outline
from tests.service.console.browsing import visit
from tests.service.harness import empty_store

POLICY = b'[outcome]\ncolumn = "status"\nrepaid = ["paid"]\n[tree]\nmethod = "cart"\n'
MARKUP = "<i>home</i>"


@pytest.fixture
def settings(tmp_path):
    with empty_store("sqlite", tmp_path / "home") as settings:
        yield settings


def loans():
    lines = [f"score,{MARKUP},status"]
    for n in range(300):
        score, home = 500 + n, ("own", "<b>rent</b>", "other")[n % 3]
        paid = score + 80 * (home == "own") + n * 37 % 100 > 700
        lines.append(f"{score},{home},{'paid' if paid else 'lost'}")
    return "\n".join(lines).encode()


def test_a_tree_is_grown_and_shaped_by_its_forms(look, new_draft, drafts):
    draft = new_draft(POLICY, loans())
    page = look(path := f"/console/workbench/{draft.id}/tree")
    refused = page.submit({"max_leaves": "1"}, "/grow")
    assert "Give a whole number from 2 to 1,024" in refused.text
    page = refused.submit({"max_leaves": "4"}, "/grow")
    assert "Grew a tree of 4 leaves" in page.text
    assert "too small to keep any aside" in page.text
    assert "max_leaves = 4" in drafts.get(draft.id).source.policy
    assert MARKUP in page.text
    assert "i" not in page.tags

    refused = page.submit({"limit": "lots"}, "/question")
    assert "'lots' is not a number" in refused.text
    assert any(values.get("limit") == "lots" for _, values in refused.forms)
    page = refused.submit({"limit": "700", "side": "at_most"}, "/question")
    assert "Set by hand" in page.text
    assert " points" in page.text
    assert "score ≤ 700" in drafts.get(draft.id).source.outline

    page = visit(page.client, f"{path}?at=L").submit(form="/leaf")
    assert "Pruned" in page.text
    page = visit(page.client, f"{path}?at=L.{MARKUP}")
    assert "<b>rent</b> 67 rows" in page.text
    page = page.submit({"first": []}, "/question").submit({"first": "0"}, "/question")
    assert f"Added the question “{MARKUP}" in page.text

    text = page.follow("Edit as text")
    typed = text.forms[-1][1]["outline"]
    assert "exported from" not in typed
    refused = text.submit({"outline": typed.replace("score ≤", "scor ≤")}, "/outline")
    assert "At “scor ≤ 700”: there is no input 'scor'" in refused.text
    assert "scor ≤ 700" in refused.forms[-1][1]["outline"]
    assert (
        "Edited the outline as text"
        in refused.submit({"outline": f"# ours\n{typed}"}, "/outline").text
    )


def test_each_state_of_a_draft_says_what_to_do_next(look, new_draft, live_model):
    def page(*source):
        return look(f"/console/workbench/{new_draft(*source).id}/tree")

    assert "Choose the outcome first" in page(b"", loans()).text
    assert "Add a file first" in page(POLICY).text
    assert "Start with the policy" in page(b"").text
    assert "add a file of past loans" in page(POLICY, b"", to_outline(live_model).encode()).text
    broken = page(POLICY, loans(), b"wages < 3 -> cutoff\notherwise -> cutoff")
    assert "there is no input 'wages'" in broken.text

    rules = page("auto.toml")
    assert "A tree is optional" in rules.text
    asking = visit(rules.client, f"{rules.path}?at=.years_on_file")
    written = asking.submit({"limit": "1", "yes": "referred"}, "/question")
    assert "Added the question" in written.text
    assert "Referred" in written.text
