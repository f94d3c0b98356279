"""`serve`, the one command that loads the web stack."""

import socket
from pathlib import Path

import click

import loantree
from loantree import LoantreeError
from loantree_service import server
from loantree_service.cli.common import NEW_FILE, of_product, operator, port_option
from loantree_service.cli.remedies import with_remedy
from loantree_service.cli.versions import how_to_promote
from loantree_service.letters.readiness import wording_objections
from loantree_service.wiring import Services


@click.command()
@click.argument("files", metavar="[MODEL]...", nargs=-1, type=NEW_FILE)
@click.option(
    "--host",
    default="127.0.0.1",
    envvar="LOANTREE_HOST",
    show_default=True,
    show_envvar=True,
    help="The address to listen on. 0.0.0.0 is every one: put TLS in front.",
)
@port_option
@click.option(
    "--workers",
    type=click.IntRange(1, 64),
    envvar="LOANTREE_WORKERS",
    show_envvar=True,
    help=f"Processes. The default is one a core, up to {server.MAX_DEFAULT_WORKERS}.",
)
def serve(files: tuple[Path, ...], host: str, port: int, workers: int | None) -> None:
    """Serve the live models over HTTP.

    A MODEL file that is new to the registry goes live. A known one changes nothing, so a restart
    undoes no rollback. Give at most one for each product.

    \b
    Example:
      loantree serve model.json --port 8000
    """
    _check_free(host, port)  # first, so that a server that cannot start promotes nothing
    given = {file: loantree.load(file) for file in files}
    with Services() as services:
        registry = services.registry
        adopted = registry.adopt_all(list(given.values()), operator())
        served = registry.lineup().all() if registry.lineup().versions else []
        advice = (one for model in adopted for one in registry.advice(registry.product_of(model)))
        notes = list(dict.fromkeys(map(with_remedy, advice))) if len(served) > len(given) else []
        notes += [
            f"Run `loantree models reword` on the live model{of_product(live.product)}, "
            f"because {objection}."
            for live in served
            for objection in wording_objections(live.model)  # an earlier release made it live
        ]
        notes += [
            f"{file} is registered but not live. "
            + how_to_promote(registry, model.version, "To make it live: ")
            for file, model in given.items()
            if model.version not in registry.lineup().versions.values()
        ]
        if all(key.revoked_at for key in services.keys.list()):
            notes.append("No API key yet. Make one: loantree keys create --role submitter")
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    prefix = services.settings.prefix
    models = ", ".join(f"model {one.model.version}{of_product(one.product)}" for one in served)
    if not served:
        notes.append(
            f"No model is live in {services.settings.store_name}, so every decision is refused. "
            "To build one in the workbench, sign in with `loantree console`."
        )
    notes.append(
        f"Serving {models or 'the console'} at http://{address}{prefix} (API docs at {prefix}/docs)"
    )
    server.serve(services.settings, address, workers or server.default_workers(), notes)


def _check_free(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise LoantreeError(
            f"cannot listen on {host} port {port}: {error.strerror}; try another --port or --host"
        ) from error
