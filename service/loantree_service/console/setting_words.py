"""A setting of the policy as an approver reads it: `tiers.A.rate` is "Tier A: interest rate"."""

import json
import re
from typing import Any

from loantree import Model
from loantree_service.models.comparing import Setting

_NAMED = {
    "inputs": "",
    "totals": "Total ",
    "ratios": "Ratio ",
    "guessed": "Reading of ",
    "knockouts": "Knock-out ",
    "referrals": "Referral ",
    "tiers": "Tier ",
    "adjustments": "Rate adjustment ",
}
_KEYS = {
    "add": "points of rate added",
    "all": "conditions",
    "approval_days": "days that an approval stays open",
    "approve": "values that are approvals",
    "bad": "values that are bad",
    "blank": "meaning of a blank",
    "direction": "which way is better",
    "drop": "columns left out",
    "fixed": "never suggested as a change",
    "grey_band": "probabilities that are referred",
    "hmda_code": "HMDA code",
    "ignore": "values left out",
    "input": "applies to",
    "keep": "why it may be used",
    "max": "highest accepted",
    "max_amount": "largest loan",
    "max_bad_rate": "highest bad rate",
    "max_depth": "most questions on a path",
    "max_leaves": "most leaves",
    "max_rate": "highest rate",
    "max_term": "term up to",
    "min": "lowest accepted",
    "min_leaf": "fewest rows in a leaf",
    "min_probability": "least probability",
    "over": "divided by",
    "rate": "interest rate",
    "rates": "rates by term",
    "reason_blank": "reason for a blank",
    "reason_high": "reason when too high",
    "reason_low": "reason when too low",
    "repaid": "values that are repaid",
    "thresholds": "show the limit in each reason",
    "trust_from": "approve down to",
    "trust_to": "approve up to",
    "window_months": "performance window, in months",
    "would_approve_if": "say what would be approved",
}
_PERCENT_SCALES = dict.fromkeys(("rate", "max_rate", "qualifying_rate"), 1) | dict.fromkeys(
    ("approval_rate", "max_bad_rate", "gain", "loss"), 100
)
_LENDERS_NAMES = ("codes", "reason_for", "bands", "dummies", "sum")  # their keys are not ours
_PART = re.compile(r'"(?:[^"\\]|\\.)*"|[^.]+')


def worded(setting: Setting, model: Model) -> Setting:
    table, *keys = (json.loads(p) if p[0] == '"' else p for p in _PART.findall(setting.name))
    subject, last = _key(table).capitalize(), table
    if table in _NAMED and keys:
        name = keys.pop(0)
        known = table in ("inputs", "totals", "ratios", "guessed") and model.features.get(name)
        subject = _NAMED[table] + (known.label if known else name)
    words = []
    for key in keys:
        if last in _LENDERS_NAMES:
            words.append(key)
        else:
            words.append(_key(last := key))
    values = (
        text if text == "not set" else _value(json.loads(text), last)
        for text in (setting.before, setting.after)
    )
    return Setting(": ".join(filter(None, [subject, " ".join(words)])), *values)


def _key(key: str) -> str:
    return _KEYS.get(key, key.replace("_", " "))


def _value(value: Any, key: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        scale = _PERCENT_SCALES.get(key)
        return f"{value * scale:.10g}%" if scale else f"{value:,.15g}"
    if isinstance(value, dict):
        return ", ".join(f"{_key(k)} {_value(one, k)}" for k, one in value.items()) or "none"
    if isinstance(value, list):
        between = " to " if key == "grey_band" else "; "
        return between.join(_value(one, key) for one in value) or "none"
    return str(value)
