"""Making a model: `init`, `train`, `build` and `retrain`.

The trainer and the store are slow to import, so each command imports what it needs as it runs.
"""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from loantree import Model, load
from loantree.outline import read_outline
from loantree.policy import policy_from
from loantree_service.cli.common import (
    FILE,
    NEW_FILE,
    file_options,
    note,
    note_each,
    note_letter_gaps,
    note_warnings,
    of_product,
    open_services,
    operator,
    product_option,
    refuse_overwriting,
    scores_option,
    scores_writer,
    together,
    writing_to,
)
from loantree_service.cli.remedies import with_remedy


def _reasons_to_keep(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    kept = dict(pair.partition("=")[::2] for pair in pairs)
    if not all(why.strip() for why in kept.values()):
        raise click.BadParameter('say why, as in --keep "rate=quoted before the decision"')
    return kept


def _values(flag: str, help: str, metavar: str = "VALUE") -> Callable[[Any], Any]:
    return click.option(flag, multiple=True, metavar=metavar, help=f"{help} May be repeated.")


_outcome_options = together(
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
        callback=_reasons_to_keep,
        help="Bring back a column that would be left out. The model records why.",
    ),
    click.option(
        "--weight",
        metavar="COLUMN",
        help="The column that says how many applicants each row stands for, in a sampled file.",
    ),
    file_options,
)

_tree_options = together(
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

_model_out = click.option(
    "--out", type=NEW_FILE, default="model.json", show_default=True, help="Where to save the model."
)


@click.command()
@click.argument("file", type=FILE)
@_outcome_options
@click.option("--out", type=NEW_FILE, help="Where to save the draft. Default: standard output.")
@click.option("--force", is_flag=True, help="Replace the file at --out.")
def init(file: Path, out: Path | None, force: bool, **settings: Any) -> None:
    """Draft a commented policy from FILE.

    The draft trains as it stands. Its commented lines are the lender's to decide.

    \b
    loantree init data/applicants.csv --target approved --approve 1 --out policy.toml
    """
    from loantree.dataset import draft_policy
    from loantree.tables import read_table

    if settings["policy"]:
        raise click.UsageError("init drafts a new policy: give --target, not --policy")
    refuse_overwriting(out, file, kind=".toml", force=force)
    policy = policy_from(**settings)
    draft = draft_policy(read_table(file, policy.data, [policy.outcome.column]), policy).encode()
    with writing_to(out) as stream:
        stream.write(draft)
    if out:
        note(f"Drafted {out}. Edit it, then run: loantree train {file} --policy {out}")


@click.command()
@click.argument("file", type=FILE)
@_outcome_options
@_tree_options
@_model_out
@click.option(
    "--start",
    type=FILE,
    metavar="MODEL",
    help="Keep this model, except where the rows give real evidence for a change.",
)
@click.option(
    "--tree",
    type=FILE,
    metavar="OUTLINE",
    help="Train this tree, as written or as edited from `export --format outline`.",
)
@scores_option
def train(
    file: Path,
    out: Path,
    start: Path | None,
    tree: Path | None,
    scores: Path | None,
    **settings: Any,
) -> None:
    """Grow a tree on FILE and save it as JSON.

    \b
    loantree train data/applicants.csv --target approved --approve 1
    loantree train data/book.csv --policy data/book.toml --out book.json
    loantree train data/book.csv --start book.json --out next.json
    loantree train data/book.csv --tree tree.txt --out edited.json
    """
    from loantree.training import open_dataset, train_and_measure
    from loantree_service.cli.train_summary import summary

    refuse_overwriting(out, file, settings["policy"], tree, kind=".json")
    write_scores = scores_writer(scores, file, out, settings["policy"], start, tree)
    outline = read_outline(tree.read_bytes()) if tree else None
    earlier = load(start) if start else outline.origin if outline else None
    dataset = open_dataset(file, start=earlier, **settings)
    for line in dataset.summary:
        note(line)
    model, unseen, overview = train_and_measure(dataset, note, earlier, outline)
    click.echo(summary(model, overview))
    model.save(out)
    if write_scores:
        write_scores(unseen.table(dataset))
    _note_saved(model, out)


@click.command()
@click.option("--policy", type=FILE, required=True, help="The lender's policy (TOML).")
@click.option(
    "--tree", type=FILE, metavar="OUTLINE", help="A written tree, to ask after the rules."
)
@_model_out
def build(policy: Path, tree: Path | None, out: Path) -> None:
    """Make a model from a policy's rules, with no data.

    It approves whoever the rules let through, or decides them by a written tree.

    \b
    loantree build --policy data/auto.toml --out auto.json
    """
    from loantree import training
    from loantree_service.cli.train_summary import built_summary

    refuse_overwriting(out, policy, tree, kind=".json")
    model = training.build(policy, tree.read_bytes() if tree else None)
    click.echo(built_summary(model))
    model.save(out)
    _note_saved(model, out)
    note(f"To make it live: loantree serve {shlex.quote(str(out))}")


def _note_saved(model: Model, out: Path) -> None:
    from loantree_service.letters.readiness import objections

    note_warnings(model)
    note_letter_gaps(model)
    note(f"Saved version {model.version} to {out}.")
    for objection in map(with_remedy, objections(model)):
        note(f"It cannot go live yet, because {objection}.")


@click.command()
@click.argument("file", type=FILE, required=False)
@_outcome_options
@_tree_options
@click.option(
    "--otherwise",
    type=(FILE, FILE),
    metavar="FILE POLICY",
    help="What to train when no model is live and no FILE is given.",
)
@click.option("--fresh", is_flag=True, help="Grow a new tree, and keep nothing of the live one.")
@product_option
def retrain(
    file: Path | None,
    otherwise: tuple[Path, Path] | None,
    fresh: bool,
    product: str | None,
    **settings: Any,
) -> None:
    """Train, register the new version, and make it live. This is `make train`.

    It starts from the live model, and what is not given is as it was for that one. A version that
    would upset recent requests, or is clearly worse, is registered but held, and the exit status
    is 3. A live model that has no data is built again, unless FILE is given.

    \b
    loantree retrain
    loantree retrain loans.csv --policy policy.toml
    """
    from loantree_service.cli.train_summary import built_summary, on_new_rows, summary
    from loantree_service.cli.versions import HELD, echo_comparison, how_to_promote
    from loantree_service.letters.readiness import objections
    from loantree_service.models import retraining

    services = open_services(create=True)
    recipe = retraining.next_recipe(services.registry, file, settings, otherwise, product)
    model, overview, comparison, new_rows, holds = retraining.retrain(
        services.registry, services.records, recipe, operator(), note, fresh=fresh
    )
    if overview:
        click.echo(summary(model, overview))
    elif not model.has_data:
        click.echo(built_summary(model))
    if new_rows:
        click.echo(f"\n{on_new_rows(model, new_rows)}")
    if comparison:
        click.echo()
        echo_comparison(comparison)
    note_warnings(model)
    note_letter_gaps(model)
    click.echo(f"\nStore: {services.settings.store_name}")
    product = services.registry.product_of(model)
    if not holds:
        click.echo(f"Version {model.version} is live{of_product(product)}.")
        return note_each(services.registry.advice(product))
    for hold in map(with_remedy, holds):
        note(f"Version {model.version} is saved but held, because {hold}.")
    if not objections(model):
        if comparison:
            note(f"To see who is affected: loantree models compare {model.version}")
        note(how_to_promote(services.registry, model.version, "To promote it anyway:   "))
    raise SystemExit(HELD)
