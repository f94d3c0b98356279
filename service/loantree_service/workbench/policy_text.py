"""Changing a policy's text, with its comments and its layout kept."""

from collections.abc import Mapping
from typing import Any

import tomlkit


def with_values(text: str, values: Mapping[tuple[str, ...], Any]) -> str:
    """Each value is set at its path of keys, such as ("inputs", "income", "label").

    None removes the key.
    """
    document = tomlkit.parse(text)
    for (*above, key), value in values.items():
        table: Any = document
        for name in above:
            if name not in table and value is not None:
                table[name] = tomlkit.table()
            table = table.get(name, {})
        if value is None:
            table.pop(key, None)
        elif table.get(key) != value:
            table[key] = value
    return tomlkit.dumps(document)
