import json
import random
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest

from loantree_service.workbench.policy_text import with_entry_moved, with_values

BOOK = (Path(__file__).parents[3] / "data" / "book.toml").read_text()
DRAFTED = """\
# Drafted from a file.

[data]
drop = [
    "grade",  # not known yet
    "paid",  # gives the outcome away
]

[cutoff]  # choose one
# probability = 0.8     # approve from this chance up
# cost_ratio = 4

[inputs.income]
label = "Income"
# min = 0

# A knock-out declines before the tree is asked.
# [[knockouts]]
# name = "Too young"

# Who we are
[lender]
"""
ODD = [
    BOOK,
    DRAFTED,
    "",
    "# only a comment",
    """\
inputs.income.label = 'Income # [monthly'  # dotted
inputs.debt = { min = 0, codes = { "-9" = "none" } }
cutoff = { probability = 0.8 }
knockouts = [  # inline
  { name = "Young", input = "age", below = 18 },  # law
  # ours
  { name = "Late", all = [{ input = "late", above = 1 }] }
]
data.drop = ["a", # first
  "b"]
""",
    '''\
[[tiers]]  # best
name = """A
[[tiers]]
# no comment"""
[[tiers.rates]]
max_term = 36
[[tiers.rates]]  # long
max_term = 60
[inputs."a.b = c"]
bands."50%" = { above = 50 }
[inputs.income.codes]
"-9" = "none"
# second best
[[tiers]]
name = "B"
[inputs]
debt.min = 0
  [ cutoff ]
  grey_band = [ 0.7, 0.8, ]
[[tiers]]
name = "C"''',
]


def test_a_new_key_goes_under_the_comment_that_suggests_it():
    text = with_values(DRAFTED, {("cutoff", "probability"): 0.9, ("inputs", "income", "max"): 9})
    assert "from this chance up\nprobability = 0.9\n# cost_ratio" in text
    assert 'label = "Income"\nmax = 9\n# min' in text


def test_new_tables_go_among_their_kind_with_no_empty_parent():
    values = {("knockouts", 0): {"name": "Late"}, ("inputs", "Late pay", "type"): "flag"}
    assert with_values(DRAFTED, values | {("product",): "auto"}) == DRAFTED.replace(
        "# Who", '[inputs."Late pay"]\ntype = "flag"\n\n[[knockouts]]\nname = "Late"\n\n# Who'
    ).replace("[data]", 'product = "auto"\n\n[data]')
    assert with_values("", {("inputs", "age", "min"): 0}) == "[inputs.age]\nmin = 0\n"


def test_a_list_keeps_the_comments_of_the_items_that_stay():
    text = with_values(DRAFTED, {("data", "drop"): ["paid", "zip"]})
    assert 'drop = [\n    "paid",  # gives the outcome away\n    "zip",\n]' in text


def test_a_changed_value_keeps_its_comment_and_an_equal_one_its_spelling():
    text = with_values(BOOK, {("cutoff", "cost_ratio"): 5, ("tiers", 0, "max_amount"): 40000.0})
    assert text == BOOK.replace("cost_ratio = 4", "cost_ratio = 5")


def test_comments_move_and_go_with_their_own_entry():
    first, second = '# law\n[[tiers]]\nname = "A"\n', '# ours\n[[tiers]]\nname = "B"  # b\n'
    rest = "# Who we are\n[lender]\n"
    text = f"{first}\n{second}\n{rest}"
    assert with_entry_moved(text, "tiers", 0, 1) == f"{second}\n{first}\n{rest}"
    assert with_values(text, {("tiers", 0): None}) == f"{second}\n{rest}"
    assert with_values(text, {("tiers", 1): None}) == f"{first}\n{rest}"


def _value(rng):
    text = "".join(rng.choices("a \"'\\#[]{}=\n\t\x1b\x7fé😀\u2028", k=rng.randrange(6)))
    return rng.choice([text, True, 1, -2.5, 1e-9, [text, 1], ["a", "b", "paid"], {text: 1}])


def _edit(rng, data):
    name = rng.choice(["income", "debt", "a.b = c", "new\x7f"])
    table = rng.choice(["knockouts", "tiers"])
    count = len(data.get(table, []))
    entry = {"name": _value(rng), "rates": [{"max_term": 1}] * rng.randrange(4)}
    edits = [
        (("product",), "auto"),
        (("cutoff",), {"probability": 0.5}),
        (("cutoff", rng.choice(["probability", "grey_band"])), _value(rng)),
        (("data", "drop"), rng.sample(["a", "b", "grade", "paid", "\x1b"], rng.randrange(5))),
        (("inputs", name), {"label": _value(rng), "codes": {"-9": "x"}}),
        (("inputs", name, rng.choice(["label", "min"])), _value(rng)),
        (("inputs", name, rng.choice(["codes", "bands"]), rng.choice(["-9", "50%"])), _value(rng)),
        ((table, rng.randint(0, count)), entry),
        ((table,), [entry] * rng.randrange(3)),
        *[((table, rng.randrange(count or 1), "name"), _value(rng))] * bool(count),
    ]
    path, value = rng.choice(edits)
    return path, None if rng.random() < 0.3 and path[-1] != "name" else value


def _apply(data, path, value):
    for key, following in pairwise(path):
        empty = [] if isinstance(following, int) else {}
        data = data[key] if isinstance(key, int) else data.setdefault(key, empty)
    if isinstance(data, list):
        data[path[-1] : path[-1] + 1] = [] if value is None else [value]
    elif value is None:
        data.pop(path[-1], None)
    else:
        data[path[-1]] = value


def _stated(data):
    """Without what is empty."""
    if isinstance(data, list):
        return list(map(_stated, data))
    if isinstance(data, dict):
        found = {key: _stated(data[key]) for key in sorted(data)}
        return {key: one for key, one in found.items() if one not in (None, {}, [])}
    return data


@pytest.mark.parametrize("seed", range(60))
def test_any_edits_give_what_they_give_on_the_parsed_tables(seed):
    rng = random.Random(seed)
    newline = rng.choice(["\n", "\r\n"])
    text = ODD[seed % len(ODD)].replace("\n", newline)
    for _ in range(15):
        expected, before = tomllib.loads(text), text
        if len(tiers := expected.get("tiers", [])) > 1 and rng.random() < 0.3:
            place, to = rng.sample(range(len(tiers)), 2)
            tiers.insert(to, tiers.pop(place))
            text, touched = with_entry_moved(text, "tiers", place, to), set()
        else:
            edits = {}
            for _ in range(rng.randint(1, 3)):
                path, value = _edit(rng, expected)
                if path not in edits:
                    edits[path] = value
                    _apply(expected, path, json.loads(json.dumps(value)))
            text, touched = with_values(text, edits), {path[0] for path in edits}
        assert repr(_stated(tomllib.loads(text))) == repr(_stated(expected))
        if "\r\n" in before:
            assert "\n" not in text.replace("\r\n", "")
        for table, comment in _COMMENTS:
            assert comment in text or comment not in before or table in touched


_COMMENTS = [
    ("", "# Drafted from a file."),
    ("", "# Who we are"),
    ("", "# A knock-out declines"),
    ("", "# Monthly debt payments, with"),
    ("tiers", "# The rate sheet, best first"),
    ("tiers", "# second best"),
    ("tiers", "# long"),
    ("knockouts", "# ours"),
    ("cutoff", "# cost_ratio = 4"),
    ("data", "# not known yet"),
    ("inputs", "# min = 0"),
    ("inputs", "# dotted"),
]
