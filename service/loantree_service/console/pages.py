"""The console's blueprint: who may see a page, and its headers and error pages."""

import secrets
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, NamedTuple, NoReturn, cast
from wsgiref.types import WSGIEnvironment

from flask import Blueprint, Flask, abort, current_app, g, redirect, request, url_for
from werkzeug import Response
from werkzeug.local import LocalProxy

from loantree import Model
from loantree_service.access.keys import ANY_KEY, Roles
from loantree_service.access.sessions import Session, form_token
from loantree_service.access.unsent import UnsentForm
from loantree_service.cases.holders import NO_CASE
from loantree_service.cases.products import UNNAMED, known_product
from loantree_service.console import cookies, forms, templating
from loantree_service.web.problems import failure_of
from loantree_service.wiring import Services

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": templating.POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
BY_PRODUCT = (".tree", ".try_form", ".versions", ".monitoring")
View = Callable[..., Response | UnsentForm]

blueprint = Blueprint("console", __name__, "static", "/console/static", template_folder="templates")
blueprint.record_once(lambda state: templating.configure(state.app.jinja_env))


class Upload(NamedTuple):
    """A page that takes a large body, for which only a session with one of `roles` earns room."""

    max_bytes: int
    roles: Roles

    def admits(self, app: Flask, environ: WSGIEnvironment) -> bool:
        with app.request_context(dict(environ)):
            _identify()
            return _is_admitted(self.roles)


def declared_upload(view: object) -> Upload | None:
    return getattr(view, "upload", None)


def _services() -> Services:
    """They reach only the cases that whoever is signed in may see."""
    whole: Services = current_app.extensions["services"]
    return whole.within(g.holder.reach if g.get("holder") else NO_CASE)


services = cast(Services, LocalProxy(_services))


def page(
    method: str, path: str, roles: Roles, back: str = "", max_bytes: int = forms.MAX_FORM_BYTES
) -> Callable[[View], View]:
    """Serve a view at `path` under /console, with `g.holder` as whoever is signed in.

    A POST names the page that holds its form as `back`. When it returns an `UnsentForm`, the
    browser is sent there, and finds it as `g.unsent`. A form with a file states its `max_bytes`.
    """

    uploads = max_bytes > forms.MAX_FORM_BYTES

    def register(view: View) -> View:
        def guarded(**parts: Any) -> Response:
            session = _identify()
            if method == "POST":
                if uploads and not _is_admitted(roles):  # so its body was not read
                    return _refuse_upload(roles)
                g.upload_page = uploads and back_to(back)
                forms.check_post(max_bytes)
            if roles and (refusal := _turn_away(session, roles, back)):
                return refusal
            if g.holder and (form_id := request.args.get("form")):
                g.unsent = services.unsent_forms.get(form_id, _form_secret())
            answer = view(**parts)
            if isinstance(answer, UnsentForm):
                assert session
                return redirect(_address_of(answer, session, back), 303)
            if g.unsent and answer.status_code == 200:
                answer.status_code = 409 if g.unsent.conflict else 422 if g.unsent.faults else 200
            return answer

        if uploads:
            guarded.upload = Upload(max_bytes, roles)  # type: ignore[attr-defined]
        blueprint.add_url_rule(f"/console{path}", view.__name__, guarded, methods=[method])
        return view

    return register


def _identify() -> Session | None:
    """The browser's session, even if it has ended."""
    g.unsent = g.holder = None
    token, g.browser = cookies.read("session"), cookies.read("browser")
    if not g.browser:
        g.browser = g.new_browser = secrets.token_urlsafe(32)
    session = services.sessions.find(token)
    if session and not session.ended:
        g.holder, g.csrf = session.holder, form_token(token)
        request.environ["loantree.key"] = session.holder.key
    return session


def _is_admitted(roles: Roles) -> bool:
    return bool(g.holder and g.holder.role in roles)


def _refuse_role(roles: Roles) -> NoReturn:
    abort(403, f"This needs the role {' or '.join(roles)}. Yours is {g.holder.role}.")


def _refuse_upload(roles: Roles) -> Response:
    return _refuse_role(roles) if g.holder else redirect_to(".sign_in_form")


def _turn_away(session: Session | None, roles: Roles, back: str) -> Response | None:
    if g.holder and g.holder.role not in roles:
        _refuse_role(roles)
    if request.method == "POST":
        return None if g.holder and forms.carries(g.csrf) else _interrupted(back)
    if g.holder:
        return None
    wanted = request.script_root + request.full_path.removesuffix("?")
    return redirect_to(".sign_in_form", next=wanted, why=session and session.ended)


def _interrupted(back: str) -> Response:
    """Keep the typing of a form whose session has ended. A stranger's post is never kept."""
    session = services.sessions.of_form(request.form.get("csrf", ""))
    if g.holder and not (session and session.ended):
        abort(403, forms.FOREIGN)
    if not session:
        return redirect_to(".sign_in_form")
    address = _address_of(forms.unsent(interrupted=True), session, back)
    if g.holder:  # they have signed in again in another tab, perhaps as somebody else
        return redirect(address, 303)
    return redirect_to(".sign_in_form", next=address, why=session.ended or "lost")


def _address_of(form: UnsentForm, session: Session, back: str) -> str:
    form_id = services.unsent_forms.keep(form, _form_secret(), session.seq)
    return back_to(back, form=form_id)


def back_to(endpoint: str, **more: Any) -> str:
    """The address of that page for this request's subject. `at` names a part of a page."""
    kept: dict[str, Any] = {name: request.args.get(name) for name in ("version", "at")}
    return url_for(endpoint, **kept | (request.view_args or {}) | more)


def _form_secret() -> str:
    """A form opens only in its own browser, and on the page of its own decision or version."""
    return f"{g.browser} {request.view_args}"


def redirect_to(endpoint: str, **values: Any) -> Response:
    return redirect(url_for(endpoint, **values), 303)


def requested_product() -> str:
    """The one that the address names, even if it is retired, or else the first that is live."""
    lineup, asked = services.registry.lineup(), request.args.get("product")
    if asked is not None:
        return known_product(asked, lineup.known)
    return min(lineup.versions or lineup.known, default=UNNAMED)


def requested_model() -> Model:
    """The version that the address names, or else the last that was live for its product."""
    registry, version = services.registry, request.args.get("version")
    if not version:
        product = requested_product()
        version = registry.lineup().versions.get(product)
        version = version or next((one.version for one in registry.history(product)[::-1]), None)
    model = registry.get(version) if version else registry.live(request.args.get("product")).model
    show_product(registry.product_of(model))
    return model


def show_product(product: str) -> None:
    """Make this a page of one product: it gets a tab for each, and its links keep to that one."""
    lineup = services.registry.lineup()
    if len(lineup.known) > 1:
        g.product, g.products, g.live_products = product, sorted(lineup.known), lineup.versions


@blueprint.app_template_global()
def product_of(version: str) -> str:
    """Its name, where there are others to tell it from."""
    lineup = services.registry.lineup()
    return lineup.products.get(version, UNNAMED) if len(lineup.known) > 1 else UNNAMED


@blueprint.url_defaults
def keep_to_the_product(endpoint: str, values: dict[str, Any]) -> None:
    if "product" in g and endpoint.removeprefix("console") in BY_PRODUCT:
        values.setdefault("product", None if values.get("version") else g.product)


@blueprint.get("/")
@blueprint.get("/console/")
def home() -> Response:
    return redirect_to(".tree", version=request.args.get("version"))


@page("GET", "/<path:rest>", ANY_KEY)
def not_found(rest: str) -> Response:
    abort(404, "The console has no page at this address.")


@blueprint.after_request
def add_headers(response: Response) -> Response:
    if request.endpoint == "console.static" and response.status_code < 400:
        response.headers["Cache-Control"] = "max-age=31536000, immutable"
    if "new_browser" in g and request.endpoint != "console.sign_out":
        cookies.write(response, "browser", g.new_browser)
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


@blueprint.errorhandler(Exception)
def error_page(error: Exception) -> tuple[Response, int]:
    request_id = request.environ["loantree.request_id"]
    status, detail, *_ = failure_of(error, request_id)
    if status == 500:
        detail = f"This is a fault in loantree. Its log has the request {request_id}."
    elif status == 503:
        detail += ". Try again shortly; if it lasts, the server's log says more."
    title = "That is too large" if status == 413 else HTTPStatus(status).phrase.capitalize()
    return templating.render("problem.html", title=title, detail=detail), status
