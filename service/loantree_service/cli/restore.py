from pathlib import Path

import click

from loantree_service.cli._options import FILE
from loantree_service.cli._store import open_services
from loantree_service.store.backup import restore


@click.command()
@click.argument("file", type=FILE)
@click.option("--damaged", is_flag=True, help="Restore a backup even though it fails its check.")
def command(file: Path, damaged: bool) -> None:
    """Fill an empty store from a backup FILE, and print its chain head.

    The store may be SQLite or PostgreSQL, whichever the backup came from.

    \b
    Example:
      LOANTREE_HOME=restored loantree restore backups/2027-01-31.db
    """
    services = open_services(create=True)
    click.echo(restore(services.database, file, services.settings.home, damaged=damaged))
