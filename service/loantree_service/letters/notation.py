"""Fills a passage or template in Jinja's sandbox, and reads the result as blocks.

A mark at the start of a line gives its style, and a blank line ends a block. Only the template's
own text can do either: a value is put on one line, behind a guard that no mark starts with.
"""

import re
import unicodedata
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from loantree_service.letters.letter import Block, Style
from loantree_service.letters.sandbox import names_in, render
from loantree_service.text import is_blank, visible

GUARD = "\0"
MARKS: dict[str, Style] = {
    "= ": "title",
    "# ": "heading",
    "- ": "bullets",
    "+ ": "numbers",
    "| ": "lines",
    "> ": "inset",
}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")


class Passage:
    """Filled text. Placed in a template, it keeps its blocks."""

    def __init__(self, filled: str = "") -> None:
        self._filled = filled
        self.blocks = _read(filled)

    def __bool__(self) -> bool:
        return bool(self.blocks)

    def __repr__(self) -> str:
        return f"Passage({self._filled!r})"

    def __format__(self, _: str) -> str:
        return f"\n\n{self._filled}\n\n"

    def says(self, fact: str) -> bool:
        """Whether `fact` is here as whole words, in any case."""
        text = " ".join(line for block in self.blocks for line in block.lines)
        return bool(re.search(rf"(?<!\w){re.escape(tidy(fact))}(?!\w)", text, re.IGNORECASE))


def fill(source: str, values: Mapping[str, object]) -> Passage:
    return Passage(render(source, values, _escape))


def fill_for_each(source: str, values: Mapping[str, Any], one: str, many: str) -> Passage:
    """Wording that knows of only `one` is repeated for each of `many`, so that all are named."""
    if len(values[many]) == 1 or names_in(source) & {one, many} != {one}:
        return fill(source, values)
    filled = (render(source, {**values, one: each}, _escape) for each in values[many])
    return Passage("\n\n".join(filled))


def tidy(text: str) -> str:
    """One line with single spaces, and each accent joined to its letter."""
    return unicodedata.normalize("NFC", " ".join(visible(_CONTROLS.sub(" ", text)).split()))


def _escape(value: object) -> str:
    if isinstance(value, Passage):
        return format(value)
    return GUARD + ("" if value is None else tidy(str(value)))


def _styled(line: str) -> tuple[Style | None, str]:
    line = line.lstrip()
    style = MARKS.get(line[:2])
    text = tidy((line[2:] if style else line).replace(GUARD, ""))
    return None if is_blank(text) else style or "paragraph", text


def _read(filled: str) -> tuple[Block, ...]:
    blocks = []
    for style, run in groupby(map(_styled, filled.split("\n")), key=lambda line: line[0]):
        lines = tuple(text for _, text in run)
        if style in ("title", "heading", "paragraph"):
            lines = (" ".join(lines),)
        if style:
            blocks.append(Block(style, lines))
    return tuple(blocks)
