"""Turns of phrase that messages, pictures and pages share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import pairwise

COMPARISONS = {"<": "under {}", "<=": "{} or less", ">": "over {}", ">=": "{} or more"}

_BETWEEN_WORDS = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])|(?<=[a-z])(?=\d[\d-]*[A-Z][a-z])|[_.]+"
)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def label_of(name: str) -> str:
    """`loan_amount` and `LoanAmount` as `Loan amount`. Capitals that form a word stay."""
    words = _BETWEEN_WORDS.sub(" ", name).split() or [name]
    text = " ".join(word.lower() if word[1:].islower() else word for word in words)
    return text[:1].upper() + text[1:]


def span_words(edges: Iterable[str]) -> list[str]:
    """The spans into which ascending cuts divide the numbers."""
    return [
        f"{low} to under {high}" if low and high else f"{low} or more" if low else f"under {high}"
        for low, high in pairwise(["", *edges, ""])
        if low or high
    ] or ["any number"]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A hint to append to a message, or nothing when no known name is close."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name[:200].strip().casefold(), spellings, n=1)
    return f"; did you mean {spellings[close[0]]!r}?" if close else ""
