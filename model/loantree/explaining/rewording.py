"""Taking a policy's words onto a trained model's, and nothing that shaped the tree."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from loantree.errors import PolicyError
from loantree.policy.input_specs import InputSpec
from loantree.policy.loading import check_worded_codes
from loantree.policy.rules import PolicyRule
from loantree.policy.sections import RULE_TABLES, Policy
from loantree.values.flags import with_flags_compared
from loantree.values.parsing import YES_OR_NO, fold, level_of

T = TypeVar("T", bound=InputSpec)

_WORDS = (
    "label",
    "unit",
    "source",
    "reason",
    "reason_low",
    "reason_high",
    "reason_for",
    "reason_blank",
    "reason_code",
    "hmda_code",
)
_RULE_WORDS = ("name", "reason_code", "hmda_code")


def reworded(old: Policy, new: Policy) -> Policy:
    """`old` in the words of `new`. Anything else that `new` states must be as in `old`.

    That goes for what training guessed, too: `new` may state it, or leave it a guess.
    """
    new = replace(with_flags_compared(replace(new, guessed=old.guessed)), guessed=new.guessed)
    inputs = {name: _in_words(old, new, name) for name in old.inputs | new.inputs}
    merged = replace(
        old,
        product=new.product or old.product,
        lender=new.lender,
        letters=new.letters,
        profit=new.profit,
        outcome=replace(old.outcome, window_months=new.outcome.window_months),
        inputs=inputs,
        totals=_each_in_words(old.totals, new.totals),
        ratios=_each_in_words(old.ratios, new.ratios),
        **{table: _renamed(getattr(old, table), getattr(new, table)) for table in RULE_TABLES},
    )
    left_out = {name for name, guess in old.guessed.items() if guess.left_out}
    if set(new.data.drop) ^ set(old.data.drop) <= left_out:  # as a draft lists them
        new = replace(new, data=replace(new.data, drop=old.data.drop))
    stated = msgspec.to_builtins(replace(new, guessed={}))
    changed = list(_differences(msgspec.to_builtins(merged), stated, ""))
    changed = changed or [
        table for table in RULE_TABLES if len(getattr(merged, table)) != len(getattr(old, table))
    ]
    changed = changed or [
        f"{old.table_of(name)}.{name}"
        for name, one in old.derived.items()
        if merged.derived[name] != one or _sums_otherwise(old, new, name)
    ]
    if changed:
        of_price = {place.split(".")[0] for place in changed} <= {"tiers", "adjustments", "pricing"}
        of_price &= "pricing.qualifying_rate" not in changed  # the tree may ask about the payment
        remedy = "reprice the model" if of_price else "train again"
        raise PolicyError(f"more than wording has changed ({', '.join(changed)}), so {remedy}")
    check_worded_codes(merged)
    return merged.with_guesses(old.guessed)


def _sums_otherwise(old: Policy, new: Policy, name: str) -> bool:
    """By another first part, or with fewer that are optional."""
    if not (now := new.totals.get(name)):
        return False
    was = old.totals[name]
    return fold(now.sum[0]) != fold(was.sum[0]) or len(now.optional) != len(was.optional)


def _renamed(old: Sequence[PolicyRule], new: Sequence[PolicyRule]) -> tuple[PolicyRule, ...]:
    return tuple(
        replace(rule, **{key: getattr(words, key) for key in _RULE_WORDS if hasattr(words, key)})
        for rule, words in zip(old, new or old, strict=False)
    )


def _in_words(old: Policy, new: Policy, name: str) -> InputSpec:
    """A code or blank may be given other words, but to add or remove one changes the tree."""
    known = old.spec(name)
    was, now = (policy.inputs.get(name, InputSpec()) for policy in (old, new))
    spec = replace(was, **{key: getattr(known, key) for key in now.stated()})
    meanings = (was.codes or {}) | {
        code: _meaning(old, name, code, text)
        for code, text in (now.codes or {}).items()
        if code in (known.codes or ())
    }
    codes = known.codes if now.codes == {} else meanings or was.codes
    blank = was.blank and (now.blank or was.blank)
    return replace(_with_words(spec, now), codes=codes, blank=blank)


def _meaning(old: Policy, name: str, code: str, text: str) -> str:
    """A knock-out refers a code until it has a meaning, so the first one is more than words."""
    before = (old.spec(name).codes or {})[code]
    limited = code in old.held_by_rules(name)
    return before if limited and bool(before) != bool(text) else text


def _each_in_words(old: Mapping[str, T], new: Mapping[str, T]) -> dict[str, T]:
    return {name: _with_words(one, new.get(name, InputSpec())) for name, one in old.items()}


def _with_words(old: T, new: InputSpec) -> T:
    return replace(old, **{key: getattr(new, key) for key in _WORDS})


def _differences(kept: Any, stated: Any, place: str) -> Iterator[str]:
    if place.endswith(".codes") and kept and not stated:
        yield place
    elif isinstance(stated, dict) and isinstance(kept, dict | None):
        for key, value in stated.items():
            yield from _differences((kept or {}).get(key), value, f"{place}.{key}".lstrip("."))
    elif place.endswith(".order") and isinstance(stated, list | tuple):
        if list(map(_spelling, kept or ())) != list(map(_spelling, stated)):
            yield place
    elif _spelling(kept) != _spelling(stated):
        yield place


def _spelling(value: Any) -> Any:
    """Training respells labels and sorts them, which is no change."""
    if isinstance(value, dict):
        return [(key, _spelling(one)) for key, one in sorted(value.items())]
    if isinstance(value, list | tuple):
        return sorted(map(_spelling, value), key=repr)
    if value is None:
        return None
    key = fold(level_of(value))
    return YES_OR_NO.get(key, key)
