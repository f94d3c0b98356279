"""Inputs that no file holds, which only the policy describes. They are screened like columns."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from loantree.dataset.column_types import TypedColumn
from loantree.dataset.screening import Screened, check_fit, rule_inputs, screen_column
from loantree.errors import Finding, PolicyError
from loantree.phrases import did_you_mean
from loantree.policy.absence import with_dependants
from loantree.policy.input_specs import InputSpec
from loantree.policy.section import toml_key
from loantree.policy.sections import Policy
from loantree.values.column import Column, Level
from loantree.values.names import match_names, name_key, tidy_names
from loantree.values.numbers import spell
from loantree.values.parsing import BLANKS, fold, level_of
from loantree.values.series import is_empty


def needed_inputs(policy: Policy) -> set[str]:
    """Those that a rule or ratio uses, and the loan's amount and term."""
    offered = policy.counteroffer.input if policy.counteroffer else None
    return {*rule_inputs(policy), *filter(None, [policy.data.amount, policy.data.term, offered])}


def declared_names(policy: Policy) -> list[str]:
    """With no file, all the columns that the policy speaks of. Those it needs must have a type."""
    described = dict.fromkeys([*policy.inputs, *policy.total_of])
    stated = {name_key(name): policy.spec(name) for name in described}
    typed = {key for key, spec in stated.items() if spec.type}
    if untyped := sorted(name for name in needed_inputs(policy) if name_key(name) not in typed):
        name, *others = untyped
        known = name_key(name) in stated
        hint = "" if known else did_you_mean(name, [*policy.inputs, *policy.derived])
        raise PolicyError(
            f"the policy uses {name!r}, and no file shows what it holds{hint or '.'} "
            f'Under [inputs.{toml_key(name)}], give type = "number", "category" or "flag"'
            + f". Do the same for {', '.join(others)}"
            * bool(others)
        )
    data = policy.data
    unscored = filter(None, [policy.outcome.column, *data.drop, data.date, data.weight])
    names = {name_key(name): name for name in [*unscored, *tidy_names(described, "[inputs]")]}
    return sorted(names.values())


def absent_inputs(policy: Policy, frame: pd.DataFrame, seen: Collection[str]) -> list[str]:
    """Those that are needed and have a stated type, but have no column or an empty one.

    A starting model has `seen` values of some inputs, whose empty columns are only blanks.
    """
    names, used = list(map(str, frame)), set(map(name_key, needed_inputs(policy)))
    stated = [name for name, spec in policy.inputs.items() if spec.type and name_key(name) in used]
    held = {name: names[place] for name, place in match_names(stated, names).items()}
    absent = tidy_names([name for name in stated if name not in held], "[inputs]")
    spoken = [*policy.inputs, *policy.data.drop, *needed_inputs(policy), policy.outcome.column]
    others = [name for name in names if name_key(name) not in map(name_key, spoken)]
    for name in absent:
        for column in (column for column in others if _is_slip(name, column)):
            raise PolicyError(
                f"inputs: the file has no column {name!r}; did you mean {column!r}? If they are "
                f"two inputs, add the line [inputs.{toml_key(column)}] to the policy"
            )
    return absent + [name for name in held.values() if name not in seen and is_empty(frame[name])]


def _is_slip(name: str, column: str) -> bool:
    """Whether a letter or two tell them apart. A digit does not: `late_30` is not `late_60`."""
    first, second = (re.sub(r"[\W_]", "", one.casefold()) for one in (name, column))
    shorter, longer = sorted(map(len, (first, second)))
    shared = sum(one.size for one in SequenceMatcher(None, first, second).get_matching_blocks())
    same_digits = re.findall(r"\d", first) == re.findall(r"\d", second)
    return same_digits and longer - shared <= (shorter >= 4) + (shorter >= 10)


def screen_declared(name: str, policy: Policy) -> Screened:
    """As a column that holds what the policy lists. The one that it gives back has no rows."""
    spec = policy.spec(name)
    if spec.type == "category" and not (spec.values or spec.order) and name in rule_inputs(policy):
        raise PolicyError(
            f"inputs.{toml_key(name)}: no file shows its categories, so list them all: "
            'values = ["first", "second"]'
        )
    levels = _levels(spec)
    if spec.type == "category":
        cells = [level for level in levels if level] * 2  # so that none looks like an id
    else:
        limits = (one.comparison for _, one in policy.conditions_on(name))
        numbers = [limit for _, limit in filter(None, limits)] or [0.0, 1.0]
        cells = [spell(number) for number in ([0.0, 1.0] if spec.type == "flag" else numbers)]
    screened = screen_column(name, pd.Series(cells, name=name), lambda: ".", policy)
    if not screened.typed:
        return screened
    column = Column(None if spec.type == "category" else np.empty(0), np.empty(0, np.int16), levels)
    typed = TypedColumn(column, span=screened.typed.span)
    check_fit(name, typed, policy)
    return screened._replace(typed=typed)


def _levels(spec: InputSpec) -> tuple[Level, ...]:
    """Each once, in its first spelling. A blank is one only if it has a meaning."""
    listed = [*spec.values, *spec.order] if spec.type == "category" else []
    named = [one for one in map(level_of, listed) if fold(one) not in BLANKS - {"na"}]
    levels: dict[str, Level] = {}
    for level in [*named, *(spec.codes or ()), *spec.bands]:
        levels.setdefault(fold(level), level)
    return (*levels.values(), *[None] * bool(spec.blank))


def describe_absent(name: str, policy: Policy, unread: Collection[str] = ()) -> Finding:
    """`unread` are columns of the file that the policy may have meant."""
    if any(name in total.optional for total in policy.totals.values()):
        return Finding("absent", f"{name}: not in the file, so it is zero in every row.")
    lacking = with_dependants(policy, {name})
    rules = [
        f"the {rule.title}"
        for rule in policy.rules
        if any(one.input in lacking for one in rule.conditions)
    ]
    untested = f", and these rows cannot test {' or '.join(rules)}" if rules else ""
    hint = did_you_mean(name, unread) or "."
    return Finding("absent", f"{name}: no row gives it, so applicants must send it{untested}{hint}")
