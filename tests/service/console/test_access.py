import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from click.testing import CliRunner

from loantree_service.access.keys import ROLES
from loantree_service.access.sessions import Browser, form_token
from loantree_service.app import create_app
from loantree_service.cli import main
from loantree_service.errors import UnavailableError
from loantree_service.store import clock
from loantree_service.store.chain import verify_chain
from loantree_service.wiring import Services
from tests.service.console.browsing import visit
from tests.service.harness import environment

SIGN_IN = "/console/sign-in"
WORKBENCH = "/console/workbench"
PUBLIC = {
    "/",
    "/console/",
    SIGN_IN,
    "/console/sign-out",
    "/console/link/<token>",
    "/console/static/<path:filename>",
}
POSTS = {
    "/console/try": set(ROLES),
    "/console/decisions": set(ROLES),
    "/console/decisions/1/amendment": {"submitter", "reviewer", "admin"},
    "/console/decisions/1/withdrawal": {"submitter", "reviewer", "admin"},
    "/console/decisions/1/hold": {"admin"},
    "/console/decisions/1": {"reviewer", "admin"},
    "/console/decisions/1/letter": set(ROLES),
    "/console/decisions/1/booking": {"submitter", "admin"},
    "/console/decisions/1/outcome": {"submitter", "admin"},
    "/console/mail": set(ROLES),
    "/console/files": {"submitter", "admin"},
    "/console/files/1": {"submitter", "admin"},
    "/console/models/1": {"admin"},
    "/console/models/second-person": {"admin"},
    "/console/people": {"admin"},
    "/console/people/revoke": {"admin"},
    "/console/monitoring/servicing": {"submitter", "admin"},
}


def guarded(app):
    for rule in app.url_map.iter_rules():
        if rule.endpoint.startswith("console.") and rule.rule not in PUBLIC:
            path = re.sub("<.*?>", lambda part: "pdf" if "any" in part[0] else "1", rule.rule)
            yield "POST" if "POST" in rule.methods else "GET", path


def with_key(app, key, path="/console"):
    return visit(app.test_client(), path).submit({"key": key}, form=0)


def is_signed_in(client):
    return visit(client, "/console").path != SIGN_IN


def cookies(client, services):
    names = (f"loantree_{services.sessions.store_id()}_{name}" for name in ("session", "browser"))
    return {name: client.get_cookie(name, path="/console").value for name in names}


def with_cookies(app, jar):
    client = app.test_client()
    for name, value in jar.items():
        client.set_cookie(name, value, path="/console")
    return client


def later(monkeypatch, **time):
    then = clock.now() + timedelta(**time)
    monkeypatch.setattr(clock, "now", lambda: then)


def test_a_stranger_is_sent_to_sign_in_from_every_page(app):
    routes = list(guarded(app))
    for method, path in routes:
        answer = app.test_client().open(path, method=method, data={"csrf": "made up"})
        assert answer.location.startswith(SIGN_IN), path
    posts = {path for method, path in routes if method == "POST"}
    assert {path for path in posts if not path.startswith(WORKBENCH)} == POSTS.keys()
    assert visit(app.test_client(), "/").path == SIGN_IN


@pytest.mark.parametrize(("path", "roles"), [*POSTS.items(), ("/console/sign-out", ROLES)])
def test_a_form_needs_its_role_and_its_own_sessions_token(signed_in, path, roles):
    anothers = signed_in("admin")("/console").forms[0][1]
    for role in ROLES:
        page = signed_in(role)("/console")
        post, own = page.client.post, page.forms[0][1] | {"once": "1"}
        for forged in ({"note": "no token"}, anothers, {"csrf": "é"}):
            assert post(path, data=forged).status_code == 403
        assert post(path, data=own, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
        assert (post(path, data=own).status_code != 403) == (role in roles)


def test_the_whole_workbench_needs_its_role_and_each_form_its_token(app, signed_in):
    routes = [route for route in guarded(app) if route[1].startswith(WORKBENCH)]
    assert routes
    for role in ROLES:
        page = signed_in(role)("/console")
        own = page.forms[0][1] | {"once": "1"}
        for method, path in routes:
            if role not in ("analyst", "admin"):
                assert page.client.open(path, method=method, data=own).status_code == 403, path
            elif method == "POST":
                assert page.client.post(path, data={"once": "1"}).status_code == 403, path


def test_a_key_signs_in_and_goes_on_to_the_page_that_was_asked_for(app, services):
    page = with_key(app, services.keys.create("reviewer", "Ada"), "/console/queue?outcome=referred")
    assert page.response.request.full_path == "/console/queue?outcome=referred"
    assert "Ada (reviewer)" in page.text


@pytest.mark.parametrize(
    "wanted", ["//example.invalid", "/v1/model", "/consoles", "/console/%0d%0aA:b"]
)
def test_signing_in_leads_only_into_the_console(app, services, wanted):
    assert (
        with_key(app, services.keys.create("admin"), f"{SIGN_IN}?next={wanted}").path == "/console"
    )


def test_a_wrong_key_is_refused_and_not_shown_again(app):
    page = with_key(app, "lt_wrong_secret")
    assert page.status == 403
    assert "wrong_secret" not in page.response.text


def test_signing_in_needs_the_forms_token(app, services):
    client = app.test_client()
    assert client.post(SIGN_IN, data={"key": services.keys.create("admin")}).status_code == 403
    assert not is_signed_in(client)


def test_a_session_ends_when_its_key_is_revoked(app, services):
    key = services.keys.create("admin")
    client = with_key(app, key).client
    assert is_signed_in(client)
    services.keys.revoke(services.keys.identify(key).id)
    assert not is_signed_in(client)


def test_signing_out_ends_that_session_even_for_a_copy_of_the_cookie(app, services, signed_in):
    page, other = signed_in("admin")("/console"), signed_in("admin")("/console")
    copy = with_cookies(app, cookies(page.client, services))
    assert page.submit(form=0).path == SIGN_IN
    assert not is_signed_in(copy)
    assert is_signed_in(other.client)


def test_a_session_holds_on_another_replica_until_it_expires(look, services, monkeypatch):
    jar = cookies(look("/console").client, services)
    with Services(services.settings) as replica:
        client = with_cookies(create_app(replica), jar)
        assert is_signed_in(client)
        later(monkeypatch, hours=12)
        assert "as each does after 12 hours" in visit(client, "/console").text


def test_a_link_works_once_and_opening_it_does_not_use_it_up(app, services):
    link = services.sessions.link("http://localhost/", "reviewer", "reviewer", "tester")
    first, second = (visit(app.test_client(), link) for _ in range(2))
    assert not is_signed_in(first.client)
    assert app.test_client().post(link, data=first.forms[0][1]).status_code == 403
    assert first.submit(form=0).path == "/console"
    assert "has been used" in second.submit(form=0).text
    assert not is_signed_in(second.client)
    assert verify_chain(services.database).faults == []


@pytest.mark.parametrize(("browsers", "admitted"), [("abcdef", 1), ("aaaaaa", 6)])
def test_a_link_that_is_sent_many_times_together_opens_one_session(services, browsers, admitted):
    token = services.sessions.link("", "admin", "Ada", "tester").rpartition("/")[2]
    with ThreadPoolExecutor(6) as pool:
        got = list(
            filter(None, pool.map(services.sessions.redeem, [token] * 6, map(Browser, browsers)))
        )
    assert (len(got), len(set(got))) == (admitted, 1)


def test_signing_in_again_does_not_revive_a_token_that_has_ended(services):
    key = services.keys.identify(services.keys.create("admin"))
    first = services.sessions.open(key, Browser("a"))
    services.sessions.end(first)
    second = services.sessions.open(key, Browser("a"))
    assert first.partition(".")[2] != second.partition(".")[2]
    assert services.sessions.find(first).ended == "signed_out"


def test_a_link_expires(app, services, monkeypatch):
    link = services.sessions.link("http://localhost", "admin", "admin", "tester")
    page = visit(app.test_client(), link)
    later(monkeypatch, minutes=15)
    assert (page.submit(form=0).status, is_signed_in(page.client)) == (403, False)


def test_a_token_is_good_for_its_own_purpose_only(app, services):
    sessions = services.sessions
    link = sessions.link("", "admin", "Ada", "tester").rpartition("/")[2]
    assert sessions.find(link) is None
    session = sessions.redeem(link, Browser("a"))
    number, secret = session.split(".")
    assert sessions.redeem(session, Browser("a")) is None
    assert services.keys.identify(session) is None
    altered = f"{number}.{secret[::-1]}", f"1.{secret}", f"{'9' * 15}.{secret}"
    for wrong in (*altered, form_token(session), "", "\0"):
        assert sessions.find(wrong) is None
    assert sessions.find(session).holder.actor == "Ada (console link)"


def test_every_cookie_is_hidden_from_scripts_and_is_secure_behind_tls(app, services):
    client = app.test_client()
    client.environ_base["HTTP_X_FORWARDED_PROTO"] = "https"
    page = visit(client, "/console/queue")
    action, values = page.forms[0]
    answer = client.post(action, data=values | {"key": services.keys.create("admin")})
    sent = [
        line
        for one in (*page.response.history, page.response, answer)
        for line in one.headers.getlist("Set-Cookie")
    ]
    assert {re.search(r"([a-z]+)=", line)[1] for line in sent} == {"session", "browser", "next"}
    for line in sent:
        assert {"HttpOnly", "Secure", "SameSite=Lax", "Path=/console"} <= set(line.split("; "))


def test_the_command_prints_a_link_and_can_sign_everybody_out(app, cli):
    link = cli("console", "--role", "reviewer", "--name", "Bo", "--port", 8123).stdout.strip()
    unused = cli("console", "--url", "http://localhost").stdout.strip()
    assert link.startswith("http://127.0.0.1:8123/console/link/")
    page = visit(app.test_client(), link.removeprefix("http://127.0.0.1:8123")).submit(form=0)
    assert "Bo (reviewer)" in page.text
    cli("console", "--sign-out-all")
    assert not is_signed_in(page.client)
    assert visit(app.test_client(), unused).status == 403
    assert "printable" in cli("console", "--name", " ", status=1).stderr


def test_no_page_may_run_a_script_or_be_kept(app, look):
    for path in (path for method, path in guarded(app) if method == "GET"):
        page = look(path)
        policy = page.response.headers["Content-Security-Policy"]
        assert (page.status, page.response.mimetype) in {(200, "text/html"), (404, "text/html")}
        assert policy.startswith("default-src 'none'")
        assert not re.search("script|unsafe", policy)
        assert page.response.headers["Cache-Control"] == "no-store"


def test_an_oversized_form_is_refused(look):
    assert look("/console/try").submit({"input.income": "1" * 300_000}).status == 413


def test_a_store_that_is_down_gives_a_page_that_names_no_host(look, services, monkeypatch):
    def down():
        raise UnavailableError("the store cannot be used", "host db.internal")

    monkeypatch.setattr(services.database, "reading", down)
    page = look("/console")
    assert page.status == 503
    assert "db.internal" not in page.text


def test_the_console_costs_the_api_no_hook_and_no_heavy_import(app):
    assert not app.before_request_funcs.get(None)
    assert not app.after_request_funcs.get(None)
    program = "import sys, loantree_service.console; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"pandas", "numba", "loantree.training", "loantree.growing"}.isdisjoint(loaded)


def test_an_asset_is_kept_for_good_and_needs_no_store(app, look, services, monkeypatch):
    address = re.search('stylesheet" href="(.*?)"', look("/console").response.text)[1]
    monkeypatch.delattr(services, "sessions")
    with app.test_client().get(address) as sheet:
        assert (sheet.status_code, sheet.mimetype, "?v=" in address) == (200, "text/css", True)
        assert sheet.headers["Cache-Control"] == "max-age=31536000, immutable"
    for name in ("none.css", "..%2Fpages.py"):
        missing = app.test_client().get(f"/console/static/{name}")
        assert (missing.status_code, missing.headers["Cache-Control"]) == (404, "no-store")


def test_a_form_from_one_replica_is_accepted_by_another(look, services):
    page = look("/console/try")
    with Services(services.settings) as replica:
        page.client = with_cookies(create_app(replica), cookies(page.client, services))
        assert page.submit().status == 200


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        (["--port", 8123], "http://127.0.0.1:8123/loans"),
        (["--url", "https://lender.example/"], "https://lender.example/loans"),
        (["--url", "https://lender.example/loans/"], "https://lender.example/loans"),
    ],
)
def test_a_link_has_the_path_prefix_once(services, arguments, start):
    variables = environment(services.settings) | {"SCRIPT_NAME": "/loans/"}
    result = CliRunner().invoke(main, ["console", *map(str, arguments)], env=variables)
    assert result.stdout.startswith(f"{start}/console/link/")
