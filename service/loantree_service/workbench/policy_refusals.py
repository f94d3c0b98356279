"""The library's refusals of a policy, which speak of keys, in a form's words and at its field."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from loantree import FieldsError, LoantreeError
from loantree.phrases import label_of
from loantree.policy import policy_in
from loantree_service.workbench.policy_fields import Typed
from loantree_service.workbench.policy_parts import MOST_TERMS, Tiers

_TICKS = ("positive", "percent")  # a browser does not send one that is clear


def in_words(refusal: str, policy: str = "") -> str:
    """Inputs go by their labels in `policy`, which is the draft's as it stands."""
    return _worded(refusal, policy)[1]


@contextmanager
def at_fields(policy: str, typed: Mapping[str, str]) -> Iterator[None]:
    """Raises any refusal as a FieldsError of the form that was `typed`. The whole form is ""."""
    try:
        yield
    except LoantreeError as error:
        raise FieldsError(_placed(str(error), policy, Typed(typed))) from None


def _placed(refusal: str, policy: str, typed: Typed) -> dict[str, str]:
    if "text" in typed.values:
        return {"text": refusal.removeprefix("policy: ")}
    keys, words = _worded(refusal, policy)
    tier = _tier_named(refusal, typed)
    if tier and keys == ["rate"] and not typed.text(f"{tier}rate"):
        return {_rate_named(refusal, typed, tier): words}
    rows = [
        field.removesuffix("input")
        for field, name in typed.values.items()
        if re.fullmatch(rf"{tier}c\d+-input", field) and name
    ]
    named = [row for row in rows if _mentions(refusal, [typed.values[f"{row}input"]])]
    named += [row for row in rows if _mentions(refusal, typed.labels(f"{row}value"))]
    fields = [prefix + key for key in keys for prefix in [tier, *(named or rows), ""]]
    if not keys:  # one that has no wording goes to the input that it names
        choices = [*(f"{row}input" for row in rows), "over", "input", "amount", "term"]
        fields = [one for one in choices if _mentions(refusal, [typed.values.get(one, "")])]
    return {next((one for one in fields if one in typed.values or one in _TICKS), ""): words}


@cache
def _wordings() -> list[dict[str, str]]:
    return list(tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["refusal"])


def _worded(refusal: str, policy: str) -> tuple[list[str], str]:
    read = policy_in(policy)
    labels = {one: read.spec(one).label or label_of(one) for one in [*read.inputs, *read.derived]}
    refusal, keys = refusal.removeprefix("policy: "), ""
    words = re.sub(r"^(inputs|totals|ratios|knockouts|referrals|tiers)[.\[]\S*: ", "", refusal)
    for one in _wordings():
        if found := re.search(one["says"].replace("~", r"""['"](.*?)['"]"""), refusal):
            groups = ["", *found.groups("")]
            keys, named = one["at"].format(*groups), (labels.get(g, g) for g in groups)
            words = one["words"].format(*named) if "words" in one else words
            break
    return keys.split(), re.sub(r"(?<![^ ])'([^']+)'(?!\w)", r"“\1”", words)


def _mentions(refusal: str, names: list[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(one)}(?!\w)", refusal) for one in names if one)


def _tier_named(refusal: str, typed: Typed) -> str:
    """The prefix of the first tier that it speaks of."""
    rows = Tiers.rows(typed)
    if rows and (place := re.match(r"policy: tiers\[(\d+)\]", refusal)):
        return rows[int(place[1])]
    places = {row: refusal.find(repr(typed.name(f"{row}name"))) for row in reversed(rows)}
    return min((row for row in places if places[row] >= 0), key=places.__getitem__, default="")


def _rate_named(refusal: str, typed: Typed, tier: str) -> str:
    """The field of the tier's rate for the term that it speaks of, or else for the shortest."""
    found = re.search(r"for a term of ([\d.]+)$", refusal)
    columns = (column for column in range(MOST_TERMS) if typed.text(f"{tier}rate{column}"))
    terms = sorted((typed.number(f"term{column}") or 0, column) for column in columns)
    long_enough = (column for term, column in terms if term >= (float(found[1]) if found else 0))
    return f"{tier}rate{next(long_enough, '')}"
