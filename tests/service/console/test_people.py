import re

import pytest
from sqlalchemy import select

from loantree_service.models.sign_off import SecondPersonError, Submission
from loantree_service.store import cache, tables
from tests.service.console.browsing import visit
from tests.service.letters.lender import lender_model

ADA = "Ada (console link)"
on_sqlite = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(cache, "MAX_AGE", 0)


def add(look, name, role="admin"):
    page = look("/console/people").submit({"name": name, "role": role})
    return re.search(r"lt_\S+", page.text)[0]


def signed_in_with(app, secret):
    client = app.test_client()
    visit(client, "/console").submit({"key": secret}, form=0)
    return lambda path: visit(client, path)


def waiting(services, by=ADA):
    model = lender_model(cutoff={"probability": 0.55})
    services.registry.submit(model, by, Submission(model.version), [])
    return model.version


def test_a_key_is_shown_once_kept_nowhere_and_can_be_revoked(app, services, look, caplog):
    form = look("/console/models").follow("People and their keys")
    made = form.submit(sent := {"name": "<b>Bo</b>", "role": "reviewer"})
    secret = re.search(r"lt_\S+", made.text)[0]
    key = services.keys.identify(secret)
    assert (key.name, key.role, "b" in made.tags) == ("<b>Bo</b>", "reviewer", False)
    again = form.submit(sent)
    assert "shown only once" in again.text
    assert f"by {ADA}" in again.text
    assert [one.name for one in services.keys.list()].count(key.name) == 1
    with services.database.reading() as connection:
        stored = [connection.execute(select(one)).all() for one in tables.metadata.sorted_tables]
    cells = [cell for table in stored for row in table for cell in row]
    assert secret[12:] not in f"{cells} {again.response.text} {caplog.text}"
    bo = signed_in_with(app, secret)
    assert bo("/console/people").status == 403
    assert "is revoked" in again.submit({"key": key.id}, form="revoke").text
    assert bo("/console/queue").path == "/console/sign-in"


@on_sqlite
def test_a_key_needs_a_name_and_nobody_locks_themselves_out(app, services, look):
    for sent in ({"name": " "}, {"name": "First Run"}, {"name": "Bo", "role": "king"}):
        assert look("/console/people").submit({"role": "admin"} | sent).status == 422
    add(look, "Cy")
    page = signed_in_with(app, secret := add(look, "Bo"))("/console/people")
    assert "another admin must" in page.submit({"key": secret[3:11]}, form="revoke").text
    assert services.keys.identify(secret)


@on_sqlite
def test_a_key_that_an_author_made_under_the_rule_is_no_second_person(app, services, look):
    registry, before = services.registry, add(look, "Bo")
    registry.require_second_person(True, ADA)
    alias = signed_in_with(app, under := add(look, "Cy"))
    version = waiting(services)
    registry.require_second_person(False, ADA)
    for secret in (under, add(alias, "Di")):
        with pytest.raises(SecondPersonError, match="is behind the key"):
            registry.promote(version, services.keys.identify(secret).actor)
    page = alias(f"/console/models/{version}")
    assert f"Your key comes from its author {ADA}" in page.text
    assert "Bo can approve it." in page.text
    registry.promote(version, services.keys.identify(before).actor)
    assert registry.live_version() == version


@on_sqlite
def test_a_first_run_that_nobody_can_second_is_told_so(services, signed_in):
    look = signed_in("admin", "first run")
    rule = look("/console/models").submit(form="second-person")
    version = waiting(services, "first run (console link)")
    for page in (rule, look(f"/console/models/{version}")):
        assert "No admin has a key that can approve" in page.text
        assert "As “first run” you can approve nothing" in page.text
        assert "stop requiring it" in page.follow("Add a colleague").text
