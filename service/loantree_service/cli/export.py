from pathlib import Path

import click

import loantree
from loantree.drawing import tree_svg
from loantree.exporting import to_pmml, to_sql
from loantree_service.cli._options import FILE, OUTPUT, refuse_overwriting, writing_to

FORMATS = {"sql": to_sql, "pmml": to_pmml, "svg": tree_svg}

# Tables, plain or compressed, then models and policies.
_NOT_EXPORTS = frozenset(
    {".csv", ".tsv", ".tab", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
    | {".gz", ".bz2", ".xz", ".zst", ".zip", ".json", ".toml"}
)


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
    type=OUTPUT,
    help="Write here instead of to standard output.",
)
def command(model: Path, format: str, out: Path | None) -> None:
    """Write the model as SQL, PMML or a picture.

    \b
    loantree export model.json --format sql --out decision.sql
    """
    refuse_overwriting(out, model)
    if out and out.suffix.lower() in _NOT_EXPORTS and out.exists():
        raise click.BadParameter(
            f"{out} exists, and is named like a table, model or policy; "
            f"choose a name such as {out.with_suffix(f'.{format}')}",
            param_hint="--out",
        )
    text = FORMATS[format](loantree.load(model))
    with writing_to(out) as stream:
        stream.write(f"{text}\n".encode())
