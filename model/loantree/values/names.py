"""Column names: tidied, unique, and matched without regard to case or spacing."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from loantree.errors import DataError
from loantree.phrases import did_you_mean
from loantree.values.parsing import LONGEST_VALUE, tidy

MOST_COLUMNS = 2000


def name_key(name: object) -> str:
    """`Loan Amount`, `loan_amount` and ` LOAN AMOUNT ` are one name."""
    return re.sub(r"[ _]+", "_", tidy(str(name)).casefold())


def tidy_names(header: Iterable[object], where: str = "the header") -> list[str]:
    """Refuses two columns that one name would match."""
    names = [tidy(str(name)) or f"Unnamed: {place}" for place, name in enumerate(header)]
    if len(names) > MOST_COLUMNS:
        raise DataError(f"{where} has {len(names):,} columns; the limit is {MOST_COLUMNS:,}")
    seen: dict[str, int] = {}
    for place, name in enumerate(names, 1):
        if len(name) > LONGEST_VALUE or not name.isprintable():
            raise DataError(
                f"{where}, column {place}: a name must be printable UTF-8 text "
                f"of at most {LONGEST_VALUE} characters"
            )
        first = seen.setdefault(name_key(name), place)
        if first != place:
            raise DataError(
                f"{where}, column {place}: duplicate name {name!r}, also in column {first}; "
                "rename or remove one of them"
            )
    return names


def match_names(wanted: Iterable[str], header: Iterable[object]) -> dict[str, int]:
    """The position in `header` of each wanted name that is there."""
    return dict(_matches(tuple(wanted), tuple(map(str, header))))


@lru_cache(maxsize=32)
def _matches(wanted: tuple[str, ...], header: tuple[str, ...]) -> dict[str, int]:
    places = {name_key(name): place for place, name in enumerate(tidy_names(header))}
    return {name: places[key] for name in wanted if (key := name_key(name)) in places}


def find_columns(wanted: Collection[str], header: Iterable[object]) -> dict[str, int]:
    """The position in `header` of each wanted name, all of which must be there."""
    names = [str(name) for name in header]
    places = match_names(wanted, names)
    if missing := [f"{name!r}{did_you_mean(name, names)}" for name in wanted if name not in places]:
        raise DataError(f"the table lacks a column that the model needs: {', '.join(missing)}")
    return places
