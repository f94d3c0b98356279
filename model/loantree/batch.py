"""Deciding a whole table: reading it as a model expects, and the one result for all its rows."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property, partial
from itertools import repeat
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd

from loantree.decision import Verdict
from loantree.errors import DataError, Finding
from loantree.explaining.explainer import Explainer, Explanation
from loantree.tables.decimal_marks import DecimalDetector, with_marks_swapped
from loantree.tables.table import CellError, Table
from loantree.tree.compiled import CompiledNode, score_of
from loantree.tree.located import LocatedRows
from loantree.tree.walk import Ending, walk
from loantree.values.column import Column, Flags, Floats, Integers, Value
from loantree.values.inputs import Feature
from loantree.values.names import find_columns, match_names
from loantree.values.numbers import Mark, spell, unit_of
from loantree.values.series import (
    MAY_BE_SHARE,
    Series,
    holds_numbers,
    is_empty,
    join_dummies,
    percent_signs,
    read_column,
    shares_among,
)
from loantree.values.weights import Weights, rate, taken

ReadColumn: TypeAlias = tuple[Column, dict[int, str]]
"""A column, and what is wrong with each cell that could not be read, by row."""


@runtime_checkable
class Applicants(Protocol):
    """Rows that can give a model its inputs. Past loans may lack some that only rules test."""

    @property
    def rows(self) -> int: ...

    def read(self, inputs: Mapping[str, Feature]) -> dict[str, ReadColumn]: ...


class TableReader:
    """A table's inputs, whatever their names' case and their decimal marks.

    Each is read once, so models that share a reader must read it alike, as those grown on one file
    do. `marks` carries what earlier batches of a file have shown of each column's decimal mark.
    The inputs in `may_lack` are left out if the table has no such column, or an empty one.
    """

    def __init__(
        self,
        table: Table,
        decimal: Mark | None = None,
        marks: dict[str, Mark] | None = None,
        may_lack: Collection[str] = (),
    ) -> None:
        self.rows = len(table.frame)
        self._table, self._detector = table, DecimalDetector(table, decimal)
        self._header = table.frame.columns.tolist()
        self._marks = {} if marks is None else marks
        self._read: dict[str, ReadColumn] = {}
        held = match_names(may_lack, table.frame.columns) if may_lack else {}
        filled = (name for name, place in held.items() if not is_empty(table.frame.iloc[:, place]))
        self._lacking = set(may_lack).difference(filled)

    def afresh(self) -> "TableReader":
        """For models that may read a column otherwise. What is known of decimal marks is kept."""
        reader = TableReader(self._table)
        reader._detector = self._detector
        return reader

    def read(self, inputs: Mapping[str, Feature]) -> dict[str, ReadColumn]:
        inputs = {name: one for name, one in inputs.items() if name not in self._lacking}
        required = {name: one for name, one in inputs.items() if one.must_be_sent}
        optional = {name: one for name, one in inputs.items() if not one.must_be_sent}
        return self._required(required) | self._optional(optional)

    def _optional(self, inputs: Mapping[str, Feature]) -> dict[str, ReadColumn]:
        """A column that the table lacks is blank."""
        places = match_names(inputs, self._header) if inputs else {}
        return {
            name: self._column(one, places[name])
            if name in places
            else (_blank(one, self.rows), {})
            for name, one in inputs.items()
        }

    def _required(self, inputs: Mapping[str, Feature]) -> dict[str, ReadColumn]:
        header = self._header
        dummied = [name for name, one in inputs.items() if one.spec.dummies]
        joined = set(dummied).difference(match_names(dummied, header) if dummied else ())
        for name, place in find_columns(
            [one for one in inputs if one not in joined], header
        ).items():
            if name not in self._read:
                self._read[name] = self._column(inputs[name], place)
        self._read |= {name: self._joined(inputs[name]) for name in joined - self._read.keys()}
        return {name: self._read[name] for name in inputs}

    def _joined(self, feature: Feature) -> ReadColumn:
        frame, input, spec = self._table.frame, feature.input, feature.spec
        places = find_columns(spec.dummies.values(), frame.columns).values()
        cells, faults = join_dummies([frame.iloc[:, place] for place in places], spec)
        return read_column(cells, input.kind, input.format, input.levels, spec)[0], faults

    def _column(self, feature: Feature, place: int) -> ReadColumn:
        frame, input, name = self._table.frame, feature.input, feature.name
        cells = frame[self._header[place]]
        if input.kind == "number" and not holds_numbers(cells) and self._detector.applies_to(place):
            if name not in self._marks and (shown := self._detector.shown(place)):
                self._marks[name] = shown
            try:
                mark = self._marks.get(name) or self._detector.of(place, input.format.decimal)
            except CellError as error:
                raise self._table.error(error.position, str(cells.name), error.finding) from None
            if mark != input.format.decimal:
                cells = with_marks_swapped(cells)
        column, faults = read_column(cells, input.kind, input.format, input.levels, feature.spec)
        if unit_of(feature.unit) == "%" and column.numbers is not None:
            faults |= _lost_percents(self._table, feature, cells, column.numbers)
        return column, faults


def _lost_percents(
    table: Table, feature: Feature, cells: Series, numbers: Floats
) -> dict[int, str]:
    """Shares of 1 beside percentages are their rows' faults. A column of them is the table's."""
    signs = percent_signs(cells)
    seen, scale = feature.input.percentiles, feature.input.scale
    rows = shares_among(numbers, signs, (scale.usual,) if scale else seen).tolist()
    if rows and not signs.any():
        trained = f", which ran up to {spell(seen[-1])}% in training" if seen else ""
        text = (
            f"{spell(numbers[rows[0]])} and the rest of the column look like shares of 1, but the "
            f"model reads percentages{trained}. Format the column as %, or multiply it by 100. "
            "If they are such small percentages, write them with %"
        )
        raise table.error(rows[0], feature.name, Finding("shares_of_one", text))
    return dict.fromkeys(rows, MAY_BE_SHARE)


class ScoredTable:
    """What a model says of every row. Each part is worked out when it is first asked for.

    `columns` are the features, and `errors` say why a row has no decision. Rows that lie
    in the same cells share one walk: row `i` is `applicants[which[i]]`, or -1 with an error.
    `counts`, `endings` and `answers` have an entry for each of `applicants`.

    The table cannot give the inputs and ratios that are `lacking`. They are blank, and `compiled`
    is without the rules that test them.
    """

    def __init__(
        self,
        explainer: Explainer,
        located: LocatedRows,
        passes: Callable[[float], bool],
        lacking: frozenset[str] = frozenset(),
    ) -> None:
        self._explainer, self.compiled = explainer, explainer.compiled
        self._located, self._passes, self.lacking = located, passes, lacking
        self.rows, self.columns, self.errors = located.rows, located.columns, located.errors

    @cached_property
    def probabilities(self) -> Floats:
        """Of the node at which each row's walk ends, knock-outs aside."""
        return self._located.probabilities(self.compiled)

    @cached_property
    def knocked_out(self) -> Flags:
        return self._located.firing(self.compiled.knockouts)

    @cached_property
    def scores(self) -> Floats:
        """`probabilities`, but 0 after a knock-out, and in keeping with any fixed decision."""
        fixed = any(one.score != one.node.probability for one in self.compiled.regions)
        return (self.at_ends(score_of) if fixed else self.probabilities) * ~self.knocked_out

    def at_ends(self, figure: Callable[[CompiledNode], float]) -> Floats:
        """A figure of the node at which each row's walk ends, knock-outs aside."""
        return self._located.at_ends(self.compiled, figure)

    @cached_property
    def passes(self) -> Flags:
        """No knock-out fires and the probability passes the cutoff. Referrals play no part."""
        passing = [score for score in pd.unique(self.scores) if self._passes(score)]
        return np.isin(self.scores, passing) & ~self.knocked_out

    @cached_property
    def _distinct(self) -> tuple[list[int], Integers]:
        return self._located.distinct()

    @property
    def applicants(self) -> list[int]:
        return self._distinct[0]

    @property
    def which(self) -> Integers:
        return self._distinct[1]

    @cached_property
    def readable(self) -> Flags:
        return self.which >= 0

    @cached_property
    def counts(self) -> list[int]:
        return list(np.bincount(self.which[self.readable]).tolist())

    @cached_property
    def endings(self) -> list[Ending]:
        stand_ins = map(self._explainer.routes.stand_in, self.applicants)
        return list(map(cache(partial(walk, self.compiled)), stand_ins))

    @cached_property
    def answers(self) -> list[Explanation]:
        """The endings with their paths and reasons, which cost more."""
        return list(map(self._explainer.explain, self.applicants))

    @cached_property
    def approved(self) -> Flags:
        return np.array([*(end.decision == "approved" for end in self.endings), False])[self.which]

    @cached_property
    def prices(self) -> list[tuple[str, float] | None]:
        """For each of `applicants` who is approved under a rate sheet, the tier and the rate."""
        rate_of = self._explainer.pricer.rate
        return [
            (end.tier.rule.name, rate_of(end.tier.rule, cells))
            if end.tier and end.decision == "approved"
            else None
            for cells, end in zip(self.applicants, self.endings, strict=True)
        ]

    @cached_property
    def tiers(self) -> Integers:
        """Each row's tier, by its place in the policy. -1 for a row that is not approved."""
        places = {tier.rule.name: at for at, tier in enumerate(self.compiled.sheet.tiers)}
        return np.array([*(places[one[0]] if one else -1 for one in self.prices), -1])[self.which]

    @cached_property
    def rates(self) -> Floats:
        """NaN for a row that is not approved."""
        return np.array([*(one[1] if one else np.nan for one in self.prices), np.nan])[self.which]

    @cached_property
    def leaves(self) -> Integers:
        """-1 for a row that reaches no leaf."""
        numbers = [end.leaf.number if end.leaf else -1 for end in self.endings]
        return np.array([*numbers, -1])[self.which]

    def touching(self, cells: int, among: Flags) -> tuple[Integers, "ScoredTable"]:
        """Which of some readable rows lie in any of `cells`, and those as a table of their own."""
        rows = np.flatnonzero(self._located.touching(cells) & among)
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        located = LocatedRows(self.compiled.grid, columns, len(rows))
        return rows, ScoredTable(self._explainer, located, self._passes, self.lacking)

    def decisions(self) -> Counter[Verdict]:
        found = Counter[Verdict]()
        for ending, count in zip(self.endings, self.counts, strict=True):
            found[ending.decision] += count
        return found

    def knockout_counts(self) -> dict[str, int]:
        """The rows on which each rule fires."""
        return self._located.firing_counts(self.compiled.knockouts)

    def referral_counts(self) -> dict[str, int]:
        """The approvals that each referral rule holds back."""
        held = dict.fromkeys((one.rule.name for one in self.compiled.referrals), 0)
        for ending, count in zip(self.endings, self.counts, strict=True) if held else ():
            for name in ending.referred_by:
                held[name] += count
        return held

    def knockout_shares(self, weights: Weights) -> dict[str, float]:
        fired = {one.rule.name: self._located.firing([one]) for one in self.compiled.knockouts}
        return {name: rate(rows, weights) for name, rows in fired.items()}

    def waiting_on(self, weights: Weights = None) -> dict[str, float]:
        """For each input, the share of the rows that a blank in it holds up, largest first."""
        waiting = Counter[str]()
        if any(column.level_counts().get(None) for column in self.columns.values()):
            counts = np.bincount(self.which[self.readable], taken(weights, self.readable))
            for ending, count in zip(self.endings, counts.tolist(), strict=True):
                waiting.update(dict.fromkeys(ending.missing, count))
        whole = self.rows if weights is None else int(weights.sum())
        return {name: count / whole for name, count in waiting.most_common()}

    def values(self, rows: Integers) -> list[dict[str, Value]]:
        """The inputs of some rows, derived or not."""
        names, columns = list(self.columns), (one.take(rows) for one in self.columns.values())
        by_row = zip(*(one.values() for one in columns), strict=True)
        return list(map(dict, map(zip, repeat(names), by_row)))


def reader_of(table: pd.DataFrame | Applicants, may_lack: Collection[str] = ()) -> Applicants:
    if isinstance(table, pd.DataFrame):
        return TableReader(Table(table), may_lack=may_lack)
    if not isinstance(table, TableReader | Applicants):  # the first is much quicker to tell
        raise DataError("give a pandas DataFrame: inputs are bound by name")
    return table


def score_table(
    explainer_without: Callable[[frozenset[str]], Explainer],
    inputs: Mapping[str, Feature],
    table: pd.DataFrame | Applicants,
    passes: Callable[[float], bool],
) -> ScoredTable:
    table = reader_of(table)
    read = table.read(inputs)
    columns = {name: column for name, (column, _) in read.items()}
    faults = {name: problems for name, (_, problems) in read.items()}
    lacking = frozenset(n for n in inputs.keys() - read.keys() if not inputs[n].blank_is_zero)
    explainer = explainer_without(lacking)
    columns |= {name: _blank(inputs[name], table.rows) for name in lacking}
    located = LocatedRows(explainer.compiled.grid, columns, table.rows, faults)
    blank = (name for name, axis in located.grid.axes.items() if axis.feature.sources & lacking)
    return ScoredTable(explainer, located, passes, frozenset(blank))


def _blank(feature: Feature, rows: int) -> Column:
    numbers = np.full(rows, np.nan) if feature.input.kind == "number" else None
    return Column(numbers, np.zeros(rows, np.int16), (None,))
