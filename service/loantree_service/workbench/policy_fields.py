"""The fields of the policy's forms, between their text and the policy's values."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any

from loantree import FieldsError
from loantree.values import parse_number, plain

MOST_CONDITIONS = 10
COMPARISONS = ("below", "at_most", "above", "at_least")
_TESTS = (*COMPARISONS, "one_of", "none_of")


class Typed:
    """Reads a form's text, and gathers what is wrong with each field until `check`."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values, self.faults = values, dict[str, str]()

    def check(self) -> None:
        if self.faults:
            raise FieldsError(self.faults)

    def text(self, field: str, needed: str = "") -> str | None:
        """`needed` is what to say if it is empty."""
        if not (text := self.values.get(field, "").strip()) and needed:
            self.faults[field] = needed
        return text or None

    def name(self, field: str, needed: str = "") -> str | None:
        """On one line."""
        text = self.text(field, needed)
        if text and (len(text) > 500 or not " ".join(text.split()).isprintable()):
            self.faults[field] = "write this in ordinary letters, 500 at most"
        return text and " ".join(text.split())

    def number(self, field: str, needed: str = "") -> float | None:
        """As people write it: $25,000 or 7.5%."""
        if not (text := self.text(field, needed)):
            return None
        written = parse_number(text, ".") if len(text) < 40 else None
        if not written or text[0] in "<>≤≥" or not abs(written.value) <= 1e15:
            self.faults[field] = "enter a number, such as 2,500 or 0.4"
            return None
        return tidy(written.value)

    def share(self, field: str, needed: str = "") -> float | None:
        """Typed in percent."""
        if (percent := self.number(field, needed)) is None:
            return None
        if not 0 <= percent <= 100:
            self.faults[field] = "enter a percentage from 0 to 100"
        return tidy(percent / 100)

    def labels(self, field: str, needed: str = "") -> list[str]:
        """Parted by commas or lines. One that holds a comma is in quotes."""
        text = io.StringIO(self.text(field, needed) or "", newline=None)
        try:
            cells = [
                cell.strip() for row in csv.reader(text, skipinitialspace=True) for cell in row
            ]
        except csv.Error:
            self.faults[field], cells = "part the values with commas", []
        if needed and not any(cells):
            self.faults.setdefault(field, needed)
        return list(dict.fromkeys(filter(None, cells)))

    def conditions(self, prefix: str = "") -> dict[str, Any]:
        """A rule's keys for them, with None for those that it must not have."""
        rows = (self._condition(f"{prefix}c{row}-") for row in range(MOST_CONDITIONS))
        found = [one for one in rows if one]
        stated = found[0] if len(found) == 1 else {"all": found or None}
        return dict.fromkeys(("input", *_TESTS, "all")) | stated

    def _condition(self, prefix: str) -> dict[str, Any] | None:
        """Clearing its input takes a condition away."""
        name, test = self.text(f"{prefix}input"), self.text(f"{prefix}test")
        field = f"{prefix}value"
        if not name:
            if self.text(field) and not self.text(f"{prefix}was"):
                self.faults[f"{prefix}input"] = "choose what this tests"
            return None
        if test in ("yes", "no"):
            return {"input": name, "one_of": [test == "yes"]}
        if test in ("one_of", "none_of"):
            return {"input": name, test: self.labels(field, "list the values, with commas between")}
        if test not in COMPARISONS:
            self.faults[f"{prefix}test"] = "choose a test"
            return None
        limit = self.number(field, "enter the limit")
        if limit is None and self.text(field):
            self.faults[field] += ". For a category, choose “is one of”"
        return {"input": name, test: limit}


def tidy(number: float) -> float:
    """Without the error of a change of scale, and whole where it can be."""
    number = float(f"{number:.15g}")
    return int(number) if number.is_integer() else number


def number_text(number: float | None, scale: float = 1) -> str:
    return "" if number is None else plain(float(tidy(number * scale)), ",")


def labels_text(labels: Iterable[Any]) -> str:
    cells = (str(one).lower() if isinstance(one, bool) else str(one) for one in labels)
    return ", ".join(
        '"{}"'.format(one.replace('"', '""')) if "," in one or '"' in one else one for one in cells
    )


def condition_fields(rule: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """The fields that `Typed.conditions` reads back."""
    fields: dict[str, str] = {}
    for row, one in enumerate(rule.get("all") or [rule] * bool(rule.get("input"))):
        test = next(key for key in _TESTS if one.get(key) not in (None, []))
        value = number_text(one[test]) if test in COMPARISONS else labels_text(one[test])
        if test == "one_of" and len(one[test]) == 1 and isinstance(one[test][0], bool):
            test, value = "yes" if one[test][0] else "no", ""
        own = {"input": one["input"], "was": "1", "test": test, "value": value}
        fields |= {f"{prefix}c{row}-{key}": text for key, text in own.items()}
    return fields
