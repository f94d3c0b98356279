"""From a TOML file, and keywords laid over it, to a checked policy. Errors name table and key."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack

import msgspec
import numpy as np
from msgspec.structs import asdict

from loantree.errors import Finding, PolicyError
from loantree.phrases import did_you_mean
from loantree.policy.derived_checks import check_derived
from loantree.policy.directions import declared_directions
from loantree.policy.input_specs import InputSpec, Ratio, Total
from loantree.policy.pricing import check_tiers
from loantree.policy.section import Label, Section, toml_key
from loantree.policy.sections import Outcome, Policy

MAX_RULES = 500

_PLAINER = {
    " | null": "",
    "Object missing required field": "missing the key",
    "Expected `array`, got `object`": "write each entry under its own [[double brackets]]",
    "Expected": "expected",
    "`float` <= 1.0": "a share from 0 to 1, such as 0.7",
    "`float`": "a number",
    "`int`": "a whole number",
    "`str`": '"text in quotes"',
    "`array`": "a [list]",
    "`object`": "a table",
    "`bool`": "true or false",
}

S = TypeVar("S", bound=Section)
PolicySource: TypeAlias = Policy | Mapping[str, Any] | str | os.PathLike[str]
Labels: TypeAlias = Label | Iterable[Label]


def check_worded_codes(policy: Policy) -> None:
    """Once training has guessed its codes. A misspelt one would leave its reason unworded."""
    for name, stated in policy.inputs.items():
        codes = policy.spec(name).codes or {}
        for code in sorted(stated.reason_for.keys() - codes.keys()):
            raise PolicyError(
                f"inputs.{toml_key(name)}.reason_for: {code!r} is not one of the input's codes"
                + (did_you_mean(code, codes) or "; list it in `codes`")
            )


def load_policy(path: str | os.PathLike[str]) -> Policy:
    return parse_policy(_read_tables(path), origin=str(path))


def policy_in(text: str) -> Policy:
    """From the text of a policy file."""
    return parse_policy(_tables_in(text, "the policy"))


def _read_tables(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The file's tables, not yet checked."""
    try:
        return _tables_in(Path(path).read_text(encoding="utf-8-sig"), str(path))
    except OSError as error:
        raise PolicyError(f"cannot read the policy {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise PolicyError(f"{path} is not in UTF-8; save it again with that encoding") from error


def _tables_in(text: str, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise PolicyError(f"{origin} is not valid TOML: {_syntax_problem(text, error)}") from error
    except RecursionError:
        raise PolicyError(f"{origin} has too many brackets within brackets") from None


def parse_policy(tables: Mapping[str, Any], origin: str = "policy") -> Policy:
    try:
        # One at a time first, since msgspec does not say which entry of a mapping was wrong.
        for group, kind in (("inputs", InputSpec), ("totals", Total), ("ratios", Ratio)):
            if isinstance(entries := tables.get(group), Mapping):
                for name, entry in entries.items():
                    _convert(entry, kind, f"{group}.{name}")
        if _says_only_the_window(outcome := tables.get("outcome", {})):
            tables = {**tables, "outcome": {**asdict(Outcome.as_exported()), **outcome}}
        policy = _convert(tables, Policy, "")
        check_derived(policy)
        _check_names(policy)
        _check_rate_sheet(policy)
        declared_directions(policy)
    except PolicyError as error:
        raise PolicyError(f"{origin}: {error}") from None
    return policy


def _says_only_the_window(outcome: object) -> bool:
    """As a lender with no data yet does, who has no column to name."""
    return isinstance(outcome, Mapping) and outcome.keys() == {"window_months"}


def _convert(table: object, kind: type[S], where: str) -> S:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        path = path.rstrip("`")
        expected = _type_at(msgspec.inspect.type_info(kind), re.findall(r"\.(\w+)", path))
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
            keys = [field.name for field in getattr(expected, "fields", ())]
            hint = did_you_mean(unknown[1], keys) or f"; the keys are {', '.join(keys)}"
            problem = f"unknown key {unknown[1]!r}{hint}"
        elif isinstance(expected, msgspec.inspect.LiteralType):
            problem = f"must be one of {', '.join(map(repr, expected.values))}"
        else:
            for technical, words in _PLAINER.items():
                problem = problem.replace(technical, words)
        place = f"{where}{path}".lstrip(".")
        raise PolicyError(f"{place}: {problem}" if place else problem) from None


def _type_at(kind: msgspec.inspect.Type, keys: list[str]) -> msgspec.inspect.Type:
    """The type expected under `keys`, looking through descriptions, optional values and lists."""
    if isinstance(kind, msgspec.inspect.Metadata):
        return _type_at(kind.type, keys)
    if isinstance(kind, msgspec.inspect.UnionType):
        tables = [one for one in kind.types if isinstance(one, msgspec.inspect.StructType)]
        return _type_at((tables or kind.types)[0], keys)
    if isinstance(kind, msgspec.inspect.VarTupleType):
        return _type_at(kind.item_type, keys)
    for field in getattr(kind, "fields", ()):
        if [field.name] == keys[:1]:
            return _type_at(field.type, keys[1:])
    return kind


def _check_names(policy: Policy) -> None:
    if len(policy.rules) > MAX_RULES:
        raise PolicyError(f"there are {len(policy.rules):,} rules; the limit is {MAX_RULES}")
    for (kind, name), count in Counter((rule.kind, rule.name) for rule in policy.rules).items():
        if count > 1:
            raise PolicyError(f"two {kind}s are named {name!r}")
    if policy.counteroffer and policy.counteroffer.input in policy.derived:
        raise PolicyError(
            "counteroffer.input must be the loan amount or term, not a ratio or total"
        )


def _check_rate_sheet(policy: Policy) -> None:
    check_tiers(policy.tiers, policy.data.amount, policy.data.term)
    if not policy.tiers and (policy.adjustments or policy.pricing.max_rate is not None):
        raise PolicyError("adjustments and max_rate change a tier's rate, so add [[tiers]]")


_FIXES = {
    r"[\u2018\u2019\u201c\u201d]": 'use straight quotes ("), not curly ones',
    r"=\s*-?[\d.]+\s*%": "write no %: a share is 0.7 for 70%, and an input in % takes 70",
    r"=\s*-?[$€£]": "write the number with no currency sign",
    r"=\s*-?\d+,\d": "write numbers with no comma: 1000 or 1_000, and 0.7 for a decimal",
    r"=\s*-?\.\d": "write a 0 before the point: 0.7",
    r"=\s*(True|TRUE|False|FALSE)\b": "write true or false in lower case",
    r"^\s*\[+\w+\.[^\"'\]]*[^\w.\"'\]-]": 'put the name in quotes: [inputs."Monthly Debt"]',
    r"^[^\"]*(\"[^\"]*\"[^\"]*)*\"[^\"]*$": "close the quotes",
    r"=\s*\[?\s*(?!true\b|false\b)[^\W\d]": 'put text in quotes: "like this"',
    r"^\s*[\w-]+\s*:": "write key = value, with = and no colon",
}


def _syntax_problem(text: str, error: tomllib.TOMLDecodeError) -> str:
    """In a lender's terms: the line, and the usual fix."""
    place = re.search(r"\(at line (\d+), column \d+\)", str(error))
    if not place:
        return f"{error}; a quote or bracket may be left open"
    line = text.split("\n")[int(place[1]) - 1].strip()[:200]
    if re.match("Cannot (overwrite|declare)", str(error)):
        fixes = ["state it only once"]
    else:
        fixes = [fix for pattern, fix in _FIXES.items() if re.search(pattern, line)]
    return "\n".join([str(error), f"  {line}", *(f"To fix it, {fix}." for fix in fixes[:1])])


class Settings(TypedDict, total=False):
    """Each stands for a line of the policy, and wins over it."""

    policy: PolicySource | None
    target: str | None
    approve: Labels | None
    repaid: Labels | None
    bad: Labels | None
    ignore: Labels | None
    drop: Labels | None
    keep: Mapping[str, str] | None
    weight: str | None
    decimal: Literal[".", ","] | None
    sheet: str | None
    encoding: str | None
    method: Literal["search", "cart"] | None
    criterion: Literal["gini", "entropy"] | None
    max_depth: int | None
    max_leaves: int | None
    min_leaf: int | None
    cutoff: float | None


_TABLES = {
    "data": ("decimal", "sheet", "encoding", "weight"),
    "tree": ("method", "criterion", "max_depth", "max_leaves", "min_leaf"),
}
NO_OUTCOME = Finding(
    "no_outcome",
    "say what to learn: a policy with an [outcome], or a target with either "
    "approve (past decisions) or repaid (repayment)",
)


def policy_from(**settings: Unpack[Settings]) -> Policy:
    given: dict[str, Any] = {
        key: _plain(value) for key, value in settings.items() if _plain(value) not in (None, [], {})
    }
    if unknown := given.keys() - Settings.__annotations__.keys():
        name = min(unknown)
        raise PolicyError(
            f"no setting is named {name!r}{did_you_mean(name, Settings.__annotations__)}"
        )
    if not isinstance(given.get("keep", {}), Mapping):
        raise PolicyError('keep maps each column to why it may be kept: keep={"COLUMN": "WHY"}')
    source = settings.get("policy")
    from_file = isinstance(source, str | os.PathLike)
    tables = _read_tables(source) if from_file else msgspec.to_builtins(source or {})  # type: ignore[arg-type]
    origin = str(source) if from_file else "settings"
    try:
        _overlay(tables, given)
    except (AttributeError, TypeError):
        parse_policy(tables, origin)  # a table of the wrong shape: say which
        raise
    if source and not tables["outcome"]:
        del tables["outcome"]
    elif not ({"column"} < tables["outcome"].keys() or _says_only_the_window(tables["outcome"])):
        raise PolicyError(NO_OUTCOME)
    return parse_policy(tables, origin)


def _overlay(tables: dict[str, Any], given: dict[str, Any]) -> None:
    outcome = tables.setdefault("outcome", {})
    if "target" in given:
        outcome["column"] = str(given["target"])
    if given.keys() & {"approve", "repaid"}:
        outcome.pop("approve", None)
        outcome.pop("repaid", None)
    outcome |= {
        key: _listed(given[key]) for key in ("approve", "repaid", "bad", "ignore") if key in given
    }
    for table, keys in _TABLES.items():
        tables.setdefault(table, {}).update({key: given[key] for key in keys if key in given})
    if "drop" in given:
        tables["data"]["drop"] = [*tables["data"].get("drop", ()), *_listed(given["drop"])]
    for name, why in given.get("keep", {}).items():
        tables.setdefault("inputs", {}).setdefault(name, {})["keep"] = why
    if "cutoff" in given:
        band = tables.get("cutoff", {}).get("grey_band")
        tables["cutoff"] = {"probability": given["cutoff"], "grey_band": band}


def _plain(value: object) -> object:
    """NumPy's numbers and arrays as Python's, and any other collection of labels as a list."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [_plain(one) for one in value] if isinstance(value, list | tuple | set) else value


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
