"""Carrying a person's own comments from one outline to the next."""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from loantree.outline.lines import LINE_END, NOTE, is_footer, parted

_OWN = re.compile(rf"(?:^| )(?!{NOTE})#.*?(?= +{NOTE}|$)")


class _Comments(NamedTuple):
    above: list[str]
    beside: list[str]


def with_comments_of(old: str, new: str) -> str:
    """`new` has no comments of its own. Those of a line that has gone move to the next line."""
    heading, branches, comments = _comments_in(old)
    lines = LINE_END.split(new)
    places = [at for at, line in enumerate(lines) if _branch(line)]
    now = [_branch(lines[at]) for at in places]
    moved: dict[int, _Comments] = defaultdict(lambda: _Comments([], []))
    for _, first, end, new_first, new_end in _opcodes(branches, now) if comments else ():
        for was, at in zip_longest(range(first, end), range(new_first, new_end)):
            if was in comments:
                to = moved[new_end if at is None else at]
                to.above.extend(comments[was].above)
                (to.above if at is None else to.beside).extend(comments[was].beside)
    if last := comments.get(len(branches)):
        moved[len(now)].above.extend(last.above)
    for at, (above, beside) in sorted(moved.items(), reverse=True):
        place = places[at] if at < len(places) else places[-1] + 1
        text, note = parted(lines[place])
        if beside:
            lines[place] = "  ".join(filter(None, [text.rstrip(), *beside, note]))
        lines[place:place] = [text[: len(text) - len(text.lstrip())] + one for one in above]
    return "\n".join([*heading, *lines])


def _opcodes(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    return [*SequenceMatcher(None, old, new, autojunk=len(new) > 500).get_opcodes()]


def _branch(line: str) -> str:
    """With its indentation. Empty for any other kind of line."""
    text = parted(line)[0].rstrip()
    return "" if is_footer(text.strip()) else text


def _comments_in(outline: str) -> tuple[list[str], list[str], dict[int, _Comments]]:
    """Those that head it, its branches, and the comments of each branch by its place."""
    heading, branches, found = list[str](), list[str](), dict[int, _Comments]()
    for line in LINE_END.split(outline):
        text, own = _branch(line), [one.strip() for one in _OWN.findall(parted(line)[1])]
        if own:
            comments = found.setdefault(len(branches), _Comments([], []))
            (comments.beside if text else comments.above).extend(own)
        elif not (text or branches) and found:
            heading += found.pop(0).above
        branches += [text] if text else []
    return heading, branches, found
