"""A model as nested rows of words and figures, for a picture or a page to lay out."""

from msgspec import Struct
from msgspec.structs import replace

from loantree.decision import Decision, Step, Terms, Verdict
from loantree.explaining.paths import Branch, price_words, rule_words
from loantree.model import Model
from loantree.policy.rules import PolicyRule
from loantree.tree.compiled import CompiledNode, LeafRegion, SplitNode
from loantree.tree.nodes import Node
from loantree.tree.rules import CompiledRule
from loantree.values.inputs import plain

DASH = "\N{EN DASH}"
_PRICES = "The price of an approval: the first tier that it meets"


class Row(Struct, frozen=True):
    """A heading, a rule, or one answer to a question. `lit` rows are on the decision's path.

    `end` says how the decision came out, on the row where it stopped. A row of the tree has a
    `place`, the turns L and R that lead to it from the root, and the number and probability of
    each of its `leaves`. It has a `verdict` if they all give that one. `node` has its counts.
    """

    depth: int
    label: str
    answer: str = ""
    node: Node | None = None
    verdict: Verdict | None = None
    lit: bool = False
    end: str = ""
    place: str | None = None
    leaves: tuple[tuple[int, float], ...] = ()
    below: tuple["Row", ...] = ()

    @property
    def numbers(self) -> str:
        """The leaf's number, or the first and last of its leaves."""
        return DASH.join(dict.fromkeys(str(one) for one, _ in self.leaves[:1] + self.leaves[-1:]))

    @property
    def probability(self) -> str:
        """The leaf's, or the range of its leaves. It has no say in a fixed decision."""
        if self.node and self.node.decision:
            return "fixed"
        found = [probability for _, probability in self.leaves]
        return DASH.join(dict.fromkeys(f"{end:.3f}" for end in (min(found), max(found))))


def tree_rows(model: Model, decision: Decision | None = None) -> list[Row]:
    """The knock-outs, the tree, the referrals and the prices, with the path of `decision` lit."""
    if decision:
        model.check_own(decision)
    root, knockouts = model.compiled.root, model.compiled.knockouts
    fired = {reason.text for reason in decision.reasons if reason.knockout} if decision else set()
    path = _path(model, decision) if decision and not fired else []
    end = _ending(model, decision) if decision else ""
    declining = []
    for knockout in knockouts:
        at_fault = (
            decision
            and not path
            and any(_at_fault(model, decision, axis.name) for axis in knockout.axes)
        )
        lit = knockout.rule.name in fired
        declining.append(_rule_row(knockout, "declined", lit, end if lit or at_fault else ""))
    held = decision.referred_by if decision else []
    referring = [
        _rule_row(one, "referred", lit := one.rule.name in held, end if lit else "")
        for one in model.compiled.referrals
    ]
    everyone = Row(0, "Everyone else" if knockouts else "All applicants", place="")
    terms = decision.terms if decision else None
    return [
        *_section("First, the knock-out rules", declining, lit=bool(decision and not path)),
        _tree_row(root, everyone, path, "" if held else end),
        *_section("Then, the rules that refer an approval", referring, lit=bool(held)),
        *_section(_PRICES, _price_rows(model, terms), lit=bool(terms)),
    ]


def _section(heading: str, rows: list[Row], *, lit: bool) -> list[Row]:
    return [Row(0, heading, lit=lit, below=tuple(rows))] if rows else []


def _price_rows(model: Model, terms: Terms | None) -> list[Row]:
    sheet = model.compiled.sheet
    rows = []
    for tier in sheet.tiers:
        least = tier.rule.min_probability
        asked = [f"Probability: {plain(least)} or more"] if least else []
        asked += [": ".join(rule_words(tier, whole=True))] if tier.conditions else []
        answer = f"{price_words(tier.rule)}. {', and '.join(asked) or 'Everyone else'}"
        lit = terms is not None and terms.tier == tier.rule.name
        rows.append(Row(1, f"Tier {tier.rule.name}", answer, lit=lit))
    applied = {one.name for one in terms.adjustments} if terms else set()
    for one in sheet.adjustments:
        answer = f"{price_words(one.rule)}. {': '.join(rule_words(one, whole=True))}"
        rows.append(Row(1, one.rule.name, answer, lit=one.rule.name in applied))
    return rows if sheet else []


def _rule_row(rule: CompiledRule[PolicyRule], verdict: Verdict, lit: bool, mark: str) -> Row:
    label, words = rule_words(rule, whole=True)
    return Row(1, label, f"{words} ({rule.rule.name})", verdict=verdict, lit=lit, end=mark)


def _tree_row(at: CompiledNode, row: Row, path: list[CompiledNode], end: str) -> Row:
    """`row` has the words that lead to `at`."""
    row = replace(
        row,
        node=replace(at.node, split=None) if at.node.applicants else None,
        lit=at in path,
        end=end * (at in path[-1:]),
    )
    if isinstance(at, LeafRegion):
        return replace(row, verdict=at.verdict, leaves=((at.leaf.number, at.node.probability),))
    below = []
    for side, turn in ((at.left, "L"), (at.right, "R")):
        words = Branch.of_split(at, left=side is at.left).words(whole=True)
        answer = Row(row.depth + 1, at.axis.feature.label, words, place=f"{row.place}{turn}")
        below.append(_tree_row(side, answer, path, end))
    left, right = below
    verdict = left.verdict if left.verdict == right.verdict else None
    return replace(row, verdict=verdict, leaves=left.leaves + right.leaves, below=(left, right))


def _path(model: Model, decision: Decision) -> list[CompiledNode]:
    """The nodes that the recorded answers lead through. No value is compared again.

    It stops at the first question about an input at fault, and is empty if only a knock-out asks.
    """
    steps = [step for step in decision.path if not (step.knockout or step.rule)]
    faults = [at for at, step in enumerate(steps) if _at_fault(model, decision, step.feature)]
    if decision.referral in ("beyond_evidence", "rule"):
        faults = [len(steps)]  # the check comes after the leaf
    elif not faults and (decision.missing or decision.referred_on):
        return []
    path = [model.compiled.root]
    for step in steps[: faults[0] if faults else None if decision.leaf else -1]:
        split = path[-1]
        assert isinstance(split, SplitNode)
        path.append(split.left if _went_left(split, step) else split.right)
    return path


def _at_fault(model: Model, decision: Decision, name: str) -> bool:
    return not model.features[name].sources.isdisjoint([*decision.missing, *decision.referred_on])


def _ending(model: Model, decision: Decision) -> str:
    names = [*decision.missing, *decision.referred_on]
    labels = [model.all_features[name].label for name in names]
    return f"This applicant: {decision.decision}" + (f" ({', '.join(labels)})" if labels else "")


def _went_left(split: SplitNode, step: Step) -> bool:
    if isinstance(step.value, float):
        return step.operator == "<"
    return bool(split.axis.cell(step.value) & split.left_cells)
