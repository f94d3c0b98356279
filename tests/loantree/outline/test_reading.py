"""An outline as text: what it can state, how people type it, and what is refused at which line."""

import math
import random

import pytest
from msgspec import convert, to_builtins

from loantree import Model, OutlineError
from loantree.model_file import Content
from loantree.outline import (
    check_directions,
    parse_tree,
    read_outline,
    to_outline,
    with_spared_placed,
)
from loantree.outline.lines import MOST_DEPTH, MOST_LEAVES
from loantree.training.growers import splitting
from tests.loantree.models import (
    BAD,
    GOOD,
    ask,
    banded_model,
    build,
    category,
    no_file_model,
    number,
    random_model,
)

FEATURES = build(
    GOOD,
    number("income", levels=(None,)),
    number("score", levels=("-9", "-7", None)),
    number("age"),
    number("has_job", 1),
    category("purpose", "car", "home", "boat, large"),
    category("work", "employed", "unemployed", "retired"),
    inputs={
        "income": {"unit": "$"},
        "score": {"codes": {"-9": "no file", "-7": ""}, "never_against": ["-7"], "blank": "new"},
        "has_job": {"type": "flag"},
    },
).features


def parse(text):
    return parse_tree(read_outline(text), FEATURES, {"sex": "it may not be scored"})


def ends(written, **values):
    """The obvious walk."""
    while question := written.question:
        value, cut = values[question.feature], question.threshold
        left = value in question.left or (isinstance(value, float) and cut and value < cut)
        written = written.sides[not left]
    return written.ending


def two_way(condition):
    return f"{condition} -> declined\notherwise -> approved"


@pytest.mark.parametrize(
    "text",
    [
        "income < 3000 → declined\nincome ≥ 3000 → approved",
        "income>=3000->approved\nincome<3000->declined",
        "\ufeff# Our policy\r\n\r\nIncome < $3,000 => Decline  # low\r\nelse: --> approve\r\n",
        "3000 > income -> declined\notherwise -> approved",
        "everyone:\n\t“income” < 3k -> declined\n    otherwise -> approved",
        "income < 3000 → declined\r\notherwise → approved".encode("utf-16"),
        "income < 3000 -> declined # café\notherwise -> approved".encode("cp1252"),
        "income < 3000 → declined\notherwise → approved".encode("utf-8-sig"),
    ],
)
def test_every_way_of_typing_a_question_reads_alike(text):
    written = parse(text)
    assert (written.question.feature, written.question.threshold) == ("income", 3000)
    assert [side.ending for side in written.sides] == ["declined", "approved"]


@pytest.mark.parametrize(
    ("condition", "inside", "outside"),
    [
        ("income <= 40", [40.0], [math.nextafter(40, 41), None]),
        ("income > 40 or is not provided", [41.0, None], [40.0]),
        ("10 <= income < 20", [10.0, 19.0], [9.0, 20.0]),
        ("20 >= income > 10", [11.0, 20.0], [10.0, 21.0]),
        ("income = 36", [36.0], [35.9, 36.1]),
        ("income is provided", [1.0], [None]),
        ("score < 5 or is -9 (no file) or blank (new)", [4.0, "-9", None], [5.0]),
        ("score is no file", ["-9"], [1.0, None]),
        ("score is a number", [1.0], ["-9", None]),
        ("has_job is no", [0.0], [1.0]),
        ('purpose in {CAR, "boat, large"}', ["car", "boat, large"], ["home"]),
        ("purpose not in {car}", ["home", "boat, large"], ["car"]),
        ("purpose is not home", ["car"], ["home"]),
    ],
)
def test_a_condition_takes_what_it_says(condition, inside, outside):
    written = parse(two_way(condition))
    name = written.question.feature
    assert {ends(written, **{name: value}) for value in inside} == {"declined"}
    assert {ends(written, **{name: value}) for value in outside} == {"approved"}


def test_a_question_may_have_many_branches_in_any_order():
    lines = ["score >= 70 -> approved", "score is -9 or blank -> referred"]
    lines += ["60 <= score < 70 -> cutoff", "score < 50 -> declined", "50 <= score < 60 -> grow"]
    for seed in range(10):
        random.Random(seed).shuffle(lines)
        written = parse("\n".join(lines))
        found = [ends(written, score=one) for one in (49.0, 50.0, 60.0, 70.0, "-9", None)]
        assert found == ["declined", "grow", "cutoff", "approved", "referred", "referred"]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("# nothing", 1, "no tree"),
        (two_way("incme < 3"), 1, "did you mean 'income'"),
        (two_way("purpose in {hme}"), 1, "did you mean 'home'"),
        ("income < 3 -> declined\notherwise -> aproved", 2, "did you mean 'approved'"),
        ("\n" + two_way("Sex in {f}"), 2, "may not ask about sex"),
        (two_way("age < 25"), 1, "never by hand"),
        (two_way("work in {retired}"), 1, "may not count against anyone"),
        ("score < 5 -> declined\nscore is -7 -> approved\nelse -> grow", 2, "may not count"),
        ("income < 3 -> declined\nincome >= 4 -> approved", 2, "takes `3 ≤ income < 4`"),
        ("income < 3 -> declined\nincome > 3 -> approved", 2, "takes `3 ≤ income ≤ 3`"),
        ("income < 4 -> declined\nincome >= 3 -> approved", 2, "overlaps line 1"),
        ("purpose is car -> grow\npurpose is home -> grow", 2, "boat, large"),
        ("score < 5 or -9 -> grow\nscore >= 5 -> grow", 2, "takes `score is blank`"),
        ("income < 3\n  income < 4 -> grow\n  income >= 4 -> grow\nelse -> grow", 3, "nobody"),
        ("income < 3 -> declined\nscore < 4 -> declined", 2, "stands beside line 1"),
        ("otherwise -> grow\nincome < 3 -> declined", 1, "must be the last"),
        ("income < 3\notherwise -> grow", 1, "leads nowhere"),
        ("income < 3 -> grow\notherwise", 2, "leads nowhere"),
        ("income < 3 -> grow\n  score < 4 -> grow", 2, "already ends"),
        ("income < 3\n    score < 4 -> grow\n  otherwise -> grow", 3, "indentation"),
        (two_way("income < 3 and score < 4"), 1, "asks one thing"),
        (two_way("income < 3 or score < 4"), 1, "a line of its own"),
        (two_way("income < lots"), 1, "not a number"),
        (two_way("income < 40%"), 1, "must be in $"),
        (two_way("income < 1e99"), 1, "must lie between"),
        (two_way("purpose < 3"), 1, "is a category"),
        (two_way('purpose in {"car}'), 1, "not closed"),
        (two_way("income"), 1, "cannot read"),
        ("everyone -> grow\nexported from 12: AAAA", 2, "damaged"),
        (b"PK\x03\x04\x00\x00", 1, "not plain text"),
    ],
)
def test_a_fault_is_refused_at_its_line(text, line, words):
    with pytest.raises(OutlineError) as refusal:
        parse(text)
    assert words in str(refusal.value)
    assert refusal.value.findings[0].fields["line"] == line


def test_the_limits_admit_any_grown_tree_and_nothing_larger():
    assert (MOST_LEAVES, MOST_DEPTH) == (splitting.MOST_LEAVES, splitting.MOST_DEPTH)

    def wide(leaves):
        lines = [f"{at} <= income < {at + 1} -> grow" for at in range(leaves - 2)]
        return "\n".join([*lines, "otherwise -> grow"])  # on both sides of the others

    def deep(depth):
        lines = [f"{' ' * at}income < {at} -> grow\n{' ' * at}otherwise" for at in range(depth)]
        return "\n".join(lines) + " -> grow"

    assert len(parse(wide(MOST_LEAVES)).leaves()) == MOST_LEAVES
    assert parse(deep(MOST_DEPTH)).tree().depth() == MOST_DEPTH
    for text in (wide(MOST_LEAVES + 1), deep(MOST_DEPTH + 1), "x" * 30_000, "\n" * 5_000_000):
        with pytest.raises(OutlineError, match="at most"):
            parse(text)


def test_a_damaged_outline_is_read_or_refused_and_never_crashes():
    draw = random.Random(0)
    marks = [*'<>=≤{},"#()-→\n \t', " or ", " is ", " in ", " not ", "otherwise", "0", "a", ""]
    refused = 0
    for seed in range(600):
        model = random_model(seed % 20)
        text = to_outline(model).split("\n\n")[1]
        at = draw.randrange(len(text))
        try:
            damaged = text[:at] + draw.choice(marks) + text[at + draw.randint(0, 4) :]
            parse_tree(read_outline(damaged), model.features)
        except OutlineError:
            refused += 1
    assert 100 < refused < 600


def test_a_decision_against_a_direction_or_order_is_refused():
    written = parse("income < 3 -> approved\notherwise -> referred")
    check_directions(written, FEATURES, {"income": -1}, {})
    with pytest.raises(OutlineError, match="approved at line 1 would be referred at line 2"):
        check_directions(written, FEATURES, {"income": 1}, {})
    with pytest.raises(OutlineError, match="from worst to best, is car, home"):
        check_directions(
            parse(two_way("purpose is home")), FEATURES, {}, {"purpose": ("car", "home")}
        )


@pytest.mark.parametrize(
    "text",
    [
        two_way("work is unemployed"),
        "work is employed -> approved\notherwise -> declined",
        "work is employed -> declined\nwork is unemployed -> approved",
        two_way("score < 5"),
        "score < 5 -> approved\notherwise -> declined",
    ],
)
def test_a_protected_value_goes_the_best_way(text):
    written = with_spared_placed(parse(text), FEATURES, {}, {})
    check_directions(written, FEATURES, {}, {})
    assert ends(written, work="retired", score="-7") == "approved"


@pytest.mark.parametrize("make", [random_model, banded_model, no_file_model])
def test_an_exported_tree_reads_back_unedited_and_sends_every_value_the_same_way(make):
    for seed in range(150):
        model, draw = Model(convert(to_builtins(make(seed).content), Content)), random.Random(seed)
        outline = read_outline(to_outline(model))
        assert outline.origin.version == model.version
        written = parse_tree(outline, model.features)
        assert not any(node.by_hand for node in written.nodes())
        alone = parse_tree(outline._replace(origin=None), model.features)
        leaves = {leaf.line: leaf.source for leaf in written.leaves()}
        for _ in range(30):
            values = {
                name: draw.choice([*one.input.levels, *[draw.random() * 4] * 3 * (name != "k")])
                for name, one in model.features.items()
            }
            node, at = model.tree, alone
            while node.split:
                node = node.split.left if _left(node.split.question, values) else node.split.right
            while at.question:
                at = at.sides[not _left(at.question, values)]
            assert leaves[at.line] == node


def _left(question, values):
    value, cut = values[question.feature], question.threshold
    return value in question.left or (isinstance(value, float) and cut is not None and value < cut)


ODD = [
    "a < b",
    "x#1",
    'say "hi"',
    "in",
    "a or b",
    "2020",
    "a -> b",
    "{a, b}",
    "otherwise",
    "é \\ ß",
]
ODD += ["“a”", "not provided", "blank", "a (b)", "a:", "exported from 1: x", "a\u2028b", "-9", "5%"]


@pytest.mark.parametrize("odd", ODD)
def test_any_name_and_any_category_can_be_stated(odd):
    tree = ask(odd, 7.0, ask("k", None, BAD, GOOD, (odd,)), GOOD, (None,))
    model = build(tree, number(odd, levels=(None,)), category("k", odd, "plain", None))
    outline = read_outline(to_outline(model))._replace(origin=None)
    assert parse_tree(outline, model.features).tree().questions() == tree.questions()
