"""Signing in and out."""

import re

from flask import abort, g, redirect, request, url_for
from werkzeug import Response
from wtforms import PasswordField

from loantree_service.access.keys import PUBLIC
from loantree_service.access.sessions import LINK_MINUTES, SESSION_HOURS, Browser, form_token
from loantree_service.console import cookies, forms
from loantree_service.console.pages import page, redirect_to, services
from loantree_service.console.templating import render

NEXT_SECONDS = 3600  # long enough to ask somebody for a link
ENDINGS = {
    "expired": f"Your session ended, as each does after {SESSION_HOURS} hours.",
    "signed_out": "You signed out, which ended your session.",
    "replaced": "Your session ended when this browser signed in again.",
    "ended_by_admin": "Your session ended, because whoever runs this service signed everybody out.",
    "revoked": "Your session ended, because the key that opened it was revoked.",
    "lost": "Your session ended, because this browser no longer has its cookie.",
}


class SignInForm(forms.Form):
    key = PasswordField()


@page("GET", "/sign-in", PUBLIC)
def sign_in_form() -> Response:
    if g.holder:
        return _onward()
    form, why = SignInForm(), request.args.get("why", "")
    if why == "wrong_key":
        form.add_errors({"key": "That key is not valid, or it has been revoked."})
    response = _show("sign_in.html", 403 if form.errors else 200, form=form, why=ENDINGS.get(why))
    if wanted := _wanted():  # a link opens in another tab, which knows nothing of this address
        cookies.write(response, "next", wanted, NEXT_SECONDS)
    return response


@page("POST", "/sign-in", PUBLIC)
def sign_in() -> Response:
    browser = _browser()
    key = services.keys.identify(SignInForm(request.form).values().get("key", ""))
    if key is None:
        return redirect_to(".sign_in_form", next=_wanted(), why="wrong_key")
    return _signed_in(services.sessions.open(key, browser))


@page("GET", "/link/<token>", PUBLIC)
def link(token: str) -> Response:
    """It only offers a button, because chat and mail programs open links to preview them."""
    holder = services.sessions.link_holder(token)
    about = {"holder": holder, "token": token, "minutes": LINK_MINUTES}
    return _show("link.html", 200 if holder else 403, wanted=_wanted(cookies.read("next")), **about)


@page("POST", "/link/<token>", PUBLIC)
def follow_link(token: str) -> Response:
    session = services.sessions.redeem(token, _browser())
    return _signed_in(session) if session else redirect_to(".link", token=token)


@page("POST", "/sign-out", PUBLIC)
def sign_out() -> Response:
    """It needs no session, so that the second half of a double click ends as the first did."""
    if g.holder:
        shown_in = services.sessions.of_form(request.form.get("csrf", ""))
        if not (forms.carries(g.csrf) or (shown_in and shown_in.ended)):
            abort(403, forms.FOREIGN)
        services.sessions.end(cookies.read("session"))
    response = redirect_to(".sign_in_form", why="signed_out")
    # Without the browser's secret, nobody can read its unsent_forms.
    cookies.forget(response, "session", "browser", "next")
    return response


def _show(template: str, status: int, **values: object) -> Response:
    values = {"wanted": _wanted(), "csrf": _browser_token(), **values}
    response = render(template, **values)
    response.status_code = status
    return response


def _browser_token() -> str:
    """What a form carries before there is a session to tie it to."""
    return form_token(f"0.{g.browser}")


def _browser() -> Browser:
    if not forms.carries(_browser_token()):
        abort(403, forms.FOREIGN)
    return Browser(g.browser, cookies.read("session"))


def _signed_in(session: str) -> Response:
    response = _onward()
    cookies.write(response, "session", session)
    cookies.forget(response, "next")
    return response


def _onward() -> Response:
    return redirect(_wanted() or url_for(".tree"), 303)


def _wanted(otherwise: str = "") -> str | None:
    """The page that was asked for before signing in, if it is one of the console's."""
    wanted = request.args.get("next", otherwise)
    ours = re.escape(url_for(".tree")) + r"([/?][!-\[\]-~]*)?"
    return wanted if re.fullmatch(ours, wanted) else None
