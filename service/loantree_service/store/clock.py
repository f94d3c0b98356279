"""Times as stored, and decision ids, which sort by time."""

import os
import random
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# Ids need to be distinct, not secret, and this generator makes no system call.
_random = random.Random()
os.register_at_fork(after_in_child=_random.seed)


def now() -> datetime:
    return datetime.now(UTC)


def stamp(moment: datetime) -> str:
    """RFC 3339 in UTC at a fixed width: it sorts as text, and no database can drop its offset."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def id_floor(moment: datetime) -> str:
    """The start of every id made at `moment`, so a range of dates is a range of ids."""
    milliseconds, rest = divmod(max(0, (moment - _EPOCH) // _MICROSECOND), 1000)
    return f"{milliseconds >> 16:08x}-{milliseconds & 0xFFFF:04x}-7{rest:03x}"


def new_ids(moment: datetime, count: int) -> list[str]:
    """Ascending version 7 UUIDs (RFC 9562)."""
    prefix = f"{id_floor(moment)}-{0x8000 | _random.getrandbits(14):04x}"
    first = _random.getrandbits(47)
    return [f"{prefix}-{number:012x}" for number in range(first, first + count)]
