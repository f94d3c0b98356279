"""Values as cells, and sets of cells as the bits of one integer.

The cuts of the tree and the rules divide each feature's values into cells, inside which no
question tells two values apart. Every cell of every feature has one bit. An applicant is then an
integer with one bit set for each feature, and a region is the integer of the cells that it
excludes, so `applicant & excluded` is the set of features on which the applicant falls outside.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

from loantree.errors import PolicyError
from loantree.phrases import did_you_mean
from loantree.policy.input_specs import Band
from loantree.policy.rules import Condition, PolicyRule
from loantree.policy.section import toml_key
from loantree.tree.nodes import Question
from loantree.values.column import Level, Value
from loantree.values.inputs import Feature
from loantree.values.parsing import bounds_of, level_of


def just_above(number: float) -> float:
    """The cut that makes `value < cut` mean `value ≤ number`."""
    return math.nextafter(number, math.inf)


def single_cells(cells: int) -> Iterator[int]:
    while cells:
        yield (lowest := cells & -cells)
        cells ^= lowest


class Axis:
    """One feature's cells, from bit `shift` up: its numbers in order, its levels, and `unseen`.

    An input that has bands also has a cell for each run of number cells that a band may cover.
    Such a cell is on a side of a question only when all of its run is.

    Attributes that are sets of cells:

    - `unknown`: the blank, unless the policy gives it a meaning or the input is optional.
    - `far`: numbers outside the trusted range, or between the no and yes of a flag.
    - `beyond`: numbers beyond the evidence, and bands that reach there.
    - `bands`: the cells of bands. `covers` gives the number cells of each.
    - `routed`: the levels that training saw, which have a side at every question.
    - `possible`: what an applicant can hold and still be decided.
    """

    def __init__(
        self, feature: Feature, cuts: Iterable[float], levels: Iterable[Level], shift: int
    ) -> None:
        self.feature, self.name, self.shift = feature, feature.name, shift
        numeric = feature.input.kind == "number"
        low, high = feature.trusted
        bounded = numeric and (feature.parts or not feature.derived)
        ends = [low, just_above(high)] if bounded else []
        evidence = feature.evidence[0], just_above(feature.evidence[1])
        flags = (just_above(0), 1.0) if feature.flag else ()
        priced = map(just_above, feature.inclusive_limits)
        self.cuts = sorted({*cuts, *ends, *flags, *priced, *filter(math.isfinite, evidence)})
        self._number_cells = [1 << (shift + at) for at in range(len(self.cuts) + 1)]
        count = len(self.cuts) + 1 if numeric else 0
        seen = [level for level in feature.input.levels if level not in feature.spec.bands]
        known = dict.fromkeys([*seen, *(feature.spec.codes or ()), *levels, None])
        self.levels = {level: 1 << (shift + count + at) for at, level in enumerate(known)}
        self.numbers = ((1 << count) - 1) << shift
        beyond = self._outside(*evidence)
        runs = enumerate(self._band_runs(beyond), shift + count + len(known))
        self.covers = {1 << at: run for at, run in runs}
        self.bands = sum(self.covers)
        self.beyond = self.with_bands(beyond) | self.spanning(beyond)
        self.size = count + len(known) + len(self.covers) + 1
        self.all = ((1 << self.size) - 1) << shift
        self.unseen = 1 << (shift + self.size - 1)
        self.blank = self.levels[None]
        self.unknown = 0 if feature.spec.blank or feature.optional else self.blank
        self.far = self._outside(*ends) if ends else 0
        self.routed = self.of_levels(seen)
        self.possible = self.all & ~self.far & ~self.unseen & ~self.bands
        if feature.flag:
            self.far |= self.below(1.0) & ~self.below(just_above(0))
        self.far = self.with_bands(self.far)
        self._band_cell = lru_cache(maxsize=1024)(self._find_band_cell)

    def _outside(self, low: float, high: float) -> int:
        """The numbers that are not in low ≤ value < high. Each end is a cut, or is infinite."""
        return self.below(low) | (self.numbers & ~self.below(high) if high < math.inf else 0)

    def _band_runs(self, beyond: int) -> list[int]:
        """Shortest first: those of the known bands, of any open end, and of any narrow band."""
        if not self.feature.spec.bands:
            return []
        runs = {self._run(band) for band in self.feature.spec.bands.values()}
        low, high = bounds_of(self.feature.spec)
        whole = self._run(Band(at_least=low, at_most=high))
        for cell in single_cells(whole):
            runs |= {cell, whole & (2 * cell - 1), whole & -cell}
        runs |= {run & ~beyond for run in runs}
        return sorted(runs - {0}, key=lambda run: (run.bit_count(), run))

    def _run(self, band: Band) -> int:
        """The number cells that the band touches, within the policy's bounds."""
        (low, high), (least, greatest) = band.span, bounds_of(self.feature.spec)
        return max(2 * self.cell(min(high, greatest)) - self.cell(max(low, least)), 0)

    def _find_band_cell(self, value: str) -> int:
        run = self._run(band) if (band := self.feature.band(value)) else 0
        holding = (cell for cell, cover in self.covers.items() if run and run & cover == run)
        return next(holding, self.unseen)

    def with_bands(self, cells: int) -> int:
        """`cells`, and the bands that lie wholly among their numbers."""
        return cells | sum([band for band, cover in self.covers.items() if cover & cells == cover])

    def spanning(self, cells: int) -> int:
        """The bands that lie partly among the numbers of `cells`."""
        return self.bands & ~self.with_bands(cells) & ~self.with_bands(self.numbers & ~cells)

    def as_numbers(self, cell: int) -> int:
        """The numbers that a band's cell covers. Any other cell is itself."""
        return self.covers.get(cell, cell)

    @cached_property
    def out_of_bounds(self) -> int:
        """The numbers of an input that the policy rules out."""
        low, high = self.feature.spec.min, self.feature.spec.max
        below = 0 if low is None else self.below(low)
        return below | (0 if high is None else self.numbers & ~self.below(just_above(high)))

    @cached_property
    def examples(self) -> dict[int, Value]:
        """A value in each cell."""
        numbers = [math.nextafter(self.cuts[0], -math.inf), *self.cuts] if self.cuts else []
        found = {self.cell(value): value for value in [*numbers, *self.levels]}
        for band, cover in self.covers.items():
            found[band] = found[next(single_cells(cover & self.possible or cover))]
        return found | {self.unseen: ""}

    def cell(self, value: Value) -> int:
        if value is None or isinstance(value, str):
            return self.levels.get(value) or (self._band_cell(value) if self.bands else self.unseen)
        return self._number_cells[bisect_right(self.cuts, value)]

    def below(self, cut: float) -> int:
        """The numbers below `cut`, which is one of `cuts`."""
        return ((1 << bisect_right(self.cuts, cut)) - 1) << self.shift

    def of_levels(self, levels: Iterable[Level]) -> int:
        return sum({self.levels[level] for level in levels})

    def position(self, cell: int) -> int:
        return cell.bit_length() - 1 - self.shift

    def levels_in(self, cells: int) -> list[Level]:
        return [level for level, cell in self.levels.items() if cell & cells]

    def runs(self, cells: int) -> list[tuple[int, int]]:
        """`cells` as runs: the position of the first on the axis, and one past the last."""
        own = (cells & self.all) >> self.shift
        ends = [end.bit_length() - 1 for end in single_cells(own ^ (own << 1))]
        return list(zip(ends[::2], ends[1::2], strict=True))

    def spans(self, cells: int) -> list[tuple[float, float]]:
        """The numbers among `cells`, as runs with low ≤ value < high."""
        edges = [-math.inf, *self.cuts, math.inf]
        return [(edges[first], edges[beyond]) for first, beyond in self.runs(cells & self.numbers)]


class Grid:
    """The axes of every feature that a model reads, with the ratios last.

    `inputs` are those that are sent, and a bad value in one of the `required` is refused. The rest
    are `derived`.
    """

    def __init__(
        self,
        features: Mapping[str, Feature],
        questions: Sequence[Question],
        rules: Sequence[PolicyRule],
    ) -> None:
        divisors = {one.derived.divisor for one in features.values() if one.derived}
        conditions: dict[str, list[tuple[PolicyRule, Condition]]] = {}
        for rule in rules:
            for one in rule.conditions:
                conditions.setdefault(one.input, []).append((rule, one))
        self.axes: dict[str, Axis] = {}
        self._owners: list[Axis] = []
        for feature in sorted(features.values(), key=lambda one: (bool(one.ratio), one.name)):
            name = feature.name
            asked = conditions.get(name, [])
            cuts = [q.threshold for q in questions if q.feature == name and q.threshold is not None]
            cuts += [cut_of(*one.comparison) for _, one in asked if one.comparison]
            cuts += [just_above(0)] if name in divisors else []
            levels = [level for rule, one in asked for level in named_levels(rule, one, feature)]
            self.axes[name] = axis = Axis(feature, cuts, levels, shift=len(self._owners))
            self._owners += [axis] * axis.size
        self.inputs = [axis for axis in self.axes.values() if not axis.feature.derived]
        self.required = [axis for axis in self.inputs if not axis.feature.optional]
        self._zeroed = [axis.name for axis in self.inputs if axis.feature.blank_is_zero]
        self._not_sent = dict.fromkeys(a.name for a in self.inputs if not a.feature.must_be_sent)
        self.derived = {axis: how for axis in self.axes.values() if (how := axis.feature.derived)}
        self.unknown = sum(axis.unknown for axis in self.axes.values())

    def with_derived(self, values: Mapping[str, Value]) -> dict[str, Value]:
        whole: dict[str, Value] = {**self._not_sent, **values}
        for axis, derived in self.derived.items():
            whole[axis.name] = derived.value(whole)
        return whole

    def with_zeros(self, values: Mapping[str, Value]) -> Mapping[str, Value]:
        """With a zero in place of each blank that counts as one."""
        blanks = [name for name in self._zeroed if values[name] is None]
        return {**values, **dict.fromkeys(blanks, 0.0)} if blanks else values

    def locate(self, values: Mapping[str, Value]) -> int:
        cells = 0
        for name, axis in self.axes.items():
            cells |= axis.cell(values[name])
        return cells

    def relocate(self, applicant: int, values: Mapping[str, Value], changed: Iterable[str]) -> int:
        """The applicant's cells, now that the `changed` inputs have `values`."""
        whole = self.with_derived(values)
        for axis in [*map(self.axes.__getitem__, changed), *self.derived]:
            applicant = applicant & ~axis.all | axis.cell(whole[axis.name])
        return applicant

    def example(self, applicant: int) -> dict[str, Value]:
        """Values that lie in the applicant's cells."""
        return {name: axis.examples[applicant & axis.all] for name, axis in self.axes.items()}

    def owner(self, cell: int) -> Axis:
        return self._owners[cell.bit_length() - 1]

    def behind(self, axis: Axis) -> list[Axis]:
        """All that a question about `axis` draws on, with any total or payment on the way."""
        derived = axis.feature.derived
        return [self.axes[name] for name in derived.behind] if derived else [axis]

    def refer_mask(self, axis: Axis) -> int:
        """The cells on which a question about `axis` calls for a person."""
        drawn = {axis, *self.behind(axis)}
        return sum(one.far | (0 if one.feature.derived else one.unseen) for one in drawn)


def cut_of(operator: str, limit: float) -> float:
    return limit if operator in ("<", ">=") else just_above(limit)


def named_levels(rule: PolicyRule, condition: Condition, feature: Feature) -> list[Level]:
    """The levels that a condition lists, in the spelling that training stored."""
    name, numeric = condition.input, feature.input.kind == "number"
    if condition.comparison and not numeric:
        raise PolicyError(f"{rule.title}: {name} is a category; use one_of or none_of")
    if condition.none_of and numeric:
        raise PolicyError(f"{rule.title}: none_of is for categories, and {name} is a number")
    names = [*filter(None, feature.input.levels), *(feature.spec.codes or ())]
    names = [one for one in names if one not in feature.spec.bands]
    known: dict[str, Level] = {one.casefold(): one for one in names}
    if feature.spec.blank:
        known[feature.spec.blank.casefold()] = None
    for label in map(level_of, condition.labels):
        if label.casefold() not in known:
            # A misspelt label would make a rule that never fires, or one that always does.
            raise PolicyError(
                f"{rule.title}: {name} has no {'code' if numeric else 'category'} {label!r}"
                + (
                    did_you_mean(label, names)
                    or f"; list it in `{'codes' if numeric else 'values'}` of "
                    f"[inputs.{toml_key(name)}]"
                )
            )
    return [known[level_of(label).casefold()] for label in condition.labels]
