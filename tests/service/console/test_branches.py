import re

import pytest

import loantree

STATES = [f"<b>{number}</b>" for number in range(30)]


@pytest.fixture
def live_model():
    inputs = {
        "state": {"type": "category", "values": STATES},
        "income": {"type": "number", "direction": "higher"},
    }
    listed = ", ".join(f'"{one}"' for one in STATES[:20])
    tree = f"""
state in {{{listed}}}
    income < 1000 -> declined
    otherwise -> approved
otherwise -> declined
"""
    return loantree.build({"inputs": inputs}, tree)


def test_the_tree_is_text_that_lists_every_category_and_every_leaf(look):
    page = look("/console")
    assert all(one in page.text for one in STATES)
    assert re.findall(r'data-leaf="(\d+)"', page.response.text) == ["0", "1", "2"]
