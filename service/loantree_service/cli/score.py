import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Literal

import click

import loantree
from loantree.files import replacing
from loantree.policy.sections import Data
from loantree_service.cli._options import FILE, note


@click.command()
@click.argument("model_file", metavar="MODEL.json", type=FILE)
@click.argument("file", type=FILE)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write here, as .csv, .tsv, .parquet or .xlsx. Default: CSV on standard output.",
)
@click.option("--decimal", type=click.Choice([".", ","]), help="The file's decimal mark.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
def command(
    model_file: Path,
    file: Path,
    out: Path | None,
    decimal: Literal[".", ","] | None,
    sheet: str | None,
) -> None:
    """Decide every row of FILE, with reasons.

    Each row is written back with its answer. A row that cannot be read gets a message in the
    error column, and the exit status is 1.

    \b
    loantree score model.json data/applicants.csv --out scored.csv
    """
    from loantree.scoring import score_file  # slow, and --help needs none

    if out and out.exists() and any(out.samefile(path) for path in (model_file, file)):
        raise click.BadParameter("is a file that scoring reads", param_hint="--out")
    model = loantree.load(model_file)
    with replacing(out) if out else nullcontext(sys.stdout.buffer) as stream:
        data = Data(decimal=decimal, sheet=sheet)
        tally = score_file(model, file, data, stream, out.name if out else "")
        stream.flush()
    for line in tally.notes:
        note(line)
    counts = [f"{count:,} {decision}" for decision, count in tally.decisions.most_common()]
    note(f"Scored with version {model.version}: {', '.join(counts) or 'no rows'}.")
    if tally.bad_rows:
        total = tally.bad_rows + tally.decisions.total()
        problem = f"{tally.bad_rows:,} of {total:,} rows could not be scored; see the error column"
        raise click.ClickException("\n  ".join([problem, *tally.first_errors]))
