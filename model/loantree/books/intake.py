"""Deciding what becomes of one column of a training file."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import pyarrow.compute as pc

from loantree.books.learning import Learned, TooVariedError, learn_column
from loantree.column import Column
from loantree.errors import PolicyError
from loantree.policy.sections import Policy, Terms
from loantree.reading.cells import Series, holds_numbers, text_of
from loantree.reading.names import toml_key
from loantree.reading.numbers import Mark
from loantree.reading.values import level_of
from loantree.screening import shapes
from loantree.screening.bases import protected_by_name
from loantree.screening.contents import protected_by_values
from loantree.screening.left_out import LeftOut
from loantree.screening.permits import check_use, check_words
from loantree.tables.table import CellError

_DROPPED = LeftOut("policy", "the policy drops it")
_SAMPLED = 2000


class Intake(NamedTuple):
    """`learned` is None unless the tree or a rule needs the column.

    `overruled` is the finding that a `keep` in the policy set aside.
    """

    learned: Learned | None
    left_out: LeftOut | None
    overruled: LeftOut | None = None


def take_in(name: str, series: Series, decimal: Callable[[], Mark], policy: Policy) -> Intake:
    """`decimal` is asked only if the cells are read, since an ambiguous mark is an error."""
    terms = policy.terms(name)
    needed = bool(terms.keep) or name in rule_inputs(policy)
    dropped = name in policy.data.drop
    dated = name == policy.data.date or series.dtype.kind == "M"
    finding = protected_by_name(name) or (shapes.DATE if dated else shapes.unfit_by_name(name))
    if finding and not needed:
        return Intake(None, finding)
    try:
        learned, seen = _examine(name, series, decimal(), terms)
    except CellError:
        if needed or not dropped:
            raise
        learned, seen = None, None
    if finding is None or (seen and seen.kind == "prohibited"):
        finding = seen
    if not needed:
        finding = _DROPPED if dropped and not (finding and finding.basis) else finding
        return Intake(None if finding else learned, finding)
    if finding:
        check_use(name, finding, learned.column if learned else None, policy)
    if terms.keep:
        return Intake(learned, None, finding)
    return Intake(learned, finding or (_DROPPED if dropped else None))


def rule_inputs(policy: Policy) -> set[str]:
    """The columns that ratios and knock-outs use."""
    operands = {name for ratio in policy.ratios.values() for name in ratio.operands}
    return operands | {rule.input for rule in policy.knockouts} - policy.ratios.keys()


def check_fit(name: str, learned: Learned, policy: Policy) -> None:
    """Refuses a policy that does not suit what the column turned out to hold."""
    column, terms = learned.column, policy.terms(name)
    if column.numbers is not None:
        check_words(name, learned.format, terms)
        _check_zero(name, column, policy)
        return
    numeric = [*terms.given("min", "max", "step")]
    numeric += ["a direction"] * (terms.direction in ("higher", "lower"))
    numeric += [f"ratio {key!r}" for key, ratio in policy.ratios.items() if name in ratio.operands]
    rules = [rule for rule in policy.knockouts if rule.input == name and rule.comparison]
    numeric += [f"knock-out {rule.name!r}" for rule in rules]
    if numeric:
        examples = ", ".join(map(repr, list(column.level_counts())[:3]))
        ranking = ". To rank categories, give order = [worst, ..., best]"
        advice = ranking if numeric[0] == "a direction" else ""
        raise PolicyError(
            f"{numeric[0]} needs {name!r} to hold numbers, but it holds categories such as "
            f'{examples}. If it is numeric, set [inputs.{toml_key(name)}] type = "number"'
            f"{advice}"
        )


def _check_zero(name: str, column: Column, policy: Policy) -> None:
    """No comparison fires on a code, so a guess that 0 is one would let it past a minimum score."""
    if "0" not in column.levels or policy.terms(name).codes is not None:
        return
    rules = [rule for rule in policy.knockouts if rule.input == name]
    listed = any(level_of(label) == "0" for rule in rules for label in rule.one_of)
    for rule in (rule for rule in rules if rule.comparison and not listed):
        raise PolicyError(
            f"0 in {name!r} looks like a code for no score, on which the knock-out {rule.name!r} "
            f"would not fire. Under [inputs.{toml_key(name)}], state codes = {{}} if it is a "
            'number, or codes = { "0" = "no score" } if it is a code'
        )


def _examine(
    name: str, series: Series, decimal: Mark, terms: Terms
) -> tuple[Learned | None, LeftOut | None]:
    try:
        learned = learn_column(series, decimal, terms)
    except CellError:
        # Account numbers can be too long to read as numbers.
        if pc.match_substring_regex(text_of(series), r"^\d{15,}$").to_numpy().mean() > 0.5:
            return None, shapes.ID
        raise
    except TooVariedError as error:
        sample = {value: error.counts[value] for value in sorted(error.counts)[:_SAMPLED]}
        return None, _by_values(sample) or shapes.TEXT
    column = learned.column
    if column.numbers is not None and learned.span:
        padded = not holds_numbers(series) and _zero_padded(series)
        return learned, shapes.unfit_numbers(name, column.numbers, *learned.span, padded)
    counts = {level: rows for level, rows in column.level_counts().items() if level is not None}
    return learned, _by_values(counts)


def _zero_padded(series: Series) -> bool:
    """Whether the cells are all of one width, as 00501 and 10234."""
    text = text_of(series)
    widths = pc.min_max(pc.binary_length(text)).as_py()
    return bool(widths["min"] == widths["max"] > 3 and pc.any(pc.starts_with(text, "0")).as_py())


def _by_values(counts: Mapping[str, int]) -> LeftOut | None:
    unfit = shapes.unfit_by_values(counts)
    return unfit if unfit == shapes.TEXT else protected_by_values(counts) or unfit
