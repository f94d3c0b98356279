from pathlib import Path

import click

import loantree
from loantree.drawing import tree_svg
from loantree.exporting import to_pmml, to_sql
from loantree_service.cli._options import FILE, Output, refuse_overwriting, writing_to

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
    type=Output(),
    help="Write here instead of to standard output.",
)
def command(model: Path, format: str, out: Path | None) -> None:
    """Write the model as SQL, PMML or a picture.

    \b
    loantree export model.json --format sql --out decision.sql
    """
    refuse_overwriting(out, model)
    text = FORMATS[format](loantree.load(model))
    with writing_to(out) as stream:
        stream.write(f"{text}\n".encode())
