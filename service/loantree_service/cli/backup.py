from pathlib import Path

import click

from loantree_service.cli._options import Output
from loantree_service.cli._store import open_services, report_faults
from loantree_service.store.backup import back_up


@click.command()
@click.argument("file", type=Output())
def command(file: Path) -> None:
    """Copy the whole store to a new FILE while the service runs, and check the copy.

    Prints the copy's chain head. The file holds applicants' data, unencrypted.

    \b
    Example:
      loantree backup backups/2027-01-31.db
    """
    head, faults = back_up(open_services().database, file)
    click.echo(f"Wrote {file}.", err=True)
    report_faults(faults)
    click.echo(head)
