"""Every model version, and each product's live one. Each change is an event in the chain."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import msgspec
from sqlalchemy import func, select, update

from loantree import Finding, Message, Model
from loantree.phrases import did_you_mean
from loantree.policy import Policy, check_product
from loantree_service.cases.case import keyed
from loantree_service.cases.products import UNNAMED, known_product, products_by_version, spelling
from loantree_service.errors import (
    ConflictError,
    NotFoundError,
)
from loantree_service.letters import readiness
from loantree_service.models import entries
from loantree_service.models.deployments import (
    KINDS,
    Deployment,
    done_before,
    live_versions,
    previous,
    read_history,
)
from loantree_service.models.products import Lineup, Live
from loantree_service.models.sign_off import SECOND_PERSON, SecondPersonError, SignOffs, Submission
from loantree_service.store.cache import Cached, wait_for_readers
from loantree_service.store.chain import committing
from loantree_service.store.database import Database
from loantree_service.store.tables import events, models

_UNRECORDED = "of something that was not recorded; comparing it shows what it would change"
_LAST_CHANGE = select(func.max(events.c.seq)).where(
    events.c.kind.in_(("registration", "renaming", *KINDS))
)


class Version(msgspec.Struct, frozen=True):
    """`held` has the reasons for which it was held, unless it has gone live since."""

    version: str
    registered_at: datetime
    by: str
    provenance: dict[str, Any]
    live: bool
    held: Sequence[str]
    product: str


class Registry:
    """A `product` of None is whichever a request that names none would get."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lineup = Cached(self._read_lineup)
        self._seen: tuple[int | None, Lineup] = (None, Lineup({}, {}, {}, self.get))
        self._load = lru_cache(maxsize=32)(self._read_model)
        self._data_of = cache(lambda version: self.get(version).training.fingerprint)

    def register(
        self,
        model: Model,
        by: str,
        provenance: Mapping[str, Any] | None = None,
        row_hashes: bytes = b"",
    ) -> bool:
        """Keep a version, and say whether it is new. A provenance adds to any earlier one."""
        with committing(self._database) as commit:
            return entries.register(commit, model, by, provenance, row_hashes)

    def admit(self, model: Model, by: str) -> None:
        """Register a model that is to decide on record, which is as good as being live."""
        with committing(self._database) as commit:
            entries.register(commit, model, by)
            sign_offs, version = SignOffs(commit.connection), model.version
            if sign_offs.needs_second_person(version) and not sign_offs.of(version).approved:
                raise SecondPersonError(
                    f"version {version} has never been live, and {SECOND_PERSON} "
                    "before it decides on record"
                )

    def submit(
        self,
        model: Model,
        by: str,
        submission: Submission,
        holds: Sequence[Message],
        provenance: Mapping[str, Any] | None = None,
        row_hashes: bytes = b"",
    ) -> None:
        """Register a version to await an admin. It is never there without its authors."""
        with committing(self._database) as commit:
            entries.register(commit, model, by, provenance, row_hashes)
            entries.submit(commit, submission, holds, by)

    def send_back(self, version: str, by: str, note: str = "") -> None:
        """It awaits nobody now, and stays a candidate."""
        with committing(self._database) as commit:
            if SignOffs(commit.connection).of(version).awaiting:
                commit.add_event(None, "sending_back", {"version": version, "note": note}, by)

    def require_second_person(self, required: bool, by: str, note: str = "") -> None:
        with committing(self._database) as commit:
            if SignOffs(commit.connection).required != required:
                commit.add_event(None, "second_person", {"required": required, "note": note}, by)

    def sign_offs(self) -> SignOffs:
        with self._database.reading() as connection:
            return SignOffs(connection)

    def adopt(self, model: Model, by: str) -> bool:
        """Register and promote a model, as one step, if it is new; say whether it was."""
        return bool(self.adopt_all([model], by))

    def adopt_all(self, offered: Sequence[Model], by: str) -> Sequence[Model]:
        """`adopt` a model for each of several products, all or none, and give those that were.

        A known version stays as it is, so that a restart undoes no rollback or retirement. When
        its product has never been live there is none to undo. One that needs a second person is
        held for them.
        """
        if not offered:
            return []
        objections = [readiness.objections(model) for model in offered]
        adopted, chosen = [], dict[str, str]()
        with committing(self._database) as commit:
            for model, against in zip(offered, objections, strict=True):
                version, new = model.version, entries.register(commit, model, by)
                product = products_by_version(commit.connection)[version]
                if (other := chosen.setdefault(product, version)) != version:
                    raise ConflictError(
                        f"versions {other} and {version} cannot both be live: "
                        "give each policy a `product` of its own"
                    )
                if new or not read_history(commit.connection, product):
                    refuse(version, against)
                    try:
                        entries.promote(commit, model, by, "")
                        adopted.append(model)
                    except SecondPersonError:
                        if new:
                            entries.submit(commit, Submission(version), [SECOND_PERSON], by)
        wait_for_readers()
        return adopted

    def hold(self, version: str, reasons: Sequence[Message], by: str) -> None:
        """Record why a new version cannot go live."""
        with committing(self._database) as commit:
            entries.hold(commit, version, reasons, by)

    def promote(
        self,
        version: str,
        by: str,
        note: str = "",
        *,
        token: str | None = None,
        revision: int | None = None,
    ) -> None:
        """Once this returns, every worker decides with `version`.

        Raises StaleError unless the `history` of its product still has `revision` entries. A retry
        under the same idempotency `token` does nothing. Raises SecondPersonError if `by` may not.
        """
        model = self.get(version)
        refuse(version, readiness.objections(model))
        with committing(self._database) as commit:
            asked = {"kind": "promotion", "version": version, "note": note}
            product = products_by_version(commit.connection)[version]
            if not done_before(
                read_history(commit.connection), product, asked, by, token, revision
            ):
                entries.promote(commit, model, by, note, token)
        wait_for_readers()

    def rollback(
        self,
        by: str,
        note: str = "",
        *,
        product: str | None = None,
        token: str | None = None,
        revision: int | None = None,
    ) -> str:
        """Undo a product's latest promotion or retirement, and give the version that is live again.

        That one has been live before, so it needs no second person. `token` and `revision` are as
        for `promote`.
        """
        product = self._to_roll_back(product)
        target = previous(self.history(product))  # an earlier release did not try its wording
        objections = readiness.wording_objections(self.get(target)) if target else []
        with committing(self._database) as commit:
            deployments, asked = read_history(commit.connection), {"kind": "rollback", "note": note}
            if done := done_before(deployments, product, asked, by, token, revision):
                version = done.version
            elif earlier := previous([one for one in deployments if one.product == product]):
                version = earlier
                refuse(version, objections)
                body = keyed({"version": version, "note": note}, token)
                commit.add_event(None, "rollback", body, by)
            else:
                raise ConflictError("no earlier version was live, so there is none to roll back to")
        wait_for_readers()
        return version

    def _to_roll_back(self, asked: str | None) -> str:
        """Once two products have been live, "the latest" could mean either, so none is assumed."""
        products = {one.product for one in self.history()}
        if asked is not None:
            return known_product(asked, self.products())
        if len(products) > 1:
            listed = ", ".join(name or '"" for the unnamed one' for name in sorted(products))
            raise ConflictError(
                Finding("product_needed", f"say which product to roll back ({listed})")
            )
        return min(products, default=UNNAMED)

    def retire(self, version: str, by: str, note: str = "") -> None:
        """Take no more applications for the product of this live version. Its cases go on."""
        self.get(version)
        with committing(self._database) as commit:
            live = live_versions(read_history(commit.connection))
            if version not in live.values():
                raise ConflictError(f"version {version} is not live, so there is nothing to retire")
            if len(live) == 1:
                raise ConflictError(f"version {version} is the only live one, and one must be live")
            commit.add_event(None, "retirement", {"version": version, "note": note}, by)
        wait_for_readers()

    def rename(self, old: str, new: str, by: str) -> None:
        """Every version of the product `old`, and so every record, is now of the product `new`.

        A policy that still has the old name, or none, goes on making versions of it.
        """
        new = check_product(new)
        with committing(self._database) as commit:
            products = set(products_by_version(commit.connection).values())
            old = known_product(old, products)
            if taken := spelling(new, products - {old}):
                raise ConflictError(f"there is already a product called {taken!r}")
            commit.connection.execute(update(models).filter_by(product=old).values(product=new))
            commit.add_event(None, "renaming", {"old": old, "new": new}, by)
        wait_for_readers()

    def lineup(self, *, fresh: bool = False) -> Lineup:
        """What is live. Unless `fresh`, it is read at most ten times a second."""
        return self._read_lineup() if fresh else self._lineup.get()

    def live(self, product: str | None = None) -> Live:
        """Raises InvalidRequestError, which lists the products, unless one of them is meant."""
        return self.lineup().choose(product)

    def live_version(self, product: str | None = None) -> str | None:
        lineup = self._read_lineup()
        name = lineup.default if product is None else spelling(product, lineup.versions)
        return None if name is None else lineup.versions[name]

    def products(self) -> Sequence[str]:
        """Each that has a version, live or not, in order of name."""
        return sorted(set(self.products_by_version().values()))

    def products_by_version(self) -> dict[str, str]:
        with self._database.reading() as connection:
            return products_by_version(connection)

    def product_of(self, model: Model) -> str:
        """Ask this and not the policy: a product can be named or renamed after its versions."""
        product = self.products_by_version().get(model.version)
        return self.product_for(model.policy) if product is None else product

    def product_for(self, policy: Policy) -> str:
        """The product that a new version with this policy would be of."""
        with self._database.reading() as connection:
            return entries.product_for(connection, policy)

    def advice(self, product: str) -> Sequence[Finding]:
        """What follows for the others, if `product` has just gone live for the first time."""
        return [*self._read_lineup().on_joining(product)] if len(self.history(product)) == 1 else []

    def live_since(self, moment: datetime, model: Model) -> list[str]:
        """The versions of `model`'s product that went live after `moment`, latest first."""
        since = [one for one in self.history(self.product_of(model)) if one.at > moment]
        return list(dict.fromkeys(one.version for one in since[::-1] if one.kind != "retirement"))

    def get(self, version: str) -> Model:
        return self._load(version)

    def rewordings(self, model: Model) -> list[Model]:
        """`model`, and each version of its product that differs only in words. Oldest first."""
        query = select(models.c.version).filter_by(product=self.product_of(model))
        with self._database.reading() as connection:
            versions = connection.scalars(query.order_by("registered_at")).all()
        # What each was trained on is remembered, so that few have to be loaded again.
        data = model.training.fingerprint
        near = (self.get(one) for one in versions if self._data_of(one) == data)
        return [
            one
            for one in near
            if one.version == model.version
            or one.is_rewording_of(model)
            or model.is_rewording_of(one)
        ]

    def provenance(self, version: str) -> dict[str, Any]:
        return msgspec.json.decode(self._blob("provenance", version), type=dict[str, Any])

    def row_hashes(self, version: str) -> bytes:
        return self._blob("row_hashes", version)

    def history(self, product: str | None = None) -> Sequence[Deployment]:
        """Of one product, or with None of all. Oldest first."""
        with self._database.reading() as connection:
            return read_history(connection, product)

    def _read_lineup(self) -> Lineup:
        seen, lineup = self._seen
        with self._database.reading() as connection:
            if (change := connection.scalar(_LAST_CHANGE)) == seen:
                return lineup
            versions = live_versions(read_history(connection))
            rows = connection.execute(select(*models.c["version", "product", "names"])).all()
        known: dict[str, frozenset[str]] = dict.fromkeys(versions, frozenset())
        for _, product, names in rows:
            known[product] = known.get(product, frozenset()).union(msgspec.json.decode(names))
        lineup = Lineup(versions, known, {row.version: row.product for row in rows}, self.get)
        self._seen = change, lineup
        return lineup

    def _read_model(self, version: str) -> Model:
        return Model.from_json(self._blob("body", version))

    def _blob(self, column: str, version: str) -> bytes:
        with self._database.reading() as connection:
            versions = connection.scalars(select(models.c.version)).all()
            if version not in versions:
                hint = did_you_mean(version, versions)
                raise NotFoundError(f"no model has the version {version!r}{hint}")
            query = select(models.c[column]).where(models.c.version == version)
            return bytes(connection.execute(query).scalar_one())

    def list(self) -> list[Version]:
        """Oldest first."""
        live = live_versions(self.history()).values()
        query = select(*models.c["version", "registered_at", "actor", "provenance", "product"])
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(models.c.registered_at)).all()
            holds = entries.holds(connection)
        listed = []
        for name, at, by, note, product in rows:
            provenance = msgspec.json.decode(note)
            # 0.2.0 recorded no hold, but a recipe shows that `retrain` made the version.
            held = holds.get(name, [_UNRECORDED] if "recipe" in provenance else [])
            when = datetime.fromisoformat(at)
            listed.append(Version(name, when, by, provenance, name in live, held, product))
        return listed


def refuse(version: str, objections: Sequence[Message]) -> None:
    if objections:
        raise ConflictError(f"version {version} cannot go live:", *objections)
