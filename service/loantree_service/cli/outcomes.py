import csv
import io
import re
from pathlib import Path

import click
from msgspec.structs import replace

from loantree.reading.names import tidy_names
from loantree.reading.numbers import Mark, spell
from loantree.tables.opening import read_batches
from loantree_service.cli._options import FILE, note, writing_to
from loantree_service.cli._search import out_option, search_from, search_options
from loantree_service.cli._sheets import read_sheet, reference_option, sheet_option
from loantree_service.cli._store import open_services, operator
from loantree_service.decisions import outcomes


@click.group()
def command() -> None:
    """Take in repayment outcomes, and give them back as training rows."""


@command.command("import")
@click.argument("file", type=FILE)
@reference_option
@sheet_option
@click.option("--bad", multiple=True, help="A word for a bad loan that the policy does not list.")
def import_file(file: Path, reference: str | None, sheet: str | None, bad: tuple[str, ...]) -> None:
    """Record which approved loans were repaid.

    FILE has a column `decision_id` or `reference`. It also has `repaid`, of 1 or 0 or yes or no,
    or else the training file's outcome column. One bad row stops them all. Importing a file twice
    changes nothing.

    \b
    Example:
      loantree outcomes import closed-loans.csv
    """
    services = open_services()
    version = services.registry.live_version()
    outcome = services.registry.get(version).policy.outcome if version else None
    outcome = outcome and replace(outcome, bad=(*outcome.bad, *bad))
    rows = read_sheet(file, sheet)
    new, known, running = outcomes.import_sheet(
        services.records, rows, outcome, operator(), reference
    )
    waiting = f" Not ended yet: {running:,}." * bool(running)
    note(f"Outcomes recorded: {new:,}. Known already: {known:,}.{waiting}")


@command.command()
@search_options
@click.option("--bad", help="The training file's word for a bad loan, if it cannot be told.")
@click.option(
    "--like",
    type=FILE,
    help="Use the column order of this training file, so that the rows can be appended to it.",
)
@out_option
def export(bad: str | None, like: Path | None, out: Path | None, **filters: str | None) -> None:
    """Write a CSV row for each loan with a known outcome, in the live model's columns.

    \b
    Example:
      loantree outcomes export --since 2027-01-01 --like loans.csv --out new-rows.csv
    """
    services = open_services()
    model = services.registry.live().model
    labels = outcomes.labels_of(model, bad)
    formats = (feature.input.format for feature in model.inputs.values())
    decimal: Mark = "," if any(one.decimal == "," for one in formats) else "."
    rows = outcomes.training_rows(services.records, model, labels, search_from(filters))
    if like:
        header = tidy_names(next(read_batches(like, model.policy.data)).frame)
        rows = ({name: row.get(name) for name in header} for row in rows)
    count = 0
    with writing_to(out) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
        writer = csv.writer(text, delimiter=";" if decimal == "," else ",", lineterminator="\n")
        for count, row in enumerate(rows, 1):
            if count == 1:
                writer.writerow(_cell(name, decimal) for name in row)
            writer.writerow(_cell(value, decimal) for value in row.values())
        text.detach()  # flushes, and leaves the stream open for its owner
    click.echo(f"Loans with an outcome: {count:,}.", err=True)


def _cell(value: object, decimal: Mark) -> str:
    if isinstance(value, float):
        return spell(value).replace(".", decimal)
    text = "" if value is None else str(value)
    # A spreadsheet would run this as a formula. A signed number or a dash is harmless.
    runs = text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(
        r"[-+\d.,%$ ]+", text
    )
    return f"'{text}" if runs else text
