"""A model with no data: the policy's rules, and a tree that a person wrote or none at all."""

from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from loantree.dataset.reading import Declared, read_declared
from loantree.decision import Verdict
from loantree.errors import OutlineError, PolicyError
from loantree.explaining.moves import AdjustableInput
from loantree.model import Model
from loantree.model_file import Content, Training
from loantree.outline import (
    check_directions,
    parse_tree,
    read_outline,
    with_spared_placed,
    written_directions,
)
from loantree.policy.directions import declared_directions, dependable, ruled_directions
from loantree.policy.loading import PolicySource, policy_from
from loantree.policy.pricing import refuse_probabilities
from loantree.training.categories import stated_orders
from loantree.training.fitting import check_counteroffer
from loantree.training.scales import declared_inputs
from loantree.tree.nodes import Node
from loantree.values.column import Value
from loantree.values.inputs import Feature, Input

_LEAVES_TRIED = 20
_APPROVING = Node(0, 0, 0.0, decision="approved")
_SCORES: dict[Verdict, float] = {"declined": 0.0, "referred": 0.5, "approved": 1.0}
"""In place of probabilities, these order the leaves. No answer shows them."""


def build(policy: PolicySource, tree: str | bytes | None = None) -> Model:
    """A model that approves whoever the policy's rules let through, or decides them by `tree`.

    `tree` is the text of an outline. Each input needs its `type` in the policy, and a category
    its `values`.
    """
    declared = read_declared(policy_from(policy=policy))
    check_counteroffer(declared.policy, declared.columns)
    refuse_probabilities(declared.policy.tiers)
    if tree is None and not declared.policy.ruled:
        raise PolicyError(
            "there is nothing to decide by: add a rule to the policy, or write a tree"
        )
    root, signs = (_APPROVING, {}) if tree is None else _written(declared, tree)
    return _with_approved_example(_assembled(declared, _scored(root), signs).refuse_if_useless())


def declared_features(declared: Declared) -> tuple[dict[str, Feature], dict[str, str]]:
    """What a written tree may ask about, and why it may not ask about each other name."""
    policy, columns = declared.policy, declared.columns
    undescribed = "with no data, the policy must give its `type`, and for a category its `values`"
    described = {name for name, one in columns.items() if one.numbers is not None or one.levels}
    barred = dict.fromkeys(set(declared.names) - described, undescribed)
    barred |= {name: cause.why for name, cause in declared.left_out.items()} | policy.never_asked
    inputs = declared_inputs(policy, [*described, *policy.derived], columns)
    return {one.name: Feature(one, policy) for one in inputs if one.name not in barred}, barred


def _written(declared: Declared, text: str | bytes) -> tuple[Node, dict[str, int]]:
    """The tree, and the directions that its decisions show."""
    policy, columns = declared.policy, declared.columns
    features, barred = declared_features(declared)
    written = parse_tree(read_outline(text), features, barred)
    for leaf in (leaf for leaf in written.leaves() if not leaf.decision):
        raise OutlineError.at(
            leaf.line, f"`{leaf.ending}` needs data; write approved, declined or referred"
        )
    directions, orders = declared_directions(policy), stated_orders(columns, policy)
    written = with_spared_placed(written, features, directions, orders)
    check_directions(written, features, directions, orders)
    return written.tree(), written_directions(written, features)


def _scored(node: Node) -> Node:
    if not (split := node.split):
        return replace(node, probability=_SCORES[node.decision or "approved"])
    left, right = _scored(split.left), _scored(split.right)
    mean = (left.probability + right.probability) / 2
    return replace(node, probability=mean, split=replace(split, left=left, right=right))


def _assembled(declared: Declared, root: Node, signs: dict[str, int]) -> Model:
    policy, columns, questions = declared.policy, declared.columns, root.questions()
    asked = policy.with_operands([one.feature for one in questions])
    required = asked | policy.with_operands(policy.ruled)
    of_payment = {policy.data.amount, policy.data.term} & columns.keys() if policy.tiers else ()
    inputs = declared_inputs(policy, {*required, *filter(None, of_payment)}, columns, questions)
    cuts = {
        name: [q.threshold for q in questions if q.feature == name and q.threshold is not None]
        for name in required
    }
    directions = ruled_directions(policy, required - asked) | signs | declared_directions(policy)
    directions = dependable(policy, directions, cuts)
    training = Training(
        rows=0,
        good=0,
        fingerprint="",
        columns=declared.names,
        left_out=declared.left_out,
        directions={name: sign for name, sign in directions.items() if name in required},
        orders=stated_orders(
            {one: columns[one] for one in sorted(required & columns.keys())}, policy
        ),
    )
    needed = tuple(one for one in inputs if one.name in required)
    optional = tuple(one for one in inputs if one.name not in required)
    return Model(Content(policy, needed, root, 0.5, "none", training, optional))


def _with_approved_example(model: Model) -> Model:
    """Each input's usual value was chosen by itself, and together they may not be approved."""
    usual = next((one for one in _near_example(model) if model.verdict(one) == "approved"), {})
    inputs = tuple(_with_usual(one, usual.get(one.name)) for one in model.content.inputs)
    return Model(replace(model.content, inputs=inputs))


def _near_example(model: Model) -> Iterator[dict[str, Value]]:
    """The example, and then the nearest to it in some approving leaves, each also as suggested."""
    example, grid = model.example(), model.compiled.grid
    inputs = [AdjustableInput(grid, name, 0) for name in example]
    moved = (
        {one.name: one.nearest(example[one.name], leaf.excluded) for one in inputs}
        for leaf in model.compiled.approving[:_LEAVES_TRIED]
    )
    for applicant in chain([example], moved):
        yield applicant
        yield from (applicant | one.changes for one in model.decide(applicant).would_approve_if)


def _with_usual(input: Input, usual: Value) -> Input:
    if isinstance(usual, str):
        return replace(input, levels=tuple(dict.fromkeys([usual, *input.levels])))
    if usual is None or not input.scale:
        return input
    return replace(input, scale=replace(input.scale, usual=usual))
