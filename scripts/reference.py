"""Write the parts of the manual that come from the code. `make docs` runs this."""

import json
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
from msgspec import inspect

from loantree.model_file import ModelFile
from loantree.policy import Policy
from loantree.policy.rules import PolicyRule
from loantree_service.cli import main

DOCS = Path(__file__).parents[1] / "docs"
NOTE = "<!-- Written by `make docs`. -->"


def commands(group: click.Group, path: str = "loantree") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def commands_page() -> str:
    lines = [
        f"# Commands\n\n{NOTE}\n",
        "To see what a command's options mean, with an example, add `--help`:\n",
        "```sh\nloantree train --help\n```\n",
    ]
    for name, command in commands(main):
        usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))[1:]])
        summary = " ".join(command.help.split("\n\n")[0].split())
        options = [f"`{one.opts[0]}`" for one in command.params if isinstance(one, click.Option)]
        lines.append(" ".join([f"- **`{usage}`**", summary, *options]))
    return "\n".join(lines) + "\n"


def policy_page() -> str:
    policy = inspect.type_info(Policy)
    lines = [
        f"# Policy keys\n\n{NOTE}\n",
        "Look up any key of a [policy](policy.md) here. These may come before the first table:\n",
        *(_key(field) for field in policy.fields if _is_described(field)),
        "\n## Every rule\n",
        *map(_key, inspect.type_info(PolicyRule).fields),
    ]
    for field in policy.fields:
        if not _is_described(field):
            lines += _table(field)
    return "\n".join(lines) + "\n"


def _is_described(field: inspect.Field) -> bool:
    """A key is. A table is not, and has its class's docstring instead."""
    return isinstance(field.type, inspect.Metadata)


def _table(field: inspect.Field) -> list[str]:
    match field.type:
        case inspect.DictType(value_type=table):
            title = f"[{field.name}.NAME]"
        case inspect.VarTupleType(item_type=table):
            title = f"[[{field.name}]]"
        case inspect.UnionType(types=(table, _)) | table:
            title = f"[{field.name}]"
    inherited = getattr(table.cls.__base__, "__struct_fields__", ())
    keys = [_key(one) for one in table.fields if one.name not in inherited]
    return [f"\n## `{title}`\n", _summary(table) + "\n" * bool(keys), *keys]


def _summary(table: inspect.StructType) -> str:
    return table.cls.__doc__.split("\n\n")[0]


def _key(field: inspect.Field) -> str:
    if not _is_described(field):
        return f"- `{field.name}`: {_summary(field.type)}"
    line = f"- `{field.name}`: {field.type.extra_json_schema['description']}"
    kinds = getattr(field.type.type, "types", [field.type.type])
    choices = [v for kind in kinds if isinstance(kind, inspect.LiteralType) for v in kind.values]
    if choices:
        line += f" ({', '.join(f'`{choice}`' for choice in choices)})"
    for kind in kinds:
        if isinstance(kind, inspect.IntType) and kind.le:
            line += f" ({kind.ge} to {kind.le})"
    if isinstance(field.default, str | int) and field.default:
        line += f" The default is `{field.default}`."
    return line


def model_schema() -> str:
    return json.dumps(msgspec.json.schema(ModelFile), indent=1, ensure_ascii=False) + "\n"


GENERATED = {
    "commands.md": commands_page,
    "policy-keys.md": policy_page,
    "model.schema.json": model_schema,
}

if __name__ == "__main__":
    for name, write in GENERATED.items():
        (DOCS / name).write_text(write(), encoding="utf-8")
