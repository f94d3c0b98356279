"""A candidate beside the live model, on the applications that were really made."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import msgspec

from loantree import InvalidApplicantError, Model, Terms, Verdict
from loantree.policy import RULE_TABLES, Policy
from loantree_service.cases.records import Records
from loantree_service.models.registry import Registry

RECENT = 1000
_COLUMNS = (
    "decision_id",
    "reference",
    "live_decision",
    "candidate_decision",
    "live_explanation",
    "candidate_explanation",
)
_PRICE_COLUMNS = ("live_tier", "live_rate", "candidate_tier", "candidate_rate")


class Change(NamedTuple):
    """A recorded application that the two models decide or price differently.

    One that the viewer may not see is counted, but has no `id`.
    """

    id: str | None
    reference: str | None
    before: Verdict
    after: Verdict
    applicant: dict[str, Any]
    terms_before: Terms | None = None
    terms_after: Terms | None = None

    @property
    def rise(self) -> float:
        """In points of rate, where both models give one."""
        before, after = self.terms_before, self.terms_after
        return after.rate - before.rate if before and after else 0.0


class Setting(NamedTuple):
    """A key of the policy, with the two values in words."""

    name: str
    before: str
    after: str


@dataclass
class Comparison:
    """`replayed` counts the recent applications that the live model accepts.

    Of those, the candidate would decide the `changed` differently, newest first, and would refuse
    `invalid`; `problems` counts the refused by field. `differences` are in words. The
    `repriced` are approved by both, in another tier or at another rate.
    """

    live: Model
    candidate: Model
    differences: list[str]
    settings: list[Setting]
    replayed: int = 0
    invalid: int = 0
    problems: Counter[str] = field(default_factory=Counter)
    changed: list[Change] = field(default_factory=list)
    repriced: list[Change] = field(default_factory=list)

    @property
    def swap_in(self) -> int:
        return sum(one.after == "approved" for one in self.changed)

    @property
    def swap_out(self) -> int:
        return sum(one.before == "approved" for one in self.changed)

    @property
    def kinds(self) -> dict[str, list[Change]]:
        """The changes by kind, such as "declined to referred", the commonest first."""
        return _grouped(self.changed, lambda one: f"{one.before} to {one.after}")

    @property
    def price_moves(self) -> dict[str, list[Change]]:
        """The repriced by kind, such as "A at 7.99% to A at 8.49%", the commonest first."""
        return _grouped(
            self.repriced, lambda one: f"{_price(one.terms_before)} to {_price(one.terms_after)}"
        )

    @property
    def price_summary(self) -> str:
        rises = [one.rise for one in self.repriced]
        up, down = [one for one in rises if one > 0], [one for one in rises if one < 0]
        parts = [
            f"{len(some):,} would pay {word}, by {abs(sum(some)) / len(some):.2f} points on average"
            for some, word in ((up, "more"), (down, "less"))
            if some
        ]
        moved = f"Of those approved by both, {len(rises):,} would get another price"
        return f"{moved}: {'; '.join(parts)}." if parts else f"{moved}."


def _grouped(changes: list[Change], kind: Callable[[Change], str]) -> dict[str, list[Change]]:
    kinds: dict[str, list[Change]] = {}
    for one in changes:
        kinds.setdefault(kind(one), []).append(one)
    return dict(sorted(kinds.items(), key=lambda kind: -len(kind[1])))


def _price(terms: Terms | None) -> str:
    return f"{terms.tier} at {terms.rate:g}%" if terms else "no price"


def _answer(
    model: Model, applicant: dict[str, Any], known: Set[str]
) -> tuple[Verdict, Terms | None]:
    if not model.policy.tiers:
        return model.verdict(applicant, known), None
    decision = model.explain(model.read(applicant, known), suggest=False)
    return decision.decision, decision.terms


def compare(
    registry: Registry, records: Records, candidate: Model | str, recent: int = RECENT
) -> Comparison:
    """`candidate` is a registered version, or any model."""
    candidate = registry.get(candidate) if isinstance(candidate, str) else candidate
    live = registry.lineup(fresh=True).choose(registry.product_of(candidate))
    known = live.known | candidate.columns
    found = Comparison(
        live.model,
        candidate,
        list(_differences(live.model, candidate)),
        list(_settings(live.model.policy, candidate.policy)),
    )
    for decision_id, reference, applicant in records.for_figures(recent, live.product):
        try:
            before, was = _answer(live.model, applicant, known)
        except InvalidApplicantError:
            continue  # made for an older model, so not what callers send now
        found.replayed += 1
        try:
            after, now = _answer(candidate, applicant, known)
        except InvalidApplicantError as error:
            found.invalid += 1
            found.problems.update(error.fields.keys())
            continue
        change = Change(decision_id, reference, before, after, applicant, was, now)
        if before != after:
            found.changed.append(change)
        elif _price(was) != _price(now):
            found.repriced.append(change)
    return found


def write_changes(found: Comparison, out: BinaryIO, name: str) -> None:
    """A row for each change that the viewer may see, in the format that `name` asks for."""
    import pyarrow as pa  # a service starts without these

    from loantree.tables import write_tables

    def row(one: Change) -> dict[str, str | float | None]:
        paths = (
            model.explain(model.read_recorded(one.applicant), suggest=False).explanation
            for model in (found.live, found.candidate)
        )
        cells = (one.id, one.reference, one.before, one.after, *paths)
        terms = (one.terms_before, one.terms_after)
        prices = [cell for t in terms for cell in ((t.tier, t.rate) if t else (None, None))]
        return dict(zip((*_COLUMNS, *_PRICE_COLUMNS), (*cells, *prices), strict=True))

    rows = [row(one) for one in (*found.changed, *found.repriced) if one.id]
    priced = found.live.policy.tiers or found.candidate.policy.tiers
    schema = pa.schema(
        (column, pa.float64() if column.endswith("_rate") else pa.string())
        for column in (*_COLUMNS, *(_PRICE_COLUMNS if priced else ()))
    )
    write_tables([pa.Table.from_pylist(rows, schema)], out, name)


def _differences(old: Model, new: Model) -> Iterator[str]:
    if old.training.fingerprint != new.training.fingerprint:
        was = f"{old.training.rows:,} rows" if old.has_data else "none"
        now = f"{new.training.rows:,}{'' if old.has_data else ' rows'}" if new.has_data else "none"
        yield f"Training data: {was} before, {now} now."
    was_sent, sent = ({n for n, f in one.inputs.items() if f.must_be_sent} for one in (old, new))
    if added := sent - was_sent:
        yield f"Callers must now send: {', '.join(sorted(added))}."
    if dropped := old.inputs.keys() - new.inputs.keys():
        yield f"No longer asked: {', '.join(sorted(dropped))}."
    if not old.has_tree_of(new):
        kept = len({rule.text for rule in old.rules()} & {rule.text for rule in new.rules()})
        yield f"Tree: {old.n_leaves} leaves before, {new.n_leaves} now; rules unchanged: {kept}."
    if (old.cutoff, old.has_data) != (new.cutoff, new.has_data):
        was, now = (f"{one.cutoff:.4g}" if one.has_data else "none" for one in (old, new))
        yield f"Cutoff: {was} before, {now} now."
    if old.held_out and new.held_out and round(old.held_out.auc, 3) != round(new.held_out.auc, 3):
        yield f"Held-out AUC: {old.held_out.auc:.3f} before, {new.held_out.auc:.3f} now."


def _settings(old: Policy, new: Policy) -> Iterator[Setting]:
    """Rules are matched by name, so that adding one does not seem to change the rest."""
    before, after = (
        msgspec.structs.asdict(one)
        | {table: {rule.name: rule for rule in getattr(one, table)} for table in RULE_TABLES}
        for one in (old, new)
    )
    if not (old.guessed and new.guessed):  # as from 0.2.0, where each would be listed as new
        del before["guessed"], after["guessed"]
    yield from _changed(before, after, "")
    for table in RULE_TABLES:
        was, now = list(before[table]), list(after[table])
        if [name for name in was if name in now] != [name for name in now if name in was]:
            yield Setting(f"order of {table}", _in_words(was), _in_words(now))


def _changed(old: Any, new: Any, place: str) -> Iterator[Setting]:
    """A table that only one side has is shown by what it states, without its defaults."""
    if old == new:
        return
    if isinstance(old, msgspec.Struct) and isinstance(new, msgspec.Struct):
        old, new = msgspec.structs.asdict(old), msgspec.structs.asdict(new)
    elif not (isinstance(old, dict) and isinstance(new, dict)):
        old, new = msgspec.to_builtins((old, new))
    if (old or new) and all(isinstance(one, dict | None) for one in (old, new)):
        old, new = old or {}, new or {}
        for key in old | new:
            name = key if key.isidentifier() else _in_words(key)
            yield from _changed(old.get(key), new.get(key), f"{place}.{name}".lstrip("."))
    else:
        yield Setting(place, _in_words(old), _in_words(new))


def _in_words(value: Any) -> str:
    return "not set" if value in (None, ()) else json.dumps(value, ensure_ascii=False)
