"""Training an edited or written tree, and keeping what a person set."""

import random
import re
from contextlib import suppress

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import loantree
from loantree import OutlineError
from loantree.evaluation.validation import check_directions
from loantree.outline import read_outline, to_outline
from loantree.training import open_dataset, train_and_measure
from loantree.training.cutoffs import highest_cutoffs
from tests.loantree.training.test_starting import CUTOFFS, OUTCOME, changes, loans

TIERS = [{"name": "A", "min_probability": 0.93, "rate": 7}, {"name": "B", "rate": 11}]
POLICY = {
    "outcome": OUTCOME,
    "cutoff": {"probability": 0.75, "grey_band": [0.7, 0.78]},
    "tree": {"max_leaves": 16},
    "tiers": TIERS,
}
WRITTEN = """
defaults >= 1 -> declined
otherwise
    amount > 28000
        income <= 40 -> declined
        otherwise -> referred
    otherwise -> grow
"""


def train(frame, tree=None, start=None, **tables):
    return loantree.train(frame, policy=POLICY | tables, tree=tree, start=start)


def measure(frame, text):
    outline = read_outline(text)
    dataset = open_dataset(frame, start=outline.origin, policy=POLICY)
    return train_and_measure(dataset, start=outline.origin, outline=outline)


def answers(model, frame):
    scored = model.score(frame)
    ends = [(end.decision, end.tier and end.tier.rule.name) for end in scored.endings]
    return [ends[at] for at in scored.which]


def decisions(model, frame):
    return np.array([decision for decision, _ in answers(model, frame)])


def parts(model):
    """The guide, the tree's lines, and the record of the model."""
    guide, tree, origin = to_outline(model).split("\n\n")
    return guide, tree.split("\n"), origin


def edited(model, edit):
    guide, lines, origin = parts(model)
    return "\n".join([guide, *edit(lines), origin])


def with_ending(model, leaf, ending):
    """The outline with one leaf's ending changed, and that leaf's line."""
    lines = to_outline(model).split("\n")
    at = [at for at, line in enumerate(lines) if "→" in line][leaf]
    lines[at] = re.sub(r"→ \w+", f"-> {ending}", lines[at])
    return "\n".join(lines), at + 1


def with_an_approval_fixed(frame, model, ending, **tables):
    """The first approving leaf that the directions let have that ending, and the model with it."""
    for region in model.compiled.approving:
        with suppress(OutlineError):
            text, _ = with_ending(model, region.leaf.number, ending)
            return region.leaf.number, train(frame, text, **tables)
    raise AssertionError("every such edit breaks a direction")


def extreme_leaf(model, verdict, pick):
    leaves = [one for one in model.compiled.regions if one.verdict == verdict]
    return pick(leaves, key=lambda one: one.node.probability).leaf.number


@pytest.fixture(scope="module")
def book():
    return loans(3000)


@pytest.fixture(scope="module")
def later():
    return loans(3000, seed=7)


@pytest.fixture(scope="module")
def grown(book):
    return train(book)


@pytest.fixture(scope="module")
def written(book):
    return train(book, WRITTEN)


def random_case(seed):
    """A file with blanks, codes, bands and a protected category, under a random policy."""
    draw, frame = random.Random(seed), loans(500, seed)
    chance = np.random.default_rng(seed).random((4, len(frame)))
    frame["income"] = frame.income.mask(chance[0] < 0.05)
    frame["bureau"] = frame.bureau.mask(chance[1] < 0.1, -9).mask(chance[1] > 0.95)
    frame["home"] = frame.home.mask(chance[2] < 0.1, "retired").mask(chance[2] > 0.97)
    frame["debt"] = np.array(["<20", "20-40", ">40"])[np.digitize(frame.debt, [20, 40.01])]
    frame["weight"] = 1 + (chance[3] < 0.3)
    votes = draw.random() < 0.25
    bureau = {"codes": {"-9": "no file"}} | draw.choice(
        [{}, {"blank": "new"}, {"never_against": [-9]}]
    )
    policy = {
        "outcome": {"column": "paid", "approve" if votes else "repaid": [1]},
        "cutoff": {}
        if votes
        else draw.choice([{"max_bad_rate": 0.2}, *CUTOFFS[:2], {}, POLICY["cutoff"]]),
        "data": draw.choice([{"weight": "weight"}, {"drop": ["weight"]}]),
        "tree": {"method": ("search", "cart")[seed % 2], "max_leaves": draw.choice([3, 12, 40])},
        "inputs": {"bureau": bureau, "income": {"min": 0}},
        "ratios": {"load": {"sum": {"amount": 1}, "over": "income"}},
        "knockouts": draw.choice([[], [{"name": "Large", "input": "amount", "above": 28_000}]]),
        "tiers": draw.choice([[], [] if votes else TIERS]),
    }
    return frame.rename(columns={"defaults": 'late "or" < 90 #'}), policy


@pytest.mark.parametrize("seed", range(16))
def test_an_unedited_outline_gives_the_same_model_back(seed):
    frame, policy = random_case(seed)
    model = loantree.train(frame, policy=policy)
    again = loantree.train(frame, policy=policy, tree=to_outline(model))
    assert answers(again, frame) == answers(model, frame)
    assert (again.version, again.training_summary.start.changes) == (model.version, ())


def random_edit(lines, draw):
    at = draw.randrange(len(lines))
    text, indent = lines[at].rsplit("  #", 1)[0].rstrip(), re.match(" *", lines[at])[0]
    if draw.random() < 0.4:
        moved = re.sub(r"(?<=[<≤] )[\d.]+(?= |$)", lambda n: f"{float(n[0]) * 1.04:.3g}", text)
        return [*lines[:at], moved, *lines[at + 1 :]]
    below = at + 1
    while below < len(lines) and lines[below].startswith(indent + " "):
        below += 1
    ending = draw.choice(["approved", "declined", "referred", "cutoff", "grow"])
    return [*lines[:at], f"{text.split(' →')[0]} -> {ending}", *lines[below:]]


@pytest.mark.parametrize("seed", range(12))
def test_any_edit_is_refused_at_a_line_or_gives_a_sound_model_that_lasts(seed):
    (frame, policy), draw = random_case(seed), random.Random(seed)
    model = loantree.train(frame, policy=policy)
    for _ in range(4):
        try:
            text = edited(model, lambda lines: random_edit(lines, draw))
            model = loantree.train(frame, policy=policy, tree=text)
        except loantree.LoantreeError as error:
            assert re.search(r"line \d+|approve nobody|grey_band", str(error))  # noqa: PT017
            continue
        assert not any(one.broken for one in check_directions(model))
        dataset = open_dataset(frame, start=model)
        highest = highest_cutoffs(model.content, dataset)
        passing = [model.passes(one) for one in highest]
        assert passing == model.score(dataset).approved.tolist()
        assert loantree.train(frame, tree=to_outline(model)).version == model.version
        assert answers(loantree.train(frame, start=model), frame) == answers(model, frame)
    newer = loantree.train(random_case(seed + 100)[0], start=model)
    assert not any(one.broken for one in check_directions(newer))


def test_a_rounded_cut_moves_only_those_between_the_two_cuts(book, grown):
    asked = next(one for one in grown.tree.questions() if one.feature == "bureau")
    old, new = f"bureau < {asked.threshold:g}", f"bureau < {asked.threshold + 3:g}"
    text = edited(grown, lambda lines: ["\n".join(lines).replace(old, new, 1)])
    model, _, overview = measure(book, text)
    moved = np.array(answers(model, book), object) != np.array(answers(grown, book), object)
    moved = moved.any(axis=1)
    assert moved.any()
    assert book.bureau[moved].between(asked.threshold, asked.threshold + 3).all()
    assert [one.split.question.threshold for one in model.tree.nodes() if one.by_hand] == [
        asked.threshold + 3
    ]
    assert new in changes(model, "edited")[0].why

    effect = overview.effect
    assert sum(one.rows for one in effect.swaps) == moved.sum()
    for figures, one in ((effect.before, grown), (effect.after, model)):
        lent = decisions(one, book) == "approved"
        assert figures[:2] == pytest.approx((lent.mean(), 1 - book.paid[lent].mean()))


def test_a_first_question_can_be_forced_over_the_exported_tree(book, grown):
    def force(lines):
        return ["amount > 25000 -> declined", "otherwise", *(f"\t{line}" for line in lines)]

    model, small = train(book, edited(grown, force)), book[book.amount <= 25_000]
    assert [one.by_hand for one in model.tree.nodes()].count(True) == 2
    assert model.tree.split.left.questions() == grown.tree.questions()
    assert (decisions(model, small) == decisions(grown, small)).mean() > 0.9
    lent = decisions(model, book) == "approved"
    assert book.paid[lent].mean() > 0.88
    applicant = model.example() | {"income": 100, "bureau": 750, "debt": 5, "amount": 25_001}
    decision = model.decide(applicant)
    assert decision.explanation == "amount > 25000 → declined"
    assert model.sentences(decision) == ["Amount is too high (amount is 25,001, above 25,000)."]
    assert decision.would_approve_if[0].changes == {"amount": 25_000}


def test_a_written_tree_is_counted_and_grown_where_it_asks(book, written):
    large = (book.defaults < 1) & (book.amount > 28_000)
    rest, fixed = written.tree.split.left.split.left, written.tree.split.left.split.right
    assert (fixed.rows, fixed.good) == (large.sum(), book.paid[large].sum())
    assert len(rest.leaves()) > 3
    assert not rest.pinned
    assert written.n_leaves <= 16
    expected = np.where(book.income <= 40, "declined", "referred")
    assert (decisions(written, book)[large] == expected[large]).all()


def test_a_leaf_fixed_as_referred_says_so_and_has_reasons(written):
    decision = written.decide(written.example() | {"income": 90, "bureau": 750, "amount": 29_000})
    assert (decision.decision, decision.referral) == ("referred", "leaf")
    assert [one.feature for one in decision.reasons] == ["amount"]
    assert "cutoff" not in written.rule_text(decision)
    assert "fixed" in written.account(decision).probability


def test_an_exported_leaf_that_asks_to_be_grown_gets_questions_of_its_own(book):
    small = loantree.train(book, policy=POLICY | {"tree": {"max_depth": 1}, "cutoff": {}})
    text, _ = with_ending(small, 1, "grow")
    model = loantree.train(book, policy=POLICY | {"tree": {}}, tree=text)
    assert model.tree.questions()[0] == small.tree.questions()[0]
    assert not model.tree.split.left.split
    assert model.n_leaves > 4


def test_a_fixed_decision_overrules_the_cutoff_everywhere(book):
    grown = train(book, cutoff=(no_band := {"probability": 0.8}))
    leaf, model = with_an_approval_fixed(book, grown, "declined", cutoff=no_band)
    here = grown.score(book).leaves == leaf
    scored = model.score(book)
    assert set(decisions(model, book)[here]) == {"declined"}
    assert (decisions(model, book) == decisions(grown, book))[~here].all()
    assert not scored.passes[here].any()
    assert (scored.probabilities == grown.probabilities(book)).all()
    assert model.training_summary.approval_rate == pytest.approx(scored.approved.mean())
    assert [rule.leaf for rule in model.rules() if rule.fixed] == [leaf]
    assert ">fixed<" in model._repr_svg_()


def test_a_decision_against_a_direction_is_refused_at_its_line(book, grown):
    for verdict, pick, ending in (("approved", max, "declined"), ("declined", min, "approved")):
        text, line = with_ending(grown, extreme_leaf(grown, verdict, pick), ending)
        with pytest.raises(OutlineError, match=f"line {line}: an applicant who is"):
            train(book, text)


def test_a_policy_can_free_the_direction(book):
    text = "income < 50 -> approved\notherwise -> declined"
    with pytest.raises(OutlineError, match="higher never hurts"):
        train(book, text)
    freed = train(book, text, inputs={"income": {"direction": "none"}})
    assert ((decisions(freed, book) == "declined") == (book.income >= 50)).all()


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("sex is f", "may not be scored"),
        ("paid < 1", "it is the outcome"),
        ("age < 30", "never by hand"),
        ("income < 0", "no row of the file gets here"),
    ],
)
def test_what_the_file_and_the_law_rule_out_is_refused(book, condition, words):
    draw = np.random.default_rng(0)
    frame = book.assign(sex=draw.choice(["f", "m"], 3000), age=draw.integers(18, 80, 3000))
    with pytest.raises(OutlineError, match=f"line 2: .*{words}"):
        train(frame, f"\n{condition} -> cutoff\nelse -> cutoff", inputs={"age": {"keep": "valid"}})


def test_a_grown_question_about_age_stays_but_no_decision_under_it_is_fixed():
    frame = loans(2000, shift=lambda one: (one.amount - 15_000) / 1500)
    frame = frame.assign(age=frame.amount // 500 + 18)[["age", "paid"]]
    policy = {"outcome": OUTCOME, "inputs": {"age": {"keep": "valid"}}}
    model = loantree.train(frame, policy=policy)
    assert loantree.train(frame, tree=to_outline(model)).version == model.version
    with pytest.raises(OutlineError, match="depends on age"):
        loantree.train(frame, tree=with_ending(model, 0, "declined")[0])


def test_a_fixed_leaf_that_no_row_reaches_has_no_probability_and_moves_no_other(book, grown):
    def add(lines):
        return ["income < 3 -> declined", "otherwise", *(f"  {line}" for line in lines)]

    model = train(book, edited(grown, add))
    assert (model.probabilities(book) == grown.probabilities(book)).all()
    decision = model.decide(model.example() | {"income": 2})
    assert (decision.decision, decision.probability) == ("declined", None)


def hand_set(model):
    return [
        (one.split and one.split.question, one.decision)
        for one in model.tree.nodes()
        if one.by_hand
    ]


def test_retraining_regrows_the_rest_and_keeps_what_was_set_by_hand(written):
    shifted = loans(6000, seed=3, shift=lambda one: (15_000 - one.amount) / 3000)
    model = train(shifted, start=written)
    assert changes(model, "regrown")
    assert hand_set(model) == hand_set(written)
    assert hand_set(train(shifted, start=model, cutoff={})) == hand_set(written)


def test_tighter_limits_prune_only_what_was_grown(book, written):
    model = loantree.train(
        book, policy={"outcome": OUTCOME, "tree": {"max_leaves": 2, "min_leaf": 500}}, start=written
    )
    assert (hand_set(model), model.n_leaves) == (hand_set(written), 4)


def test_a_part_that_fails_todays_screen_is_regrown_and_reported(book, written):
    model = train(book, start=written, data={"drop": ["income"]})
    assert "income" not in model.inputs
    lost = [one.where for one in changes(model, "regrown") if "set by hand" in one.why]
    assert lost == [("defaults < 1", "amount > 28000")]
    assert [decision for _, decision in hand_set(model)] == [None, None, "declined"]


def test_a_fixed_decline_holds_down_worse_leaves_when_the_cutoff_falls(book):
    text = "bureau < 600 -> cutoff\n600 <= bureau < 620 -> declined\notherwise -> cutoff"
    first = train(book, text, cutoff={"probability": 0.7})
    model = train(book, start=first, cutoff={"probability": 0.1})
    assert ((decisions(model, book) == "declined") == (book.bureau < 620)).all()
    assert "no worse in any input" in changes(model, "decision")[0].why
    assert train(book, start=model, cutoff={"probability": 0.1}).version == model.version


def test_a_fixed_approval_gives_way_when_a_better_leaf_is_declined(book):
    text = "bureau < 600 -> approved\n600 <= bureau < 620 -> cutoff\notherwise -> cutoff"
    first = train(book, text, cutoff={"probability": 0.1})
    model = train(book, start=first, cutoff={"probability": 0.7})
    assert ((decisions(model, book) == "declined") == (book.bureau < 620)).all()
    assert any("set by hand here is lost" in one.why for one in changes(model, "decision"))


def test_an_edit_on_a_book_of_approved_loans_keeps_the_untested_declines(book, later, grown):
    lent = later[grown.score(later).approved]
    _, model = with_an_approval_fixed(lent, grown, "referred")
    declined = decisions(grown, book) == "declined"
    assert set(decisions(model, book)[declined]) == {"declined"}


def test_outcomes_are_counted_into_a_tree_that_was_built_with_no_data(later):
    inputs = {name: {"type": "number"} for name in ("income", "amount", "defaults")}
    policy = {"outcome": OUTCOME, "inputs": inputs}
    built = loantree.build(policy, WRITTEN.replace("grow", "approved"))
    lent = later[built.score(later).approved]
    model, *_ = train_and_measure(open_dataset(lent, start=built), start=built)
    assert hand_set(model) == hand_set(built)
    assert [leaf.rows for leaf in model.tree.leaves() if leaf.rows] == [len(lent)]
    assert not model.objections()
    text = to_outline(built).replace("→ approved", "→ grow")
    policy |= {"cutoff": CUTOFFS[0]}
    with pytest.raises(OutlineError, match=r"referred .* would be declined .* a better amount"):
        loantree.train(lent, policy=policy, tree=text)
    first = loantree.train(lent, policy=policy, tree=text.replace("→ referred", "→ declined"))
    assert first.n_leaves > 6
    assert set(decisions(first, later)[later.defaults > 0]) == {"declined"}


def test_held_out_figures_are_of_the_edited_tree(book, later, grown):
    def prune(lines):
        top = [line.split("#")[0].split("→")[0] for line in lines if line[0] != " "]
        return [f"{top[0]} -> declined", f"{top[1]} -> approved"]

    def figures(text):
        model, *_ = measure(book, text)
        scores = model.score(later).scores
        return model.held_out, roc_auc_score(later.paid, scores)

    held, true = figures(edited(grown, prune))
    assert "keeping what was set by hand" in held.method
    assert held.auc == pytest.approx(true, abs=0.03)
    whole, whole_true = figures(WRITTEN)
    assert whole.auc == pytest.approx(whole_true, abs=0.03)
    assert whole.auc > held.auc + 0.08


RULES = {
    "knockouts": [
        {"name": "Low pay", "input": "income", "below": 55},
        {"name": "Renter", "input": "home", "none_of": ["own", "rent"]},
        {
            "name": "Both",
            "all": [{"input": "debt", "above": 20}, {"input": "bureau", "below": 660}],
        },
        {"name": "Stretched", "input": "load", "above": 300},
        {"name": "State", "input": "state", "none_of": ["OH"]},
    ],
    "referrals": [{"name": "Look", "input": "bureau", "below": 650}],
    "tiers": [{"name": "A+", "rate": 5, "all": [{"input": "bureau", "at_least": 700}]}],
    "adjustments": [{"name": "Thin", "input": "bureau", "below": 640, "add": 1}],
}


@pytest.mark.parametrize("method", ["search", "cart"])
@pytest.mark.parametrize("votes", [False, True])
def test_adding_any_rule_keeps_every_question_and_probability(method, votes):
    frame = loans(900, seed=5)
    policy = {
        "outcome": {"column": "paid", "approve" if votes else "repaid": [1]},
        "tree": {"method": method},
        "tiers": [{"name": "B", "rate": 11}],
    }
    first = loantree.train(frame.drop(columns="bureau"), policy=policy)

    def shape(model):
        return model.tree.questions(), [leaf.probability for leaf in model.tree.leaves()]

    for table, rules in RULES.items():
        for rule in rules:
            more = {table: [rule, *policy.get(table, [])]}
            if rule.get("input") == "load":
                more["ratios"] = {"load": {"sum": {"amount": 1}, "over": "income"}}
                more["inputs"] = {"income": {"min": 0}}
            if rule.get("input") == "state":
                more["inputs"] = {"state": {"type": "category", "values": ["OH", "KY"]}}
            rows = frame if "bureau" in str(rule) else frame.drop(columns="bureau")
            model = loantree.train(rows, policy=policy | more, start=first)
            assert shape(model) == shape(first), rule["name"]


def test_a_question_may_ask_about_a_total_and_never_about_its_parts(book):
    frame = book.assign(wages=book.income - 3, tips=3 + book.amount % 7).drop(columns="income")
    totals = {"pay": {"sum": ["wages", "tips"]}}
    text = "pay <= 45 -> declined\notherwise -> grow"
    model = train(frame, text, totals=totals)
    assert set(decisions(model, frame)[frame.wages + frame.tips <= 45]) == {"declined"}
    assert train(frame, to_outline(model), totals=totals).version == model.version
    with pytest.raises(OutlineError, match="only as a part of pay"):
        train(frame, text.replace("pay", "tips"), totals=totals)


def under(first, model):
    """The exported tree, indented under a new first question."""
    return edited(model, lambda lines: [first, "otherwise", *(f"    {line}" for line in lines)])


def test_a_forced_first_question_takes_the_place_of_the_exported_ones_that_it_settles(book, grown):
    assert "defaults" in grown.asked
    model = train(book, under("defaults >= 1 -> declined", grown))
    assert [one.feature for one in model.tree.questions()].count("defaults") == 1
    assert "now settle its question" in changes(model, "pruned")[0].why
    clean = book[book.defaults == 0]
    assert (decisions(model, clean) == decisions(grown, clean)).mean() > 0.95


def test_a_branch_that_nobody_can_take_is_refused_if_a_person_wrote_or_fixed_it(book, written):
    with pytest.raises(OutlineError, match="nobody can take this branch"):
        train(book, under("defaults >= 1 -> declined", written))
    slip = ["debt < 30", "    debt < 300 -> cutoff", "    otherwise -> cutoff", "otherwise -> grow"]
    with pytest.raises(OutlineError, match="nobody can take this branch"):
        train(book, edited(written, lambda _: slip))


def test_a_leaf_with_no_room_to_grow_names_the_limit(book, grown):
    policy = POLICY | {"tree": {"max_leaves": 4}}
    model = loantree.train(book, policy=policy, tree=WRITTEN, start=grown)
    assert "one leaf; for more, raise `max_leaves` from 4" in changes(model, "regrown")[0].why


def test_held_out_takes_the_tree_that_train_does(book, written):
    text = to_outline(written)
    figures = loantree.held_out(book, tree=text)
    assert figures == measure(book, text)[0].held_out
    scores = loantree.held_out_scores(book, start=written)
    assert roc_auc_score(scores.held_out_good, scores.held_out_score) == pytest.approx(figures.auc)


def test_a_referred_leaf_that_would_rescue_declines_points_to_referral_rules(book):
    with pytest.raises(OutlineError, match=r"line 1: .*a rule under \[\[referrals\]\]"):
        train(book, "income < 30 -> referred\notherwise -> grow")
