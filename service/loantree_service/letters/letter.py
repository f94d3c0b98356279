"""The one letter object, from which the text, the page and the PDF are all made."""

from typing import Literal, TypeAlias

from msgspec import Struct

from loantree_service.errors import InvalidRequestError

Kind: TypeAlias = Literal["denial", "counteroffer", "incomplete"]
Style: TypeAlias = Literal["title", "heading", "paragraph", "bullets", "numbers", "lines", "inset"]


class IncompleteLetterError(InvalidRequestError):
    """A letter that must not go out. `fields` maps each lacking part to what it needs."""

    def __str__(self) -> str:
        parts: dict[str, list[str]] = {}
        for part, need in self.fields.items():
            parts.setdefault(need, []).append(part)
        lacks = (f"{', '.join(names)}: {need}" for need, names in parts.items())
        return f"The letter cannot be issued. {' '.join(lacks)}"


class Block(Struct, frozen=True):
    """Plain text, never markup. A title, heading or paragraph has one line."""

    style: Style
    lines: tuple[str, ...]


class Party(Struct, frozen=True):
    name: str
    address: tuple[str, ...]
    phone: str | None = None

    def __str__(self) -> str:
        return ", ".join([self.name, *self.address])


class Letter(Struct, frozen=True):
    """`marks` go on every page: SAMPLE, PREVIEW or neither. Only a preview has `missing` parts.

    `recipient_field` names the recipient in the request, for an error about their address.
    """

    kind: Kind
    date: str
    number: str | None
    lender: Party
    recipient: Party
    recipient_field: str
    blocks: tuple[Block, ...]
    marks: dict[str, str]
    missing: dict[str, str]
