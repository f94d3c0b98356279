"""The lender's own rules, and the conditions that they are made of."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, ClassVar, Literal, Self, TypeVar

from msgspec import Meta
from msgspec.structs import replace

from loantree.policy.section import HmdaCode, Label, Number, Section, Text, about

MOST_CONDITIONS = 10
_TESTS = ("below", "at_most", "above", "at_least", "one_of", "none_of")


class Condition(Section, frozen=True):
    """One test of one input or ratio."""

    input: Annotated[
        str, about("The input, total or ratio that is tested, by one of the next six keys.")
    ] = ""
    below: Annotated[Number | None, about("Holds under this number.")] = None
    at_most: Annotated[Number | None, about("Holds at or under it.")] = None
    above: Annotated[Number | None, about("Holds over it.")] = None
    at_least: Annotated[Number | None, about("Holds at or over it.")] = None
    one_of: Annotated[tuple[Label, ...], about("Holds for these categories or codes.")] = ()
    none_of: Annotated[tuple[Label, ...], about("Holds for any other category.")] = ()

    def __post_init__(self) -> None:
        if not self.input:
            raise ValueError("give the input that is tested")
        if len(self.given(*_TESTS)) != 1:
            raise ValueError(f"give exactly one of {', '.join(_TESTS[:-1])} and {_TESTS[-1]}")

    @property
    def comparison(self) -> tuple[str, float] | None:
        """The operator and limit, if it tests a number."""
        limits = {"<": self.below, "<=": self.at_most, ">": self.above, ">=": self.at_least}
        return next(((sign, limit) for sign, limit in limits.items() if limit is not None), None)

    @property
    def side(self) -> int:
        """+1 if it holds for high numbers, -1 if for low ones, and 0 if it tests no number."""
        return 0 if not self.comparison else -1 if "<" in self.comparison[0] else 1

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.one_of or self.none_of

    def with_labels(self, labels: Iterable[Label]) -> Self:
        return replace(self, **{"none_of" if self.none_of else "one_of": tuple(labels)})

    def holds_as_numbers(self, codes: Iterable[str]) -> list[str]:
        """The codes for which it would hold, were they the numbers that they look like."""
        if not self.comparison:
            return []
        sign, limit = self.comparison
        numbers = {code: float(code) for code in codes if re.fullmatch(r"-?\d+(\.\d+)?", code)}
        return [
            code
            for code, number in numbers.items()
            if ("=" in sign if number == limit else (number < limit) == sign.startswith("<"))
        ]


C = TypeVar("C", bound=Condition)


class PolicyRule(Condition, frozen=True, kw_only=True):
    """It has a name, and is itself one condition or has several under `all`."""

    kind: ClassVar[str]

    name: Annotated[Text, about("The rule's name.")]
    all: Annotated[
        tuple[Condition, ...],
        Meta(max_length=MOST_CONDITIONS),
        about("Up to ten conditions that must all hold, in place of `input`."),
    ] = ()

    def __post_init__(self) -> None:
        if not self.all:
            super().__post_init__()
        elif self.input or self.given(*_TESTS):
            raise ValueError("give either one input and its test, or every condition under all")

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.all or ((self,) if self.input else ())

    @property
    def title(self) -> str:
        """How a message names it."""
        return f"{self.kind} {self.name!r}"

    @property
    def favors(self) -> bool:
        """Whether an applicant is better off for meeting it."""
        return False

    def with_conditions(self, change: Callable[[C], C]) -> Self:
        if self.input:
            return change(self)  # type: ignore[arg-type, return-value]
        return replace(self, all=tuple(map(change, self.all)))  # type: ignore[arg-type]


class KnockoutRule(PolicyRule, frozen=True, kw_only=True):
    """A rule that declines before the tree is asked. Its name is the reason."""

    kind: ClassVar[str] = "knock-out"

    reason_code: Annotated[Text | None, about("Your own code for the reason.")] = None
    hmda_code: Annotated[HmdaCode | None, about("The HMDA denial code.")] = None
    age_of_contract_in: Annotated[
        Literal["AL", "MS", "NE", "PR"] | None, about("The state that sets a minimum age above 18.")
    ] = None


class ReferralRule(PolicyRule, frozen=True, kw_only=True):
    """A rule that sends to a person what would have been approved."""

    kind: ClassVar[str] = "referral rule"
