"""What the commands that use the store share."""

import getpass
import os
from collections.abc import Iterable, Sequence

import click

from loantree_service.wiring import Services


def open_services() -> Services:
    """The store named by the environment, closed when the command ends."""
    return click.get_current_context().with_resource(Services())


def operator() -> str:
    """How records name whoever runs this command."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = f"user {os.getuid()}"
    return f"{user} (command line)"


def echo_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def report_faults(faults: Sequence[str]) -> None:
    """End the command with status 1 if the record has any fault."""
    for fault in faults[:100]:
        click.echo(fault, err=True)
    if faults:
        raise click.ClickException(f"the record fails its check; faults found: {len(faults):,}")
