"""What every table of a policy has in common."""

from typing import Annotated, TypeAlias

from msgspec import Meta, Struct

Text: TypeAlias = Annotated[str, Meta(min_length=1, max_length=500)]
Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
Number: TypeAlias = Annotated[float, Meta(ge=-1e15, le=1e15)]
Positive: TypeAlias = Annotated[float, Meta(gt=0, le=1e15)]


class Section(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A ValueError raised in `__post_init__` is reported with the name of its table."""

    def given(self, *keys: str) -> list[str]:
        """Those of `keys` that the policy states."""
        return [key for key in keys if getattr(self, key) not in (None, ())]
