"""What the registry writes inside a commit. Every version that goes live passes `promote`."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import msgspec
from sqlalchemy import Connection, select, update

from loantree import Message, Model
from loantree.policy import Policy
from loantree_service.cases.case import keyed
from loantree_service.cases.products import UNNAMED, products_by_version, spelling
from loantree_service.models.deployments import KINDS, live_versions, read_history
from loantree_service.models.sign_off import SecondPersonError, SignOffs, Submission
from loantree_service.store import clock
from loantree_service.store.chain import Commit, Event
from loantree_service.store.tables import events, models


class Held(msgspec.Struct, frozen=True):
    """Why a new version did not go live by itself. Each reason follows "because"."""

    version: str
    reasons: Sequence[str]


def product_for(connection: Connection, policy: Policy) -> str:
    """The one that the policy names, in whatever case, or that had this name before."""
    name, products = policy.product or UNNAMED, set(products_by_version(connection).values())
    if (known := spelling(name, products)) is not None:
        return known
    for row in connection.execute(select(events).filter_by(kind="renaming").order_by("seq")):
        renaming = Event.from_row(row).read(dict)
        if spelling(name, [renaming["old"]]) is not None:
            name = renaming["new"]
    return name


def register(
    commit: Commit,
    model: Model,
    by: str,
    provenance: Mapping[str, Any] | None = None,
    row_hashes: bytes = b"",
) -> bool:
    version = model.version
    known = commit.connection.scalar(select(models.c.provenance).filter_by(version=version))
    if known is None:
        body, names = model.to_json(), msgspec.json.encode(sorted(model.columns))
        product = product_for(commit.connection, model.policy)
        row = (version, clock.stamp(clock.now()), by, names, b"{}", body, b"", product)
        commit.transaction.insert(models, [row])
        fingerprint = {"version": version, "sha256": sha256(body).hexdigest()}
        commit.add_event(None, "registration", fingerprint, by)
    if provenance is not None:
        merged = msgspec.json.encode(msgspec.json.decode(known or b"{}") | dict(provenance))
        own = update(models).filter_by(version=version)
        commit.connection.execute(own.values(provenance=merged, row_hashes=row_hashes))
    return known is None


def submit(commit: Commit, submission: Submission, reasons: Sequence[Message], by: str) -> None:
    """A retry adds nothing, and nor does a version that is live."""
    version = submission.version
    earlier = SignOffs(commit.connection).of(version).submissions
    again = submission.token and any(one.token == submission.token for _, one in earlier)
    if not (again or _is_live(commit, version)):
        commit.add_event(None, "submission", submission, by)
        hold(commit, version, reasons, by)


def hold(commit: Commit, version: str, reasons: Sequence[Message], by: str) -> None:
    commit.add_event(None, "version_held", Held(version, list(map(str, reasons))), by)


def promote(commit: Commit, model: Model, by: str, note: str, token: str | None = None) -> None:
    if _is_live(commit, version := model.version):
        return
    if bar := SignOffs(commit.connection).bar(version, by):
        raise SecondPersonError(f"version {version} stays as it is:", bar)
    commit.add_event(None, "promotion", keyed({"version": version, "note": note}, token), by)


def _is_live(commit: Commit, version: str) -> bool:
    return version in live_versions(read_history(commit.connection)).values()


def holds(connection: Connection) -> dict[str, Sequence[str]]:
    """For each version that was ever held or live, the reasons that still hold it."""
    query = select(events).where(events.c.kind.in_(("version_held", *KINDS))).order_by("seq")
    bodies = (Event.from_row(row).read(dict) for row in connection.execute(query))
    return {body["version"]: body.get("reasons", []) for body in bodies}
