"""The Flask application."""

import importlib
import pkgutil
from importlib import resources

from flask import Blueprint, Flask

import loantree_service
from loantree_service import api
from loantree_service.api import problems
from loantree_service.api.routing import PathPart
from loantree_service.api.telemetry import Telemetry
from loantree_service.wiring import Services


def create_app(services: Services) -> Flask:
    """Routes reach `services` through their `Call`, or as `app.extensions["services"]`."""
    app = Flask(__name__, static_folder=None)
    app.url_map.merge_slashes = False
    app.url_map.converters["default"] = PathPart
    problems.handle_errors(app)
    telemetry = Telemetry(app.wsgi_app)
    app.wsgi_app = telemetry  # type: ignore[method-assign]
    app.extensions.update(services=services, telemetry=telemetry)
    for blueprint in find_blueprints():
        app.register_blueprint(blueprint)
    return app


def find_blueprints() -> list[Blueprint]:
    """The `blueprint` of each module in `api`, and of each subpackage's `routes` module."""
    names = [module.name for module in pkgutil.iter_modules(api.__path__, f"{api.__name__}.")]
    for package in pkgutil.iter_modules(loantree_service.__path__):
        # Looking on disk imports no package that has no routes, such as those that load pandas.
        if (resources.files(loantree_service) / package.name / "routes.py").is_file():
            names.append(f"{loantree_service.__name__}.{package.name}.routes")
    modules = map(importlib.import_module, names)
    return [module.blueprint for module in modules if hasattr(module, "blueprint")]
