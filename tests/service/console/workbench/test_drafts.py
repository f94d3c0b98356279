import random

import pytest

from loantree_service.errors import ConflictError
from loantree_service.jobs.files import Files
from loantree_service.workbench import drafts as drafts_module
from loantree_service.workbench.drafts import Edit, Source
from tests.service.console.workbench.conftest import ADA


def edit_of(draft):
    return Edit(draft.id, draft.last.number, "token", ADA)


def test_undo_and_redo_follow_a_plain_list(drafts):
    draft, rng = drafts.create("Auto", Source("0"), "Started", ADA), random.Random(1)
    texts, at = ["0"], 0
    for number in range(1, 80):
        move = rng.choice(["save", *["undo"] * (at > 0) * 2, *["redo"] * (at < len(texts) - 1)])
        if move == "save":
            draft = drafts.save(edit_of(draft), Source(str(number)), f"Wrote {number}")
            texts, at = [*texts[: at + 1], str(number)], at + 1
        else:
            draft = getattr(drafts, move)(edit_of(draft))
            at += 1 if move == "redo" else -1
        assert drafts.get(draft.id).source.policy == texts[at]
        assert (bool(draft.last.undo), bool(draft.last.redo)) == (at > 0, at < len(texts) - 1)


def test_only_the_latest_revisions_are_kept(drafts, monkeypatch):
    monkeypatch.setattr(drafts_module, "KEPT_REVISIONS", 2)
    draft = drafts.create("Auto", Source("0"), "Started", ADA)
    for text in "12":
        draft = drafts.save(edit_of(draft), Source(text), "Wrote")
    draft = drafts.undo(edit_of(draft))
    with pytest.raises(ConflictError, match="keeps 2"):
        drafts.undo(edit_of(draft))


def test_an_undo_on_an_old_page_is_refused_and_says_who_changed_what(new_draft, drafts, look):
    draft = new_draft("auto.toml")
    page = look(f"/console/workbench/{draft.id}/history")
    drafts.save(edit_of(draft), Source("# new"), "Raised the <b>limit</b>")
    refused = page.submit(form="/undo")
    assert refused.status == 409
    assert "Ada: Raised the <b>limit</b>." in refused.text
    assert drafts.get(draft.id).source.policy == "# new"
    assert refused.submit(form="/undo").status == 200
    assert drafts.get(draft.id).source == draft.source


def test_a_drafts_texts_download_and_its_file_goes_with_it(new_draft, services, look):
    draft = new_draft("policy.toml", "applicants.csv")
    page = look(f"/console/workbench/{draft.id}/history")
    assert page.follow("policy.toml").response.text == draft.source.policy
    page.submit(form="/delete")
    assert Files(services.database).of(draft.id) == []
    assert look(page.path).status == 404


@pytest.mark.parametrize("role", ["submitter", "reviewer"])
def test_only_analysts_and_admins_see_a_draft(new_draft, signed_in, role):
    address = f"/console/workbench/{new_draft('auto.toml').id}/download/policy.toml"
    assert signed_in(role)(address).status == 403
    assert signed_in("analyst")(address).status == 200
