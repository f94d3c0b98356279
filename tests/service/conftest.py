import pytest
from click.testing import CliRunner

from loantree_service.app import create_app
from loantree_service.cli import main
from loantree_service.store import cache
from loantree_service.wiring import Services
from tests.service.harness import empty_store, environment
from tests.service.lending import small_model


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path):
    """An empty store, on each database in turn."""
    with empty_store(request.param, tmp_path / "home") as settings:
        yield settings


@pytest.fixture
def empty_services(settings):
    with Services(settings) as services:
        yield services


@pytest.fixture
def live_model():
    """Override this to serve another model."""
    return small_model()


@pytest.fixture
def services(empty_services, live_model, monkeypatch):
    """An open store in which `live_model` is live."""
    with monkeypatch.context() as patch:
        patch.setattr(cache, "MAX_AGE", 0)  # nobody is reading yet, so there is no need to wait
        empty_services.registry.adopt(live_model, "tester")
    return empty_services


@pytest.fixture
def app(services):
    app = create_app(services)
    yield app
    app.extensions["runners"].close()


@pytest.fixture
def client_as(app, services):
    """Makes a Flask test client that holds a new key with the given role."""

    def make(role, name=None, **options):
        client, key = app.test_client(), services.keys.create(role, name, **options)
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {key}"
        return client

    return make


@pytest.fixture
def client(client_as):
    return client_as("admin")


@pytest.fixture
def cli(settings):
    """Runs `loantree ARGUMENTS` on the store, in this process, and checks its exit status."""

    def run(*arguments, status=0):
        words = list(map(str, arguments))
        result = CliRunner().invoke(main, words, env=environment(settings), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
