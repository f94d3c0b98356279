"""The Flask application."""

from flask import Flask

from loantree_service import console
from loantree_service.api import cases, decisions, health, letters, model, openapi
from loantree_service.api.routing import PathPart
from loantree_service.jobs.runners import Runners
from loantree_service.web import problems
from loantree_service.web.metrics import Metrics
from loantree_service.web.telemetry import Telemetry
from loantree_service.wiring import Services


def create_app(services: Services, metrics: Metrics | None = None) -> Flask:
    """Routes reach `services` through their `Call`, or as `app.extensions["services"]`."""
    app = Flask(__name__, static_folder=None)
    app.url_map.merge_slashes = False
    app.url_map.converters["default"] = PathPart
    app.register_error_handler(Exception, problems.respond)
    telemetry = Telemetry(app.wsgi_app, metrics or Metrics())
    app.wsgi_app = telemetry  # type: ignore[method-assign]
    app.extensions.update(services=services, telemetry=telemetry, runners=Runners(services))
    for part in (decisions, openapi, health, letters, model, cases, console):
        app.register_blueprint(part.blueprint)
    return app
