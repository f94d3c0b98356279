"""Counts and searches answer from the narrow tables: the same answers, for little work."""

import random
from collections import Counter
from datetime import UTC, datetime
from itertools import product

import pytest
from sqlalchemy import event, select

from loantree_service.cases.case import Review
from loantree_service.cases.holders import EVERY_CASE, NO_CASE, Reach
from loantree_service.cases.records import OPEN_VERDICTS, Records, hand_over, linked
from loantree_service.cases.search import Search
from loantree_service.store import cache
from loantree_service.store.chain import committing
from loantree_service.store.tables import queue
from loantree_service.wiring import Services
from tests.service.harness import empty_store
from tests.service.lending import DECLINED, EVERY_VERDICT, MAILED, request, small_model
from tests.service.store.upgrading import copy_as_schema_0002

ANN, BOB = Reach(holder="ann"), Reach(holder="bob")
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
on_sqlite = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def actor_of(services, name):
    return services.keys.identify(services.keys.create("submitter", name)).actor


def send(services, actor, applicants, **more):
    requests = [request(one, **more) for one in applicants]
    return [item.id for item in services.decider.decide_batch(requests, actor).items]


@pytest.fixture
def book(services, monkeypatch):
    """The cases of two holders under two versions, newest first. Many have a history."""
    monkeypatch.setattr(cache, "MAX_AGE", 0)
    rng, records = random.Random(0), services.records
    actors = [actor_of(services, name) for name in ("ann", "ann", "bob")]
    ids = [one for actor in actors for one in send(services, actor, [*EVERY_VERDICT] * 3)]
    services.registry.adopt(small_model(6), "tester")
    rng.shuffle(ids)
    for one, actor in zip(ids[:16], [*actors, "ann (console link)"] * 4, strict=True):
        send(services, actor, [rng.choice(EVERY_VERDICT)], supersedes=one)
    for one in ids[16:26]:
        records.append(one, "review", Review("declined", ["Unverified income"]), "cat")
    for one in ids[21:26]:
        records.append(one, "notice", MAILED, "cat")
    return list(records.scan())[::-1]


def every_page(records, search):
    pages = [records.search(search, 3)]
    while pages[-1].next_cursor:
        pages.append(records.search(search, 3, pages[-1].next_cursor))
    return [case for page in pages for case in page.cases]


def assert_queue_and_counts(services, reach):
    records = Records(services.database, reach)
    cases = [case for case in services.records.scan() if reach.covers(case.holder)]
    waiting = sorted((one for one in cases if one.is_open), key=lambda c: (c.started_at, c.id))
    verdicts = Counter(case.final_verdict for case in waiting)
    assert list(records.scan()) == cases
    assert records.queue(limit=100) == waiting
    assert records.queue_sizes() == {one: verdicts[one] for one in OPEN_VERDICTS}
    assert +records.state_counts() == Counter(one.state for one in cases if not one.superseded_by)


@pytest.mark.parametrize("reach", [EVERY_CASE, ANN, NO_CASE])
def test_each_holder_finds_and_counts_what_reading_every_case_would_give(services, book, reach):
    assert_queue_and_counts(services, reach)
    for state, outcome, version in product(
        [None, "awaiting_notice", "declined"],
        [None, "declined", "approved"],
        [None, book[0].version],
    ):
        search = Search(state=state, outcome=outcome, version=version)
        assert every_page(Records(services.database, reach), search) == [
            case
            for case in book
            if reach.covers(case.holder)
            and state in (None, case.state)
            and outcome in (None, case.verdict)
            and version in (None, case.version)
        ]


def test_a_name_or_an_identifier_finds_each_case_once_and_within_reach(services):
    lees = [{"recipient": {"name": f"{one} Lee", "address": ["1 Elm St"]}} for one in ("Al", "Bo")]
    sent = {**lees[0], "co_applicants": lees[1:], "reference": "L-1"}
    bobs, anns = (
        send(services, actor_of(services, one), [DECLINED] * 4, **sent) for one in ("bob", "ann")
    )
    for reach, expected in ((EVERY_CASE, bobs + anns), (BOB, bobs), (NO_CASE, [])):
        for search, ids in {
            Search(name="Lee"): expected,
            Search(name="Bo Lee", state="awaiting_notice"): expected,
            Search(name="Lee", reference="L-1"): expected,
            Search(name="Lee", identifier="L-1"): expected,
            Search(identifier=anns[0][-12:]): [one for one in expected if one == anns[0]],
            Search(name="Lee", outcome="approved"): [],
            Search(name="Cy", identifier="L-1"): [],
            Search(name=""): [],
            Search(reference=""): [],
        }.items():
            found = every_page(Records(services.database, reach), search)
            assert [case.id for case in found] == ids[::-1], (reach, search)


def test_a_case_that_is_handed_over_is_counted_for_its_new_holder(services, book):
    case = next(one for one in book if one.is_open and one.supersedes and one.holder == "ann")
    with committing(services.database) as commit:
        hand_over(commit, linked(commit.connection, case), "bob")
    assert services.records.get(case.id).holder == "bob"
    assert not any(misfiled for _, misfiled in services.records.checked())
    for reach in (ANN, BOB):
        assert_queue_and_counts(services, reach)


def test_the_migration_says_whose_each_case_is(services, book, settings, tmp_path):
    with empty_store("postgresql" if settings.database_url else "sqlite", tmp_path / "old") as old:
        copy_as_schema_0002(services, old, also=["queue"])
        with Services(old) as upgraded:
            assert not any(misfiled for _, misfiled in upgraded.records.checked())
            assert queue_of(upgraded) == queue_of(services) != []


def queue_of(services):
    with services.database.reading() as connection:
        return sorted(connection.execute(select(queue)))


@pytest.fixture
def work(services):
    """Ann holds 2,000 declines. Gives the steps that SQLite takes for a call, for each of those."""
    for _ in range(2):
        send(services, actor_of(services, "ann"), [DECLINED] * 1000)
    steps = []

    def count(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 20)

    with services.database.reading() as connection:
        event.listen(connection.engine, "checkout", count)

    def measure(call, *arguments):
        steps.clear()
        call(*arguments)
        return 20 * len(steps) / 2000

    return measure


@on_sqlite
def test_no_count_or_search_looks_up_each_decision(services, work):
    """Passing over a row takes up to six steps. Looking it up in another table takes four more."""
    unused = Search(state="awaiting_notice", version="0" * 12)
    searches = (
        unused,
        Search(state="awaiting_notice", outcome="approved"),
        Search(outcome="referred"),
    )
    for reach in (EVERY_CASE, ANN, BOB):
        records = Records(services.database, reach)
        found = [work(records.queue_sizes), work(records.state_counts), work(records.queue)]
        found += [work(records.search, search) for search in searches]
        assert 1 < max(found) < 8, (reach, found)


@on_sqlite
def test_a_page_that_an_index_serves_reads_only_its_own_rows(services, work):
    for reach, search in product(
        (EVERY_CASE, ANN, BOB), (Search(), Search(state="awaiting_notice", until=LONG_AGO))
    ):
        assert work(Records(services.database, reach).search, search, 5) < 0.5, (reach, search)
