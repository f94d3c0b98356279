"""Options that several commands share. Each is named after its keyword in the library."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import click

from loantree.files import replacing

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

# Tables, plain or compressed, then models and policies.
_VALUED = frozenset(
    {".csv", ".tsv", ".tab", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
    | {".gz", ".bz2", ".xz", ".zst", ".zip", ".json", ".toml"}
)


class Output(click.Path):
    """A file to write. It replaces no table, model or policy, unless that is its `own` kind."""

    def __init__(self, own: str = "") -> None:
        super().__init__(dir_okay=False, path_type=Path)
        self._own = own

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(value)
        if path.suffix.lower() in _VALUED - {self._own} and path.exists():
            advice = f"choose a name that ends in {self._own}" if self._own else "choose another"
            self.fail(f"{path} exists, and is named like a table, model or policy; {advice}", param)
        return super().convert(value, param, ctx)


def note(message: str) -> None:
    """Progress and notes go to standard error, so that results can be piped."""
    click.echo(message, err=True)


def writing_to(out: Path | None) -> AbstractContextManager[BinaryIO]:
    return replacing(out) if out else nullcontext(sys.stdout.buffer)


def refuse_overwriting(out: Path | None, *read: Path | None) -> None:
    if out and out.exists() and any(path and out.samefile(path) for path in read):
        raise click.BadParameter("is a file that this command reads", param_hint="--out")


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


sheet_option = click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")

file_options = _together(
    click.option("--decimal", type=click.Choice([".", ","]), help="The file's decimal mark."),
    sheet_option,
)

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
    file_options,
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
