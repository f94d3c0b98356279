"""An outline's lines, nested by their indentation, before any input is looked up."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from loantree.decision import Verdict
from loantree.errors import OutlineError
from loantree.model import Model
from loantree.outline.origin import is_origin, read_origin
from loantree.phrases import did_you_mean

LeafWord: TypeAlias = Verdict | Literal["cutoff", "grow"]

MOST_LEAVES = 1024
MOST_DEPTH = 32
LONGEST = 4_000_000
"""Characters in an outline."""
LONGEST_LINE = 20_000
LINE_END = re.compile("\r\n|\r|\n")
NOTE = "#:"
"""Begins a comment that was printed, and not written by a person."""
ASIDE, AFRESH = "rows kept aside", "count afresh"

_LEAF_WORDS: dict[str, LeafWord] = {
    "approved": "approved",
    "approve": "approved",
    "declined": "declined",
    "decline": "declined",
    "referred": "referred",
    "refer": "referred",
    "cutoff": "cutoff",
    "grow": "grow",
}
_CHOICES = "approved, declined, referred, cutoff or grow"
_QUOTED_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"|“[^“”]*+”|#.*')
_MASK = re.compile("\0([0-9]+)\0")
_ARROW = re.compile("→|⟶|\uf0e0|(?<!-)-+>|=>")
_BARE = re.compile(r"[\w$+-][\w .%/&+$'-]*")
_KEYWORDS = {"is", "in", "or", "not", "and", "otherwise", "else", "everyone", "blank", "provided"}


@dataclass
class Line:
    """One branch. In `text`, each quotation is masked, so that nothing in it reads as syntax."""

    number: int
    text: str
    quotations: list[str]
    ending: LeafWord | None
    below: list["Line"] = field(default_factory=list)

    def fault(self, why: str) -> OutlineError:
        return OutlineError.at(self.number, why)

    def unmasked(self, part: str) -> str:
        return _MASK.sub(lambda found: self.quotations[int(found[1])], part.strip())


class Outline(NamedTuple):
    """The branches of the first question, and the model that the text was exported from.

    `aside` says that the rows which `kept_aside` picks did not guide the edits. With `afresh`, the
    origin's probabilities and cutoff hold only for its own rows: any others are counted anew.
    """

    lines: list[Line]
    origin: Model | None = None
    aside: bool = False
    afresh: bool = False

    @property
    def grows(self) -> bool:
        return any(line.ending == "grow" for line in with_those_below(self.lines))


def with_those_below(lines: Sequence[Line]) -> Iterator[Line]:
    for line in lines:
        yield line
        yield from with_those_below(line.below)


def parted(whole: str) -> tuple[str, str]:
    """A line's text, and its comment."""
    comments = (one.start() for one in _QUOTED_OR_COMMENT.finditer(whole) if one[0][0] == "#")
    start = next(comments, len(whole))
    return whole[:start], whole[start:]


def text_of_line(outline: str, number: int) -> str:
    """Less its comment."""
    return parted(LINE_END.split(outline)[number - 1])[0].strip()


def is_footer(text: str) -> bool:
    """Whether a line, less its comment, is about the tree and not a part of it."""
    return text in (ASIDE, AFRESH) or is_origin(text)


def quoted(text: str) -> str:
    """A name or category, in quotation marks if it could be read as anything else."""
    words = text.casefold().split(" ")
    if _BARE.fullmatch(text) and all(words) and _KEYWORDS.isdisjoint(words):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


@lru_cache(maxsize=2)
def read_outline(text: str | bytes) -> Outline:
    """Raises OutlineError, which names the line. The result is shared, and must not be changed."""
    if len(text) > LONGEST:
        raise OutlineError.at(1, f"an outline may be at most {LONGEST:,} characters long")
    top, origin, leaves = Line(0, "", [], None), None, 0
    path, stated = [(-1, top)], set()
    for number, whole in enumerate(LINE_END.split(_decoded(text)), 1):
        if packed := read_origin(whole.strip(), number):
            origin = packed
        elif (line := _line(whole, number)) and not line.ending and line.text in (ASIDE, AFRESH):
            stated.add(line.text)
        elif line:
            _attach(line, len(whole[: -len(whole.lstrip())].expandtabs(4)), path)
            if (leaves := leaves + bool(line.ending)) > MOST_LEAVES:
                raise line.fault(f"a tree may have at most {MOST_LEAVES:,} leaves")
    if not top.below:
        raise OutlineError.at(1, "there is no tree here; the smallest is `everyone -> grow`")
    _check_ended(path[-1][1])
    return Outline(top.below, origin, ASIDE in stated, AFRESH in stated)


def _decoded(text: str | bytes) -> str:
    """As editors save it: in UTF-8, UTF-16 or Windows' own encoding."""
    if isinstance(text, str):
        return text.removeprefix("\ufeff")
    wide = text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return text.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeError:
        return text.decode("cp1252", "replace")


def _line(whole: str, number: int) -> Line | None:
    """None for a line that holds only space and comment."""
    line = Line(number, "", [], None)
    if "\0" in whole:
        raise line.fault("this is not plain text; save the outline as a .txt file")

    def masked(found: re.Match[str]) -> str:
        if (part := found[0])[0] == "#":
            return ""
        try:
            line.quotations.append(json.loads(part) if part[0] == '"' else part[1:-1])
        except ValueError:
            raise line.fault("within quotation marks, write a backslash as \\\\") from None
        return f"\0{len(line.quotations) - 1}\0"

    if len(whole) > LONGEST_LINE:
        raise line.fault(f"a line may be at most {LONGEST_LINE:,} characters long")
    if not (text := " ".join(_QUOTED_OR_COMMENT.sub(masked, whole).split())):
        return None
    if re.search('["“”]', text):
        raise line.fault("a quotation mark is not closed")
    condition, *endings = _ARROW.split(text)
    line.text = condition.strip().removesuffix(":").strip()
    if endings:
        word = line.unmasked(" ".join(endings)).casefold()
        if word not in _LEAF_WORDS:
            hint = did_you_mean(word, _LEAF_WORDS.values())
            raise line.fault(f"after the arrow, write {_CHOICES}{hint}")
        line.ending = _LEAF_WORDS[word]
    return line


def _attach(line: Line, indent: int, path: list[tuple[int, Line]]) -> None:
    """`path` leads to the line before, with the indentation of each line on the way."""
    if indent <= path[-1][0]:
        _check_ended(path[-1][1])
        if indent not in dict(path):
            raise line.fault("its indentation matches no line above it")
        while path[-1][0] >= indent:
            path.pop()
    parent = path[-1][1]
    if parent.ending:
        raise line.fault(
            f"it is indented under line {parent.number}, which already ends in "
            f"`{parent.ending}`; take that ending away, or these lines"
        )
    if len(path) > MOST_DEPTH:
        raise line.fault(f"a path may have at most {MOST_DEPTH} questions")
    parent.below.append(line)
    path.append((indent, line))


def _check_ended(line: Line) -> None:
    if not line.ending:
        raise line.fault(f"it leads nowhere: indent a question under it, or add -> and {_CHOICES}")
