"""The last line of an exported outline: the model that it came from, packed."""

import base64
import re
import zlib
from functools import lru_cache

from loantree import model_file
from loantree.errors import ModelError, OutlineError
from loantree.model import Model

LEAD = "exported from "
LARGEST = 2**26
"""Bytes, unpacked."""

_LINE = re.compile(rf"{LEAD}\w+:\s*(\S*)")


@lru_cache(maxsize=2)
def origin_line(model: Model) -> str:
    packed = zlib.compress(model_file.encode(model.content, None, None), 9)
    return f"{LEAD}{model.version}: {base64.b64encode(packed).decode()}"


def is_origin(text: str) -> bool:
    return bool(_LINE.fullmatch(text))


@lru_cache(maxsize=4)
def _unpacked(packed: str) -> Model:
    """Remembered, since each edit of an outline is read with the same last line."""
    data = zlib.decompressobj().decompress(base64.b64decode(packed, validate=True), LARGEST)
    return Model.from_json(data)


def read_origin(text: str, line: int) -> Model | None:
    """None if it is another kind of line."""
    if not (found := _LINE.fullmatch(text)):
        return None
    try:
        return _unpacked(found[1])
    except (ValueError, zlib.error, ModelError) as error:
        raise OutlineError.at(
            line,
            "this record of the exported model is damaged. Copy the line again from a new export, "
            "or delete it and start from the model's own file",
        ) from error
