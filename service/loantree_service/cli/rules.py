from pathlib import Path

import click

import loantree
from loantree_service.cli._options import FILE


@click.command()
@click.argument("model", type=FILE)
def command(model: Path) -> None:
    """Print the tree as rule text, one line for each knock-out and leaf.

    \b
    loantree rules model.json
    """
    click.echo(loantree.load(model).rules_text())
