"""Monitoring's working tables, against counts made the slow way from every case."""

import itertools
import random
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pytest

from loantree_service.cases import outcomes, retention, reviewing, training_rows
from loantree_service.cases.search import EVERYTHING
from loantree_service.errors import ConflictError, InvalidRequestError
from loantree_service.monitoring import figures, tallies
from loantree_service.parsing import REQUEST
from loantree_service.store import cache as store_cache
from loantree_service.store import clock
from loantree_service.store.backup import back_up, restore
from loantree_service.wiring import Services
from tests.service.harness import empty_store
from tests.service.lending import decide, request
from tests.service.letters.lender import GOOD, GREY, lender_model
from tests.service.store.upgrading import copy_as_schema_0002

NOW = datetime(2026, 11, 4, 3, 7, tzinfo=UTC)  # in the week that Chicago's clocks go back
ZONES = ["UTC", "America/Chicago", "Asia/Kathmandu"]
NEW_WORDS = {"Income is too low": "Income insufficient for the amount"}
KINDS = [{}, {}, {}, GREY, {"income": 1}, {"income": 1, "score": 550}, {"bankruptcies": 2}]
KINDS += [{"years": None}, {"income": 10**6}]


@cache
def versions():
    """A tree, the same in other words, and one that decides otherwise."""
    first = lender_model()
    words = lender_model({"income": {"reason_low": NEW_WORDS["Income is too low"]}}).policy
    return first, first.reworded(words), lender_model(cutoff={"probability": 0.4})


@pytest.fixture
def live_model():
    return versions()[0]


@pytest.fixture
def set_time(monkeypatch):
    return lambda moment: monkeypatch.setattr(clock, "now", lambda: moment)


@pytest.fixture
def elsewhere(request, tmp_path):
    """Opens another empty store on the same kind of database."""
    return lambda: empty_store(request.node.callspec.params["settings"], tmp_path / "elsewhere")


def act(services, rng, steps):
    """Decide, supersede, review and report at random, on a few cases so that they collide."""
    ids, records = [], services.records
    for _ in steps:
        batch = [request(GOOD | rng.choice(KINDS)) for _ in range(rng.choice([1, 1, 25]))]
        ids += [services.decider.decide_batch(batch, "ann").items[0].id]
        for action in rng.choices(["supersede", "review", "race", "outcome"], [2, 2, 1, 5], k=4):
            one = rng.choice(ids[-6:])
            verdict = rng.choice(["approved", "approved", "declined"])
            review = reviewing.Ruling(verdict, ["Why"], override=True)
            with suppress(ConflictError, InvalidRequestError):
                if action == "supersede":
                    ids.append(decide(services, GOOD | rng.choice(KINDS[:6]), supersedes=one))
                elif action == "review":
                    services.casework.review(one, review, "ann")
                elif action == "race":  # earlier releases could decline a loan that had an outcome
                    records.append(one, "review", review, "ann")
                else:
                    outcomes.report(records, one, rng.random() < 0.7, "ann")


def loans_among(cases):
    by_id, found = {case.id: case for case in cases}, []
    for case in (one for one in cases if not one.superseded_by):
        while case and not (case.repaid is not None and case.final_verdict == "approved"):
            case = by_id.get(case.supersedes)
        found += [case] if case else []
    return found


def check(services, cases, monkeypatch):
    first, reworded, other = versions()
    loans = loans_among(cases)
    assert not any(misfiled for _, misfiled in services.records.checked())
    exported = training_rows.training_table(services.database, first, EVERYTHING, None, None).frame
    assert len(exported) == len(loans)
    trees = {reworded: [first, reworded], other: [other]}
    for (model, alike), zone, days in itertools.product(trees.items(), ZONES, (2, 7)):
        monkeypatch.setenv("TZ", zone)
        found = figures.overview(services.database, services.registry, model, days)
        own = {one.version for one in alike}

        def day(moment, zone=zone):
            return moment.astimezone(ZoneInfo(zone)).date()

        period = {day(NOW) - timedelta(back) for back in range(days)}
        recent = [case for case in cases if day(case.decided_at) in period]
        assert set(found.daily) == period
        assert {
            (one, verdict): n for one in found.daily for verdict, n in found.daily[one].items()
        } == Counter((day(case.decided_at), case.verdict) for case in recent)
        declines = [one for one in recent if one.verdict == "declined" and one.version in own]
        words = NEW_WORDS if model is reworded else {}
        given = (reason.text for case in declines for reason in case.decision.reasons)
        assert found.declines == len(declines)
        assert found.reasons == Counter(words.get(text, text) for text in given)
        reviewed = [one for one in cases if one.review and day(one.latest("review").at) in period]
        assert found.reviews.verdicts == Counter(
            (one.verdict, one.final_verdict) for one in reviewed
        )
        reviewers = [one[:2] for one in found.reviews.reviewers]
        assert reviewers == [("ann", len(reviewed))]

        made = [case for case in loans if case.version in own]
        ended = found.book.ended
        assert ended.own[:2] == (len(made), sum(not case.repaid for case in made))
        assert ended.whole.loans == len(loans)
        assert {leaf: one.loans for leaf, one in ended.by_leaf.items()} == Counter(
            None if case.decision.probability is None else case.decision.leaf.number
            for case in made
        )


@pytest.mark.parametrize("seed", [1, 2])
def test_every_count_is_that_of_all_cases_also_after_an_upgrade_a_purge_and_a_restore(
    services, elsewhere, set_time, monkeypatch, tmp_path, seed
):
    monkeypatch.setattr(store_cache, "MAX_AGE", 0)
    rng = random.Random(seed)
    act(services, rng, (set_time(NOW - timedelta(1000)) for _ in range(15)))
    moments = sorted(NOW - timedelta(rng.uniform(0, 8)) for _ in range(120))
    for turn, model in enumerate(versions() * 2):
        services.registry.register(model, "ann")
        services.registry.promote(model.version, "ann")
        act(services, rng, map(set_time, moments[turn * 20 : turn * 20 + 20]))
    set_time(NOW)
    cases = list(services.records.scan())
    assert len(cases) > 2 * tallies.BLOCK
    assert len(loans_among(cases)) < sum(case.is_loan for case in cases)
    check(services, cases, monkeypatch)

    with elsewhere() as settings:
        copy_as_schema_0002(services, settings)
        with Services(settings) as upgraded:
            check(upgraded, cases, monkeypatch)
            assert retention.purge(upgraded.database, "ann", dry_run=False).decisions
            left = list(upgraded.records.scan())
            assert len(loans_among(left)) < len(loans_among(cases))
            back_up(upgraded.database, tmp_path / "backup.db")
    (tmp_path / "elsewhere" / "loantree.db").unlink(missing_ok=True)
    with elsewhere() as settings, Services(settings) as restored:
        restore(restored.database, tmp_path / "backup.db", tmp_path)
        check(restored, left, monkeypatch)


def test_outcomes_sorted_by_status_give_the_whole_books_bad_rate(
    services, live_model, cli, tmp_path
):
    ids = [one.id for one in services.decider.decide_batch([request(GOOD)] * 5600, "ann").items]
    rows = (f"{one},{number >= 400}\n" for number, one in enumerate(ids))
    (tmp_path / "ended.csv").write_text("id,repaid\n" + "".join(rows))
    cli("outcomes", "import", tmp_path / "ended.csv")
    found = figures.overview(services.database, services.registry, live_model, 7)
    assert found.book.ended.whole[:2] == (5600, 400)


@pytest.mark.parametrize("sample", [100, 900], ids=["drawn from the chain", "listed first"])
def test_drift_is_from_the_whole_period_and_nothing_before_it(
    services, set_time, monkeypatch, sample
):
    monkeypatch.setattr(figures, "SAMPLE", sample)
    for back, income, count in [(20, 1, 600), (5, 3, 900), (0, 6, 300)]:
        set_time(NOW - timedelta(back))
        services.decider.decide_batch([request(GOOD | {"income": income})] * count, "ann")
    with services.database.reading() as connection:
        drawn = figures.sample(
            connection, tallies.Tallies(connection, 7), 1200, [versions()[0].version]
        )
    incomes = Counter(REQUEST.decode(one)["applicant"]["income"] for one in drawn)
    assert set(incomes) == {3, 6}
    assert len(drawn) == pytest.approx(sample, rel=0.2)
    assert incomes[6] / len(drawn) == pytest.approx(0.25, abs=0.1)


def test_a_block_that_events_fill_is_counted_once(services, live_model, monkeypatch):
    monkeypatch.setattr(tallies, "BLOCK", 16)
    one = decide(services, GOOD | {"income": 1})
    services.records.append_each("hold", [(one, {"held": True})] * 40, "ann")
    found = figures.overview(services.database, services.registry, live_model, 7)
    assert (found.declines, found.reasons) == (1, {"Income is too low": 1})


def test_a_reason_that_new_wording_splits_in_two_stays_as_it_was_given(services, monkeypatch):
    monkeypatch.setattr(store_cache, "MAX_AGE", 0)
    shared = lender_model(
        {name: {"reason_low": "Ability to repay"} for name in ("income", "score")}
    )
    services.registry.adopt(shared, "ann")
    for change in ({"income": 1}, {"score": 550}, {"income": 1, "score": 550}):
        decide(services, GOOD | change)
    services.registry.adopt(apart := shared.reworded(versions()[1].policy), "ann")
    found = figures.overview(services.database, services.registry, apart, 7)
    assert found.reasons == {"Ability to repay": 3}
