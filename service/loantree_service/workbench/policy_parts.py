"""Each part of a policy that has a form: what its fields show, and the text that they make."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, ClassVar

from loantree import PolicyError
from loantree.policy import policy_in
from loantree.values import name_key
from loantree_service.workbench.policy_fields import (
    Typed,
    condition_fields,
    labels_text,
    number_text,
    tidy,
)
from loantree_service.workbench.policy_text import Path, value_at, with_entry_moved, with_values

MOST_TIERS, MOST_TERMS, MOST_SUMMED = 20, 40, 12
WAYS = ("probability", "approval_rate", "max_bad_rate", "cost_ratio")
NOUNS = {
    "knockouts": "knock-out",
    "referrals": "referral rule",
    "adjustments": "rate adjustment",
    "inputs": "input",
    "ratios": "ratio",
    "totals": "total",
    "counteroffer": "counteroffer",
}


class Part:
    """The entry `name` of a `table`. It is new unless it `exists`."""

    template: ClassVar[str]

    def __init__(self, text: str, table: str, name: str = "") -> None:
        self.text, self.table, self.name = text, table, name
        self.tables = tomllib.loads(text)
        self.path = self._path()
        self.entry = value_at(self.tables, self.path) or {}
        self.exists = bool(self.entry)

    def _path(self) -> Path:
        return (self.table,)

    def shown(self) -> dict[str, str]:
        raise NotImplementedError

    def changed(self, typed: Typed) -> tuple[str, str]:
        """The policy's text, and what was done. Raises FieldsError."""
        raise NotImplementedError

    def removed(self) -> tuple[str, str]:
        if self.table not in NOUNS:
            raise PolicyError("that cannot be removed")
        return with_values(self.text, {self.path: None}), self._did("Removed", self.name)

    def _did(self, verb: str, name: str | None) -> str:
        return f"{verb} the {NOUNS[self.table]}" + f" “{name}”" * bool(name)

    def _saved(self, typed: Typed, values: dict[Path, Any], name: str | None) -> tuple[str, str]:
        typed.check()
        return with_values(self.text, values), self._did(
            "Changed" if self.exists else "Added", name
        )

    def _loan_shown(self) -> dict[str, str]:
        return {key: self.tables.get("data", {}).get(key, "") for key in ("amount", "term")}


def _within(path: Path, keys: dict[str, Any]) -> dict[Path, Any]:
    """Any other key, such as a reason's code, stays as it is."""
    return {(*path, key): value for key, value in keys.items()}


def _loan(typed: Typed) -> dict[Path, Any]:
    return {("data", key): typed.text(key) for key in ("amount", "term") if key in typed.values}


class Rule(Part):
    template = "rule"

    def _path(self) -> Path:
        names = [one["name"] for one in self.tables.get(self.table, [])]
        return self.table, names.index(self.name) if self.name in names else len(names)

    def shown(self) -> dict[str, str]:
        own = {key: self.entry.get(key, "") for key in ("name", "age_of_contract_in")}
        return own | {"add": number_text(self.entry.get("add"))} | condition_fields(self.entry)

    def changed(self, typed: Typed) -> tuple[str, str]:
        keys = {"name": typed.name("name", "give the rule a name"), **typed.conditions()}
        if not (keys["input"] or keys["all"]):
            typed.faults["c0-input"] = "choose what the rule tests"
        if self.table == "adjustments":
            keys["add"] = typed.number("add", "enter the points of rate")
        if self.table == "knockouts":
            keys["age_of_contract_in"] = typed.text("age_of_contract_in")
        return self._saved(typed, _within(self.path, keys), keys["name"])

    def moved(self, by: int) -> tuple[str, str]:
        place, last = int(self.path[1]), len(self.tables.get(self.table, [])) - 1
        to = min(max(place + by, 0), last) if self.exists else place
        text = with_entry_moved(self.text, self.table, place, to) if to != place else self.text
        return text, self._did("Moved", self.name) + (" up" if by < 0 else " down")


class Named(Part):
    def _path(self) -> Path:
        return self.table, self.name

    def _new_name(self, typed: Typed, name: str) -> str:
        taken = (
            one for table in ("inputs", "totals", "ratios") for one in self.tables.get(table, {})
        )
        if name and name_key(name) in map(name_key, taken):
            typed.faults["name"] = "an input, ratio or total has that name already"
        return name


class Input(Named):
    template = "input"

    def shown(self) -> dict[str, str]:
        entry = self.entry
        return {
            **{key: entry.get(key, "") for key in ("direction", "unit")},
            **{key: number_text(entry.get(key)) for key in ("min", "max")},
            "name": self.name,
            "type": entry.get("type", "number"),
            "values": labels_text(entry.get("order") or entry.get("values", [])),
            "ranked": "on" * ("order" in entry),
            "fixed": "on" * entry.get("fixed", False),
        }

    def changed(self, typed: Typed) -> tuple[str, str]:
        name = self.name or self._new_name(typed, typed.name("name", "give the input a name") or "")
        kind = typed.text("type", "choose what it holds")
        keys: dict[str, Any] = {"type": kind, "fixed": bool(typed.text("fixed")) or None}
        keys |= dict.fromkeys(("values", "order", "direction", "unit", "min", "max"))
        if kind == "category":
            listed = typed.labels("values", "list every value that it may have")
            ranked = bool(typed.text("ranked"))
            keys["order" if ranked else "values"] = listed
            if ranked and "order" in self.entry:
                keys["values"] = self.entry.get("values")
        else:
            keys["direction"] = typed.text("direction")
        if kind == "number":
            keys |= {
                "unit": typed.name("unit"),
                "min": typed.number("min"),
                "max": typed.number("max"),
            }
        return self._saved(typed, _within((self.table, name), keys), name)


class Derived(Named):
    """A ratio or a total. Its name in the policy is made from its first label, and then stays."""

    template = "derived"

    def shown(self) -> dict[str, str]:
        entry, percent = self.entry, self.entry.get("unit") == "%"
        fields = {key: entry.get(key, "") for key in ("direction", "over")}
        fields |= {"name": entry.get("label", self.name), "percent": "on" * percent}
        for row, name in enumerate(entry.get("sum", [])):
            fields[f"c{row}-input"] = name
            fields[f"c{row}-optional"] = "on" * (name in entry.get("optional", []))
            if self.table == "ratios":
                fields[f"c{row}-value"] = number_text(entry["sum"][name], 0.01 if percent else 1)
        return fields | {"positive": "on" * (not self.exists)}

    def changed(self, typed: Typed) -> tuple[str, str]:
        label = typed.name("name", f"give the {NOUNS[self.table]} a name")
        made = re.sub(r"\W+", "_", label or "").strip("_").lower() or label or ""
        name = self.name or self._new_name(typed, made)
        rows: dict[str, str] = {}
        for prefix in (f"c{row}-" for row in range(MOST_SUMMED)):
            if (one := typed.text(f"{prefix}input")) and rows.setdefault(one, prefix) != prefix:
                typed.faults[f"{prefix}input"] = "this is in the sum already"
        keys = {"label": None if label == name else label, "direction": typed.text("direction")}
        own = self._ratio(typed, rows) if self.table == "ratios" else self._total(typed, rows)
        values = _within((self.table, name), keys | own)
        if typed.text("positive"):
            values |= self._floors([*rows, *filter(None, [own.get("over")])])
        return self._saved(typed, values, label)

    def _ratio(self, typed: Typed, rows: dict[str, str]) -> dict[str, Any]:
        if not rows:
            typed.faults["c0-input"] = "choose what is divided"
        scale, unit = 100 if typed.text("percent") else 1, self.entry.get("unit")
        weights = {name: typed.number(f"{prefix}value") for name, prefix in rows.items()}
        return {
            "sum": {
                name: tidy(scale * (1 if one is None else one)) for name, one in weights.items()
            },
            "over": typed.text("over", "choose what it is divided by"),
            "unit": "%" if scale > 1 else None if unit == "%" else unit,
        }

    def _total(self, typed: Typed, rows: dict[str, str]) -> dict[str, Any]:
        if len(rows) < 2:
            typed.faults.setdefault(f"c{len(rows)}-input", "a total needs two parts or more")
        optional = [name for name, prefix in rows.items() if typed.text(f"{prefix}optional")]
        return {"sum": list(rows), "optional": optional or None}

    def _floors(self, names: list[str]) -> dict[Path, Any]:
        policy = policy_in(self.text)
        free = (
            name for name in names if policy.spec(name).min is None and name not in policy.ratios
        )
        is_payment = policy.pricing.qualifying_rate is not None
        return {
            (policy.table_of(name), name, "min"): 0
            for name in free
            if not (name == "payment" and is_payment)
        }


class Tiers(Part):
    """All in one form, since the library takes no sheet that is half changed."""

    template = "tiers"

    def shown(self) -> dict[str, str]:
        tiers: list[dict[str, Any]] = list(self.entry)
        terms = sorted({one["max_term"] for tier in tiers for one in tier.get("rates", [])})
        fields = {f"term{column}": number_text(term) for column, term in enumerate(terms)}
        for row, tier in enumerate(tiers):
            own = {key: number_text(tier.get(key)) for key in ("rate", "max_amount")}
            own |= {"name": tier["name"], "was": tier["name"], "place": str(row + 1)}
            own["min_probability"] = number_text(tier.get("min_probability"), 100)
            for one in tier.get("rates", []):
                own[f"rate{terms.index(one['max_term'])}"] = number_text(one["rate"])
            fields |= {
                f"t{row}-{key}": text for key, text in (own | condition_fields(tier)).items()
            }
        return fields | self._loan_shown()

    def changed(self, typed: Typed) -> tuple[str, str]:
        rows = [(typed.text(f"{row}was"), self._tier(typed, row)) for row in self.rows(typed)]
        typed.check()
        text, names = self.text, [tier["name"] for tier in self.entry]
        for name in [name for name in names if name not in dict(rows)]:
            text = with_values(text, {("tiers", names.index(name)): None})
            names.remove(name)
        for to, (was, keys) in enumerate(rows):
            place = names.index(was, to) if was in names[to:] else len(names)
            text = with_values(text, _within(("tiers", place), keys))
            text = with_entry_moved(text, "tiers", place, to)
            names[place : place + 1] = []
            names.insert(to, keys["name"])
        return with_values(text, _loan(typed)), "Changed the rate sheet"

    @staticmethod
    def rows(typed: Typed) -> list[str]:
        """The prefix of each tier's fields, in the order asked for. A moved one wins a tie."""
        places = {}
        for row in range(MOST_TIERS):
            own = (field for field in typed.values if field.startswith(f"t{row}-"))
            filled = [one for one in own if typed.text(one) and not one.endswith(("place", "test"))]
            if filled and not typed.text(f"t{row}-remove"):
                place = typed.number(f"t{row}-place") or row + 1
                places[f"t{row}-"] = place, place - row - 1
        return sorted(places, key=places.__getitem__)

    def _tier(self, typed: Typed, prefix: str) -> dict[str, Any]:
        rates = sorted(self._rates(typed, prefix), key=lambda one: one["max_term"] or 0)
        rate = typed.number(f"{prefix}rate", "" if rates else "enter the rate")
        return {
            "name": typed.name(f"{prefix}name", "give it a name"),
            "min_probability": typed.share(f"{prefix}min_probability"),
            **typed.conditions(prefix),
            "rate": rate,
            "rates": rates or None,
            "max_amount": typed.number(f"{prefix}max_amount"),
        }

    def _rates(self, typed: Typed, prefix: str) -> Iterator[dict[str, float | None]]:
        for column in range(MOST_TERMS):
            if (rate := typed.number(f"{prefix}rate{column}")) is not None:
                yield {"max_term": typed.number(f"term{column}", "enter the term"), "rate": rate}


class Pricing(Part):
    template = "pricing"
    keys = ("max_rate", "approval_days", "qualifying_rate")

    def shown(self) -> dict[str, str]:
        return {key: number_text(self.entry.get(key)) for key in self.keys} | self._loan_shown()

    def changed(self, typed: Typed) -> tuple[str, str]:
        values = _within(self.path, {key: typed.number(key) for key in self.keys}) | _loan(typed)
        typed.check()
        return with_values(self.text, values), "Changed the loan's terms"


class Counteroffer(Part):
    template = "counteroffer"

    def shown(self) -> dict[str, str]:
        numbers = {key: number_text(self.entry.get(key)) for key in ("minimum", "days")}
        return numbers | {"input": self.entry.get("input", self._loan_shown()["amount"])}

    def changed(self, typed: Typed) -> tuple[str, str]:
        keys = {
            "input": typed.text("input", "choose the amount or the term"),
            "minimum": typed.number("minimum", "enter the least that you would offer"),
            "days": typed.number("days", "enter how long the offer is open"),
        }
        return self._saved(typed, _within(self.path, keys), None)


class Cutoff(Part):
    """The chart's form sends only a `point`."""

    template = "cutoff"

    def shown(self) -> dict[str, str]:
        way = next((one for one in WAYS if one in self.entry), "")
        low, high = self.entry.get("grey_band", (None, None))
        shares = {"low": low, "high": high, **self.tables.get("profit", {})}
        return {
            **{key: number_text(share, 100) for key, share in shares.items()},
            **self._loan_shown(),
            "way": way,
            "value": number_text(self.entry.get(way), 1 if way == "cost_ratio" else 100),
        }

    def changed(self, typed: Typed) -> tuple[str, str]:
        values: dict[Path, Any] = _within(self.path, dict.fromkeys(WAYS))
        if "way" not in typed.values:
            point = typed.number("point", "choose a point on the chart")
            typed.check()
            values["cutoff", "probability"] = point
            return with_values(self.text, values), f"Set the cutoff at {number_text(point, 100)}%"
        if (way := typed.text("way")) in WAYS:
            read = typed.number if way == "cost_ratio" else typed.share
            values["cutoff", way] = read("value", "enter the figure")
        elif typed.text("value") and not self.shown()["way"]:
            typed.faults["way"] = "choose what the figure is"
        values["cutoff", "grey_band"] = _pair(typed, "low", "high")
        if "gain" in typed.values:
            margins = _pair(typed, "gain", "loss")
            values["profit",] = margins and {"gain": margins[0], "loss": margins[1]}
        typed.check()
        text = with_values(self.text, values | _loan(typed))
        same = tomllib.loads(text).get("cutoff", {}) == self.entry
        return text, "Changed what profit assumes" if same else "Changed the cutoff"


def _pair(typed: Typed, *fields: str) -> list[float | None] | None:
    given = any(map(typed.text, fields))
    return [typed.share(field, "fill in both, or neither") for field in fields] if given else None


class Whole(Part):
    template = "text"

    def shown(self) -> dict[str, str]:
        return {"text": self.text}

    def changed(self, typed: Typed) -> tuple[str, str]:
        """A browser ends each line with CRLF."""
        text = typed.values.get("text", "").replace("\r\n", "\n")
        return text.replace(
            "\n", "\r\n"
        ) if "\r\n" in self.text else text, "Edited the policy's text"


PARTS: dict[str, type[Part]] = {
    **dict.fromkeys(("knockouts", "referrals", "adjustments"), Rule),
    **dict.fromkeys(("ratios", "totals"), Derived),
    "inputs": Input,
    "tiers": Tiers,
    "pricing": Pricing,
    "counteroffer": Counteroffer,
    "cutoff": Cutoff,
    "text": Whole,
}
