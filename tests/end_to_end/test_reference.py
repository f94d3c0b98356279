"""The generated parts of the manual are complete and current."""

import click
import msgspec
import pytest

from loantree.policy import Policy
from loantree_service.cli import main
from scripts.reference import DOCS, GENERATED, commands


@pytest.mark.parametrize("name", GENERATED)
def test_a_generated_file_is_current(name):
    assert (DOCS / name).read_text(encoding="utf-8") == GENERATED[name](), "run `make docs`"


def test_every_command_has_an_example_and_explains_its_options():
    found = dict(commands(main))
    assert [name for name, command in found.items() if name not in command.help] == []
    options = [(name, one) for name, command in found.items() for one in command.params]
    assert [
        (n, one.name) for n, one in options if isinstance(one, click.Option) and not one.help
    ] == []


def test_every_policy_key_has_a_description():
    """A key that holds tables may leave that to their class's docstring."""
    tables = msgspec.json.schema(Policy)["$defs"]
    assert [name for name, table in tables.items() if "description" not in table] == []
    keys = [(name, *one) for name, table in tables.items() for one in table["properties"].items()]
    bare = [(n, key) for n, key, one in keys if "description" not in one and "$ref" not in str(one)]
    assert bare == []
