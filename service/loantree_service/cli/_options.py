"""Options that several commands share. Each is named after its keyword in the library."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def note(message: str) -> None:
    """Progress and notes go to standard error, so that results can be piped."""
    click.echo(message, err=True)


def _reasons(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    kept = dict(pair.partition("=")[::2] for pair in pairs)
    if not all(why.strip() for why in kept.values()):
        raise click.BadParameter('say why, as in --keep "rate=quoted before the decision"')
    return kept


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _values(flag: str, help: str, metavar: str = "VALUE") -> Callable[[Any], Any]:
    return click.option(flag, multiple=True, metavar=metavar, help=f"{help} May be repeated.")


outcome_options = _together(
    click.option("--policy", type=FILE, help="The lender's policy (TOML). Flags win over it."),
    click.option("--target", metavar="COLUMN", help="The column to learn."),
    _values("--approve", "The column holds past decisions, and this value is an approval."),
    _values("--repaid", "The column holds repayment, and this value is a good loan."),
    _values("--bad", "A bad outcome, where the column has more than two values."),
    _values("--ignore", "An outcome whose rows are left out."),
    _values("--drop", "A column to leave out.", "COLUMN"),
    click.option(
        "--keep",
        multiple=True,
        metavar="COLUMN=WHY",
        callback=_reasons,
        help="Bring back a column that would be left out. The model records why.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The file's decimal mark."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)

tree_options = _together(
    click.option(
        "--method",
        type=click.Choice(["search", "cart"]),
        help="search (default): the best small monotone tree. cart: exact greedy splits.",
    ),
    click.option("--criterion", type=click.Choice(["gini", "entropy"]), help="Default: gini."),
    click.option("--max-depth", type=int, metavar="N", help="Most questions on a path."),
    click.option("--max-leaves", type=int, metavar="N", help="Most leaves."),
    click.option("--min-leaf", type=int, metavar="N", help="Fewest training rows in a leaf."),
    click.option("--cutoff", type=float, metavar="P", help="Approve from this probability up."),
)
