"""Fills a passage or template in Jinja's sandbox, and reads the result as blocks.

A mark at the start of a line gives its style, and a blank line ends a block. Only the template's
own text can do either: a value is put on one line, behind a guard that no mark starts with.
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from itertools import groupby

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from loantree_service.letters.letter import Block, Style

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

    def __format__(self, _: str) -> str:
        return f"\n\n{self._filled}\n\n"

    def says(self, fact: str) -> bool:
        """Whether `fact` is here as whole words, in any case."""
        text = " ".join(line for block in self.blocks for line in block.lines)
        return bool(re.search(rf"(?<!\w){re.escape(tidy(fact))}(?!\w)", text, re.IGNORECASE))


def fill(source: str, values: Mapping[str, object]) -> Passage:
    return Passage(_compile(source).render(values))


def tidy(text: str) -> str:
    """One line with single spaces, and each accent joined to its letter."""
    return unicodedata.normalize("NFC", " ".join(_CONTROLS.sub(" ", text).split()))


def _escape(value: object) -> str:
    if isinstance(value, Passage):
        return format(value)
    return GUARD + ("" if value is None else tidy(str(value)))


@lru_cache(maxsize=128)
def _compile(source: str) -> Template:
    sandbox = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined, finalize=_escape, trim_blocks=True, lstrip_blocks=True
    )
    return sandbox.from_string(source)


def _styled(line: str) -> tuple[Style | None, str]:
    line = line.lstrip()
    style = MARKS.get(line[:2])
    text = tidy((line[2:] if style else line).replace(GUARD, ""))
    return (style or "paragraph") if text else None, text


def _read(filled: str) -> tuple[Block, ...]:
    blocks = []
    for style, run in groupby(map(_styled, filled.split("\n")), key=lambda line: line[0]):
        lines = tuple(text for _, text in run)
        if style in ("title", "heading", "paragraph"):
            lines = (" ".join(lines),)
        if style:
            blocks.append(Block(style, lines))
    return tuple(blocks)
