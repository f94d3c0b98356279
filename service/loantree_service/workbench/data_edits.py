"""What the lender may say about a file, as edits to the policy's text."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from loantree.values import name_key
from loantree_service.workbench.policy_text import with_values

READING = ("sheet", "encoding", "decimal", "date_order")
ROLES = ("amount", "term", "weight", "date")
UNDRAFTED = "# The rest of this policy is drafted once its file can be read.\n"

# The keys that suit only some types, and so go when the type changes.
_OF_A_TYPE = (
    *("direction", "order", "values", "min", "max", "trust_from", "trust_to", "step", "unit"),
    *("codes", "not_codes", "never_against", "bands", "reason_for"),
)


def has_outcome(text: str) -> bool:
    return "column" in tomllib.loads(text).get("outcome", {})


def reading_of(text: str) -> str:
    """Only what bears on reading the file, so that other edits do not have it read again."""
    tables = tomllib.loads(text)
    values = {("data", key): tables.get("data", {}).get(key) for key in READING}
    return with_values("", {("outcome",): tables.get("outcome"), **values})


def with_data(text: str, values: Mapping[str, str | None]) -> str:
    """Keys of [data]. The column of weights stops being an input."""
    if weight := values.get("weight"):
        text = _without_inputs(text, [weight])
    return with_values(text, {("data", key): value or None for key, value in values.items()})


def with_outcome(text: str, column: str, way: str, sorting: Mapping[str, list[str]]) -> str:
    """`way` is "repaid" or "approve". `sorting` has the "good", "bad" and "ignore" values."""
    undrafted = tomllib.loads(text).keys() <= {"product", "data", "lender"}
    text = without_columns(text, [column])
    outcome: dict[str, Any] = {"column": column, "approve": None, "repaid": None}
    outcome |= {way: sorting["good"], "bad": sorting["bad"], "ignore": sorting["ignore"] or None}
    text = with_values(text, {("outcome", key): value for key, value in outcome.items()})
    return UNDRAFTED + text.replace(UNDRAFTED, "") if undrafted else text


def over_draft(drafted: str, text: str) -> str:
    """The drafted policy, with whatever the lender said before it could be drafted."""
    stated = dict(_settings(tomllib.loads(text)))
    stated.pop(("data", "drop"), None)  # the draft has those, and more
    return with_values(drafted, stated)


def _settings(tables: Mapping[str, Any], *above: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in tables.items():
        if isinstance(value, dict):
            yield from _settings(value, *above, key)
        else:
            yield (*above, key), value


def with_dropped(text: str, names: Iterable[str]) -> str:
    """What the policy says of each stays, for the day that it is brought back."""
    new = {name_key(name): name for name in names}
    drop = {name_key(name): name for name in _dropped(text)}
    unkept = {("inputs", _spelt(text, name), "keep"): None for name in new.values()}
    return with_values(text, {("data", "drop"): list((drop | new).values()), **unkept})


def with_used(text: str, name: str, why: str) -> str:
    """`why` overrules a cause to leave it out."""
    return with_input(_undropped(text, [name]), name, {"keep": why or None})


def with_type(text: str, name: str, kind: str) -> str:
    """A category also takes no wording for being too low or too high."""
    sided = ("reason_low", "reason_high") if kind == "category" else ()
    return with_input(text, name, {**dict.fromkeys([*_OF_A_TYPE, *sided]), "type": kind or None})


def with_input(text: str, name: str, values: Mapping[str, Any]) -> str:
    spelt = _spelt(text, name)
    return with_values(text, {("inputs", spelt, key): value for key, value in values.items()})


def with_meanings(text: str, meanings: Mapping[str, str]) -> str:
    """For every input that lists one of these codes, and does not yet say what it means."""
    return with_values(
        text,
        {
            ("inputs", name, "codes", code): meanings[code]
            for name, spec in tomllib.loads(text).get("inputs", {}).items()
            for code, meaning in spec.get("codes", {}).items()
            if meanings.get(code) and not meaning
        },
    )


def stated_of(text: str, name: str) -> dict[str, Any]:
    """The input's table, as written."""
    return dict(tomllib.loads(text).get("inputs", {}).get(_spelt(text, name), {}))


def without_columns(text: str, names: list[str]) -> str:
    """The policy no longer speaks of them, except in its rules."""
    data, keys = tomllib.loads(text).get("data", {}), set(map(name_key, names))
    roles = {role: None for role in ROLES if name_key(data.get(role, "")) in keys}
    return with_data(_without_inputs(_undropped(text, names), names), roles)


def why_dropped(text: str) -> dict[str, str]:
    """The comment beside each name in a `drop` of many lines, where a drafted policy says why."""
    found = dict(re.findall(r'(?m)^\s+(".+"),  # (.+)$', text))
    written = {name: json.dumps(name, ensure_ascii=False) for name in _dropped(text)}
    return {name: found[one] for name, one in written.items() if one in found}


def _without_inputs(text: str, names: list[str]) -> str:
    return with_values(text, {("inputs", _spelt(text, name)): None for name in names})


def _dropped(text: str) -> list[str]:
    return list(tomllib.loads(text).get("data", {}).get("drop", ()))


def _undropped(text: str, names: list[str]) -> str:
    drop, keys = _dropped(text), set(map(name_key, names))
    rest = [name for name in drop if name_key(name) not in keys]
    return text if rest == drop else with_values(text, {("data", "drop"): rest})


def _spelt(text: str, name: str) -> str:
    """As the policy spells it, which may differ from the file in case or spacing."""
    stated = tomllib.loads(text).get("inputs", {})
    return str(next((one for one in stated if name_key(one) == name_key(name)), name))
