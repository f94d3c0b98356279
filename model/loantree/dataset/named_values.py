"""Matching the categories and codes that a policy names to those that its columns hold."""

import dataclasses
from collections.abc import Iterable, Mapping

import numpy as np

from loantree.compliance.protected_categories import is_protected
from loantree.errors import PolicyError
from loantree.phrases import did_you_mean
from loantree.policy.directions import rule_against_order
from loantree.policy.input_specs import InputSpec
from loantree.policy.rules import Condition
from loantree.policy.section import Label, toml_key
from loantree.policy.sections import Policy
from loantree.values.column import NUMBER, Column
from loantree.values.numbers import NumberFormat
from loantree.values.parsing import level_of, value_reader


def respelt(labels: Iterable[Label], column: Column) -> list[str]:
    """Each label as the column spells it, where it holds one like it."""
    read = value_reader("category", NumberFormat(), column.levels, InputSpec())
    return [str(read(level) or level) for level in map(level_of, labels)]


def refuse_unheld(
    lister: str, labels: Iterable[str], name: str, column: Column, spec: InputSpec
) -> None:
    """A misspelt category would make a rule or an order that does nothing."""
    values = respelt(spec.values, column)
    for label in sorted(set(labels).difference(column.levels, spec.codes or (), values)):
        held = [level for level in dict.fromkeys([*column.level_counts(), *values]) if level]
        hint = did_you_mean(label, held) or f"; it holds {', '.join(map(repr, held[:10]))}."
        if not len(column):
            key = "values" if column.numbers is None else "codes"
            raise PolicyError(
                f"{lister} lists {label!r}, which is not among the `{key}` of "
                f"[inputs.{toml_key(name)}]{did_you_mean(label, held)}"
            )
        raise PolicyError(
            f"{lister} lists {label!r}, which no row has in {name!r}{hint} If it is right, "
            f'add it under [inputs.{toml_key(name)}]: codes = {{ "{label}" = "what it means" }}'
        )


def check_never_against(policy: Policy, columns: Mapping[str, Column]) -> None:
    """Such a value must be one that the column holds, and nothing else may rank or decline it."""
    for name, column in columns.items():
        spec, where = policy.spec(name), f"inputs.{toml_key(name)}.never_against"
        spared = [str(label) for label in spec.never_against or ()]
        refuse_unheld(where, spared, name, column, spec)
        for band in (label for label in spared if label in spec.bands):
            raise PolicyError(f"{where}: {band!r} is a band; to spare it, list it under codes")
        lists = {f"the {rule.title}": one.one_of for rule, one in policy.conditions_on(name)}
        for lister, labels in (lists | {"its order": spec.order}).items():
            for label in (label for label in spared if label in labels):
                stated = name in policy.inputs and policy.inputs[name].never_against
                cause = where if stated else "only a protected group holds it"
                raise PolicyError(
                    f"{label!r} in {name!r} may not count against anyone ({cause}), "
                    f"so take it out of {lister}"
                )


def checked_order(name: str, column: Column, spec: InputSpec, policy: Policy) -> tuple[str, ...]:
    """The input's order, in the column's spelling. The rules are already in that spelling."""
    where = f"inputs.{toml_key(name)}.order"
    if column.numbers is not None:
        raise PolicyError(
            f"{where} is for categories, but {name!r} holds numbers: give it a direction, "
            'or set type = "category"'
        )
    order = respelt(spec.order, column)
    for label in order:
        if order.count(label) > 1:
            raise PolicyError(f"{where} lists {label!r} twice")
        if is_protected(label, name):
            raise PolicyError(
                f"{where}: {label!r} may not be held against anyone, so it is decided like "
                "the best category; take it out of the order"
            )
        if label == spec.blank and label not in column.levels:
            raise PolicyError(f"{where}: a blank stands outside the order; take {label!r} out")
    refuse_unheld(where, order, name, column, spec)
    if rule := rule_against_order(policy, name, order):
        raise PolicyError(
            f"{where} runs from the worst to the best, but the {rule.title} treats a later "
            "category worse than an earlier one"
        )
    return tuple(order)


def respelt_condition(condition: Condition, column: Column | None) -> Condition:
    if not condition.labels or column is None:
        return condition
    return condition.with_labels(sorted(set(respelt(condition.labels, column))))


def with_spared(column: Column, spec: InputSpec) -> Column:
    """A code under `never_against` needs no rows of its own to be decided."""
    if not spec.never_against:
        return column
    listed = set(respelt(spec.never_against, column)).intersection(spec.codes or ())
    if not (unseen := sorted(listed.difference(column.levels))):
        return column
    codes = np.full(len(column), NUMBER, np.int16) if column.codes is None else column.codes
    return Column(column.numbers, codes, (*column.levels, *unseen))


def with_ruled(column: Column, name: str, policy: Policy) -> Column:
    """A file of approved loans may have no row in a category that a knock-out declines."""
    if column.numbers is not None:
        return column
    spec = policy.spec(name)
    unseen = set(respelt(spec.values, column))
    for rule, condition in policy.conditions_on(name):
        listed = set(respelt(condition.labels, column)) - {spec.blank}
        refuse_unheld(f"a {rule.kind}", listed, name, column, spec)
        unseen |= listed
    unseen.difference_update(column.levels)
    return dataclasses.replace(column, levels=(*column.levels, *sorted(unseen)))
