"""Telling numbers that label things, or say yes and no, from numbers that measure.

The values alone cannot show it, and nor can the name: it takes both, and a policy that does not
use the column as a measure.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from loantree.compliance.lexicon import Phrases, words_of
from loantree.policy.input_specs import InputSpec
from loantree.policy.rules import Condition
from loantree.policy.sections import Policy
from loantree.values.column import Floats, Integers
from loantree.values.parsing import fold, level_of
from loantree.values.series import Series

MOST_KINDS = 60
"""A column that is only named for a kind of thing, and has more values, may well measure it."""

_CODE = Phrases("code cd type typ category cat naics sic mcc")
_KIND = Phrases(
    "purpose reason status kind class group segment region state branch channel source product "
    "program programme industry sector occupation profession dealer merchant method ownership "
    "housing intent"
)
_COUNT = Phrases("n num number nbr count cnt times total")
_MEASURE = Phrases("days weeks months years time per in at with since by from ratio rate")


class Use(NamedTuple):
    """What the policy's derived inputs and rules do with a column."""

    operand: bool = False
    rules: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, name: str, policy: Policy) -> Self:
        rules = tuple(one for _, one in policy.conditions_on(name))
        return cls(policy.is_operand(name), rules)

    @property
    def listed(self) -> set[str]:
        """The folded values that a rule names."""
        return {fold(level_of(label)) for rule in self.rules for label in rule.labels}

    def measures(self, spec: InputSpec) -> bool:
        """Whether the policy takes the column's values to be in order."""
        stated = spec.given("min", "max", "step", "unit", "reason_low", "reason_high")
        ordered = spec.bands or spec.direction in ("higher", "lower") or spec.type == "number"
        return bool(stated or ordered or self.operand or any(r.comparison for r in self.rules))


def are_labels(series: Series, numbers: Floats) -> bool:
    """Whole numbers that repeat, in a column that pandas holds as a category or named as a code."""
    words = tuple(word for word in words_of(str(series.name)) if not word.isdecimal()) or ("",)
    head = words[0] if words[1:2] == ("of",) or words[0] in ("code", "cd") else words[-1]
    code, kind = _CODE.found((head,)), _KIND.found((head,))
    named = (code or kind) and not (_COUNT.found(words) or _MEASURE.found(words))
    held = isinstance(series.dtype, pd.CategoricalDtype)
    if not (named or held):
        return False
    given = numbers[~np.isnan(numbers)]
    values = np.unique(given)
    if not len(values) or (values != values.round()).any():
        return False
    if held:
        return True
    most = len(given) // 2 if code else min(len(given) // 2, MOST_KINDS)
    return len(values) <= most and (code or values.tolist() != [0, 1])


def is_flag(name: str, numbers: Floats, spec: InputSpec, use: Use) -> bool:
    """Only 0 and 1, and no sign that it is a count which happened to stop at 1."""
    wider = (spec.min or 0) < 0 or (spec.max or 1) > 1 or spec.unit or use.operand
    limits = filter(None, (rule.comparison for rule in use.rules))
    if wider or not all(0 < at <= 1 if sign in ("<", ">=") else 0 <= at < 1 for sign, at in limits):
        return False
    return not _COUNT.found(words_of(name)) and not len(not_yes_or_no(numbers))


def not_yes_or_no(numbers: Floats) -> Integers:
    """The rows that hold a number other than 0 and 1."""
    return np.flatnonzero((numbers != 0) & (numbers != 1) & ~np.isnan(numbers))
