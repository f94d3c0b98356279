"""Turns of phrase that messages, pictures and pages share."""

import re

COMPARISONS = {"<": "under {}", "<=": "{} or less", ">": "over {}", ">=": "{} or more"}

_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_.]+")


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def label_of(name: str) -> str:
    """`loan_amount` and `LoanAmount` as `Loan amount`. Capitals that form a word stay."""
    words = _BETWEEN_WORDS.sub(" ", name).split() or [name]
    text = " ".join(word.lower() if word[1:].islower() else word for word in words)
    return text[:1].upper() + text[1:]
