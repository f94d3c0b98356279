"""What a policy says about one input, total or ratio."""

import math
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, field
from msgspec.structs import astuple, replace

from loantree.policy.section import (
    HmdaCode,
    Label,
    Line,
    Meaning,
    Number,
    Positive,
    Section,
    Text,
    about,
)

Source: TypeAlias = Literal[
    "applicant", "own_records", "credit_report", "credit_score", "third_party"
]


class Band(Section, frozen=True):
    """The numbers that a value such as `50%-60%` may stand for. One end may be left open."""

    at_least: Annotated[Number | None, about("The low end, included.")] = None
    above: Annotated[Number | None, about("The low end, left out.")] = None
    below: Annotated[Number | None, about("The high end, left out.")] = None
    at_most: Annotated[Number | None, about("The high end, included.")] = None

    def __post_init__(self) -> None:
        lows, highs = self.given("at_least", "above"), self.given("below", "at_most")
        if len(lows) > 1 or len(highs) > 1 or not (lows or highs):
            raise ValueError("a band has at_least or above, below or at_most, or one of each pair")
        if self.limits != sorted(set(self.limits)):
            raise ValueError("a band's low end must be below its high end")

    @property
    def limits(self) -> list[float]:
        """Its one or two ends, as they are written."""
        ends = self.at_least, self.above, self.below, self.at_most
        return [end for end in ends if end is not None]

    @property
    def span(self) -> tuple[float, float]:
        """The least and the greatest number in it."""
        low = -math.inf if self.above is None else math.nextafter(self.above, math.inf)
        high = math.inf if self.below is None else math.nextafter(self.below, -math.inf)
        return (
            low if self.at_least is None else self.at_least,
            high if self.at_most is None else self.at_most,
        )

    @property
    def middle(self) -> float:
        """A number in it: halfway, or at its only end."""
        low, high = self.span
        return min(max(sum(self.limits) / len(self.limits), low), high)


class InputSpec(Section, frozen=True):
    """What you know about one input."""

    label: Annotated[Text | None, about("Its name in sentences.")] = None
    unit: Annotated[Text | None, about("Its unit, such as `years`, `%` or `$ thousand`.")] = None
    type: Annotated[Literal["number", "category", "flag"] | None, about("How to read it.")] = None
    direction: Annotated[
        Literal["higher", "lower", "none"] | None, about("Which way is better.")
    ] = None
    order: Annotated[tuple[Label, ...], about("Categories from the worst to the best.")] = ()
    values: Annotated[
        tuple[Label, ...], about("Categories that may come, beside those in the file.")
    ] = ()
    min: Annotated[
        Number | None, about("A lower number is refused, and its training row is dropped.")
    ] = None
    max: Annotated[Number | None, about("The same for a higher number.")] = None
    trust_from: Annotated[
        Number | None, about("Approve down to this, although training saw nothing so low.")
    ] = None
    trust_to: Annotated[Number | None, about("The same upwards.")] = None
    step: Annotated[
        Positive | None, about("Suggestions are multiples of this. The default follows the file.")
    ] = None
    codes: Annotated[
        dict[str, Meaning] | None, about('Special values and their meanings: `{"-9" = "no file"}`.')
    ] = None
    not_codes: Annotated[
        tuple[Number, ...], about("Real numbers that training would take for codes.")
    ] = ()
    never_against: Annotated[
        tuple[Label, ...] | None, about("Codes or categories that are decided like the best value.")
    ] = None
    bands: Annotated[
        dict[str, Band],
        about(
            "Each band's limits: `{top = {above = 60}}`. Also `at_least`, `below` and `at_most`."
        ),
    ] = field(default_factory=dict)
    dummies: Annotated[
        dict[Line, str], about('Each category\'s one-hot column: `{own = "home_own"}`.')
    ] = field(default_factory=dict)
    baseline: Annotated[Line | None, about("The category for which all those columns are 0.")] = (
        None
    )
    blank: Annotated[
        Text | None, about("What a blank means. It can then decide, and be a reason.")
    ] = None
    source: Annotated[Source | None, about("Where it comes from. Letters need this.")] = None
    fixed: Annotated[bool, about("Never suggest changing it. It can still be a reason.")] = False
    keep: Annotated[Text | None, about("Why a column that would be left out may be scored.")] = None
    reason: Annotated[Text | None, about("The reason's wording, true on either side.")] = None
    reason_low: Annotated[Text | None, about("The wording when it is too low.")] = None
    reason_high: Annotated[Text | None, about("The wording when it is too high.")] = None
    reason_for: Annotated[dict[str, Text], about("The wording for each code.")] = field(
        default_factory=dict
    )
    reason_blank: Annotated[Text | None, about("The wording for a blank that has a meaning.")] = (
        None
    )
    reason_code: Annotated[Text | None, about("Your own code, by default `NAME_SIDE`.")] = None
    hmda_code: Annotated[HmdaCode | None, about("The HMDA denial code.")] = None

    def __post_init__(self) -> None:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("min must be below max")
        ends = [self.min, self.trust_from, self.trust_to, self.max]
        if (stated := [end for end in ends if end is not None]) != sorted(stated):
            raise ValueError("min, trust_from, trust_to and max must be in that order")
        if len(self.order) == 1:
            raise ValueError("order needs at least two categories, from the worst to the best")
        if self.order and self.direction:
            raise ValueError("give either order (for categories) or direction (for numbers)")
        if self.reason_blank and not self.blank:
            raise ValueError("reason_blank needs blank: a blank with no meaning is never a reason")
        if self.bands and self.type not in (None, "number"):
            raise ValueError(f"bands are for numbers, not for a {self.type}")
        if both := self.bands.keys() & (self.codes or {}).keys():
            raise ValueError(f"{min(both)!r} is under both bands and codes")
        if self.dummies and (self.bands or self.type not in (None, "category")):
            raise ValueError("dummies make a category, not a number")
        if self.baseline and (not self.dummies or self.baseline in self.dummies):
            raise ValueError("baseline names the one category that has no column in dummies")

    @property
    def adverse_codes(self) -> list[str]:
        """The codes that may count against an applicant."""
        return [code for code in self.codes or () if code not in (self.never_against or ())]

    def stated(self) -> dict[str, Any]:
        """The keys of an input that are stated here, with their values."""
        keys = zip(InputSpec.__struct_fields__, astuple(self), astuple(UNSTATED), strict=False)
        return {key: one for key, one, default in keys if one != default}


UNSTATED = InputSpec()


class Guess(InputSpec, frozen=True):
    """What training took a column to be. It guesses afresh each time, and `inputs` overrules it."""

    left_out: Annotated[Text | None, about("Why the tree may not ask about it.")] = None
    decimal: Annotated[Literal[","] | None, about("Its decimal mark, where that is a comma.")] = (
        None
    )

    def beyond(self, spec: InputSpec) -> "Guess":
        """Without what `spec` settles. Codes and bands are guessed one by one."""
        settled = [*spec.stated(), *["order"] * bool(spec.direction)]
        rest = replace(self, **{key: getattr(UNSTATED, key) for key in settled})
        codes = {code: "" for code in self.codes or () if code not in (spec.codes or ())}
        bands = {name: band for name, band in self.bands.items() if name not in spec.bands}
        return replace(rest, codes=codes or None, bands=bands)

    def under(self, spec: InputSpec) -> InputSpec:
        """`spec`, with this guess where it is silent."""
        keys = self.beyond(spec).stated()
        if "codes" in keys:
            keys["codes"] = keys["codes"] | (spec.codes or {})
        if "bands" in keys:
            keys["bands"] = keys["bands"] | spec.bands
        return replace(spec, **keys)


_OF_A_COLUMN = (
    *("type", "order", "values", "codes", "not_codes", "never_against", "bands", "dummies"),
    *("blank", "keep", "reason_for"),
)


class Total(InputSpec, frozen=True, kw_only=True):
    """Inputs that count only together. It also takes an input's label, unit, direction and reasons.

    Its `unit`, `source`, `step`, `fixed` and a `min` of 0 hold for each part that states none.
    """

    sum: Annotated[tuple[str, ...], Meta(min_length=2, max_length=12), about("Up to twelve parts.")]
    optional: Annotated[tuple[str, ...], about("The parts in which a blank is zero.")] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if stray := [key for key in self.stated() if key in (*_OF_A_COLUMN, "max")]:
            raise ValueError(f"a total has no {stray[0]}: state it for the total's parts")
        if self.min:
            raise ValueError("a total's min can only be 0: to set a floor, write a knock-out")
        if len(set(self.sum)) < len(self.sum):
            raise ValueError("sum lists an input twice")
        if absent := [name for name in self.optional if name not in self.sum]:
            raise ValueError(f"{absent[0]!r} is optional, but is not in sum")
        if set(self.sum) <= set(self.optional):
            raise ValueError("not every part can be optional: an empty form would decide")

    def for_part(self, own: InputSpec) -> InputSpec:
        shared = {"unit", "source", "step", "fixed", "min"} - own.stated().keys()
        return replace(own, type=own.type or "number", **{n: getattr(self, n) for n in shared})

    def spec(self, parts: list[InputSpec]) -> InputSpec:
        """In the unit of its first part, and with the bounds that all its parts add up to."""
        ends: dict[str, Any] = {key: [getattr(one, key) for one in parts] for key in ("min", "max")}
        bounds = {key: None if None in own else round(sum(own), 9) for key, own in ends.items()}
        return InputSpec(**{"unit": parts[0].unit, **self.stated(), **bounds})


class Ratio(InputSpec, frozen=True, kw_only=True):
    """A weighted sum over one input. It also takes an input's label, unit, direction and reasons.

    A total or the payment counts as an input.
    """

    sum: Annotated[
        dict[str, Number],
        Meta(min_length=1, max_length=6),
        about("Up to six inputs, each with its weight."),
    ]
    over: Annotated[str, about("The divisor.")]

    def __post_init__(self) -> None:
        super().__post_init__()
        of_inputs = (*_OF_A_COLUMN, "min", "max", "step", "source")
        if stray := [key for key in self.stated() if key in of_inputs]:
            raise ValueError(f"a ratio has no {stray[0]}: state it for the ratio's inputs")
        if self.fixed:
            raise ValueError("a ratio changes through its inputs: mark those as fixed")
        if self.unit == "%" and max(map(abs, self.sum.values())) <= 1:
            raise ValueError("a ratio in % needs each weight in sum multiplied by 100")
        if not all(self.sum.values()):
            raise ValueError("a weight in sum is zero: remove that input")

    @property
    def operands(self) -> list[str]:
        return sorted({*self.sum, self.over})
