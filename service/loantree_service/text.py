"""What shows on paper of the text that a person typed or pasted."""

import re
import unicodedata

_NO_WIDTH = re.compile("[\xad\u180e\u200b-\u200f\u2060-\u2064\ufeff]")
_FILLERS = "\u115f\u1160\u2800\u3164\uffa0"  # letters and a symbol that are drawn as a space
# 1. 1) (1) #1 1: 1 - a. A) and bullets, but not "1.5 years", "30 - 60 days" or "A. Smith".
_LIST_MARKS = re.compile(
    r"^(?:(?:\(?\d{1,2}[.):]\)?(?!\d)|#\d[.):]?(?=\s)|\d\s*[-\u2013](?=\s*[A-Z])"
    r"|\(?[a-fA-F]\)|[a-f]\.(?=\s)|[-*\u2013\u2014](?=\s)|[\u2022\xb7])\s*)+"
)


def is_blank(text: str) -> bool:
    """Whether nothing of `text` would show on paper."""
    return all(unicodedata.category(one)[0] in "CMZ" or one in _FILLERS for one in text)


def visible(text: str) -> str:
    """Without the characters of no width that come along with pasted text."""
    return _NO_WIDTH.sub("", text)


def unnumbered(text: str) -> str:
    """An item without the number or bullet typed before it, as a letter numbers its own lists."""
    words = _LIST_MARKS.sub("", visible(text).strip())
    return "" if is_blank(words) else words
