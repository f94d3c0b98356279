"""Model versions: comparing, promoting, rolling back and monitoring."""

from collections import Counter
from io import BytesIO
from typing import Any

from flask import abort, g, request
from marshmallow import Schema
from werkzeug import Response
from wtforms import TextAreaField

from loantree.evaluation import stability
from loantree_service import parsing
from loantree_service.access.keys import ADMINS, ANALYSTS, ANY_KEY
from loantree_service.access.unsent import UnsentForm
from loantree_service.cases.holders import NO_CASE
from loantree_service.cases.search import VERDICTS
from loantree_service.console.forms import Attempt, Form, submit
from loantree_service.console.pages import (
    blueprint,
    page,
    redirect_to,
    requested_model,
    requested_product,
    services,
    show_product,
)
from loantree_service.console.setting_words import worded
from loantree_service.console.templating import policy_for, render
from loantree_service.console.vintage_charts import curves
from loantree_service.jobs.files import Files
from loantree_service.letters.readiness import unstated
from loantree_service.models.comparing import compare, write_changes
from loantree_service.models.deployments import live_versions, previous
from loantree_service.models.sign_off import SignOff
from loantree_service.monitoring import figures

PAGE_SIZE = 15  # each is loaded to be described, and the registry keeps twice as many loaded
PERIODS = {"7": 7, "30": 30, "90": 90}
TABLE_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class DeploymentForm(Form):
    schema = Schema.from_dict({"note": parsing.note("Why, for the record.")})()
    stale_message = (
        "the live version changed while you had this page open, so nothing was done. "
        "The page now compares with the new one"
    )
    note = TextAreaField()


class RuleForm(Form):
    schema = DeploymentForm.schema
    note = TextAreaField()


@page("GET", "/models", ANY_KEY)
def versions() -> Response:
    registry, product = services.registry, requested_product()
    show_product(product)
    own = [one for one in registry.list() if one.product == product]
    listed = sorted(own, key=lambda one: (one.live, one.registered_at), reverse=True)
    number, deployments = max(request.args.get("page", 1, type=int), 1), registry.history(product)
    shown = listed[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]
    sign_offs = registry.sign_offs()
    return render(
        "models.html",
        sign_offs=sign_offs,
        timeline=sorted([*deployments, *sign_offs.changes], key=lambda one: one.at),
        advice=registry.advice(product) if request.args.get("done") == "promotion" else [],
        form=RuleForm.restored("second_person"),
        versions=[(one, registry.get(one.version)) for one in shown],
        number=number,
        more=number * PAGE_SIZE < len(listed),
        deployments=deployments,
        previous=previous(deployments),
    )


@blueprint.app_template_global()
def awaiting_me() -> list[SignOff]:
    """The versions that whoever is signed in could approve now."""
    if g.holder.role not in ADMINS:
        return []
    sign_offs = services.registry.sign_offs()
    return [one for one in sign_offs.awaiting if not sign_offs.bar(one.version, g.holder.actor)]


@page("POST", "/models/second-person", ADMINS, back=".versions")
def second_person() -> Response | UnsentForm:
    def record(values: dict[str, Any], attempt: Attempt) -> Response:
        required = request.form.get("required") != "no"
        services.registry.require_second_person(required, g.holder.actor, **values)
        return redirect_to(".versions", _anchor="second-person")

    return submit(RuleForm(request.form), record)


@page("POST", "/models/<version>", ADMINS, back=".version")
def deploy(version: str) -> Response | UnsentForm:
    """Each button of its page. Making the last live version live again is a rollback."""

    def record(values: dict[str, Any], attempt: Attempt) -> Response:
        registry, by, (token, seen) = services.registry, g.holder.actor, attempt
        show_product(product := registry.product_of(registry.get(version)))
        if "send_back" in request.form:
            registry.send_back(version, by, **values)
            return redirect_to(".version", version=version)
        if "retire" in request.form:
            registry.retire(version, by, **values)
            return redirect_to(".versions", done="retirement")
        if version == previous(registry.history(product)[:seen]):  # as when the button was shown
            registry.rollback(by, **values, product=product, token=token, revision=seen)
            return redirect_to(".versions", done="rollback")
        registry.promote(version, by, **values, token=token, revision=seen)
        return redirect_to(".versions", done="promotion")

    return submit(DeploymentForm(request.form), record)


@page("GET", "/models/<version>", ANY_KEY)
def version(version: str) -> Response:
    registry, records = services.registry, services.records
    model = registry.get(version)
    show_product(product := registry.product_of(model))
    deployments = registry.history(product)
    live = live_versions(deployments).get(product)
    sign_offs = registry.sign_offs()
    return render(
        "model.html",
        own=sign_offs.of(version),
        bar=sign_offs.bar(version, g.holder.actor),
        behind=sign_offs.author_behind(version, g.holder.actor),
        may_read_report=g.holder.role in ANALYSTS,
        model=model,
        live=live,
        registered=next(one for one in registry.list() if one.version == version),
        comparison=None if live in (None, version) else compare(registry, records, version),
        worded=worded,
        gaps=unstated(model),
        others_live=len(registry.lineup().versions) > 1,
        is_previous=version == previous(deployments),
        deployments=deployments,
        may_deploy=g.holder.role in ADMINS,
        form=DeploymentForm.restored("deploy"),
    )


@page("GET", "/models/<version>/report", ANALYSTS)
def version_report(version: str) -> Response:
    files = Files(services.database)
    if not (report := services.registry.sign_offs().of(version).report):
        abort(404, "No report was submitted with this version.")
    html = b"".join(files.content(files.get(report))).decode()
    return report_response(html, f"report-{version}.html", saved="download" in request.args)


def report_response(html: str, name: str, *, saved: bool) -> Response:
    """The validator's report is a whole page, with its own style sheet."""
    headers = {"Content-Security-Policy": policy_for(html)}
    if saved:
        headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return Response(html, headers=headers, mimetype="text/html")


@page("GET", "/models/<version>/changes", ANY_KEY)
def changes(version: str) -> Response:
    if services.records.reach == NO_CASE:
        abort(403, f"This table names applicants, whom the role {g.holder.role} may not see.")
    suffix = "xlsx" if request.args.get("format") == "xlsx" else "csv"
    table, name = BytesIO(), f"changes-{version}.{suffix}"
    write_changes(compare(services.registry, services.records, version), table, name)
    saved = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(table.getvalue(), headers=saved, mimetype=TABLE_TYPES[suffix])


@page("GET", "/monitoring", ANY_KEY)
def monitoring() -> Response:
    model, days = requested_model(), PERIODS.get(request.args.get("days", ""), 30)
    found = figures.overview(services.database, services.registry, model, days)
    return render(
        "monitoring.html",
        model=model,
        days=days,
        periods=PERIODS.values(),
        outcomes=VERDICTS,
        limits=stability,
        asked={name: request.args.get(name) for name in ("days", "version")},
        curves=curves(found.book, found.tiers, request.args.get("tier")),
        flagged=services.records.matching("id", found.book.last_undisclosed),
        totals=sum(found.daily.values(), Counter()),
        busiest=max(counts.total() for counts in found.daily.values()),
        **found._asdict(),
    )
