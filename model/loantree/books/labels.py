"""Matching the categories that a policy lists to those that a column holds."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from loantree.column import Column
from loantree.errors import PolicyError, did_you_mean
from loantree.policy.sections import Knockout, Label, Terms
from loantree.reading.names import toml_key
from loantree.reading.numbers import NumberFormat
from loantree.reading.values import level_of, value_reader
from loantree.screening.shields import is_shielded


def respelt(labels: Iterable[Label], column: Column) -> list[str]:
    """Each label as the column spells it, where it holds one like it."""
    read = value_reader("category", NumberFormat(), column.levels, Terms())
    return [str(read(level) or level) for level in map(level_of, labels)]


def refuse_unheld(
    lister: str, labels: Iterable[str], name: str, column: Column, terms: Terms
) -> None:
    """A misspelt category would make a rule or an order that does nothing."""
    for label in sorted(set(labels).difference(column.levels, terms.codes or ())):
        held = [level for level in column.level_counts() if level]
        hint = did_you_mean(label, held) or f"; it holds {', '.join(map(repr, held[:10]))}."
        raise PolicyError(
            f"{lister} lists {label!r}, which no row has in {name!r}{hint} If it is right, "
            f'add it under [inputs.{toml_key(name)}]: codes = {{ "{label}" = "what it means" }}'
        )


def checked_order(
    name: str, column: Column, terms: Terms, rules: Sequence[Knockout]
) -> tuple[str, ...]:
    """The input's order, in the column's spelling. `rules` are already in that spelling."""
    where = f"inputs.{toml_key(name)}.order"
    if column.numbers is not None:
        raise PolicyError(
            f"{where} is for categories, but {name!r} holds numbers: give it a direction, "
            'or set type = "category"'
        )
    order = respelt(terms.order, column)
    for label in order:
        if order.count(label) > 1:
            raise PolicyError(f"{where} lists {label!r} twice")
        if is_shielded(label):
            raise PolicyError(
                f"{where}: {label!r} may not be held against anyone, so it goes with the "
                "commonest other category; take it out of the order"
            )
        if label == terms.blank and label not in column.levels:
            raise PolicyError(f"{where}: a blank stands outside the order; take {label!r} out")
    refuse_unheld(where, order, name, column, terms)
    fired = {label: rule.name for rule in rules if rule.input == name for label in rule.one_of}
    for worse, better in pairwise(order):
        if better in fired and worse not in fired:
            raise PolicyError(
                f"{where} runs from the worst to the best, but the knock-out {fired[better]!r} "
                f"declines {better!r} and not {worse!r}"
            )
    return tuple(order)
