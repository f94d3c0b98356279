"""Deciding what becomes of each column of a training file, and saying so."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from loantree.compliance.columns import LeftOut, protected_by_name, protected_by_values
from loantree.compliance.permits import check_use, check_words
from loantree.dataset import identifiers
from loantree.dataset.column_types import TooVariedError, TypedColumn, type_column
from loantree.dataset.labels_and_flags import Use
from loantree.dataset.timing import LATER, PRICING, unknown_at_application
from loantree.errors import Finding, Message, PolicyError
from loantree.phrases import counted, label_of
from loantree.policy.input_specs import Guess, InputSpec
from loantree.policy.section import toml_key
from loantree.policy.sections import Policy
from loantree.tables.table import CellError
from loantree.values.column import NUMBER, Column
from loantree.values.inputs import plain
from loantree.values.numbers import Mark
from loantree.values.parsing import numeric_codes
from loantree.values.series import Series, holds_numbers, text_of

_DROPPED = LeftOut("policy", "the policy drops it")
_SAMPLED = 2000


class Screened(NamedTuple):
    """`typed` is None unless the tree or a rule needs the column.

    `overruled` is the cause to leave it out that a `keep` in the policy set aside.
    """

    typed: TypedColumn | None
    left_out: LeftOut | None
    overruled: LeftOut | None = None


def screen_column(
    name: str, series: Series, decimal: Callable[[], Mark], policy: Policy
) -> Screened:
    """`decimal` is asked only if the cells are read, since an ambiguous mark is an error."""
    spec = policy.spec(name)
    needed = bool(spec.keep) or name in rule_inputs(policy)
    dropped = name in policy.data.drop
    dated = name == policy.data.date or series.dtype.kind == "M"
    cause = protected_by_name(name) or (
        identifiers.DATE if dated else identifiers.unfit_by_name(name, series)
    )
    cause = cause or unknown_at_application(name)
    if cause and not needed:
        return Screened(None, cause)
    try:
        typed, seen = _examine(name, series, decimal(), spec, Use.of(name, policy))
    except CellError:
        if needed or not dropped:
            raise
        typed, seen = None, None
    if cause is None or (seen and seen.kind == "prohibited"):
        cause = seen
    elif seen and seen.kind == "alert":
        cause = cause if cause.kind == "prohibited" else seen
    if not needed:
        cause = _DROPPED if dropped and not (cause and cause.basis) else cause
        return Screened(None if cause else typed, cause)
    # A rule shows that the lender has the value when it decides. Through a ratio, though, the tree
    # would learn from what came later.
    is_known = cause == PRICING or (cause == LATER and not policy.is_operand(name))
    if cause and not (typed and is_known):
        check_use(name, cause, typed.column if typed else None, policy)
    if name in policy.total_of:
        return Screened(typed, _as_part(name, cause, policy))
    if spec.keep:
        return Screened(typed, None, cause)
    return Screened(typed, cause or (_DROPPED if dropped else None))


def _as_part(name: str, cause: LeftOut | None, policy: Policy) -> LeftOut:
    """It keeps its basis, so that a report still compares those who have such income."""
    total = policy.total_of[name]
    if name in policy.data.drop:
        raise PolicyError(f"{name!r} is both dropped and a part of {total!r}; choose one")
    return LeftOut("part", f"it counts only as a part of {total}", cause.basis if cause else None)


def guess_about(
    name: str, typed: TypedColumn | None, cause: LeftOut | None, spec: InputSpec
) -> Guess:
    """How the column was read and why it is left out, in the keys of a policy."""
    why = cause.why if cause and cause != _DROPPED else None
    if typed is None:
        return Guess(left_out=why)
    # No suggestion asks anybody to lift an alert, or to move to another state.
    is_state = typed.column.numbers is None and "state" in label_of(name).casefold().split()
    fixed = spec.fixed or is_state or bool(cause and cause.kind == "alert")
    guess = replace(typed.guess, left_out=why, fixed=fixed)
    if typed.column.numbers is None:
        return replace(guess, type="category", dummies=spec.dummies, baseline=spec.baseline)
    codes = set(filter(None, typed.column.levels)).difference(guess.bands, spec.bands)
    return replace(
        guess,
        codes=dict.fromkeys(sorted(codes), ""),
        decimal="," if typed.format.decimal == "," else None,
    )


def rule_inputs(policy: Policy) -> set[str]:
    """The columns that rules use, and those that anything is worked out from."""
    return policy.with_operands({*policy.ruled, *policy.derived}) - policy.derived.keys()


def check_fit(name: str, typed: TypedColumn, policy: Policy) -> None:
    """Refuses a policy that does not suit what the column turned out to hold."""
    column, spec = typed.column, policy.spec(name)
    users = [f"{one.kind} {key!r}" for key, one in policy.derived.items() if name in one.operands]
    if column.numbers is not None:
        check_words(name, typed.format, spec)
        if users and typed.span is None:
            raise PolicyError(f"{users[0]} needs numbers, but {name!r} holds only bands")
        return
    numeric = [*spec.given("min", "max", "step")]
    numeric += ["a direction"] * (spec.direction in ("higher", "lower"))
    numeric += users
    numeric += [rule.title for rule, one in policy.conditions_on(name) if one.comparison]
    if numeric:
        examples = ", ".join(map(repr, list(column.level_counts())[:3]))
        ranking = ". To rank categories, give order = [worst, ..., best]"
        advice = ranking if numeric[0] == "a direction" else ""
        raise PolicyError(
            f"{numeric[0]} needs {name!r} to hold numbers, but it holds categories such as "
            f'{examples}. If it is numeric, set [inputs.{toml_key(name)}] type = "number"'
            f"{advice}"
        )


def _examine(
    name: str, series: Series, decimal: Mark, spec: InputSpec, use: Use
) -> tuple[TypedColumn | None, LeftOut | None]:
    try:
        typed = type_column(series, decimal, spec, use)
    except CellError:
        # Account numbers can be too long to read as numbers.
        if pc.match_substring_regex(text_of(series), r"^\d{15,}$").to_numpy().mean() > 0.5:
            return None, identifiers.ID
        raise
    except TooVariedError as error:
        sample = {value: error.counts[value] for value in sorted(error.counts)[:_SAMPLED]}
        return None, _by_values(name, sample) or identifiers.TEXT
    column = typed.column
    if column.numbers is not None and typed.span:
        padded = not holds_numbers(series) and _zero_padded(series)
        unfit = identifiers.unfit_numbers(name, column.numbers, *typed.span, padded)
        return dataclasses.replace(typed, column=_codes_in_order(column)), unfit
    counts = {level: rows for level, rows in column.level_counts().items() if level is not None}
    return typed, _by_values(name, counts)


def _codes_in_order(column: Column) -> Column:
    """So that ties fall alike whether a code was guessed or stated."""
    numeric = [level for _, level in sorted(numeric_codes(column.levels).items())]
    words = sorted(level for level in column.levels if level and level not in numeric)
    levels = (*numeric, *words, *(level for level in column.levels if not level))
    if column.codes is None or levels == column.levels:
        return column
    places = np.array([*map(levels.index, column.levels), NUMBER], np.int16)
    return Column(column.numbers, places[column.codes], levels)


def _zero_padded(series: Series) -> bool:
    """Whether the cells are all of one width, as 00501 and 10234."""
    text = text_of(series)
    widths = pc.min_max(pc.binary_length(text)).as_py()
    return bool(widths["min"] == widths["max"] > 3 and pc.any(pc.starts_with(text, "0")).as_py())


def _by_values(name: str, counts: Mapping[str, int]) -> LeftOut | None:
    unfit = identifiers.unfit_by_values(counts)
    return unfit if unfit == identifiers.TEXT else protected_by_values(counts, name) or unfit


def describe(
    screenings: Mapping[str, Screened],
    used: Mapping[str, Column],
    left_out: Mapping[str, LeftOut],
    protected: Mapping[str, tuple[str, ...]],
    policy: Policy,
) -> Iterator[Message]:
    """One line a column: those in the tree, then those left out."""
    for name, (typed, _, overruled) in screenings.items():
        if typed is None or name in left_out:
            continue
        parts = [*_contents(used[name], typed, policy.spec(name)), *typed.notes]
        if name in protected:
            parts.append(
                f"{', '.join(protected[name])} may not be held against anyone, so is decided like "
                "the best value"
            )
        meanings = policy.spec(name).codes or {}
        if held := sorted({code for code in policy.held_by_rules(name) if not meanings[code]}):
            parts.append(f"a knock-out refers {', '.join(held)} until `codes` gives a meaning")
        if spared := policy.spec(name).never_against:
            parts.append(f"{', '.join(map(str, spared))} is decided like the best value")
        if why := policy.spec(name).keep:
            parts.append(f"kept ({why})" + (f" although {overruled.why}" if overruled else ""))
        yield f"{name}: {'; '.join(parts)}."
    yield from _derivations(policy)
    for name, cause in left_out.items():
        fields = {"column": name, "kind": cause.kind, "basis": cause.basis}
        if cause.kind != "part":
            yield Finding("left_out", f"{name}: left out, as {cause.why}.", fields)


def _derivations(policy: Policy) -> Iterator[str]:
    for name, total in policy.totals.items():
        zeros = f"; a blank {' or '.join(total.optional)} is zero" if total.optional else ""
        yield f"{name}: the total of {', '.join(total.sum)}{zeros}."
    if repayment := policy.repayment:
        loan = f"{policy.data.amount} over {repayment.term}"
        yield f"payment: each month, on {loan} at {plain(repayment.rate)}%."


def _contents(column: Column, typed: TypedColumn, spec: InputSpec) -> Iterator[str]:
    counts = column.level_counts()
    blanks = counts.pop(None, 0)
    if column.numbers is None:
        yield f"category with {counted(len(counts), 'value')}"
        if spec.dummies:
            yield f"joined from {', '.join(spec.dummies.values())}"
    else:
        unit = f" in {typed.format.unit}" if typed.format.unit else ""
        kind = "yes or no, as 1 or 0" if typed.guess.type == "flag" else f"number{unit}"
        yield kind + (", decimal comma" if typed.format.decimal == "," else "")
        if bands := [band for band in typed.guess.bands | spec.bands if counts.pop(band, 0)]:
            yield f"bands {' | '.join(bands)}"
        if counts:
            codes = (f"{code} ({counted(rows, 'row')})" for code, rows in counts.items())
            yield f"special codes {', '.join(codes)}"
    if blanks:
        yield counted(blanks, "blank")
