import pytest
from msgspec.structs import replace

import loantree
from loantree.outline import to_outline
from loantree_service.access.sessions import Holder
from loantree_service.errors import ConflictError, StaleError
from loantree_service.jobs.task import Work
from loantree_service.workbench.drafts import Edit
from loantree_service.workbench.handover import Check, Submit
from tests.service.console.workbench.conftest import ADA, DATA
from tests.service.lending import APPROVED, decide, small_model

POLICY = b"""# Agreed in committee
outcome = { column = "approved", approve = [1] }
"""
OUTLINE = b"income < 7 -> declined  # our floor\notherwise -> approved\n"
BO = Holder("Bo", "admin", "Bo (console link)")


@pytest.fixture
def live_model():
    return small_model()


@pytest.fixture
def work(services, tmp_path):
    return Work(services, tmp_path, print)


@pytest.fixture
def draft(new_draft):
    return new_draft(POLICY, "applicants.csv", OUTLINE)


def submit(work, draft, by=BO, token="once"):
    Submit(Edit(draft.id, draft.last.number, token, by), "Stricter").run(work)
    return work.services.registry.sign_offs().of_draft(draft.id)


def test_a_submission_is_the_command_lines_version_held_as_retrain_would_hold_it(
    work, draft, services, live_model
):
    decide(services, APPROVED | {"income": 6})
    submit(work, draft)
    own = submit(work, draft)  # as after a killed job
    (listed,) = (one for one in services.registry.list() if not one.live)
    settings = {"target": "approved", "approve": 1, "tree": OUTLINE}
    assert listed.version == loantree.train(DATA / "applicants.csv", **settings).version
    assert "over a tenth" in listed.held[0]
    texts = listed.provenance["policy_text"], listed.provenance["outline_text"]
    assert texts == (POLICY.decode(), OUTLINE.decode())
    assert services.registry.row_hashes(listed.version)
    assert (own.authors, len(own.submissions)) == ([ADA.actor, BO.actor], 1)
    assert services.registry.live_version() == live_model.version


def test_a_draft_that_changed_meanwhile_or_is_live_is_not_submitted(work, draft, drafts, services):
    services.registry.promote(submit(work, draft).version, "Cy")
    with pytest.raises(ConflictError, match="already live"):
        submit(work, draft, token="again")
    drafts.save(Edit(draft.id, draft.last.number, "t", ADA), replace(draft.source, file=""), "Cut")
    with pytest.raises(StaleError):
        submit(work, draft)


def test_each_unfinished_draft_is_sent_to_the_step_that_mends_it(work, new_draft):
    file = (DATA / "applicants.csv").read_bytes()
    repaid = POLICY.replace(b"approve =", b"repaid =")
    provisional = loantree.train(DATA / "applicants.csv", target="approved", repaid=1)
    reworded = POLICY + b'letters.wording.reasons = "No."'
    for step, words, *parts in (
        ("policy", "no rule", b""),
        ("data", "outcome", b"", file),
        ("data", "no file", POLICY, b"", OUTLINE),
        ("tree", "not been grown", POLICY, file),
        ("tree", "no input 'pay'", POLICY, file, OUTLINE.replace(b"income", b"pay")),
        ("policy", "cutoff has not", repaid, file, to_outline(provisional).encode()),
        ("words", "letters would be refused", reworded, file, OUTLINE),
    ):
        draft = new_draft(*parts)
        block = Check(draft.source).run(work).blocks[0]
        assert (block.step, words in block.text) == (step, True), block
        with pytest.raises(loantree.LoantreeError, match=words):
            submit(work, draft)


def test_retraining_after_it_asks_for_a_file_and_keeps_the_drafts_policy(
    work, draft, services, cli, tmp_path
):
    registry = services.registry
    registry.promote(version := submit(work, draft).version, "Cy")
    assert "workbench" in cli("retrain", status=1).stderr
    (newer := tmp_path / "newer.csv").write_text((DATA / "applicants.csv").read_text() + "9,9,1\n")
    assert f"policy of version {version}" in cli("retrain", newer).stderr
    assert registry.live_version() != version
    assert registry.live().model.tree.questions() == registry.get(version).tree.questions()
    assert registry.provenance(registry.live_version())["policy_text"] == POLICY.decode()


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_one_admin_goes_live_in_two_clicks_and_the_report_outlasts_the_draft(
    draft, drafts, look, signed_in, services
):
    page = look(f"/console/workbench/{draft.id}/handover")
    assert "Before its letters can go out" in page.text
    report = page.follow("View the report").response
    assert "Model validation report" in report.text
    assert "unsafe" not in report.headers["Content-Security-Policy"]
    saved = look(page.path).follow("Download it").response
    assert (saved.text, saved.headers["Content-Disposition"][:10]) == (report.text, "attachment")

    submitted = page.submit({"note": "<b>Stricter</b>"}, form="/handover")
    assert page.submit({"note": "<b>Stricter</b>"}, form="/handover").path == submitted.path
    assert "<b>Stricter</b>" in submitted.text
    assert "1 to approve" in submitted.response.text
    assert "to approve" not in submitted.submit().response.text
    assert submitted.path.endswith(services.registry.live_version())
    drafts.delete(draft.id)
    assert look(submitted.path).follow("View the report").response.text == report.text
    assert signed_in("submitter")(f"{submitted.path}/report").status == 403


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_with_a_second_person_required_another_admin_sends_back_or_approves(
    new_draft, look, signed_in, services
):
    look("/console/models").submit(form="/second-person")
    address = f"/console/workbench/{new_draft('auto.toml').id}/handover"
    author, other = signed_in("admin", "Cy"), signed_in("admin", "Bo")
    submitted = author(address).submit(form="/handover")
    assert "You are one of its authors" in submitted.text
    assert "You are one of its authors" in look(submitted.path).text  # Ada changed the draft

    review = other("/console/models").follow("Review")
    forged = review.forms[1][1] | submitted.forms[0][1]
    refused = submitted.client.post(submitted.path, data=forged, follow_redirects=True)
    assert (refused.status_code, services.registry.live_version("auto")) == (409, None)

    review.submit({"send_back": "1", "note": "Not yet"})
    assert "Sent back by Bo (console link) Not yet" in author(address).text
    author(address).submit(form="/handover")
    approved = other("/console/models").follow("Review").submit()
    assert "Second person required by Ada" in approved.text
    assert "Approved by Bo" in author(submitted.path).text
    assert submitted.path.endswith(services.registry.live_version("auto"))


@pytest.mark.parametrize(("limit", "warned"), [("", True), ("max = 84", False)])
def test_a_term_that_nothing_limits_is_pointed_out(work, new_draft, limit, warned):
    policy = f"""
        data = {{ amount = "amount", term = "term" }}
        knockouts = [{{ name = "Amount is too high", input = "amount", above = 9000 }}]
        tiers = [{{ name = "A", rate = 7 }}]
        [inputs.amount]
        type = "number"
        [inputs.term]
        type = "number"
        {limit}
    """
    checked = Check(new_draft(policy.encode()).source).run(work)
    assert checked.has_model
    assert ["limits the loan's term" in one for one in checked.warnings] == [True] * warned


def test_a_reason_that_faults_a_good_thing_is_shown_to_author_and_approver(
    work, new_draft, services
):
    policy = b'inputs.income = { type = "number", reason_high = "Income is too high" }'
    draft = new_draft(policy, outline=b"income < 9 -> approved\notherwise -> declined")
    (doubt,) = Check(draft.source).run(work).doubts
    assert "“Income is too high”, which faults what lenders usually favor" in doubt
    version = submit(work, draft).version
    assert doubt in next(one for one in services.registry.list() if one.version == version).held
