from datetime import timedelta

from loantree_service.access import unsent
from loantree_service.store import clock, tables

FORM = unsent.UnsentForm("console.search_by_name", [("name", "Ann Lee")])


def test_a_form_opens_only_with_its_own_secret(empty_services):
    kept = empty_services.unsent_forms
    form_id = kept.keep(FORM, "secret", 1)
    assert kept.get(form_id, "secret") == FORM
    assert kept.get(form_id, "other") is None
    assert [kept.get(wrong, "secret") for wrong in ("", "0", "\0")] == [None] * 3


def test_a_busy_session_loses_only_its_own_oldest_forms(empty_services, monkeypatch):
    monkeypatch.setattr(unsent, "MOST_A_SESSION", 2)
    kept = empty_services.unsent_forms
    ids = [kept.keep(FORM, "secret", session) for session in (1, 2, 2, 2)]
    assert [bool(kept.get(one, "secret")) for one in ids] == [True, False, True, True]


def test_a_form_is_gone_after_a_day(empty_services, monkeypatch):
    kept = empty_services.unsent_forms
    old, tomorrow = kept.keep(FORM, "secret", 1), clock.now() + timedelta(hours=25)
    monkeypatch.setattr(clock, "now", lambda: tomorrow)
    assert kept.get(old, "secret") is None
    new = kept.keep(FORM, "secret", 2)
    with empty_services.database.reading() as connection:
        assert connection.scalars(tables.unsent_forms.select()).all() == [new]
