"""What a model knows about each thing that it asks."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from loantree.phrases import COMPARISONS, label_of
from loantree.policy.input_specs import Band, InputSpec
from loantree.policy.sections import Policy
from loantree.values.bands import parse_band
from loantree.values.column import Level, Value
from loantree.values.loan_term import is_term
from loantree.values.numbers import LARGEST, NumberFormat, parse_number

_YEAR = re.compile(r"(?i)(?<!per.)(year|yr)$|^year.(built|made)")
FAR = 5
"""A value this many training ranges beyond the range is more likely a slip than an applicant."""


class Scale(Struct, frozen=True, forbid_unknown_fields=True):
    """What a policy's limits suggest of numbers that training never saw.

    Where it gives no bounds, a number outside `lowest` and `highest` is far.
    """

    usual: float
    spread: float
    lowest: float
    highest: float


class Input(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What training saw in a column.

    `counts` are the rows that hold each of `levels`. `percentiles` run from 0 to 100, so
    their ends are the range. If it is the loan's term, `terms` are all that loans had, in order:
    no other is suggested or offered. Where rows had sampling weights, `percentiles` follow them,
    and `weights` are those of each of `levels`.

    The rules decide the `spared` levels like the best value. Unless the input is `closed`, a
    `none_of` also holds for a category that is not among `levels`.

    No row has shown a `declared` input. It is as the policy states it, and a number has a `scale`.
    """

    name: str
    kind: Literal["number", "category"]
    format: NumberFormat = field(default_factory=NumberFormat)
    levels: tuple[Level, ...] = ()
    counts: tuple[int, ...] = ()
    step: float = 1.0
    percentiles: tuple[float, ...] = ()
    terms: tuple[float, ...] = ()
    weights: tuple[int, ...] = ()
    spared: tuple[str, ...] = ()
    closed: bool = False
    declared: bool = False
    scale: Scale | None = None


class Extreme(Struct, frozen=True, forbid_unknown_fields=True):
    """The riskiest number that training saw of an input, and the input's direction."""

    value: float
    direction: Literal[-1, 1]


def plain(number: float, grouping: str = "") -> str:
    """The shortest decimal that reads back as exactly `number`, without an exponent."""
    text = format(number + 0.0, grouping)
    return format(Decimal(text), f"{grouping}f") if "e" in text else text.removesuffix(".0")


def written_limit(cut: float, spec: InputSpec) -> float:
    """The cut as a person writes it. That between `50-60` and `>60` lies just above 60."""
    before = math.nextafter(cut, -math.inf)
    return before if any(before in band.limits for band in spec.bands.values()) else cut


def usual_reason(label: str, side: str, *, flag: bool) -> str:
    """The reason for a number that is `low` or `high`, where the policy gives no wording."""
    return f"{label}: {'no' if side == 'low' else 'yes'}" if flag else f"{label} is too {side}"


class Feature:
    """An input, derived or not: what training saw of it, and what the policy says about it.

    An `optional` one decides nothing but the evidence check. It need not be sent, and is never
    refused. It `is_used` if anything is worked out from it.

    A total has `parts`, and each of those names its `total`.
    """

    def __init__(
        self,
        input: Input,
        policy: Policy,
        extreme: Extreme | None = None,
        optional: bool = False,
        inclusive: Iterable[tuple[str, float | None]] = (),
    ) -> None:
        """`inclusive` are the tree's limits that were written with ≤ or >, each with its input."""
        self.input, self.extreme, self.optional = input, extreme, optional
        self.name = input.name
        self.spec = policy.spec(input.name)
        if optional:
            self.spec = replace(self.spec, min=None, max=None)
        self.inclusive_limits = {
            limit
            for rule, one in policy.conditions_on(self.name)
            for limit in (one.at_most, one.above)
            if rule.favors and limit is not None
        }
        if self.name == policy.data.term:
            self.inclusive_limits |= {one.max_term for tier in policy.tiers for one in tier.rates}
        self.inclusive_limits |= {
            limit for name, limit in inclusive if name == self.name and limit is not None
        }
        self.is_operand = policy.is_operand(self.name)
        of_payment = bool(policy.tiers) and self.name in (policy.data.amount, policy.data.term)
        self.is_used = self.is_operand or of_payment
        self.derived, self.ratio = policy.derived.get(self.name), policy.ratios.get(self.name)
        self.sources = frozenset(self.derived.sources if self.derived else [self.name])
        self.parts = policy.totals[self.name].sum if self.name in policy.totals else ()
        self.total = policy.total_of.get(self.name)
        whole = policy.totals.get(self.total or "")
        self.blank_is_zero = whole is not None and self.name in whole.optional
        if self.blank_is_zero:
            self.spec = replace(self.spec, blank=self.spec.blank or "none")
        self.must_be_sent = not (optional or self.blank_is_zero)
        follows = self.derived or (whole and self.name != whole.sum[0])
        self.is_adjustable = not (follows or self.spec.fixed)
        self.terms = _terms_to_offer(input, policy)
        self.label = self.spec.label or label_of(input.name)
        self.unit = self.spec.unit or input.format.unit
        self.is_term = bool(input.terms) or is_term(input.name, self.unit, policy)
        self.step = self.spec.step or input.step
        self.columns = tuple(self.spec.dummies.values()) or (self.name,)
        self.flag = self.spec.type == "flag"
        self._before, self._after = _around(self.unit)
        self._shown = lru_cache(maxsize=1024)(self._show_number)

    @cached_property
    def trusted(self) -> tuple[float, float]:
        """The lowest and highest number that is decided: the policy's bounds, or near the data."""
        if self.flag:
            return 0.0, 1.0
        low, high = self._with_trust(*self._near())
        if self.total:  # Any share of a total may come from any part, so only the total is far.
            low, high = min(low, 0.0), LARGEST
        return (
            low if self.spec.min is None else self.spec.min,
            high if self.spec.max is None else self.spec.max,
        )

    def _near(self) -> tuple[float, float]:
        if scale := self.input.scale:
            return scale.lowest, scale.highest
        limits = [limit for band in self.spec.bands.values() for limit in band.limits]
        seen = sorted([*self.input.percentiles, *limits]) or [0.0]
        reach = FAR * ((seen[-1] - seen[0]) or abs(seen[0]) or 1)
        # A negative number where training had none may be a bureau's code.
        return max(seen[0] - reach, 0.0) if seen[0] >= 0 else seen[0] - reach, seen[-1] + reach

    @cached_property
    def evidence(self) -> tuple[float, float]:
        """The lowest and highest number that may be approved. The safe side has no end."""
        if not self.extreme:
            return -math.inf, math.inf
        if self.extreme.direction > 0:
            return self._with_trust(self.extreme.value, math.inf)
        return self._with_trust(-math.inf, self.extreme.value)

    def _with_trust(self, low: float, high: float) -> tuple[float, float]:
        """The policy may widen a range, and never narrows it."""
        start, end = self.spec.trust_from, self.spec.trust_to
        return low if start is None else min(low, start), high if end is None else max(high, end)

    def written_limit(self, cut: float) -> float:
        """A tier's `at_most`, or an outline's `≤`, cuts just above the number that it gives."""
        before = math.nextafter(cut, -math.inf)
        return before if before in self.inclusive_limits else written_limit(cut, self.spec)

    def beyond_evidence(self, value: Value) -> bool:
        """Whether a number, or any part of a band, lies there. A blank or a code never does."""
        low, high = self.evidence
        if isinstance(value, float):
            return not low <= value <= high
        band = self.band(value)
        return band is not None and not low <= band.span[0] <= band.span[1] <= high

    @property
    def median(self) -> float:
        if scale := self.input.scale:
            return scale.usual
        return self.input.percentiles[50] if self.input.percentiles else 0.0

    @cached_property
    def spread(self) -> float:
        """How far apart training's numbers lie, the extremes aside. Never zero."""
        if scale := self.input.scale:
            return scale.spread
        seen = self.input.percentiles or (0.0,) * 101
        return (seen[90] - seen[10]) or (seen[100] - seen[0]) or 1.0

    @property
    def usual(self) -> Value:
        numbers = self.input.percentiles or self.input.scale or not self.spec.bands
        if self.input.kind == "number" and numbers:
            return self.median
        return next((level for level in self.input.levels if level is not None), None)

    def band(self, value: Value) -> Band | None:
        """The numbers that `value` stands for, if it is a band, whether or not training saw it."""
        if not (self.spec.bands and isinstance(value, str)):
            return None
        if value in self.spec.bands or value in (*self.input.levels, *(self.spec.codes or ())):
            return self.spec.bands.get(value)
        written = parse_band(value, self.input.format.decimal)
        return written.band if written else None

    def percentile(self, number: float) -> float:
        """The share of training values below `number`, from 0 to 100, interpolated."""
        if scale := self.input.scale:  # a curve that is steepest at the usual number
            return 50 + 50 * (number - scale.usual) / (abs(number - scale.usual) + scale.spread)
        values, ranks = self._ranks
        above = bisect_left(values, number)
        if above == 0:
            return ranks[0]
        if above == len(values):
            return ranks[-1]
        part = (number - values[above - 1]) / (values[above] - values[above - 1])
        return ranks[above - 1] + part * (ranks[above] - ranks[above - 1])

    @cached_property
    def _ranks(self) -> tuple[list[float], list[float]]:
        """Each distinct percentile value, with the middle of the ranks that it fills."""
        ranks: dict[float, list[int]] = {}
        for rank, value in enumerate(self.input.percentiles or (0.0,)):
            ranks.setdefault(value, []).append(rank)
        return list(ranks), [(tied[0] + tied[-1]) / 2 for tied in ranks.values()]

    def meaning(self, level: Level) -> str | None:
        """What the policy says that a code or a blank stands for."""
        return self.spec.blank if level is None else (self.spec.codes or {}).get(level) or None

    def wording(self, level: Level) -> str | None:
        """The policy's own reason for a code or a blank."""
        return self.spec.reason_blank if level is None else self.spec.reason_for.get(level)

    def spell(self, level: Level) -> str:
        """A level as a path shows it."""
        meaning = self.meaning(level)
        if meaning is None:
            return "not provided" if level is None else level
        return f"{'blank' if level is None else level} ({meaning})"

    def show_given(self, value: Value) -> str:
        """An applicant's own value. `< 1 year` is held as a number that they never gave."""
        return self._open_ends.get(value) or self.show(value)

    def show_about(self, value: float) -> str:
        """A figure that describes rows and decides nothing, so its long decimals are rounded."""
        return self.show(round(value, 2) if abs(value) >= 10 else float(f"{value:.4g}"))

    def show_beside(self, value: Value, limit: object) -> str:
        """An applicant's own value, as it is shown next to a limit."""
        if self.derived and isinstance(value, float) and isinstance(limit, float):
            return self.show(_rounded(value, limit, 3 if self.ratio else 2))
        return self.show_given(value)

    @cached_property
    def _open_ends(self) -> dict[Value, str]:
        shown: dict[Value, str] = {}
        for end in self.input.format.open_ends:
            sign, limit = re.split(r"(?<=[<>=])(?![<>=])", end)
            if written := parse_number(end, "."):
                shown[written.value] = COMPARISONS[sign].format(self.show(float(limit)))
        return shown

    def show(self, value: Value) -> str:
        """A value as a person reads it, with its unit. Numbers are never rounded."""
        if value is None or isinstance(value, str):
            return self.meaning(value) or self.spell(value)
        return self._shown(value)

    def retyped(self, text: str) -> str:
        """Typed text, in the marks of the training file, so that what `show` writes can be typed.

        `show` writes a decimal point even where the file had commas, so 1,125 is a number in both
        ways. If `show` would write exactly that, it is read as shown, unless only the file's way
        gives a number within the training range.
        """
        in_commas = self.input.kind == "number" and self.input.format.decimal == ","
        written = in_commas and text not in self.input.levels and parse_number(text, ".")
        if not written:
            return text
        if filed := parse_number(text, ","):
            shown = plain(abs(written.value), ",") in re.findall(r"[\d.,]+", text)
            if not shown or (self._in_range(filed.value) and not self._in_range(written.value)):
                return text
        return text.translate(str.maketrans(".,", ",."))

    def _in_range(self, number: float) -> bool:
        seen = self.input.percentiles
        return bool(seen) and seen[0] <= number <= seen[-1]

    def _show_number(self, value: float) -> str:
        if self.flag and value in (0, 1):
            return "yes" if value else "no"
        is_year = not self.unit and 1900 <= value < 2200 and _YEAR.search(self.name)
        number, after = plain(abs(value), "" if is_year else ","), self._after
        if self._before and not after and number[-2:-1] == ".":
            number += "0"  # money has two decimals or none
        if value == 1 and after[1:].isalpha():
            after = after.removesuffix("s")
        return f"{'-' if value < 0 else ''}{self._before}{number}{after}"


def _around(unit: str | None) -> tuple[str, str]:
    """What stands before and after a number in this unit."""
    if not unit or unit == "%":
        return "", unit or ""
    if money := re.fullmatch(r"([$€£¥₹])( .*)?", unit):
        return money[1], money[2] or ""
    return "", f" ({unit})" if re.match(r"[\W\d]", unit) else f" {unit}"


def _rounded(number: float, limit: float, fewest: int) -> float:
    """The `fewest` decimals, or as many more as keep the number on its own side of the limit."""
    shorter = (round(number, decimals) for decimals in range(fewest, 9))
    return next((one for one in shorter if (one - limit) * (number - limit) > 0), number)


def _terms_to_offer(input: Input, policy: Policy) -> tuple[float, ...]:
    """Where a longer term lowers the payment: the rate sheet's, and the book's but for outliers."""
    if not (policy.repayment and policy.repayment.term == input.name):
        return input.terms
    usual = (
        input.terms[: bisect_left(input.terms, input.percentiles[99]) + 1] if input.terms else ()
    )
    return tuple(sorted({*usual, *(one.max_term for tier in policy.tiers for one in tier.rates)}))
