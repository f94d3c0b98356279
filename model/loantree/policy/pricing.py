"""The rate sheet: tiers, adjustments to their rates, and the payment on a loan."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Annotated, ClassVar, Self, TypeAlias

from msgspec import Meta

from loantree.errors import PolicyError
from loantree.policy.rules import Condition, PolicyRule
from loantree.policy.section import Positive, Section, Share, about

MOST_TIERS = 20
Rate: TypeAlias = Annotated[float, Meta(ge=0, le=1000)]
"""A yearly interest rate, in percent."""


class TermRate(Section, frozen=True):
    """The rate for a term of up to `max_term`."""

    max_term: Annotated[Positive, about("The longest term at this rate.")]
    rate: Annotated[Rate, about("The yearly interest rate, in percent.")]


class Tier(PolicyRule, frozen=True, kw_only=True):
    """A rule that prices. An approval takes the first tier that it meets, of up to 20."""

    kind: ClassVar[str] = "tier"

    min_probability: Annotated[Share | None, about("The least probability that qualifies.")] = None
    rate: Annotated[Rate | None, about("The yearly interest rate, in percent.")] = None
    rates: Annotated[
        tuple[TermRate, ...],
        Meta(max_length=40),
        about("Or a `rate` for each `max_term`, shortest first."),
    ] = ()
    max_amount: Annotated[Positive | None, about("The largest loan.")] = None

    def __post_init__(self) -> None:
        if self.given(*Condition.__struct_fields__[1:]) or self.input:
            super().__post_init__()
        if len(self.given("rate", "rates")) != 1:
            raise ValueError("give either rate, or rates for each length of term")
        if (terms := [one.max_term for one in self.rates]) != sorted(set(terms)):
            raise ValueError("list rates from the shortest max_term to the longest, each once")

    @property
    def favors(self) -> bool:
        return True

    def rate_for(self, term: float) -> float | None:
        """None for a term that is too long."""
        return next((one.rate for one in self.rates if term <= one.max_term), self.rate)

    def with_limits(self, amount: str | None, term: str | None) -> Self:
        """With its largest amount and longest term as conditions on those inputs.

        Limits never rise down the tiers, so whoever is over one is over every later one too.
        """
        own = [Condition(*map(one.__getattribute__, _CONDITION)) for one in self.conditions]
        if amount and self.max_amount:
            own.append(Condition(amount, at_most=self.max_amount))
        if term and self.rates:
            own.append(Condition(term, at_most=self.rates[-1].max_term))
        return type(self)(
            name=self.name,
            all=tuple(own),
            min_probability=self.min_probability,
            rate=self.rate,
            rates=self.rates,
            max_amount=self.max_amount,
        )


_CONDITION = Condition.__struct_fields__


class Adjustment(PolicyRule, frozen=True, kw_only=True):
    """A rule that changes the rate. All that hold are added."""

    kind: ClassVar[str] = "adjustment"

    add: Annotated[float, Meta(ge=-100, le=100), about("Points of rate, negative for a discount.")]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.add:
            raise ValueError("add is zero: remove the adjustment")

    @property
    def favors(self) -> bool:
        return self.add < 0


class Pricing(Section, frozen=True):
    """What holds for every tier."""

    max_rate: Annotated[Rate | None, about("A cap on every rate.")] = None
    approval_days: Annotated[
        Annotated[int, Meta(ge=1, le=365)] | None, about("How long an approval stays open.")
    ] = None
    qualifying_rate: Annotated[
        Rate | None, about("The rate at which the input `payment` is worked out.")
    ] = None


def months_in(unit: str | None) -> int:
    """In each unit of the loan's term."""
    return 12 if (unit or "").casefold().startswith(("year", "yr")) else 1


def monthly_payment(amount: float, months: float, rate: float) -> float:
    """The level payment that repays `amount` over `months`, not yet rounded."""
    monthly = rate / 1200
    if not monthly:
        return amount / months
    return amount * monthly / -math.expm1(-months * math.log1p(monthly))


def check_tiers(tiers: Sequence[Tier], amount: str | None, term: str | None) -> None:
    """Every approval has a tier, and no tier is better than one above it."""
    if len(tiers) > MOST_TIERS:
        raise PolicyError(f"there are {len(tiers)} tiers; the limit is {MOST_TIERS}")
    for tier in tiers:
        for key, name, what in (("max_amount", amount, "amount"), ("rates", term, "term")):
            if tier.given(key) and not name:
                raise PolicyError(
                    f"{tier.title} has {key}, so say which input is the {what}: "
                    f'[data] {what} = "NAME"'
                )
        if bool(tier.conditions or tier.min_probability) == (tier is tiers[-1]):
            raise PolicyError(
                f"the last tier, {tier.name!r}, takes every other approval, so it can have no "
                "min_probability or conditions"
                if tier is tiers[-1]
                else f"{tier.title} needs min_probability or conditions, as it is not the last"
            )
    for better, worse in combinations(tiers, 2):
        _check_order(better, worse)


def refuse_probabilities(tiers: Sequence[Tier]) -> None:
    """For a model with no data."""
    for tier in (tier for tier in tiers if tier.min_probability is not None):
        raise PolicyError(
            f"{tier.title} has min_probability, but with no data there is no probability; "
            "give it conditions under `all`"
        )


def _check_order(better: Tier, worse: Tier) -> None:
    fault = f"tiers run from the best to the worst, but {worse.name!r} has"
    if (worse.max_amount or math.inf) > (better.max_amount or math.inf):
        more = "a larger" if worse.max_amount else "no"
        raise PolicyError(f"{fault} {more} max_amount, unlike {better.name!r} above it")
    for term in [0.0, *(one.max_term for one in (*better.rates, *worse.rates))]:
        above, below = better.rate_for(term), worse.rate_for(term)
        if above is not None and below is not None and below < above:
            where = f" for a term of {term:g}" if term else ""
            raise PolicyError(f"{fault} a lower rate than {better.name!r}{where}")
