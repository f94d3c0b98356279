"""A policy, and its tables about the data, the tree and the cutoff."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import replace

from loantree.policy.derived import PAYMENT, Derived, Repayment
from loantree.policy.input_specs import UNSTATED, Guess, InputSpec, Ratio, Total
from loantree.policy.lender import Lender, Letters
from loantree.policy.pricing import Adjustment, Pricing, Tier, months_in
from loantree.policy.product import check_product
from loantree.policy.rules import Condition, KnockoutRule, PolicyRule, ReferralRule
from loantree.policy.section import (
    DateOrder,
    Label,
    Positive,
    Section,
    Share,
    Text,
    about,
)


class Outcome(Section, frozen=True):
    """The column to learn from. It holds past decisions or repayment."""

    column: Annotated[str, about("The name of that column.")]
    approve: Annotated[
        tuple[Label, ...], about("For past decisions, the values that are approvals.")
    ] = ()
    repaid: Annotated[
        tuple[Label, ...], about("For repayment, the values that are good loans.")
    ] = ()
    bad: Annotated[tuple[Label, ...], about("The bad values, where there are more than two.")] = ()
    ignore: Annotated[tuple[Label, ...], about("Values whose rows are left out.")] = ()
    window_months: Annotated[
        Annotated[int, Meta(ge=1, le=480)] | None,
        about("In monitoring and exports, a loan is bad if it went bad within this many months."),
    ] = None

    def __post_init__(self) -> None:
        if len(self.given("approve", "repaid")) != 1:
            raise ValueError("give either approve (past decisions) or repaid (repayment)")

    @classmethod
    def as_exported(cls) -> "Outcome":
        """For a policy that states none: repayment, as the service's own records give it."""
        return cls("repaid", repaid=("1",))

    @property
    def good(self) -> tuple[Label, ...]:
        return self.approve or self.repaid

    @property
    def words(self) -> tuple[str, str]:
        """What the good and the bad outcome are called."""
        return ("repaid", "not repaid") if self.repaid else ("approved", "not approved")


class Data(Section, frozen=True):
    """How to read the file."""

    drop: Annotated[
        tuple[str, ...], about("Columns that the tree may not use. Ratios and rules still may.")
    ] = ()
    date: Annotated[
        str | None, about("A date column. The report then holds out the latest rows.")
    ] = None
    decimal: Annotated[Literal[".", ","] | None, about("The file's decimal mark.")] = None
    sheet: Annotated[str | None, about("The workbook's sheet.")] = None
    term: Annotated[str | None, about("The column of the loan's length.")] = None
    encoding: Annotated[Text | None, about("The text's encoding, if it is not UTF-8.")] = None
    date_order: Annotated[DateOrder | None, about("How to read 01/02/2024.")] = None
    weight: Annotated[
        str | None, about("The column of how many applicants each row stands for.")
    ] = None
    amount: Annotated[str | None, about("The column of the amount asked for.")] = None


class Growth(Section, frozen=True):
    """How the tree is grown."""

    method: Annotated[Literal["search", "cart"], about("How questions are chosen.")] = "search"
    criterion: Annotated[Literal["gini", "entropy"], about("The impurity measure of `cart`.")] = (
        "gini"
    )
    max_depth: Annotated[
        Annotated[int, Meta(ge=1, le=32)] | None, about("The most questions on a path.")
    ] = None
    max_leaves: Annotated[Annotated[int, Meta(ge=2, le=1024)] | None, about("The most leaves.")] = (
        None
    )
    min_leaf: Annotated[Annotated[int, Meta(ge=1)] | None, about("The fewest rows in a leaf.")] = (
        None
    )


class Cutoff(Section, frozen=True):
    """Give one of the first four keys."""

    probability: Annotated[Share | None, about("Approve at or above this probability.")] = None
    approval_rate: Annotated[
        Share | None, about("Approve nearest to this share of the training rows.")
    ] = None
    max_bad_rate: Annotated[
        Share | None, about("Approve as many as keeps their bad rate within this.")
    ] = None
    cost_ratio: Annotated[
        Positive | None,
        about("A bad loan costs what this many good ones earn. The cutoff is `r/(1+r)`."),
    ] = None
    grey_band: Annotated[
        tuple[Share, Share] | None,
        about("`[low, high]`. Probabilities from `low` to just under `high` are referred."),
    ] = None

    def __post_init__(self) -> None:
        ways = self.given("probability", "approval_rate", "max_bad_rate", "cost_ratio")
        if len(ways) > 1:
            raise ValueError(f"give only one of {' and '.join(ways)}")
        if self.grey_band and self.grey_band[0] >= self.grey_band[1]:
            raise ValueError("grey_band must be [low, high], with low below high")


class Margins(Section, frozen=True):
    """For the report's profit by cutoff. It decides nothing."""

    gain: Annotated[
        float, Meta(gt=0, le=1), about("What a repaid loan earns, as a share of its amount.")
    ]
    loss: Annotated[float, Meta(gt=0, le=1), about("The share that a bad loan loses.")]


class Counteroffer(Section, frozen=True):
    """A decline offers a smaller loan where one would be approved."""

    input: Annotated[str, about("The amount or the term.")]
    minimum: Annotated[Positive, about("The least that is offered.")]
    days: Annotated[int, Meta(ge=1, le=90), about("How long the offer is open.")]


RULE_TABLES = ("knockouts", "referrals", "tiers", "adjustments")


class Policy(Section, frozen=True, dict=True):
    """A lender's policy."""

    outcome: Outcome = field(default_factory=Outcome.as_exported)
    sample: Annotated[bool, about("Marks a made-up lender, whose letters say SAMPLE.")] = False
    product: Annotated[
        str | None, about("The product's name. Each product has its own live model.")
    ] = None
    data: Data = field(default_factory=Data)
    tree: Growth = field(default_factory=Growth)
    cutoff: Cutoff = field(default_factory=Cutoff)
    inputs: dict[str, InputSpec] = field(default_factory=dict)
    guessed: dict[str, Guess] = field(default_factory=dict)
    totals: dict[str, Total] = field(default_factory=dict)
    ratios: dict[str, Ratio] = field(default_factory=dict)
    knockouts: tuple[KnockoutRule, ...] = ()
    referrals: tuple[ReferralRule, ...] = ()
    tiers: tuple[Tier, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    pricing: Pricing = Pricing()  # unlike a factory's, this default stays out of the version
    counteroffer: Counteroffer | None = None
    lender: Lender = field(default_factory=Lender)
    letters: Letters = field(default_factory=Letters)
    profit: Margins | None = None

    def __post_init__(self) -> None:
        if self.product is not None:
            check_product(self.product)

    def spec(self, name: str) -> InputSpec:
        """What is stated or guessed about an input, derived or not, which may be nothing."""
        if name not in self.guessed:
            return self._stated.get(name, UNSTATED)
        if name not in self._merged:
            self._merged[name] = self.guessed[name].under(self._stated.get(name, UNSTATED))
        return self._merged[name]

    @cached_property
    def _merged(self) -> dict[str, InputSpec]:
        """Filled in as `spec` is asked, which training does hundreds of times."""
        return {}

    @cached_property
    def _stated(self) -> dict[str, InputSpec]:
        specs: dict[str, InputSpec] = {**self.inputs, **self.ratios}
        for name, total in self.totals.items():
            parts = {part: total.for_part(specs.get(part, UNSTATED)) for part in total.sum}
            specs |= {**parts, name: total.spec(list(parts.values()))}
        if self.repayment:
            unit = specs.get(self.data.amount or "", UNSTATED).unit
            reason = "Monthly payment is too high"  # a policy cannot word it, and letters need that
            specs[PAYMENT] = InputSpec(
                label="Monthly payment", unit=unit, min=0, reason_high=reason
            )
        return specs

    @cached_property
    def repayment(self) -> Repayment | None:
        """How `payment` is worked out. With no qualifying rate, it is a column like any other."""
        rate, term = self.pricing.qualifying_rate, self.data.term
        used = self.ruled.union(*(ratio.operands for ratio in self.ratios.values()))
        if rate is None or not (term and self.data.amount) or PAYMENT not in used:
            return None
        return Repayment(term, rate, months_in(self.inputs.get(term, UNSTATED).unit))

    @cached_property
    def derived(self) -> dict[str, Derived]:
        """All that is worked out from other inputs: the totals, the payment, and the ratios."""
        found = {
            name: Derived("total", dict.fromkeys(one.sum, 1.0), optional=frozenset(one.optional))
            for name, one in self.totals.items()
        }
        if self.repayment and self.data.amount:
            found[PAYMENT] = Derived("payment", {self.data.amount: 1.0}, repayment=self.repayment)
        for name, ratio in self.ratios.items():
            inner = {operand: found[operand] for operand in ratio.operands if operand in found}
            optional = frozenset[str]().union(*(one.optional for one in inner.values()))
            found[name] = Derived("ratio", ratio.sum, ratio.over, None, optional, inner)
        return found

    @property
    def never_asked(self) -> dict[str, str]:
        """What is derived, but may not be a question of the tree, and why."""
        return {PAYMENT: "it counts only in a ratio or a rule"} if self.repayment else {}

    @cached_property
    def total_of(self) -> dict[str, str]:
        """By part."""
        return {part: name for name, total in self.totals.items() for part in total.sum}

    def is_operand(self, name: str) -> bool:
        """Whether anything is worked out from this input."""
        return any(name in one.operands for one in self.derived.values())

    def with_operands(self, names: Iterable[str]) -> set[str]:
        """These, and all that they are worked out from."""
        found = set(names)
        return found.union(*(one.behind for name, one in self.derived.items() if name in found))

    def table_of(self, name: str) -> str:
        """The table that describes it."""
        return "totals" if name in self.totals else "ratios" if name in self.ratios else "inputs"

    def with_directions(self, directions: Mapping[str, str]) -> "Policy":
        """As if it stated them. The payment has only the direction of the amount."""
        tables = {table: dict(getattr(self, table)) for table in ("inputs", "totals", "ratios")}
        for name, direction in directions.items():
            if not (name == PAYMENT and self.repayment):
                table = tables[self.table_of(name)]
                table[name] = replace(table.get(name, UNSTATED), direction=direction)
        return replace(self, **tables)

    @cached_property
    def limited_tiers(self) -> tuple[Tier, ...]:
        return tuple(tier.with_limits(self.data.amount, self.data.term) for tier in self.tiers)

    @property
    def rules(self) -> tuple[PolicyRule, ...]:
        return (*self.knockouts, *self.referrals, *self.limited_tiers, *self.adjustments)

    @property
    def ruled(self) -> set[str]:
        """The inputs, derived or not, that any rule tests."""
        return {one.input for rule in self.rules for one in rule.conditions}

    def conditions_on(self, name: str) -> Iterator[tuple[PolicyRule, Condition]]:
        return ((rule, one) for rule in self.rules for one in rule.conditions if one.input == name)

    def with_conditions(self, change: Callable[[PolicyRule, Condition], Condition]) -> "Policy":
        """With each condition of each rule passed through `change`."""
        tables = {
            table: tuple(one.with_conditions(partial(change, one)) for one in getattr(self, table))
            for table in RULE_TABLES
        }
        return replace(self, **tables)

    def held_by_rules(self, name: str) -> list[str]:
        """The input's codes that a rule refers unless they have a meaning."""
        codes = self.spec(name).adverse_codes
        return [code for _, one in self.conditions_on(name) for code in one.holds_as_numbers(codes)]

    def with_guesses(self, guesses: Mapping[str, Guess]) -> "Policy":
        """With these in place of any earlier guesses, less what the lender has stated."""
        rest = {name: one.beyond(self.inputs.get(name, UNSTATED)) for name, one in guesses.items()}
        return replace(self, guessed={name: one for name, one in rest.items() if one != Guess()})
