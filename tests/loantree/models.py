"""Models built by hand or at random, without training."""

import math
import random
from contextlib import suppress

from msgspec import to_builtins
from msgspec.structs import replace

from loantree.errors import PolicyError
from loantree.model import Model
from loantree.model_file import Content, Training
from loantree.policy.directions import dependable
from loantree.policy.input_specs import Band
from loantree.policy.loading import parse_policy
from loantree.tree.nodes import Node, Question, Split
from loantree.values.inputs import Extreme, Input

GOOD, BAD = Node(20, 18, 0.9), Node(20, 2, 0.1)


def ask(feature, threshold, left, right, levels=()):
    rows, good = left.rows + right.rows, left.good + right.good
    return Node(rows, good, good / rows, Split(Question(feature, threshold, levels), left, right))


def number(name, top=100, levels=(), step=1.0):
    percentiles = tuple(top * rank / 100 for rank in range(101))
    return Input(name, "number", levels=levels, step=step, percentiles=percentiles)


def category(name, *levels):
    return Input(name, "category", levels=levels)


def build(tree, *inputs, directions=None, **tables):
    policy = parse_policy({"outcome": {"column": "paid", "repaid": [1]}, **tables})
    names = tuple(one.name for one in inputs if one.name not in policy.derived)
    training = Training(tree.rows, tree.good, "", names, {}, dependable(policy, directions or {}))
    return Model(Content(policy, inputs, tree, 0.5, "probability", training))


def random_model(seed):
    """A small world, with every kind of value, whose applicants can all be listed."""
    draw = random.Random(seed)

    def maybe(*options):
        return tuple(option for option in options if draw.random() < 0.6)

    inputs = [number(name, 3, maybe(None)) for name in "abd"]
    inputs += [number("c", 3, ("-9", *maybe(None))), category("k", "x", "y", "z", *maybe(None))]
    terms = {name: {"min": 0, "max": 3} for name in "abcd"} | {"k": {}}
    for name in draw.sample("abcdk", draw.choice([0, 0, 1, 2])):
        terms[name]["fixed"] = True
    if None in inputs[3].levels and draw.random() < 0.5:
        terms["c"]["blank"] = "no file"
    if draw.random() < 0.3:
        terms["b"]["source"] = "credit_report"
    ratios = dict(
        maybe(
            ("r", {"sum": {"a": 1, "b": 0.5}, "over": "d"}),
            ("s", {"sum": {"c": 1, "d": -1}, "over": "a"}),
        )
    )
    inputs += [number(name, 3, maybe(None)) for name in ratios]
    rules = [
        {"name": "Low a", "input": "a", "below": 1},
        {"name": "High b", "input": "b", "above": 2},
        {"name": "Code in c", "input": "c", "one_of": [-9]},
        {"name": "Kind z", "input": "k", "one_of": ["z"]},
        *({"name": "High r", "input": name, "above": 2} for name in ratios if name == "r"),
    ]

    def grow(leaves):
        if leaves == 1:
            rows = draw.randint(5, 50)
            return Node(rows, rows // 2, draw.choice([0.1, 0.3, 0.3, 0.45, 0.5, 0.7, 0.9]))
        asked = draw.choice(inputs)
        levels = tuple(level for level in asked.levels if draw.random() < 0.5)
        cuts = [0.3, 0.75, 1.5, 2.2] if asked.name in ratios else [1.0, 2.0, 3.0]
        only_levels = asked.kind == "category" or (levels and draw.random() < 0.2)
        left = draw.randint(1, leaves - 1)
        cut = None if only_levels else draw.choice(cuts)
        return ask(asked.name, cut, grow(left), grow(leaves - left), levels)

    model = build(
        grow(draw.randint(2, 14)),
        *inputs,
        directions={name: draw.choice([-1, 0, 0, 1]) for name in "abcd"},
        inputs=terms,
        ratios=ratios,
        knockouts=draw.sample(rules, draw.choice([0, 0, 1, 2])),
        cutoff={"grey_band": [0.4, 0.5]} if draw.random() < 0.3 else {},
        counteroffer={"input": "b", "minimum": 1, "days": 10},
    )
    useless = all(box.needs for box in model.compiled.approving)
    return random_model(seed + 1_000_000) if useless else model


def with_evidence(model, **extremes):
    """Each keyword gives an input's riskiest number and its direction."""
    extremes = {name: Extreme(*one) for name, one in extremes.items()}
    return Model(replace(model.content, training=replace(model.training, extremes=extremes)))


def evidenced_model(seed, of_ratios=True):
    """`random_model`, in which two worlds in three have evidence that stops short of the bounds."""
    model, draw = random_model(seed), random.Random(seed)
    directions = dict(model.training.directions) if seed % 3 else {}
    extremes = {name: (1.0 if sign > 0 else 2.0, sign) for name, sign in directions.items()}
    for name in model.policy.ratios if seed % 3 and of_ratios else ():
        extremes[name] = draw.choice([(0.4, 1), (1.9, -1), (2.6, -1)])
    return with_evidence(model, **extremes)


CONDITIONS = [
    *({"input": name, "below": limit} for name in "acd" for limit in (1, 2)),
    *({"input": name, "above": limit} for name in "bcd" for limit in (1, 2)),
    {"input": "a", "at_least": 3},
    {"input": "b", "at_most": 1},
    {"input": "c", "one_of": [-9]},
    {"input": "k", "one_of": ["y"]},
    {"input": "k", "none_of": ["x", "y"]},
    {"input": "k", "none_of": ["x"]},
    {"input": "r", "above": 1.5},
    {"input": "s", "below": 0.75},
]


def random_rule(draw, model, name, sizes):
    usable = [one for one in CONDITIONS if one["input"] in model.features]
    return {"name": name, "all": draw.sample(usable, draw.choice(sizes))}


def with_tables(model, **tables):
    """Under a policy with more in it, and with only those directions that it then allows."""
    return _rebuilt(model, model.content.inputs, **tables)


def ruled_model(seed):
    """`evidenced_model`, with knock-outs of several conditions and referral rules."""
    model, draw = evidenced_model(seed), random.Random(-seed)
    knockouts = list(to_builtins(model.policy.knockouts))
    knockouts += [random_rule(draw, model, f"Joint {n}", [2, 2, 3]) for n in range(1 + seed % 3)]
    if draw.random() < 0.2:
        knockouts.append({"name": "Not x or z", "input": "k", "none_of": ["x", "z"]})
    referrals = [random_rule(draw, model, f"Look {n}", [1, 2]) for n in range(draw.randint(0, 2))]
    ruled = with_tables(model, knockouts=knockouts, referrals=referrals)
    useless = all(box.needs for box in ruled.compiled.approving)
    return ruled_model(seed + 1_000_000) if useless else ruled


def priced_model(seed):
    """Under a rate sheet, where `b` is the amount and `d` the term. One in three has rules too."""
    model, draw = (evidenced_model if seed % 3 else ruled_model)(seed), random.Random(f"p{seed}")
    count = draw.randint(1, 3)
    limits = sorted(draw.choices([1, 2, 2, math.inf], k=count), reverse=True)
    tiers = []
    for rank, limit in enumerate(limits):
        tier, last = {"name": "ABC"[rank]}, rank == count - 1
        if not last and draw.random() < 0.6:
            tier = random_rule(draw, model, tier["name"], [1, 1, 2])
        if not last and ("all" not in tier or draw.random() < 0.3):
            tier["min_probability"] = draw.choice([0.7, 0.9])
        terms = range(1, draw.choice([3, 4]))
        rates = [{"max_term": term, "rate": 5 + 4 * rank + term} for term in terms]
        tier |= {"rates": rates} if draw.random() < 0.4 else {"rate": 7 + 4 * rank}
        tiers.append(tier | ({"max_amount": limit} if limit < math.inf else {}))
    adjustments = [
        random_rule(draw, model, f"Add {n}", [1, 2]) | {"add": draw.choice([-0.5, 0.75, 2])}
        for n in range(draw.randint(0, 2))
    ]
    priced = with_tables(
        model,
        data={"amount": "b", "term": "d"},
        tiers=tiers,
        adjustments=adjustments,
        pricing={"max_rate": 15} if draw.random() < 0.5 else {},
    )
    useless = all(box.needs for box in priced.compiled.approving)
    return priced_model(seed + 1_000_000) if useless else priced


def _rebuilt(model, inputs, /, **tables):
    """With other inputs, and other tables in its policy."""
    policy = parse_policy(to_builtins(model.policy) | tables)
    directions = dependable(policy, model.training.directions)
    freed = model.training.directions.keys() - directions.keys()
    extremes = {name: one for name, one in model.training.extremes.items() if name not in freed}
    names = dict.fromkeys([*model.training.columns, *(one.name for one in inputs)])
    columns = tuple(name for name in names if name not in policy.derived)
    training = replace(model.training, directions=directions, extremes=extremes, columns=columns)
    return Model(replace(model.content, policy=policy, inputs=tuple(inputs), training=training))


def totalled_model(seed, of=None):
    """Any of those worlds, where `a` is the total of `e` and `f`, and `f` is often optional."""
    model = (of or [evidenced_model, ruled_model, priced_model][seed // 3 % 3])(seed)
    specs = to_builtins(model.policy.inputs)
    specs |= {"e": specs.pop("a"), "f": {"min": 0, "max": 1}}
    total = {"sum": ["e", "f"], "optional": ["f"] * bool(seed % 4)}
    inputs = [*model.content.inputs, number("e", 3), number("f", 1)]
    found = _rebuilt(model, inputs, inputs=specs, totals={"a": total})
    useless = all(box.needs for box in found.compiled.approving)
    return totalled_model(seed + 1_000_000, of) if useless else found


def payment_model(seed):
    """Any of those worlds, where ratios hold the payment on `b` over `d`. Some have a total too."""
    draw = random.Random(f"m{seed}")
    kind = draw.choice([evidenced_model, ruled_model, priced_model])
    model = totalled_model(seed, kind) if draw.random() < 0.3 else kind(seed)
    ratios = {
        "r": {"sum": {"a": 0.5, "payment": 1}, "over": "c"},
        "s": draw.choice(
            [{"sum": {"a": 1}, "over": "payment"}, {"sum": {"payment": 1, "b": 0.1}, "over": "a"}]
        ),
    }
    if not model.policy.ratios:
        return payment_model(seed + 1_000_000)
    specs = to_builtins(model.policy.inputs)
    specs["d"] |= {"direction": "lower"} if draw.random() < 0.2 else {}
    rate = {"qualifying_rate": draw.choice([0, 120, 600])}
    inputs = [
        replace(one, terms=(1.0, 2.0, 3.0)) if one.name == "d" else one
        for one in model.content.inputs
    ]
    with suppress(PolicyError):  # a rule may run against the term's direction
        found = _rebuilt(
            model,
            [*inputs, number("payment", 3)],
            inputs=specs,
            ratios={name: ratios[name] for name in model.policy.ratios},
            data={"amount": "b", "term": "d"},
            pricing=to_builtins(model.policy.pricing) | rate,
        )
        if not all(box.needs for box in found.compiled.approving):
            return found
    return payment_model(seed + 1_000_000)


BANDS = {
    "<1": {"below": 1},
    "1-2": {"at_least": 1, "at_most": 2},
    ">2": {"above": 2},
    "1.2-1.8": {"at_least": 1.2, "at_most": 1.8},
    "0.5-<2.5": {"at_least": 0.5, "below": 2.5},
}


def banded_model(seed):
    """`random_model`, in which `a` and `b` also take `BANDS`."""
    # A ratio over a band has no number, so the evidence check has nothing to test there.
    content = evidenced_model(seed, of_ratios=False).content
    bands = {name: Band(**limits) for name, limits in BANDS.items()}
    specs = {name: replace(content.policy.inputs[name], bands=bands) for name in "ab"}
    policy = replace(content.policy, inputs=content.policy.inputs | specs)
    return Model(replace(content, policy=policy))


def dummied_model(**spec):
    """Declines renters. The category `home` comes as three 0/1 columns."""
    dummies = {kind: f"home_{kind}" for kind in ("own", "rent", "mortgage")}
    home = category("home", *dummies, "other", None)
    tree = ask("home", None, BAD, GOOD, ("rent",))
    content = build(tree, home, inputs={"home": {"dummies": dummies, **spec}}).content
    training = replace(content.training, columns=("home", *dummies.values()))
    return Model(replace(content, training=training))


def no_file_model(seed):
    """`random_model`, where the code and the blanks of `b`, `c` and `k` mean one missing file."""
    content = random_model(seed).content
    specs = {name: replace(content.policy.inputs[name], blank="no credit file") for name in "bck"}
    specs["c"] = replace(specs["c"], codes={"-9": "no credit file"})
    policy = replace(content.policy, inputs=content.policy.inputs | specs)
    return Model(replace(content, policy=policy))


NO_FILE = {"codes": {"-9": "no bureau record"}}


def bureau_model(score, months=None, level="-9", pay=None, **tables):
    """Approves only a good score, a long history and enough pay."""
    paid = ask("pay", 50.0, BAD, GOOD)
    tree = ask("score", 50.0, BAD, ask("months", 50.0, BAD, paid, (level,)), (level,))
    inputs = number("months", levels=(level,)), number("pay"), number("score", levels=(level,))
    specs = {"score": score, "months": score if months is None else months, "pay": pay or {}}
    return build(tree, *inputs, inputs=specs, **tables)
