from pathlib import Path

import click

import loantree
from loantree.drawing import tree_svg
from loantree.exporting import to_pmml, to_sql
from loantree.files import replacing
from loantree_service.cli._options import FILE

FORMATS = {"sql": to_sql, "pmml": to_pmml, "svg": tree_svg}


@click.command()
@click.argument("model", type=FILE)
@click.option(
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    required=True,
    help="sql: one CASE expression that gives the decision. pmml: the probability and the "
    "decision, for a decision engine. svg: a picture of the tree.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write here instead of to standard output.",
)
def command(model: Path, format: str, out: Path | None) -> None:
    """Write the model as SQL, PMML or a picture.

    \b
    loantree export model.json --format sql --out decision.sql
    """
    if out and out.exists() and out.samefile(model):
        raise click.UsageError("--out is the model file itself; choose another name")
    text = f"{FORMATS[format](loantree.load(model))}\n".encode()
    if out is None:
        click.echo(text, nl=False)
        return
    with replacing(out) as stream:
        stream.write(text)
