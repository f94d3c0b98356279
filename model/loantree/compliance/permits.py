"""What a policy may do with a column that screening would leave out."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from loantree.compliance.alerts import is_alert, is_alert_code
from loantree.compliance.columns import ALERT, LeftOut, is_birth, may_be_misnamed
from loantree.compliance.income import check_totals, is_protected_income
from loantree.compliance.lexicon import Phrases, words_of
from loantree.compliance.protected_categories import is_protected
from loantree.errors import PolicyError
from loantree.policy.input_specs import InputSpec
from loantree.policy.rules import Condition, KnockoutRule, PolicyRule, ReferralRule
from loantree.policy.section import toml_key
from loantree.policy.sections import Policy
from loantree.values.column import Column, Level
from loantree.values.inputs import Input
from loantree.values.numbers import NumberFormat
from loantree.values.parsing import fold, level_of

PROTECTED_AGE = 62
_ADULT = 18
_AGE_OF_MAJORITY = {"AL": 19, "NE": 19, "MS": 21, "PR": 21}
_AMOUNT_VALUES = 20
_LIVELIHOOD = Phrases("employment employed emp occupation job work income benefit benefits")


def check_use(name: str, cause: LeftOut, column: Column | None, policy: Policy) -> None:
    """Raises PolicyError unless the column may be kept, divided or knocked out on, as asked."""
    kept = bool(policy.spec(name).keep)
    if (
        name in policy.total_of
        and is_protected_income(name)
        and column
        and column.numbers is not None
    ):
        return
    if cause.kind == "prohibited":
        if not (kept and may_be_misnamed(name) and _is_amount(column)):
            raise PolicyError(
                f"{name!r} cannot be kept, or used in a ratio or knock-out: {cause.why}. "
                "If it holds something else, rename it and its values to say so"
            )
    elif cause.kind == "age":
        _check_age(name, column, policy)
    elif column is None:
        raise PolicyError(f"{name!r} cannot be used: {cause.why}. Group its values first")
    elif cause.kind == "alert":
        if kept or policy.is_operand(name):
            raise _alert_refused(name, "kept for the tree" if kept else "part of a ratio")
        check_alerts(name, column.levels, policy.rules)
    elif not kept:
        raise PolicyError(
            f"a ratio or knock-out uses {name!r}, which is left out: {cause.why}. If that is "
            f'wrong or allowed, say why: [inputs.{toml_key(name)}] keep = "WHY"'
        )


def may_be_kept(name: str, cause: LeftOut, policy: Policy) -> bool:
    """Whether a stated reason can bring the column into the tree, if its values allow."""
    if cause.kind == "prohibited":
        return may_be_misnamed(name)
    if cause.kind == "age":
        return bool(policy.outcome.repaid) and not is_birth(name)
    return cause.kind not in ("alert", "constant", "part")


def check_rules(policy: Policy) -> None:
    """No rule may single out a protected category or code. `none_of` may spare one."""
    check_totals(policy)
    for rule in policy.rules:
        if not isinstance(rule, ReferralRule) and is_alert(rule.name):
            raise PolicyError(
                f"{rule.title} is named for a fraud alert or a security freeze, which may "
                "refer and never decline: move it to [[referrals]]"
            )
        for one in rule.conditions:
            listed = one.labels if rule.favors or not isinstance(rule, KnockoutRule) else one.one_of
            for category in (label for label in map(str, listed) if is_protected(label, one.input)):
                raise PolicyError(
                    f"{rule.title} names {category!r}, which may not be held against an "
                    "applicant and is always decided like the best value; take it out of the list"
                )


def as_rules_read(input: Input, policy: Policy) -> Input:
    """With the values that a rule would otherwise hold against somebody by not listing them.

    An unlisted category is referred where it may be protected too, or may be a misspelling of one
    of the `values` that the policy gives.
    """
    name, spec = input.name, policy.spec(input.name)
    asked = list(policy.conditions_on(name))
    if not any(rule.favors or one.none_of for rule, one in asked):
        return input
    levels = filter(None, input.levels if input.kind == "category" else ())
    protected = [level for level in levels if is_protected(level, name)]
    spared = tuple(sorted({*protected, *map(str, spec.never_against or ())}))
    values = {fold(level_of(label)) for label in spec.values}
    lists = ({fold(level_of(label)) for label in one.none_of} for _, one in asked if one.none_of)
    closed = bool(spared or _LIVELIHOOD.found(words_of(name))) or any(values - one for one in lists)
    return replace(input, spared=spared, closed=closed)


def check_words(name: str, format: NumberFormat, spec: InputSpec) -> None:
    """Among numbers, a word such as Retired is a blank, so that it cannot decide."""
    words = [*filter(is_protected, spec.codes or ()), *(format.blanks if spec.blank else ())]
    if words:
        raise PolicyError(
            f"{words[0]!r} in {name!r} may not be held against an applicant, so it is read as a "
            "blank that never decides: leave it out of codes, and give the blank no meaning"
        )
    codes = spec.codes or {}
    meanings = [] if is_alert(name) else [*codes, *codes.values(), spec.blank or ""]
    for text in filter(is_alert_code, meanings):
        raise PolicyError(
            f"{text!r} in {name!r} is a fraud alert or a security freeze, which may refer and "
            "never decline: send a plain blank in its place, and mark it in a column of its own"
        )


def check_alerts(name: str, levels: Iterable[Level], rules: Iterable[PolicyRule]) -> None:
    """Only a referral rule may test an alert. Any rule may test the input's other categories."""
    alerts = {fold(level) for level in levels if level and is_alert(level, name)}
    for rule in (rule for rule in rules if not isinstance(rule, ReferralRule)):
        for one in (one for one in rule.conditions if one.input == name):
            listed = {fold(level_of(label)) for label in one.labels}
            worse_off = alerts & listed if bool(one.one_of) != rule.favors else alerts - listed
            if worse_off or is_alert(name):
                raise _alert_refused(name, f"part of the {rule.title}")


def _alert_refused(name: str, use: str) -> PolicyError:
    return PolicyError(
        f"{name!r} cannot be {use}: {ALERT.why}. Test it under [[referrals]]. If it holds a "
        'finding of your own, rename it and its values to say so, as "confirmed_fraud"'
    )


def _is_amount(column: Column | None) -> bool:
    if column is None or column.numbers is None:
        return False
    return len(np.unique(column.numbers)) > _AMOUNT_VALUES and bool(np.nanmax(column.numbers) > 100)


def _check_age(name: str, column: Column | None, policy: Policy) -> None:
    spec = policy.spec(name)
    if policy.is_operand(name):
        raise PolicyError(f"{name!r} holds age, which cannot be part of a ratio or total")
    for rule, condition in policy.conditions_on(name):
        if not isinstance(rule, KnockoutRule):
            raise PolicyError(f"{name!r} holds age, which cannot be part of the {rule.title}")
        _check_minimum_age(rule, condition)
    if spec.keep and not policy.outcome.repaid:
        raise PolicyError(
            f"{name!r} holds age, which may be scored only on repayment data (repaid), "
            "not on past decisions (approve)"
        )
    if spec.keep and spec.direction == "lower":
        raise PolicyError(
            f"{name!r} holds age, and applicants of {PROTECTED_AGE} or more must do at least as "
            'well as younger ones: its direction can only be "higher"'
        )
    if is_birth(name) or not _in_years(column):
        raise PolicyError(f"{name!r} stands for age, which can be used only as a number of years")


def _check_minimum_age(rule: KnockoutRule, condition: Condition) -> None:
    """A lender may ask for the age of contract (1002.6(b)(2)(i)), or favor the elderly (iv)."""
    sign, limit = condition.comparison or ("in", 0)
    if sign not in ("<", "<="):
        raise PolicyError(f"knock-out {rule.name!r} may only set a minimum age, such as below = 18")
    least = limit if sign == "<" else math.floor(limit) + 1
    by_state = _AGE_OF_MAJORITY.get(rule.age_of_contract_in or "")
    if least <= _ADULT or least in (by_state, PROTECTED_AGE):
        return
    states = " or ".join(f'"{state}"' for state, age in _AGE_OF_MAJORITY.items() if age == least)
    unless = f", unless the rule names the state that sets it: age_of_contract_in = {states}"
    raise PolicyError(
        f"knock-out {rule.name!r} sets a minimum age of {least:g}. It may only be the age of "
        f"contract (below = {_ADULT}) or {PROTECTED_AGE}{unless if states else ''}"
    )


def _in_years(column: Column | None) -> bool:
    if column is None or column.numbers is None:
        return False
    ages = column.numbers[~np.isnan(column.numbers)]
    return bool(len(ages) and 14 <= np.median(ages) <= 100)
