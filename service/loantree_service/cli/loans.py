"""Loans that were made: `book` and `outcomes`.

What needs pandas is slow to import, so a command imports it as it runs.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from loantree import Data
from loantree.phrases import counted
from loantree_service.cases import window
from loantree_service.cases.case import Booking
from loantree_service.cases.outcomes import BookingSchema, OutcomeSchema, report
from loantree_service.cases.outcomes import book as book_loan
from loantree_service.cases.products import known_product
from loantree_service.cases.statuses import Words
from loantree_service.cli.casework import reference_option, search_from, search_options
from loantree_service.cli.common import (
    FILE,
    NEW_FILE,
    date_order_option,
    encoding_option,
    file_options,
    note,
    open_services,
    operator,
    product_option,
    refuse_overwriting,
    writing_to,
)
from loantree_service.cli.remedies import with_remedy
from loantree_service.loan_imports import Request, columns_read
from loantree_service.parsing import check

if TYPE_CHECKING:
    from loantree_service.cases.training_rows import Exported

DAY = click.DateTime(["%Y-%m-%d"])


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@click.command()
@click.argument("decision_id")
@click.option("--date", required=True, metavar="DAY", help="When the loan was made.")
@click.option("--amount", type=float, required=True, help="What was lent.")
@click.option("--loan-number", help="As the servicing system's file names it.")
@click.option("--term", type=float, help="In months.")
@click.option("--rate", type=float, help="The yearly interest rate, in percent.")
def book(decision_id: str, **options: Any) -> None:
    """Record that an approved loan was made.

    \b
    Example:
      loantree book DECISION_ID --date 2027-01-05 --amount 9000 --loan-number 40017
    """
    booking = Booking(**check(BookingSchema(), _given(options)))
    case = book_loan(open_services().records, decision_id, booking, operator())
    click.echo(f"{case.id} is booked.")
    if case.booking and case.booking.before_disclosure:
        note("It is flagged: the loan was made before its score disclosure.")


@click.group()
def outcomes() -> None:
    """Take in bookings and outcomes, and give them back as training rows."""


@outcomes.command()
@click.argument("decision_id")
@click.argument("outcome", type=click.Choice(["repaid", "bad"]))
@click.option("--date", metavar="DAY", help="When it was paid off, or went bad.")
@click.option("--loss", type=float, help="What a bad loan lost.")
def record(decision_id: str, outcome: str, **options: Any) -> None:
    """Record how one loan ended. A later outcome corrects an earlier one.

    \b
    Example:
      loantree outcomes record DECISION_ID bad --date 2026-11-30 --loss 6200
    """
    given = check(OutcomeSchema(), {"repaid": outcome == "repaid", **_given(options)})
    case = report(open_services().records, decision_id, by=operator(), **given)
    click.echo(f"{case.id} {'was repaid' if case.repaid else 'went bad'}.")


def _columns(_: object, __: object, pairs: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in pair for pair in pairs):
        raise click.BadParameter("write it as FIELD=NAME, such as booked='Contract Date'")
    return {field.strip(): name for field, _, name in (pair.partition("=") for pair in pairs)}


@outcomes.command("import")
@click.argument("file", type=FILE)
@click.option("--as-of", type=DAY, metavar="DAY", help="The file has every outcome up to this day.")
@reference_option
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=NAME",
    callback=_columns,
    help="The column of loan_number, booked, amount, term, rate, status, ended, went_bad, paid_off "
    "or loss. With no NAME, the field is not read.",
)
@click.option("--repaid", multiple=True, metavar="WORD", help="A status of a repaid loan.")
@click.option("--bad", multiple=True, metavar="WORD", help="A status of a bad loan.")
@click.option("--running", multiple=True, metavar="WORD", help="A status of one that is neither.")
@click.option("--skip-unknown", is_flag=True, help="Pass over loans that were not decided here.")
@product_option
@file_options
@date_order_option
def import_file(
    file: Path,
    as_of: Any,
    reference: str | None,
    columns: dict[str, str],
    skip_unknown: bool,
    product: str | None,
    **options: Any,
) -> None:
    """Record the bookings and outcomes in a file, such as the servicing system's.

    FILE names each loan by `decision_id`, `reference`, or a `loan_number` that is on record. Its
    outcome is under `repaid`, `status` or the training file's own column, and the day of its
    booking under `booked`. One bad row stops them all. Importing a file twice changes nothing.

    \b
    Example:
      loantree outcomes import servicing.csv --as-of 2026-12-31
    """
    words, day = Words(*map(options.pop, Words._fields)), as_of and as_of.date()
    asked = Request(day, reference, columns, words, skip_unknown, product, Data(**options))
    services = open_services()
    loans = asked.read(services.registry, file)
    if len(loans.columns) > 1:
        note(columns_read(loans))
    for line in asked.record(services.database, loans, operator()):
        note(with_remedy(line))


@outcomes.command("as-of")
@click.argument("day", type=DAY, metavar="DAY")
@product_option
def state_day(day: Any, product: str | None) -> None:
    """Say that every outcome up to DAY is on record, as `import --as-of` does.

    \b
    Example:
      loantree outcomes as-of 2026-12-31
    """
    services = open_services()
    named = None if product is None else known_product(product, services.registry.products())
    versions = [one.version for one in services.registry.list() if one.product == named]
    window.state_day(services.database, day.date(), versions, operator())
    note(f"Every outcome up to {day.date()} is taken to be on record.")


@outcomes.command("export")
@search_options
@click.option("--bad", help="The training file's word for a bad loan, if it cannot be told.")
@click.option(
    "--like",
    type=FILE,
    help="Use the column order of this training file, so that the rows can be appended to it.",
)
@encoding_option
@click.option("--out", type=NEW_FILE, help="Write here, for you alone to read.")
@click.option("--force", is_flag=True, help="Replace --out if it exists.")
def export_outcomes(
    bad: str | None,
    like: Path | None,
    out: Path | None,
    force: bool,
    encoding: str | None,
    **filters: str | None,
) -> None:
    """Write a row for each loan that can be judged, in the live model's columns.

    Under the policy's `window_months`, a booked loan waits until those months have passed. The
    format follows the name given to --out, as for `score`.

    \b
    Example:
      loantree outcomes export --since 2027-01-01 --like loans.csv --out new-rows.csv
    """
    from loantree.tables import read_batches, write_table
    from loantree_service.cases.training_rows import training_table

    refuse_overwriting(out, like, force=force)
    services = open_services()
    live = services.registry.live(filters["product"])
    model, search = live.model, search_from(filters)._replace(product=live.product)
    data = replace(model.policy.data, encoding=encoding or model.policy.data.encoding)
    sample = next(read_batches(like, data, [model.policy.outcome.column])) if like else None
    exported = training_table(services.database, model, search, bad, sample)
    frame, decimal = exported.frame, exported.decimal
    with writing_to(out) as stream:
        separator = sample.separator if sample else None
        name, encoding = out.name if out else "", data.encoding if like else encoding
        write_table(frame, stream, name, separator=separator, decimal=decimal, encoding=encoding)
    _note_exported(exported)
    if weight := model.policy.data.weight:
        note(
            f"Each has 1 under {weight}, as it stands for one loan. If the training file's weights "
            "are on another scale, give these the weight of one loan there."
        )


def _note_exported(exported: "Exported") -> None:
    note(f"Loans with an outcome: {len(exported.frame):,}.")
    if not (judging := exported.window):
        return
    note(
        f"Judged at {counted(judging.months, 'month')}, as of {judging.as_of.day}: "
        f"{exported.judged:,}. Left out as booked on {judging.booked_before} or later: "
        f"{exported.young:,}."
    )
    if unbooked := len(exported.frame) - exported.judged:
        note(f"With no day of booking, and so given as they ended: {unbooked:,}.")
