"""What every table of a policy is made of."""

import json
import re
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

Text: TypeAlias = Annotated[str, Meta(min_length=1, max_length=500)]
Meaning: TypeAlias = Annotated[str, Meta(max_length=500)]
"""What a code stands for. It is empty until the lender says."""
Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
Number: TypeAlias = Annotated[float, Meta(ge=-1e15, le=1e15)]
Positive: TypeAlias = Annotated[float, Meta(gt=0, le=1e15)]
Line: TypeAlias = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"\S")]
Label: TypeAlias = str | bool | int | float
HmdaCode: TypeAlias = Annotated[int, Meta(ge=1, le=9)]
DateOrder: TypeAlias = Literal["month-first", "day-first"]


def about(description: str) -> Meta:
    """What a key is for, as the manual and the model file's schema give it."""
    return Meta(description=description)


class Section(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A ValueError raised in `__post_init__` is reported with the name of its table."""

    def given(self, *keys: str) -> list[str]:
        """Those of `keys` that the policy states."""
        return [key for key in keys if getattr(self, key) not in (None, ())]


def toml_key(name: str) -> str:
    """The name as a policy file must write it."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
