"""Trying a draft's policy, as far as the draft has got. Only a child process imports this."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from loantree import LoantreeError, Model
from loantree.dataset import Dataset, needed_inputs, read_declared
from loantree.evaluation import policy_effects as effects
from loantree.policy import RULE_TABLES, Policy, policy_in
from loantree.values import Feature, match_names, name_key
from loantree_service.jobs.task import Work
from loantree_service.workbench import fitting
from loantree_service.workbench.data_edits import has_outcome
from loantree_service.workbench.drafts import Source
from loantree_service.workbench.policy_tasks import (
    Choice,
    Figures,
    Known,
    Touched,
    learns,
)
from loantree_service.workbench.policy_text import with_values

_NEVER_TESTED = ("prohibited", "id", "date", "text")
_LISTED = 60


def checked(work: Work, source: Source, policy: str) -> Source:
    """Refuses a policy that would break the draft. One that is broken may be mended by steps."""
    policy_in(policy)
    try:
        return replace(_tried(work, source, policy), policy=policy)
    except LoantreeError:
        if _is_broken(work, source):
            return replace(source, policy=policy)
        raise


def _is_broken(work: Work, source: Source) -> bool:
    try:
        _tried(work, source, source.policy)
    except LoantreeError:
        return True
    return False


def _tried(work: Work, source: Source, text: str) -> Source:
    changed = replace(source, policy=text)
    if not learns(changed):
        read_declared(policy := policy_in(text))
        if policy.ruled or policy.tiers[1:] or source.outline:
            fitting.model(work, changed)
    elif changed.file and has_outcome(changed.policy):
        changed = _without_idle(work, changed)
        if source.outline:
            changed = fitting.under_policy(work, _without_idle(work, source), changed.policy)
            fitting.model(work, changed)
        else:
            effects.check_before_growing(fitting.working_rows(work, changed))
    return changed


def _without_idle(work: Work, source: Source) -> Source:
    """Without the inputs that the file lacks and nothing uses yet, which training would refuse."""
    policy = policy_in(source.policy)
    used = set(map(name_key, needed_inputs(policy)))
    idle = [n for n, one in policy.inputs.items() if one.type and not one.dummies]
    idle = [name for name in idle if name_key(name) not in used]
    held = match_names(idle, fitting.table(work, source.file, policy).frame.columns)
    gone = {("inputs", name): None for name in idle if name not in held}
    return replace(source, policy=with_values(source.policy, gone)) if gone else source


def figures(work: Work, source: Source) -> Figures:
    """All that can be told. A fault is among them, since this is the page on which to mend it."""
    policy, found = policy_in(source.policy), Figures()
    rows, model, barred = None, None, {}
    try:
        if not learns(source):
            barred = read_declared(policy).left_out
            model = fitting.model(work, source) if policy.ruled or source.outline else None
        elif source.file and has_outcome(source.policy):
            source = _without_idle(work, source)
            rows = fitting.working_rows(work, source)
            model = fitting.model(work, source) if source.outline else None
    except LoantreeError as error:
        found.problem = str(error)
    read, formats = (rows.policy, rows.formats) if rows else (policy, {})
    found.words = {f"{at}:{name}": one for at, name, one in effects.rules_in_words(read, formats)}
    found.words |= _offers(read, formats)
    found.inputs = [
        replace(one, barred=barred[one.name].why)
        if one.name in barred and barred[one.name].kind in _NEVER_TESTED
        else one
        for one in _inputs(policy, rows, learns(source))
    ]
    if model:
        tables = {rule.kind: table for table in RULE_TABLES for rule in getattr(policy, table)}
        for warning in model.warnings():
            if rule := warning.fields.get("rule"):  # the others are of an input's wording
                found.warnings[f"{tables[warning.fields['kind']]}:{rule}"] = warning.text
    if rows:
        _count(found, rows, model)
    return found


def _offers(policy: Policy, formats: Mapping[str, Any]) -> dict[str, str]:
    """What each tier gives, and the least counteroffer, in their inputs' units."""

    def shown(name: str | None, number: float) -> str:
        return effects.shown_as(name or "", policy, formats).show(float(number))

    found = {}
    for tier in policy.tiers:
        rates = (
            f"{one.rate:g}% up to {shown(policy.data.term, one.max_term)}" for one in tier.rates
        )
        words = ", ".join(rates) or f"{tier.rate:g}%"
        limit = tier.max_amount and f"; loans of up to {shown(policy.data.amount, tier.max_amount)}"
        found[f"rates:{tier.name}"] = f"Rate: {words}{limit or ''}"
    if offer := policy.counteroffer:
        found["counteroffer:"] = shown(offer.input, offer.minimum)
    return found


def _count(found: Figures, rows: Dataset, model: Model | None) -> None:
    found.rows = rows.rows
    try:
        touched = list(effects.touched(rows, model))
    except LoantreeError as error:
        found.problem, touched = str(error), []
    found.touched = {f"{table}:{name}": Touched(*one) for table, name, one in touched}
    if model:
        found.cutoff, found.provisional = model.cutoff, model.cutoff_basis == "provisional"
        found.choices = [Choice(*one) for one in effects.cutoff_choices(model, rows)]
        found.usual_loan = effects.USUAL_LOAN * (rows.policy.data.amount not in rows.all_columns)


def _inputs(stated: Policy, rows: Dataset | None, of_file: bool) -> Iterator[Known]:
    policy, formats = (rows.policy, rows.formats) if rows else (stated, {})
    columns = rows.all_columns | rows.derived if rows else {}
    left_out = rows.left_out if rows else {}
    held = [*columns, *(name for name, why in left_out.items() if why.kind not in _NEVER_TESTED)]
    keys, used = set(map(name_key, [*held, *left_out])), set(map(name_key, needed_inputs(stated)))
    others = [*stated.inputs, *sorted(needed_inputs(stated)), *stated.derived]
    others += ["payment"] * (stated.pricing.qualifying_rate is not None)
    for name in dict.fromkeys([*held, *(one for one in others if name_key(one) not in keys)]):
        feature = effects.shown_as(name, policy if name in held else stated, formats)
        spec, column = feature.spec, columns.get(name)
        if column is None:
            holds = _listed([*map(str, spec.values or spec.order)]) or _span(
                feature, spec.min, spec.max
            )
        elif column.numbers is None:
            holds = _listed(
                [*dict.fromkeys(filter(None, [*column.level_counts(), *column.levels]))]
            )
        else:
            ends = (float(end.reduce(column.numbers)) for end in (np.fmin, np.fmax))
            holds = _span(feature, *(None if np.isnan(end) else round(end, 2) for end in ends))
            holds += f", or {_listed([*spec.bands])}" if spec.bands else ""
            holds += f"; codes {_listed([*spec.codes])}" if spec.codes else ""
        is_sent = not feature.derived and (name != "payment" or name in stated.inputs)
        described = is_sent and name not in held and (bool(rows) or not of_file)
        kind = spec.type or ("number" if feature.derived else "")
        idle = described and name_key(name) not in used
        yield Known(name, feature.label, kind, holds, described, idle)


def _listed(values: list[str]) -> str:
    more = f" and {len(values) - _LISTED:,} more" * (len(values) > _LISTED)
    return ", ".join(values[:_LISTED]) + more


def _span(feature: Feature, low: float | None, high: float | None) -> str:
    if feature.flag:
        return "yes or no"
    if low is None or high is None:
        end = high if low is None else low
        return "" if end is None else f"{feature.show(end)} or {'less' if low is None else 'more'}"
    return f"{feature.show(low)} to {feature.show(high)}"
