"""Looking after a store: `welcome`, `console`, `keys`, `audit`, `backup` and `restore`."""

import re
import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click
import msgspec

import loantree
from loantree.policy import load_policy
from loantree_service.access.keys import ROLES, Role
from loantree_service.access.sessions import LINK_MINUTES
from loantree_service.cli.common import (
    FILE,
    NEW_FILE,
    echo_table,
    note,
    of_product,
    open_services,
    operator,
    port_option,
    refuse_overwriting,
)
from loantree_service.cli.train import retrain
from loantree_service.decisions import auditing
from loantree_service.models.products import Live
from loantree_service.models.registry import Registry
from loantree_service.models.sign_off import FIRST_RUN
from loantree_service.store import backup as backups
from loantree_service.store import clock
from loantree_service.store.chain import Head


@click.command()
@click.argument("file", type=FILE)
@click.argument("policy", type=FILE)
@click.option("--rules", type=FILE, help="The policy of a further product, to build with no data.")
@port_option
@click.pass_context
def welcome(
    context: click.Context, file: Path, policy: Path, rules: Path | None, port: int
) -> None:
    """Prepare a first run, as `make run` does before it serves.

    Trains on FILE if no model is live. Prints a request to paste, with a submitter's key that is
    kept in the state folder, and a link that signs in to the console once.

    \b
    loantree welcome data/applicants.csv data/policy.toml
    """
    services = open_services(create=True)
    if not services.registry.history():
        context.invoke(retrain, file=file, policy=policy)
    if rules:
        _offer_once(services.registry, rules)
    key = services.keys.kept_in(services.settings.home / "submitter.key", "submitter", "first run")
    url = services.settings.address(f"http://127.0.0.1:{port}")
    lineup = services.registry.lineup()
    for place, live in enumerate(map(lineup.choose, lineup.versions)):
        click.echo(
            f"\nFor {live.product}, end it with this instead:\n\n{_example(live)}"
            if place
            else f"\nAsk for a decision{of_product(live.product)}:\n\n"
            f"curl -s {url}/v1/decisions -H 'Authorization: Bearer {key}' "
            f"-H 'Content-Type: application/json' {_example(live)}"
        )
    if lineup.is_first_run:
        click.echo("\nTo build your own model, open the console below and choose Workbench.")
    click.echo(
        f"\nAPI docs: {url}/docs\n"
        f"Console:  {services.sessions.link(url, 'admin', FIRST_RUN, operator())}\n"
        f"It signs in once, within {LINK_MINUTES} minutes. For another:\n"
        f"LOANTREE_HOME={shlex.quote(str(services.settings.home))} {shlex.quote(sys.argv[0])} "
        f"console --port {port}\n"
    )


def _offer_once(registry: Registry, policy: Path) -> None:
    """A product that was ever live is left as it is, so that a restart undoes nothing."""
    if not registry.history(registry.product_for(load_policy(policy))):
        registry.adopt(loantree.build(policy), operator())


def _example(live: Live) -> str:
    body = msgspec.json.encode(live.application(live.model.example()))
    return f"-d {shlex.quote(body.decode())}"


@click.command()
@click.option(
    "--role",
    type=click.Choice(ROLES),
    default="admin",
    show_default=True,
    help="A submitter sees the cases of --name, and an analyst none. A reviewer sees and reviews "
    "them all, and an admin also promotes.",
)
@click.option("--name", help="Who the link is for. Records name them. The default is you.")
@port_option
@click.option("--url", help="The service's address, if browsers reach it through a proxy.")
@click.option(
    "--sign-out-all", is_flag=True, help="Print no link: end every session and cancel every link."
)
def console(role: Role, name: str | None, port: int, url: str | None, sign_out_all: bool) -> None:
    """Print a link that signs in to the console, once.

    \b
    Example:
      loantree console --role reviewer --name "Ada Byron"
    """
    if url is not None and not url.startswith(("http://", "https://")):
        raise click.BadParameter("must start with http:// or https://", param_hint="--url")
    services, by = open_services(), operator()
    if sign_out_all:
        services.sessions.end_all(by)
        note("Everybody is signed out of the console.")
        return
    name = by.removesuffix(" (command line)") if name is None else name
    address = services.settings.address(url or f"http://127.0.0.1:{port}")
    click.echo(services.sessions.link(address, role, name, by))
    note(f"It works once, within {LINK_MINUTES} minutes, with the role {role}.")


@click.group()
def keys() -> None:
    """Create, list and revoke API keys."""


@keys.command()
@click.option(
    "--role",
    type=click.Choice(ROLES),
    required=True,
    help="A submitter asks for decisions and reads its own, a reviewer overrides any, an admin "
    "does everything, and an analyst sees models and figures but no applicant.",
)
@click.option(
    "--name",
    help="Who holds the key. Records name them, and a new key under the same name carries on with "
    "their cases. A key with no name is its own holder.",
)
@click.option("--read-all", is_flag=True, help="Let a submitter reach every holder's cases.")
def create(role: Role, name: str | None, read_all: bool) -> None:
    """Make a key and print it. It is stored hashed, so cannot be shown again.

    \b
    Example:
      KEY=$(loantree keys create --role submitter --name "loan system")
    """
    click.echo(open_services(create=True).keys.create(role, name, read_all=read_all))
    if name and name.strip() in ROLES:
        note("A role's name counts as no name, so this key is its own holder.")


@keys.command("list")
def list_keys() -> None:
    """Show each key's id, holder and role, and which cases it reads.

    \b
    Example:
      loantree keys list
    """
    rows = (
        (
            key.id,
            key.name,
            key.role,
            "all" if key.reach.every else "own" if key.reach.holder else "none",
            clock.day(key.created_at),
            f"revoked {clock.day(key.revoked_at)}" if key.revoked_at else "active",
        )
        for key in open_services().keys.list()
    )
    echo_table(["id", "name", "role", "reads", "created", "status"], rows)


@keys.command()
@click.argument("key_id")
def revoke(key_id: str) -> None:
    """Stop a key from working, on every worker, at once.

    A key's id follows `lt_` in the key, and is in `loantree keys list`.

    \b
    Example:
      loantree keys revoke 3fa85f64
    """
    open_services().keys.revoke(key_id)
    note(f"Revoked key {key_id}.")


@click.group()
def audit() -> None:
    """Check that the record is as it was written."""


def _report_faults(faults: Sequence[str]) -> None:
    """End the command with status 1 if the record has any fault."""
    for fault in faults[:100]:
        note(fault)
    if faults:
        raise click.ClickException(f"the record fails its check; faults found: {len(faults):,}")


def _head(context: click.Context, option: click.Parameter, text: str | None) -> Head | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,18}):([0-9a-f]{64})", text.strip())
    if not found:
        raise click.BadParameter("give it as it was printed: NUMBER:HASH")
    return Head(int(found[1]), bytes.fromhex(found[2]))


@audit.command()
@click.option("--head", callback=_head, help="A head printed earlier, which must still be there.")
@click.option("--no-replay", is_flag=True, help="Check only the chain, which is quicker.")
def verify(head: Head | None, no_replay: bool) -> None:
    """Find changed or removed records, and replay each decision with its own model version.

    Prints the chain's head. Keep it where those who can write to the database cannot: only an
    earlier head shows that the newest records were cut off, or the whole chain rewritten.

    \b
    Example:
      loantree audit verify --head "$(cat last-head.txt)"
    """
    services = open_services()
    reopen = partial(type(services), services.settings, migrate=False)
    now, replayed, faults = auditing.audit(services, head, not no_replay, reopen)
    _report_faults(faults)
    note(f"Intact: {now.seq:,} records chained, {replayed:,} decisions replayed.")
    click.echo(now)


@click.command()
@click.argument("file", type=NEW_FILE)
def backup(file: Path) -> None:
    """Copy the whole store to a new FILE while the service runs, and check the copy.

    Prints the copy's chain head. The file holds applicants' data, unencrypted.

    \b
    Example:
      loantree backup backups/2027-01-31.db
    """
    refuse_overwriting(file, kind="", option="FILE")
    head, faults = backups.back_up(open_services().database, file)
    note(f"Wrote {file}.")
    _report_faults(faults)
    click.echo(head)


@click.command()
@click.argument("file", type=FILE)
@click.option("--damaged", is_flag=True, help="Restore a backup even though it fails its check.")
def restore(file: Path, damaged: bool) -> None:
    """Fill an empty store from a backup FILE, and print its chain head.

    The store may be SQLite or PostgreSQL, whichever the backup came from.

    \b
    Example:
      LOANTREE_HOME=restored loantree restore backups/2027-01-31.db
    """
    services = open_services(create=True)
    click.echo(backups.restore(services.database, file, services.settings.home, damaged=damaged))
