"""The registry of model versions: `models`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import click

import loantree
from loantree_service.cases.products import known_product
from loantree_service.cli.common import (
    FILE,
    NEW_FILE,
    echo_table,
    note,
    note_each,
    note_warnings,
    of_product,
    open_services,
    operator,
    product_option,
    refuse_overwriting,
    writing_to,
)
from loantree_service.models import comparing, rewording
from loantree_service.models.deployments import Deployment
from loantree_service.models.registry import Registry, Version
from loantree_service.models.sign_off import SECOND_PERSON, Act, RuleChange
from loantree_service.store import clock

CHANGES_SHOWN = 20
HELD = 3  # the exit status

Listed = TypeVar("Listed", Version, Deployment)

_why = click.option("--note", "why", default="", help="Why, for the record.")


@click.group()
def models() -> None:
    """List, compare, promote and roll back model versions."""


@models.command("list")
@product_option
def list_versions(product: str | None) -> None:
    """Show every registered version, oldest first, and why any was held.

    \b
    loantree models list
    """
    registry = open_services().registry
    versions, rows = _of(product, registry.list(), registry), []
    sign_offs = registry.sign_offs()
    for one in versions:
        model = registry.get(one.version)
        auc = f"{model.held_out.auc:.3f}" if model.held_out else "-"
        waits = sign_offs.of(one.version).awaiting and not one.held
        states = {"live": one.live, "held": one.held, "submitted": waits}
        states["sample"] = model.policy.sample
        marks = [mark for mark, on in states.items() if on]
        when = f"{clock.local(one.registered_at):%Y-%m-%d %H:%M}"
        rows.append(
            (one.version, when, one.by, model.training.rows, model.n_leaves, auc, ", ".join(marks))
        )
    _echo(
        ["version", "registered", "by", "rows", "leaves", "held-out AUC", "status"], rows, versions
    )
    if held := [(one.version, reason) for one in versions for reason in one.held]:
        click.echo()
        for version, reason in held:
            click.echo(f"Version {version} was held, because {reason}.")


@models.command()
@click.argument("version")
def who(version: str) -> None:
    """Show who built, submitted and approved VERSION.

    \b
    loantree models who 10218b7a268cfa36
    """
    registry = open_services().registry
    registry.get(version)
    sign_offs = registry.sign_offs()
    own = sign_offs.of(version)
    click.echo(f"Built by {', '.join(own.builders)}.")
    acts = {"Submitted": own.submitted, "Sent back": own.sent_back, "Approved": own.approved}
    for what, act in acts.items():
        if act:
            click.echo(_told(what, act))
    if not own.approved and sign_offs.needs_second_person(version):
        click.echo(f"It has not been live, and {SECOND_PERSON}.")


def _told(what: str, act: Act | RuleChange) -> str:
    said = f": {act.note}" if act.note else "."
    return f"{what} by {act.by}, {clock.local(act.at):%Y-%m-%d %H:%M}{said}"


@models.command("second-person")
@click.argument("setting", type=click.Choice(["on", "off"]), required=False)
@_why
def second_person(setting: str | None, why: str) -> None:
    """Require that no author makes their own version live, or show whether that is so.

    A version then waits for an admin who signs in under their own name. One that was waiting
    still does after this is turned off. A rollback needs nobody else.

    \b
    loantree models second-person on --note "credit policy, section 4"
    """
    registry = open_services().registry
    if setting:
        registry.require_second_person(setting == "on", operator(), why)
    sign_offs = registry.sign_offs()
    click.echo(f"A second person is {'' if sign_offs.required else 'not '}required.")
    for change in sign_offs.changes:
        click.echo(_told("Turned on" if change.required else "Turned off", change))
    for one in sign_offs.awaiting:
        if sign_offs.needs_second_person(one.version):
            click.echo(f"Version {one.version} still awaits a second person.")


@models.command()
@product_option
def history(product: str | None) -> None:
    """Show who promoted and rolled back, and when.

    \b
    loantree models history
    """
    registry = open_services().registry
    deployments = _of(product, registry.history(), registry)
    rows = (
        (f"{clock.local(d.at):%Y-%m-%d %H:%M:%S}", d.kind, d.version, d.by, d.note)
        for d in deployments
    )
    _echo(["when", "what", "made live", "by", "note"], rows, deployments)


def _of(product: str | None, items: Sequence[Listed], registry: Registry) -> Sequence[Listed]:
    name = product and known_product(product, registry.products())
    return [one for one in items if name in (None, one.product)]


def _echo(
    heads: list[str], rows: Iterable[tuple[object, ...]], items: Sequence[Version | Deployment]
) -> None:
    """With a last column for the product of each item, if any has one."""
    if any(one.product for one in items):
        longer = [(*row, one.product) for row, one in zip(rows, items, strict=True)]
        echo_table([*heads, "product"], longer)
    else:
        echo_table(heads, rows)


@models.command()
@click.argument("model", type=FILE)
def add(model: Path) -> None:
    """Register a model file without making it live, and print its version.

    \b
    loantree models add model.json
    """
    loaded = loantree.load(model)
    open_services(create=True).registry.register(loaded, operator())
    click.echo(loaded.version)


@models.command()
@click.argument("version", required=False)
@click.option("--out", type=NEW_FILE, required=True, help="The file to write.")
@product_option
def save(version: str | None, out: Path, product: str | None) -> None:
    """Write a version, by default the live one, as a model file.

    \b
    loantree models save --out model.json
    """
    refuse_overwriting(out, kind=".json")
    registry = open_services().registry
    (registry.get(version) if version else registry.live(product).model).save(out)


@models.command()
@click.argument("version")
@click.option(
    "--recent",
    type=click.IntRange(1, 30_000),
    default=comparing.RECENT,
    show_default=True,
    help="How many of the latest applications to replay.",
)
@click.option("--out", type=NEW_FILE, help="Write a table of every changed decision here.")
@click.option("--force", is_flag=True, help="Replace --out if it exists.")
def compare(version: str, recent: int, out: Path | None, force: bool) -> None:
    """Replay recorded applications through VERSION, and show whose decision would change.

    The table's format follows the name given to --out, as for `score`.

    \b
    loantree models compare 10218b7a268cfa36 --out changes.xlsx
    """
    refuse_overwriting(out, force=force)
    services = open_services()
    found = comparing.compare(services.registry, services.records, version, recent)
    if out:
        with writing_to(out) as stream:
            comparing.write_changes(found, stream, out.name)
    echo_comparison(found)
    if out:
        note(f"Changed decisions written to {out}: {len(found.changed + found.repriced):,}.")
    elif found.changed:
        click.echo(f"\nThe latest, up to {CHANGES_SHOWN} of each kind; --out writes them all:")
        shown = (one for some in found.kinds.values() for one in some[:CHANGES_SHOWN])
        rows = ((one.id, one.reference or "", one.before, one.after) for one in shown)
        echo_table(["decision", "reference", "live", "candidate"], rows)


def echo_comparison(found: comparing.Comparison) -> None:
    """It names no applicant."""
    click.echo(f"From the live version {found.live.version} to {found.candidate.version}:")
    settings = [f"{one.name}: {one.before} before, {one.after} now." for one in found.settings]
    click.echo("\n".join([*found.differences, *settings] or ["Nothing changes."]))
    if not found.replayed:
        click.echo("\nNo recorded application fits the live version, so none was replayed.")
        return
    click.echo(
        f"\nOf {found.replayed:,} recent applications, {len(found.changed):,} would get another "
        f"decision, and {found.invalid:,} would no longer validate."
    )
    for kind, some in found.kinds.items():
        click.echo(f"  {kind}: {len(some):,} ({len(some) / found.replayed:.1%})")
    for name, count in found.problems.most_common():
        click.echo(f"  {name} would be refused in {count:,}")
    click.echo(f"Of approvals, {found.swap_in:,} would swap in, {found.swap_out:,} would swap out.")
    if found.repriced:
        click.echo(found.price_summary)
        for kind, some in list(found.price_moves.items())[:CHANGES_SHOWN]:
            click.echo(f"  tier {kind}: {len(some):,}")


@models.command()
@click.argument("version")
@_why
@click.option(
    "--key",
    prompt="Your admin key",
    prompt_required=False,
    hide_input=True,
    help="Approve as the holder of this admin key, as a second person must. "
    "With no value, it is asked for.",
)
def promote(version: str, why: str, key: str | None) -> None:
    """Make VERSION live on every worker.

    \b
    loantree models promote 10218b7a268cfa36 --note "approved by the credit committee"
    """
    services, by = open_services(), operator()
    if key is not None:
        if not ((found := services.keys.identify(key.strip())) and found.role == "admin"):
            raise click.BadParameter("that is not an active admin key", param_hint="--key")
        by = found.actor
    registry = services.registry
    registry.promote(version, by, why)
    product = registry.product_of(registry.get(version))
    note(f"Version {version} is live{of_product(product)}.")
    note_each(registry.advice(product))


@models.command()
@_why
@product_option
def rollback(why: str, product: str | None) -> None:
    """Undo the latest promotion or retirement.

    \b
    loantree models rollback
    """
    version = open_services().registry.rollback(operator(), why, product=product)
    note(f"Version {version} is live again.")


@models.command()
@click.argument("version")
@_why
def retire(version: str, why: str) -> None:
    """Take no more applications for the product whose live model is VERSION.

    Its cases, letters and loans go on. `rollback` undoes this.

    \b
    loantree models retire 10218b7a268cfa36 --note "no longer offered"
    """
    open_services().registry.retire(version, operator(), why)
    note(f"Version {version} is retired, and decides no new application.")


@models.command()
@click.argument("old")
@click.argument("new")
def rename(old: str, new: str) -> None:
    """Give a product, with its versions and records, another name. OLD is "" if it had none.

    \b
    loantree models rename auto used-auto
    """
    open_services().registry.rename(old, new, operator())
    note(f"It is now called {new}." + f" Requests that name {old} must name that." * bool(old))


@models.command()
@click.argument("policy", type=FILE)
@_why
def reword(policy: Path, why: str) -> None:
    """Give the live tree POLICY's wording, sources and lender, as a new live version.

    \b
    loantree models reword policy.toml
    """
    registry = open_services().registry
    model = rewording.reword(registry, policy, operator(), why)
    if registry.live_version(registry.product_of(model)) != model.version:
        note(f"Version {model.version} is saved but held, because {SECOND_PERSON}.")
        note(how_to_promote(registry, model.version, ""))
        raise SystemExit(HELD)
    note(f"Version {model.version} is live, with the same tree.")


@models.command()
@click.argument("policy", type=FILE)
def reprice(policy: Path) -> None:
    """Register the live tree with POLICY's rate sheet, and show whose price would move.

    \b
    loantree models reprice policy.toml
    """
    services = open_services()
    model = rewording.reprice(services.registry, policy, operator())
    found = comparing.compare(services.registry, services.records, model.version)
    if found.live.version == model.version:
        note(f"These rates are already live, in version {model.version}.")
        return
    echo_comparison(found)
    note_warnings(model)
    note(how_to_promote(services.registry, model.version, "To make these rates live: "))


def how_to_promote(registry: Registry, version: str, purpose: str) -> str:
    command = f"loantree models promote {version}"
    if registry.sign_offs().needs_second_person(version):
        return f"Another admin approves it under Models in the console, or with: {command} --key"
    return purpose + command
