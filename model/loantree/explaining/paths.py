"""All the wording of a branch: in a path, in the list of rules, and in pictures and pages."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from loantree.decision import Step, Verdict
from loantree.phrases import COMPARISONS
from loantree.policy.pricing import Adjustment, Tier
from loantree.policy.rules import KnockoutRule, PolicyRule
from loantree.tree.compiled import CompiledNode, CompiledTree, LeafRegion, SplitNode
from loantree.tree.grid import Axis
from loantree.tree.rules import CompiledCondition, CompiledRule
from loantree.values.column import Level
from loantree.values.inputs import Feature, plain

SYMBOLS = {"<": "<", "<=": "≤", ">": ">", ">=": "≥"}
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
MOST_LISTED = 12


class Answer(NamedTuple):
    """A step of a path, less the applicant's own value."""

    feature: str
    operator: str
    threshold: float | Level | tuple[str, ...]
    text: str
    knockout: str | None = None
    rule: str | None = None


class Branch(NamedTuple):
    """Everything that takes one side of a question, or for which a rule's condition holds.

    Where several questions bound a number on both sides, `comparison` is the upper limit and
    `floor` the lower. `none_of` are the categories that it leaves out, where it is written so.
    """

    axis: Axis
    cells: int
    comparison: tuple[str, float] | None
    only_blank_goes_left: bool = False
    floor: tuple[str, float] | None = None
    none_of: int = 0

    @classmethod
    def of_split(cls, split: SplitNode, *, left: bool) -> Self:
        cells = (split.left_cells if left else split.right_cells) & split.arriving
        comparison = None
        if split.threshold is not None:
            limit = split.axis.feature.written_limit(split.threshold)
            operator = "<" if limit == split.threshold else "<="
            comparison = operator if left else OPPOSITES[operator], limit
        return cls(split.axis, cells, comparison, split.left_cells == split.axis.blank)

    @classmethod
    def of_condition(cls, one: CompiledCondition) -> Self:
        left_out = one.fails & ~one.axis.unseen if one.condition.none_of else 0
        return cls(one.axis, one.holds, one.condition.comparison, none_of=left_out)

    def after(self, earlier: "Branch") -> Self:
        """This branch and an earlier one of its input, as one. `cells` allow for it already."""
        limits = [one for one in (earlier.floor, earlier.comparison, self.comparison) if one]
        floors = [one for one in limits if ">" in one[0]]
        ceilings = [one for one in limits if "<" in one[0]]
        floor = max(floors, key=lambda one: (one[1], "=" not in one[0]), default=None)
        ceiling = min(ceilings, key=lambda one: (one[1], "=" in one[0]), default=None)
        return self._replace(
            comparison=ceiling or floor,
            floor=ceiling and floor,
            only_blank_goes_left=self.only_blank_goes_left and earlier.only_blank_goes_left,
        )

    def of_numbers(self) -> Answer:
        """How a number that takes this branch answers."""
        if self.comparison:
            operator, limit = self.comparison
            text = f"{self.axis.name} {SYMBOLS[operator]} {plain(limit)}"
            return Answer(self.axis.name, operator, limit, text)
        what = "provided" if self.only_blank_goes_left else "a number"
        return Answer(self.axis.name, "is", what, f"{self.axis.name} is {what}")

    def of_spanning(self) -> Answer:
        """How a band that is partly on this branch answers."""
        assert self.comparison
        name, limit = self.axis.name, self.comparison[1]
        return Answer(name, "spans", limit, f"{name} spans {plain(limit)}")

    def notation(self) -> str:
        """As rules write it: `2 ≤ income < 3.6 or is not provided`."""
        axis, cells = self.axis, self.cells
        if self.none_of:
            return _none_of(axis, self.none_of).text
        categories = 0 if axis.numbers else cells & ~axis.blank
        others = " or ".join(map(axis.feature.spell, axis.levels_in(cells & ~categories)))
        if not (categories or cells & axis.numbers):
            return f"{axis.name} is {others or 'no value'}"
        first = (_among(axis, categories) if categories else self.of_numbers()).text
        if self.floor:
            operator, limit = self.floor
            first = f"{plain(limit)} {SYMBOLS[operator.replace('>', '<')]} {first}"
        return f"{first} or is {others}" if others else first

    def words(self, *, whole: bool = False) -> str:
        """As a person says it, with units: `under $3,600, or not provided`.

        A long list of categories is cut short, unless it is wanted `whole`.
        """
        axis, cells, parts = self.axis, self.cells, []
        if self.none_of:
            return f"anything but {Branch(axis, self.none_of, None).words(whole=whole)}"
        if cells & axis.numbers:
            parts.append(
                limit_words(axis.feature, *self.comparison) if self.comparison else "any number"
            )
        if levels := [axis.feature.spell(level) for level in axis.levels_in(cells & ~axis.blank)]:
            if len(levels) > MOST_LISTED + 1 and not whole:
                levels[MOST_LISTED:] = [f"one of {len(levels) - MOST_LISTED} others"]
            listed = " or ".join(filter(None, [", ".join(levels[:-1]), levels[-1]]))
            parts.append(f"code {listed}" if axis.numbers else listed)
        if cells & axis.blank:
            parts.append(axis.feature.show(None))
        return ", or ".join(parts) or "nobody"


def step_words(feature: Feature, step: Step) -> str:
    """What one question of a recorded path found, as a person says it."""
    limit = step.threshold
    if isinstance(limit, float | int):
        return limit_words(feature, step.operator, limit)
    if not isinstance(limit, tuple):
        return feature.show(limit)
    if step.operator == "not in":
        return _unseen(feature)
    if step.operator == "none of":
        return "none of: " + ", ".join(map(feature.show, limit))
    return ("one of: " if len(limit) > 1 else "") + ", ".join(map(feature.show, limit))


def _unseen(feature: Feature) -> str:
    return f"a value not {'listed in the policy' if feature.input.declared else 'seen in training'}"


def limit_words(feature: Feature, operator: str, limit: float) -> str:
    if operator == "spans":
        return f"on both sides of {feature.show(limit)}"
    if feature.flag:
        return "no" if "<" in operator else "yes"
    return COMPARISONS[operator].format(feature.show(limit))


def split_answer(split: SplitNode, cell: int) -> Answer:
    branch = Branch.of_split(split, left=bool(cell & split.left_cells))
    if cell & split.axis.bands & ~(split.left_cells | split.right_cells):
        return branch.of_spanning()
    if cell & (split.axis.numbers | split.axis.bands):
        return branch.of_numbers()
    return _level_answer(split.axis, cell, branch.cells)


def condition_answer(rule: CompiledRule[PolicyRule], one: CompiledCondition, cell: int) -> Answer:
    answer, name = _condition_answer(one, cell), rule.rule.name
    is_knockout = isinstance(rule.rule, KnockoutRule)
    return answer._replace(knockout=name) if is_knockout else answer._replace(rule=name)


def rule_words(rule: CompiledRule[PolicyRule], *, whole: bool = False) -> tuple[str, str]:
    """What a rule asks about first, and the rest: `Amount`, `over $900, and Term: under 12`."""
    first, *rest = map(Branch.of_condition, rule.conditions)
    more = (f"{one.axis.feature.label}: {one.words(whole=whole)}" for one in rest)
    return first.axis.feature.label, ", and ".join([first.words(whole=whole), *more])


def _condition_answer(condition: CompiledCondition, cell: int) -> Answer:
    axis, cells, comparison, *_ = branch = Branch.of_condition(condition)
    if not cell & cells:
        opposite = comparison and (OPPOSITES[comparison[0]], comparison[1])
        branch = Branch(axis, axis.all & ~cells, opposite)
    if branch.none_of:
        return _none_of(axis, branch.none_of)
    if cell & axis.spanning(cells):
        return branch.of_spanning()
    if cell & (axis.numbers | axis.bands):
        return branch.of_numbers()
    return _level_answer(axis, cell, branch.cells)


def _none_of(axis: Axis, cells: int) -> Answer:
    listed = tuple(sorted(one or axis.feature.show(one) for one in axis.levels_in(cells)))
    return Answer(axis.name, "none of", listed, f"{axis.name} not in {{{', '.join(listed)}}}")


def _level_answer(axis: Axis, cell: int, side: int) -> Answer:
    if cell == axis.unseen:
        known = tuple(sorted(filter(None, axis.levels)))
        return Answer(axis.name, "not in", known, f"{axis.name} is {_unseen(axis.feature)}")
    if axis.numbers or cell == axis.blank or not cell & side:
        (level,) = axis.levels_in(cell)
        return Answer(axis.name, "is", level, f"{axis.name} is {axis.feature.spell(level)}")
    return _among(axis, side)


def _among(axis: Axis, cells: int) -> Answer:
    categories = tuple(sorted(filter(None, axis.levels_in(cells))))
    return Answer(axis.name, "in", categories, f"{axis.name} in {{{', '.join(categories)}}}")


def explanation(texts: list[str], verdict: str) -> str:
    return f"{', '.join(texts) or 'everyone'} → {verdict}"


class Rule(Struct, frozen=True, omit_defaults=True):
    """A rule of the policy, or a leaf with the real training rows that reached it.

    A tier or an adjustment prices an approval, and its `text` ends with the price.
    An `untested` leaf had none, and is inherited from the model that training started from.
    A `fixed` leaf has its decision whatever the cutoff. `by_hand` says that a person set the leaf,
    or a question on the way to it.
    """

    text: str
    conditions: list[str]
    decision: Verdict
    knockout: str | None = None
    leaf: int | None = None
    probability: float | None = None
    rows: int | None = None
    good: int | None = None
    untested: bool = False
    referral: str | None = None
    tier: str | None = None
    adjustment: str | None = None
    fixed: bool = False
    by_hand: bool = False


def list_rules(compiled: CompiledTree) -> list[Rule]:
    """In the order of the walk: knock-outs, leaves from left to right, referrals, prices."""

    def listed(one: CompiledRule[PolicyRule], verdict: Verdict) -> Rule:
        sides = [Branch.of_condition(condition).notation() for condition in one.conditions]
        return Rule(explanation(sides, verdict), sides, verdict)

    def priced(one: CompiledRule[Tier | Adjustment], **name: str) -> Rule:
        least = one.rule.min_probability if isinstance(one.rule, Tier) else None
        sides = [f"probability ≥ {plain(least)}"] if least else []
        sides += listed(one, "approved").conditions
        return replace(Rule(explanation(sides, price_words(one.rule)), sides, "approved"), **name)

    return [
        *(replace(listed(one, "declined"), knockout=one.rule.name) for one in compiled.knockouts),
        *_leaf_rules(compiled.root, {}),
        *(replace(listed(one, "referred"), referral=one.rule.name) for one in compiled.referrals),
        *(priced(one, tier=one.rule.name) for one in compiled.sheet.tiers),
        *(priced(one, adjustment=one.rule.name) for one in compiled.sheet.adjustments),
    ]


def price_words(rule: Tier | Adjustment) -> str:
    """`7.99%`, `6.99% up to a term of 48`, or `+0.75 points`."""
    if isinstance(rule, Adjustment):
        return f"{'+' * (rule.add > 0)}{plain(rule.add)} points"
    rates = [f"{plain(one.rate)}% up to a term of {plain(one.max_term)}" for one in rule.rates]
    return ", ".join(rates) or f"{plain(rule.rate or 0)}%"


def rules_text(rules: list[Rule]) -> str:
    return "\n".join(f"{rule.text}  [{_ground(rule)}]" for rule in rules)


def _ground(rule: Rule) -> str:
    if rule.knockout:
        return f"knock-out: {rule.knockout}"
    if rule.referral:
        return f"referral, in place of an approval: {rule.referral}"
    if rule.tier or rule.adjustment:
        return f"tier {rule.tier}" if rule.tier else f"adjustment: {rule.adjustment}"
    if rule.probability is None:
        return "no data"
    mark = "; decision fixed" if rule.fixed else "; set by hand" if rule.by_hand else ""
    if rule.untested:
        return f"inherited and untested: no training rows, probability {rule.probability:.3f}{mark}"
    return f"{rule.good:,} of {rule.rows:,} good, probability {rule.probability:.3f}{mark}"


def _leaf_rules(
    at: CompiledNode, answers: Mapping[Axis, Branch], by_hand: bool = False
) -> Iterator[Rule]:
    """Each input is stated once, in the place where it is first asked about."""
    by_hand |= at.node.by_hand
    if isinstance(at, LeafRegion):
        conditions = [branch.notation() for branch in answers.values()]
        yield Rule(
            explanation(conditions, at.verdict),
            conditions,
            at.verdict,
            leaf=at.leaf.number,
            probability=at.node.probability if at.node.applicants else None,
            rows=at.node.rows,
            good=at.node.good,
            untested=at.node.untested,
            fixed=at.node.decision is not None,
            by_hand=by_hand,
        )
    else:
        for below in (at.left, at.right):
            branch = Branch.of_split(at, left=below is at.left)
            if earlier := answers.get(at.axis):
                branch = branch.after(earlier)
            yield from _leaf_rules(below, {**answers, at.axis: branch}, by_hand)
