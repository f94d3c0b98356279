"""Cases that were recorded before there were states."""

import shutil
from collections import Counter

import pytest

from loantree_service.cases.records import Search
from loantree_service.cases.state import STATES
from loantree_service.wiring import Services, Settings
from tests.released.test_released import RELEASES
from tests.service.harness import empty_store
from tests.service.letters.lender import BLANK, GOOD, GREY, TOO_MUCH, lender_model
from tests.service.store.upgrading import copy_as_schema_0002

LETTER, OUTCOME = ("letters", {}), ("outcomes", {"repaid": True})
APPROVAL = "reviews", {"decision": "approved", "reasons": ["Known to us"], "override": True}
DECLINE = "reviews", {"decision": "declined", "reasons": ["Unable to verify income"]}
# The state today, how many days ago it began, the applicant, and what followed.
CASES = [
    ("awaiting_review", 90, GREY),
    ("declined", 16, TOO_MUCH, LETTER),
    ("awaiting_applicant", 15, TOO_MUCH, LETTER),
    ("expired", 11, BLANK, LETTER),
    ("awaiting_applicant", 10, BLANK, LETTER),
    ("declined", 0, TOO_MUCH, LETTER, DECLINE, LETTER),
    ("awaiting_notice", 0, TOO_MUCH, LETTER, DECLINE),
    ("awaiting_notice", 0, BLANK, ("holds", {"held": True})),
    ("approved", 0, BLANK, LETTER, APPROVAL),
    ("booked", 0, GOOD, OUTCOME),
]


@pytest.fixture
def live_model():
    return lender_model(letters={"days_to_complete": 10})


def by_state(records):
    found = {state: records.search(Search(state=state)).cases for state in STATES}
    assert not any(misfiled for _, misfiled in records.checked())
    return {case.id: state for state in STATES for case in found[state]}


def test_the_migration_gives_each_case_its_state(desk, services, settings, days_pass, tmp_path):
    expected = {desk.decide(GOOD, supersedes=desk.decide(BLANK)): "approved"}
    for state, age, applicant, *steps in CASES:
        days_pass(-age)
        expected[one := desk.decide(applicant)] = state
        for route, body in steps:
            desk.post(one, route, **body)
        days_pass(age)
    database = "postgresql" if settings.database_url else "sqlite"
    with empty_store(database, tmp_path / "old") as old:
        copy_as_schema_0002(services, old)
        with Services(old) as upgraded:
            assert by_state(upgraded.records) == expected


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_released_store_has_a_state_for_every_case(folder, tmp_path):
    shutil.copy(folder / "loantree.db", tmp_path)
    with Services(Settings(tmp_path)) as services:
        cases, states = list(services.records.scan()), by_state(services.records)
        assert states == {one.id: one.state for one in cases if not one.superseded_by}
        assert +services.records.state_counts() == Counter(states.values())
        queued = {one.id for one in services.records.queue()}  # as that release left it
        waiting = {n for n in states if states[n] in ("awaiting_review", "awaiting_notice")}
        undisclosed = {one.id for one in cases if one.final_verdict == "approved" and one.is_open}
        assert queued == waiting | undisclosed
