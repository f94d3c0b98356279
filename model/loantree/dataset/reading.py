"""A lender's table under a lender's policy: typed, screened and ready to train on."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from msgspec.structs import replace

from loantree.compliance.columns import LeftOut
from loantree.compliance.income import with_income_favored
from loantree.compliance.permits import check_rules
from loantree.compliance.protected_categories import protected_levels
from loantree.dataset.binding import bind
from loantree.dataset.column_types import TypedColumn
from loantree.dataset.declared import (
    absent_inputs,
    declared_names,
    describe_absent,
    screen_declared,
)
from loantree.dataset.known_inputs import KnownInputs, knowing
from loantree.dataset.leaks import find_leaks
from loantree.dataset.named_values import (
    check_never_against,
    checked_order,
    respelt,
    respelt_condition,
    with_ruled,
    with_spared,
)
from loantree.dataset.one_hot import with_dummies_joined
from loantree.dataset.row_keys import hash_rows, with_weights
from loantree.dataset.screening import (
    Screened,
    check_fit,
    describe,
    guess_about,
    rule_inputs,
    screen_column,
)
from loantree.dataset.stand_ins import find_stand_ins
from loantree.dataset.sums import total_columns, uncounted_income, with_sum_formats
from loantree.dataset.target import read_outcomes
from loantree.dataset.trends import trend_of
from loantree.dataset.weighting import describe_weights, read_weights
from loantree.errors import DataError, Message
from loantree.model_file import Content
from loantree.phrases import counted
from loantree.policy.absence import with_dependants
from loantree.policy.input_specs import Guess, InputSpec
from loantree.policy.loading import check_worded_codes
from loantree.policy.pricing import months_in
from loantree.policy.sections import Policy
from loantree.tables.decimal_marks import DecimalDetector
from loantree.tables.table import CellError, Table
from loantree.tree.located import derived_column
from loantree.values.bands import as_numbers
from loantree.values.column import Column, Flags, Integers, Keys, Level
from loantree.values.flags import with_flags_compared
from loantree.values.names import tidy_names
from loantree.values.numbers import Mark, NumberFormat, spell
from loantree.values.parsing import bounds_of
from loantree.values.weights import Weights, evenly, in_order, taken, whole_weights

ScreenedColumns: TypeAlias = dict[tuple[str, str], Screened]
"""Columns already read from one table, by name and by what the policy said of them."""

_CONSTANT = LeftOut("constant", "every row has the same value")


@dataclass(frozen=True)
class Dataset:
    """The rows that have an outcome and are within bounds.

    The tree may ask about `columns`. `rule_columns` are left out of it, but a rule or something
    derived needs them. `frame` is the whole table under `names`; `positions` are these rows in it.
    The table lacks the `absent` inputs, which rules use: their columns have levels and no rows.
    """

    policy: Policy
    columns: dict[str, Column]
    rule_columns: dict[str, Column]
    formats: dict[str, NumberFormat]
    good: Flags
    positions: Integers
    frame: pd.DataFrame
    names: tuple[str, ...]
    left_out: dict[str, LeftOut]
    protected_categories: dict[str, tuple[str, ...]]
    keys: Keys
    fingerprint: str
    summary: list[Message]
    weights: Weights = None
    uncounted: tuple[str, ...] = ()
    derived_levels: dict[str, tuple[Level, ...]] = dataclasses.field(default_factory=dict)
    absent: dict[str, Column] = dataclasses.field(default_factory=dict)

    @property
    def untestable(self) -> frozenset[str]:
        """The absent inputs, and what cannot be worked out without them."""
        return with_dependants(self.policy, self.absent.keys())

    @property
    def all_columns(self) -> dict[str, Column]:
        return self.rule_columns | self.columns

    @cached_property
    def derived(self) -> dict[str, Column]:
        read = self.all_columns
        return {
            name: knowing(derived_column(one, read), self.derived_levels.get(name, ()))
            for name, one in self.policy.derived.items()
            if name not in self.untestable
        }

    @property
    def askable(self) -> dict[str, Column]:
        """What a tree is grown on."""
        barred = self.policy.never_asked
        return self.columns | {n: one for n, one in self.derived.items() if n not in barred}

    @property
    def rows(self) -> int:
        return len(self.good)

    def trend(self, name: str) -> int:
        """1 if higher numbers of this column clearly do better, -1 if lower ones do, else 0."""
        ranked = as_numbers(self.columns[name], self.policy.spec(name).bands).numbers
        assert ranked is not None
        return trend_of(ranked, self.good, self.weights)

    def read(self, inputs: Iterable[str]) -> dict[str, tuple[Column, dict[int, str]]]:
        """So that a model that was trained on these rows, or some of them, can score them."""
        return {name: (self.all_columns[name], {}) for name in inputs if name not in self.absent}

    def sample(self, size: int) -> "Dataset":
        """At most `size` rows that count alike, evenly through the keys and the weights.

        So row order plays no part.
        """
        if self.rows <= size and self.weights is None:
            return self
        order = in_order(self.keys, self.weights)
        drawn = self.take(order[evenly(self.rows, taken(self.weights, order), size)])
        return dataclasses.replace(drawn, weights=None)

    def take(self, rows: Integers | Flags) -> "Dataset":
        """Some of the rows, read as the whole dataset was, and under its fingerprint."""
        return dataclasses.replace(
            self,
            columns=_taken(self.columns, rows),
            rule_columns=_taken(self.rule_columns, rows),
            good=self.good[rows],
            positions=self.positions[rows],
            keys=self.keys[rows],
            weights=taken(self.weights, rows),
        )


def read_dataset(
    table: Table | pd.DataFrame,
    policy: Policy,
    *,
    check_leaks: bool = True,
    remembered: ScreenedColumns | None = None,
    start: Content | None = None,
) -> Dataset:
    """Raises DataError for a table that cannot be trained on, PolicyError for a policy's fault.

    `remembered` saves typing a table again under a policy with the same outcome, decimal mark
    and date. `start` is a model whose inputs are to be read as it read them.
    """
    table = Table(table) if isinstance(table, pd.DataFrame) else table
    names = tidy_names(table.frame.columns)
    frame = table.frame if names == list(table.frame) else table.frame.set_axis(names, axis=1)
    frame, policy, grouped = with_dummies_joined(table, frame, policy)
    names = list(map(str, frame))
    earlier = KnownInputs(start)
    lacking = absent_inputs(policy, frame, earlier.seen)
    names = [name for name in names if name not in lacking]
    policy = earlier.for_reading(bind(policy, [*names, *lacking]).with_guesses(grouped), names)
    if frame.empty:
        raise DataError("the table has no rows below its header")
    outcome, good, known, notes = read_outcomes(table, frame[policy.outcome.column], policy.outcome)
    policy = replace(policy, outcome=outcome)
    given, known, weight_notes = read_weights(table, frame, good, known, policy, check_leaks)
    positions = np.flatnonzero(known)
    if len(positions) < len(frame):
        good = good[known]

    screenings = _screen_all(
        table, frame, positions, policy, {} if remembered is None else remembered, lacking
    )
    screenings = earlier.with_levels(screenings, policy)
    typed = {name: screened.typed for name, screened in screenings.items() if screened.typed}
    used = {name: with_spared(each.column, policy.spec(name)) for name, each in typed.items()}
    ruled = rule_inputs(policy).difference(lacking)
    used |= {name: with_ruled(used[name], name, policy) for name in ruled}
    inside, dropped = _within_bounds(used, typed, policy)
    if inside is not None:
        used, good, positions = _taken(used, inside), good[inside], positions[inside]
        if good.all() or not good.any():
            raise DataError(*dropped, "That leaves one outcome or none; check the bounds")

    left_out = {name: one.left_out for name, one in screenings.items() if one.left_out}
    unknown = used.keys() - earlier.varied
    constant = (name for name in unknown if _is_constant(used[name], typed[name], inside is None))
    left_out = dict(sorted((dict.fromkeys(constant, _CONSTANT) | left_out).items()))
    columns = {name: column for name, column in used.items() if name not in left_out}
    rule_columns = {name: used[name] for name in sorted(ruled - columns.keys())}
    if not columns and not policy.derived.keys() - with_dependants(policy, {*lacking}):
        reasons = [f"{name} is left out: {cause.why}" for name, cause in left_out.items()]
        raise DataError("; ".join(["no column is left to learn from", *reasons[:10]]))

    keys, fingerprint = hash_rows(columns | rule_columns, good)
    weights = None if given is None else whole_weights(given[positions])
    if check_leaks and (
        leaks := find_leaks(columns | total_columns(policy, used), good, keys, policy)
    ):
        raise DataError(*leaks)
    protected = {name: protected_levels(column, name) for name, column in columns.items()}
    protected = {name: levels for name, levels in protected.items() if levels}
    guesses = {
        name: guess_about(name, typed.get(name), left_out.get(name), policy.spec(name))
        for name in screenings
    }
    kept = {name: one.overruled for name, one in screenings.items() if one.overruled}
    for name, codes in find_stand_ins(frame, positions, used, kept | left_out).items():
        bands = guesses[name].bands | policy.spec(name).bands
        if spared := tuple(code for code in codes if code not in bands):
            guesses[name] = replace(guesses[name], never_against=spared)
    declared = {name: screen_declared(name, policy) for name in lacking}
    policy, absent = _settled(
        policy, screenings, used, earlier.with_spared(guesses, used), declared
    )
    summary: list[Message] = [f"Read {counted(len(frame), 'row')}.", *table.notes, *notes, *dropped]
    summary += [*weight_notes, *describe_weights(policy.data.weight, good, weights)]
    summary += describe(screenings, used, left_out, protected, policy)
    summary += (describe_absent(name, policy, screenings.keys() - ruled) for name in lacking)
    ids = (name for name, cause in left_out.items() if cause.kind == "id")
    summary += _repeats_note(frame, ids, positions, keys)
    uncounted = uncounted_income(frame, policy)
    return Dataset(
        policy=policy,
        columns=columns,
        rule_columns=rule_columns,
        formats=with_sum_formats(
            policy, {name: typed[name].format for name in sorted(columns | rule_columns)}
        ),
        good=good,
        positions=positions,
        frame=frame,
        names=tuple(sorted([*names, *lacking])),
        left_out=left_out,
        protected_categories=protected,
        keys=keys,
        fingerprint=with_weights(fingerprint, keys, weights),
        summary=summary,
        weights=weights,
        uncounted=uncounted,
        derived_levels=earlier.derived_levels(policy),
        absent=absent,
    )


class Declared(NamedTuple):
    """A policy with no table. `columns` have levels and no rows, and `names` may be recorded."""

    policy: Policy
    columns: dict[str, Column]
    names: tuple[str, ...]
    left_out: dict[str, LeftOut]


def read_declared(policy: Policy) -> Declared:
    """Screens each input that has a type, as `read_dataset` would its column."""
    names = declared_names(policy)
    policy = bind(policy, names)
    check_rules(policy)
    declared = {name: screen_declared(name, policy) for name in names if policy.spec(name).type}
    policy, columns = _settled(policy, {}, {}, {}, declared)
    left_out = {name: one.left_out for name, one in declared.items() if one.left_out}
    return Declared(policy, columns, tuple(names), left_out)


def _settled(
    policy: Policy,
    screenings: Mapping[str, Screened],
    used: Mapping[str, Column],
    guesses: Mapping[str, Guess],
    declared: Mapping[str, Screened],
) -> tuple[Policy, dict[str, Column]]:
    """The policy as the model stores it, and the columns of the inputs that the file lacks."""
    absent = {
        name: with_ruled(one.typed.column, name, policy)
        for name, one in declared.items()
        if one.typed
    }
    more = {
        name: guess_about(name, one.typed, one.left_out, policy.spec(name))
        for name, one in declared.items()
    }
    ages = (name for name, one in declared.items() if one.left_out and one.left_out.kind == "age")
    more |= {name: replace(more[name], fixed=True) for name in ages}
    policy = _effective(policy, {**screenings, **declared}, {**used, **absent})
    policy = with_flags_compared(policy.with_guesses({**guesses, **more}))
    check_never_against(policy, {**used, **absent})
    check_worded_codes(policy)
    return policy, absent


def _screen_all(
    table: Table,
    frame: pd.DataFrame,
    positions: Integers,
    policy: Policy,
    remembered: ScreenedColumns,
    lacking: list[str],
) -> dict[str, Screened]:
    check_rules(policy)
    marks = DecimalDetector(table, policy.data.decimal)
    screenings = {}
    dummies = {one for name in frame for one in policy.spec(str(name)).dummies.values()}
    for place, name in enumerate(map(str, frame)):
        if name in (policy.outcome.column, policy.data.weight, *lacking) or name in dummies:
            continue
        said = policy.spec(name), name in policy.data.drop, policy.total_of.get(name)
        used = policy.is_operand(name), *policy.conditions_on(name)
        if (key := (name, repr([*said, *used]))) not in remembered:
            cells = frame[name] if len(positions) == len(frame) else frame[name].iloc[positions]
            decimal = _point if policy.spec(name).dummies else partial(marks.of, place)
            try:
                remembered[key] = screen_column(name, cells, decimal, policy)
            except CellError as error:
                whole = error.finding.code == "ambiguous_decimal"  # sought in all of the rows
                position = error.position if whole else int(positions[error.position])
                raise table.error(position, name, error.finding) from None
        screenings[name] = screened = remembered[key]
        if screened.typed:
            check_fit(name, screened.typed, policy)
    return dict(sorted(screenings.items()))


def _point() -> Mark:
    """The decimal mark of a column that was joined here, and so is not in the table."""
    return "."


def _taken(columns: Mapping[str, Column], rows: Integers | Flags) -> dict[str, Column]:
    return {name: column.take(rows) for name, column in columns.items()}


def _within_bounds(
    columns: Mapping[str, Column], typed: Mapping[str, TypedColumn], policy: Policy
) -> tuple[Flags | None, list[str]]:
    """The rows to keep, or None for all. A row is counted under the first bound that it breaks."""
    inside, notes = None, []
    for name, column in columns.items():
        spec = policy.spec(name)
        if column.numbers is None or (spec.min is None and spec.max is None):
            continue
        low, high = bounds_of(spec)
        spans = {key: one.span for key, one in (typed[name].guess.bands | spec.bands).items()}
        under = column.holds([key for key, span in spans.items() if span[1] < low])
        over = column.holds([key for key, span in spans.items() if span[0] > high])
        for outside, side in (
            (under | (column.numbers < low), f"below {spell(low)}"),
            (over | (column.numbers > high), f"above {spell(high)}"),
        ):
            outside = outside if inside is None else outside & inside
            if count := int(np.count_nonzero(outside)):
                inside = ~outside if inside is None else inside & ~outside
                notes.append(f"Dropped {counted(count, 'row')} with {name} {side}.")
    return inside, notes


def _is_constant(column: Column, typed: TypedColumn, whole: bool) -> bool:
    if column.codes is not None:
        return bool(column.codes.min() == column.codes.max() and _one_number(column))
    return typed.span[0] == typed.span[1] if whole and typed.span else _one_number(column)


def _one_number(column: Column) -> bool:
    return column.numbers is None or not column.numbers.min() < column.numbers.max()


def _effective(
    policy: Policy, screenings: Mapping[str, Screened], used: Mapping[str, Column]
) -> Policy:
    """Age that never lowers a score as it rises treats those of 62 and over at least as well."""
    ages = {
        name: replace(policy.inputs[name], direction="higher", fixed=True)
        for name, screened in screenings.items()
        if screened.overruled and screened.overruled.kind == "age"
    }
    policy = policy.with_conditions(lambda _, one: respelt_condition(one, used.get(one.input)))
    ordered = {
        name: replace(spec, order=checked_order(name, used[name], spec, policy))
        for name, spec in policy.inputs.items()
        if spec.order and name in used
    }
    inputs = policy.inputs | ordered | ages
    spared = {
        name: replace(spec, never_against=tuple(sorted(respelt(spec.never_against, used[name]))))
        for name, spec in inputs.items()
        if spec.never_against and name in used
    }
    if policy.repayment and not policy.spec(term := policy.repayment.term).unit:
        written = screenings[term].typed
        if written and months_in(written.format.unit) > 1:
            inputs[term] = replace(inputs.get(term, InputSpec()), unit=written.format.unit)
    return with_income_favored(replace(policy, inputs=inputs | spared))


ONE_LOAN = 1.1
"""The most different rows for each value, on average, of an id that names loans."""


def _repeats_note(frame: pd.DataFrame, ids: Iterable[str], rows: Integers, keys: Keys) -> list[str]:
    """Counts the `rows` that have the id and the key of another. A branch's id shows nothing."""
    for name in sorted(ids):
        which, loans = pd.factorize(frame[name].iloc[rows])
        given = which >= 0
        if len(loans) == np.count_nonzero(given):
            continue
        repeats = pd.DataFrame({"id": which[given], "key": keys[given]}).duplicated()
        if repeats.any() and np.count_nonzero(~repeats) <= ONE_LOAN * len(loans):
            return [
                f"Warning: {counted(int(repeats.sum()), 'row repeats', 'rows repeat')} another "
                f"row's {name} and values. Each counts as one more loan, so the tree is surer "
                "than it should be: remove the copies."
            ]
    return []
