from pathlib import Path
from typing import Any

import click

from loantree.errors import DataError, LoantreeError
from loantree.files import replacing
from loantree_service.cli._options import FILE, note
from loantree_service.cli._sheets import read_sheet, reference_option, sheet_option
from loantree_service.cli._store import open_services, operator
from loantree_service.decisions.sheets import Sheet
from loantree_service.errors import UnavailableError
from loantree_service.letters import flat
from loantree_service.letters.details import DetailsSchema
from loantree_service.letters.formats import FORMATS, FormatName
from loantree_service.store.cases import Case
from loantree_service.validation import check

_DETAILS = DetailsSchema()


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the letters.",
)
@click.option("--format", type=click.Choice(list(FORMATS)), default="pdf", show_default=True)
@reference_option
@sheet_option
def command(
    file: Path, out: Path, format: FormatName, reference: str | None, sheet: str | None
) -> None:
    """Issue the notice for each row of FILE that is owed one.

    FILE has a column `decision_id` or `reference`, as `score --record` writes it. Columns such as
    `recipient.name` and `recipient.address` give what the application lacked. Running it again
    issues only corrections. A row that fails does not stop the others, and the exit status is 1.

    \b
    loantree letters scored.csv --out letters
    """
    services, rows, by = open_services(), read_sheet(file, sheet), operator()
    everyone = range(len(next(iter(rows.columns.values()))))
    faults: dict[int, object] = {}
    written = issued = 0
    for row, cases in rows.cases(services.records, everyone, reference):
        try:
            if (case := _only(cases)).final_outcome not in ("declined", "incomplete"):
                continue
            notices, new = services.notices.issue(case.id, _details(rows, row), by)
        except UnavailableError:
            raise
        except LoantreeError as error:
            faults[row] = error
            continue
        for letter, *_ in notices:
            with replacing(out / f"{case.id}-{letter.number}.{FORMATS[format].suffix}") as stream:
                stream.write(letter.documents[format])
        written, issued = written + len(notices), issued + new
    note(f"Decisions with a new notice: {issued:,}. Letters written to {out}: {written:,}.")
    if faults:
        raise click.ClickException(f"rows with no letter: {len(faults):,}\n{rows.listing(faults)}")


def _only(cases: list[Case] | DataError) -> Case:
    if isinstance(cases, DataError):
        raise cases
    if len(cases) > 1:
        raise DataError(f"{len(cases)} decisions have that reference; give the decision's id")
    return cases[0]


def _details(rows: Sheet, row: int) -> dict[str, Any]:
    """What a row leaves empty stays as the application, or the last notice, had it."""
    typed = flat.from_form({name: cells[row] for name, cells in rows.columns.items()})
    return check(_DETAILS, {key: value for key, value in typed.items() if value})
